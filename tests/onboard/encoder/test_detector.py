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


def spoiled(light, faults):
    """Quiet 14-bit counts through gains of 4%, which `faults` changes in place with the offsets."""
    random = np.random.default_rng(3)
    gains, offsets = random.normal(1, 0.04, light.shape[1:]), random.normal(500, 50, light.shape[1:])
    faults(gains, offsets, random.random(gains.shape) < 0.005)
    return np.rint(random.normal(light * gains + offsets, 3)).clip(0, 2**14 - 1).astype("u2")


FAULTS = {
    "none": lambda gains, offsets, some: None,
    "dead": lambda gains, offsets, some: np.putmask(gains, some, 0),
    "dim": lambda gains, offsets, some: np.putmask(gains, some, 0.35),
    "hot": lambda gains, offsets, some: np.putmask(offsets, some, 5000),
    "cluster": lambda gains, offsets, some: gains[20:23, 10:14].fill(0),
    "column": lambda gains, offsets, some: gains[33].fill(0),
}


@pytest.mark.parametrize("faults", FAULTS)
def test_a_quiet_detector_with_few_bands_costs_little_whatever_its_defects(pines, faults):
    light = light_of(pines[..., ::3], 384, 64)
    raw, clean = spoiled(light, FAULTS[faults]), recorded(light)
    planar = np.ascontiguousarray(raw.transpose(0, 2, 1)).transpose(0, 2, 1)
    assert len(encode(planar)) < 1.03 * len(encode(clean))
    assert snr_of(raw, decode(encode(raw, rate=1))) > snr_of(clean, decode(encode(clean, rate=1))) - 1


def test_a_quiet_detector_sends_its_pattern_once(pines):
    with tiled(32 * 64, 4):
        data = encode(spoiled(light_of(pines[..., ::3], 384, 64), FAULTS["dead"]))
    assert patterns_of(data) == [0, 0, 0]


@pytest.mark.parametrize("shape", [(16, 2, 8), (17, 3, 9), (64, 17, 15)])
def test_the_smallest_detectors_come_back(light, shape):
    raw = recorded(light, detector=1)[: shape[0], : shape[1], : shape[2]]
    np.testing.assert_array_equal(decode(encode(raw)), raw)


@pytest.mark.parametrize("snr", [43, 45, 47])
def test_an_snr_is_met_on_a_short_scene_without_going_lossless(pines, snr):
    raw = spoiled(light_of(pines[..., ::3], 384, 96), FAULTS["cluster"])[:17, :, :33].copy()
    data = encode(raw, snr=snr)
    assert snr <= snr_of(raw, decode(data)) < snr + 1 and len(data) < len(encode(raw)) / 2
