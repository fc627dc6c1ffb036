"""File names for scenes, whose own names come from the wire."""

import os
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from ...common.formats.envi import DATA_SUFFIXES, data_candidates
from ..export.cloud_mask import mask_files
from ..export.partial import partial_files
from ..export.writers import cube_files
from ..station.store import Store

_MAX_BYTES = 160
# A name that ended so could be taken for a file of another scene.
_RESERVED = (*DATA_SUFFIXES, ".hdr", ".clk", ".npy", ".json", ".partial", ".mask")


def safe_name(name: str) -> str:
    """One component of a path that is not hidden, is no option, and holds nothing for a shell to act on."""
    name = "".join(
        character if unicodedata.category(character)[0] in "LMN" or character in " +,-.=@_" else "_"
        for character in name
    )
    name = name.encode()[:_MAX_BYTES].decode(errors="ignore").strip(" .").lstrip("-. ")
    if name.lower().endswith(_RESERVED):
        name = "_".join(name.rsplit(".", 1))
    return name or "scene"


def scene_paths(folder: Path, name: str) -> list[Path]:
    """Every file that a station may write for a scene."""
    header = folder / f"{name}.hdr"
    return [folder / f"{name}.clk", *cube_files(header), *mask_files(header), *partial_files(header)]


@dataclass(frozen=True)
class _Naming:
    folder: Path

    def safe(self, name: str) -> str:
        return safe_name(name)

    def is_free(self, name: str) -> bool:
        headers = (self.folder / f"{name}{suffix}.hdr" for suffix in ("", ".partial"))
        return not any(map(os.path.lexists, scene_paths(self.folder, name))) and not any(
            map(data_candidates, headers)
        )

    def stream_size(self, name: str) -> int:
        path = self.folder / f"{name}.clk"
        return path.stat().st_size if path.exists() else 0


def open_store(out: Path, folder: Path | None = None) -> Store:
    """The store of a station whose output folder is `out`."""
    return Store(out, folder, _Naming(out))
