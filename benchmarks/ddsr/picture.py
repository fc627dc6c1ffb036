"""The picture in docs/ddsr.md: Indian Pines from its frame, alone and guided by its upper half.

python -m benchmarks.ddsr.picture docs/images/ddsr.png
"""

import sys

import numpy as np
from matplotlib.figure import Figure

from benchmarks.ddsr.scenes import frame_of, guide_of, upsampled
from cubelink.common.camera.bands import WAVELENGTHS
from cubelink.common.sample import sample_path
from cubelink.ground.ddsr.cameras import camera_response
from cubelink.ground.ddsr.diffusion.devices import using_threads
from cubelink.ground.ddsr.imaging.visible import Visible

PIXELS = (85, 20), (85, 62), (125, 115)
BAND = 27


def draw(frame, cubes):
    figure = Figure((11, 5.6), layout="constrained")
    above, below = figure.subfigures(2)
    images, plots = above.subplots(1, 4), below.subplots(1, len(PIXELS), sharey=True)
    images[0].imshow(frame.values()[:, :, 1], "gray")
    images[0].set_title("the frame's Y channel")
    low, high = np.percentile(cubes["measured"][:, :, BAND], (1, 99))
    for axes, (name, cube) in zip(images[1:], cubes.items(), strict=True):
        axes.imshow(cube[:, :, BAND], "gray", vmin=low, vmax=high)
        axes.set_title(f"{name}, {WAVELENGTHS[BAND]:.0f} nm")
    for axes in images:
        axes.set_axis_off()
    for letter, axes, pixel in zip("ABC", plots, PIXELS, strict=True):
        images[0].text(*pixel[::-1], letter, color="yellow", weight="bold", ha="center", va="center")
        for name, cube in cubes.items():
            axes.plot(WAVELENGTHS, cube[pixel], label=name)
        axes.set(title=f"pixel {letter}", xlabel="nm")
    plots[0].set_ylabel("of full scale")
    plots[0].legend()
    return figure


if __name__ == "__main__":
    cube, response = Visible.open(sample_path()).read().astype(float), camera_response("cie1931")
    cube /= np.percentile(cube, 99.9)
    frame = frame_of(cube, response)
    with using_threads(1):
        alone = upsampled(frame, response)
        guided = upsampled(frame, response, guide_of(cube[: len(cube) // 2], frame, response)) / 65535
    draw(frame, {"measured": cube, "estimate": alone, "guided": guided}).savefig(sys.argv[1], dpi=80)
