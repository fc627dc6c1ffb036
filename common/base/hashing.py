"""The hashes that check and name things. Streams, spools and stores hold them, so none may change."""

import hashlib

import xxhash

from .buffers import Bytes

ID_BYTES = 12


def checksum(*parts: Bytes) -> int:
    """32 bits of the parts in a row, against damage."""
    state = xxhash.xxh3_64()
    for part in parts:
        state.update(part)
    return state.intdigest() & 0xFFFFFFFF


def digest(data: Bytes) -> bytes:
    """A name for some content, on the link and in a spool."""
    return xxhash.xxh3_128_digest(data)[:ID_BYTES]


def model_hash(packed: Bytes) -> bytes:
    return hashlib.sha256(packed).digest()[:8]
