"""The models that the package ships. A release may add one, and never drops one."""

import hashlib
from functools import cache
from pathlib import Path

from ..base.buffers import Bytes

FOLDER = Path(__file__).parents[1] / "data"
DEFAULT = "components-1"
RAW_BANDS = "bands-1"  # for the paper's scheme


def hash_of(packed: Bytes) -> bytes:
    return hashlib.sha256(packed).digest()[:8]


@cache
def shipped_names() -> dict[bytes, str]:
    """By hash."""
    return {hash_of(path.read_bytes()): path.stem for path in FOLDER.glob("*.clm")}
