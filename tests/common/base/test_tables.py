import pytest

from cubelink.cli.bounds import parse_bounds
from cubelink.common import InputError, OptionError

BOUNDS = [2, 0.5, 8]
FILES = {
    "column": "2\n0.5\n8\n",
    "row": "2, 0.5, 8,",
    "spaces": "  2   0.5 8 ",
    "windows": "\ufeff2\r\n\r\n0.5\r\n8\r\n\r\n",
    "title": "Error bounds for flight 12\n\n2\n0.5\n8",
    "comments": "# from the noise model\n2\n0.5  # water\n8",
    "decimal commas": "2;0,5;8",
    "wrapped array": "[2.  0.5\n 8. ]",
    "table": "band,wavelength,max_error\n0,400,2\n1,410,0.5\n2,420,8\n,,\n",
    "spreadsheet": 'Flight 12;;\n"Max Error (DN)";Band;\n0,5;2;\n2;1;\n8;3;\n',
    "units": "band,wavelength,max_error\n-,nm,DN\n0,400,2\n1,410,0.5\n2,420,8",
    "tabs": "BOUND\tnote\n2\t\n0.5\twater, weak\n8\t\n",
}


@pytest.mark.parametrize("text", ["2,0.5,8", "2 0.5 8", "[2, 0.5, 8]", "2;.5;8"])
def test_lists(text):
    assert parse_bounds(text) == BOUNDS


@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
def test_files_read_alike(tmp_path, text):
    (tmp_path / "bounds.txt").write_bytes(text.encode())
    assert parse_bounds(str(tmp_path / "bounds.txt")) == BOUNDS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("band\n1\n2\n3\n", "only column is .band."),
        ("", "no table of numbers"),
        ("1,5\n2,5\n", "line 1 has several numbers"),
        ("2\nlow\n8", "line 2 has 'low'"),
        ("2,,8", "line 1 has ''"),
        ("max_error\n#N/A\n8", "line 2 has '#N/A'"),
        ("2;1,200;8", "decimals or thousands"),
        ("0,5;1.200;8", "decimals or thousands"),
        ("band,max_error\n0,0,5\n1,2", "line 2 has more cells"),
        ("band,max_error\n0,2\n2,8", "each band once"),
        ("2\0\n\0", "UTF-8"),
    ],
)
def test_a_doubtful_file_is_refused(tmp_path, text, cause):
    (tmp_path / "bounds.txt").write_text(text)
    with pytest.raises(InputError, match=rf"bounds\.txt: .*{cause}"):
        parse_bounds(str(tmp_path / "bounds.txt"))


def test_neither_numbers_nor_a_file():
    with pytest.raises(OptionError, match="'four' is none"):
        parse_bounds("four")
