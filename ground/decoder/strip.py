"""One strip's packets back to samples."""

import math
import struct
from functools import cached_property

import numpy as np

from ...common.codec.basis import Basis
from ...common.codec.blocks import Groups, groups_of
from ...common.codec.coefficients import rebuild_components
from ...common.codec.masks import nodata_sample, restore_nodata
from ...common.codec.model import Model
from ...common.codec.residual import place_fine_bits, samples_checksum
from ...common.codec.verbatim import Verbatim
from ...common.codec.words import close_words, open_words
from ...common.codec.workspace import Workspace, workspace
from ...common.container.header import Header
from ...common.container.packets import Layer
from ...common.container.parts import split_parts
from ...common.cube.interleave import as_bits, empty_cube, interleave_of, working_type
from ...common.errors import StreamError, check_stream
from ...common.kernels.integers import unpack_integers
from ...common.kernels.observations import MAX_STYLES, code_levels
from ...common.kernels.pixels import ABOVE, LEFT, copy_repeats
from ...common.kernels.rans import Reader
from ...common.kernels.rebuild import Components, synthesise
from ...common.kernels.residuals import Predictor, read_residual


class SegmentDecoder:
    def __init__(self, header: Header, model: Model, bodies: list[memoryview]) -> None:
        self.header, self.model, self.basis = header, model, Basis.unpack(bodies, header)
        self.bounds = self.basis.grid.bounds(header.fidelity, header.shape[2])
        self.nodata = nodata_sample(header.nodata, header.dtype)

    @cached_property
    def predictor(self) -> Predictor:
        assert self.basis.prediction
        return self.basis.prediction.predictor(self.bounds)

    def decode(self, bodies: list[memoryview], target: np.ndarray) -> None:
        """Fill `target` from a strip's first layers, or all of them."""
        dtype = working_type(target.dtype)
        strip = target if dtype == target.dtype else empty_cube(target.shape, dtype, interleave_of(target))
        with workspace() as space:
            observations = _Observations(self, bodies, strip, space)
            if len(bodies) > Layer.RESIDUAL:
                self._add_residual(observations, bodies[Layer.RESIDUAL], strip, space)
            else:
                self._rebuild(observations, strip, space)
        if strip is not target:
            target[:] = strip

    def _rebuild(self, observations: "_Observations", strip: np.ndarray, space: Workspace) -> None:
        samples, bands = self.basis.grid.samples(strip, writable=True), strip.shape[2]
        inverse = self.basis.inverse if observations.refined else self.basis.preview_inverse
        for group, places in enumerate(observations.groups.places(strip)):
            synthesise(samples, places, inverse, observations.components(group), space.tile(bands))
        observations.close()
        restore_nodata(strip, self.nodata, observations.verbatim)

    def _add_residual(
        self, observations: "_Observations", body: memoryview, strip: np.ndarray, space: Workspace
    ) -> None:
        checksum, packed_repeats, patches, fine, words = split_parts(body, 5)
        basis, groups, verbatim = self.basis, observations.groups, observations.verbatim
        reader, samples = open_words(words, space, "residual"), basis.grid.samples(strip, writable=True)
        repeats = _unpack_repeats(packed_repeats, strip.shape[:2], verbatim) if packed_repeats else None
        tiles = space.tiles(strip.shape[2])
        for group, own in enumerate(groups.places(strip, repeats)):
            components = observations.components(group)
            read_residual(
                reader, self.model.tables, self.predictor, samples, own, basis.inverse, components, tiles
            )
        observations.close()
        close_words(reader)
        if repeats is not None:
            copy_repeats(as_bits(strip), repeats)
        data = np.frombuffer(fine, np.uint8).copy()
        used = place_fine_bits(strip, basis.grid, self.bounds, verbatim, self.header.interleave, None, data)
        check_stream(used == len(data), "the fine bits do not end where they should")
        restore_nodata(strip, self.nodata, verbatim)
        if patches:
            Verbatim.unpack(patches, strip.shape, strip.dtype).apply(strip)
        if self.header.fidelity.mode != "max_error" and checksum != samples_checksum(
            strip, self.header.dtype
        ):
            raise StreamError("the rebuilt samples do not match the checksum of the source")


def _unpack_repeats(packed: memoryview, shape: tuple[int, ...], verbatim: Verbatim | None) -> np.ndarray:
    repeats = unpack_integers(packed, shape[0] * shape[1]).reshape(shape)
    sources = np.ones(shape, bool) if verbatim is None else ~verbatim.whole
    allowed = repeats == 0
    allowed[:, 1:] |= (repeats[:, 1:] == LEFT) & sources[:, :-1]
    allowed[1:] |= (repeats[1:] == ABOVE) & sources[:-1]
    check_stream(allowed.all(), "a pixel repeats one that is not there")
    return repeats.astype(np.uint8)


class _Observations:
    """The first two layers of a strip, read a group at a time."""

    def __init__(
        self, segment: SegmentDecoder, bodies: list[memoryview], strip: np.ndarray, space: Workspace
    ) -> None:
        self._segment, self._space, basis = segment, space, segment.basis
        step, verbatim, *preview = split_parts(bodies[Layer.PREVIEW], 4)
        check_stream(
            len(step) == 4 and 2.0**-10 <= struct.unpack("<f", step)[0] <= 2.0**40, "a step is out of range"
        )
        self._step: float = struct.unpack("<f", step)[0]
        self.verbatim = Verbatim.unpack(verbatim, strip.shape, strip.dtype) if verbatim else None
        self.groups: Groups = groups_of(
            strip.shape, basis.folds, self.verbatim.whole if self.verbatim else None
        )
        self.refined = len(bodies) > Layer.OBSERVATIONS and basis.shift > 0
        self._layers = [self._open(preview, basis.first, "preview")]
        if self.refined:
            self._layers.append(
                self._open(split_parts(bodies[Layer.OBSERVATIONS], 2), basis.count, "observations")
            )

    def _open(self, parts: list[memoryview], count: int, name: str) -> tuple[np.ndarray, Reader, np.ndarray]:
        (packed, words), shape = parts, (len(self.groups.blocks), count, 2)
        check_stream(len(packed) == math.prod(shape), "a strip's side bytes do not match its groups")
        sides = np.frombuffer(packed, np.uint8).reshape(shape).copy()
        check_stream(
            (sides[..., 1] % MAX_STYLES < len(self._segment.model.contexts.weights)).all(),
            "a style is unknown",
        )
        return sides, open_words(words, self._space, f"{name} words"), self._space.levels(count, name)

    def components(self, group: int) -> Components:
        """Groups have to be asked for in order."""
        basis, model, space = self._segment.basis, self._segment.model, self._space
        ends, preview = space.array("ends", (basis.count,), np.int64), self._layers[0][2]
        for coding, (sides, reader, levels) in zip(
            basis.codings(self.groups.blocks[group]), self._layers, strict=False
        ):
            code_levels(
                reader,
                *model.tables_for(coding),
                model.contexts,
                coding,
                sides[group],
                levels,
                preview,
                space.history,
                ends,
            )
        step = self._step * 2.0 ** (0 if self.refined else basis.shift)
        return rebuild_components(model, coding, step, sides[group], levels, space)

    def close(self) -> None:
        for _, reader, _ in self._layers:
            close_words(reader)
