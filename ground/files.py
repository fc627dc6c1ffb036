"""Streams in, a cube's file out."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..common.base.buffers import Bytes
from ..common.base.inputs import naming, revision_of
from ..common.base.outputs import atomic_outputs, check_room, check_targets
from ..common.base.ranged import Source, StorageOptions, name_of
from ..common.errors import IncompleteError, OptionError
from ..common.formats.envi import Layout
from .decoder.selection import Bands, Lines, Selection
from .decoder.stream import Stream
from .export.cloud_mask import mask_files, write_mask
from .export.fields import MASK_FIELD, output_fields
from .export.partial import Gaps, gap_files, partial_files, partial_name
from .export.product import Product
from .export.writers import check_unshadowed, cube_files, sidecars, writer_of

Sources = Source | Sequence[Source]


@dataclass(frozen=True)
class Decoded:
    path: Path  # the cube's header, or its only file
    paths: list[Path]  # every file written
    gaps: Gaps | None = None

    @property
    def complete(self) -> bool:
        return not self.gaps


def open_stream(sources: Sources, storage_options: StorageOptions = None, mapped: bool = True) -> Stream:
    """The stream in one .clk file, or in several shares of one scene. Errors name them."""
    shares = _shares(sources)
    with naming(*map(name_of, shares)):
        return Stream(*shares, storage_options=storage_options, mapped=mapped)


@contextmanager
def reading_stream(
    sources: Sources, storage_options: StorageOptions = None, mapped: bool = True
) -> Iterator[Stream]:
    """The same for a block, whose errors name them too, and which closes it."""
    with naming(*map(name_of, _shares(sources))), open_stream(sources, storage_options, mapped) as stream:
        yield stream


def decode_file(
    sources: Sources,
    target: str | Path,
    *,
    lines: Lines | None = None,
    samples: Lines | None = None,
    bands: Bands | None = None,
    preview: bool = False,
    partial: bool = False,
    force: bool = False,
    threads: int | None = None,
    progress: Callable[[int], None] | None = None,
    storage_options: StorageOptions = None,
    fields: Mapping[str, str] | None = None,
) -> Decoded:
    """Decode a scene into ENVI (`OUT.hdr`, with `OUT.img`), `OUT.tif`, `OUT.nc` or `OUT.npy`.

    An incomplete stream raises IncompleteError. With `partial` it gives `OUT.partial.hdr` instead, with a
    mask and a report. With `force`, a complete cube also clears those away. `fields` join its header.
    """
    cube_files(Path(target))
    with reading_stream(sources, storage_options) as stream:
        selection = Selection.of(stream.header.shape, lines, bands, preview, samples)
        cube = CubeOutput(Path(target), stream, selection, force, fields)
        return cube.decode(partial, threads, progress)


@dataclass(frozen=True)
class CubeOutput:
    """A part of a stream on its way to a file."""

    target: Path
    stream: Stream
    selection: Selection
    force: bool = False
    fields: Mapping[str, str] | None = None

    @property
    def layout(self) -> Layout:
        header = self.stream.header
        interleave = writer_of(self.target).interleave or header.interleave
        return Layout(self.selection.shape, header.dtype, interleave)

    def decode(self, partial: bool, threads: int | None, progress: Callable[[int], None] | None) -> Decoded:
        told = 0

        def with_progress(pieces: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
            nonlocal told
            done = 0
            for piece in pieces:
                yield piece
                done += len(piece)
                if progress and done > told:
                    progress(done - told)
                    told = done

        def write(gaps: Gaps | None) -> Decoded:
            pieces = self.stream.pieces(self.selection, bool(gaps), threads, self.layout.interleave)
            return self.write(with_progress(pieces), gaps)

        try:  # damage is rare, so the stream is read once unless it has some
            return write(None)
        except IncompleteError:
            gaps = Gaps.of(self.stream, self.selection)
            if not partial:
                raise IncompleteError(f"the stream is cut short or damaged: {gaps}") from None
            return write(gaps)

    def write(self, pieces: Iterable[np.ndarray], gaps: Gaps | None = None) -> Decoded:
        """The pieces are the selection's lines in order, and may come from anywhere."""
        header, layout, inputs = self.stream.header, self.layout, self.stream.packets.paths
        check_room(self.target, layout.end)
        name = partial_name(self.target) if gaps else self.target
        cube, reports = cube_files(name), gap_files(self.target) if gaps else []
        masks = mask_files(name) if header.has_mask else []
        paths = [*reports, *masks, *cube]
        check_unshadowed(cube)
        fields = output_fields(header, self.selection, complete=not gaps) | dict(self.fields or {})
        if masks:
            fields[MASK_FIELD] = masks[-1].name
        margins = self.stream.margins() if self.selection.is_whole else (b"", b"")
        product = Product(layout, fields, pieces, header.nodata, margins)
        revisions = {note: revision_of(note) for first in (cube[0], *masks[:1]) for note in sidecars(first)}
        check_targets([*revisions, *paths], force=self.force, inputs=inputs)
        with atomic_outputs(paths, force=self.force, inputs=inputs) as outputs:
            writer_of(name).write(outputs[-len(cube) :], product)
            if gaps:
                gaps.write(outputs[: len(reports)], self.selection.shape, fields)
            if masks:
                mask = self.stream.mask_pieces(self.selection, partial=bool(gaps))
                write_mask(outputs[len(reports) : -len(cube)], name, product, mask)
        for note, revision in revisions.items():
            if revision_of(note) == revision:  # or else the writer has replaced it
                note.unlink()
        if self.force and self.selection.is_whole and not gaps:
            for stale in reversed(partial_files(self.target)):
                if os.path.isfile(stale) and not any(map(stale.samefile, inputs)):
                    stale.unlink()
        return Decoded(paths[-1], paths, gaps)


def _shares(sources: Sources) -> list[Source]:
    shares = (
        list(sources) if isinstance(sources, Sequence) and not isinstance(sources, str | Bytes) else [sources]
    )
    if not shares:
        raise OptionError("no .clk file was given")
    return shares  # type: ignore[return-value]
