"""One run of `simulate`: its inputs, its downlink on either clock, and its results."""

import glob
import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import numpy as np

from ..common.base.outputs import atomic_outputs, check_targets, write_file
from ..common.camera.response import camera_response
from ..common.container.frames import CameraInfo
from ..common.files import open_scene, scene_files
from ..common.formats.envi import Layout
from ..ground.export.envi import write_envi
from ..ground.export.writers import cube_files
from ..ground.files import decode_file, open_stream
from ..ground.picture import draw_picture
from ..ground.publish.frames import FOLDER
from ..ground.publish.names import safe_name, scene_paths
from ..ground.simulator.frames import SyntheticFrame
from ..ground.simulator.plot import plot_report
from ..ground.simulator.quality import Errors, arrival_times, quality_over_time
from ..ground.simulator.radio import radios_of, share_store
from ..ground.simulator.report import link_report
from ..ground.simulator.results import SceneResult, deliveries_of, layer_bytes
from ..ground.simulator.scenario import Scenario
from ..onboard.encoder.pipeline import encode_packets
from ..onboard.ingest.frames import Attachment
from ..onboard.ingest.sources import FileOptions, Source, name_of
from ..onboard.service.send import priority_patterns
from ..onboard.settings import Settings
from .mission import Mission, run_simulated
from .processes import run_in_processes

_FRAME = "{name}.jpg"


@dataclass(frozen=True)
class _Acquisition:
    time: float
    name: str
    original: Path
    path: Path  # a link to the original, under the scene's name


@dataclass(frozen=True)
class Payload:
    """What a trial sends."""

    sources: list[Path]
    settings: Settings
    flags: dict[str, Any]  # those settings as the options of `send`
    reading: FileOptions
    camera: str | None = None  # which takes a frame of each cube


@dataclass(frozen=True)
class Outcome:
    report: dict[str, Any]
    scenes: list[SceneResult]
    paths: dict[str, Path]  # the files to look at
    end_to_end: float  # seconds of coding, carrying and decoding
    throughput: float  # bytes of complete cubes for each of them


class Trial:
    def __init__(self, scenario: Scenario, payload: Payload, out: Path, force: bool) -> None:
        self._scenario, self._payload, self._out, self._force = scenario, payload, out, force
        self._sources, self._settings, self._nodata = (
            payload.sources,
            payload.settings,
            payload.reading.nodata,
        )
        self._flags = payload.flags | {"nodata": self._nodata, "mask": payload.reading.mask}
        frames: tuple[Attachment, ...] = ()
        if payload.camera:
            self._flags |= {"frame": _FRAME, "camera": payload.camera, "linear": True}
            response = tuple(camera_response(payload.camera).ravel().tolist())
            frames = (Attachment(_FRAME.encode(), CameraInfo(response, "linear")),)
        self._sending = FileOptions(self._nodata, frames=frames, mask=payload.reading.mask)
        self._frames: dict[Path, SyntheticFrame] = {}
        self._radios = radios_of(scenario)
        is_shared = share_store([radio.site for radio in self._radios])
        self.folders = [out] if is_shared else [out / radio.name for radio in self._radios]
        for source in self._sources:
            payload.reading.open(source)
        self._names = _distinct([safe_name(name_of(source)) for source in self._sources], scenario.repeat)
        self._paths = {
            "picture": out / "picture.png",
            "report": out / "report.json",
            "plot": out / "report.png",
        }

    @property
    def scenes(self) -> int:
        return len(self._names)

    def run(
        self, figures: Sequence[Path | None], advance: Callable[[int], None] = lambda scenes: None
    ) -> Outcome:
        """`figures` has a file for the live page, or None, for each of `folders`."""
        self._clear_outputs()
        with TemporaryDirectory(prefix=".simulate-", dir=self._out) as folder:
            scratch = Path(folder).absolute()
            acquisitions = self._acquire(scratch / "inputs")
            mission = self._mission(acquisitions, figures, scratch)
            if self._scenario.clock == "real":
                timing = run_in_processes(mission, self._flags)
            else:
                timing = run_simulated(mission, lambda arrival: advance(1))
            scenes = self._results(acquisitions)
            paths = self._draw(acquisitions[0], scenes[0])
        report = link_report(self._scenario, self._radios, timing.seconds, scenes)
        throughput = sum(scene.raw_bytes for scene in scenes if scene.complete) / max(timing.end_to_end, 1e-3)
        # On the simulated clock a seed gives the same report every time, and this figure would not.
        report["throughput"] = throughput if self._scenario.clock == "real" else None
        write_file(paths["report"], msgspec.json.format(msgspec.json.encode(report)) + b"\n")
        write_file(paths["plot"], plot_report(report))
        return Outcome(report, scenes, paths, timing.end_to_end, throughput)

    def _mission(
        self, acquisitions: list[_Acquisition], figures: Sequence[Path | None], scratch: Path
    ) -> Mission:
        names = dict(zip(map(str, self._sources), self._names, strict=False))
        priority = [names.get(pattern, pattern) for pattern in self._scenario.priority]
        priority_patterns(priority, [each.path for each in acquisitions], exhaustive=True)
        return Mission(
            self._scenario,
            self._radios,
            [(each.time, each.path) for each in acquisitions],
            self._settings,
            self._sending,
            priority,
            self.folders,
            figures,
            scratch,
        )

    def _clear_outputs(self) -> None:
        folders = list(dict.fromkeys([self._out, *self.folders]))
        paths = [path for folder in folders for name in self._names for path in scene_paths(folder, name)]
        frames = (f"{FOLDER}/{glob.escape(name)}.frame-*" for name in self._names)
        paths += [path for pattern in frames for folder in folders for path in folder.glob(pattern)]
        paths = [path for path in (*paths, *self._paths.values()) if os.path.lexists(path)]
        check_targets(
            paths, force=self._force, inputs=[f for source in self._sources for f in scene_files(source)]
        )
        for path in reversed(paths):
            path.unlink()
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)

    def _acquire(self, folder: Path) -> list[_Acquisition]:
        folder.mkdir()
        originals = self._sources
        if self._scenario.tile > 1 or self._payload.reading.choice:
            originals = [self._tile(source, folder / f".{n}.hdr") for n, source in enumerate(originals)]
        acquisitions = []
        for number, name in enumerate(self._names):
            original = originals[number % len(originals)]
            files = scene_files(original)
            suffixes = (".hdr", ".img") if len(files) > 1 else (original.suffix,)
            for file, suffix in zip(files, suffixes, strict=True):
                (path := folder / f"{name}{suffix}").symlink_to(file.absolute())
            if self._payload.camera:
                self._photograph(original, folder / _FRAME.format(name=name), self._payload.camera)
            acquisitions.append(_Acquisition(number * self._scenario.every, name, original, path))
        return acquisitions

    def _photograph(self, original: Path, target: Path, camera: str) -> None:
        if original not in self._frames:
            self._frames[original] = SyntheticFrame(original, self._nodata)
        self._frames[original].render(camera_response(camera), target)

    def _tile(self, source: Path, target: Path) -> Path:
        """A copy in ENVI, which needs no options to be read."""
        scene, more = self._payload.reading.open(source), self._scenario.tile - 1
        cube = np.pad(
            scene.cube[:], [(0, more * size) for size in scene.cube.shape[:2]] + [(0, 0)], "symmetric"
        )
        with atomic_outputs(cube_files(target)) as (data, header):
            write_envi(data, header, Layout(cube.shape, cube.dtype, scene.interleave), scene.fields, [cube])
        return target

    def _results(self, acquisitions: list[_Acquisition]) -> list[SceneResult]:
        errors = {
            original: Errors(original, self._nodata) for original in {each.original for each in acquisitions}
        }
        pairs = [(each.original, self._result(each, errors[each.original])) for each in acquisitions]
        coded = {original: layer_bytes(result.deliveries) for original, result in pairs if result.complete}
        for original in errors.keys() - coded.keys():
            packets = encode_packets(self._sending.open(original), self._settings)
            coded[original] = layer_bytes(deliveries_of((each.key, len(bytes(each))) for each in packets))
        for original, result in pairs:
            result.coded = coded[original]
        return [result for _, result in pairs]

    def _result(self, acquisition: _Acquisition, errors: Errors) -> SceneResult:
        name, cube = acquisition.name, open_scene(acquisition.original, self._nodata).cube
        result = SceneResult(name, acquisition.time, cube.size, cube.nbytes)
        source = Source.of(acquisition.path, self._settings, self._sending.beside(acquisition.path))
        scene = source.scene_id(name)
        shares = [
            (folder / f"{name}.clk", radio.scenes[scene])
            for folder, radio in zip(self.folders, self._radios, strict=False)
            if (folder / f"{name}.clk").exists()
        ]
        if not shares:
            return result
        streams, header = [path for path, _ in shares], self._out / f"{name}.hdr"
        with open_stream(streams) as stream:
            times = arrival_times(shares)
            result.deliveries = deliveries_of(
                ((key, size) for key, size in stream.packets.sizes.items() if key in times), times
            )
            result.steps, result.bytes = quality_over_time(stream, times, errors), stream.summary().cube_bytes
        if result.steps and len(self.folders) > 1:
            decode_file(streams, header, partial=True, threads=self._settings.threads)
        found = next((path for path in (header, self._out / f"{name}.partial.hdr") if path.exists()), None)
        result.cube, result.complete = found.name if found else None, found == header
        result.frame = self._score(acquisition, streams)
        return result

    def _score(self, acquisition: _Acquisition, streams: list[Path]) -> dict[str, Any] | None:
        """Of the frame, at the station to which it went."""
        if not (frame := self._frames.get(acquisition.original)):
            return None
        return next(filter(None, (frame.score(each, self._settings.threads) for each in streams)), None)

    def _draw(self, acquisition: _Acquisition, scene: SceneResult) -> dict[str, Path]:
        if not scene.cube:
            return {key: path for key, path in self._paths.items() if key != "picture"}
        original, cube = open_scene(acquisition.original, self._nodata), self._out / scene.cube
        title = f"{scene.name}: {8 * scene.bytes / scene.samples:.3g} bits a sample, SNR {scene.snr:.1f} dB"
        draw_picture(original, cube, self._paths["picture"], title.replace("SNR inf dB", "lossless"))
        return {"cube": cube, **self._paths}


def _distinct(names: list[str], repeat: int) -> list[str]:
    """A name for each acquisition. A repeated one gets a suffix, as it would at a station."""
    seen: Counter[str] = Counter()
    taken: dict[str, str] = {}
    for name in names * repeat:
        candidate = name
        while candidate.lower() in taken:
            seen[name] += 1
            candidate = f"{name[:140]}-{seen[name] + 1}"
        taken[candidate.lower()] = candidate
    return list(taken.values())
