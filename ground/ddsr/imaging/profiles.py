"""The encoding and the primaries that an ICC profile states."""

import io

import numpy as np
from PIL import Image, ImageCms

from ....common.errors import InputError
from ..encodings import ENCODINGS, SRGB, Encoding


def read_profile(data: bytes) -> tuple[Encoding, np.ndarray | None]:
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
    if errors[encoding] > 3 or not profile.profile.is_matrix_shaper:
        name = (profile.profile.profile_description or "")[:60]
        raise InputError(f"its ICC profile, {name!r}, is neither linear, sRGB nor of gamma 2.2")
    primaries = np.linalg.lstsq(_colorants(profile), _colorants(standard))[0]
    return encoding, None if np.allclose(primaries, np.eye(3), atol=0.005) else primaries


def _colorants(profile: ImageCms.ImageCmsProfile) -> np.ndarray:
    core = profile.profile
    colorants = core.red_colorant, core.green_colorant, core.blue_colorant
    return np.array([colorant[0] for colorant in colorants if colorant]).T
