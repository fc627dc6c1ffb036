import json
import re

import numpy as np
import pytest

from cubelink.cli.commands.train import describe_verdict
from cubelink.common.container.models import DEFAULT, FOLDER, RAW_BANDS
from cubelink.common.cube.scene import Scene
from cubelink.workflows.evaluate_model import judge, size_ratios

COMPONENTS, BANDS = FOLDER / f"{DEFAULT}.clm", FOLDER / f"{RAW_BANDS}.clm"


def test_a_trained_model_codes_a_stream_that_decodes_by_itself(command, tmp_path, pines, listing):
    cube = pines[:80, :64, 20:23]
    np.save(tmp_path / "cube.npy", cube)
    (tmp_path / "own.clm").write_text("an older model")
    lines = command("train", "cube.npy", "--out", "own.clm", "--method", "pca", "--force").stdout.splitlines()
    assert lines[-1].startswith("The new model is")
    command("encode", "cube.npy", "cube.clk", "--model", "own.clm")
    (tmp_path / "own.clm").unlink()
    facts = json.loads(command("info", "cube.clk", "--json").stdout)
    assert facts["model"] == f"custom ({lines[0].split()[2].rstrip(',')})"
    assert 0 < facts["model_bytes"] < facts["bytes"]
    command("decode", "cube.clk", "back.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "back.npy"), cube)
    assert listing() == ["back.npy", "cube.clk", "cube.npy"]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["scene.hdr", "--out", "old.clm"], 1, "old.clm exists"),
        (["scene.hdr", "--out", "labels.hdr", "--force"], 2, "is a cube's name"),
        (["scene.hdr", "--out", "new.clm", "--check", "scene.img"], 2, "is trained on"),
        (["labels.hdr", "--out", "new.clm"], 1, "class image"),
    ],
)
def test_a_refusal_changes_nothing(command, make_envi, cube, tmp_path, listing, arguments, status, cause):
    make_envi(cube)
    make_envi(cube[..., :1].astype("u1"), "labels", fields="file type = ENVI Classification\n")
    (tmp_path / "old.clm").write_text("kept")
    before = listing()
    assert cause in command("train", *arguments, status=status).stderr
    assert listing() == before
    assert (tmp_path / "old.clm").read_text() == "kept"


def test_a_model_ties_with_itself(pines):
    ratios = size_ratios(Scene(pines[:64, :64]), COMPONENTS, None)
    assert list(ratios.values()) == pytest.approx([1] * 4, abs=0.002)


def test_the_verdict_is_plain(pines):
    def said(scenes, model, sampling_rate):
        return "\n".join(describe_verdict(judge(scenes, model, sampling_rate), sampling_rate))

    scenes = [Scene(pines[:64, :64])]
    assert re.search(
        r"error +[+-]0.0%\n  lossless +[+-]0.0%\n.* about as good", said(scenes, COMPONENTS, None)
    )
    assert "WORSE" in said(scenes, BANDS, None)
    assert "WORSE" in said(scenes, COMPONENTS, 0.1)
    assert "about as good" in said(scenes, BANDS, 0.2)
    assert "NOT compared" in said([Scene(pines[:16, :16, :1] * 0)], BANDS, None)
    assert "NOT compared" in said([], BANDS, 0.2)
