"""Where the time goes on one core, and how near each kernel runs to the machine's limits.

The limits are measured in the same run: multiply-adds by BLAS in float32, and memory by a large copy.
Products in int16 can pass the first. Only the traffic to the cube counts as memory.
"""

import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.codec.cubes import mirrored
from benchmarks.flightline import parser, scenes
from cubelink.common.codec import coefficients as levels
from cubelink.common.codec import words
from cubelink.common.files import open_scene
from cubelink.ground import decode
from cubelink.ground.decoder import strip as ground
from cubelink.onboard import encode
from cubelink.onboard.encoder import segment as segments
from cubelink.onboard.encoder import strip as onboard
from cubelink.onboard.encoder import transform as observer
from cubelink.workflows.bench.timing import best_of

GROUP = 16 * 256  # pixels that a kernel takes at once


def kernels(cube):
    """By stage: where its kernel is called, and the multiply-adds and bytes of a call."""
    traffic = GROUP * cube.shape[2] * cube.itemsize

    def across(matrix, others=0):
        return GROUP * (matrix.floats[:, 1:].size + others), traffic

    def idle(*_):
        return 0, 0

    return [
        ("fit the spectrum", segments.Segment, "_fit_whole_pixels", idle),
        ("load and decorrelate", observer, "analyse", lambda *given: across(given[2])),
        ("y = Ux", observer, "project", lambda u, x, _: (16 * len(x) * u.weights.size, 0)),
        ("quantise", levels, "quantise", idle),
        ("quantise", levels, "coarsen", idle),
        ("model the levels", levels, "code_levels", idle),
        ("rANS", words, "flush", idle),
        ("decode the levels", ground, "code_levels", idle),
        ("x = U'y", levels, "unproject", lambda u, *given: (16 * len(given[2]) * u.weights.size, 0)),
        ("recombine and store", ground, "synthesise", lambda *given: across(given[2])),
        ("residual", onboard, "write_residual", lambda *given: across(given[5], given[2].weights.size)),
        ("residual", ground, "read_residual", lambda *given: across(given[5], given[2].weights.size)),
        ("checksum", onboard, "samples_checksum", lambda samples, _: (0, samples.nbytes)),
        ("checksum", ground, "samples_checksum", lambda samples, _: (0, samples.nbytes)),
    ]


def profile(cube, job):
    """Each stage's seconds, multiply-adds and bytes."""
    totals = defaultdict(lambda: np.zeros(3))

    def watched(stage, kernel, work):
        def call(*arguments):
            start = time.perf_counter()
            result = kernel(*arguments)
            totals[stage] += time.perf_counter() - start, *work(*arguments)
            return result

        return call

    with ExitStack() as stack:
        for stage, owner, name, work in kernels(cube):
            stack.enter_context(patch.object(owner, name, watched(stage, getattr(owner, name), work)))
        start = time.perf_counter()
        job()
        whole = time.perf_counter() - start
    return {**totals, "the rest": np.array([whole - sum(own[0] for own in totals.values()), 0, 0])}


def limits():
    """Multiply-adds, and bytes copied, a second."""
    matrix, (source, target) = np.ones((1536, 1536), np.float32), np.ones((2, 256 << 20), np.uint8)
    seconds = best_of(5, {"product": lambda: matrix @ matrix, "copy": partial(np.copyto, target, source)})
    return len(matrix) ** 3 / seconds["product"], source.size / seconds["copy"]


def main():
    arguments, peaks = parser(__doc__).parse_args(), limits()
    print(f"Limits: {peaks[0] / 1e9:.0f} G multiply-adds and {peaks[1] / 1e9:.1f} GB a second")
    print("| job | stage | ms | share | of the multiply-add limit | of the memory limit |")
    for path in scenes(arguments):
        cube = mirrored(open_scene(path).cube)
        for rate in 0.5, None:
            jobs = {"encode": partial(encode, cube, rate=rate, threads=1)}
            jobs["decode"] = partial(decode, jobs["encode"](), threads=1)
            for name, job in jobs.items():
                runs = [profile(cube, job) for _ in range(7)]
                stages = {stage: np.min([run[stage] for run in runs], 0) for stage in runs[-1]}
                whole = sum(own[0] for own in stages.values())
                for stage, (seconds, *work) in stages.items():
                    near = (
                        f"{w / seconds / peak:.0%}" if w else "" for w, peak in zip(work, peaks, strict=True)
                    )
                    cells = f"{1e3 * seconds:.1f}", f"{seconds / whole:.0%}", *near
                    print(f"| {path.stem}, {name} {rate or 'lossless'} | {stage} |", " | ".join(cells), "|")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
