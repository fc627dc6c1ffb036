"""A sensor's pattern for its model, found by the encoder's own estimate in lines from all of its cubes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..common.base.threads import Workers
from ..common.codec.blocks import SIDE
from ..common.codec.grid import Grid
from ..common.codec.model import MAX_BYTES, Model, SensorPattern, shipped_model
from ..common.codec.pattern import Stage
from ..common.container.models import DEFAULT
from ..common.cube.scene import Scene
from ..ground.training.dataset import Region
from ..onboard import Settings
from ..onboard.encoder.detector.choice import choose_detector
from ..onboard.encoder.detector.correction import Correction
from ..onboard.encoder.klt import one_blas_thread
from ..onboard.encoder.layout import header_of
from ..onboard.encoder.segment import Segment, spread

_LINES = 512  # that a pattern is estimated from, in runs of a block's
_MOST_VALUES = 1 << 26  # of those lines, which bounds memory
_MOST_BYTES = MAX_BYTES * 7 // 8  # which leaves a model room for U and its tables
_ONE_FINE_STAGE = Settings(
    effort="best", threads=1, layers=(32,)
)  # a preview with room for the whole pattern


@dataclass(frozen=True)
class FoundPattern:
    stage: Stage
    grid: Grid
    correction: Correction

    def kept_in(self, model: Model) -> Model:
        _, bands, samples = self.stage.levels.shape
        return replace(model, pattern=SensorPattern(samples, bands, self.stage.pack(model.tables)))

    def to_light(self, counts: np.ndarray, samples: range) -> np.ndarray:
        """As the encoder will have it."""
        light = np.ascontiguousarray(self.grid.place(counts), np.float32)
        self.correction.apply(light.reshape(-1, light.shape[2]), np.tile(samples, len(light)))
        return light


def find_pattern(regions: Sequence[Region]) -> FoundPattern | None:
    """None unless the regions, which have whole lines, can be of one detector and its pattern pays."""
    scenes = [region.scene for region in regions]
    if len({(own.cube.shape[1:], own.cube.dtype, str(own.nodata)) for own in scenes}) > 1:
        return None
    scene, model = Scene(_some_lines(regions), nodata=scenes[0].nodata), shipped_model(DEFAULT)
    header = header_of(scene, _ONE_FINE_STAGE, model.hash, None, False)
    with Workers(1) as workers, one_blas_thread():
        segment = Segment(scene.cube, None, header, _ONE_FINE_STAGE, workers)
        chosen = choose_detector(segment, 0, model, None) if segment.present else None
    if chosen is None or len(body := chosen[0].bodies[0]) > _MOST_BYTES:
        return None
    return FoundPattern(Stage.unpack(body, *header.shape[1:], model.tables), segment.grid, chosen[1])


def _some_lines(regions: Sequence[Region]) -> np.ndarray:
    _, samples, bands = regions[0].scene.cube.shape
    ends = np.cumsum([-(-len(region.lines) // SIDE) for region in regions])
    count, runs = min(_LINES // SIDE, max(_MOST_VALUES // (SIDE * samples * bands), 1), ends[-1]), []
    for run in spread(count, ends[-1]):
        at = int(np.searchsorted(ends, run, "right"))
        first = regions[at].lines[::SIDE][run - ends[at]]
        runs.append(np.asarray(regions[at].scene.cube[first : min(first + SIDE, regions[at].lines.stop)]))
    return np.concatenate(runs)
