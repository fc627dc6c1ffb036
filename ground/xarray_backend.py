"""The xarray backend: `xarray.open_dataset("scene.clk")` decodes only the strips that are indexed."""

import os
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray, BackendEntrypoint
from xarray.core import indexing
from xarray.indexes import PandasIndex

from ..common.base.inputs import check_file, naming
from ..common.errors import IncompleteError, InputError
from .decoder.selection import Selection
from .decoder.stream import Stream
from .export.cf import CUBE, DIMS, labels_of
from .export.fields import output_fields
from .files import open_stream

_OPEN_STREAMS = 32  # in one process; each holds a file open


class CubelinkBackend(BackendEntrypoint):
    description = "Open cubelink's .clk streams lazily"
    open_dataset_parameters = ("filename_or_obj", "drop_variables", "mask_and_scale", "partial", "threads")

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        return (
            isinstance(filename_or_obj, str | os.PathLike) and Path(filename_or_obj).suffix.lower() == ".clk"
        )

    def open_dataset(  # type: ignore[override]
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        mask_and_scale: bool = True,
        partial: bool = False,
        threads: int | None = None,
    ) -> xr.Dataset:
        if not isinstance(filename_or_obj, str | os.PathLike):
            raise InputError(
                f"xarray opens a .clk file by its path, and not a {type(filename_or_obj).__name__}"
            )
        file = _File.of(Path(filename_or_obj).expanduser().absolute())
        stream = file.stream()
        header, dtype = stream.header, stream.header.dtype.newbyteorder("=")
        complete = not partial or stream.summary().complete
        fields = output_fields(header, Selection.of(header.shape, None, None, False), complete)
        with naming(file.path):
            labels = labels_of(header.shape, dtype, fields, header.nodata)
        # A segment's strips share a basis, so a task that takes them all reads it once.
        chunks = dict(zip(DIMS, (len(header.segment_lines(0)), *header.shape[1:]), strict=True))
        samples = indexing.LazilyIndexedArray(_Samples(file, header.shape, dtype, partial, threads))
        cube = xr.Variable(DIMS, samples, labels.of_cube, {"preferred_chunks": chunks})
        coordinates: dict[str, Any] = {name: tuple(each) for name, each in labels.coordinates.items()}
        if labels.transform and not labels.transform.is_upright:
            for name, terms in (("xc", labels.transform[:3]), ("yc", labels.transform[3:])):
                plane = indexing.LazilyIndexedArray(_Plane(header.shape[:2], terms))
                coordinates[name] = xr.Variable(DIMS[:2], plane, encoding={"preferred_chunks": chunks})
        if not complete:
            layers = [run.layers for run in stream.coverage() for _ in run.lines]
            coordinates["layers"] = ("y", np.array(layers, np.uint8))
        dataset = xr.decode_cf(
            xr.Dataset({CUBE: cube}, coordinates, labels.of_file),
            mask_and_scale=mask_and_scale,
            decode_times=False,
            decode_timedelta=False,
            decode_coords="all",
            drop_variables=drop_variables,
        )
        return dataset.set_xindex("wavelength", Wavelengths) if "wavelength" in dataset.coords else dataset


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


@dataclass(frozen=True)
class _File:
    """All that a worker on another machine needs to open the very stream that was opened here."""

    path: Path
    size: int
    second: int  # of its last change; file systems differ in the fractions that they keep

    @classmethod
    def of(cls, path: Path) -> "_File":
        check_file(path)
        status = path.stat()
        return cls(path, status.st_size, int(status.st_mtime))

    def stream(self) -> Stream:
        if _File.of(self.path) != self:
            raise InputError(f"{self.path} has changed since it was opened. Open it again.")
        status = self.path.stat()
        return _cached_stream(self.path, (status.st_ino, status.st_ctime_ns))


@lru_cache(_OPEN_STREAMS)
def _cached_stream(path: Path, version: object) -> Stream:
    return open_stream(path)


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
    def __init__(
        self, file: _File, shape: tuple[int, ...], dtype: np.dtype, partial: bool, threads: int | None
    ) -> None:
        self.shape, self.dtype = shape, dtype
        self._file, self._partial, self._threads = file, partial, threads

    def _compute(self, *places: np.ndarray) -> np.ndarray:
        if not all(map(len, places)):
            return np.empty(list(map(len, places)), self.dtype)
        try:
            with naming(self._file.path):
                return self._decode(self._file.stream(), *places)
        except IncompleteError as error:
            raise IncompleteError(f"{error}. Open it with partial=True to read what it has.") from None

    def _decode(
        self, stream: Stream, lines: np.ndarray, samples: np.ndarray, bands: np.ndarray
    ) -> np.ndarray:
        # Dask gives each core a task already.
        threads = self._threads or (None if threading.current_thread() is threading.main_thread() else 1)
        if (np.diff(lines) == 1).all() and all(map(_is_all, (samples, bands), self.shape[1:])):
            run = range(lines[0], lines[-1] + 1)
            return stream.read(lines=run, partial=self._partial, threads=threads).astype(
                self.dtype, copy=False
            )
        values = np.empty((len(lines), len(samples), len(bands)), self.dtype)
        wanted = np.unique(lines)
        for group in np.split(wanted, np.flatnonzero(np.diff(wanted // stream.header.strip_lines) > 1) + 1):
            start = int(group[0])
            for piece in stream.strips(
                lines=(start, int(group[-1]) + 1), partial=self._partial, threads=threads
            ):
                (rows,) = np.nonzero((start <= lines) & (lines < start + len(piece)))
                values[rows] = piece[np.ix_(lines[rows] - start, samples, bands)]
                start += len(piece)
        return values


def _is_all(places: np.ndarray, size: int) -> bool:
    return np.array_equal(places, np.arange(size))
