""".clk files in, a cube's file out."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..common.base.inputs import check_file, naming, reading
from ..common.base.outputs import atomic_outputs, check_room, check_targets
from ..common.errors import IncompleteError, OptionError, StreamError
from ..common.formats.envi import Layout
from .decoder.selection import Bands, Lines, Selection
from .decoder.stream import Stream
from .export.fields import output_fields
from .export.partial import Gaps, gap_files, partial_files, partial_name
from .export.product import Product
from .export.writers import check_unshadowed, cube_files, sidecars, writer_of

Sources = str | Path | Sequence[str | Path]


@dataclass(frozen=True)
class Decoded:
    path: Path  # the cube's header, or its only file
    paths: list[Path]  # every file written
    gaps: Gaps | None = None

    @property
    def complete(self) -> bool:
        return not self.gaps


def open_stream(sources: Sources) -> Stream:
    """The stream in one .clk file, or in several shares of one scene."""
    paths = _paths(sources)
    for path in paths:
        check_file(path)
        if not path.stat().st_size:
            raise StreamError(f"{path} is empty")
    with reading(paths[0]), naming(*paths):
        return Stream(*paths)


def decode_file(
    sources: Sources,
    target: str | Path,
    *,
    lines: Lines | None = None,
    bands: Bands | None = None,
    preview: bool = False,
    partial: bool = False,
    force: bool = False,
    threads: int | None = None,
    progress: Callable[[int], None] | None = None,
) -> Decoded:
    """Decode a scene into ENVI (`OUT.hdr`, with `OUT.img`), `OUT.tif`, `OUT.nc` or `OUT.npy`.

    An incomplete stream raises IncompleteError. With `partial` it gives `OUT.partial.hdr` instead, with a
    mask and a report. With `force`, a complete cube also clears those away.
    """
    target, paths = Path(target), _paths(sources)
    cube_files(target)
    stream = open_stream(paths)
    selection = Selection.of(stream.header.shape, lines, bands, preview)
    job = _Job(paths, target, stream, selection, force, threads)
    check_room(target, job.layout.end)
    with naming(*paths):
        try:
            gaps, pieces = None, job.strips(partial=False)
        except IncompleteError:
            gaps = Gaps.of(stream, selection)
            if not partial:
                raise IncompleteError(f"the stream is cut short or damaged: {gaps}") from None
            pieces = job.strips(partial=True)
        return job.write(_told(pieces, progress), gaps)


def _told(pieces: Iterator[np.ndarray], progress: Callable[[int], None] | None) -> Iterator[np.ndarray]:
    for piece in pieces:
        yield piece
        if progress:
            progress(len(piece))


@dataclass(frozen=True)
class _Job:
    sources: list[Path]
    target: Path
    stream: Stream
    selection: Selection
    force: bool
    threads: int | None

    @property
    def layout(self) -> Layout:
        header = self.stream.header
        interleave = writer_of(self.target).interleave or header.interleave
        return Layout(self.selection.shape, header.dtype, interleave)

    def write(self, pieces: Iterator[np.ndarray], gaps: Gaps | None) -> Decoded:
        cube = cube_files(partial_name(self.target) if gaps else self.target)
        beside = gap_files(self.target) if gaps else []
        paths, notes = [*beside, *cube], sidecars(cube[0])
        check_unshadowed(cube)
        fields = output_fields(self.stream.header, self.selection, complete=not gaps)
        margins = self.stream.margins() if self.selection.is_whole else (b"", b"")
        product = Product(self.layout, fields, pieces, self.stream.header.nodata, margins)
        check_targets([*notes, *paths], force=self.force, inputs=self.sources)
        with atomic_outputs(paths, force=self.force, inputs=self.sources) as outputs:
            if gaps:
                gaps.write(outputs[: len(beside)], self.selection.shape, fields)
            writer_of(self.target).write(outputs[len(beside) :], product)
        for note in notes:
            note.unlink()
        if self.force and self.selection.is_whole and not gaps:
            for stale in reversed(partial_files(self.target)):
                if os.path.isfile(stale) and not any(map(stale.samefile, self.sources)):
                    stale.unlink()
        return Decoded(paths[-1], paths, gaps)

    def strips(self, partial: bool) -> Iterator[np.ndarray]:
        return self.stream.strips(
            lines=self.selection.lines,
            bands=self.selection.bands,
            layers=self.selection.layers,
            partial=partial,
            threads=self.threads,
            interleave=self.layout.interleave,
        )


def _paths(sources: Sources) -> list[Path]:
    paths = [Path(source) for source in ([sources] if isinstance(sources, str | os.PathLike) else sources)]
    if not paths:
        raise OptionError("no .clk file was given")
    return paths
