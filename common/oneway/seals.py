"""What ends a space packet or a receipt: a checksum or, with keys, a cipher's tag."""

from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from xxhash import xxh3_64_digest

from ..errors import InputError

NONCE_BYTES = 12
_KEY_BYTES = 32


class Checksum:
    """Guards against damage alone."""

    size, is_keyed = 8, False

    def seal(self, nonce: bytes, data: bytes) -> bytes:
        return data + xxh3_64_digest(nonce + data)

    def open(self, nonce: bytes, sealed: bytes) -> bytes | None:
        data = sealed[:-8]
        return data if xxh3_64_digest(nonce + data) == sealed[-8:] else None


class Cipher:
    """Encrypts and authenticates. A nonce must never be used for two different messages."""

    size, is_keyed = 16, True

    def __init__(self, key: bytes) -> None:
        self._cipher = ChaCha20Poly1305(key)

    def seal(self, nonce: bytes, data: bytes) -> bytes:
        return self._cipher.encrypt(nonce, data, None)

    def open(self, nonce: bytes, sealed: bytes) -> bytes | None:
        try:
            return self._cipher.decrypt(nonce, sealed, None)
        except InvalidTag:
            return None


Seal = Checksum | Cipher


class Seals(NamedTuple):
    """Those that one sender and one station share. The defaults are for a link without keys."""

    packets: Seal = Checksum()
    receipts: Seal = Checksum()
    peer: bytes = b""  # the other side's public key

    @classmethod
    def agree(cls, secret: bytes, peer: bytes) -> "Seals":
        """Both sides get the same from their own secret key and the other's public one, 32 bytes each."""
        try:
            shared = X25519PrivateKey.from_private_bytes(secret).exchange(
                X25519PublicKey.from_public_bytes(peer)
            )
        except ValueError:
            raise InputError("a public key is not one that `cubelink keygen` could have made") from None
        keys = HKDF(SHA256(), 2 * _KEY_BYTES, None, b"cubelink one-way 1").derive(shared)
        return cls(Cipher(keys[:_KEY_BYTES]), Cipher(keys[_KEY_BYTES:]), peer)
