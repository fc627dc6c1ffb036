"""The degradation-aware corrections: each pulls a predicted cube towards one that explains the frame.

Cubes are (draws, 31, lines, samples) in the prior's white coordinates, so the pseudo-inverse moves a
spectrum along the prior's likely directions. With the paper's prior it is the paper's pseudo-inverse.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy.fft import dct
from torch import Tensor
from torch.nn import functional

from ..encodings import Encoding, light_per_value
from ..imaging.jpeg import BLOCK, Jpeg, as_stored
from .prior import Prior
from .schedule import SIGNAL, transition

_DOUBT = 1.1  # the error of a prediction, over that of a Gaussian one
_CORE = 0.85  # of a quantiser's interval: coefficients favour its middle
_DCT = torch.tensor(dct(np.eye(BLOCK), axis=0, norm="ortho"), dtype=torch.float32)


@dataclass(frozen=True)
class Degradation:
    """values = jpeg(encoding(response @ spectrum) + noise)."""

    response: np.ndarray  # (3, 31)
    encoding: Encoding
    noise: float  # of full scale
    jpeg: Jpeg | None = None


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
        self._dark = self._tensor(degradation.response @ prior.mean)[:, None, None]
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
    """

    churn = 8.0  # so that an early guess is soon forgotten; without a bound, a long walk runs away

    def __init__(
        self, values: np.ndarray, degradation: Degradation, prior: Prior, device: torch.device
    ) -> None:
        super().__init__(values, degradation, prior, device)
        jpeg = degradation.jpeg or Jpeg(np.zeros((3, BLOCK, BLOCK)), (1, 1), is_rgb=True)
        self._factors = (1, 1), jpeg.subsampling, jpeg.subsampling
        self._halves = self._tensor(_CORE * jpeg.tables / 255 / 2)
        self._to_planes, self._to_rgb = map(self._tensor, (jpeg.planes, np.linalg.inv(jpeg.planes)))
        self._noises = degradation.noise * np.linalg.norm(jpeg.planes, axis=1)
        # Each plane is corrected in turn, and drags along the later ones as far as the prior ties them.
        self._ties = np.linalg.qr((jpeg.planes @ self._camera).T).R.T
        self._observed = [
            self._tensor(as_stored(values @ row, factors))
            for row, factors in zip(jpeg.planes, self._factors, strict=True)
        ]
        self._ceiling = self._planes(np.where(values == 1, 1, np.inf))  # a clipped value is only a bound
        slopes = self._tensor((1 / light_per_value(degradation.encoding, values)).mean(axis=2))[None]
        self._slopes = [_blocks(_pooled(slopes, factors)).mean((-2, -1), True) for factors in self._factors]

    def correct(self, cubes: Tensor, time: int, earlier: int) -> Tensor:
        encoding, light = self._degradation.encoding, self._project(cubes)
        values = self._tensor(encoding.encode(light.cpu().numpy()))
        planes = mix(self._to_planes, values.minimum(self._ceiling))
        change = torch.zeros_like(planes)
        doubt = _DOUBT * math.sqrt(1 - SIGNAL[time])
        for plane in range(3):
            move = self._move(plane, planes[:, plane] + change[:, plane], doubt)
            change += (
                self._tensor(self._ties[:, plane] / self._ties[plane, plane])[:, None, None] * move[:, None]
            )
        corrected = encoding.decode((values + mix(self._to_rgb, change)).cpu().numpy())
        return cubes + mix(self._inverse, self._tensor(corrected) - light)

    def _move(self, plane: int, predicted: Tensor, doubt: float) -> Tensor:
        factors, basis = self._factors[plane], _DCT.to(self._device)
        misfit = self._observed[plane] - _pooled(predicted, factors)
        coefficients = basis @ _blocks(misfit) @ basis.T
        error = (doubt * self._ties[plane, plane] * self._slopes[plane]) ** 2 / math.prod(factors)
        variance = error + self._noises[plane] ** 2 / math.prod(factors)
        excess = coefficients - _mean_within(coefficients, variance.sqrt(), self._halves[plane])
        move = (basis.T @ (error / variance * excess) @ basis).transpose(2, 3).flatten(3).flatten(1, 2)
        move = move.repeat_interleave(factors[0], 1).repeat_interleave(factors[1], 2)
        return move[:, : predicted.shape[1], : predicted.shape[2]]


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
