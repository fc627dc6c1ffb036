"""Starting and stopping the page's process."""

import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ...common.base.extras import require
from ...common.errors import LinkError

HOST = "127.0.0.1"


@dataclass(frozen=True)
class Page:
    url: str
    figures: list[Path]  # where each station is to keep its figures


def figure_files(folder: Path, count: int) -> list[Path]:
    return [folder / f"station-{number}" for number in range(count)]


@contextmanager
def serving(out: Path, folders: Sequence[Path], port: int) -> Iterator[Page]:
    """Show the output folder `out`. `folders` are each station's: it, or folders within it."""
    require("--web", "flask", "waitress", "prometheus_client")
    try:
        # Bound here, so that the address is good at once and a taken one stops the command.
        listener = socket.create_server((HOST, port))
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise LinkError(
            f"cannot serve the page on port {port}: {cause}. Choose one with --web-port."
        ) from None
    with listener, TemporaryDirectory(prefix="cubelink-page-") as scratch:
        url = f"http://{HOST}:{listener.getsockname()[1]}/"
        arguments = [listener.fileno(), scratch, *(path.absolute() for path in (out, *folders))]
        with subprocess.Popen(
            [sys.executable, "-P", "-m", __package__, *map(str, arguments)],
            stdin=subprocess.PIPE,  # whose end tells it that this process has gone, however that came about
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            process_group=0,  # so Ctrl-C is for the station alone
        ) as process:
            listener.close()
            try:
                yield Page(url, figure_files(Path(scratch), len(folders)))
            finally:
                process.kill()
