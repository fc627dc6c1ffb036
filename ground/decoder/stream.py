"""A stream opened for reading. numba is not loaded until samples are decoded."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...common.base.hashing import model_hash
from ...common.base.ranged import Source, StorageOptions
from ...common.base.threads import Workers
from ...common.container.models import shipped_names
from ...common.container.packets import MAX_LAYERS, MODEL_KEY
from ...common.container.tiling import Strip
from ...common.cube.interleave import AXES, empty_cube
from ...common.cube.nodata import missing_sample
from ...common.errors import ModelError, OptionError, OutputError
from .contents import Contents
from .selection import Bands, Lines, Selection

if TYPE_CHECKING:
    from ...common.codec.model import Model
    from .strip import SegmentDecoder

# A few bytes can describe any number of lines. The first strip of a long preview is well within this.
_FREE_FILL_BYTES = 32 << 20  # of missing lines, which `partial` fills with no-data
_FILL_RATIO = 1 << 16  # and so many more for each byte of the stream
_FILL_VALUES = 1 << 20  # in a piece


@dataclass(frozen=True)
class _Job:
    lines: range  # that were asked for
    strip: Strip | None = None
    decoder: "SegmentDecoder | None" = None
    bodies: list[memoryview] | None = None


class Stream(Contents):
    """One scene's packets, in any order, from one or more buffers, files or URLs."""

    _last_decoder: tuple[tuple[int, int], "SegmentDecoder"] | None = None

    @cached_property
    def _model(self) -> "Model":
        from ...common.codec.model import read_model, shipped_model

        if name := shipped_names().get(self.header.model):
            return shipped_model(name)
        body = self.packets.body(MODEL_KEY)
        if body is None or model_hash(body) != self.header.model:
            raise ModelError(
                f"the stream needs model {self.header.model.hex()}, which is neither in it nor in this "
                "release: its packet was lost, or cubelink needs an upgrade"
            )
        return read_model(bytes(body))

    def _segment_decoder(self, shared: list[list[memoryview]]) -> "SegmentDecoder":
        """`shared` has the bodies of `shared_keys`, for one layer or more."""
        from .strip import SegmentDecoder

        bases, patterns = [own[-1] for own in shared], [body for own in shared for body in own[:-1]]
        return SegmentDecoder(self.coded_header, self._model, self.packets.version, bases, patterns)

    def _decoder(self, segment: int, most: int) -> tuple[int, "SegmentDecoder | None"]:
        """A segment's decoder, and how many layers it has. The last is kept for the strips that follow."""
        wanted = self.shared_keys(segment)[:most]
        if (last := self._last_decoder) and last[0] == (segment, len(wanted)):
            return len(wanted), last[1]
        shared = []
        for keys in wanted:
            if len(bodies := self.packets.bodies(keys)) < len(keys):
                break
            shared.append([memoryview(bytes(body)) for body in bodies])  # which holds no file open
        if not shared:
            return 0, None
        self._last_decoder = (segment, len(shared)), (decoder := self._segment_decoder(shared))
        return len(shared), decoder

    def _jobs(self, selection: Selection, partial: bool) -> Iterator[_Job]:
        step = max(_FILL_VALUES // (selection.shape[1] * selection.shape[2]), 1)
        for run, strip in self.fetched_runs(selection.lines, selection.layers):
            layers, decoder = self._decoder(strip.segment, selection.layers) if strip else (0, None)
            bodies = self.packets.bodies(map(strip.key, range(layers))) if strip else []
            if not partial:
                replace(run, layers=len(bodies)).check()
            if bodies:
                yield _Job(run.lines, strip, decoder, bodies)
            else:
                yield from (_Job(run.lines[at : at + step]) for at in range(0, len(run.lines), step))

    def _piece(
        self, job: _Job, selection: Selection, interleave: str, whole: np.ndarray | None
    ) -> np.ndarray:
        """A job's part of the selection. If there is a `whole` selection, it is put there."""
        if whole is None:
            piece = empty_cube((len(job.lines), *selection.shape[1:]), self.header.dtype, interleave)
        else:
            piece = whole[job.lines.start - selection.lines.start : job.lines.stop - selection.lines.start]
        if not (job.strip and job.decoder and job.bodies):
            piece[:] = missing_sample(self.header.nodata, piece.dtype)
        elif job.lines == job.strip.lines and selection.has_whole_lines:
            job.decoder.decode(job.bodies, piece)
        else:
            strip = empty_cube((len(job.strip.lines), *self.header.shape[1:]), piece.dtype, interleave)
            job.decoder.decode(job.bodies, strip)
            piece[:] = _crop(strip, job, selection)[..., selection.bands or slice(None)]
        return piece

    def _check_fill(self, selection: Selection) -> None:
        """Refuse a partial cube that would be huge, and nearly all made up."""
        runs = [run for run, _ in self.runs(selection.lines, selection.layers)]
        lines = sum(len(run.lines) for run in runs if not run.layers)
        fill = lines * selection.shape[1] * selection.shape[2] * self.header.dtype.itemsize
        if fill > _FREE_FILL_BYTES + _FILL_RATIO * (size := sum(self.packets.sizes.values())):
            held = [run.lines for run in runs if run.layers]
            advice = (
                f"Decode only lines {held[0].start}:{held[0].stop}, say" if held else "It has none of them"
            )
            raise OutputError(
                f"a stream of {size:,} bytes lacks {lines:,} of these {len(selection.lines):,} lines, "
                f"which would take {fill:,} bytes of no-data. {advice}."
            )

    def _pieces(
        self, selection: Selection, partial: bool, workers: Workers, interleave: str, whole: np.ndarray | None
    ) -> Iterator[np.ndarray]:
        with workers:
            jobs = self._jobs(selection, partial)
            yield from workers.stream(lambda job: self._piece(job, selection, interleave, whole), jobs)

    def pieces(
        self, selection: Selection, partial: bool, threads: int | None, interleave: str
    ) -> Iterator[np.ndarray]:
        """What is known to be missing raises at once, and damage when it is met."""
        (self._check_fill if partial else self.check)(selection)
        return self._pieces(selection, partial, Workers(threads), interleave, None)

    def mask_pieces(self, selection: Selection, partial: bool) -> Iterator[np.ndarray]:
        """The cloud mask from top to bottom. Lines that have no preview are not masked."""
        from .strip import mask_of

        for job in self._jobs(replace(selection, bands=[0], layers=1), partial):
            piece = np.zeros((len(job.lines), len(selection.samples)), bool)
            if job.strip and job.bodies:
                shape = len(job.strip.lines), self.header.shape[1]
                if (mask := mask_of(job.bodies[0], self.packets.version, shape)) is not None:
                    piece[:] = _crop(mask, job, selection)
            yield piece

    def mask(
        self, *, lines: Lines | None = None, samples: Lines | None = None, partial: bool = False
    ) -> np.ndarray:
        """(lines, samples) of bool: the pixels that have only their preview. No sample is decoded."""
        selection = Selection.of(self.header.shape, lines, 0, True, samples)
        (self._check_fill if partial else self.check)(selection)
        return np.concatenate(list(self.mask_pieces(selection, partial)))

    def strips(
        self,
        *,
        lines: Lines | None = None,
        samples: Lines | None = None,
        bands: Bands | None = None,
        layers: int = MAX_LAYERS,
        partial: bool = False,
        threads: int | None = None,
        interleave: str = "bip",
    ) -> Iterator[np.ndarray]:
        """The cube from top to bottom in bounded pieces of (lines, samples, bands).

        Each piece lies in memory in the order of `interleave`, with the header's byte order.
        """
        if layers not in range(1, MAX_LAYERS + 1) or interleave not in AXES:
            raise OptionError(
                f"layers must be 1 to {MAX_LAYERS}, and the interleave one of {', '.join(AXES)}"
            )
        selection = Selection.of(self.header.shape, lines, bands, samples=samples)
        return self.pieces(replace(selection, layers=int(layers)), partial, threads, interleave)

    def read(
        self,
        *,
        lines: Lines | None = None,
        samples: Lines | None = None,
        bands: Bands | None = None,
        preview: bool = False,
        partial: bool = False,
        threads: int | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> np.ndarray:
        """The cube, or a part of it, as one C-contiguous array."""
        selection = Selection.of(self.header.shape, lines, bands, preview, samples)
        (self._check_fill if partial else self.check)(selection)
        try:
            cube = np.empty(selection.shape, self.header.dtype)
        except (MemoryError, ValueError):
            raise OutputError(
                f"a cube of {selection.shape} does not fit in memory: decode some lines, or to a file"
            ) from None
        for piece in self._pieces(selection, partial, Workers(threads), "bip", cube):
            if progress:
                progress(len(piece))
        return cube


def _crop(strip: np.ndarray, job: _Job, selection: Selection) -> np.ndarray:
    assert job.strip
    top = job.lines.start - job.strip.lines.start
    return strip[top : top + len(job.lines), selection.samples.start : selection.samples.stop]


def decode(
    data: Source,
    *,
    lines: Lines | None = None,
    samples: Lines | None = None,
    bands: Bands | None = None,
    preview: bool = False,
    partial: bool = False,
    threads: int | None = None,
    progress: Callable[[int], None] | None = None,
    storage_options: StorageOptions = None,
) -> np.ndarray:
    """A stream as a cube of (lines, samples, bands). An incomplete one raises, unless `partial` is set."""
    with Stream(data, storage_options=storage_options) as stream:
        return stream.read(
            lines=lines,
            samples=samples,
            bands=bands,
            preview=preview,
            partial=partial,
            threads=threads,
            progress=progress,
        )
