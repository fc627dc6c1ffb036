from types import SimpleNamespace

import pytest

from cubelink.common.fidelity import Fidelity
from cubelink.ground.decoder.selection import Selection
from cubelink.ground.export.fields import output_fields


def fitted(fields, lines=None, bands=None, nodata=None):
    header = SimpleNamespace(
        shape=(50, 9, 3), fields=fields, nodata=nodata, fidelity=Fidelity(), model=b"ab", has_mask=False
    )
    return output_fields(header, Selection.of(header.shape, lines, bands, False))


def test_lists_follow_the_bands():
    fields = {
        "Wavelength": "{400\n,500\n,600}",
        "vendor gains": "{a, b, c}",
        "description": "{one, two, three}",
        "default bands": "{3, 1, 1}",
    }
    assert fitted(fields, bands=[2, 0]).items() >= {
        ("Wavelength", "{600, 400}"),
        ("vendor gains", "{c, a}"),
        ("description", "{one, two, three}"),
        ("default bands", "{1, 2, 2}"),
    }
    assert "default bands" not in fitted(fields, bands=[0])


def test_the_header_states_the_nodata_value_that_was_used():
    assert fitted({}, nodata=-9999.0)["data ignore value"] == "-9999"
    assert fitted({"data ignore value": "0"}, nodata=7.0)["data ignore value"] == "7"
    assert fitted({"data ignore value": "7.000"}, nodata=7.0)["data ignore value"] == "7.000"


@pytest.mark.parametrize(
    "spelling", ["{450,5, 550,5, 650,5}", "{450,5; 550,5; 650,5}", "{450.5 550.5\n650.5}"]
)
def test_decimal_commas_and_other_separators(spelling):
    assert fitted({"wavelength": spelling}, bands=[2, 0])["wavelength"] == "{650.5, 450.5}"


@pytest.mark.parametrize("spelling", ["{450, 550}", "{450,5,550,5,650,5}", "{900, 1,100, 2,200}"])
def test_a_list_that_does_not_fit_the_bands_is_left_out(spelling, caplog):
    assert "wavelength" not in fitted({"wavelength": spelling}, bands=[1, 0])
    assert "items for 3 bands" in caplog.text
