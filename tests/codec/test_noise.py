"""Errors that go by each band's noise, or by weights."""

import numpy as np
import pytest

from cubelink.ground import decode
from cubelink.ground.facts import describe
from cubelink.onboard import encode

from .scenes import band_errors, light_of, rate_of, recorded

NOISE = np.tile([3, 6, 12, 40], 50)


@pytest.fixture(scope="module")
def raw(pines):
    return recorded(light_of(pines, 64, 80), NOISE)


@pytest.mark.parametrize("unit", [np.uint16(1), np.float32(1e-3)])
@pytest.mark.parametrize("share", [0.25, 0.5, 2])
def test_each_bands_error_is_within_its_true_noise(raw, share, unit):
    data = encode(raw * unit, within_noise=share)
    errors, facts = band_errors(raw * unit, decode(data)), describe(data)
    assert (errors / (share * NOISE * unit)).max() < 1.2
    assert np.median(errors / (min(share, 1) * NOISE * unit)) > 0.8
    assert facts["band_errors"] == pytest.approx(errors, rel=0.04)
    assert np.median(facts["noise"] / (NOISE * unit)) == pytest.approx(1, abs=0.1)


def test_constant_and_copied_bands_do_not_mislead_the_noise(raw):
    cube = raw.copy()
    cube[..., 4], cube[..., 8] = 700, cube[..., 7]
    errors = band_errors(cube, decode(encode(cube, within_noise=0.5)))
    assert errors[4] == 0
    assert errors[7:9] == pytest.approx([20, 20], rel=0.25)


def test_weights_by_noise_spare_the_quiet_bands(raw):
    plain = band_errors(raw, decode(encode(raw, rate=1)))
    data = encode(raw, rate=1, weights="noise")
    weighted = band_errors(raw, decode(data))
    assert 0.98 <= rate_of(data, raw) <= 1
    assert (weighted / NOISE).max() < 1.5 * np.median(weighted / NOISE)
    assert weighted[::4].mean() < 0.7 * plain[::4].mean()
    assert describe(data)["band_errors"] == pytest.approx(weighted, rel=0.04)


def test_errors_go_inversely_as_the_weights_given(pines):
    cube, weights = pines[:64, :64, 10:90:4], np.tile([1, 4], 10)
    weighted = band_errors(cube, decode(encode(cube, rate=4, weights=weights))) * weights
    assert weighted.max() < 1.7 * weighted.min()
