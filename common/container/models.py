"""The models that the package ships. A release may add one, and never drops one."""

from functools import cache
from pathlib import Path

from ..base.hashing import model_hash

FOLDER = Path(__file__).parents[1] / "data"
DEFAULT = "components-1"
RAW_BANDS = "bands-1"  # for the paper's scheme


@cache
def shipped_names() -> dict[bytes, str]:
    """By hash."""
    return {model_hash(path.read_bytes()): path.stem for path in FOLDER.glob("*.clm")}
