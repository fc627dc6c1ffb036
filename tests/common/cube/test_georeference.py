import numpy as np
import pytest
from rasterio.transform import Affine, RPCTransformer

from cubelink.common.cube.fields import braced
from cubelink.common.cube.georeference import Transform, place, regrid, shift, tie_points_of
from cubelink.common.formats.envi import Layout, format_header
from cubelink.common.formats.gdal import grid_of, opened_in_memory

UTM = "UTM, {}, 500000, 4000000, {}, 11, North, WGS-84, units=Meters{}"
MAPS = [
    UTM.format("1.5, 2.5", "30, 20", ""),
    UTM.format("1, 1", "30, 30", ", rotation=180"),
    UTM.format("12, 20", "30, 30", ", rotation=75"),
    UTM.format("1, 1", "30, 15", ", rotation=-130"),
    UTM.format("3, 4", "30, -30", ", rotation=10"),
    "Geographic Lat/Lon, 1, 1, -421200, 129600, 3, 3, WGS-84, units=Seconds",
]
CROP, FINER = Transform(3, 1, 0, 10, 0, 1), Transform(-2.5, 0.25, 0, 7, 0, 0.25)
TURNED = Transform(*(Affine.translation(4, 5) @ Affine.rotation(20) @ Affine.scale(0.5)).to_gdal())


@pytest.mark.parametrize("pixels", [CROP, FINER, TURNED])
@pytest.mark.parametrize("info", MAPS)
def test_gdal_finds_each_pixel_where_it_was(info, pixels):
    fields = {"Map Info": braced([info])}
    before, after = grid_of(fields), grid_of(regrid(fields, pixels))
    assert after.wkt == before.wkt
    np.testing.assert_allclose(after.transform.at(5, 9), before.transform.at(*pixels.at(5, 9)), rtol=1e-13)


def test_a_place_that_cannot_follow_is_left_out(caplog):
    assert regrid({"map info": braced([MAPS[2]])}, Transform(0, 1, 0.5, 0, 0, 1)) == {}
    assert "'map info' is left out" in caplog.text


def test_a_sheared_grid_moves_too():
    place(fields := {}, Transform(100, 30, 4, 200, 1, -20), None)
    assert grid_of(shift(fields, 10, 2)).transform == (200, 30, 4, 2, 1, -20)


def test_starts_sizes_and_tie_points():
    fields = {
        "y start": "101",
        "geo points": "{1, 1, 40, -86, 9, 50, 41, -87}",
        "pixel size": "{8, 4, units=Meters}",
    }
    assert shift(fields, 10, 3) == fields | {
        "y start": "111",
        "x start": "4",
        "geo points": "{-2, -9, 40, -86, 6, 40, 41, -87}",
    }
    finer = regrid(fields, FINER)
    assert tie_points_of(finer)[1] == (42, 168, 41, -87)
    assert (finer["pixel size"], "y start" in finer) == ("{2, 1, units=Meters}", False)


@pytest.mark.parametrize("pixels", [CROP, FINER])
def test_rpcs(pixels):
    def pixel_of(fields):
        header = format_header(Layout((1, 2, 1), np.dtype("u1"), "bsq"), fields)
        with opened_in_memory("ENVI", {"a.img": bytes(2), "a.hdr": header}) as image:
            return RPCTransformer(image.rpcs).rowcol(-117.004, 36.003, op=float)[::-1]

    terms = np.eye(20)
    fields = {
        "rpc info": braced(
            [20, 12, 36, -117, 0, 20, 12, 0.01, 0.01, 100, *-terms[2], *terms[0], *terms[1], *terms[0]]
        )
    }
    assert pixels.at(*pixel_of(regrid(fields, pixels))) == pytest.approx(pixel_of(fields))


def test_malformed_map_info_places_nothing(caplog):
    for info in ("{UTM, 1}", "{UTM, 1, 1, east, 5, 30, 30}"):
        assert grid_of({"map info": info}) is None and "map info" not in shift({"map info": info}, 1, 0)
    assert len(caplog.records) == 4
