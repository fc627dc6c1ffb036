"""The option `--web`, which `receive` and `simulate` share."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from .console import warn

DEFAULT_PORT = 8755
Web = Annotated[bool, Option("--web", help="Serve a live page, and /metrics, on this machine only.")]
WebPort = Annotated[
    int | None,
    Option(
        "--web-port",
        metavar="PORT",
        min=0,
        max=65535,
        help=f"The same on another port than {DEFAULT_PORT}. 0 takes a free one.",
    ),
]
# With which `simulate` has its stations report to its own page.
FiguresFile = Annotated[Path | None, Option("--figures", hidden=True)]


def port_of(web: bool, port: int | None) -> int | None:
    return DEFAULT_PORT if web and port is None else port


@contextmanager
def live_page(
    port: int | None, out: Path, folders: Sequence[Path]
) -> Iterator[tuple[str | None, Sequence[Path | None]]]:
    """Its address, and a file for each station's figures, if there is a page."""
    if port is None:
        yield None, [None] * len(folders)
        return
    from ..ground.web.launch import serving

    with serving(out, folders, port) as page:
        warn(f"the page is at {page.url}")
        yield page.url, page.figures


def wait_for_interrupt() -> None:
    with suppress(KeyboardInterrupt):
        warn("The page stays up until Ctrl-C.")
        signal.pause()
