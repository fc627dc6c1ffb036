"""The command `keygen`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from ..console import say


def keygen(
    name: Annotated[Path, Argument(metavar="NAME", help="Writes NAME.key and NAME.key_secret.")] = Path(
        "cubelink"
    ),
) -> None:
    """Make a CURVE key pair for one side of a link that leaves this machine."""
    from ...common.zeromq.keys import PUBLIC_SUFFIX, SECRET_SUFFIX, write_key_pair

    public, secret = write_key_pair(
        name.with_suffix("") if name.suffix in (PUBLIC_SUFFIX, SECRET_SUFFIX) else name
    )
    say(f"{public}: the public key. Give it to the other side.")
    say(f"{secret}: the secret key. Keep it here, and name it with --key.")
