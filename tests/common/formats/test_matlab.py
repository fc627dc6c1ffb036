from functools import partial

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from cubelink.common import InputError
from cubelink.common.cube.fields import wavelengths_of
from cubelink.common.files import Choice, open_scene
from cubelink.common.formats import lazy


def save_73(path, arrays):
    """HDF5 behind a block of 512 bytes, with each array's axes reversed."""

    def add(group, arrays):
        for name, array in arrays.items():
            if isinstance(array, dict):
                add(group.create_group(name), array)
            else:
                group.create_dataset(name, data=np.atleast_2d(array).T, compression="gzip")

    with h5py.File(path, "w", userblock_size=512) as file:
        add(file, arrays)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


@pytest.fixture(params=[savemat, partial(savemat, do_compression=True), save_73])
def saved(request, tmp_path):
    def save(**arrays):
        request.param(tmp_path / "a.mat", arrays)
        return tmp_path / "a.mat"

    return save


def test_a_cube_beside_its_ground_truth(saved, convert, cube):
    source = saved(indian_pines=cube, gt=cube[:, :, 0] % 16, wavelength=np.arange(400.0, 460, 10))
    scene = open_scene(convert(source, "b.hdr"))
    np.testing.assert_array_equal(scene.cube, cube, strict=True)
    assert wavelengths_of(scene.fields, 6)[-1] == 450
    np.testing.assert_array_equal(open_scene(source, choice=Choice("gt")).cube, cube[:, :, :1] % 16)


def test_a_cube_in_a_struct(saved, cube):
    np.testing.assert_array_equal(open_scene(saved(scene={"data": cube / 7})).cube, cube / 7, strict=True)


def test_a_matrix_of_bands_and_pixels(saved, cube):
    source = saved(Y=cube.reshape(-1, 6, order="F").T, nRow=70, nCol=21)
    np.testing.assert_array_equal(open_scene(source).cube, cube)


def test_bands_that_may_be_first(saved, cube):
    source = saved(cube=cube[:21].transpose(2, 0, 1))
    with pytest.raises(InputError, match="--axes"):
        open_scene(source)
    np.testing.assert_array_equal(open_scene(source, choice=Choice(axes="bsq")).cube, cube[:21])


def test_a_cut_file(saved, cube):
    source = saved(cube=cube)
    source.write_bytes(source.read_bytes()[:5000])
    with pytest.raises(InputError, match="cut short"):
        open_scene(source)


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize(("axes", "order"), [("lines,samples,bands", "C"), ("samples,lines,bands", "F")])
def test_pixels_beside_h_and_w_need_their_order(saved, cube, axes, order, turned, monkeypatch):
    monkeypatch.setattr(lazy, "_BOX_BYTES", 1000)
    pixels = cube.reshape(-1, 6, order=order)
    source = saved(Y=pixels.T if turned else pixels, H=70, W=21)
    with pytest.raises(InputError, match=f"--axes {axes}"):
        open_scene(source)
    np.testing.assert_array_equal(open_scene(source, choice=Choice(axes=axes)).cube, cube)


def test_text_is_kept_and_other_things_are_named(tmp_path, cube):
    others = {"cells": np.array([1, "a"], object), "waves": np.ones((2, 2), complex)}
    savemat(tmp_path / "a.mat", {"cube": cube, "site": "Zürich", "gain": 2.5, **others}, do_compression=True)
    fields = open_scene(tmp_path / "a.mat").fields
    assert fields == {"site": "Zürich", "gain": "2.5", "cubelink omitted": "{cells, waves}"}
