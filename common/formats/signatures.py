"""Saying what a file is, once it has proved unreadable, in place of what the libraries say."""

import ctypes
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import CubelinkError, InputError

_CONVERT = "Convert it with `gdal_translate -of ENVI`."
_NO_CODEC = re.compile(
    r"missing codec|support is not configured|undefined filter|can't open directory|plugin"
)
# First bytes, what they begin, and the way out. One that is a suffix names a format that can be read.
_SIGNATURES: list[tuple[bytes | tuple[bytes, ...], str, str]] = [
    ((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), "GeoTIFF", ".tif"),
    (b"MATLAB", "MATLAB", ".mat"),
    (b"CDF", "NetCDF", ".nc"),
    (b"\x89HDF", "HDF5", ".h5"),
    ((b"HEAD74", b"HEADER"), "ERDAS LAN", ".lan"),
    (b"\x93NUMPY", "npy", ".npy"),
    (b"CLM\x01", "a cubelink model, and no cube", "Give it to `--model`."),
    (b"\x0e\x03\x13\x01", "an HDF4 file", _CONVERT),
    (b"EHFA_HEADER_TAG", "an ERDAS Imagine file", _CONVERT),
    ((b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51"), "a JPEG 2000 image", _CONVERT),
    ((b"PK\x03\x04", b"\x1f\x8b"), "a zip, .npz or gzip archive", "Unpack it first."),
    (b"version https://git-lfs", "a Git LFS pointer", "Fetch the data with `git lfs pull`."),
    ((b"<!DOCTYPE", b"<!doctype", b"<html"), "a web page", "Did its download ask for a login?"),
]


def identify(path: Path, expected: str = "") -> str | None:
    """What a file is and what to do about it, unless it is unknown or of the expected format."""
    if not os.path.isfile(path):
        return None
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        return "the file is empty"
    for signature, name, advice in _SIGNATURES:
        if start.startswith(signature) and name != expected and (name, expected) != ("HDF5", "NetCDF"):
            if advice.startswith("."):
                return f"this is a {name} file. Give it the suffix {advice}."
            return f"this is {name}. {advice}"
    return None


@contextmanager
def blaming(path: Path, expected: str) -> Iterator[None]:
    """Libraries meet a damaged file with errors of every type."""
    try:
        yield
    except (CubelinkError, MemoryError):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or error.__cause__ or error
        if _NO_CODEC.search(str(cause)):
            raise InputError(
                f"its compression is one that the installed {expected} library lacks ({cause})."
                " Save it with another, such as deflate."
            ) from None
        raise InputError(
            identify(path, expected) or f"this is cut short or damaged, or is no {expected} file ({cause})"
        ) from None


def quieten_hdf5(extension: str) -> None:
    """NetCDF tries things in HDF5 and expects errors, whose printing it turns off only in its first thread.

    Each wheel has an HDF5 of its own, which is reached through one of its extension modules.
    """
    if set_printer := getattr(ctypes.CDLL(extension), "H5Eset_auto2", None):  # Windows does not show it
        set_printer(ctypes.c_int64(0), None, None)
