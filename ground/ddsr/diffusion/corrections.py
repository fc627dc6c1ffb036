"""The degradation-aware corrections: each pulls a predicted cube towards one that explains the frame.

Cubes are (draws, components, lines, samples) in the prior's white coordinates, so the pseudo-inverse moves a
spectrum along the prior's likely directions. With the paper's prior it is the paper's pseudo-inverse.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy.fft import dct
from torch import Tensor
from torch.nn import functional

from ..encodings import LINEAR, Encoding, light_per_value
from ..imaging.footprints import Footprints
from ..imaging.jpeg import BLOCK, Jpeg, as_stored
from .prior import Prior
from .schedule import SIGNAL, transition

_DOUBT = 1.1  # the error of a prediction, over that of a Gaussian one
_CORE = 0.9  # of a quantiser's interval: coefficients favour its middle
_NOISE_REACH = 3.0  # deviations of the noise, within which a value lies of the frame's
_JPEG_REACH = 0.035  # of full scale, beyond that: more lets the colours of dark pixels stray, to no gain
_CUBE_ROUNDS = 3  # of back-projection: later steps make up for what they leave
_DCT = torch.tensor(dct(np.eye(BLOCK), axis=0, norm="ortho"), dtype=torch.float32)


@dataclass(frozen=True)
class Degradation:
    """values = jpeg(encoding(response @ spectrum + dark) + noise)."""

    response: np.ndarray  # (3, 31)
    encoding: Encoding
    noise: float  # of full scale
    jpeg: Jpeg | None = None
    dark: np.ndarray | float = 0.0  # (3,)


def mix(matrix: Tensor, cubes: Tensor) -> Tensor:
    """A matrix times the spectrum, or the colour, of each pixel."""
    return (matrix @ cubes.flatten(2)).unflatten(2, cubes.shape[2:])


class Simple:
    """Algorithm 1: the part of the cube that the camera sees is replaced by the frame."""

    churn = 1.0

    def __init__(
        self, values: np.ndarray, degradation: Degradation, prior: Prior, device: torch.device
    ) -> None:
        self._degradation, self._device = degradation, device
        self._camera = degradation.response @ prior.basis
        self._forward, self._inverse = map(self._tensor, (self._camera, np.linalg.pinv(self._camera)))
        self._dark = self._tensor(degradation.response @ prior.mean + degradation.dark)[:, None, None]
        self._light = self._planes(degradation.encoding.decode(values))

    def correct(self, cubes: Tensor, time: int, earlier: int) -> Tensor:
        return cubes + mix(self._inverse, self._light - self._project(cubes))

    def step(self, noisy: Tensor, corrected: Tensor, noise: Tensor, time: int, earlier: int) -> Tensor:
        """x at the earlier time (equation 3)."""
        of_corrected, of_noisy, deviation = transition(time, earlier, self.churn)
        return of_corrected * corrected + of_noisy * noisy + deviation * noise

    def _project(self, cubes: Tensor) -> Tensor:
        return mix(self._forward, cubes) + self._dark

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(np.ascontiguousarray(array), dtype=torch.float32, device=self._device)

    def _planes(self, image: np.ndarray) -> Tensor:
        return self._tensor(np.moveaxis(image, -1, -3))


class NoiseRelated(Simple):
    """Equations 10 to 12, with an omega for each singular direction of the camera."""

    def __init__(
        self, values: np.ndarray, degradation: Degradation, prior: Prior, device: torch.device
    ) -> None:
        super().__init__(values, degradation, prior, device)
        self._colours, self._gains, self._directions = np.linalg.svd(self._camera, full_matrices=False)
        self._noise = degradation.noise * math.sqrt(
            np.mean(light_per_value(degradation.encoding, values) ** 2)
        )

    def weights(self, time: int, earlier: int) -> tuple[np.ndarray, np.ndarray]:
        """Lambda and kappa."""
        weight, _, deviation = transition(time, earlier)
        if not self._noise:
            return np.ones(3), np.zeros(3)
        bias = weight * self._noise / self._gains
        return np.minimum(deviation / bias, 1), (bias / np.maximum(deviation, bias)) ** 2

    def correct(self, cubes: Tensor, time: int, earlier: int) -> Tensor:
        inverse = self._directions.T * (self.weights(time, earlier)[0] / self._gains) @ self._colours.T
        return cubes + mix(self._tensor(inverse), self._light - self._degrade(self._project(cubes)))

    def step(self, noisy: Tensor, corrected: Tensor, noise: Tensor, time: int, earlier: int) -> Tensor:
        """Equation 11: the fresh noise makes room for that which the frame has brought in."""
        lost = self._directions.T * (1 - np.sqrt(1 - self.weights(time, earlier)[1]))
        noise = noise - mix(self._tensor(lost @ self._directions), noise)
        return super().step(noisy, corrected, noise, time, earlier)

    def _degrade(self, light: Tensor) -> Tensor:
        return light


class JpegRelated(NoiseRelated):
    """Equation 15. Lambda weights the whole residual, as in equation 10: the paper misprints it."""

    def _degrade(self, light: Tensor) -> Tensor:
        encoding, jpeg = self._degradation.encoding, self._degradation.jpeg
        if jpeg is None:
            return light
        images = encoding.encode(light.permute(0, 2, 3, 1).cpu().numpy())
        return self._planes(encoding.decode(np.stack([jpeg.recode(image) for image in images])))


class Posterior(Simple):
    """The mean of the prediction, taken as Gaussian, given the interval that holds each JPEG coefficient.

    Equation 15 moves a coefficient by whole quantiser steps, which leaves noise for many samples to
    average away. Without JPEG the intervals are points, and this is a Wiener filter.

    The intervals bind values, and the prior is of light. Through a curve the step from one to the other
    holds only near the frame: a little negative light is a value far below 0, whose misfit in luma would be
    added to the other channels and raised to the curve's power, again at every step. So each step starts and
    ends in a trust region: the camera's range, and with a curve the frame's value give or take its errors.
    """

    churn = 8.0  # so that an early guess is soon forgotten

    def __init__(
        self, values: np.ndarray, degradation: Degradation, prior: Prior, device: torch.device
    ) -> None:
        super().__init__(values, degradation, prior, device)
        jpeg = degradation.jpeg or Jpeg(np.zeros((3, BLOCK, BLOCK)), (1, 1), is_rgb=True)
        self._factors = (1, 1), jpeg.subsampling, jpeg.subsampling
        self._halves = self._tensor(_CORE * jpeg.tables / 255 / 2)
        self._to_planes, self._to_rgb = map(self._tensor, (jpeg.planes, np.linalg.inv(jpeg.planes)))
        self._noises = degradation.noise * np.linalg.norm(jpeg.planes, axis=1)
        self._observed = [
            self._tensor(as_stored(values @ row, factors))
            for row, factors in zip(jpeg.planes, self._factors, strict=True)
        ]
        reach = _NOISE_REACH * degradation.noise + (_JPEG_REACH if degradation.jpeg else 0)
        reach = math.inf if degradation.encoding == LINEAR else reach
        self._least = self._planes(np.where(values < 0, values - reach, np.maximum(values - reach, 0)))
        self._most = self._planes(np.where(values > 1, values + reach, np.minimum(values + reach, 1)))
        self._is_clipped = self._planes(values == 1)
        # Each plane is corrected in turn, and drags along the later ones as far as the prior ties them.
        ties = np.linalg.qr((jpeg.planes @ self._camera).T).R.T
        self._drags = [self._tensor(ties[:, plane] / ties[plane, plane])[:, None, None] for plane in range(3)]
        slopes = self._tensor(1 / light_per_value(degradation.encoding, values.mean(axis=2)))[None]
        self._variances = [
            (ties[plane, plane] * _blocks(_pooled(slopes, factors)).mean((-2, -1), True)) ** 2
            for plane, factors in enumerate(self._factors)
        ]

    def correct(self, cubes: Tensor, time: int, earlier: int) -> Tensor:
        encoding, light = self._degradation.encoding, self._project(cubes)
        planes = mix(self._to_planes, encoding.encode(light).clamp(self._least, self._most))
        doubt = _DOUBT**2 * (1 - SIGNAL[time])
        for plane, drag in enumerate(self._drags):
            planes.addcmul_(drag, self._move(plane, planes[:, plane], doubt)[:, None])
        corrected = encoding.decode(mix(self._to_rgb, planes).clamp(self._least, self._most))
        corrected += (light - 1).relu() * self._is_clipped  # a clipped value is only a bound
        return cubes + mix(self._inverse, corrected - light)

    def _move(self, plane: int, predicted: Tensor, doubt: float) -> Tensor:
        factors, basis = self._factors[plane], _DCT.to(self._device)
        misfit = self._observed[plane] - _pooled(predicted, factors)
        coefficients = basis @ _blocks(misfit) @ basis.T
        error = doubt * self._variances[plane] / math.prod(factors)
        variance = error + self._noises[plane] ** 2 / math.prod(factors)
        excess = coefficients - _mean_within(coefficients, variance.sqrt(), self._halves[plane])
        move = (basis.T @ (error / variance * excess) @ basis).transpose(2, 3).flatten(3).flatten(1, 2)
        move = move.repeat_interleave(factors[0], 1).repeat_interleave(factors[1], 2)
        return move[:, : predicted.shape[1], : predicted.shape[2]]


class CubeRelated:
    """A coarser cube as a second measurement: a prediction is moved until it averages back to that."""

    def __init__(self, footprints: Footprints, components: np.ndarray) -> None:
        self._footprints, self._components = footprints, components.astype(np.float32)

    def __call__(self, cubes: Tensor) -> Tensor:
        """The cubes may start earlier than the frame, with its JPEG's first blocks."""
        lines, samples = np.subtract(cubes.shape[2:], self._footprints.covered.shape).tolist()
        fine = cubes[:, :, lines:, samples:].flatten(0, 1).permute(1, 2, 0).cpu().numpy()
        misfit = np.tile(self._components, len(cubes)) - self._footprints.average(fine)
        move = torch.from_numpy(self._footprints.back_project(misfit, _CUBE_ROUNDS)).to(cubes.device)
        return cubes + functional.pad(move.permute(2, 0, 1), (samples, 0, lines, 0)).unflatten(
            0, cubes.shape[:2]
        )


def _pooled(planes: Tensor, factors: tuple[int, int]) -> Tensor:
    return functional.avg_pool2d(planes, factors, ceil_mode=True)


def _blocks(planes: Tensor) -> Tensor:
    """(draws, rows, columns, 8, 8). Edges are repeated, as an encoder does."""
    padded = functional.pad(planes, (0, -planes.shape[2] % BLOCK, 0, -planes.shape[1] % BLOCK), "replicate")
    return padded.unfold(1, BLOCK, BLOCK).unfold(2, BLOCK, BLOCK)


def _mean_within(mean: Tensor, deviation: Tensor, half: Tensor) -> Tensor:
    """The mean of a Gaussian that is cut off at plus and minus `half`."""
    near, far = (mean.abs() - half) / deviation, (mean.abs() + half) / deviation
    near = near.clamp(min=-8)  # beyond which nothing is cut off, and erfcx would overflow
    ratio = torch.exp((near - far) * (near + far) / 2)
    tails = torch.special.erfcx(near / math.sqrt(2)) - ratio * torch.special.erfcx(far / math.sqrt(2))
    inner = mean.abs() - deviation * math.sqrt(2 / math.pi) * (1 - ratio) / tails.clamp(min=1e-12)
    return mean.sign() * inner.clamp(min=0).minimum(half)


CORRECTIONS = {"posterior": Posterior, "simple": Simple, "noise": NoiseRelated, "jpeg": JpegRelated}
