"""Time and peak memory of `upsample`, on a frame and on one ten times as long."""

import resource
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from memory import peak_megabytes

from cubelink.common.sample import sample_path
from cubelink.ground.ddsr.bands import Visible
from cubelink.ground.ddsr.cameras import camera_response
from cubelink.ground.ddsr.rendering import photograph

LINES, SAMPLES = 544, 288
OPTIONS = ["--camera", "cie1931", "--linear", "--threads", "1", "--force"]


def seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


if __name__ == "__main__":
    light = Visible.open(sample_path()).read() @ camera_response("cie1931").T
    with TemporaryDirectory() as folder:
        for lines in (LINES, 10 * LINES):
            sizes = (0, lines - light.shape[0]), (0, SAMPLES - light.shape[1]), (0, 0)
            Path(folder, "frame.jpg").write_bytes(photograph(np.pad(light / light.max(), sizes, "symmetric")))
            began = seconds()
            peak = peak_megabytes(["upsample", "frame.jpg", "out.hdr", *OPTIONS], Path(folder))
            print(f"{lines:,} x {SAMPLES}: {seconds() - began:.1f} s of processor, {peak:.0f} MB", flush=True)
