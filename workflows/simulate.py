"""One run of `simulate`: its inputs, its downlink on either clock, and its results."""

import glob
import logging
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import numpy as np

from ..cli import options
from ..cli.console import progress_bar
from ..cli.frames import attachments_of
from ..common.base.log import log
from ..common.base.outputs import atomic_outputs, check_targets, write_file
from ..common.container.frames import is_companion
from ..common.container.packet_set import PacketSet
from ..common.errors import LinkError
from ..common.files import open_scene, scene_files
from ..common.formats.envi import Layout
from ..ground.ddsr.cameras import camera_response
from ..ground.export.envi import write_envi
from ..ground.export.writers import cube_files
from ..ground.files import decode_file
from ..ground.picture import draw_picture
from ..ground.publish.frames import FOLDER
from ..ground.publish.names import open_store, safe_name, scene_paths
from ..ground.publish.publisher import Publisher
from ..ground.simulator.frames import SyntheticFrame
from ..ground.simulator.plot import plot_report
from ..ground.simulator.quality import Errors, quality_over_time
from ..ground.simulator.radio import radios_of
from ..ground.simulator.report import SceneResult, link_report
from ..ground.simulator.scenario import Scenario
from ..ground.simulator.simulation import Simulation
from ..ground.station.receiver import Station
from ..ground.station.telemetry import reporting
from ..onboard.ingest.ingest import Intake
from ..onboard.ingest.sources import FileOptions, Source, name_of
from ..onboard.sender.pacing import LinkSettings
from ..onboard.sender.sender import Sender
from ..onboard.service.send import priority_patterns
from ..onboard.service.simulated import SimulatedSpacecraft
from ..onboard.spool.spool import DEFAULT_LIMIT, Spool
from .processes import relay_between_processes

_FRAME = "{name}.jpg"


@dataclass(frozen=True)
class _Acquisition:
    time: float
    name: str
    original: Path
    path: Path  # a link to the original, under the scene's name


@dataclass(frozen=True)
class Subject:
    """What a trial sends."""

    sources: list[Path]
    coding: dict[str, Any]  # the encoder's options, as `options.settings_of` takes them
    reading: FileOptions
    camera: str | None = None  # which takes a frame of each cube


class Trial:
    def __init__(self, scenario: Scenario, subject: Subject, out: Path, force: bool) -> None:
        self._scenario, self._subject, self._out, self._force = scenario, subject, out, force
        sources, coding = subject.sources, subject.coding
        self._nodata = subject.reading.nodata
        # As `send` is told of the frames.
        self._framing: dict[str, Any] = {}
        self._sending = FileOptions(self._nodata)
        if subject.camera:
            self._framing = {"frame": [_FRAME], "camera": subject.camera, "linear": True}
            frames = attachments_of([_FRAME], subject.camera, True, False, [], watching=True)
            self._sending = FileOptions(self._nodata, frames=frames)
        self._rehearsals: dict[Path, SyntheticFrame] = {}
        self._settings = options.settings_of(**coding)
        self._link = LinkSettings(scenario.link_rate, scenario.fragment_size)
        self._radios = radios_of(scenario)
        self.folders = [out / radio.name if len(self._radios) > 1 else out for radio in self._radios]
        for source in sources:
            subject.reading.open(source)
        self._sources = sources
        self._names = _distinct([safe_name(name_of(source)) for source in sources], scenario.repeat)
        self._paths = {
            "picture": out / "picture.png",
            "report": out / "report.json",
            "plot": out / "report.png",
        }

    def run(
        self, figures: Sequence[Path | None]
    ) -> tuple[dict[str, Any], list[SceneResult], dict[str, Path]]:
        """The report, the scenes, and the files to look at. `figures` are as `live_page` gives them."""
        self._clear_outputs()
        with TemporaryDirectory(prefix=".simulate-", dir=self._out) as folder:
            scratch = Path(folder).absolute()
            acquisitions = self._acquire(scratch / "inputs")
            files = [acquisition.path for acquisition in acquisitions]
            names = dict(zip(map(str, self._sources), self._names, strict=False))
            priority = [names.get(pattern, pattern) for pattern in self._scenario.priority]
            priority_patterns(priority, files, exhaustive=True)
            if self._scenario.clock == "real":
                flags = self._subject.coding | self._framing | {"nodata": self._nodata, "priority": priority}
                seconds = relay_between_processes(
                    self._scenario, self._radios, files, flags, self.folders, figures, scratch
                )
            else:
                seconds = self._simulate(acquisitions, priority, figures, scratch)
            errors = {each.original: Errors(each.original, self._nodata) for each in acquisitions}
            scenes = [self._result(each, errors[each.original]) for each in acquisitions]
            paths = self._draw(acquisitions[0], scenes[0])
        report = link_report(self._scenario, self._radios, seconds, scenes)
        write_file(paths["report"], msgspec.json.format(msgspec.json.encode(report)) + b"\n")
        write_file(paths["plot"], plot_report(report))
        return report, scenes, paths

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
        if self._scenario.tile > 1 or self._subject.reading.choice:
            originals = [self._tile(source, folder / f".{n}.hdr") for n, source in enumerate(originals)]
        acquisitions = []
        for number, name in enumerate(self._names):
            original = originals[number % len(originals)]
            files = scene_files(original)
            suffixes = (".hdr", ".img") if len(files) > 1 else (original.suffix,)
            for file, suffix in zip(files, suffixes, strict=True):
                (path := folder / f"{name}{suffix}").symlink_to(file.absolute())
            if self._subject.camera:
                self._photograph(original, folder / _FRAME.format(name=name), self._subject.camera)
            acquisitions.append(_Acquisition(number * self._scenario.every, name, original, path))
        return acquisitions

    def _photograph(self, original: Path, target: Path, camera: str) -> None:
        if original not in self._rehearsals:
            self._rehearsals[original] = SyntheticFrame(original, self._nodata)
        self._rehearsals[original].render(camera_response(camera), target)

    def _tile(self, source: Path, target: Path) -> Path:
        """A copy in ENVI, which needs no options to be read."""
        scene, more = self._subject.reading.open(source), self._scenario.tile - 1
        cube = np.pad(
            scene.cube[:], [(0, more * size) for size in scene.cube.shape[:2]] + [(0, 0)], "symmetric"
        )
        with atomic_outputs(cube_files(target)) as (data, header):
            write_envi(data, header, Layout(cube.shape, cube.dtype, scene.interleave), scene.fields, [cube])
        return target

    def _simulate(
        self,
        acquisitions: list[_Acquisition],
        priority: list[str],
        figures: Sequence[Path | None],
        scratch: Path,
    ) -> float:
        with ExitStack() as stack:
            spool = stack.enter_context(
                closing(Spool(scratch / "spool", self._scenario.spool_size or DEFAULT_LIMIT, priority))
            )
            stores = [
                stack.enter_context(closing(open_store(folder, scratch / f"store-{number}")))
                for number, folder in enumerate(self.folders)
            ]
            # Every pass would log that it has begun and ended.
            stack.callback(log.setLevel, logging.NOTSET)
            log.setLevel(logging.WARNING)
            advance = stack.enter_context(progress_bar("simulating", len(acquisitions)))
            names = [radio.name for radio in self._radios]
            sender = Sender(spool, names, self._link, lambda arrival: advance(1), session=0)
            intake = Intake(spool, self._settings, self._sending)
            spacecraft = SimulatedSpacecraft(
                sender, intake, [(each.time, each.path) for each in acquisitions]
            )
            simulation = Simulation(spacecraft, list(map(Station, stores)), self._radios)
            for station, store, path in zip(simulation.stations, stores, figures, strict=True):
                stack.enter_context(reporting(station, store, path, lambda: simulation.now))
            simulation.run()
            if intake.failures:
                raise LinkError("not everything could be encoded. The causes are above.")
            for store in stores:
                store.commit()
                if not Publisher(store, self._settings.threads).flush(simulation.now):
                    raise LinkError(f"the cubes could not be written to {store.out}")
        return simulation.now

    def _result(self, acquisition: _Acquisition, errors: Errors) -> SceneResult:
        name, cube = acquisition.name, open_scene(acquisition.original, self._nodata).cube
        result = SceneResult(name, acquisition.time, cube.size, cube.nbytes, 0, None, False, [])
        source = Source.of(acquisition.path, self._settings, self._sending.beside(acquisition.path))
        scene = source.scene_id(name)
        shares = [
            (folder / f"{name}.clk", radio.scenes[scene])
            for folder, radio in zip(self.folders, self._radios, strict=True)
            if (folder / f"{name}.clk").exists()
        ]
        if not shares:
            return result
        streams, header = [path for path, _ in shares], self._out / f"{name}.hdr"
        steps = quality_over_time(shares, errors)
        if steps and len(self._radios) > 1:
            decode_file(streams, header, partial=True, threads=self._settings.threads)
        found = next((path for path in (header, self._out / f"{name}.partial.hdr") if path.exists()), None)
        sizes = PacketSet(*streams).sizes
        size = sum(size for key, size in sizes.items() if not is_companion(key))
        result = replace(result, bytes=size, cube=found.name if found else None, complete=found == header)
        return replace(result, steps=steps, frame=self._score(acquisition, streams))

    def _score(self, acquisition: _Acquisition, streams: list[Path]) -> dict[str, Any] | None:
        """Of the frame, at the station to which it went."""
        if not (rehearsal := self._rehearsals.get(acquisition.original)):
            return None
        return next(filter(None, (rehearsal.score(each, self._settings.threads) for each in streams)), None)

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
