"""An RGB frame from a JPEG, PNG or TIFF file, upright, with all that the file says of how it was made."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from ...common.base.extras import require
from ...common.base.inputs import check_file, naming, reading
from ...common.camera.colour import Colour, parsing_image, read_tags
from ...common.cube.nodata import holds_data, tame_range
from ...common.cube.scene import MAX_SAMPLES
from ...common.errors import InputError
from .imaging.jpeg import BLOCK, Jpeg

MAX_PIXELS = 1 << 28
_COPY_LINES = 256
# For each Exif orientation: whether the stored lines and samples run backwards, and then change places.
_TURNS = {
    2: (False, True, False),
    3: (True, True, False),
    4: (True, False, False),
    5: (False, False, True),
    6: (True, False, True),
    7: (True, True, True),
    8: (False, True, True),
}


@dataclass(frozen=True)
class Frame:
    pixels: np.ndarray  # (lines, samples, 3), or 4 with opacity, in the file's type
    jpeg: Jpeg | None = None
    colour: Colour = field(default_factory=Colour)
    is_premultiplied: bool = False  # by its opacity

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def window(self) -> tuple[range, range]:
        return range(self.shape[0]), range(self.shape[1])

    @property
    def quantum(self) -> float:
        """The step between its values."""
        return 1 / np.iinfo(self.pixels.dtype).max if self.pixels.dtype.kind == "u" else 0.0

    def values(self, lines: slice = slice(None), samples: slice = slice(None)) -> np.ndarray:
        """With full scale at 1, and 0 where it holds no number."""
        pixels = self.pixels[lines, samples]
        full = np.iinfo(pixels.dtype).max if self.quantum else 1
        divisor = pixels[:, :, 3:] if self.is_premultiplied else np.float64(full)
        known = ~self._unmeasured(pixels)[:, :, None] & (divisor > 0)
        return np.divide(pixels[:, :, :3], divisor, out=np.zeros((*pixels.shape[:2], 3)), where=known)

    def blanks(self, lines: slice = slice(None), samples: slice = slice(None)) -> np.ndarray:
        """Where it is transparent, or holds no number or a wild one."""
        pixels = self.pixels[lines, samples]
        return self._unmeasured(pixels) | (pixels[:, :, 3:] == 0).any(axis=2)

    def _unmeasured(self, pixels: np.ndarray) -> np.ndarray:
        if self.quantum:
            return np.zeros(pixels.shape[:2], bool)
        (low, high), colours = self._tame_range, pixels[:, :, :3]
        return ~(holds_data(colours, None) & (colours >= low) & (colours <= high)).all(axis=2)

    @property
    def may_have_blanks(self) -> bool:
        return self.pixels.shape[2] > 3 or not self.quantum

    @cached_property
    def _tame_range(self) -> np.ndarray:
        return np.array(tame_range(self.pixels[:, :, :3], None))


def read_frame(path: str | Path) -> Frame:
    path = Path(path)
    check_file(path)
    with reading(path), path.open("rb") as file, naming(path):
        return parse_frame(file)


def parse_frame(file: IO[bytes]) -> Frame:
    with parsing_image(file) as suffix:
        frame = {".jpg": _jpeg, ".png": _png, ".tif": _tiff}[suffix](file)
    if frame.pixels.ndim != 3 or frame.pixels.shape[2] not in (3, 4):
        raise InputError("the image is grey, and a frame needs red, green and blue")
    if frame.pixels.dtype.str[1:] not in ("u1", "u2", "f2", "f4", "f8"):
        raise InputError(f"a frame has 8 or 16 unsigned bits, or floats, and this has {frame.pixels.dtype}")
    colour, orientation = read_tags(file)
    upwards, leftwards, swapped = _TURNS.get(orientation, (False, False, False))
    pixels = frame.pixels[:: -1 if upwards else 1, :: -1 if leftwards else 1]
    jpeg = frame.jpeg and frame.jpeg.mirrored(frame.shape, (upwards, leftwards))
    if swapped:
        pixels, jpeg = pixels.swapaxes(0, 1), jpeg and jpeg.transposed()
    return replace(frame, pixels=pixels, jpeg=jpeg, colour=colour)


def _check_size(samples: int, lines: int) -> None:
    if not (0 < samples <= MAX_SAMPLES and 0 < lines * samples <= MAX_PIXELS):
        raise InputError(
            f"a frame may be {MAX_SAMPLES:,} pixels wide and hold {MAX_PIXELS:,},"
            f" and this one is {samples:,} wide and {lines:,} high"
        )


def _jpeg(file: IO[bytes]) -> Frame:
    image = JpegImageFile(file)
    _check_size(*image.size)
    if image.mode != "RGB":
        raise InputError(f"the image is {'grey' if image.mode == 'L' else image.mode}, and a frame is RGB")
    names, widths, heights, tables = zip(*image.layer, strict=True)
    factors = {
        (heights[0] / high, widths[0] / wide) for high, wide in zip(heights[1:], widths[1:], strict=True)
    }
    if len(factors) > 1 or not {*(subsampling := factors.pop())} <= {1, 2, 4}:
        raise InputError("its colours are subsampled in a way that no camera uses. Save it as PNG.")
    jpeg = Jpeg(
        np.array([image.quantization[table] for table in tables]).reshape(3, BLOCK, BLOCK),
        (int(subsampling[0]), int(subsampling[1])),
        "jfif" not in image.info and (image.info.get("adobe_transform") == 0 or bytes(names) == b"RGB"),
    )
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    for top in range(0, image.height, _COPY_LINES):  # at once, Pillow would hold two more copies
        box = 0, top, image.width, min(top + _COPY_LINES, image.height)
        pixels[top : top + _COPY_LINES] = np.asarray(image.crop(box))
    return Frame(pixels, jpeg)


def _png(file: IO[bytes]) -> Frame:
    require("reading a PNG frame", "imagecodecs")  # Pillow would cut 16 bits to 8
    from imagecodecs import png_decode

    _check_size(*PngImageFile(file).size)
    file.seek(0)
    return Frame(png_decode(file.read()))


def _tiff(file: IO[bytes]) -> Frame:
    require("reading a TIFF frame", "tifffile", "imagecodecs")
    from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile

    with TiffFile(file, name="frame") as tiff:  # type: ignore[arg-type]
        page = tiff.pages.first
        _check_size(page.imagewidth, page.imagelength)
        is_rgb = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.MINISBLACK) or (
            page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
        )
        if not is_rgb or page.samplesperpixel not in (3, 4) or page.imagedepth > 1:
            raise InputError("its first image must hold red, green and blue, and at most one more channel")
        pixels = np.moveaxis(page.asarray(), page.axes.index("S"), -1)
        if pixels.dtype.kind == "u" and isinstance(page.bitspersample, int):
            pixels <<= 8 * pixels.itemsize - page.bitspersample
        is_premultiplied = page.extrasamples[-1:] == (EXTRASAMPLE.ASSOCALPHA,)
        has_opacity = is_premultiplied or page.extrasamples[-1:] == (EXTRASAMPLE.UNASSALPHA,)
        return Frame(pixels[:, :, : 3 + has_opacity], is_premultiplied=is_premultiplied)
