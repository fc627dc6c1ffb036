"""The response of a measured camera, or of an ordinary photo."""

import numpy as np

from ...common.camera.colour import XYZ_TO_SRGB
from ...common.camera.response import CIE_1931, camera_response, normalised, read_response

__all__ = ["camera_response", "photo_response"]


def photo_response(primaries: np.ndarray | None = None) -> np.ndarray:
    """Of an ordinary photo, whose colours are those of sRGB, or `primaries` times them."""
    standard = XYZ_TO_SRGB @ read_response(CIE_1931)
    return normalised(standard if primaries is None else primaries @ standard)
