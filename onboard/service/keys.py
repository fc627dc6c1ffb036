"""The keys that a sender is given for its stations, on either kind of link."""

from collections.abc import Hashable, Sequence
from pathlib import Path

from ...common.errors import OptionError
from ...common.oneway.seals import Seals
from ...common.zeromq.keys import KeyPair, raw_key, read_key_pair, read_public_key


def keys_of(
    addresses: Sequence[Hashable], key: Path | None, station_keys: Sequence[Path]
) -> tuple[KeyPair | None, list[bytes | None]]:
    """The sender's pair, and each station's public key."""
    if len(set(addresses)) < len(addresses):
        raise OptionError("--to names one station twice")
    if len(station_keys) not in (0, 1, len(addresses)):
        raise OptionError("give one --station-key for all stations, or one for each --to, in their order")
    pair = read_key_pair(key) if key else None
    publics = [read_public_key(path) for path in station_keys]
    return pair, [publics[at % len(publics)] if publics else None for at in range(len(addresses))]


def check_keys(address: object, is_local: bool, pair: KeyPair | None, station_key: bytes | None) -> None:
    if bool(pair) != bool(station_key):
        raise OptionError("--key and --station-key go together")
    if not (pair or is_local):
        raise OptionError(
            f"{address} is not on loopback, so it needs keys: make them with `cubelink keygen`,"
            " and give --key and --station-key"
        )


def seals_of(pair: KeyPair | None, station_key: bytes | None) -> Seals:
    return Seals.agree(raw_key(pair.secret), raw_key(station_key)) if pair and station_key else Seals()
