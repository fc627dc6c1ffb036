"""Where a cube's errors lie, gathered in bounded memory while it is compared."""

import math
from dataclasses import dataclass

import numpy as np

WORST = 10  # pixels
ANGLE_EDGES = np.geomspace(1e-6, 180, 166)  # degrees, 20 bins to a decade
_MAX_SIDE = 640  # cells of a map


@dataclass(frozen=True)
class Pixel:
    line: int
    sample: int
    rmse: float  # over its bands
    angle: float  # degrees
    original: np.ndarray  # NaN where there is no data
    error: np.ndarray


class ErrorMap:
    """A cell of a large scene's maps has the largest value of its pixels, so that none is hidden."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self.steps = -(-shape[0] // _MAX_SIDE), -(-shape[1] // _MAX_SIDE)
        cells = -(-shape[0] // self.steps[0]), -(-shape[1] // self.steps[1])
        self.rmse, self.angles = np.full(cells, math.nan), np.full(cells, math.nan)
        self.lost = np.zeros(cells, bool)  # where only the original holds data
        self.angle_counts = np.zeros(len(ANGLE_EDGES) - 1, np.int64)
        self.worst: list[Pixel] = []

    def add(
        self,
        line: int,
        valid: np.ndarray,
        signal: np.ndarray,
        error: np.ndarray,
        angles: np.ndarray,
        lost: np.ndarray,
    ) -> None:
        """The lines from `line` on, with a row for each pixel. The angles are in radians, or NaN."""
        samples, degrees = self.shape[1], np.degrees(angles)
        rmse = np.sqrt(np.vecdot(error, error) / valid.sum(axis=1))
        rows = (line + np.arange(len(rmse) // samples)) // self.steps[0]
        for cells, values in ((self.rmse, rmse), (self.angles, degrees), (self.lost, lost)):
            pooled = np.fmax.reduceat(values.reshape(-1, samples), range(0, samples, self.steps[1]), axis=1)
            np.fmax.at(cells, rows, pooled)
        self.angle_counts += np.histogram(degrees[degrees > 0].clip(ANGLE_EDGES[0]), ANGLE_EDGES)[0]
        (worse,) = np.nonzero(rmse > (self.worst[-1].rmse if len(self.worst) == WORST else 0))
        for at in worse[np.argsort(-rmse[worse], kind="stable")[:WORST]].tolist():
            spectra = (np.where(valid[at], values[at], math.nan) for values in (signal, error))
            self.worst.append(Pixel(line + at // samples, at % samples, rmse[at], degrees[at], *spectra))
        self.worst = sorted(self.worst, key=lambda pixel: -pixel.rmse)[:WORST]
