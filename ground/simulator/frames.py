"""For `simulate`: a cube's companion frame, made from the cube, and the scores of its estimates."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...common.base.inputs import naming
from ...common.base.outputs import write_file
from ...common.errors import InputError
from ...common.files import open_scene
from ..ddsr.companions import shot_of
from ..ddsr.files import upsample_file
from ..ddsr.guide import GuideError
from ..ddsr.imaging.rendering import Score, photograph
from ..ddsr.imaging.visible import Visible
from ..publish.frames import FOLDER, cube_beside, extract_frames

_MAX_LINES = 4096  # of a cube's first lines, which its frame shows
_STRIP_LINES = 64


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
        """Upsample the frame in a stream that has come down, alone and with its cube as a guide."""
        if not stream.exists() or not (frames := extract_frames(stream, stream.parent / FOLDER)):
            return None
        shot = shot_of(*frames[0])
        alone, guided = shot.path.with_suffix(".alone.hdr"), shot.path.with_suffix(".hdr")
        upsample_file(shot, alone, force=True, threads=threads)
        scores: dict[str, object] = {"frame": shot.path.name, "bytes": shot.path.stat().st_size}
        scores["alone"] = self._figures(alone, self._white)
        try:
            if cube := cube_beside(stream):
                upsample_file(shot, guided, cube, force=True, threads=threads)
                scores["guided"] = self._figures(guided, 1)
        except GuideError as error:
            scores["no_guide"] = str(error)
        return scores

    def _figures(self, estimate: Path, scale: float) -> dict[str, float]:
        score, cube = Score(self._white), open_scene(estimate).cube
        for lines, truth in self._strips():
            score.add(truth, cube[lines] * scale)
        return score.figures()
