import numpy as np
import pytest

from cubelink.ground import Stream, decode
from cubelink.ground.facts import describe
from cubelink.onboard import encode

from ...codec.scenes import light_of, recorded, snr_of, tiled

NOISE = 10


@pytest.fixture(scope="module")
def light(pines):
    return light_of(pines, 192, 40)


def patterns_of(data):
    stream = Stream(data)
    return [stream.segment_header(segment).pattern for segment in range(stream.tiling.segments)]


@pytest.mark.parametrize(("options", "most"), [({}, 1.06), ({"max_error": 4}, 1.15)])
def test_a_pattern_costs_few_bytes(light, options, most):
    data = encode(raw := recorded(light, NOISE, detector=1), **options)
    assert len(data) < most * len(encode(recorded(light, NOISE), **options))
    assert np.abs(decode(data).astype(int) - raw).max() == options.get("max_error", 0)


@pytest.mark.parametrize("unit", [np.uint16(1), np.float32(1e-3)])
def test_a_pattern_costs_little_snr_and_its_defects_come_back(light, unit):
    raw, clean = recorded(light, NOISE, detector=1) * unit, recorded(light, NOISE) * unit
    rebuilt = decode(encode(raw, rate=1))
    assert snr_of(raw, rebuilt) > snr_of(clean, decode(encode(clean, rate=1))) - 2
    for dead_or_hot in np.s_[:, 5, 3], np.s_[:, 11, 6]:
        assert np.std(rebuilt[dead_or_hot] - raw[dead_or_hot].astype(float)) < 2 * NOISE * unit


def test_segments_share_a_pattern_until_the_detector_changes(light):
    raw = np.concatenate([recorded(light, NOISE, detector=1), recorded(light, NOISE, detector=2)])
    with tiled(32 * 40, 3):
        data = encode(raw)
    assert patterns_of(data) == [0, 0, 2, 2]
    np.testing.assert_array_equal(decode(data, lines=(300, 310)), raw[300:310])


@pytest.mark.parametrize("options", [{}, {"rate": 0.5}, {"max_error": 4}])
def test_a_scene_without_a_pattern_gets_none(pines, light, options):
    for cube in recorded(light, NOISE), pines:
        assert describe(encode(cube, **options))["pattern"] is None
