"""One strip's samples to the bodies of its packets."""

import struct
from dataclasses import dataclass

import numpy as np

from ...common.codec.basis import Basis
from ...common.codec.coefficients import Levels, rebuild_components
from ...common.codec.masks import measure_errors, restore_nodata
from ...common.codec.model import Model
from ...common.codec.residual import place_fine_bits, samples_checksum
from ...common.codec.verbatim import Verbatim
from ...common.codec.words import Words
from ...common.codec.workspace import Workspace, workspace
from ...common.container.parts import join_parts
from ...common.cube.interleave import as_bits, empty_cube, interleave_of
from ...common.kernels.integers import pack_integers
from ...common.kernels.pixels import copy_repeats, find_repeats
from ...common.kernels.projection import BLOCK
from ...common.kernels.rans import MAX_STEPS
from ...common.kernels.rebuild import VALUE_UNIT, Components, synthesise
from ...common.kernels.residuals import write_residual
from .segment import Segment, Strip
from .transform import CachedTransform, ForwardTransform


@dataclass(frozen=True)
class Coded:
    bodies: list[bytes]  # by layer
    power: float = 0.0  # the summed squares of the valid samples, unless there is a residual
    error: float = 0.0  # and of their errors
    tally: tuple[float, float] = (0, 0)  # in steps of the grid: the energy outside the basis, and all error

    @property
    def size(self) -> int:
        return sum(map(len, self.bodies))


def preview_body(strip: Strip, step: float, sides: bytes, words: list[bytes]) -> bytes:
    return join_parts([struct.pack("<f", step), strip.nodata.packed if strip.nodata else b"", sides], words)


@dataclass(frozen=True)
class StripEncoder:
    segment: Segment
    model: Model
    basis: Basis
    styles: np.ndarray  # of each component
    preview_styles: np.ndarray
    rebuilds: bool = False  # to measure the error, where summing it as it arises would mislead
    recorder: CachedTransform | None = None  # of the segment's only strip, with this basis

    def encode(self, strip: Strip, step: float) -> Coded:
        basis, step = self.basis, float(np.float32(step))
        with workspace() as space:
            stages = self.model.projections(basis.kept)[0]
            observer = self.recorder or ForwardTransform(self.segment, strip, stages, basis.folds, space)
            kind = _Residual if basis.prediction else _Rebuilt if self.rebuilds else _Tally
            sink = kind(self, strip, observer, space)
            layers = self._encode_groups(observer, step, sink, space)
        bodies = [preview_body(strip, step, *layers[0])]
        bodies.append(join_parts([layers[1][0]], layers[1][1]) if basis.shift else b"")
        return sink.finish(bodies[: basis.layers])

    def _encode_groups(
        self, observer: ForwardTransform, step: float, sink: "_Tally", space: Workspace
    ) -> list[tuple[bytes, list[bytes]]]:
        """Gives the side bytes and the words of the preview, and of the other observations."""
        basis, levels = self.basis, Levels(self.styles, self.model, space)
        layers = (
            [Levels(self.preview_styles, self.model, space, "preview"), levels] if basis.shift else [levels]
        )
        sides: list[list[bytes]] = [[] for _ in layers]
        words = [Words() for _ in layers]
        for group, blocks in reversed(list(enumerate(observer.groups.blocks))):
            codings = basis.codings(blocks)
            observations, power, missed = observer.observe(group, basis)
            levels.quantise(codings[-1], step, observations)
            if basis.shift:
                layers[0].coarsen(codings[0], step, basis.shift, observations, levels)
            for layer, coding, own_sides, own_words in zip(layers, codings, sides, words, strict=True):
                own_words.prepend(layer.write(coding, layers[0]), space)
                own_sides.append(layer.sides.tobytes())
            sink.power, sink.missed = sink.power + power, sink.missed + missed
            sink.error += (
                levels.errors[:, 1].sum() + BLOCK * blocks * basis.count * (VALUE_UNIT * step) ** 2 / 12
            )
            if type(sink) is not _Tally:
                components = rebuild_components(
                    self.model, codings[-1], step, levels.sides, levels.values, space
                )
                sink.take(group, components)
        return [(b"".join(reversed(own)), coded.pieces()) for own, coded in zip(sides, words, strict=True)]


class _Tally:
    """The error as it arises: U and the basis are orthonormal, so only rounding and clipping go unseen."""

    def __init__(
        self, encoder: StripEncoder, strip: Strip, observer: ForwardTransform, space: Workspace
    ) -> None:
        self.segment, self.basis, self.model = encoder.segment, encoder.basis, encoder.model
        self.strip, self.observer, self.space = strip, observer, space
        self.power = self.missed = self.error = 0.0
        self.start()

    def start(self) -> None:
        pass

    @property
    def tally(self) -> tuple[float, float]:
        return self.missed, self.missed + self.error

    def take(self, group: int, components: Components) -> None:
        """Is given each group as the ground will rebuild it."""

    def finish(self, bodies: list[bytes]) -> Coded:
        rounding = self.strip.pixels * np.count_nonzero(self.basis.vectors.any(1)) / 12
        area = self.basis.grid.step**2
        return Coded(
            bodies, max(self.power, 0) * area, max(self.missed + self.error + rounding, 0) * area, self.tally
        )


class _Rebuilt(_Tally):
    def start(self) -> None:
        samples = self.strip.samples
        self.rebuilt = empty_cube(samples.shape, samples.dtype, interleave_of(samples))
        self.target = self.basis.grid.samples(self.rebuilt, True)
        self.places = self.observer.groups.places(self.rebuilt)

    def take(self, group: int, components: Components) -> None:
        bands = self.rebuilt.shape[2]
        synthesise(self.target, self.places[group], self.basis.inverse, components, self.space.tile(bands))

    def finish(self, bodies: list[bytes]) -> Coded:
        restore_nodata(self.rebuilt, self.segment.nodata, self.strip.nodata)
        errors = measure_errors(self.strip.samples, self.rebuilt, self.segment.nodata)
        return Coded(bodies, errors.power, errors.error, self.tally)


class _Residual(_Rebuilt):
    def start(self) -> None:
        assert self.basis.prediction
        samples, groups, header = self.strip.samples, self.observer.groups, self.segment.header
        self.bounds = self.basis.grid.bounds(header.fidelity, samples.shape[2])
        self.predictor, self.words = self.basis.prediction.predictor(self.bounds), Words()
        self.repeats = np.zeros(samples.shape[:2], np.uint8)
        find_repeats(as_bits(self.observer.filled), self.strip.absent, self.repeats)
        self.coded = groups.places(self.observer.filled, self.repeats)
        super().start()
        self.places = groups.places(self.rebuilt, self.repeats)
        # Narrow samples are sure to come back within their bounds, unless one lands on no-data.
        self.checks = samples.itemsize > 2 or (self.segment.nodata is not None and any(self.bounds))
        self.tiles = self.space.tiles(samples.shape[2], self.checks)

    def take(self, group: int, components: Components) -> None:
        writer = self.space.writer(len(self.bounds) * BLOCK * MAX_STEPS)
        source, base = (self.observer.samples, self.coded[group]), (self.basis.inverse, components)
        write_residual(
            writer,
            self.model.tables,
            self.predictor,
            *source,
            *base,
            self.tiles,
            self.target,
            self.places[group],
        )
        self.words.prepend(writer, self.space)

    def finish(self, bodies: list[bytes]) -> Coded:
        header = self.segment.header
        bounded = header.fidelity.mode == "max_error"
        checksum = b"" if bounded else samples_checksum(self.strip.samples, header.dtype)
        repeats = pack_integers(self.repeats) if self.repeats.any() else b""
        patches, fine = (
            self._complete(header.fidelity.values if bounded else (0.0,)) if self.checks else (b"", b"")
        )
        return Coded(
            [*bodies, join_parts([checksum, repeats, patches, fine], self.words.pieces())], tally=self.tally
        )

    def _complete(self, errors: tuple[float, ...]) -> tuple[bytes, bytes]:
        """Finish the rebuild as the ground will. Gives the samples still wrong, and the fine bits."""
        source, rebuilt, nodata = self.strip.samples, self.rebuilt, self.segment.nodata
        if self.repeats.any():
            copy_repeats(as_bits(rebuilt), self.repeats)
        fine = np.empty(7 * source.size if self.bounds.min() < 0 else 0, np.uint8)
        size = place_fine_bits(
            rebuilt,
            self.basis.grid,
            self.bounds,
            self.strip.nodata,
            self.segment.header.interleave,
            source,
            fine,
        )
        restore_nodata(rebuilt, nodata, self.strip.nodata)
        if min(errors) > 0 and measure_errors(source, rebuilt, nodata).largest <= min(errors):
            return b"", fine[:size].tobytes()
        wrong = as_bits(rebuilt) != as_bits(source)
        if any(errors):
            with np.errstate(invalid="ignore", over="ignore"):
                miss = np.abs(np.subtract(rebuilt, source, dtype=np.float64))
            wrong &= (miss > errors) | (np.array(errors) == 0)
        return Verbatim.of(source, wrong).packed if wrong.any() else b"", fine[:size].tobytes()
