"""Real `send` and `receive` processes, killed with SIGKILL at seeded moments and started again.

Every cube must equal a local encode and decode.
"""

import argparse
import random
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.link.processes import finish, running
from benchmarks.link_schedules import FIDELITIES, FRAME, check_outputs, draw_cubes, draw_frames
from cubelink.onboard import encode

_LINK_SECONDS = 2.0


def wait_for_progress(folder: Path, sender) -> None:
    """Until the station's store next changes, so that a kill strikes during the transfer."""

    def stamps() -> set[int]:
        return {path.stat().st_mtime_ns for path in folder.glob("out/.cubelink/station.db*")}

    before = stamps()
    while sender.poll() is None and stamps() == before:
        time.sleep(0.005)


def run(seed: int, folder: Path) -> Counter[str]:
    draw, kills = random.Random(seed), Counter[str]()
    cubes, fidelity = draw_cubes(draw, folder), draw.choice(FIDELITIES)
    frames = draw_frames(draw, list(cubes))
    size = sum(len(encode(cube, **fidelity)) for cube in cubes.values()) + sum(map(len, frames))
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in fidelity.items()]
    flags += [f"--link-rate={8 * size / _LINK_SECONDS}", f"--spool-size={draw.choice((20_000, 10**9))}"]
    flags += [f"--frame={FRAME}"] * bool(frames)
    with ExitStack() as stack:
        station = stack.enter_context(running("receive", "--out", folder / "out", "--bind", "127.0.0.1:*"))
        address = station.address
        send = ["send", *cubes, "--to", address, "--spool", folder / "spool", *flags]
        sender = stack.enter_context(running(*send))
        for _ in range(draw.randint(1, 3)):
            if draw.random() < 0.8:
                wait_for_progress(folder, sender)
            time.sleep(draw.uniform(0, 0.5 * _LINK_SECONDS))
            victims = draw.choice((["station"], ["sender"], ["station", "sender"]))
            if sender.poll() is not None:
                break
            kills.update(victims)
            if "sender" in victims:
                sender.kill()
                sender.wait()
                sender = stack.enter_context(running(*send))
            if "station" in victims:
                station.kill()
                station.wait()
                station = stack.enter_context(running("receive", "--out", folder / "out", "--bind", address))
        finish(sender)
        station.terminate()
        finish(station)
    check_outputs(list(cubes.values()), frames, fidelity, [folder / "out"])
    return kills + Counter(cubes=len(cubes), frames=len(frames))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    arguments = parser.parse_args()
    totals, failures = Counter[str](), 0
    for seed in range(arguments.first, arguments.first + arguments.count):
        with TemporaryDirectory() as folder:
            try:
                totals += run(seed, Path(folder))
            except (Exception, SystemExit) as error:
                failures += 1
                print(f"seed {seed}: {error!r}", flush=True)
    print(
        f"{arguments.count - failures} of {arguments.count} runs gave identical cubes:"
        f" {totals['cubes']} cubes, {totals['frames']} frames, {totals['sender']} kills of a sender and"
        f" {totals['station']} of a station"
    )
    raise SystemExit(bool(failures))


if __name__ == "__main__":
    main()
