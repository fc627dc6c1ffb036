"""With a Gaussian prior the posterior is known exactly."""

import numpy as np
import pytest
import torch
from scipy.stats import truncnorm

from cubelink.ground.ddsr.diffusion.corrections import CORRECTIONS, Degradation, _mean_within
from cubelink.ground.ddsr.diffusion.network import gaussian_denoiser
from cubelink.ground.ddsr.diffusion.prior import Prior
from cubelink.ground.ddsr.diffusion.sampler import mirrored_noises, sample
from cubelink.ground.ddsr.diffusion.schedule import SIGNAL, timesteps, transition
from cubelink.ground.ddsr.encodings import LINEAR

CPU = torch.device("cpu")
BANDS = np.arange(31)
MEAN, COVARIANCE = np.full(31, 0.5), 0.01 * np.exp(-np.abs(BANDS[:, None] - BANDS) / 12)
PRIOR = Prior.of(MEAN, COVARIANCE)


def scene(response, noise):
    """Spectra of the prior, their frame, and the mean and covariance of their posterior."""
    random = np.random.default_rng(1)
    truth = random.multivariate_normal(MEAN, COVARIANCE, (32, 32))
    values = truth @ response.T + noise * random.normal(size=(32, 32, 3))
    seen = response @ COVARIANCE
    gain = np.linalg.solve(seen @ response.T + noise**2 * np.eye(3), seen)
    return truth, values, MEAN + (values - response @ MEAN) @ gain, COVARIANCE - seen.T @ gain


def drawn(sampler, values, degradation, steps, **options):
    correction = CORRECTIONS[sampler](values, degradation, PRIOR, CPU)
    noises = mirrored_noises(0, 0, 31, *map(range, values.shape[:2]), CPU)
    white = sample(gaussian_denoiser, correction, noises, timesteps(steps), **options)
    return white.permute(0, 2, 3, 1).numpy() @ PRIOR.basis.T + MEAN


def test_the_schedule_is_the_papers():
    betas = 1 - SIGNAL[1:] / SIGNAL[:-1]
    np.testing.assert_allclose(betas, np.linspace(1e-4, 1e-2, 1000))
    assert timesteps(1000) == [*range(1000, -1, -1)]
    assert all(len(set(timesteps(count))) == count + 1 for count in range(2, 1000))
    assert transition(1, 0) == pytest.approx((1, 0, 0))
    assert transition(500, 499)[2] ** 2 == pytest.approx((1 - SIGNAL[499]) / (1 - SIGNAL[500]) * betas[499])


@pytest.mark.parametrize("churn", [1, 8])
def test_a_step_keeps_the_law_of_equation_2(churn):
    of_clean, of_noisy, deviation = transition(300, 280, churn)
    assert of_clean + of_noisy * SIGNAL[300] ** 0.5 == pytest.approx(SIGNAL[280] ** 0.5)
    assert of_noisy**2 * (1 - SIGNAL[300]) + deviation**2 == pytest.approx(1 - SIGNAL[280])


@pytest.mark.parametrize("sampler", CORRECTIONS)
def test_a_clean_frame_gives_the_exact_mean(sampler, cie):
    _, values, mean, _ = scene(cie, 0)
    samples = drawn(sampler, values, Degradation(cie, LINEAR, 0), 12)
    np.testing.assert_allclose(samples.mean(axis=0), mean, atol=1e-4)
    np.testing.assert_allclose(samples[0] @ cie.T, values, atol=1e-4)


@pytest.mark.parametrize("sampler", ["simple", "posterior"])
def test_a_thousand_steps_give_the_exact_covariance(sampler, cie):
    _, values, mean, covariance = scene(cie, 0)
    errors = (drawn(sampler, values, Degradation(cie, LINEAR, 0), 1000)[0] - mean).reshape(-1, 31)
    assert np.linalg.norm(np.cov(errors.T) - covariance) < 0.15 * np.linalg.norm(covariance)


@pytest.mark.parametrize("sampler", ["noise", "posterior"])
def test_noise_is_not_taken_for_colour(sampler, cie, rms):
    truth, values, mean, _ = scene(cie, 0.03)
    naive, aware = (
        rms(drawn(name, values, Degradation(cie, LINEAR, 0.03), 12).mean(axis=0) - truth)
        for name in ("simple", sampler)
    )
    best = rms(mean - truth)
    assert best < aware < best + 0.6 * (naive - best)


@pytest.mark.parametrize("time", [1, 2, 30, 900])
def test_equation_12_keeps_the_variance_of_a_step(time, cie):
    correction = CORRECTIONS["noise"](
        np.zeros((1, 1, 3)), Degradation(cie, LINEAR, 0.01), Prior.unit_range(), CPU
    )
    lambdas, kappas = correction.weights(time, time - 1)
    weight, _, deviation = transition(time, time - 1)
    omegas = 1 / np.linalg.svd(cie, compute_uv=False)
    brought = (omegas * weight * lambdas * 2 * 0.01) ** 2  # the range -1 to 1 doubles the noise
    np.testing.assert_allclose((1 - kappas) * deviation**2 + brought, deviation**2)
    assert (np.maximum(lambdas, kappas) == 1).all()


def test_equation_15_leaves_alone_a_cube_that_codes_to_the_frame(frame, visible, cie):
    values = frame.jpeg.recode(visible @ cie.T)
    cubes = torch.tensor(2 * visible - 1, dtype=torch.float32).permute(2, 0, 1)[None]
    moves = [
        CORRECTIONS[name](values, Degradation(cie, LINEAR, 0, frame.jpeg), Prior.unit_range(), CPU)
        .correct(cubes, 500, 499)
        .sub(cubes)
        .abs()
        .mean()
        for name in ("jpeg", "noise")
    ]
    assert moves[0] < 0.05 * moves[1]


def test_a_walk_that_is_never_corrected_keeps_to_the_prior(cie):
    _, values, _, _ = scene(cie, 0)
    samples = drawn("noise", values, Degradation(cie, LINEAR, 0.01), 5, corrected=())
    np.testing.assert_allclose(samples.mean(axis=0) - MEAN, 0, atol=1e-5)


@pytest.mark.filterwarnings("ignore:invalid value")  # in the skew, which scipy works out unasked
@pytest.mark.parametrize("deviation", [1e-4, 0.1, 1, 10])
def test_the_mean_of_a_cut_gaussian(deviation):
    means = np.array([-3, -1, -0.2, 0, 0.9, 1.1, 5])
    exact = truncnorm.mean((-1 - means) / deviation, (1 - means) / deviation, means, deviation)
    ours = _mean_within(torch.tensor(means).float(), torch.tensor(deviation), torch.tensor(1.0))
    np.testing.assert_allclose(ours, exact, atol=2e-3)
