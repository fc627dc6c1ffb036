"""A coded segment, as the bodies of its packets."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...common.container.packets import Key, Kind
from ...common.container.segment_header import SegmentHeader, pack_figures
from .progress import Progress
from .strip import CodedStrip, StripEncoder
from .transform import CachedTransform, ForwardTransform

_USUAL_PLAIN_LAYERS = 2  # before a residual, unless others are asked for
_STRIP_BYTES = 130  # of a layer's sizes and the coder's states
_HEADER_BYTES = 90  # of a segment's
_FIGURE_BYTES = 0.55  # for a band, in a row of the segment's figures
_MEAN_BYTES = 1.3  # for a band


def count_layers(transform: ForwardTransform, observed: int, has_residual: bool) -> int:
    """A layer that adds nothing still has its packets, so that each layer has one rate in all segments."""
    header, detector = transform.segment.header, transform.fit.detector
    layers = max(observed, len(header.rates) or _USUAL_PLAIN_LAYERS) + 1 if has_residual else observed
    return max(layers, detector.layers if detector else 0)


def _patterns(transform: ForwardTransform, index: int) -> dict[Key, bytes]:
    detector = transform.fit.detector
    bodies = detector.bodies if detector and detector.origin == index else []
    return {Key(layer, index, Kind.PATTERN): body for layer, body in enumerate(bodies)}


def overheads(transform: ForwardTransform | CachedTransform, index: int, layers: int) -> dict[Key, int]:
    """About the size of each body without its levels and components."""
    saturated = [own.verbatim for own in transform.exact] if isinstance(transform, CachedTransform) else []
    forward = transform.transform if isinstance(transform, CachedTransform) else transform
    segment, sizes = forward.segment, {key: len(body) for key, body in _patterns(forward, index).items()}
    for layer in range(layers):
        sizes[Key(layer, index, Kind.BASIS)] = 0
        sizes |= {Key(layer, index, Kind.STRIP, at): _STRIP_BYTES for at in range(len(segment.strips))}
    rows = 1 + (layers if segment.header.rates else 1)
    sizes[Key(0, index, Kind.BASIS)] = round(
        _HEADER_BYTES + segment.bands * (_MEAN_BYTES + rows * _FIGURE_BYTES)
    )
    lists = [own for own in [*saturated, *(strip.nodata for strip in segment.strips)] if own]
    masks = sum(len(strip.packed_mask) for strip in segment.strips)
    sizes[Key(0, index, Kind.STRIP)] += masks + sum(len(own.packed) for own in lists)
    return sizes


@dataclass(frozen=True)
class CodedSegment:
    encoder: StripEncoder
    strips: list[CodedStrip]
    progress: Progress  # before it

    @cached_property
    def errors(self) -> np.ndarray:
        """(body, band), as a strip's."""
        return np.asarray(sum(strip.errors for strip in self.strips))

    @property
    def error(self) -> float:
        return float(self.errors[-1].sum())

    @cached_property
    def sizes(self) -> dict[Key, int]:
        return {key: len(body) for key, body in self.bodies.items()}

    @cached_property
    def bodies(self) -> dict[Key, bytes]:
        encoder, index, header = self.encoder, self.progress.segment, self._header()
        first, *later = encoder.basis.packed
        bases = [
            header.before(first),
            *later,
            *([encoder.residual.prediction.packed] if encoder.residual else []),
        ]
        bodies = _patterns(encoder.observations.transform, index)
        for kind, strip, own in [
            (Kind.BASIS, 0, bases),
            *((Kind.STRIP, *pair) for pair in enumerate(one.bodies for one in self.strips)),
        ]:
            observed = len(encoder.basis.layers)
            own = [*own[:observed], *[b""] * (header.layers - len(own)), *own[observed:]]
            bodies |= {Key(layer, index, kind, strip): body for layer, body in enumerate(own)}
        return bodies

    def _header(self) -> SegmentHeader:
        encoder, progress, observations = self.encoder, self.progress, self.encoder.observations
        segment, detector = observations.transform.segment, observations.transform.fit.detector
        observed = len(encoder.basis.layers)
        layers = count_layers(observations.transform, observed, bool(encoder.residual))
        errors: list[np.ndarray | None] = [
            None if at in encoder.unknown else own for at, own in enumerate(self.errors)
        ]
        errors[observed:observed] = [errors[observed - 1]] * (layers - len(errors))
        if observed == 1 and detector and detector.layers > 1:  # it was measured with the whole pattern
            errors[0] = None
        saturated = [own.saturated for own in observations.exact if own.saturated]
        tags = (progress.scene_id, progress.previous_tag)
        scene_id, previous_tag = (own.to_bytes(4, "little") if progress.segment else b"" for own in tags)
        return SegmentHeader(
            layers=layers,
            has_residual=bool(encoder.residual),
            power=observations.power,
            errors=tuple(None if own is None else float(own.sum()) for own in errors),
            lines=len(segment.lines),
            band_figures=self._figures(errors),
            scene_id=scene_id,
            previous_tag=previous_tag,
            pattern=detector.origin if detector else None,
            pattern_layers=detector.layers if detector else 0,
            masked=segment.present - segment.pixels,
            saturated=sum(own.count for own in saturated),
            saturation=min((float(own.values.min()) for own in saturated), default=None),
        )

    def _figures(self, errors: list[np.ndarray | None]) -> bytes:
        """The smallest coding of a segment has none, and layers that were not asked for have no errors."""
        transform = self.encoder.observations.transform
        segment = transform.segment
        if not segment.pixels or not (self.encoder.basis.count or self.encoder.residual):
            return b""
        stated = [
            own if at < len(segment.header.rates) or at + 1 == len(errors) else None
            for at, own in enumerate(errors)
        ]
        rms = [None if own is None else np.sqrt(own.clip(0) / segment.samples_by_band) for own in stated]
        return pack_figures(transform.fit.noise * segment.grid.step, rms)
