"""The command line. A command imports what it needs when it runs, so that each starts quickly."""

import atexit
import ctypes
import gc
import sys
from typing import Annotated

import typer

from .commands import (
    bench,
    compare,
    compile,
    cut,
    decode,
    encode,
    info,
    keygen,
    receive,
    send,
    sharpen,
    simulate,
    spool,
    sweep,
    train,
    train_ddsr,
    upsample,
    verify,
)
from .console import say, set_up_console
from .status import exit_on_error

_M_ARENA_MAX = -8

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"]},
)
app.command()(encode.encode)
app.command()(decode.decode)
app.command()(info.info)
app.command()(verify.verify)
app.command()(cut.cut)
app.command()(compare.compare)
app.command()(sweep.sweep)
app.command()(bench.bench)
app.command()(compile.compile)
app.command()(send.send)
app.command()(receive.receive)
app.add_typer(spool.app, name="spool")
app.command()(keygen.keygen)
app.command()(simulate.simulate)
app.command()(train.train)
app.command()(upsample.upsample)
app.command()(sharpen.sharpen)
app.command()(train_ddsr.train_ddsr)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"cubelink {version('cubelink')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Compress hyperspectral cubes onboard, send them down, and rebuild them on the ground."""


def _share_one_heap() -> None:
    """glibc would give each thread a heap, and keep the peak of each for good."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)


def main() -> None:
    atexit.register(gc.freeze)  # or the exit spends 0.2 s collecting the objects of numba
    _share_one_heap()
    set_up_console()
    with exit_on_error():
        app(prog_name="cubelink")
