from dataclasses import replace

import numpy as np
import pytest
import torch

from cubelink.common import InputError, ModelError, OptionError
from cubelink.common.sample import sample_path
from cubelink.ground.ddsr.diffusion.network import Denoiser
from cubelink.ground.ddsr.diffusion.presets import PAPER, PRESETS, Stage
from cubelink.ground.ddsr.diffusion.weights import SHIPPED, read_weights
from cubelink.ground.ddsr.encodings import LINEAR
from cubelink.ground.ddsr.frames import Frame
from cubelink.ground.ddsr.options import Sampling
from cubelink.ground.ddsr.reconstruction import Reconstruction
from cubelink.ground.ddsr.training import train as training


def test_a_resumed_run_is_the_run_that_would_have_been(tmp_path, monkeypatch, listing):
    def interrupt(done):
        steps.append(done)
        if sum(steps) == 2:
            raise KeyboardInterrupt

    steps, whole, resumed = [], tmp_path / "whole", tmp_path / "resumed"
    training.train([sample_path()], whole, steps=4)
    monkeypatch.setattr(training, "_CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        training.train([sample_path()], resumed, steps=4, progress=interrupt)
    with pytest.raises(OptionError, match="other cubes or options"):
        training.train([sample_path()], resumed, steps=5)
    training.train([sample_path()], resumed, steps=4, progress=steps.append)
    assert steps == [0, 1, 1, 2, 1, 1]
    assert resumed.read_bytes() == whole.read_bytes()
    assert listing() == ["resumed", "whole"]


def test_the_papers_recipe():
    rates = [training.learning_rate(PAPER, step, 1000) for step in (0, 500, 1000)]
    assert rates == pytest.approx([1e-4, 5.05e-5, 1e-6])
    assert [training.stage_at(PAPER, share).size for share in (0, 0.999)] == [256, 482]
    with torch.device("meta"):
        assert Denoiser(PAPER).unet(torch.empty(1, 31, 482, 482), torch.ones(1)).shape == (1, 31, 482, 482)


def test_the_papers_network_trains_and_samples(tmp_path, monkeypatch, frame, cie):
    narrow = replace(PAPER, widths=(8, 8, 16, 32), stages=(Stage(0.5, 16, 2), Stage(0.5, 20, 2)))
    monkeypatch.setitem(PRESETS, "paper", narrow)
    training.train([sample_path()], tmp_path / "paper", narrow, steps=2)
    corner, sampling = Frame(frame.pixels[:9, :11]), Sampling("simple", 3, weights=tmp_path / "paper")
    cube = Reconstruction(corner, cie, LINEAR, sampling=sampling).read().cube
    np.testing.assert_allclose(cube @ cie.T, corner.values(), atol=0.003)


def test_a_cube_with_nothing_to_learn_is_refused(make_visible, tmp_path):
    with pytest.raises(InputError, match="too few different pixels"):
        training.train([make_visible(np.ones((9, 9, 31)))], tmp_path / "out")


def test_only_our_weights_are_read(tmp_path):
    assert SHIPPED.stat().st_size < 10e6
    torch.save({"means": torch.ones(1)}, tmp_path / "pickle")
    (tmp_path / "cut").write_bytes(SHIPPED.read_bytes()[:-100])
    for name in ("pickle", "cut"):
        with pytest.raises(ModelError, match="is damaged"):
            read_weights(tmp_path / name)
