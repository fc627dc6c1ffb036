"""A downlink on loopback with no page, and with a page that is asked for a new quicklook without a pause.

The time runs from starting `send` until it has exited, which it does when the station holds everything.
"""

import json
import shutil
import threading
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, build_opener

from benchmarks.flightline import parser, scenes, write_flight_line
from benchmarks.link.processes import finish, running
from cubelink.cli.web import SERVING


def fetch(url: str) -> bytes:
    with build_opener(ProxyHandler({})).open(url) as response:
        return response.read()


def watch(url: str, done: threading.Event, drawn: list[int]) -> None:
    """Other bands each time, so that every picture has to be decoded."""
    for number in count():
        with suppress(OSError):  # the scene's header has not come, or the station has gone
            if json.loads(fetch(f"{url}status"))["scenes"]:
                drawn.append(len(fetch(f"{url}quicklook.png?scene=in&red={number % 2}&green=0&blue=0")))
        if done.wait(0.05):
            return


def downlink(folder: Path, watched: bool) -> tuple[float, int]:
    """The seconds, and the quicklooks drawn in them."""
    done, drawn = threading.Event(), list[int]()
    options = "--bind", "127.0.0.1:*", "--out", folder / "out", *(["--web-port", 0] if watched else [])
    with running("receive", *options) as station:
        if watched:
            url = station.stderr.readline().removeprefix(SERVING).strip()
            fetch(f"{url}status")
            threading.Thread(target=watch, args=(url, done, drawn), daemon=True).start()
        address = station.address
        time.sleep(2)  # for either station to have started up
        start = time.perf_counter()
        with running("send", folder / "in.hdr", "--to", address, "--spool", folder / "spool") as sender:
            finish(sender)
        result = time.perf_counter() - start, len(drawn)
        done.set()
    shutil.rmtree(folder / "out")
    return result


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--lines", type=int, default=2048)
    options.add_argument("--repeats", type=int, default=3)
    arguments = options.parse_args()
    print("| scene | no page | page watched | quicklooks drawn | ratio |\n|---|---|---|---|---|")
    for scene in scenes(arguments):
        with TemporaryDirectory(dir=arguments.scratch) as scratch:
            write_flight_line(scene, Path(scratch, "in.hdr"), arguments.lines, arguments.interleave[0])
            rounds = [
                [downlink(Path(scratch), watched) for watched in (False, True)]
                for _ in range(arguments.repeats)
            ]
        (alone, _), (watched, drawn) = map(min, zip(*rounds, strict=True))
        print(f"| {scene.stem} | {alone:.2f} s | {watched:.2f} s | {drawn} | {watched / alone:.2f} |")


if __name__ == "__main__":
    main()
