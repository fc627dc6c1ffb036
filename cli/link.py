"""The options that the link's commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    pass

LinkRate = Annotated[
    str | None, Option("--link-rate", metavar="BITS", help="Bits a second to each station, such as 10M.")
]
FragmentSize = Annotated[
    str | None,
    Option("--fragment-size", metavar="BYTES", help="The largest message. Damage makes them smaller."),
]
SpoolSize = Annotated[
    str | None, Option("--spool-size", metavar="BYTES", help="What the spool may hold. The default is 4G.")
]
Priority = Annotated[
    list[str] | None,
    Option("--priority", metavar="NAME", help="A scene that goes first, or a pattern such as 'fire*'."),
]
Key = Annotated[Path | None, Option("--key", metavar="FILE", help="This side's .key_secret file.")]
