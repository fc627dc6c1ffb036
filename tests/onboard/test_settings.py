from pathlib import Path

import numpy as np
import pytest

from cubelink.cli.options import settings_of
from cubelink.common import OptionError
from cubelink.common.fidelity import Fidelity
from cubelink.onboard import Settings, encode


def test_settings_become_plain_values():
    given = Settings(model="a.clm", weights=np.array([1, 2]), layers=[1, 0.25, 1], mask_above={450: 9000})
    assert given == Settings(model=Path("a.clm"), weights=(1, 2), layers=(0.25, 1), mask_above=((450, 9000),))


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"weights": "loud"}, "'noise' or a number for each band"),
        ({"weights": [1, -1]}, "0 or more"),
        ({"weights": [0, 0]}, "not all 0"),
        ({"weights": [1, np.nan]}, "finite"),
        ({"weights": [1, 2, 3]}, "3 weights .* 2 bands"),
        ({"weights": "noise", "sampling_rate": 0.5}, "takes no weights"),
        ({"layers": [0, 1]}, "above 0"),
        ({"layers": range(1, 8)}, "up to 6 rates"),
        ({"layers": "0.25,1"}, "must be a number"),
        ({"saturation": np.inf}, "finite"),
        ({"within_noise": 0}, "above 0"),
        ({"within_noise": 1, "max_error": 2}, "only one of"),
        ({"mask": np.zeros((4, 3), bool)}, r"\(4, 3\), and the cube has \(3, 4\)"),
        ({"mask": np.zeros((3, 4))}, "must be of bool"),
        ({"model": 3}, "path of a file"),
    ],
)
def test_an_option_that_makes_no_sense_is_named(options, text):
    with pytest.raises(OptionError, match=text):
        encode(np.zeros((3, 4, 2), "u2"), **options)


def test_options_are_read_as_users_type_them():
    typed = settings_of(
        within_noise=0.5, weights=" Noise", layers="1; 0.25", mask_above="450nm:9e3, 1650:30,"
    )
    assert typed == Settings(
        Fidelity.of(within_noise=0.5), weights="noise", layers=(0.25, 1), mask_above=((450, 9000), (1650, 30))
    )
    assert settings_of(layers="None", weights="1,2.5") == Settings(weights=(1, 2.5))


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"layers": "low"}, "--layers"),
        ({"mask_above": "450"}, "NM:VALUE"),
        ({"weights": "nois"}, "--weights"),
    ],
)
def test_an_option_that_cannot_be_read_is_named(options, text):
    with pytest.raises(OptionError, match=text):
        settings_of(**options)
