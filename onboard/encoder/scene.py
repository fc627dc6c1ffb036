"""A scene's segments, one after another, as packets."""

import math
from collections.abc import Iterator

import msgpack
import msgspec
import numpy as np

from ...common.base.hashing import checksum
from ...common.base.threads import Workers
from ...common.codec.model import load_model, shipped_model
from ...common.codec.workspace import workspace
from ...common.container.extent import End
from ...common.container.models import DEFAULT, RAW_BANDS, shipped_names
from ...common.container.packets import MARGINS_KEY, MODEL_KEY, SCENE_KEY, Packet
from ...common.container.segment_header import MODEL_PATTERN
from ...common.cube.nodata import is_measured
from ...common.cube.scene import Scene
from ...common.cube.validity import for_coding
from ...common.fidelity import Mode
from ..settings import Settings
from .base import code_with_residual
from .coded import CodedSegment
from .detector.choice import Detector
from .fit import Fit, fit_segment
from .klt import one_blas_thread
from .layout import check_scene, header_of
from .modes import code_segment
from .progress import Progress
from .rate.allocation import Shares, bytes_for, refusal, survey
from .segment import Segment, spread
from .transform import ForwardTransform

_KEPT_FITS = 12  # of the first segments, from the survey
_POWER_LINES = 8  # from which a scene's power is guessed


class SceneEncoder:
    """A live scene's cube need only have a shape and a type. Its lines come as they are recorded.

    `most_lines` bounds a segment. From a `state`, another process goes on with the very same packets.
    """

    def __init__(
        self,
        scene: Scene,
        settings: Settings,
        most_lines: int | None = None,
        state: bytes | None = None,
        is_live: bool = True,
    ) -> None:
        check_scene(scene, settings)
        scene = for_coding(scene, settings.fidelity.mode == Mode.LOSSLESS)
        name = RAW_BANDS if settings.fidelity.mode == Mode.SAMPLING_RATE else DEFAULT
        self._scene, self._settings = scene, settings
        self._model = model = load_model(settings.model) if settings.model else shipped_model(name)
        self.header = header = header_of(scene, settings, model.hash, most_lines, is_live)
        self._first = {SCENE_KEY: header.pack()}
        if model.hash not in shipped_names():
            self._first[MODEL_KEY] = model.packed
        if header.has_margins:
            self._first[MARGINS_KEY] = msgpack.packb([scene.before, scene.after])
        sizes = {key: len(body) for key, body in self._first.items()}
        self.progress = Progress.unpack(state) if state else Progress().with_bodies(sizes)
        self._known = Detector.of_model(model, header.shape)
        if (origin := self.progress.pattern_origin) not in (None, MODEL_PATTERN):
            self._known = Detector.unpack(
                origin or 0, list(self.progress.pattern_bodies), header.shape, model
            )
        self._shares: Shares | None = None
        self._fits: dict[int, tuple[Detector | None, Fit]] = {}  # each with the pattern that was known
        self._is_lossless = False

    @property
    def state(self) -> bytes:
        return self.progress.pack()

    def code(self, lines: np.ndarray) -> list[Packet]:
        """The next segment's packets, after the scene's own if it is the first. A short one is the last.

        lines → pattern and KLT → y = Ux, kept → step and layers → levels → rANS → packets
        """
        with Workers(self._settings.threads) as workers, workspace() as space, one_blas_thread():
            transform = self._transform(lines, self.progress.segment, self._known, workers)
            if self._is_lossless:
                return self._packets(code_with_residual(transform, self.progress, space))
            return self._packets(code_segment(transform, self._shares, self.progress, space))

    def end(self) -> list[Packet]:
        progress = self.progress
        return (
            [End(progress.lines).packet(progress.scene_id)]
            if 0 < progress.lines < self.header.shape[0]
            else []
        )

    def _transform(
        self, lines: np.ndarray, index: int, known: Detector | None, workers: Workers
    ) -> ForwardTransform:
        start, mask = self.header.tiling.segment_lines(index).start, self._scene.mask
        segment = Segment(
            lines,
            None if mask is None else mask[start : start + len(lines)],
            self.header,
            self._settings,
            workers,
        )
        known_then, fit = self._fits.pop(index, (None, None))
        if fit is None or known_then is not known:
            fit = fit_segment(segment, index, self._model, known)
        return ForwardTransform(segment, fit, self._model)

    def _packets(self, coded: CodedSegment) -> list[Packet]:
        before, header, transform = self.progress, self.header, coded.encoder.observations.transform
        after, lines = before.with_bodies(coded.sizes), before.lines + len(transform.segment.lines)
        size, counted = after.ledgers[-1].size(header), lines if header.is_live else header.shape[0]
        is_late = header.is_live and before.segment > 0  # later segments make up for it
        if header.fidelity.mode == Mode.RATE and size > bytes_for(header, counted) and not is_late:
            raise refusal(header, counted, size)
        first, keys = {} if before.segment else self._first, sorted(coded.bodies)
        tag = (
            checksum(
                self._first[SCENE_KEY], first.get(MARGINS_KEY, b""), *map(coded.bodies.__getitem__, keys)
            )
            or 1
        )
        self._known = detector = transform.fit.detector or self._known
        self.progress = msgspec.structs.replace(
            after,
            segment=before.segment + 1,
            lines=lines,
            error=before.error + coded.error,
            scene_id=before.scene_id or tag,
            previous_tag=tag,
            pattern_origin=detector.origin if detector else None,
            pattern_bodies=tuple(detector.bodies[: detector.layers]) if detector else (),
        )
        packets = [Packet(key, body, 0 if key == MODEL_KEY else tag) for key, body in first.items()]
        return packets + [Packet(key, coded.bodies[key], tag) for key in keys]

    def survey(self) -> None:
        """Look at every segment first, so that all get one step. A rate that is too small is refused here."""
        header = self.header
        if header.fidelity.mode not in (Mode.RATE, Mode.SNR) or header.tiling.segments < 2:
            return
        is_rate, total = header.fidelity.mode == Mode.RATE, bytes_for(header, header.shape[0])
        with Workers(self._settings.threads) as workers, one_blas_thread():
            power = 0 if is_rate else self._guess_power()
            self._shares = shares = survey(header, self.progress, self._transforms(workers, True), power)
            if is_rate and (smallest := self.progress.ledgers[-1].size(header) + shares.floors.sum()) > total:
                raise refusal(header, header.shape[0], smallest)
            self._is_lossless = is_rate and shares.is_near_lossless and self._fits_losslessly(workers, total)

    def _transforms(self, workers: Workers, keeps: bool) -> Iterator[ForwardTransform]:
        known = self._known
        for index in range(self.header.tiling.segments):
            transform = self._transform(self.lines_of(index), index, known, workers)
            if keeps and index < _KEPT_FITS:
                self._fits[index] = known, transform.fit
            known = transform.fit.detector or known
            yield transform
            del transform

    def lines_of(self, index: int) -> np.ndarray:
        lines = self.header.tiling.segment_lines(index)
        return self._scene.cube[lines.start : lines.stop]

    def _guess_power(self) -> float:
        count, cube = self.header.shape[0], self._scene.cube
        lines = np.concatenate([cube[at : at + 1] for at in spread(min(_POWER_LINES, count), count)])
        values = lines[is_measured(lines, self.header.nodata)].astype(np.float64)
        return float(values @ values * count / len(lines)) or math.ulp(0)

    def _fits_losslessly(self, workers: Workers, total: int) -> bool:
        progress = self.progress
        for transform in self._transforms(workers, False):
            with workspace() as space:
                progress = progress.with_bodies(code_with_residual(transform, progress, space).sizes)
            lines = progress.lines + len(transform.segment.lines)
            progress = msgspec.structs.replace(progress, segment=progress.segment + 1, lines=lines)
            if progress.ledgers[-1].size(self.header) > total:
                return False
        return True
