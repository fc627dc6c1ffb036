"""A downlink on loopback with no page, and with a page that is asked for its quicklook without a pause.

The time runs from starting `send` until it has exited, which it does when the station holds everything.
"""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

from benchmarks.codec.cubes import row
from benchmarks.flightline import parser, scenes, write_flight_line
from benchmarks.link.processes import finish, running


def quicklook(page, name):
    """None until the scene's header has come."""
    address = f"{page}quicklook.png?scene={name}&red=29&green=19&blue=9"
    try:
        with build_opener(ProxyHandler({})).open(address) as response:
            return response.read()
    except HTTPError:
        time.sleep(0.05)
        return None


def watch(page, sender):
    """How many different quicklooks were drawn while it sent."""
    drawn = set()
    while True:
        picture = quicklook(page, "in")
        if sender.returncode is not None:
            return len(drawn)
        drawn |= {hash(picture)} if picture else set()


def downlink(folder, link_rate, is_watched):
    """The seconds, and the quicklooks drawn in them."""
    options = "--bind", "127.0.0.1:*", "--out", folder / "out", *(["--web-port", 0] if is_watched else [])
    with running("receive", *options) as station, ThreadPoolExecutor(1) as browser:
        route = "--to", station.address, "--spool", folder / "spool", "--link-rate", link_rate
        with running("send", folder / "first.hdr", *route) as sender:  # so that both processes are warm
            finish(sender)
        while is_watched and not quicklook(station.page, "first"):
            pass
        start = time.perf_counter()
        with running("send", folder / "in.hdr", *route) as sender:
            watching = browser.submit(watch, station.page, sender) if is_watched else None
            finish(sender)
        result = time.perf_counter() - start, watching.result() if watching else 0
    shutil.rmtree(folder / "out")
    return result


def main():
    options = parser(__doc__)
    options.add_argument("--lines", type=int, default=2048)
    options.add_argument("--repeats", type=int, default=3)
    options.add_argument("--link-rates", nargs="+", default=["100G", "100M"])
    arguments = options.parse_args()
    print("| scene | link | no page | page watched | quicklooks drawn | ratio |\n|---|---|---|---|---|---|")
    for scene, link_rate in product(scenes(arguments), arguments.link_rates):
        with TemporaryDirectory(dir=arguments.scratch) as scratch:
            for name, lines in ("first.hdr", 32), ("in.hdr", arguments.lines):
                write_flight_line(scene, Path(scratch, name), lines, arguments.interleave[0])
            rounds = [
                [downlink(Path(scratch), link_rate, watched) for watched in (False, True)]
                for _ in range(arguments.repeats)
            ]
        (alone, _), (watched, drawn) = map(min, zip(*rounds, strict=True))
        row(scene.stem, link_rate, f"{alone:.2f} s", f"{watched:.2f} s", drawn, watched / alone, digits=2)
        if not drawn:
            raise SystemExit("no quicklook was drawn, so this measures nothing: give more --lines")


if __name__ == "__main__":
    main()
