import numpy as np
import pytest

from cubelink.common import InputError
from cubelink.common.cube.fields import items, lookup, nodata_of
from cubelink.common.formats.envi import Layout, format_header, parse_header, read_header

CLEAN = """ENVI
samples = 3
lines = 2
bands = 4
header offset = 16
data type = 2
interleave = bil
byte order = 1
wavelength = {400, 500, 600, 700}
"""
LAYOUT = Layout((2, 3, 4), np.dtype(">i2"), "bil", 16)

SPELLINGS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "capitals": CLEAN.upper(),
    "tabs": CLEAN.replace(" = ", "\t=\t"),
    "no spaces": CLEAN.replace(" = ", "="),
    "empty rows": "\n\n" + CLEAN.replace("\n", "\n \n"),
    "title": "Flight 12, line 3\n\n" + CLEAN,
    "underscores": CLEAN.replace("byte order", "byte_order").replace("header offset", "header_offset"),
    "comments": CLEAN.replace("order = 1", "order = 1 ; Motorola\n; byte order = 0"),
    "leading commas": CLEAN.replace(", ", "\n,"),
    "comment in a list": CLEAN.replace("500,", "500,\n; a gap}\n"),
    "last comma": CLEAN.replace("700}", "700,\n}"),
    "text after a brace": CLEAN.replace("byte order", "description = {one} two\nbyte order"),
    "layout in a description": CLEAN + "description = {\n lines = 99\n byte order = 0 }",
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_spellings_read_alike(tmp_path, text):
    (tmp_path / "a.hdr").write_bytes(text.encode())
    layout, fields = read_header(tmp_path / "a.hdr")
    assert layout == LAYOUT
    assert items(lookup(fields, "wavelength")) == ["400", "500", "600", "700"]
    assert parse_header(format_header(layout, fields).decode())[0] == LAYOUT


def test_byte_order_and_offset_may_be_absent():
    text = CLEAN.replace("byte order = 1\n", "").replace("header offset = 16\n", "")
    assert parse_header(text)[0] == Layout((2, 3, 4), np.dtype("<i2"), "bil", 0)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("ENVI", "", "not an ENVI header"),
        (CLEAN, "BYTEORDER I\nNROWS 20\nNCOLS 20\n", "ESRI header"),
        ("ENVI", "ENVI\nfile type = ENVI Spectral Library", "spectral library"),
        ("ENVI", "ENVI\nfile compression = 1", "compressed"),
        ("ENVI", "ENVI\nmajor frame offsets = {4, 0}", "major frame offsets"),
        ("ENVI", "ENVI\nlines = 5", "'lines' is given twice, as 5 and as 2"),
        ("lines = 2\n", "", "no 'lines'"),
        ("lines = 2", "lines = 2.5", "whole number"),
        ("lines = 2", "lines = 0", "1 to .* lines"),
        ("samples = 3", "samples = 99999999999", "1 to .* samples"),
        ("bands = 4", "bands = -4", "1 to .* bands"),
        ("type = 2", "type = 6", "complex64"),
        ("type = 2", "type = 7", "none of ENVI's types"),
        ("= bil", "= tiled", "'interleave' must be"),
        ("order = 1", "order = 2", "0 or 1"),
        ("order = 1", "order: 1", "needs an '='"),
        ("offset = 16", "offset = -1", "'header offset' may be"),
        ("700}", "700", "after 'wavelength' is never closed"),
        ("byte order", "description = {open\nbyte order", "after 'description' is never closed"),
    ],
)
def test_a_fault_is_named(old, new, cause):
    with pytest.raises(InputError, match=cause):
        parse_header(CLEAN.replace(old, new))


def test_fields_come_back_as_written(tmp_path):
    rows = [
        b'coordinate system string = {GEOGCS["WGS 84",UNIT["Degree",0.017]]}',
        b"Vendor Path = C:\\data\\new",
        b"operator = Z\xf6e at 20 \xb0C",
        b"description = {\n  two = rows\n  of text}",
        b"; exposure = 12",
    ]
    (tmp_path / "a.hdr").write_bytes(CLEAN.encode() + b"\n".join(rows))
    written = format_header(*read_header(tmp_path / "a.hdr"))
    assert [row for row in rows if row + b"\n" not in written] == []


@pytest.mark.parametrize(
    "fields",
    [
        {"note": "x\nlines = 9"},
        {"note": "x\rlines = 9"},
        {"note": "{open"},
        {"x\nlines": "9"},
        {"Byte Order": "0"},
        {";": "fine\nlines = 9"},
    ],
)
def test_a_field_cannot_change_the_layout_or_the_next_field(fields):
    text = format_header(LAYOUT, fields | {"last": "kept"}).decode()
    layout, read = parse_header(text.replace("\r", "\n"))
    assert (layout, read["last"]) == (LAYOUT, "kept")


@pytest.mark.parametrize(
    ("value", "nodata"),
    [("-9999", "-9999.0"), ("-9.999e+003", "-9999.0"), ("{NaN, nan}", "nan"), ("", "None")],
)
def test_nodata(value, nodata):
    assert repr(nodata_of({"Data Ignore Value": value})) == nodata


@pytest.mark.parametrize("value", ["{0, 1}", "none"])
def test_nodata_must_be_one_number(value):
    with pytest.raises(InputError, match="--nodata"):
        nodata_of({"data ignore value": value})
