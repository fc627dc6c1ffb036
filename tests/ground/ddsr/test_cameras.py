import numpy as np
import pytest

from cubelink.common import InputError
from cubelink.ground.ddsr.cameras import camera_response, photo_response

TENS = np.arange(400, 701, 10)


def curves(wavelengths):
    return np.exp(-0.5 * ((wavelengths[:, None] - [600, 540, 470]) / 28) ** 2)


def table(wavelengths=TENS, head="wavelength,r,g,b", order=(0, 1, 2), unit=1):
    rows = np.column_stack([wavelengths / unit, curves(wavelengths)[:, order]])
    return "\n".join([head, *(",".join(f"{number:.6f}" for number in row) for row in rows)]) + "\n"


@pytest.fixture
def read(tmp_path):
    def run(text):
        (tmp_path / "camera.csv").write_bytes(text.encode())
        return camera_response(tmp_path / "camera.csv")

    return run


SAVED = {
    "clean": table(),
    "micrometres": table(head="Wavelength (µm),Red,Green,Blue", unit=1000),
    "every nanometre": table(np.arange(350, 900)),
    "uneven and falling": table(np.geomspace(780, 380, 90)),
    "faded early": table(np.arange(400, 681, 10)),
    "blue first": table(head="λ [nm],QE_Blue,QE_Green,QE_Red", order=(2, 1, 0)),
    "two greens": table(head="nm,R,Gr,Gb,B", order=(0, 1, 1, 2)),
    "another column": table(head="wl,Mono,red,green,blue", order=(1, 0, 1, 2)),
    "unnamed index": table(head=",R,G,B"),
    "no names": table(head=""),
    "names in a comment": table(head="# nm,b,g,r", order=(2, 1, 0)),
    "European": "\ufeff" + table().replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
    "spaces": table(head="Wavelength (nm),Blue,Green,Red", order=(2, 1, 0)).replace(",", "   "),
    "titled": "Camera 7, measured 2019\n\n" + table().replace("\n", "\n,,,\n") + "Source: the lab\n",
    "in rows": "\n".join(map("\t".join, zip(*(row.split(",") for row in table().split()), strict=True))),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_as_people_save_it(name, read):
    np.testing.assert_allclose(read(SAVED[name]), (curves(TENS) / curves(TENS).sum(axis=0)).T, atol=2e-3)


REFUSED = {
    "no table": "",
    "run from 500 to 700": table(TENS[10:]),
    "between 480 and 610": table(np.delete(TENS, range(9, 21))),
    "do not peak in the order": table(head="", order=(2, 1, 0)),
    "must be named blue": table(head="nm,red,green,nir"),
    "must be named green": table(head="nm,red,blue", order=(0, 2)),
    "do not differ": table(order=(0, 0, 1)),
    "stands twice": table() + table(head=""),
    "line 4 has 'n/a'": table().replace("420.000000", "n/a"),
    "more cells": table().replace(".", ","),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_doubtful_table_is_refused(cause, read):
    with pytest.raises(InputError, match=rf"camera\.csv.*{cause}"):
        read(REFUSED[cause])


def test_the_built_in_responses(cie):
    assert TENS[cie.argmax(axis=1)].tolist() == [600, 560, 450]
    assert cie[1, 15] == pytest.approx(0.99495 / 10.68, rel=1e-3)
    photo = photo_response(np.eye(3))
    np.testing.assert_allclose(photo.sum(axis=1), 1)
    assert photo[0, 12] < 0  # 520 nm lies outside sRGB
