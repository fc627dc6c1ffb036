"""File names for scenes, whose own names come from the wire."""

import os
import unicodedata
from pathlib import Path

from ...common.formats.envi import DATA_SUFFIXES, data_candidates
from ..export.partial import partial_files
from ..export.writers import cube_files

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
    return [folder / f"{name}.clk", *cube_files(header), *partial_files(header)]


def is_free(folder: Path, name: str) -> bool:
    return not any(map(os.path.lexists, scene_paths(folder, name))) and not any(
        data_candidates(folder / f"{name}{suffix}.hdr") for suffix in ("", ".partial")
    )
