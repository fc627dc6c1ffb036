"""Whether `receive --upsample` slows reception, with the station held to one core.

A small scene with a large frame arrives first. While that frame is being upsampled, a flight line is sent on
loopback, and timed until its cube is there. Each time is the best of several.
"""

import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from benchmarks.flightline import SAMPLES, parser, scenes, write_flight_line
from benchmarks.link.processes import finish, running
from cubelink.common.files import open_scene
from cubelink.common.sample import sample_path
from cubelink.ground.ddsr.cameras import camera_response
from cubelink.ground.ddsr.imaging.rendering import photograph
from cubelink.ground.ddsr.imaging.visible import Visible

FRAME_SIDE = 2000  # so that upsampling outlasts the flight line


def write_frame(target: Path) -> None:
    light = Visible.open(sample_path()).read(slice(None)) @ camera_response("cie1931").T
    margins = [(0, FRAME_SIDE - size) for size in light.shape[:2]]
    target.write_bytes(photograph(np.pad(light / light.max(), [*margins, (0, 0)], "symmetric")))


def reception_seconds(folder: Path, flags: list[str]) -> float:
    out = folder / "out"
    with running("receive", "--bind", "127.0.0.1:*", "--out", out, *flags, core=-1) as station:
        send = ["send", "--to", station.address, "--spool", folder / "spool"]
        framing = ["--frame", folder / "frame.jpg", "--camera", "cie1931", "--linear"]
        with running(*send, sample_path(), *framing, core=0) as sender:
            finish(sender)
        wait_for(out / "frames/.indian-pines.frame-1.img.part" if flags else out / "indian-pines.hdr")
        start = time.perf_counter()
        with running(*send, folder / "line.hdr", core=0) as sender:
            finish(sender)
        wait_for(out / "line.hdr")
        seconds = time.perf_counter() - start
        if flags and not psutil.Process(station.pid).children():
            raise SystemExit("the upsampling ended before the flight line had arrived")
        station.terminate()
        finish(station)
    shutil.rmtree(out)
    return seconds


def wait_for(path: Path) -> None:
    deadline = time.monotonic() + 600
    while not path.exists():
        if time.monotonic() > deadline:
            raise SystemExit(f"{path} never came")
        time.sleep(0.005)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--megabytes", type=float, default=500, help="of the flight line")
    options.add_argument("--repeats", type=int, default=3)
    arguments = options.parse_args()
    print("| scene | without `--upsample` | while upsampling | ratio |")
    print("|---|---|---|---|")
    with TemporaryDirectory(dir=arguments.scratch) as scratch:
        folder = Path(scratch)
        write_frame(folder / "frame.jpg")
        for scene in scenes(arguments):
            lines = max(1, round(arguments.megabytes * 1e6 / (SAMPLES * open_scene(scene).cube[0, 0].nbytes)))
            layout = write_flight_line(scene, folder / "line.hdr", lines, arguments.interleave[0])
            rounds = [
                [reception_seconds(folder, flags) for flags in ([], ["--upsample"])]
                for _ in range(arguments.repeats)
            ]
            plain, busy = layout.end / 1e6 / np.min(rounds, axis=0)
            print(
                f"| {scene.stem} | {plain:,.0f} MB/s | {busy:,.0f} MB/s | {busy / plain:.2f}x |", flush=True
            )


if __name__ == "__main__":
    main()
