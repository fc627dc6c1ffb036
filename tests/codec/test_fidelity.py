"""The promises that hold on scenes of real size."""

import numpy as np
import pytest

from cubelink.common import InputError, OptionError
from cubelink.common.codec.model import shipped_model
from cubelink.common.container.models import RAW_BANDS
from cubelink.common.cube.scene import Scene
from cubelink.common.fidelity import Fidelity
from cubelink.ground import Stream, decode
from cubelink.ground.cut import cut_file
from cubelink.onboard import Settings, encode, encode_packets

from .scenes import first_layers, rate_of, snr_of, tiled


@pytest.fixture(scope="module")
def line(pines):
    """Several segments, of which some are calm and the last is all no-data."""
    tile = np.pad(pines[..., ::5].astype("i2"), ((0, 0), (0, 175), (0, 0)), "symmetric")
    return np.concatenate([tile, tile[::-1] // 30 + 2000, tile[:, ::-1], np.full_like(tile, -9999)])


@pytest.fixture
def short_segments():
    with tiled(16 * 320, 8):
        yield


@pytest.mark.parametrize("effort", ["fast", "best"])
@pytest.mark.parametrize(("rate", "floor"), [(0.03, 28.5), (0.25, 35.34), (1, 44.67), (4, 65)])
def test_a_rate_is_filled_and_the_snr_is_stated(pines, rate, floor, effort):
    """The middle two floors are what KLT + JPEG 2000 reaches."""
    data = encode(pines, rate=rate, effort=effort)
    assert 0.98 * rate <= rate_of(data, pines) <= rate
    assert Stream(data).summary().snr == pytest.approx(reached := snr_of(pines, decode(data)), abs=0.1)
    assert reached > floor


@pytest.mark.parametrize("target", [25, 40, 55, 70, 78])
def test_an_snr_is_met_closely(pines, target):
    assert -0.05 <= snr_of(pines, decode(encode(pines, snr=target))) - target <= 0.3


def test_clipping_does_not_fool_the_stated_snr(pines):
    cube = (pines.astype(int) - 4000).clip(0, 2550).astype("u2")
    data = encode(cube, snr=22)
    assert Stream(data).summary().snr == pytest.approx(reached := snr_of(cube, decode(data)), abs=0.1)
    assert 21.95 <= reached <= 22.3


@pytest.mark.usefixtures("short_segments")
class TestOverSegments:
    def test_a_rate_is_filled(self, line):
        data = encode(line, rate=0.5, nodata=-9999)
        assert Stream(data).header.tiling.segments == 5
        assert 0.49 <= rate_of(data, line) <= 0.5

    def test_an_snr_is_met_with_one_error_throughout(self, line):
        rebuilt = decode(encode(line, snr=45, nodata=-9999))
        assert 44.95 <= snr_of(line, rebuilt, line != -9999) <= 45.3
        assert snr_of(line[:128], rebuilt[:128]) == pytest.approx(
            snr_of(line[300:380], rebuilt[300:380]), abs=2
        )

    def test_a_rate_with_room_for_lossless_is_lossless(self, line):
        data = encode(line, rate=rate_of(encode(line, nodata=-9999), line) * 1.01, nodata=-9999)
        assert Stream(data).summary().lossless
        np.testing.assert_array_equal(decode(data), line)

    @pytest.mark.parametrize("options", [{}, {"rate": 0.5}, {"snr": 45}, {"max_error": 4}])
    def test_threads_change_nothing(self, line, options):
        data = encode(line[:300], threads=1, **options)
        assert encode(line[:300], threads=3, **options) == data
        np.testing.assert_array_equal(decode(data, threads=1), decode(data, threads=3))


@pytest.mark.parametrize("options", [{}, {"rate": 0.2}, {"rate": 2}, {"max_error": 16}])
def test_a_cut_stream_is_nearly_as_good_as_one_made_for_its_size(pines, options):
    data = encode(pines, **options)
    sizes = np.cumsum(Stream(data).summary().layer_bytes) * 8 / pines.size
    assert 0.03 < sizes[0] < 0.07
    for layers in 1, 2:
        cut = first_layers(data, layers)
        assert snr_of(pines, cut) > snr_of(pines, decode(encode(pines, rate=sizes[layers - 1]))) - 3


def test_rare_bright_pixels_are_not_overlooked(pines):
    cube = np.pad(pines[..., ::4], ((0, 175), (0, 469), (0, 0)), "symmetric")
    cube[[7, 150, 290], [11, 300, 77], 30:] = 60000
    assert snr_of(cube, decode(encode(cube), preview=True)) > 26
    assert np.abs(decode(encode(cube, rate=0.5)).astype(int) - cube).max() < 3000


@pytest.mark.parametrize("effort", ["fast", "best"])
def test_sizes_beat_ccsds_123(pines, effort):
    for bound, peer in (0, 6.479), (4, 3.328), (16, 1.759):
        assert rate_of(encode(pines, max_error=bound, effort=effort), pines) < peer


@pytest.mark.parametrize("where", ["border", "band", "scattered"])
def test_no_data_costs_its_neighbours_nothing(pines, where):
    cube, (lines, samples) = pines.astype("f4"), np.indices(pines.shape[:2])
    scattered = np.random.default_rng(0).random(cube.shape) < 0.002
    cube[{"border": lines + samples < 100, "band": np.s_[..., 50:60], "scattered": scattered}[where]] = np.nan
    valid, data = ~np.isnan(cube), encode(cube, snr=45)
    assert snr_of(cube, decode(data), valid) == pytest.approx(45.1, abs=0.15)
    listing = 3 * scattered.sum() if where == "scattered" else 0  # bytes that say where they are
    assert len(data) - listing < len(encode(pines, snr=45)) * 1.01


def test_whole_numbers_cost_no_more_in_a_wider_type(pines):
    size = len(encode(pines[:64]))
    for wider in (
        pines[:64].astype("f4"),
        pines[:64].astype("f8") / 4,
        pines[:64].astype("u4") + 4_000_000_000,
    ):
        assert len(encode(wider)) < 1.01 * size


def test_the_papers_scheme_keeps_the_first_rows_of_u(pines):
    cube, rows = pines[:16, :16, :30], shipped_model(RAW_BANDS).matrix[:51]
    expected = (rows.T @ rows @ cube.reshape(256, 30)).reshape(cube.shape).clip(cube.min(), cube.max())
    assert np.abs(decode(encode(cube, sampling_rate=0.2)) - expected).max() < 1


@pytest.mark.parametrize(
    ("cube", "options", "error", "text"),
    [
        (np.zeros((4, 4)), {}, InputError, r"axes \(lines, samples, bands\)"),
        (np.zeros((0, 4, 4)), {}, InputError, "lines, and this one has 0"),
        (np.broadcast_to(np.uint8(0), (1, 20000, 4)), {}, InputError, "16,384 samples"),
        (np.zeros((2, 2, 2), "i8"), {}, InputError, "int64 samples"),
        (np.ma.masked_equal(np.zeros((2, 2, 2)), 0), {}, InputError, "mask would be lost"),
        (np.zeros((2, 2, 2)), {"rate": 1, "snr": 40}, OptionError, "only one of rate and snr"),
        (np.zeros((2, 2, 2)), {"rate": float("nan")}, OptionError, "rate must be above 0"),
        (np.zeros((2, 2, 2)), {"max_error": [1, 2, 3]}, OptionError, "3 maximum errors .* 2 bands"),
        (np.zeros((2, 2, 2)), {"nodata": "none"}, OptionError, "must be a number"),
        (np.zeros((2, 2, 2)), {"threads": 0}, OptionError, "threads must be"),
        (np.zeros((2, 2, 2)), {"effort": "most"}, OptionError, "fast or best"),
    ],
)
def test_what_cannot_be_coded_is_named(cube, options, error, text):
    with pytest.raises(error, match=text):
        encode(cube, **options)


def test_a_class_image_is_only_coded_losslessly(cube):
    with pytest.raises(InputError, match="class image"):
        next(encode_packets(Scene(cube, classes=True), Settings(Fidelity.of(max_error=1))))


@pytest.mark.parametrize("options", [{}, {"rate": 2}, {"snr": 50}, {"max_error": 2}, {"within_noise": 0.5}])
def test_layers_end_within_their_rates_and_a_cut_states_its_true_snr(pines, options, tmp_path):
    rates, cut = (0.05, 0.25, 1), tmp_path / "cut.clk"
    data = encode(pines, layers=rates, **options)
    assert len(data) < 1.05 * len(encode(pines, **options))
    for layers, rate in enumerate(rates, 1):
        assert cut_file(data, cut, rate, force=True).layers == layers
        assert (0.3 if "within_noise" in options else 0.8) * rate < rate_of(cut.read_bytes(), pines) <= rate
        assert Stream(cut.read_bytes()).summary().snr == pytest.approx(
            reached := snr_of(pines, decode(cut)), abs=0.1
        )
    assert options or reached > snr_of(pines, decode(encode(pines, rate=1))) - 1
