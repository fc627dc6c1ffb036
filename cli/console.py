"""What commands print: plain text, progress, and the package's log."""

import io
import json
import logging
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import msgspec

from ..common.base.text import printable
from ..common.base.units import with_prefix


def say(text: object = "") -> None:
    """One line of a command's result."""
    print(printable(text), flush=True)


def warn(text: object) -> None:
    """One line about the work, or about what went wrong."""
    print(printable(text), file=sys.stderr, flush=True)


def say_table(rows: dict[str, object]) -> None:
    width = min(max(map(len, rows), default=0), 28)
    for name, value in rows.items():
        say(f"{name:<{width}}  {value}")


def say_columns(rows: Sequence[Sequence[str]], texts: int = 1) -> None:
    """The first `texts` columns are set to the left, and the figures to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (f"{cell:{'<' if at < texts else '>'}{widths[at]}}" for at, cell in enumerate(row))
        say("  ".join(cells).rstrip())


def figure_text(value: float | None, form: str) -> str:
    return format(value, form) if value is not None and math.isfinite(value) else "-"


def say_json(value: object) -> None:
    """An infinite or undefined figure becomes null."""
    # msgspec's own writer refuses the bytes of a name that are not UTF-8, and escapes nothing for a terminal.
    text = json.dumps(msgspec.to_builtins(value, enc_hook=lambda number: number.tolist()))
    print(json.dumps(json.loads(text, parse_constant=lambda _: None), indent=2), flush=True)


@contextmanager
def progress_bar(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """A function to call with each amount done. The bar shows only on a terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda done: None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(printable(label), total=total)
        yield lambda done: bar.advance(task, done)


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


def set_up_console() -> None:
    """Escape what the terminal cannot show, and pass on the package's log, such as that it is compiling."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("cubelink")
    logger.setLevel(logging.INFO)
    logger.handlers = [_Messages()]


def describe_throughput(shape: Sequence[int], sample_bytes: int, seconds: float) -> str:
    samples = math.prod(shape)
    rates = {"B/s": samples * sample_bytes, "samples/s": samples}
    speeds = ", ".join(with_prefix(amount / seconds, unit) for unit, amount in rates.items())
    return f"{with_prefix(samples * sample_bytes, 'B')} of cube in {seconds:.2f} s: {speeds}"


def describe_size(size: int, samples: int, sample_bytes: int) -> str:
    return (
        f"{size:,} bytes, {8 * size / samples:.3f} bits a sample, ratio {samples * sample_bytes / size:.2f}"
    )
