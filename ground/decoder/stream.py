"""A stream opened for reading. numba is not loaded until samples are decoded."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...common.base.hashing import model_hash
from ...common.base.threads import Workers
from ...common.container.models import shipped_names
from ...common.container.packet_set import Source
from ...common.container.packets import MAX_LAYERS, MODEL_KEY
from ...common.container.tiling import overlap
from ...common.cube.interleave import AXES, empty_cube
from ...common.cube.nodata import missing_sample
from ...common.errors import ModelError, OptionError, OutputError
from .contents import Contents
from .selection import Bands, Lines, Selection

if TYPE_CHECKING:
    from ...common.codec.model import Model
    from .strip import SegmentDecoder


@dataclass(frozen=True)
class _Job:
    lines: range  # of a strip
    decoder: "SegmentDecoder | None"
    bodies: list[memoryview]


class Stream(Contents):
    """One scene's packets, in any order, from one or more buffers or files."""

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

    def _segment_decoder(self, segment: int, bases: list[memoryview]) -> "SegmentDecoder":
        from .strip import SegmentDecoder

        return SegmentDecoder(self.header, self._model(), bases)

    def _jobs(self, lines: range, layers: int) -> Iterator[_Job]:
        for segment in self.tiling.segments_of(lines):
            bases = self.bases(segment, layers)
            decoder = self._segment_decoder(segment, bases) if bases else None
            for strip in self.tiling.strips_of(overlap(self.tiling.segment_lines(segment), lines)):
                yield _Job(strip.lines, decoder, self.bodies(strip, len(bases)))

    def _piece(
        self, job: _Job, selection: Selection, interleave: str, whole: np.ndarray | None
    ) -> np.ndarray:
        """A strip's part of the selection. If there is a `whole` selection, it is put there."""
        lines, bands = selection.lines, selection.bands
        start, stop = max(job.lines.start, lines.start), min(job.lines.stop, lines.stop)
        target = None if whole is None else whole[start - lines.start : stop - lines.start]
        if target is not None and len(target) == len(job.lines) and bands is None:
            strip = target
        else:
            strip = empty_cube((len(job.lines), *self.header.shape[1:]), self.header.dtype, interleave)
        if job.decoder and job.bodies:
            job.decoder.decode(job.bodies, strip)
        else:
            strip[:] = missing_sample(self.header.nodata, strip.dtype)
        if strip is target or (target is None and stop - start == len(strip) and bands is None):
            return strip
        if target is None:
            target = empty_cube((stop - start, *selection.shape[1:]), strip.dtype, interleave)
        target[:] = strip[start - job.lines.start : stop - job.lines.start, :, bands or slice(None)]
        return target

    def _pieces(
        self,
        selection: Selection,
        layers: int,
        threads: int | None,
        interleave: str,
        whole: np.ndarray | None = None,
    ) -> Iterator[np.ndarray]:
        with Workers(threads) as workers:
            jobs = self._jobs(selection.lines, layers)
            yield from workers.stream(lambda job: self._piece(job, selection, interleave, whole), jobs)

    def strips(
        self,
        *,
        lines: Lines | None = None,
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
        selection = Selection.of(self.header.shape, lines, bands, layers == 1)
        if not partial:
            self.check(selection, layers)
        return self._pieces(selection, layers, threads, interleave)

    def read(
        self,
        *,
        lines: Lines | None = None,
        bands: Bands | None = None,
        preview: bool = False,
        partial: bool = False,
        threads: int | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> np.ndarray:
        """The cube, or a part of it, as one C-contiguous array."""
        selection = Selection.of(self.header.shape, lines, bands, preview)
        if not partial:
            self.check(selection, selection.layers)
        try:
            cube = np.empty(selection.shape, self.header.dtype)
        except (MemoryError, ValueError):
            raise OutputError(
                f"a cube of {selection.shape} does not fit in memory: decode some lines, or to a file"
            ) from None
        for piece in self._pieces(selection, selection.layers, threads, "bip", cube):
            if progress:
                progress(len(piece))
        return cube


def decode(
    data: Source,
    *,
    lines: Lines | None = None,
    bands: Bands | None = None,
    preview: bool = False,
    partial: bool = False,
    threads: int | None = None,
    progress: Callable[[int], None] | None = None,
) -> np.ndarray:
    """A stream as a cube of (lines, samples, bands). An incomplete one raises, unless `partial` is set."""
    return Stream(data).read(
        lines=lines, bands=bands, preview=preview, partial=partial, threads=threads, progress=progress
    )
