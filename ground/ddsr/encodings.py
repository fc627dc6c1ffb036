"""The curves that a frame may have, and what they do to its noise."""

import numpy as np

from ...common.camera.curves import ENCODINGS, GAMMA, LINEAR, SRGB, Encoding

__all__ = ["ENCODINGS", "GAMMA", "LINEAR", "SRGB", "Encoding", "light_per_value"]


def light_per_value(encoding: Encoding, values: np.ndarray, reach: float = 1e-3) -> np.ndarray:
    """The curve's mean slope within `reach` of these values: it turns an error of value into one of light."""
    return (encoding.decode(values + reach) - encoding.decode(values - reach)) / (2 * reach)
