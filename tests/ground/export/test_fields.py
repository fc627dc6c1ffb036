from types import SimpleNamespace

import pytest

from cubelink.common import InputError
from cubelink.common.cube.fields import items
from cubelink.common.fidelity import Fidelity
from cubelink.ground.decoder.selection import Selection
from cubelink.ground.export.fields import output_fields


def fitted(fields, lines=None, bands=None, nodata=None):
    header = SimpleNamespace(shape=(50, 9, 3), fields=fields, nodata=nodata, fidelity=Fidelity(), model=b"ab")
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


# The corners are where gdalinfo puts line 10 of the whole image.
@pytest.mark.parametrize(
    ("options", "corner"),
    [("", (500000, 3999800)), (", units=Meters, rotation=30", (500100, 3999826.795))],
)
def test_lines_keep_their_place_on_the_map(options, corner):
    source = f"{{UTM, 1, 1, 500000, 4000000, 20, 20, 11, North, WGS-84{options}}}"
    moved = items(fitted({"map info": source}, lines=(10, 20))["map info"])
    assert (float(moved[3]), float(moved[4])) == pytest.approx(corner, abs=1e-3)
    assert moved[:3] + moved[5:] == items(source)[:3] + items(source)[5:]


def test_other_placings_move_too():
    fields = {"y start": "101", "geo points": "{1, 1, 40, -86, 9, 50, 41, -87}", "rpc info": "{25, 4, 40}"}
    assert fitted(fields, lines=(10, 20)).items() >= {
        ("y start", "111"),
        ("geo points", "{1, -9, 40, -86, 9, 40, 41, -87}"),
        ("rpc info", "{15, 4, 40}"),
    }


def test_malformed_map_info_is_copied_but_not_moved():
    assert fitted({"map info": "{UTM, 1}"})["map info"] == "{UTM, 1}"
    with pytest.raises(InputError, match="'map info' is malformed"):
        fitted({"map info": "{UTM, 1}"}, lines=(10, 20))


def test_the_header_states_the_nodata_value_that_was_used():
    assert fitted({}, nodata=-9999.0)["data ignore value"] == "-9999"
    assert fitted({"data ignore value": "0"}, nodata=7.0)["data ignore value"] == "7"
    assert fitted({"data ignore value": "7.000"}, nodata=7.0)["data ignore value"] == "7.000"
