"""What coding does to what people compute from a cube: RX, spectral-angle classes and a matched filter."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import spectral
from scipy.stats import spearmanr

from ...common.base.log import log
from ...common.cube.fields import numbers_of
from ...common.cube.nodata import is_measured
from ...common.cube.scene import Scene
from ...common.errors import InputError
from .target import Target

ANOMALY_SHARE = 0.01
DETECTION_DEVIATIONS = 3  # of the matched filter's score
_FIT_PIXELS = 4096  # from which the classes are found
_STEP_PIXELS = 1 << 14


@dataclass(frozen=True)
class Effect:
    """Against the same analysis of the original. NaN where the scene does not allow one."""

    rx_correlation: float  # Spearman's, of all pixels' scores
    anomalies_kept: float  # the share of the highest scores that are still among the highest
    classes_kept: float  # the share of pixels whose class is unchanged
    target_correlation: float  # Pearson's, of all pixels' scores in the matched filter
    targets_kept: float  # the share of its detections that it still makes


class Analyses:
    """They use the pixels that hold data, in the bands that vary and that `bbl` does not call bad."""

    def __init__(self, scene: Scene, classes: int, target: Target | None = None) -> None:
        cube = scene.cube
        valid = is_measured(cube, scene.nodata)
        # Bands that are mostly no-data would leave no pixel whole.
        counts = valid.sum(axis=(0, 1))
        self._bands = (counts > counts.max() / 2) & (
            np.array(numbers_of(scene.fields, "bbl", len(counts)) or 1) != 0
        )
        self._pixels = valid[:, :, self._bands].all(axis=2) & self._bands.any()
        spectra = self._spectra(cube)
        self._bands[self._bands] = (spectra != spectra[:1]).any(axis=0)
        spectra = self._spectra(cube)
        # With few pixels for each band, all of them are about as far from the mean.
        self._scores = _rx_scores(spectra) if len(spectra) > 2 * spectra.shape[1] > 0 else None
        if self._scores is None:
            log.warning(f"RX is left out: {len(spectra):,} pixels are too few for {spectra.shape[1]} bands")
        self._members = _class_means(spectra, classes) if spectra.shape[1] > 1 else None
        self._classes = None if self._members is None else self._classify(spectra)
        self._target = target and replace(target, spectrum=target.spectrum[self._bands])
        self._matches = _match_scores(spectra, self._target) if self._target else None
        if self._matches is not None and not self._matches.any():
            raise InputError("the target does not differ from the scene's mean in any band that is usable")

    def effect_on(self, rebuilt: np.ndarray) -> Effect:
        spectra = self._spectra(rebuilt)
        correlation = anomalies = classes = matching = detections = math.nan
        if self._scores is not None and np.ptp(scores := _rx_scores(spectra)):
            count = math.ceil(ANOMALY_SHARE * len(spectra))
            before, after = (np.argsort(each, kind="stable")[-count:] for each in (self._scores, scores))
            anomalies = len(np.intersect1d(before, after)) / count
            correlation = float(spearmanr(self._scores, scores).statistic)
        if self._classes is not None:
            classes = float((self._classify(spectra) == self._classes).mean())
        if self._target and self._matches is not None:
            matches, found = _match_scores(spectra, self._target), self._matches > DETECTION_DEVIATIONS
            matching = float(np.mean(matches * self._matches))
            detections = float(np.mean(matches[found] > DETECTION_DEVIATIONS)) if found.any() else math.nan
        return Effect(correlation, anomalies, classes, matching, detections)

    def _spectra(self, cube: np.ndarray) -> np.ndarray:
        return cube[self._pixels][:, self._bands]

    @np.errstate(invalid="ignore")  # a spectrum of zeros has no angle
    def _classify(self, spectra: np.ndarray) -> np.ndarray:
        angles = (spectral.spectral_angles(part[None], self._members)[0] for part in _parts(spectra))
        return np.concatenate([np.nan_to_num(each).argmin(axis=1) for each in angles])


def _parts(spectra: np.ndarray) -> Iterator[np.ndarray]:
    """As float64, since `spectral` computes in the samples' own type and would overflow."""
    return (spectra[at : at + _STEP_PIXELS].astype(np.float64) for at in range(0, len(spectra), _STEP_PIXELS))


def _background(spectra: np.ndarray) -> spectral.GaussianStats:
    """The cube's own, as a user without the original would have to take it."""
    mean = spectra.mean(axis=0, dtype=np.float64)
    covariance = sum((centred := part - mean).T @ centred for part in _parts(spectra)) / (len(spectra) - 1)
    # At a low rate there are fewer components than bands, and the covariance has no inverse.
    return spectral.GaussianStats(mean, covariance, inv_cov=np.linalg.pinv(covariance, 1e-11, True))


def _match_scores(spectra: np.ndarray, target: Target) -> np.ndarray:
    """The matched filter's, in their own deviations. All are 0 if it has nothing to go by."""
    spectra, wanted = spectra[:, (used := np.isfinite(target.spectrum))], target.spectrum[used]
    if len(spectra) < 2 or not used.any():
        return np.zeros(len(spectra))
    background = _background(spectra)
    # An absorption is written with either sign, and always dims the light.
    change = -np.abs(wanted) * background.mean if target.is_absorption else wanted - background.mean
    weights = background.inv_cov @ change
    scores = np.concatenate([(part - background.mean) @ weights for part in _parts(spectra)])
    return np.asarray(scores / (scores.std() or 1))


def _rx_scores(spectra: np.ndarray) -> np.ndarray:
    background = _background(spectra)
    return np.concatenate([spectral.rx(part, background) for part in _parts(spectra)])


def _class_means(spectra: np.ndarray, classes: int) -> np.ndarray:
    """k-means on spectra of unit length, between which distance follows angle."""
    lit = spectra[spectra.any(axis=1)]
    sample = lit[np.random.default_rng(0).permutation(len(lit))[:_FIT_PIXELS]].astype(np.float64)
    sample /= np.linalg.norm(sample, axis=1, keepdims=True)
    logger = logging.getLogger("spectral")
    level = logger.level
    logger.setLevel(logging.WARNING)  # it would tell of each iteration
    try:
        starts = sample[:classes]
        return np.asarray(spectral.kmeans(sample[None], len(starts), 20, start_clusters=starts)[1])
    finally:
        logger.setLevel(level)
