"""A model: the trained U with its contexts and entropy tables, named by a hash of its content."""

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import msgpack
import numpy as np

from ..base.buffers import Bytes
from ..base.hashing import checksum, model_hash
from ..container.models import FOLDER
from ..container.parts import deflate, inflate, unpack
from ..errors import ModelError, StreamError, check_stream
from ..kernels.observations import EARLIER, FEATURES, LAG, MAX_CLASSES, OWN, Coding, Contexts
from ..kernels.projection import BLOCK, Stages
from ..kernels.rans import CONTEXTS, TOKENS, Tables
from .tables import bounded_frequencies, fits_cells, tables_of

MAGIC = b"CLM"
MAX_BYTES = 4 << 20
MAX_STAGES = 8


class SensorPattern(NamedTuple):
    samples: int
    bands: int
    body: bytes  # as a PATTERN packet's


@dataclass(frozen=True, eq=False)
class Model:
    stages: Stages
    contexts: Contexts
    frequencies: np.ndarray  # (family, context, token): each table's last token that is not 0 is its escape
    pattern: SensorPattern | None = None  # of the detector that it was trained for

    @cached_property
    def matrix(self) -> np.ndarray:
        """U, in float64."""
        rows = np.eye(BLOCK)
        for sources, weights, targets in zip(*self.stages, strict=True):
            rows[targets] = weights.transpose(0, 2, 1) @ rows[sources]
        return rows

    @cached_property
    def tables(self) -> Tables:
        return tables_of(self.frequencies)

    def tables_for(self, coding: Coding) -> tuple[Tables, Tables]:
        """For whole levels, and for what the layer before has left of them."""
        return self.tables, _bounded_tables(
            self, coding.ratio, coding.rounding, coding.trellis
        ) if coding.known else self.tables

    def projections(self, kept: int) -> tuple[Stages, Stages]:
        """U and its transpose. A dense U leaves out the rows that are not kept."""
        return _projections(self, kept)

    @cached_property
    def packed(self) -> bytes:
        arrays = (*self.stages, *self.contexts, self.frequencies)
        items = [np.asarray(array, dtype).tobytes() for array, dtype in zip(arrays, _DTYPES, strict=True)]
        sizes = [len(self.stages.sources), self.stages.sources.shape[2], len(self.contexts.weights)]
        body = msgpack.packb([*sizes, *items, checksum(*items)])
        if self.pattern is None:  # so that the first release can read it too
            return MAGIC + b"\x01" + deflate(body)
        return MAGIC + b"\x02" + deflate(msgpack.packb([body, *self.pattern, checksum(self.pattern.body)]))

    @classmethod
    def unpack(cls, data: Bytes) -> "Model":
        version, deflated = bytes(data[len(MAGIC) : len(MAGIC) + 1]), data[len(MAGIC) + 1 :]
        if bytes(data[: len(MAGIC)]) != MAGIC or not version:
            raise ModelError("this is not a cubelink model")
        if version not in b"\x01\x02":
            raise ModelError("this model is of a later format: upgrade cubelink")
        try:
            model = (_parse if version == b"\x01" else _parse_with_pattern)(inflate(deflated, MAX_BYTES))
        except StreamError as error:
            cause = str(error).partition(": ")[2].replace("a packet's body", "it")
            raise ModelError(f"the model is damaged: {cause}. Copy it again, or train it again.") from None
        vars(model)["packed"] = bytes(data)  # another zlib might deflate it differently
        return model

    @cached_property
    def hash(self) -> bytes:
        return model_hash(self.packed)


@lru_cache(8)
def _projections(model: Model, kept: int) -> tuple[Stages, Stages]:
    (sources, weights, targets), rows = model.stages, -(-kept // 4) * 4
    if sources.shape[:2] == (1, 1) and (targets == np.arange(BLOCK)).all():
        weights, targets = weights[..., :rows].copy(), targets[..., :rows].copy()
    stages = Stages(sources, weights, targets)
    return stages, stages.transposed()


@lru_cache(32)
def _bounded_tables(model: Model, ratio: int, rounding: int, trellis: bool) -> Tables:
    families = model.frequencies[1:].reshape(-1, 3, CONTEXTS, TOKENS)[:, slice(1, 3) if trellis else slice(1)]
    return tables_of(bounded_frequencies(families, ratio, rounding))


_DTYPES = ("u1", "<f4", "u1", "<u2", "u1", "<f4", "<u2")


def _parse(body: bytes) -> Model:
    count, size, classes, *items, check = unpack(body, int, int, int, *[bytes] * len(_DTYPES), int)
    check_stream(
        1 <= count <= MAX_STAGES and size in (4, 8, 16, 32, 64, 128, 256), "its stages are out of range"
    )
    check_stream(1 <= classes <= MAX_CLASSES, "it has too many classes, or none")
    cells = (count, BLOCK // size, size)
    shapes = (
        cells,
        (*cells, size),
        cells,
        (BLOCK, OWN),
        (BLOCK, EARLIER),
        (classes, BLOCK, FEATURES),
        (1 + 3 * classes, CONTEXTS, TOKENS),
    )
    arrays = []
    for item, dtype, shape in zip(items, _DTYPES, shapes, strict=True):
        check_stream(len(item) == math.prod(shape) * np.dtype(dtype).itemsize, "an array has the wrong size")
        arrays.append(
            np.frombuffer(item, dtype).astype(np.float32 if "f" in dtype else np.int32).reshape(shape)
        )
    check_stream(check == checksum(*items), "its checksum is wrong")
    model = Model(Stages(*arrays[:3]), Contexts(*arrays[3:6]), arrays[6])
    _check(model)
    return model


def _parse_with_pattern(body: bytes) -> Model:
    rest, samples, bands, pattern, check = unpack(body, bytes, int, int, bytes, int)
    check_stream(check == checksum(pattern), "its checksum is wrong")
    check_stream(min(samples, bands) > 0, "its pattern has no elements")
    return replace(_parse(rest), pattern=SensorPattern(samples, bands, pattern))


def _check(model: Model) -> None:
    sources, weights, targets = model.stages
    own, _, mixing = model.contexts
    rows, used = np.arange(BLOCK), model.frequencies > 0
    check_stream(
        (np.sort(np.vstack([sources, targets]).reshape(-1, BLOCK)) == rows).all(), "a stage skips a row"
    )
    check_stream((np.abs(weights) <= 1.001).all(), "U is not orthonormal")
    products = np.einsum("scij,scik->scjk", weights, weights)
    check_stream(np.abs(products - np.eye(weights.shape[2])).max() < 1e-4, "U is not orthonormal")
    check_stream(((own <= rows[:, None] - LAG) | (own == BLOCK)).all(), "a context looks ahead")
    check_stream(((mixing >= 0) & (mixing <= 2**20)).all(), "a context's weight is out of range")
    check_stream(fits_cells(model.frequencies), "a table's frequencies do not add up")
    check_stream(used[..., 1].all() and (used[..., 1:] <= used[..., :-1]).all(), "a table skips a token")


def load_model(path: Path) -> Model:
    try:
        with path.open("rb") as file:
            return read_model(file.read(MAX_BYTES))
    except OSError as error:
        raise ModelError(f"{path}: the model cannot be read: {error.strerror}") from None
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None


read_model = lru_cache(4)(Model.unpack)


@cache
def shipped_model(name: str) -> Model:
    return Model.unpack((FOLDER / f"{name}.clm").read_bytes())
