"""An RGB frame from a JPEG, PNG or TIFF file, with all that the file says of how it was made."""

import io
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from ...common.base.extras import require
from ...common.base.inputs import check_file, naming, reading
from ...common.container.frames import image_suffix
from ...common.cube.scene import MAX_SAMPLES
from ...common.errors import CubelinkError, InputError
from .encodings import GAMMA, LINEAR, SRGB, Encoding
from .imaging.jpeg import BLOCK, Jpeg
from .imaging.profiles import read_profile

MAX_PIXELS = 1 << 28
_COPY_LINES = 256


@dataclass(frozen=True)
class Frame:
    pixels: np.ndarray  # (lines, samples, 3), or 4 with opacity, as the file has them
    jpeg: Jpeg | None = None
    encoding: Encoding | None = None  # if the file states one
    primaries: np.ndarray | None = None  # its colours from those of sRGB, if it states others
    oddity: str = ""  # what it states instead, if that is not understood

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def quantum(self) -> float:
        """The step between its values."""
        return 1 / np.iinfo(self.pixels.dtype).max if self.pixels.dtype.kind == "u" else 0.0

    def values(self, lines: slice = slice(None), samples: slice = slice(None)) -> np.ndarray:
        """With full scale at 1."""
        return np.nan_to_num(self.pixels[lines, samples, :3].astype(np.float64), False, 0, 0, 0) / (
            np.iinfo(self.pixels.dtype).max if self.quantum else 1
        )

    def blanks(self, lines: slice = slice(None), samples: slice = slice(None)) -> np.ndarray:
        """Where it is transparent, or holds no number."""
        pixels = self.pixels[lines, samples]
        return ~np.isfinite(pixels).all(axis=2) | (pixels[:, :, 3:] == 0).any(axis=2)


def read_frame(path: str | Path) -> Frame:
    path = Path(path)
    check_file(path)
    with reading(path), path.open("rb") as file, naming(path):
        return parse_frame(file)


def parse_frame(file: io.BufferedIOBase) -> Frame:
    suffix = image_suffix(file.read(4))
    file.seek(0)
    if not suffix:
        raise InputError("a frame is a JPEG, PNG or TIFF file, and this is none of them")
    try:
        frame = {".jpg": _jpeg, ".png": _png, ".tif": _tiff}[suffix](file)
    except CubelinkError:
        raise
    except (OSError, SyntaxError, ValueError, RuntimeError, LookupError, TypeError, struct.error) as error:
        raise InputError(f"the image is damaged or cut short ({error})") from None
    if frame.pixels.ndim != 3 or frame.pixels.shape[2] not in (3, 4):
        raise InputError("the image is grey, and a frame needs red, green and blue")
    if frame.pixels.dtype.str[1:] not in ("u1", "u2", "f2", "f4", "f8"):
        raise InputError(f"a frame has 8 or 16 unsigned bits, or floats, and this has {frame.pixels.dtype}")
    return frame


def _check_size(samples: int, lines: int) -> None:
    if not (0 < samples <= MAX_SAMPLES and 0 < lines * samples <= MAX_PIXELS):
        raise InputError(
            f"a frame may be {MAX_SAMPLES:,} pixels wide and hold {MAX_PIXELS:,},"
            f" and this one is {samples:,} wide and {lines:,} high"
        )


def _stating(pixels: np.ndarray, jpeg: Jpeg | None, profile: bytes | None, other: Encoding | None) -> Frame:
    """An ICC profile overrules whatever else the file says."""
    if not profile:
        return Frame(pixels, jpeg, other)
    try:
        return Frame(pixels, jpeg, *read_profile(profile))
    except InputError as error:
        return Frame(pixels, jpeg, oddity=str(error))


def _jpeg(file: io.BufferedIOBase) -> Frame:
    image = JpegImageFile(file)  # type: ignore[arg-type]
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
    space = image.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.ColorSpace)
    return _stating(pixels, jpeg, image.info.get("icc_profile"), SRGB if space == 1 else None)


def _png(file: io.BufferedIOBase) -> Frame:
    require("reading a PNG frame", "imagecodecs")  # Pillow would cut 16 bits to 8
    from imagecodecs import png_decode

    image: Image.Image = PngImageFile(file)  # type: ignore[arg-type]
    _check_size(*image.size)
    file.seek(0)
    pixels, gamma = png_decode(file.read()), image.info.get("gamma")
    stated = SRGB if "srgb" in image.info else None
    if gamma and not stated and not image.info.get("icc_profile"):
        stated = next((each for each in (LINEAR, GAMMA) if abs(gamma * each.power - 1) < 0.02), None)
        if not stated:
            return Frame(pixels, oddity=f"it states a gamma of {1 / gamma:.2f}")
    return _stating(pixels, None, image.info.get("icc_profile"), stated)


def _tiff(file: io.BufferedIOBase) -> Frame:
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
        has_opacity = page.extrasamples[-1:] in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
        space = page.tags.valueof("ExifTag", {}).get("ColorSpace")
        return _stating(pixels[:, :, : 3 + has_opacity], None, page.iccprofile, SRGB if space == 1 else None)
