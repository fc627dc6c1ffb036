from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from cubelink.common.codec.model import Model
from cubelink.common.cube.scene import Scene
from cubelink.common.errors import InputError, OptionError
from cubelink.ground import decode
from cubelink.ground.training import entropy
from cubelink.ground.training import train as training
from cubelink.ground.training.dataset import Region, Window, band_examples, component_examples, vectors_of
from cubelink.ground.training.tipml import IMPROVED
from cubelink.ground.training.train import TrainingOptions, train
from cubelink.ground.training.transform import dct, descend, separable
from cubelink.onboard import encode

EXAMPLES = [component_examples, band_examples]


def region(cube, nodata=None):
    return Region.of(Scene(cube, nodata=nodata))


@threadpool_limits.wrap(limits=1)
def draw(examples, cube, nodata=None):
    return vectors_of(examples([region(cube, nodata)], np.random.default_rng(0), 200))


@pytest.mark.parametrize("examples", EXAMPLES)
@pytest.mark.parametrize("fill", [-9999, np.nan, -np.inf])
def test_no_data_leaves_no_trace(examples, fill, cube):
    framed = np.full((90, 40, 7), fill, np.float32)
    framed[9:79, 5:26, :6] = cube
    np.testing.assert_allclose(draw(examples, framed, -9999), draw(examples, cube), atol=1e-3)


@pytest.mark.parametrize("examples", EXAMPLES)
@pytest.mark.parametrize("unit", [2.0**-800, 2.0**300])
def test_the_unit_of_the_samples_does_not_matter(examples, unit, cube):
    np.testing.assert_array_equal(draw(examples, cube * unit), draw(examples, cube))


def test_corners_are_those_of_the_blocks_without_no_data(cube):
    holed = cube[:20].copy()
    holed[1, 2, 3] = 0
    expected = [[line, sample] for line in range(5) for sample in range(6) if line > 1 or sample > 2]
    assert Window(region(holed, 0), np.random.default_rng(0)).corners.tolist() == expected


@pytest.mark.parametrize("examples", EXAMPLES)
def test_a_cube_larger_than_memory_gives_as_many_examples_as_a_small_one(examples, pines):
    huge = np.broadcast_to(pines[:1, :, :8], (2**36, 145, 8))
    assert draw(examples, huge).shape == draw(examples, huge[:128]).shape


@pytest.mark.parametrize(
    ("shape", "held"),
    [((100, 90), (16, 90)), ((20, 145), (20, 32)), ((10**6, 600), (512, 600)), ((31, 31), (0, 31))],
)
def test_the_held_out_end_shares_no_pixel_with_the_rest(shape, held):
    seen, unseen = region(np.broadcast_to(0, (*shape, 1))).split()
    assert (len(unseen.lines), len(unseen.samples)) == held
    assert len(seen.lines) * len(seen.samples) + np.prod(held) == np.prod(shape)
    assert seen.lines.stop == unseen.lines.start or seen.samples.stop == unseen.samples.start


@pytest.mark.parametrize("sampling_rate", [None, 0.2])
@pytest.mark.parametrize(
    "cube", [np.arange(45.0).reshape(15, 3, 1), np.ones((20, 20, 3)), np.full((20, 20, 3), np.nan)]
)
def test_cubes_with_nothing_to_learn_from_are_refused(cube, sampling_rate):
    with pytest.raises(InputError, match="16 x 16 pixels that vary"):
        train([region(cube)], TrainingOptions(sampling_rate=sampling_rate))


@pytest.mark.parametrize(
    "options",
    [
        {"method": "ica"},
        {"pattern": "yes"},
        {"pattern": "only", "sampling_rate": 1},
        {"sampling_rate": 0},
        {"sampling_rate": 1.5},
    ],
)
def test_the_options_are_checked(options):
    with pytest.raises(OptionError):
        TrainingOptions(**options)


@threadpool_limits.wrap(limits=1)
def test_descent_keeps_u_orthonormal_and_beats_the_dct_on_other_lines(pines):
    seen, held = (draw(component_examples, part) for part in (pines[:64, :, ::4], pines[64:, :, ::4]))
    stages = descend(separable(), seen, 200, np.random.default_rng(0), lambda rounds: None)
    u, start = (Model(own, None, None).matrix for own in (stages, separable()))
    np.testing.assert_allclose(u @ u.T, np.eye(256), atol=1e-5)
    ours, *others = (np.log1p(2 * np.square(rows @ held)).mean() for rows in (u, start, dct(16)))
    assert ours < min(others)


def test_training_is_seeded_reports_progress_and_gives_a_model_that_codes(cube, monkeypatch, tmp_path):
    monkeypatch.setattr(entropy, "ROUNDS", 1)
    monkeypatch.setattr(entropy, "TRELLIS_ROUNDS", 1)
    monkeypatch.setattr(training, "DESCENT_ROUNDS", 20)
    monkeypatch.setattr(training, "IMITATION_ROUNDS", 20)
    monkeypatch.setattr(training, "tipml", partial(training.tipml, recipe=replace(IMPROVED, rounds=1)))
    monkeypatch.setattr(training, "component_examples", partial(component_examples, planes=12))
    steps = []

    def progress(name, rounds):
        steps.append(name)
        return training.unwatched(name, rounds)

    first, again, other = (train([region(cube)], TrainingOptions(seed=seed), progress) for seed in (1, 1, 2))
    assert first.packed == again.packed != other.packed
    assert len(set(steps)) == 3
    (tmp_path / "own.clm").write_bytes(first.packed)
    np.testing.assert_array_equal(decode(encode(cube, model=tmp_path / "own.clm")), cube)
