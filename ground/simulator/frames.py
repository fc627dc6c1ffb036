"""For `simulate`: a cube's companion frame, made from the cube, and the scores of its estimates."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...common.base.inputs import naming
from ...common.base.outputs import atomic_outputs, write_file
from ...common.camera.placement import Placement
from ...common.cube.fields import MAP_FIELDS, discard
from ...common.errors import InputError
from ...common.files import open_scene
from ...common.formats.envi import Layout
from ..ddsr.files import Shot, sharpen_file, upsample_file
from ..ddsr.guide import GuideError
from ..ddsr.imaging.footprints import Footprints, Window, window_under
from ..ddsr.imaging.rendering import Score, photograph
from ..ddsr.imaging.visible import Visible
from ..export.envi import write_envi
from ..export.writers import cube_files
from ..publish.frames import FOLDER, cube_beside, extract_frames

_MAX_LINES = 4096  # of a cube's first lines, which its frame shows
_STRIP_LINES = 64
_FINER = Placement((0.3, 0.6), 4, 2)  # of the frame on the coarser cube, which `sharpen` is not told
_COARSE_LINES = 8


class SyntheticFrame:
    def __init__(self, original: Path, nodata: float | None) -> None:
        with naming(original):
            self._cube = Visible(open_scene(original, nodata))
            spectra = self._cube.survey()[1]
            if not spectra.size or (white := np.percentile(spectra, 99.9)) <= 0:
                raise InputError("it has no light from 400 to 700 nm, so no frame can be made of it")
        self._white = float(white)

    def _strips(self) -> Iterator[tuple[slice, np.ndarray]]:
        for top in range(0, min(self._cube.shape[0], _MAX_LINES), _STRIP_LINES):
            yield (lines := slice(top, top + _STRIP_LINES)), self._cube.read(lines)

    def render(self, response: np.ndarray, target: Path) -> None:
        """A linear JPEG frame, exposed so that one sample in a thousand is beyond full scale."""
        camera = (response.T / self._white).astype(np.float32)
        write_file(
            target, photograph(np.concatenate([np.nan_to_num(each) @ camera for _, each in self._strips()]))
        )

    def score(self, stream: Path, threads: int | None) -> dict[str, object] | None:
        """Upsample the frame in a stream that has come down, alone and guided, and sharpen a cube by it."""
        if not stream.exists() or not (frames := extract_frames(stream, stream.parent / FOLDER)):
            return None
        shot = Shot.of(*frames[0])
        alone, guided = shot.path.with_suffix(".alone.hdr"), shot.path.with_suffix(".hdr")
        upsample_file(shot, alone, force=True, threads=threads)
        scores: dict[str, object] = {"frame": shot.path.name, "bytes": shot.path.stat().st_size}
        scores["alone"] = self._figures(alone, self._white)
        try:
            if cube := cube_beside(stream):
                upsample_file(shot, guided, cube, force=True, threads=threads)
                scores["guided"] = self._figures(guided, 1)
                scores |= self._sharpen(Visible.open(cube), shot, threads)
        except GuideError as error:
            scores["no_guide"] = str(error)
        return scores

    def _sharpen(self, arrived: Visible, shot: Shot, threads: int | None) -> dict[str, object]:
        """No truth is finer than the original, so it is the cube that is made coarser than the frame."""
        coarse, sharp = (shot.path.with_suffix(f".{name}.hdr") for name in ("coarse", "sharpened"))
        shape = min(arrived.shape[0], _MAX_LINES), arrived.shape[1]
        _write_coarse(arrived, shape, coarse)
        try:
            sharpen_file(coarse, shot, sharp, force=True, threads=threads)
        except GuideError as error:
            return {"not_sharpened": str(error)}
        found, corners = Placement.of(open_scene(sharp).fields), np.meshgrid(*([0, size] for size in shape))
        assert found
        missed = np.hypot(*np.subtract(_FINER.to_frame(*found.to_cube(*corners)), corners)).max()
        return {
            "sharpened": self._figures(sharp, 1) | {"scale": _FINER.scale, "misplaced_pixels": float(missed)}
        }

    def _figures(self, estimate: Path, scale: float) -> dict[str, float]:
        score, cube = Score(self._white), Visible.open(estimate)
        for lines, truth in self._strips():
            score.add(truth, cube.read(lines) * scale)
        return score.figures()


def _write_coarse(fine: Visible, shape: tuple[int, int], target: Path) -> None:
    """The cube as a spectrometer with larger pixels would have seen it., or NaN at its edges."""
    lines, samples = (range(math.ceil(size / _FINER.scale)) for size in shape)
    bands, fields = fine.scene.cube.shape[2], dict(fine.scene.fields)
    discard(fields, *MAP_FIELDS, "data ignore value")

    def strip(window: Window) -> np.ndarray:
        under = window_under(_FINER.to_frame, window, shape)
        means = np.full((*map(len, window), bands), np.nan, np.float32)
        if all(under):
            footprints = Footprints(
                _FINER, under, fine.present(under), window, np.ones(means.shape[:2], bool)
            )
            means[footprints.whole] = footprints.average(fine.bands(under, slice(None)))[footprints.whole]
        return means

    strips = (strip((lines[top : top + _COARSE_LINES], samples)) for top in lines[::_COARSE_LINES])
    with atomic_outputs(cube_files(target), force=True) as (data, header):
        write_envi(
            data, header, Layout((len(lines), len(samples), bands), np.dtype("<f4"), "bil"), fields, strips
        )
