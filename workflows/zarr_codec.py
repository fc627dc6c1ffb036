"""cubelink as a Zarr 3 codec: `serializer={"name": "cubelink"}` stores each chunk as a stream."""

import asyncio
import math
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

import msgspec
import numpy as np
from zarr.abc.buffer import Buffer, NDBuffer
from zarr.abc.codec import ArrayBytesCodec
from zarr.core.array_spec import ArraySpec

from ..common.cube.nodata import holds_data
from ..common.cube.scene import check_dtype, check_shape
from ..common.errors import OptionError, check_stream
from ..common.fidelity import Fidelity
from ..common.formats.choice import Choice
from ..ground import Stream
from ..onboard import encode

NAME = "cubelink"
_HEADER_BYTES, _BAND_BYTES = (
    512,
    4,
)  # that are ample for the least stream of a chunk, and for each of its bands
_WITHIN_CELL = 0.49  # of a step: an error that snapping to the steps again takes away


@dataclass(frozen=True)
class CubelinkCodec(ArrayBytesCodec):
    """Lossless, unless one of the first three is given."""

    max_error: float | tuple[float, ...] | None = None
    rate: float | None = None
    snr: float | None = None
    effort: Literal["fast", "best"] = "fast"
    axes: str | None = None  # of the array's last three, if not lines,samples,bands

    is_fixed_size = False

    def __post_init__(self) -> None:
        Fidelity.of(rate=self.rate, snr=self.snr, max_error=self.max_error)
        Choice(axes=self.axes)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        configuration, known = data.get("configuration") or {}, [each.name for each in fields(cls)]
        if unknown := set(configuration) - set(known):
            raise OptionError(
                f"the {NAME} codec takes {', '.join(known)}, and not {', '.join(sorted(unknown))}"
            )
        try:
            return msgspec.convert(
                msgspec.to_builtins(configuration, enc_hook=lambda each: each.tolist()), cls
            )
        except msgspec.ValidationError as error:
            raise OptionError(f"the configuration of the {NAME} codec is wrong: {error}") from None

    def to_dict(self) -> dict[str, Any]:
        given = {
            each.name: value for each in fields(self) if (value := getattr(self, each.name)) != each.default
        }
        return {"name": NAME, "configuration": given}

    def evolve_from_array_spec(self, array_spec: ArraySpec) -> Self:
        check_dtype(array_spec.dtype.to_native_dtype())
        return self

    def compute_encoded_size(self, input_byte_length: int, chunk_spec: ArraySpec) -> int:
        raise NotImplementedError("a stream's size depends on its samples")

    async def _encode_single(self, chunk_data: NDBuffer, chunk_spec: ArraySpec) -> Buffer:
        stream = await asyncio.to_thread(self._encode, chunk_data.as_numpy_array(), chunk_spec.fill_value)
        return chunk_spec.prototype.buffer.from_bytes(stream)

    async def _decode_single(self, chunk_data: Buffer, chunk_spec: ArraySpec) -> NDBuffer:
        chunk = await asyncio.to_thread(self._decode, chunk_data.to_bytes(), chunk_spec)
        return chunk_spec.prototype.nd_buffer.from_numpy_array(chunk)

    def _as_cube(self, chunk: np.ndarray) -> np.ndarray:
        """A view of a chunk in C order. Axes before the last three are joined to the first of those."""
        if chunk.ndim < 3:
            return chunk.reshape(*(*chunk.shape, 1, 1, 1)[:3])
        order = Choice(axes=self.axes).order() or (0, 1, 2)
        return chunk.reshape(-1, *chunk.shape[-2:]).transpose(np.argsort(order))

    def _encode(self, chunk: np.ndarray, fill: Any) -> bytes:
        cube = _trimmed(self._as_cube(chunk), fill)
        check_shape(*cube.shape)
        options: dict[str, Any] = {
            "rate": self.rate and _rate_of(cube, self.rate, chunk.size),
            "snr": self.snr,
        }
        if self.max_error is not None:
            grid = self._grid(chunk, fill, cube.shape[2])
            cube, options = grid.before_coding(cube), {"max_error": grid.coding_error}
        # A fill of zero is Zarr's default, and marks nothing.
        return encode(cube, nodata=float(fill) or None, effort=self.effort, threads=1, **options)

    def _decode(self, data: bytes, spec: ArraySpec) -> np.ndarray:
        stream, chunk = Stream(data), np.full(spec.shape, spec.fill_value, spec.dtype.to_native_dtype())
        whole, (lines, samples, bands) = self._as_cube(chunk), stream.header.shape
        fits = whole[:lines, :samples, :bands].shape == stream.header.shape
        check_stream(fits and stream.header.dtype.name == chunk.dtype.name, "it is of another array's chunk")
        cube = stream.read(threads=1)
        if self.max_error is not None:
            cube = self._grid(chunk, spec.fill_value, bands).after_decoding(cube)
        whole[:lines, :samples, :bands] = cube
        return chunk

    def _grid(self, chunk: np.ndarray, fill: Any, bands: int) -> "_IntegerGrid | _FloatGrid":
        bounds, count = np.asarray(self.max_error, float).ravel(), self._as_cube(chunk).shape[2]
        if len(bounds) not in (1, count):
            raise OptionError(f"{len(bounds)} maximum errors were given, and a chunk has {count} bands")
        return (_FloatGrid if chunk.dtype.kind == "f" else _IntegerGrid)(bounds[:bands], fill)


def _rate_of(cube: np.ndarray, rate: float, chunk_size: int) -> float:
    """A sliver at the array's edge has more for each sample, or its headers would not fit."""
    least = min(8 * (_HEADER_BYTES + _BAND_BYTES * cube.shape[2]), rate * chunk_size)
    return max(rate, least / cube.size)


def _trimmed(cube: np.ndarray, fill: Any) -> np.ndarray:
    """Less the fill with which Zarr pads a chunk at the array's edges."""
    bits = f"u{cube.itemsize}"
    differs = cube.view(bits) != np.array(fill, cube.dtype).view(bits)
    pixels = differs.any(axis=2)
    used = pixels.any(axis=1), pixels.any(axis=0), differs.any(axis=(0, 1))
    return cube[tuple(slice(np.flatnonzero(each).max(initial=0) + 1) for each in used)]


# Zarr writes part of a chunk by decoding it and coding it again. Samples are put on a fixed grid, where they
# stay, or each such write would add its error to the last.


@dataclass(frozen=True)
class _IntegerGrid:
    """A sample is coded exactly as the number of its cell, counted from the fill, which has one to itself."""

    bounds: np.ndarray
    fill: Any
    coding_error = None

    def _cells(self) -> tuple[np.ndarray, np.ndarray]:
        bounds = np.minimum(self.bounds, 2**32).astype(np.int64)
        return bounds, 2 * bounds + 1

    def before_coding(self, cube: np.ndarray) -> np.ndarray:
        (_, widths), away = self._cells(), cube.astype(np.int64) - int(self.fill)
        return (np.sign(away) * -(-abs(away) // widths) + int(self.fill)).astype(cube.dtype)

    def after_decoding(self, cube: np.ndarray) -> np.ndarray:
        (bounds, widths), cells = self._cells(), cube.astype(np.int64) - int(self.fill)
        centres, limits = cells * widths - np.sign(cells) * bounds + int(self.fill), np.iinfo(cube.dtype)
        return centres.clip(limits.min, limits.max).astype(cube.dtype)


@dataclass(frozen=True)
class _FloatGrid:
    """Its steps are powers of two, whose multiples floats hold exactly."""

    bounds: np.ndarray
    fill: Any

    @property
    def _steps(self) -> np.ndarray:
        return np.array([2.0 ** math.frexp(bound)[1] if bound else 0 for bound in self.bounds])

    @property
    def coding_error(self) -> list[float]:
        return list(_WITHIN_CELL * self._steps)

    def before_coding(self, cube: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            snapped = (np.rint(cube / self._steps) * self._steps).astype(cube.dtype) + 0  # and never -0
        nodata = float(self.fill) or None
        return np.where(holds_data(cube, nodata) & np.isfinite(snapped), snapped, cube)

    after_decoding = before_coding
