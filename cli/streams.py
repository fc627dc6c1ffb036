"""The streams that a command line names: files, folders, URLs and standard input."""

import sys
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ..common.base.ranged import Source, is_url, list_url
from ..common.errors import InputError

_SUFFIX = ".clk"


def source_of(word: str) -> Source:
    return sys.stdin.buffer if word == "-" else word


def file_of(word: str) -> Path:
    """A stream's path, or what stands for it in a URL."""
    return Path(unquote(urlsplit(word).path) if word.startswith("http") and is_url(word) else word)


def streams_in(words: Sequence[str], deep: bool = False) -> list[str]:
    """The words, with each folder replaced by its streams, and with `deep` by those of its subfolders too."""
    streams = []
    for word in words:
        if is_url(word):
            inside = None if file_of(word).suffix.lower() == _SUFFIX else list_url(word, deep)
        else:
            folder = Path(word)
            inside = list(map(str, folder.glob("**/*" if deep else "*"))) if folder.is_dir() else None
        found = [word] if inside is None else sorted(filter(_is_stream, inside))
        if not found:
            raise InputError(f"{word} holds no {_SUFFIX} file")
        streams += found
    return streams


def _is_stream(word: str) -> bool:
    file = file_of(word)
    return file.suffix.lower() == _SUFFIX and not file.name.startswith(".") and not file.is_dir()
