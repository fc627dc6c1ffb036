"""CURVE keys, in ZeroMQ's certificate files or in lists. A key is 40 characters of Z85."""

import os
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import zmq
import zmq.auth
from zmq.utils import z85

from ..base.inputs import read_text, reading
from ..base.outputs import check_targets
from ..errors import InputError, OutputError

PUBLIC_SUFFIX, SECRET_SUFFIX = ".key", ".key_secret"
_MAX_FILE_BYTES = 1 << 20
_LISTED = re.compile(r"""(?:public[-_ ]key\s*=\s*)?["']?([^\s"']{40})["']?(?:\s+#.*)?""", re.IGNORECASE)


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
    secret = _certificate(path)[1] if "public-key" in _text(path) else None
    if not secret:
        raise InputError(f"{path} must hold one secret key. Name the {SECRET_SUFFIX} file that keygen made.")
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
        if not (found := {key for file in files for key in _public_keys(file)}):
            raise InputError(f"{path} holds no public key")
        keys |= found
    return keys


def _public_keys(path: Path) -> Iterator[bytes]:
    text = _text(path)
    if "secret-key" in text:
        raise InputError(f"{path} holds a secret key. Name the public one, in the {PUBLIC_SUFFIX} file.")
    if text.count("public-key") == 1 and "curve" in text.split():
        yield _certificate(path)[0]
        return
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        # A key may itself start with #, so that is tried first.
        if (match := _LISTED.fullmatch(line)) and _is_key(match[1]):
            yield match[1].encode()
        elif line not in ("", "curve", "metadata") and not line.startswith("#"):
            # The line is not shown, since it may be most of a secret.
            raise InputError(
                f"{path}: line {number} is no key, which is 40 characters of ASCII or UTF-8 text"
            )


def _certificate(path: Path) -> tuple[bytes, bytes | None]:
    with suppress(ValueError, IndexError):
        public, secret = zmq.auth.load_certificate(path)
        if all(_is_key(key.decode()) for key in (public, secret or public)):
            return public, secret
    raise InputError(f"{path} is damaged: a key is 40 characters of Z85")


def _text(path: Path) -> str:
    return read_text(path, _MAX_FILE_BYTES)


def raw_key(key: bytes) -> bytes:
    """Its 32 bytes, as X25519 takes them."""
    return z85.decode(key)


def _is_key(text: str) -> bool:
    try:
        return len(z85.decode(text)) == 32
    except (ValueError, KeyError, struct.error):
        return False
