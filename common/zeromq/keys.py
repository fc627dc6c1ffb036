"""CURVE keys, in ZeroMQ's certificate files or in lists. A key is 40 characters of Z85."""

import os
import re
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import zmq
from zmq.utils import z85

from ..base.inputs import reading
from ..base.outputs import check_targets
from ..errors import InputError, OutputError

PUBLIC_SUFFIX, SECRET_SUFFIX = ".key", ".key_secret"
_MAX_FILE_BYTES = 1 << 20
_ENTRY = re.compile(
    r"""(?:(?P<role>public|secret)[-_ ]key\s*=\s*)?["']?(?P<key>[^\s"']{40})["']?(?:\s+#.*)?""", re.IGNORECASE
)


@dataclass(frozen=True)
class KeyPair:
    public: bytes
    secret: bytes = field(repr=False)


def write_key_pair(stem: Path) -> tuple[Path, Path]:
    """Make a pair, and return its public file and its secret one, which only its owner can read."""
    public, secret = (key.decode() for key in zmq.curve_keypair())
    paths = Path(f"{stem}{PUBLIC_SUFFIX}"), Path(f"{stem}{SECRET_SUFFIX}")
    if existing := [path for path in paths if os.path.lexists(path)]:
        raise OutputError(f"{existing[0]} exists, and a key is never replaced. Choose another name.")
    check_targets(paths)
    body = f'curve\n    public-key = "{public}"\n'
    _create(paths[1], f'# A secret key. Keep it on this machine.\n{body}    secret-key = "{secret}"\n', 0o600)
    _create(paths[0], f"# A public key. Give it to the other side of the link.\n{body}", 0o644)
    return paths


def _create(path: Path, text: str, mode: int) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "w", encoding="ascii") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())


def read_key_pair(path: Path) -> KeyPair:
    secrets = {key for role, key in _entries(path) if role == "secret"}
    if len(secrets) != 1:
        raise InputError(f"{path} must hold one secret key. Name the {SECRET_SUFFIX} file that keygen made.")
    (secret,) = secrets
    return KeyPair(zmq.curve_public(secret), secret)


def read_public_key(path: Path) -> bytes:
    keys = read_public_keys([path])
    if len(keys) > 1:
        raise InputError(f"{path} holds {len(keys)} keys, and a station has one")
    return keys.pop()


def read_public_keys(paths: Iterable[Path]) -> set[bytes]:
    """The keys in public key files, in lists with a key on each line, and in folders of .key files."""
    keys: set[bytes] = set()
    for path in paths:
        with reading(path):
            files = (
                [f for f in path.iterdir() if f.suffix.lower() == PUBLIC_SUFFIX] if path.is_dir() else [path]
            )
        entries = [entry for file in files for entry in _entries(file)]
        if any(role == "secret" for role, _ in entries):
            raise InputError(f"{path} holds a secret key. Name the public one, in the {PUBLIC_SUFFIX} file.")
        if not entries:
            raise InputError(f"{path} holds no public key")
        keys |= {key for _, key in entries}
    return keys


def _entries(path: Path) -> list[tuple[str, bytes]]:
    with reading(path), path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(_MAX_FILE_BYTES + 1)
    if len(text) > _MAX_FILE_BYTES:
        raise InputError(f"{path} is too large for a file of keys: the limit is {_MAX_FILE_BYTES:,} bytes")
    entries = []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        # A key may itself start with #, so that is tried first.
        if (match := _ENTRY.fullmatch(line)) and _is_key(match["key"]):
            entries.append(((match["role"] or "public").lower(), match["key"].encode()))
        elif line.lower() not in ("", "curve", "metadata") and not line.startswith("#"):
            # The line is not shown, since it may be most of a secret.
            raise InputError(
                f"{path}: line {number} is no key, which is 40 characters of ASCII or UTF-8 text"
            )
    return entries


def _is_key(text: str) -> bool:
    try:
        return len(z85.decode(text)) == 32
    except (ValueError, KeyError, struct.error):
        return False
