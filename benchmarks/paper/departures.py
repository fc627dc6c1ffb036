"""What each of our departures from the printed TIPML is worth, and how much K and T matter: PSNR in dB."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.paper.split import aligned_vectors, print_table, psnr, random_dictionary, shifted_vectors
from cubelink.ground.training.tipml import IMPROVED, PRINTED, Recipe, tipml

KEPT = {0.1: 26, 0.5: 128}


def measure(vectors: np.ndarray, recipe: Recipe, start: np.ndarray | None = None) -> list[str]:
    cells = []
    for kept in KEPT.values():
        learned = tipml(vectors, kept, np.random.default_rng(0), recipe, start)
        cells.append(f"{psnr(learned.rows[:kept]):.2f} ({len(learned.shares) - 1})")
    return cells


def main() -> None:
    aligned, shifted = aligned_vectors(), shifted_vectors()
    printed = {
        f"K = {sparsity}, T = {rounds}": measure(aligned, replace(PRINTED, sparsity=sparsity, rounds=rounds))
        for sparsity, rounds in ((2, 20), (8, 1), (8, 5), (8, 20), (8, 60), (24, 20))
    }
    printed["K = 8, T = 20, on as many shifted blocks"] = measure(
        shifted[:, :: shifted.shape[1] // aligned.shape[1]], PRINTED
    )
    print_table("as printed: PSNR (rounds)", [*KEPT], printed)
    changes = {
        "atoms not weighted": replace(IMPROVED, weighted=False),
        "Θ compounds": replace(IMPROVED, undoes=False),
        "P has only h rows": replace(IMPROVED, margin=0),
        "vectors not levelled": replace(IMPROVED, levels=False),
        "no flips": replace(IMPROVED, flips=False),
        "no Θ: r = 0": replace(IMPROVED, r=0),
        "K = 16": replace(IMPROVED, sparsity=16),
        "never stops early": replace(IMPROVED, tolerance=0),
    }
    ours = {"all departures": measure(shifted, IMPROVED), "aligned blocks": measure(aligned, IMPROVED)}
    ours |= {name: measure(shifted, recipe) for name, recipe in changes.items()}
    ours["a random dictionary, untrained"] = measure(
        shifted, replace(IMPROVED, rounds=0), random_dictionary()
    )
    print_table("ours: PSNR (rounds)", [*KEPT], ours)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
