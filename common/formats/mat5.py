"""Finding the arrays in a MATLAB file of version 5 to 7. scipy would read each into memory, up to 2 GB."""

import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, NamedTuple, cast

import numpy as np

from ..errors import InputError
from .lazy import unpacking
from .raw import RawArray, RawFile
from .request import Request
from .variables import Variable

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15  # types of element
_NUMBERS = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_CHARACTERS = _NUMBERS | {16: "u1", 17: "u2", 18: "u4"}
_STRUCT, _CHAR, _NUMERIC = 2, 4, range(6, 16)  # classes of array
_COMPLEX = 0x800
_BLOCK_BYTES = 1 << 20
_SPOOLED_BYTES = 16 << 20
_DEEPEST = 32  # of structs within structs


class _Element(NamedTuple):
    kind: int
    start: int
    stop: int


@dataclass(frozen=True)
class _Source:
    file: RawFile
    order: str

    def elements(self, at: int, stop: int) -> Iterator[_Element]:
        while at < stop:
            kind, size = struct.unpack(f"{self.order}II", self.file.read(at, 8))
            if kind >> 16:  # up to four bytes share the place of the size
                yield _Element(kind & 0xFFFF, at + 4, at + 4 + (kind >> 16))
                size = 0
            elif at + 8 + size > stop:
                raise InputError("the file is shorter than its variables. Was the copy cut short?")
            else:
                yield _Element(kind, at + 8, at + 8 + size)
            at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)

    def content(self, element: _Element) -> bytes:
        return self.file.read(element.start, element.stop - element.start)

    def integers(self, element: _Element) -> list[int]:
        return list(np.frombuffer(self.content(element), f"{self.order}u4").tolist())


def variables(request: Request) -> Iterator[Variable]:
    file = RawFile.open(request.path)
    source = _Source(file, "<" if file.read(_HEADER_BYTES - 2, 2) == b"IM" else ">")
    folder = str(request.scratch) if request.scratch else None
    spool = cast(BinaryIO, SpooledTemporaryFile(_SPOOLED_BYTES, dir=folder))  # noqa: SIM115
    inflated = _Source(RawFile(spool), source.order)
    for element in source.elements(_HEADER_BYTES, request.path.stat().st_size):
        if element.kind == _COMPRESSED:
            start = spool.seek(0, 2)
            with unpacking(folder):
                for block in _inflate(file, element):  # `writelines` would hold them all in memory first
                    spool.write(block)
                spool.flush()
            yield from _arrays(inflated, next(inflated.elements(start, spool.tell())))
        else:
            yield from _arrays(source, element)


def _inflate(file: RawFile, element: _Element) -> Iterator[bytes]:
    inflater = zlib.decompressobj()
    for at in range(element.start, element.stop, _BLOCK_BYTES):
        data = file.read(at, min(_BLOCK_BYTES, element.stop - at))
        while data and not inflater.eof:
            yield inflater.decompress(data, _BLOCK_BYTES)
            data = inflater.unconsumed_tail
    yield inflater.flush()


def _arrays(source: _Source, matrix: _Element, name: str = "") -> Iterator[Variable]:
    """An array, or those in a struct. One that can hold no samples and no text has the type V1."""
    parts = source.elements(matrix.start, matrix.stop)
    if matrix.kind != _MATRIX or matrix.start == matrix.stop or name.count("/") > _DEEPEST:
        return
    flags = source.integers(next(parts))[0]
    kind = flags & 0xFF
    if kind > _NUMERIC[-1]:  # a function or an object, which has other parts
        return
    shape = tuple(source.integers(next(parts)))
    name += source.content(next(parts)).decode(errors="replace")
    if kind == _STRUCT and math.prod(shape) == 1:
        (width,), names = source.integers(next(parts)), source.content(next(parts))
        for at, part in enumerate(parts):
            field = names[at * width : (at + 1) * width].partition(b"\0")[0].decode(errors="replace")
            yield from _arrays(source, part, f"{name}/{field}")
    elif kind == _CHAR and shape[0] == 1:
        part = next(parts)
        encoding = f"utf-{8 * int(_CHARACTERS[part.kind][1])}"
        encoding += "" if encoding == "utf-8" else "-le" if source.order == "<" else "-be"
        yield Variable.of(name, np.array([source.content(part).decode(encoding, "replace")]))
    elif kind in _NUMERIC and name:  # the one without a name is MATLAB's own
        part = next(parts)
        array = RawArray(source.file, part.start, shape[::-1], np.dtype(source.order + _NUMBERS[part.kind]))
        if math.prod(shape) * array.dtype.itemsize != part.stop - part.start:
            raise InputError(f"'{name}' is damaged: its size is not that of its samples")
        dtype = np.dtype(complex) if flags & _COMPLEX else array.dtype  # which is refused, and never read
        yield Variable(
            name, shape, dtype, lambda: nullcontext(lambda box: array.read(box[::-1]).T), is_fortran=True
        )
    elif name:
        yield Variable.of(name, np.broadcast_to(np.void(b"\0"), shape))
