"""A model: the trained U with its contexts and entropy tables, named by a hash of its content."""

import math
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path

import msgpack
import numpy as np

from .bodies import deflate, inflate, require, unpack
from .catalogue import FOLDER, hash_of
from .errors import ModelError, StreamError
from .kernels.observations import EARLIER, FEATURES, MAX_STYLES, OWN, Contexts
from .kernels.projection import BLOCK, Stages
from .kernels.rans import CONTEXTS, PRECISION, TOKENS, TOTAL, Tables
from .packets import Bytes

MAGIC = b"CLM\x01"
MAX_BYTES = 4 << 20
MAX_STAGES = 8


@dataclass(frozen=True, eq=False)
class Model:
    stages: Stages
    contexts: Contexts
    frequencies: np.ndarray  # (family, context, token): each table's last token that is not 0 is its escape

    @cached_property
    def matrix(self) -> np.ndarray:
        """U, in float64."""
        rows = np.eye(BLOCK)
        for sources, weights, targets in zip(*self.stages, strict=True):
            rows[targets] = weights.transpose(0, 2, 1) @ rows[sources]
        return rows

    @cached_property
    def tables(self) -> Tables:
        frequencies = self.frequencies.reshape(-1, TOKENS).astype(np.int64)
        entries = frequencies.cumsum(1) - frequencies | frequencies - 1 << PRECISION | np.arange(TOKENS) << 24
        tokens = np.minimum(np.arange(TOKENS), (frequencies > 0).sum(1, keepdims=True) - 1)
        by_token = np.take_along_axis(entries, tokens, 1).astype(np.int32).ravel()
        return Tables(by_token, np.repeat(by_token, frequencies.ravel()))

    def projections(self, kept: int) -> tuple[Stages, Stages]:
        """U and its transpose. A dense U leaves out the rows that are not kept."""
        stages, rows = self.stages, -(-kept // 4) * 4
        if stages.sources.shape[:2] == (1, 1) and (stages.targets == np.arange(BLOCK)).all():
            stages = Stages(
                stages.sources, stages.weights[..., :rows].copy(), stages.targets[..., :rows].copy()
            )
        return stages, stages.transposed()

    @cached_property
    def packed(self) -> bytes:
        arrays = (*self.stages, *self.contexts, self.frequencies)
        items = [np.asarray(array, dtype).tobytes() for array, dtype in zip(arrays, _DTYPES, strict=True)]
        sizes = [len(self.stages.sources), self.stages.sources.shape[2], len(self.contexts.weights)]
        return MAGIC + deflate(msgpack.packb([*sizes, *items]))

    @classmethod
    def unpack(cls, data: Bytes) -> "Model":
        if bytes(data[: len(MAGIC)]) != MAGIC:
            known = bytes(data[: len(MAGIC) - 1]) == MAGIC[:-1]
            raise ModelError(
                "this model is of a later format: upgrade cubelink"
                if known
                else "this is not a cubelink model"
            )
        try:
            model = _parse(inflate(data[len(MAGIC) :], MAX_BYTES))
        except StreamError as error:
            raise ModelError(f"the model is damaged: {str(error).partition(': ')[2]}") from None
        vars(model)["packed"] = bytes(data)  # another zlib might deflate it differently
        return model

    @cached_property
    def hash(self) -> bytes:
        return hash_of(self.packed)


_DTYPES = ("u1", "<f4", "u1", "<u2", "u1", "<f4", "<u2")


def _parse(body: bytes) -> Model:
    count, size, styles, *items = unpack(body, int, int, int, *[bytes] * len(_DTYPES))
    require(1 <= count <= MAX_STAGES and size in (4, 8, 16, 32, 64, 128, 256), "its stages are out of range")
    require(1 <= styles <= MAX_STYLES, "it has too many styles, or none")
    cells = (count, BLOCK // size, size)
    shapes = (
        cells,
        (*cells, size),
        cells,
        (BLOCK, OWN),
        (BLOCK, EARLIER),
        (styles, BLOCK, FEATURES),
        (1 + 3 * styles, CONTEXTS, TOKENS),
    )
    arrays = []
    for item, dtype, shape in zip(items, _DTYPES, shapes, strict=True):
        require(len(item) == math.prod(shape) * np.dtype(dtype).itemsize, "an array has the wrong size")
        arrays.append(
            np.frombuffer(item, dtype).astype(np.float32 if "f" in dtype else np.int32).reshape(shape)
        )
    model = Model(Stages(*arrays[:3]), Contexts(*arrays[3:6]), arrays[6])
    _check(model)
    return model


def _check(model: Model) -> None:
    sources, weights, targets = model.stages
    own, _, mixing = model.contexts
    rows, used = np.arange(BLOCK), model.frequencies > 0
    require((np.sort(np.vstack([sources, targets]).reshape(-1, BLOCK)) == rows).all(), "a stage skips a row")
    require((np.abs(weights) <= 1.001).all(), "U is not orthonormal")
    products = np.einsum("scij,scik->scjk", weights, weights)
    require(np.abs(products - np.eye(weights.shape[2])).max() < 1e-4, "U is not orthonormal")
    require(((own < rows[:, None]) | (own == BLOCK)).all(), "a context looks ahead")
    require(((mixing >= 0) & (mixing <= 2**20)).all(), "a context's weight is out of range")
    require((model.frequencies.sum(2) == TOTAL).all(), "a table's frequencies do not add up")
    require(used[..., 1].all() and (used[..., 1:] <= used[..., :-1]).all(), "a table skips a token")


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
