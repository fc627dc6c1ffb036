"""Samples that are unlike the others: wild, saturated, missing or masked."""

import numpy as np
import pytest

from cubelink.common import OptionError
from cubelink.common.container.packets import Kind, scan
from cubelink.common.container.trailer import file_bytes
from cubelink.common.cube.scene import Scene
from cubelink.ground import Stream, decode
from cubelink.ground.facts import describe
from cubelink.onboard import Settings, encode, encode_packets

from .scenes import first_layers, rate_of, snr_of, tiled

MODES = [{}, {"rate": 0.5}, {"snr": 30}, {"max_error": 8}, {"within_noise": 1}, {"sampling_rate": 0.2}]


@pytest.fixture(scope="module")
def tile(pines):
    return pines[:96, :96, ::5]


@pytest.mark.parametrize("options", [{"rate": 2}, {"snr": 45}])
@pytest.mark.parametrize("wild", [-9999, 1e6, 1e20, 9.96921e36])
def test_wild_samples_cost_the_others_nothing(tile, wild, options):
    cube, tame = tile * np.float32(1e-4), np.ones(tile.shape, bool)
    tame[17, 40, 5] = tame[50:52] = False
    usual = decode(encode(cube, **options))
    data = encode(source := np.where(tame, cube, np.float32(wild)), **options)
    rebuilt = decode(data)
    np.testing.assert_array_equal(rebuilt[~tame], source[~tame])
    assert snr_of(cube, rebuilt, tame) > snr_of(cube, usual, tame) - 0.3
    assert Stream(data).summary().snr == pytest.approx(snr_of(cube, rebuilt, tame), abs=0.1)


@pytest.mark.parametrize("fill", [np.finfo("f4").min, np.finfo("f4").max, -3.4028235e38])
def test_lost_lines_get_a_no_data_value_at_the_end_of_the_type(cube, fill):
    with tiled(16 * 21, 2):
        data = encode(cube.astype("f4"), nodata=float(fill))
    lost = next(own for own in scan(data) if own.key.kind == Kind.STRIP)
    assert (decode(data[: lost.start] + data[lost.end :], partial=True)[:16] == np.float32(fill)).all()


@pytest.mark.parametrize(("fill", "target"), [(-9999, 25), (-32768, 30)])
def test_an_undeclared_border_does_not_fool_the_snr(pines, fill, target):
    cube = np.pad(pines[..., ::13].astype("i2"), ((0, 250), (0, 250), (0, 0)), "symmetric")
    lines, samples = np.indices(cube.shape[:2])
    cube[abs(samples - 0.35 * lines - 130) > 60] = fill
    with tiled(32 * 395, 5):
        data = encode(cube, snr=target)
    assert -0.05 <= (reached := snr_of(cube, decode(data))) - target <= 0.3
    assert Stream(data).summary().snr == pytest.approx(reached, abs=0.1)


def test_an_exact_segment_counts_in_the_stated_snr(tile):
    cube = np.concatenate([tile, np.full_like(tile, 16383)])
    with tiled(48 * 96, 2):
        data = encode(cube, snr=45)
    assert Stream(data).summary().snr == pytest.approx(reached := snr_of(cube, decode(data)), abs=0.1)
    assert 44.95 <= reached <= 45.3


def test_pixels_that_lack_half_their_bands_cost_no_more_than_whole_ones(tile):
    cube = tile.astype("i2")
    cube[:, 48:, 20:] = -9999
    data = encode(cube, nodata=-9999)
    assert len(data) < len(encode(tile))
    np.testing.assert_array_equal(decode(data), cube)


@pytest.mark.parametrize("options", MODES)
@pytest.mark.parametrize(("top", "given"), [(4095, None), (4000, 4000)])
def test_saturated_samples_are_exact_and_alone_in_every_layer(tile, top, given, options):
    cube = (tile * 0.7).clip(0, top).astype("u2")
    data = encode(cube, saturation=given, layers=[0.3], **options)
    assert describe(data)["saturation"] == {"value": top, "samples": (cube == top).sum()}
    for layers in range(len(Stream(data).layer_names())):
        rebuilt = first_layers(data, layers + 1)
        np.testing.assert_array_equal(rebuilt == top, cube == top)
        assert cube.min() <= rebuilt.min() and rebuilt.max() == top


def test_a_largest_value_that_is_no_pile_is_no_saturation():
    cube = np.random.default_rng(0).integers(4000, 4096, (40, 40, 8), "u2")
    assert describe(encode(cube, rate=1))["saturation"] is None


class TestMask:
    CLOUDS = np.hypot(*np.indices((96, 96)) - 30) < 41  # half of the pixels

    @pytest.mark.parametrize("options", MODES[:5])
    def test_masked_pixels_get_the_preview_and_the_others_their_fidelity(self, tile, options):
        data, clear = encode(tile, mask=self.CLOUDS, layers=[0.15], **options), ~self.CLOUDS
        rebuilt, facts = decode(data), describe(data)
        np.testing.assert_array_equal(rebuilt[self.CLOUDS], decode(data, preview=True)[self.CLOUDS])
        assert snr_of(tile[self.CLOUDS], rebuilt[self.CLOUDS]) > 20
        assert (facts["mask"]["pixels"], facts["lossless"]) == (self.CLOUDS.sum(), False)
        errors = rebuilt[clear] - tile[clear].astype(float)
        if "rate" in options:
            assert 0.49 <= rate_of(data, tile) <= 0.5
        elif "snr" in options:
            assert 29.95 <= snr_of(tile[clear], rebuilt[clear]) <= 30.3
        elif "within_noise" in options:
            assert (errors.std(0) <= 1.03 * np.array(facts["noise"])).all()
        else:
            assert np.abs(errors).max() == options.get("max_error", 0)
            assert len(data) < (clear.mean() + 0.08) * len(encode(tile, **options))

    def test_nothing_or_everything_may_be_masked(self, tile):
        np.testing.assert_array_equal(decode(encode(tile, mask=self.CLOUDS & False)), tile)
        data = encode(tile, mask=self.CLOUDS | True)
        np.testing.assert_array_equal(decode(data), decode(data, preview=True))
        assert rate_of(data, tile) < 0.1 and snr_of(tile, decode(data)) > 22

    def test_pixels_above_every_threshold_join_the_mask(self, tile):
        fields = {"wavelength": f"{{{', '.join(map(str, range(400, 2400, 50)))}}}", "wavelength units": "nm"}
        scene, settings = Scene(tile, fields, mask=self.CLOUDS), Settings(mask_above={460: 4900, 910: 4500})
        masked = self.CLOUDS | (tile[..., 1] > 4900) & (tile[..., 10] > 4500)
        assert self.CLOUDS.sum() < masked.sum()
        rebuilt = decode(file_bytes(encode_packets(scene, settings)))
        np.testing.assert_array_equal((rebuilt != tile).any(2), masked)
        with pytest.raises(OptionError, match="3000 nm, and the nearest band is at 2350"):
            next(encode_packets(scene, Settings(mask_above={3000: 1})))
        with pytest.raises(OptionError, match="needs the cube's wavelengths"):
            next(encode_packets(Scene(tile), settings))
