"""The xarray backend: `xarray.open_dataset("scene.clk")` decodes only the strips that are indexed."""

import io
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray, BackendEntrypoint
from xarray.core import indexing
from xarray.indexes import PandasIndex

from ..common.base.buffers import Bytes
from ..common.base.inputs import naming
from ..common.base.ranged import StorageOptions, name_of
from ..common.container.packets import MAGIC
from ..common.errors import IncompleteError
from .decoder.selection import Selection
from .export.cf import CUBE, DIMS, labels_of
from .export.cloud_mask import MEANING
from .export.fields import MASK_FIELD, output_fields
from .random_access import RandomAccess

_MASK = "cloud_mask"


class CubelinkBackend(BackendEntrypoint):
    description = "Open cubelink's .clk streams lazily"

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        return PurePath(name_of(filename_or_obj).partition("?")[0]).suffix.lower() == ".clk" or _has_magic(
            filename_or_obj
        )

    def open_dataset(  # type: ignore[override]
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        mask_and_scale: bool = True,
        decode_times: Any = False,
        decode_timedelta: Any = False,
        decode_coords: Any = "all",
        concat_characters: bool = True,
        use_cftime: bool | None = None,
        partial: bool = False,
        threads: int | None = None,
        storage_options: StorageOptions = None,
    ) -> xr.Dataset:
        access = RandomAccess(filename_or_obj, storage_options, partial, threads)
        with naming(access.name):
            stream = access.stream()
            header, dtype = stream.header, stream.header.dtype.newbyteorder("=")
            complete = not partial or stream.summary().complete
            fields = output_fields(header, Selection.of(header.shape), complete)
            fields |= {MASK_FIELD: _MASK} if header.has_mask else {}
            labels = labels_of(header.shape, dtype, fields, header.nodata)
        # Dask computes whole chunks, so each is the least that can be decoded.
        chunks = dict(zip(DIMS, (header.strip_lines, *header.shape[1:]), strict=True))
        samples = indexing.LazilyIndexedArray(_Samples(access, header.shape, dtype))
        cube = xr.Variable(DIMS, samples, labels.of_cube, {"preferred_chunks": chunks})
        coordinates: dict[str, Any] = {name: tuple(each) for name, each in labels.coordinates.items()}
        if labels.transform and not labels.transform.is_upright:
            for name, terms in (("xc", labels.transform[:3]), ("yc", labels.transform[3:])):
                plane = indexing.LazilyIndexedArray(_Plane(header.shape[:2], terms))
                coordinates[name] = xr.Variable(DIMS[:2], plane, encoding={"preferred_chunks": chunks})
        if header.has_mask:
            mask = indexing.LazilyIndexedArray(_Mask(access, header.shape[:2], np.dtype(bool)))
            coordinates[_MASK] = xr.Variable(
                DIMS[:2], mask, {"long_name": MEANING}, {"preferred_chunks": chunks}
            )
        if not complete:
            layers, counts = zip(*((run.layers, len(run.lines)) for run in stream.coverage()), strict=True)
            coordinates["layers"] = ("y", np.repeat(np.array(layers, np.uint8), counts))
        dataset = xr.decode_cf(
            xr.Dataset({CUBE: cube}, coordinates, labels.of_file),
            mask_and_scale=mask_and_scale,
            decode_times=decode_times,
            decode_timedelta=decode_timedelta,
            decode_coords=decode_coords and "all",
            concat_characters=concat_characters,
            use_cftime=use_cftime,
            drop_variables=drop_variables,
        )
        if "wavelength" in dataset.coords:
            dataset = dataset.set_xindex("wavelength", Wavelengths)
        dataset.set_close(access.close)
        return dataset


def _has_magic(source: Any) -> bool:
    """Whether bytes or an open file start as a stream does."""
    if isinstance(source, Bytes):
        return source[: len(MAGIC)] == MAGIC
    if not (isinstance(source, io.BufferedIOBase) and source.seekable()):
        return False  # a file of fsspec is known by its name, and would read far ahead
    place = source.tell()
    source.seek(0)
    start = source.read(len(MAGIC))
    source.seek(place)
    return start == MAGIC


class Wavelengths(PandasIndex):
    """They step backwards where two spectrometers overlap, and pandas searches only what is sorted."""

    def sel(self, labels: dict[Any, Any], method: Any = None, tolerance: Any = None) -> Any:
        (label,) = labels.values()
        if self.index.is_monotonic_increasing or self.index.is_monotonic_decreasing:
            return super().sel(labels, method, tolerance)
        order = self.index.argsort()
        found = PandasIndex(self.index[order], self.dim).sel(labels, method, tolerance)
        places = found.dim_indexers[self.dim]
        if isinstance(places, xr.DataArray | xr.Variable):
            found.dim_indexers[self.dim] = places.copy(data=order[places.values])
        else:
            found.dim_indexers[self.dim] = (
                np.sort(order[places]) if isinstance(label, slice) else order[places]
            )
        return found


class _Outer(BackendArray):
    """An array that is computed for a list of places along each axis."""

    shape: tuple[int, ...]

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.OUTER, self._index
        )

    def _index(self, key: tuple[Any, ...]) -> np.ndarray:
        places = [
            np.arange(*each.indices(size)) if isinstance(each, slice) else np.asarray(each)
            for each, size in zip(key, self.shape, strict=True)
        ]
        values = self._compute(*map(np.atleast_1d, places))
        return values.reshape([each.size for each in places if each.ndim])

    def _compute(self, *places: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class _Plane(_Outer):
    """A map coordinate of each pixel's centre, on a grid that is turned."""

    dtype = np.dtype(float)

    def __init__(self, shape: tuple[int, ...], terms: tuple[float, ...]) -> None:
        self.shape, self._terms = shape, terms

    def _compute(self, *places: np.ndarray) -> np.ndarray:
        (edge, by_sample, by_line), (lines, samples) = self._terms, places
        return edge + (samples + 0.5) * by_sample + (lines[:, None] + 0.5) * by_line


class _Samples(_Outer):
    def __init__(self, access: RandomAccess, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self._access, self.shape, self.dtype = access, shape, dtype

    def _read(self, *places: np.ndarray) -> np.ndarray:
        return self._access.read(*places)

    def _compute(self, *places: np.ndarray) -> np.ndarray:
        if not all(map(len, places)):
            return np.empty(list(map(len, places)), self.dtype)
        try:
            with naming(self._access.name):
                return self._read(*places).astype(self.dtype, copy=False)
        except IncompleteError as error:
            raise IncompleteError(f"{error}. Open it with partial=True to read what it has.") from None


class _Mask(_Samples):
    def _read(self, *places: np.ndarray) -> np.ndarray:
        return self._access.mask(*places)
