"""What an image file states of its curve, its primaries and its way up. No pixel is decoded."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from PIL import Image, ImageCms
from PIL.ExifTags import IFD, Base, Interop
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from ..container.frames import image_suffix
from ..errors import CubelinkError, InputError, OptionError
from .curves import ENCODINGS, GAMMA, LINEAR, SRGB, Encoding

XYZ_TO_SRGB = np.array([[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]])
_ADOBE_RGB = (0.3127, 0.329, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06)  # x and y of white, red, green and blue
_GAMMA_TOLERANCE = 0.02  # files round a gamma of 2.2 in several ways
_GREY_TOLERANCE = 3  # of 255, between a profile's greys and a known curve's
_PRIMARY_TOLERANCE = 0.005  # within which primaries are sRGB's, rounded


@dataclass(frozen=True)
class Colour:
    encoding: Encoding | None = None  # if the file states one
    primaries: np.ndarray | None = None  # its colours from those of sRGB, if it states others
    oddity: str = ""  # what it states instead, if that is not understood

    def settle(self, name: object, given: Encoding | None, is_photo: bool) -> Encoding:
        """The encoding to go by. That of a measured camera is never guessed."""
        encoding = given or self.encoding
        if not encoding and (self.oddity or not is_photo):
            raise OptionError(
                f"{name}: {self.oddity or 'it does not state its encoding'}."
                " Give --linear if its values are proportional to light, or --srgb if they have sRGB's curve."
            )
        return encoding or SRGB


@contextmanager
def parsing_image(file: IO[bytes]) -> Iterator[str]:
    """The image's suffix, from its start. Whatever its library raises in the block is the file's fault."""
    file.seek(0)
    if not (suffix := image_suffix(file.read(4))):
        raise InputError("a frame is a JPEG, PNG or TIFF file, and this is none of them")
    file.seek(0)
    try:
        yield suffix
    except CubelinkError:
        raise
    except (OSError, SyntaxError, ValueError, RuntimeError, LookupError, TypeError, struct.error) as error:
        raise InputError(f"the image is damaged or cut short ({error})") from None


def read_tags(file: IO[bytes]) -> tuple[Colour, int]:
    """Its colour, and its orientation as Exif numbers them."""
    with parsing_image(file) as suffix:
        if suffix == ".tif":
            (exif := Image.Exif()).load_from_fp(file)
            info: dict[Any, Any] = {"icc_profile": exif.get(Base.InterColorProfile)}
        else:
            image = (JpegImageFile if suffix == ".jpg" else PngImageFile)(file)
            exif, info = Image.Image.getexif(image), image.info  # a PNG's own would decode the pixels
        try:
            colour = _colour(info, exif)
        except InputError as error:
            colour = Colour(oddity=str(error))
        return colour, exif.get(Base.Orientation, 1)


def _colour(info: dict[Any, Any], exif: Image.Exif) -> Colour:
    """An ICC profile overrules a PNG's chunks, and they overrule Exif."""
    if profile := info.get("icc_profile"):
        return _of_profile(profile)
    if "srgb" in info:
        return Colour(SRGB)
    primaries = _of_chromaticities(info["chromaticity"]) if "chromaticity" in info else None
    if gamma := info.get("gamma"):
        for encoding in (LINEAR, GAMMA):
            if abs(gamma * encoding.power - 1) < _GAMMA_TOLERANCE:
                return Colour(encoding, primaries)
        raise InputError(f"it states a gamma of {1 / gamma:.2f}")
    details = exif.get_ifd(IFD.Exif)
    space = details.get(Base.ColorSpace)
    index = exif.get_ifd(IFD.Interop).get(Interop.InteropIndex) if IFD.Interop in details else None
    # Cameras mark Adobe RGB as DCF's option file, R03, and a few by the number 2.
    if space == 2 or (space != 1 and index == "R03"):
        return Colour(GAMMA, _of_chromaticities(_ADOBE_RGB))
    return Colour(SRGB if space == 1 else None, primaries)


def _of_chromaticities(places: tuple[float, ...]) -> np.ndarray | None:
    x, y = np.reshape(places, (4, 2)).T
    corners = np.array([x, y, 1 - x - y])[:, 1:]
    primaries = np.linalg.solve(XYZ_TO_SRGB @ corners, np.eye(3))
    return _unless_srgb(primaries / primaries.sum(axis=1, keepdims=True))  # white stays white


def _of_profile(data: bytes) -> Colour:
    """Its curve is known by what it does to greys, since names such as "Display" tell nothing."""
    greys = np.arange(8, 256, 8, dtype=np.uint8)
    standard = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
    try:
        profile = ImageCms.ImageCmsProfile(io.BytesIO(data))
        shown = ImageCms.profileToProfile(Image.fromarray(greys[None]).convert("RGB"), profile, standard)
    except (OSError, ImageCms.PyCMSError):
        raise InputError("its ICC profile cannot be read") from None
    errors = {
        encoding: np.abs(255 * SRGB.encode(encoding.decode(greys / 255)) - np.asarray(shown)[0, :, 1]).max()
        for encoding in ENCODINGS.values()
    }
    encoding = min(errors, key=errors.__getitem__)
    if errors[encoding] > _GREY_TOLERANCE or not profile.profile.is_matrix_shaper:
        name = (profile.profile.profile_description or "")[:60]
        raise InputError(f"its ICC profile, {name!r}, is neither linear, sRGB nor of gamma 2.2")
    return Colour(encoding, _unless_srgb(np.linalg.lstsq(_colorants(profile), _colorants(standard))[0]))


def _unless_srgb(primaries: np.ndarray) -> np.ndarray | None:
    return None if np.allclose(primaries, np.eye(3), atol=_PRIMARY_TOLERANCE) else primaries


def _colorants(profile: ImageCms.ImageCmsProfile) -> np.ndarray:
    core = profile.profile
    colorants = core.red_colorant, core.green_colorant, core.blue_colorant
    return np.array([colorant[0] for colorant in colorants if colorant]).T
