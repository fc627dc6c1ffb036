"""A frame's file in; an ENVI cube that says it is an estimate, and its spread, out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from ...common.base.inputs import naming
from ...common.base.outputs import atomic_outputs, check_room, check_targets
from ...common.camera.bands import BANDS, SPACING, WAVELENGTHS
from ...common.cube.fields import braced, canonical, listed, number_text, numbers_of
from ...common.cube.georeference import map_fields, shift
from ...common.errors import InputError, OptionError
from ...common.files import scene_files
from ...common.formats.envi import Layout, format_header
from ..export.envi import write_envi
from ..export.writers import check_unshadowed, cube_files
from .cameras import photo_response
from .encodings import Encoding
from .frames import Frame, read_frame
from .guide import Guide, GuideError, Offset
from .imaging.visible import Visible
from .options import Sampling

_UNIT_FIELDS = ("data units", "reflectance scale factor")
_BAND_UNIT_FIELDS = ("data gain values", "data offset values")


@dataclass(frozen=True)
class Shot:
    """A frame's file, and what the user knows of it."""

    path: Path
    response: np.ndarray | None = None  # None for an ordinary photo
    encoding: Encoding | None = None  # None leaves it to the file
    offset: Offset = (0, 0)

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
    progress: Callable[[float], None] = lambda share: None,
) -> list[Path]:
    """Write the estimate, and return `estimate_files`. Other `inputs` are protected like the frame."""
    paths = estimate_files(target)
    inputs = [*inputs, shot.path, *(scene_files(guide) if guide else ())]
    check_targets(paths, force=force, inputs=inputs)
    for pair in (paths[:2], paths[2:]):
        check_unshadowed(pair)
    frame = read_frame(shot.path)
    response, encoding = shot.camera(frame)
    layout = Layout((*frame.shape, BANDS), np.dtype("<f4"), "bil")
    check_room(target, layout.end * (BANDS + 1) // BANDS)
    fitted, shared = (
        None,
        {"cubelink version": version("cubelink"), "cubelink frame": listed([shot.path.name])},
    )
    units: dict[str, str] = {}
    if guide:
        try:
            with naming(guide):
                cube = Visible.open(guide)
                fitted = Guide.fit(cube, shot.offset, frame, response, encoding)
        except InputError as error:
            raise GuideError(f"this cube cannot be a guide: {error}") from None
        shared |= _guide_fields(guide, cube, shot.offset)
        units = _units(cube) | {"cubelink exposure": _numbers(fitted.response.sum(axis=1))}
    # PyTorch is slow to load, so refusals come first.
    from .diffusion.devices import using_threads
    from .reconstruction import Reconstruction

    with naming(shot.path):
        job = Reconstruction(frame, response, encoding, fitted, sampling)
    if frame.may_have_blanks:
        shared["data ignore value"] = "nan"
    method = f"DDSR, {job.preset.name} network, sampler {job.sampling.sampler}, {job.steps} steps"
    shared["cubelink estimate"] = f"{method}, {job.samples} samples, seed {job.sampling.seed}"
    fields = {
        "description": "{ESTIMATE from an RGB frame. These spectra were not measured.}",
        "wavelength units": "Nanometers",
        "wavelength": _numbers(WAVELENGTHS),
        "fwhm": _numbers(np.full(BANDS, SPACING)),
        "default bands": braced([25, 16, 7]),
        "cubelink mode": "estimate from an RGB frame",  # which an encoder passes on to what is decoded later
        "cubelink encoding": encoding.name,
        "cubelink noise": f"{job.degradation.noise:.3g}",
    }
    about_spread = {"description": "{Spread between the samples of an ESTIMATE, as an RMS over its bands}"}
    with atomic_outputs(paths, force=force, inputs=inputs) as (spread, spread_header, data, header):

        def pieces() -> Iterator[np.ndarray]:
            for strip in job.strips(lambda pixels: progress(pixels * BANDS * 4 / layout.end)):
                spread.write(strip.spread.astype(layout.dtype).tobytes())
                yield strip.cube

        spread_header.write(
            format_header(Layout((*frame.shape, 1), layout.dtype, "bsq"), about_spread | shared)
        )
        with using_threads(threads):
            write_envi(data, header, layout, fields | units | shared, pieces())
    return paths


def _numbers(values: np.ndarray) -> str:
    return braced(number_text(float(f"{value:.6g}")) for value in values)


def _units(cube: Visible) -> dict[str, str]:
    fields = cube.scene.fields
    units = {key: value for key, value in fields.items() if canonical(key) in _UNIT_FIELDS}
    for name in _BAND_UNIT_FIELDS:
        if values := numbers_of(fields, name, cube.scene.cube.shape[2]):
            units[name] = _numbers(cube.by_band(values))
    return units


def _guide_fields(path: Path, cube: Visible, offset: Offset) -> dict[str, str]:
    """The guide's name, and its place on the map moved to the frame's."""
    fields = {"cubelink guide": listed([path.name]), "cubelink offset": braced(offset)}
    return fields | shift(map_fields(cube.scene.fields), *offset)
