"""The speed-up on two threads, over that of two independent processes which run at once."""

from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context

from benchmarks.codec.cubes import mirrored
from benchmarks.flightline import parser, scenes
from cubelink.common.files import open_scene
from cubelink.ground import decode
from cubelink.onboard import encode
from cubelink.workflows.bench.timing import best_of

REPEATS = 4


@cache
def inputs(path, rate):
    cube = mirrored(open_scene(path).cube)
    return cube, encode(cube, rate=rate, threads=1)


def work(path, rate, job, threads):
    cube, data = inputs(path, rate)
    for _ in range(REPEATS):
        encode(cube, rate=rate, threads=threads) if job == "encode" else decode(data, threads=threads)


def at_once(pools, job):
    for future in [pool.submit(job, 1) for pool in pools]:
        future.result()


def main():
    paths = scenes(parser(__doc__).parse_args())
    new_pool = partial(ProcessPoolExecutor, 1, get_context("spawn"))
    print("| scene | job | two threads | two processes | ratio |")
    with new_pool() as first, new_pool() as second:
        for path in paths:
            for rate, name in ((rate, name) for rate in (0.5, None) for name in ("encode", "decode")):
                job = partial(work, path, rate, name)
                jobs = partial(job, 1), partial(job, 2), partial(at_once, (first, second), job)
                alone, threads, processes = best_of(6, dict(enumerate(jobs))).values()
                ups = alone / threads, 2 * alone / processes
                cells = (f"{ratio:.2f}x" for ratio in (*ups, ups[0] / ups[1]))
                print(f"| {path.stem} | {name} {rate or 'lossless'} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
