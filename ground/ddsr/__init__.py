"""DDSR: 31 bands from an RGB frame, by a diffusion model that is corrected for the frame's degradation.

PyTorch is loaded only by the modules that compute, so cameras and frames can be read without it.
"""

from ...common.base.extras import require


def require_extra(job: str) -> None:
    require(job, "torch", "safetensors", "imagecodecs", "tifffile")
