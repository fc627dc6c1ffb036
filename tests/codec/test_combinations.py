"""Every promise at once, on seeded cubes under seeded mixes of the options."""

import re

import numpy as np
import pytest

from cubelink.common import OptionError
from cubelink.common.cube.nodata import is_measured
from cubelink.ground import Stream, decode
from cubelink.onboard import encode

from .scenes import first_layers, light_of, recorded, snr_of, tiled
from .test_bounds import SEEDS, random_cube, valid_errors


def sensor_cube(pines, dtype, random):
    """Large enough to have a pattern found in it. Gives its no-data value too."""
    lines, samples, bands = (random.choice(own) for own in ([17, 48, 100, 150], [16, 40, 70], [8, 17, 40]))
    light = light_of(pines[..., 10 :: 190 // bands][..., :bands], lines, samples) * random.choice([0.1, 1, 3])
    counts = recorded(light, random.choice([0, 1, 5, 40]), random.choice([None, 1, 2]))
    cube = {"u": counts, "i": counts.astype(int) - 600, "f": counts * random.choice([1, 1e-4])}[dtype.kind]
    cube, nodata = cube.astype(dtype), None
    if random.random() < 0.4:
        where = random.choice(
            np.array([np.s_[:20], np.s_[:, :9], np.s_[..., 2], np.s_[5:, 7:, 4:], 3], object)
        )
        cube[where] = nodata = 77
    return cube, nodata


def random_case(pines, dtype, seed):
    random = np.random.default_rng([seed, ord(np.dtype(dtype).kind)])
    cube, nodata = sensor_cube(pines, np.dtype(dtype), random) if seed % 2 else random_cube(dtype, seed)
    values = np.sort(cube[is_measured(cube, nodata)]) if is_measured(cube, nodata).any() else [0]
    typical, (lines, samples) = abs(float(values[len(values) // 2])), np.indices(cube.shape[:2])

    def one_of(*choices):
        return choices[random.integers(len(choices))]

    options = one_of(
        {},
        {"rate": one_of(0.3, 1, 4, 12)},
        {"snr": one_of(10, 30, 45, 70)},
        {"max_error": one_of(1, 4, typical / 100 + 1e-9)},
        {"within_noise": one_of(0.1, 0.5, 2)},
    )
    masks = lines > samples, random.random(lines.shape) < 0.1, lines < 40, lines >= 0, lines < 0
    return cube, options | {
        "nodata": nodata,
        "effort": one_of("fast", "fast", "best"),
        "weights": one_of(None, None, "noise", 10 ** random.uniform(-2, 2, cube.shape[2])),
        "layers": one_of((), (), (0.05, 0.25, 1), (0.7,), (0.5, 0.6, 1, 2, 3, 5)),
        "mask": one_of(None, one_of(*masks)),
        "saturation": one_of(None, None, float(values[-1]), float(values[len(values) * 49 // 50])),
    }


def encode_within_reach(cube, options):
    try:
        return encode(cube, **options)
    except OptionError as error:
        options["rate"] = float(re.search(r"smallest rate that works is (\S+)", str(error))[1])
        return encode(cube, **options)


def check_layers(cube, data, options, clear):
    stream, nodata, level = Stream(data), options["nodata"], options["saturation"]
    preview, measured = decode(data, preview=True), is_measured(cube, nodata)
    for layer in range(len(stream.layer_names())):
        rebuilt = first_layers(data, layer + 1)
        valid_errors(cube, rebuilt, nodata, "rate" not in options)
        if level is not None:
            saturated = measured & (cube >= np.float64(level))
            assert cube[saturated].tobytes() == rebuilt[saturated].tobytes()
            assert (rebuilt[measured & ~saturated] < np.float64(level)).all()
        if options["mask"] is not None:
            assert rebuilt[options["mask"]].tobytes() == preview[options["mask"]].tobytes()
        if (stated := stream.quality().snr(layer + 1)) and "rate" not in options:
            assert stated == pytest.approx(snr_of(cube, rebuilt, clear), abs=0.1) or not 0.1 < stated < 120


def check_noise(stream, errors, clear):
    for segment in range(stream.tiling.segments):
        lines, noise = (
            stream.tiling.segment_lines(segment),
            stream.segment_header(segment).figures(clear.shape[2])[0],
        )
        rms = np.sqrt(np.square(errors[lines]).sum((0, 1)) / clear[lines].sum((0, 1)).clip(1))
        assert (
            rms <= 1.025 * stream.header.fidelity.value * (0 if noise is None else noise)
        ).all()  # as rounded


@pytest.mark.parametrize("seed", [*SEEDS, *(len(SEEDS) + seed for seed in SEEDS)])
@pytest.mark.parametrize("dtype", ["<u2", ">i2", "<f4"])
def test_the_promises_hold_together(pines, dtype, seed):
    cube, options = random_case(pines, dtype, seed)
    with tiled(16 * cube.shape[1] * (10, 1, 2)[seed % 3], 2):
        data = encode_within_reach(cube, options)
    rebuilt, clear = decode(data), is_measured(cube, options["nodata"])
    pixels = np.ones(cube.shape[:2], bool) if options["mask"] is None else ~options["mask"]
    clear &= pixels[..., None]
    check_layers(cube, data, options, clear)
    errors = valid_errors(cube, rebuilt, options["nodata"], "rate" not in options)[1] * clear
    if "rate" in options:
        assert 8 * len(data) <= options["rate"] * cube.size
    elif "snr" in options:
        assert snr_of(cube, rebuilt, clear) >= options["snr"] - 0.05
    elif "max_error" in options:
        assert np.abs(errors).max() <= options["max_error"]
    elif "within_noise" in options:
        check_noise(Stream(data), errors, clear)
    else:
        assert rebuilt[pixels].tobytes() == cube[pixels].tobytes()
