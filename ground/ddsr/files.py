"""A frame's file in; an ENVI cube that says it is an estimate, and its spread, out."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...common.base.inputs import naming
from ...common.base.outputs import Output, atomic_outputs, check_room, check_targets
from ...common.camera.bands import BANDS, SPACING, WAVELENGTHS
from ...common.camera.placement import LEAST_SCALE, MOST_SCALE, Offset, Placement
from ...common.camera.response import normalised
from ...common.container.frames import CameraInfo
from ...common.cube.fields import (
    GAINS,
    MAP_FIELDS,
    OFFSETS,
    UNITS,
    VALID_RANGE,
    assign,
    braced,
    canonical,
    discard,
    listed,
    lookup,
    number_text,
    numbers_of,
)
from ...common.cube.georeference import Transform, map_fields, regrid
from ...common.errors import InputError, OptionError
from ...common.files import scene_files
from ...common.formats.envi import Layout, format_header
from ..export.envi import write_samples
from ..export.writers import check_unshadowed, cube_files
from .cameras import photo_response
from .encodings import ENCODINGS, Encoding
from .frames import Frame, read_frame
from .guide import Guide, GuideError
from .imaging.visible import Visible
from .options import Sampling

if TYPE_CHECKING:
    from .reconstruction import Reconstruction

Progress = Callable[[float], None]  # is called with each share of the work that is done
_UNIT_FIELDS = (UNITS, "reflectance scale factor")
_FLOAT = np.dtype("<f4")
_SHARPENING_SLACK = 60.0  # nm that a cube may lack at either end, where a camera sees little
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shot:
    """A frame's file, and what the user knows of it."""

    path: Path
    response: np.ndarray | None = None  # None for an ordinary photo
    encoding: Encoding | None = None  # None leaves it to the file
    offset: Offset = (0, 0)  # a first guess at the cube's line and sample at its corner
    scale: float | None = None  # and at its pixels along one of the cube's

    def __post_init__(self) -> None:
        if self.scale is not None and not LEAST_SCALE <= self.scale <= MOST_SCALE:
            raise OptionError(
                f"the scale must be {LEAST_SCALE:g} to {MOST_SCALE:g}, and {self.scale:g} was given"
            )

    @classmethod
    def of(cls, path: Path, info: CameraInfo) -> "Shot":
        with naming(path):
            if len(info.response) not in (0, 3 * BANDS) or info.encoding not in ("", *ENCODINGS):
                raise InputError("the camera that came with it is malformed")
            response = normalised(np.reshape(info.response, (3, BANDS))) if info.response else None
        return cls(path, response, ENCODINGS.get(info.encoding), info.offset)

    def camera(self, frame: Frame) -> tuple[np.ndarray, Encoding]:
        """The response and the encoding."""
        encoding = frame.colour.settle(self.path, self.encoding, self.response is None)
        return photo_response(frame.colour.primaries) if self.response is None else self.response, encoding


def estimate_files(target: Path) -> list[Path]:
    """The spread's data and header, and then the cube's."""
    cube = cube_files(target) if target.suffix.lower() not in ("", ".npy", ".tif", ".tiff", ".nc") else []
    if len(cube) != 2:
        raise OptionError(f"an estimate is written as ENVI: name it {target.stem or 'OUT'}.hdr")
    return [*cube_files(Path(f"{cube[0].with_suffix('')}.spread.hdr")), *cube]


def upsample_file(
    shot: Shot,
    target: Path,
    guide: Path | None = None,
    sampling: Sampling | None = None,
    *,
    force: bool = False,
    threads: int | None = None,
    inputs: Sequence[Path] = (),
    progress: Progress = lambda share: None,
) -> list[Path]:
    """Write 31 bands, and return `estimate_files`. Other `inputs` are protected like the frame."""
    job = FrameJob(shot, target, guide, force=force, inputs=inputs)
    return job.write(sampling, threads, progress)


def sharpen_file(
    cube: Path,
    shot: Shot,
    target: Path,
    sampling: Sampling | None = None,
    *,
    force: bool = False,
    threads: int | None = None,
    inputs: Sequence[Path] = (),
    progress: Progress = lambda share: None,
) -> list[Path]:
    """Write all of the cube's bands on the frame's grid, and return `estimate_files`."""
    job = FrameJob(shot, target, cube, sharpens=True, force=force, inputs=inputs)
    return job.write(sampling, threads, progress)


class FrameJob:
    """A frame and its guide, read and registered. PyTorch is slow to load, so these refusals come first.

    If `sharpens` is None, a cube that is coarser than the frame is sharpened, and any other is a guide.
    """

    def __init__(
        self,
        shot: Shot,
        target: Path,
        cube: Path | None,
        *,
        sharpens: bool | None = False,
        force: bool = False,
        inputs: Sequence[Path] = (),
    ) -> None:
        self._shot, self._paths, self._force, self._sharpens = shot, estimate_files(target), force, sharpens
        self._inputs = [*inputs, shot.path, *(scene_files(cube) if cube else ())]
        check_targets(self._paths, force=force, inputs=self._inputs)
        for pair in (self._paths[:2], self._paths[2:]):
            check_unshadowed(pair)
        self._frame = read_frame(shot.path)
        self._camera = shot.camera(self._frame)
        self._guide: Guide | None = None
        self._shared = {"cubelink version": version("cubelink"), "cubelink frame": listed([shot.path.name])}
        try:
            if cube:
                self._register(cube)
        except InputError as error:
            task = "be sharpened by" if sharpens else "guide"
            raise GuideError(f"this cube cannot {task} {shot.path.name}: {error}") from None

    def _register(self, path: Path) -> None:
        cube = Visible.open(path, SPACING if self._sharpens is False else _SHARPENING_SLACK)
        with naming(path):
            guess = Placement(self._shot.offset, self._shot.scale or 1)
            response, encoding = self._camera
            if gains := numbers_of(cube.scene.fields, GAINS, cube.scene.cube.shape[2]):
                response = response * cube.by_band(gains)  # the light is the stored sample times its gain
            self._guide = Guide.find(cube, guess, self._frame, response, encoding)
            if self._sharpens is None:
                self._sharpens = self._guide.is_coarser
            if not self._sharpens:
                Visible(cube.scene)  # all 31 bands must then be measured
        found = self._guide.placement
        _log.info(f"{self._shot.path.name} lies on {path.name} at {found}")
        self._shared |= {"cubelink guide": listed([path.name])} | found.fields()
        (line, sample), step = found.offset, found.step
        pixels = Transform(sample, step.real, step.imag, line, -step.imag, step.real)
        self._shared |= regrid(map_fields(cube.scene.fields), pixels)

    def write(
        self, sampling: Sampling | None, threads: int | None, progress: Progress = lambda share: None
    ) -> list[Path]:
        guide, shape = self._guide, self._frame.shape
        sharpened = guide if self._sharpens else None
        bands = sharpened.cube.scene.cube.shape[2] if sharpened else BANDS
        layout = Layout((*shape, bands), _FLOAT, "bsq" if sharpened else "bil")
        check_room(self._paths[-1], layout.end * (bands + 1) // bands)
        from .diffusion.devices import using_threads
        from .reconstruction import Reconstruction

        with naming(self._shot.path):
            job = Reconstruction(self._frame, *self._camera, guide, sampling)
        shared = self._shared | _method_fields(job)
        if sharpened or self._frame.may_have_blanks:
            shared["data ignore value"] = "nan"
        about_spread = {
            "description": "{Spread of an ESTIMATE: the error to expect, as an RMS over its bands}"
        }
        fields = _sharpened_fields(sharpened) if sharpened else _upsampled_fields(guide)
        discard(fields, *map(canonical, shared))

        def advance(pixels: int) -> None:
            progress(pixels / (shape[0] * shape[1]))

        outputs = atomic_outputs(self._paths, force=self._force, inputs=self._inputs)
        with outputs as (spread, spread_header, data, header), using_threads(threads):
            header.write(format_header(layout, fields | shared))
            spread_header.write(format_header(Layout((*shape, 1), _FLOAT, "bsq"), about_spread | shared))
            if sharpened:
                _write_sharpened(job, sharpened, data, spread, advance)
            else:
                write_samples(data, layout, _strips(job, spread, advance))
        return self._paths


def _strips(job: "Reconstruction", spread: Output, advance: Callable[[int], None]) -> Iterator[np.ndarray]:
    for strip in job.strips(advance):
        spread.write(strip.spread.astype(_FLOAT).tobytes())
        yield strip.cube


def _write_sharpened(
    job: "Reconstruction", guide: Guide, data: Output, spread: Output, advance: Callable[[int], None]
) -> None:
    """A row of tiles with every band could take gigabytes, so each tile goes straight to its place."""
    from .sharpening import Sharpening

    height, width = job.frame.shape
    for piece in Sharpening(job, guide).pieces(advance):
        output, (lines, samples) = data if piece.bands else spread, piece.window
        planes = np.ascontiguousarray(np.moveaxis(piece.values, 2, 0), _FLOAT)
        for band, plane in enumerate(planes, piece.bands.start if piece.bands else 0):
            for line, run in zip(lines, plane, strict=True):
                output.write(run.data, ((band * height + line) * width + samples.start) * _FLOAT.itemsize)


def _method_fields(job: "Reconstruction") -> dict[str, str]:
    method = f"DDSR, {job.preset.name} network, sampler {job.sampling.sampler}, {job.steps} steps"
    return {
        "cubelink estimate": f"{method}, {job.samples} samples, seed {job.sampling.seed}",
        "cubelink encoding": job.degradation.encoding.name,
        "cubelink noise": f"{job.degradation.noise:.3g}",
    }


def _upsampled_fields(guide: Guide | None) -> dict[str, str]:
    fields = {
        "description": "{ESTIMATE from an RGB frame. These spectra were not measured.}",
        "wavelength units": "Nanometers",
        "wavelength": _numbers(WAVELENGTHS),
        "fwhm": _numbers(np.full(BANDS, SPACING)),
        "default bands": braced([25, 16, 7]),
        "cubelink mode": "estimate from an RGB frame",  # which an encoder passes on to what is decoded later
    }
    if guide:
        scene = guide.cube.scene
        fields |= {key: value for key, value in scene.fields.items() if canonical(key) in _UNIT_FIELDS}
        for name in (GAINS, OFFSETS):
            if values := numbers_of(scene.fields, name, scene.cube.shape[2]):
                fields[name] = _numbers(guide.cube.by_band(values))
        fields["cubelink exposure"] = _numbers(guide.response.sum(axis=1))
    return fields


def _sharpened_fields(guide: Guide) -> dict[str, str]:
    """The cube's own, less those that tell of its grid or of its samples' range."""
    fields = dict(guide.cube.scene.fields)
    discard(fields, *MAP_FIELDS, VALID_RANGE)
    earlier = lookup(fields, "cubelink mode")
    mode = "estimate, sharpened by an RGB frame"
    assign(
        fields,
        "description",
        "{ESTIMATE: a cube sharpened by an RGB frame. Its finest detail was not measured.}",
    )
    assign(fields, "cubelink mode", mode if earlier in (None, "lossless") else f"{earlier}, then {mode}")
    return fields


def _numbers(values: np.ndarray) -> str:
    return braced(number_text(float(f"{value:.6g}")) for value in values)
