"""The options that the link's commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..common.errors import OptionError

if TYPE_CHECKING:
    from ..onboard.spool import spool

LinkRate = Annotated[
    str | None, Option("--link-rate", metavar="BITS", help="Bits a second to each station, such as 10M.")
]
FragmentSize = Annotated[
    str | None,
    Option(
        "--fragment-size",
        "--packet-size",
        metavar="BYTES",
        help="The largest message; damage makes them smaller. One way, every packet's size: 1024 by default.",
    ),
]
SpoolSize = Annotated[
    str | None, Option("--spool-size", metavar="BYTES", help="What the spool may hold. The default is 4G.")
]
WHEN_FULL = Option(
    "--when-full", metavar="wait|thin", help="Hold back the input, or give up the finest layers."
)
WhenFull = Annotated[str, WHEN_FULL]
Repair = Annotated[
    float | None,
    Option("--repair", metavar="SHARE", help="One way: what the erasure code adds. The default is 0.1."),
]
Priority = Annotated[
    list[str] | None,
    Option("--priority", metavar="NAME", help="A scene that goes first, or a pattern such as 'fire*'."),
]
Key = Annotated[Path | None, Option("--key", metavar="FILE", help="This side's .key_secret file.")]


def when_full_of(text: str) -> "spool.WhenFull":
    from ..onboard.spool import spool

    try:
        return spool.WhenFull(text.strip().lower())
    except ValueError:
        raise OptionError(f"--when-full takes wait or thin, and not {text!r}") from None
