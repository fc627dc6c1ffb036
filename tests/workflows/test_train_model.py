from functools import partial

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from cubelink.common import InputError
from cubelink.common.cube.scene import Scene
from cubelink.common.fidelity import Mode
from cubelink.ground import decode
from cubelink.ground.facts import describe
from cubelink.ground.training import entropy
from cubelink.ground.training import train as training
from cubelink.ground.training.dataset import Region, component_examples
from cubelink.ground.training.train import TrainingOptions
from cubelink.onboard import encode
from cubelink.workflows.evaluate_model import judge
from cubelink.workflows.sensor_pattern import find_pattern
from cubelink.workflows.train_model import train_file

from ..codec.scenes import light_of, recorded


@pytest.fixture
def trained(tmp_path):
    def train(*cubes, **options):
        paths = [tmp_path / f"{at}.npy" for at in range(len(cubes))]
        for path, cube in zip(paths, cubes, strict=True):
            np.save(path, cube)
        _, unseen = train_file(paths, [], target := tmp_path / "own.clm", TrainingOptions(**options))
        return target, unseen

    return train


@pytest.fixture(scope="module")
def light(pines):
    return light_of(pines[..., ::3], 128, 140)


def test_training_lowers_the_held_out_size_on_a_sensor_unlike_the_shipped_one(pines, trained, monkeypatch):
    """Its pixels are smeared along the track."""
    monkeypatch.setattr(entropy, "ROUNDS", 2)
    monkeypatch.setattr(entropy, "TRELLIS_ROUNDS", 0)
    monkeypatch.setattr(training, "component_examples", partial(component_examples, planes=400))
    smeared = gaussian_filter(pines[..., ::8].astype(float), (4, 0, 0))
    model, unseen = trained(np.rint(smeared).astype("u2"), method="pca")
    verdict = judge(unseen[:1], model, None)
    assert verdict.gain > 3 and not verdict.is_even, verdict


@pytest.mark.parametrize("unit", [np.uint16(1), np.float32(1e-3)])
def test_a_models_pattern_makes_a_short_scene_smaller(light, trained, unit):
    first, second, later = (recorded(light, 10, detector=1, seed=seed) * unit for seed in range(3))
    model, unseen = trained(first, second[::-1], pattern="only")
    assert [scene.cube.shape for scene in unseen] == [(32, 140, 67)] * 2
    facts = describe(data := encode(later[:8], max_error=4 * unit, model=model))
    assert facts["pattern"] == {"segments": 1, "bytes": 0, "from_model": True}
    assert facts["bytes"] - facts["model_bytes"] < 0.75 * len(encode(later[:8], max_error=4 * unit))
    assert np.abs(decode(data).astype(float) - later[:8]).max() <= 4 * unit
    ratios = judge(unseen[:1], model, None).ratios
    assert max(ratios[0.5], ratios[Mode.MAX_ERROR], ratios[Mode.LOSSLESS]) < 1


def test_u_is_shown_the_light_without_the_pattern(light):
    raw = recorded(light, 10, detector=1)
    freed = find_pattern([Region.of(Scene(raw))]).to_light(raw[:, 3:40], range(3, 40))
    assert (freed - light[:, 3:40]).std((0, 1)).mean() < 0.4 * (raw - light).std((0, 1)).mean()


@pytest.mark.parametrize("case", ["clean", "two sizes", "empty"])
def test_no_pattern_is_kept_where_there_is_not_one(light, trained, case):
    raw = recorded(light, detector=1)
    cubes = {"clean": [recorded(light)], "two sizes": [raw, raw[:, 1:]], "empty": [raw * np.float32(np.nan)]}
    with pytest.raises(InputError, match="no pattern worth keeping"):
        trained(*cubes[case], pattern="only")
