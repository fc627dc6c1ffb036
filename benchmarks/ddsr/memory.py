"""Time and peak memory of `upsample`, on a frame, a longer one and a wider one."""

import resource
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.codec.memory import peak_megabytes
from cubelink.common.sample import sample_path
from cubelink.ground.ddsr.cameras import camera_response
from cubelink.ground.ddsr.imaging.rendering import photograph
from cubelink.ground.ddsr.imaging.visible import Visible

# Lines, samples and steps. The steps take no memory, so the large frames have few.
RUNS = (512, 512, 12), (1024, 512, 2), (4096, 512, 2), (512, 4096, 2)
OPTIONS = ["--camera", "cie1931", "--linear", "--threads", "1", "--force"]


def seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


if __name__ == "__main__":
    light = Visible.open(sample_path()).read() @ camera_response("cie1931").T
    with TemporaryDirectory() as folder:
        for lines, samples, steps in RUNS:
            sizes = (0, lines - light.shape[0]), (0, samples - light.shape[1]), (0, 0)
            Path(folder, "frame.jpg").write_bytes(photograph(np.pad(light / light.max(), sizes, "symmetric")))
            began = seconds()
            command = ["upsample", "frame.jpg", "out.hdr", "--steps", str(steps), *OPTIONS]
            peak = peak_megabytes(command, Path(folder))
            print(f"{lines} x {samples}, {steps} steps: {seconds() - began:.1f} s, {peak:.0f} MB", flush=True)
