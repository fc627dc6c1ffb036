"""The command `cut`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ...common.errors import OptionError
from .. import options
from ..console import describe_size, say, warn
from ..status import INCOMPLETE
from ..streams import source_of


def cut(
    source: Annotated[str, Argument(metavar="IN.clk", help="A stream, or its URL.")],
    target: Annotated[Path, Argument(metavar="OUT.clk")],
    rate: Annotated[float, Option("--rate", metavar="BITS", help="Bits a sample at most.")],
    force: options.Force = False,
) -> None:
    """Make a smaller, complete stream of the whole layers that fit, without decoding."""
    from ...ground.cut import cut_file

    if target.suffix.lower() != ".clk":
        raise OptionError(f"name the stream {target.stem}.clk, and not {target}")
    kept = cut_file(source_of(source), target, rate, force=force)
    size = describe_size(kept.size, kept.values, kept.raw_bytes // kept.values)
    say(f"{target}: {size}; {kept.layers} of {kept.of_layers} layers")
    if kept.layers < kept.fitting:
        warn(f"cubelink: {source} is cut short or damaged in its next layer, which might have fitted too")
        raise Exit(INCOMPLETE)
