"""Whether the default sampler gives sRGB JPEGs back: photos and colour charts, of many sizes and qualities.

python -m benchmarks.ddsr.photos
"""

import io
from itertools import product

import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image
from sklearn.datasets import load_sample_image

from cubelink.ground.ddsr.cameras import photo_response
from cubelink.ground.ddsr.diffusion.devices import using_threads
from cubelink.ground.ddsr.encodings import SRGB
from cubelink.ground.ddsr.frames import parse_frame
from cubelink.ground.ddsr.reconstruction import Reconstruction

SIZES = (1, 1), (7, 5), (24, 16), (61, 75), (128, 96)
QUALITIES = 10, 50, 75, 95, 100
SUBSAMPLINGS = "4:4:4", "4:2:2", "4:2:0"


def pictures():
    """Each with the way that it is resized."""
    random, smooth, hard = np.random.default_rng(0), Image.Resampling.LANCZOS, Image.Resampling.NEAREST
    yield "Grace Hopper", Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)), smooth
    for name in ("china", "flower"):
        yield name, Image.fromarray(load_sample_image(f"{name}.jpg")), smooth
    yield "chart of random colours", Image.fromarray(random.integers(0, 256, (4, 6, 3), np.uint8)), hard
    yield "chart of pure colours", Image.fromarray(255 * random.integers(0, 2, (4, 6, 3), np.uint8)), hard


def misfit(picture, quality, subsampling):
    """The RMS difference from the frame in its own values, and the largest band."""
    picture.save(file := io.BytesIO(), "JPEG", quality=quality, subsampling=subsampling)
    frame, response = parse_frame(file), photo_response()
    cube = Reconstruction(frame, response, SRGB).read().cube
    seen = SRGB.encode(cube @ response.T).clip(0, 1)
    return np.sqrt(np.mean(np.square(seen - frame.values()))), np.abs(cube).max()


if __name__ == "__main__":
    with using_threads(1):
        for name, picture, resampling in pictures():
            cases = product(SIZES, QUALITIES, SUBSAMPLINGS)
            errors, peaks = np.transpose(
                [misfit(picture.resize(size, resampling), *rest) for size, *rest in cases]
            )
            figures = f"{np.median(errors):.3f} | {errors.max():.3f} | {peaks.max():.1f}"
            print(f"| {name} | {len(errors)} | {figures} |", flush=True)
