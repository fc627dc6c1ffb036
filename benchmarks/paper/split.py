"""Indian Pines, split for the TIPML paper's experiment: lines 0 to 63 train, and 64 to 143 test."""

import numpy as np

from cubelink.common.cube.scene import Scene
from cubelink.common.files import open_scene
from cubelink.common.sample import sample_path
from cubelink.ground.compare import Comparison, compare
from cubelink.ground.training.dataset import Region, band_examples, vectors_of

SAMPLING_RATES = (0.1, 0.2, 0.3, 0.4, 0.5)
KEPT = [round(256 * rate) for rate in SAMPLING_RATES]
_PINES = np.array(open_scene(sample_path()).cube)
TRAIN, TEST = _PINES[:64], _PINES[64:144, :144]


def blocks(cube: np.ndarray) -> np.ndarray:
    """(band, block, pixel), of the aligned blocks."""
    whole = cube[:, :144].astype(np.float32).reshape(-1, 16, 9, 16, cube.shape[2])
    return whole.transpose(4, 0, 2, 1, 3).reshape(cube.shape[2], -1, 256)


def cube_of(vectors: np.ndarray) -> np.ndarray:
    return (
        vectors.reshape(len(vectors), -1, 9, 16, 16).transpose(1, 3, 2, 4, 0).reshape(-1, 144, len(vectors))
    )


def aligned_vectors() -> np.ndarray:
    """(pixel, vector), as the paper cuts its training data."""
    return blocks(TRAIN).reshape(-1, 256).T


def shifted_examples() -> list[np.ndarray]:
    """As `cubelink train --sampling-rate` draws them."""
    return band_examples([Region.of(Scene(TRAIN))], np.random.default_rng(0))


def shifted_vectors() -> np.ndarray:
    return vectors_of(shifted_examples())


def score(rebuilt: np.ndarray) -> Comparison:
    return compare(TEST, cube_of(rebuilt), peak=65535)


def psnr(rows: np.ndarray) -> float:
    """Of the test lines, projected on orthonormal rows."""
    return score(blocks(TEST) @ rows.T @ rows).mean_psnr


def random_dictionary() -> np.ndarray:
    atoms = np.random.default_rng(1).normal(size=(256, 256))
    return atoms / np.linalg.norm(atoms, axis=0)


def print_table(title: str, columns: list[object], rows: dict[str, list[str]]) -> None:
    print(f"\n| {title} | {' | '.join(map(str, columns))} |\n|---|{'---|' * len(columns)}")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
