"""Rate control by itself: the search for a step, and the sharing of a scene's bytes among its segments."""

from types import SimpleNamespace

import numpy as np
import pytest

from cubelink.common.cube.scene import Scene
from cubelink.common.fidelity import Fidelity
from cubelink.onboard import Settings
from cubelink.onboard.encoder.layout import header_of
from cubelink.onboard.encoder.progress import Ledger, Progress
from cubelink.onboard.encoder.rate.allocation import Shares, target_of
from cubelink.onboard.encoder.rate.estimate import Estimate
from cubelink.onboard.encoder.rate.search import exponent_of, solve
from cubelink.onboard.encoder.rate.targets import DistortionTarget, RateTarget


def header(is_live=False, **fidelity):
    scene = Scene(np.broadcast_to(np.uint16(0), (16, 500, 100)))
    return header_of(scene, Settings(Fidelity.of(**fidelity)), b"", None, is_live)


SIZE, ERROR = RateTarget(0, 0, header(rate=1), Ledger()), DistortionTarget(0, 0)


def gaussian(variances):
    """An estimator of 8,000 pixels that meets the rate-distortion bound, and lists the steps tried."""

    def at(step, most=None):
        steps.append(step)
        level = step**2 / 12
        size = np.append(0, 500 * np.log2(np.maximum(variances / level, 1)).cumsum())
        error = 8000 * (variances.sum() - np.append(0, np.maximum(variances - level, 0).cumsum()))
        return Estimate(step, None, None, size, error, error, -error)

    steps = []
    return SimpleNamespace(at=at, steps=steps, finest_step=1 / 16)


@pytest.mark.parametrize("guess", [0.3, 30, 3000])
@pytest.mark.parametrize(("target", "aim"), [(SIZE, 5000), (SIZE, 200_000), (ERROR, 1e6), (ERROR, 1e9)])
def test_the_search_finds_the_step_from_any_guess(target, aim, guess):
    estimator = gaussian(1e6 * 0.7 ** np.arange(40))
    found = solve(estimator, target, aim, 0.01, guess)
    assert target.curve(found.estimate)[found.count] == pytest.approx(aim, rel=0.011)
    assert len(estimator.steps) <= 10


def test_a_size_out_of_reach_ends_at_the_finest_step():
    found = solve(gaussian(np.array([100.0, 10])), SIZE, 1e9, 0.01, 1)
    assert (found.step, found.count) == (1 / 16, 2)


def test_error_goes_as_the_square_of_a_fine_step():
    estimator = gaussian(np.full(5, 1e6))
    assert exponent_of(estimator, ERROR, solve(estimator, ERROR, 1e6, 0.01, 10)) == pytest.approx(2)


def test_a_segment_gets_its_floor_and_its_share_of_what_is_left():
    shares = Shares(100_000, np.array([1000, 1000, 3000]), np.array([5.0, 1, 3]), False)
    assert target_of(header(rate=1), shares, Progress(), 4, 0).most == pytest.approx(1000 + 95_000 * 5 / 9)
    progress = Progress((Ledger(total=60_000),), segment=1)
    assert target_of(header(rate=1), shares, progress, 4, 0).most == pytest.approx(1000 + 36_000 / 4)


def test_a_live_segment_makes_up_for_those_before_it():
    under, over = (
        target_of(header(True, rate=1), None, Progress((Ledger(total=spent),), 1, 8), 8, 0).most
        for spent in (20_000, 70_000)
    )
    assert 79_900 < under <= 80_000 and under - over == 50_000


def test_an_snr_allows_an_error_in_proportion_to_the_power():
    target = target_of(header(snr=30), None, Progress(), 16, 5e9)
    assert 0.93 * 5e6 < target.least < target.most <= 5e6 * (1 + 1e-9)
