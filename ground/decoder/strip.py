"""One strip's packets back to samples."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from ...common.base.buffers import Bytes
from ...common.codec.basis import Basis
from ...common.codec.blocks import Fold, Groups, groups_of
from ...common.codec.coefficients import rebuild_components
from ...common.codec.entropy import close_words, open_words
from ...common.codec.grid import Extent
from ...common.codec.marks import restore_nodata
from ...common.codec.model import Model
from ...common.codec.pattern import PatternTiles, Stage, patterns_of
from ...common.codec.residual import (
    STEP_UNIT,
    Prediction,
    ResidualBody,
    place_fine_bits,
    samples_checksum,
    without_fine_bits,
)
from ...common.codec.strip_body import LevelsBody, PreviewBody, unpack_extent, unpack_mask
from ...common.codec.verbatim import Verbatim
from ...common.codec.workspace import Workspace, workspace
from ...common.container.header import Header
from ...common.container.segment_header import MODEL_PATTERN, SegmentHeader
from ...common.cube.interleave import as_bits, empty_cube, interleave_of, working_type
from ...common.cube.nodata import fill_of, limits
from ...common.errors import StreamError, check_stream
from ...common.fidelity import Mode
from ...common.kernels.integers import unpack_integers
from ...common.kernels.observations import MAX_CLASSES, code_levels
from ...common.kernels.pattern import NO_PATTERN, PatternTile
from ...common.kernels.rans import Reader
from ...common.kernels.rebuild import Components, Inverse, synthesise
from ...common.kernels.repeats import ABOVE, LEFT, copy_repeats
from ...common.kernels.residuals import Predictor, read_residual


class SegmentDecoder:
    """From the BASIS bodies of a segment's first layers, and the PATTERN bodies of those."""

    def __init__(
        self, header: Header, model: Model, version: int, bases: Sequence[Bytes], patterns: Sequence[Bytes]
    ) -> None:
        self.header, self.model, self.version = header, model, version
        self.own, first = SegmentHeader.split(bases[0], version)
        self.plain_layers = self.own.layers - self.own.has_residual
        check_stream(self.plain_layers > 0, "a segment has no preview")
        self.basis = Basis.unpack([first, *bases[1 : self.plain_layers]], header, version)
        check_stream(len(self.basis.layers) <= self.plain_layers, "a basis has more layers than its segment")
        self.nodata = fill_of(header.nodata, header.dtype)
        self._prediction = bases[self.plain_layers :]
        self._patterns = self._read_patterns(patterns)
        alone = header.fidelity.mode == Mode.SAMPLING_RATE
        self.fold = Fold.NONE if alone else Fold.RIGHT if self._patterns else Fold.BOTH

    def _read_patterns(self, bodies: Sequence[Bytes]) -> list[PatternTiles]:
        _, samples, bands = self.header.shape
        if self.own.pattern == MODEL_PATTERN:
            own = self.model.pattern
            check_stream(own and own[:2] == (samples, bands), "the model lacks the pattern that is needed")
            bodies = [own.body] if own else []
        check_stream(bool(bodies) == (self.own.pattern is not None), "a segment's pattern has no packet")
        stages = [Stage.unpack(body, samples, bands, self.model.tables) for body in bodies]
        return [PatternTiles(pattern, self.basis.grid) for pattern in patterns_of(stages)]

    def pattern(self, layers: int, groups: Groups, group: int) -> PatternTile:
        """As so many layers have it."""
        return self._patterns[:layers][-1].of(groups.columns[group]) if self._patterns else NO_PATTERN

    @cached_property
    def residual(self) -> tuple[Predictor, np.ndarray]:
        """Its predictor, and each band's step."""
        prediction, bands = Prediction.unpack(self._prediction[0], self.header.shape[2]), self.header.shape[2]
        given = prediction.steps
        steps = self.basis.grid.steps(self.header.fidelity, bands) if given is None else given * STEP_UNIT
        return prediction.predictor(steps), steps

    def decode(self, bodies: Sequence[Bytes], target: np.ndarray) -> None:
        """Fill `target` from a strip's first layers, or all of them."""
        dtype = working_type(target.dtype)
        strip = target if dtype == target.dtype else empty_cube(target.shape, dtype, interleave_of(target))
        with workspace() as space:
            _StripDecoder(self, bodies, strip, space).decode()
        if strip is not target:
            target[:] = strip


def mask_of(preview: Bytes, version: int, shape: tuple[int, ...]) -> np.ndarray | None:
    """The pixels of a strip that have only their preview, if any do."""
    packed = PreviewBody.unpack(preview, version).mask
    return unpack_mask(packed, shape) if packed else None


class _StripDecoder:
    def __init__(
        self, segment: SegmentDecoder, bodies: Sequence[Bytes], strip: np.ndarray, space: Workspace
    ) -> None:
        self._segment, self._bodies, self._strip, self._space = segment, bodies, strip, space
        self._preview = preview = PreviewBody.unpack(bodies[0], segment.version)
        self._extent = (
            unpack_extent(preview.extent, strip.dtype) if preview.extent else Extent(*limits(strip.dtype))
        )
        self._samples = segment.basis.grid.samples(strip, True, self._extent)
        self._lists = [
            Verbatim.unpack(own, strip.shape, strip.dtype) for own in (preview.nodata, preview.exact) if own
        ]
        self._mask = unpack_mask(preview.mask, strip.shape) if preview.mask else None
        absent = self._lists[0].whole if preview.nodata else np.zeros(strip.shape[:2], bool)
        self._absent = absent if self._mask is None else absent | self._mask
        self._clear = groups_of(strip.shape, segment.fold, self._absent)
        self._masked = (
            None if self._mask is None else groups_of(strip.shape, segment.fold, absent | ~self._mask)
        )
        later = bodies[1 : len(segment.basis.layers)]
        self._layers = [
            self._open(at, own) for at, own in enumerate([preview.levels, *map(LevelsBody.unpack, later)])
        ]

    def decode(self) -> None:
        """Words → levels → observations y → components x = U'y → samples, and then the residual."""
        has_residual = len(self._bodies) > self._segment.plain_layers
        if self._masked:
            self._synthesise(self._masked, 1)
        if has_residual:
            self._add_residual(ResidualBody.unpack(self._bodies[-1]))
        else:
            self._synthesise(self._clear, len(self._bodies))
            restore_nodata(self._strip, self._segment.nodata, self._extent, self._lists)
        for _, reader, _ in self._layers:
            close_words(reader)

    def _open(self, layer: int, body: LevelsBody) -> tuple[Iterator[np.ndarray], Reader, np.ndarray]:
        """Gives each group's side information in turn, the words, and room for a group's levels."""
        count, space = self._segment.basis.layers[layer].count, self._space
        shape = (
            len(self._clear.blocks) + (len(self._masked.blocks) if self._masked and not layer else 0),
            count,
            2,
        )
        check_stream(len(body.sides) == math.prod(shape), "a strip's side bytes do not match its groups")
        sides = np.frombuffer(body.sides, np.uint8).reshape(shape).copy()
        classes = len(self._segment.model.contexts.weights)
        check_stream((sides[..., 1] % MAX_CLASSES < classes).all(), "a context class is unknown")
        return (
            iter(sides),
            open_words(body.words[0], space, f"words {layer}"),
            space.levels(count, f"layer {layer}"),
        )

    def _rebuild(self, groups: Groups, group: int, layers: int) -> tuple[Inverse, PatternTile, Components]:
        """The next group, up to where it becomes samples."""
        segment, space, earlier = self._segment, self._space, self._layers[0][2]
        basis, model, ends = (
            segment.basis,
            segment.model,
            space.array("ends", (segment.basis.count,), np.int64),
        )
        for layer, (all_sides, reader, levels) in enumerate(self._layers[:layers]):
            coding, sides = basis.coding(layer, groups.blocks[group]), next(all_sides)
            code_levels(
                reader,
                *model.tables_for(coding),
                model.contexts,
                coding,
                sides,
                levels,
                earlier,
                space.history,
                ends,
            )
            earlier = levels
        step = float(np.float32(self._preview.step * basis.coarseness(layer)))
        components = rebuild_components(model, coding, step, sides, levels, space)
        return basis.inverse(layer), segment.pattern(layers, groups, group), components

    def _synthesise(self, groups: Groups, layers: int) -> None:
        tile = self._space.tile(self._strip.shape[2])
        for group, places in enumerate(groups.places(self._strip)):
            synthesise(self._samples, places, *self._rebuild(groups, group, layers), tile)

    def _add_residual(self, body: ResidualBody) -> None:
        segment, strip, header = self._segment, self._strip, self._segment.header
        (predictor, steps), grid = segment.residual, segment.basis.grid
        reader, tiles = open_words(body.words[0], self._space, "residual"), self._space.tiles(strip.shape[2])
        repeats = _unpack_repeats(body.repeats, ~self._absent) if body.repeats else None
        for group, places in enumerate(self._clear.places(strip, repeats)):
            base = self._rebuild(self._clear, group, len(self._bodies))
            read_residual(reader, segment.model.tables, predictor, self._samples, places, *base, tiles)
        close_words(reader)
        if repeats is not None:
            copy_repeats(as_bits(strip), repeats)
        if grid.fine and not steps.all():
            marks = without_fine_bits(strip.shape, header.interleave, steps, self._lists, self._mask)
            place_fine_bits(strip, header.interleave, grid.lattice(self._extent), marks, body.fine)
        else:
            check_stream(not body.fine, "the fine bits do not end where they should")
        restore_nodata(strip, segment.nodata, self._extent, self._lists)
        if body.patches:
            Verbatim.unpack(body.patches, strip.shape, strip.dtype).apply(strip)
        if not header.fidelity.mode.is_bounded and body.checksum != samples_checksum(
            strip, header.dtype, self._mask
        ):
            raise StreamError("the rebuilt samples do not match the checksum of the source")


def _unpack_repeats(packed: Bytes, present: np.ndarray) -> np.ndarray:
    repeats = unpack_integers(packed, present.size).reshape(present.shape)
    allowed = repeats == 0
    allowed[:, 1:] |= (repeats[:, 1:] == LEFT) & present[:, :-1]
    allowed[1:] |= (repeats[1:] == ABOVE) & present[:-1]
    check_stream(allowed.all(), "a pixel repeats one that is not there")
    return repeats.astype(np.uint8)
