"""What every reader is given."""

from dataclasses import dataclass
from pathlib import Path

from .choice import Choice


@dataclass(frozen=True)
class Request:
    path: Path
    kind: str  # the format's name
    nodata: float | None  # in place of the file's
    choice: Choice
    mapped: bool  # raw samples may be memory-mapped
    scratch: Path | None  # the folder for temporary files, if not the system's
