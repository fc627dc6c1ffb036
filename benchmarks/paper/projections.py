"""Bytes with the shipped U against a 16 x 16 DCT in the same codec, with tables trained for each."""

import argparse
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from cubelink.common.files import open_scene
from cubelink.common.kernels.projection import Stages
from cubelink.ground.training.dataset import Region, component_examples, vectors_of
from cubelink.ground.training.entropy import fit_model
from cubelink.ground.training.tipml import tipml
from cubelink.ground.training.train import DESCENT_ROUNDS
from cubelink.ground.training.transform import by_energy, dct, dense, descend, principal, separable
from cubelink.workflows.evaluate_model import RATES, size_ratios


def ignore(rounds: int) -> None:
    pass


def alternatives(vectors: np.ndarray) -> dict[str, Callable[[], Stages]]:
    random = np.random.default_rng(0)
    return {
        "PCA": lambda: dense(principal(vectors)),
        "TIPML alone": lambda: dense(tipml(vectors, 128, random).rows),
        "descent alone": lambda: descend(separable(), vectors, DESCENT_ROUNDS, random, ignore),
    }


def print_row(name: str, ratios: np.ndarray) -> None:
    print(f"| {name} | {' | '.join(f'{ratio:.3f}' for ratio in [*ratios, ratios.mean()])} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path, help="the folder of ENVI cubes that the shipped model is from")
    parser.add_argument("test", type=Path, help="a folder of other ENVI cubes")
    parser.add_argument("--alternatives", action="store_true", help="also train U in three other ways")
    arguments = parser.parse_args()
    train, test = (
        {path.stem: open_scene(path) for path in sorted(folder.glob("*.hdr"))}
        or parser.error(f"{folder} holds no .hdr file")
        for folder in (arguments.train, arguments.test)
    )
    examples = component_examples([*map(Region.of, train.values())], np.random.default_rng(0))
    vectors = vectors_of(examples)
    with TemporaryDirectory() as folder:

        def with_tables(stages: Stages, name: str) -> Path:
            path = Path(folder, name)
            path.write_bytes(fit_model(by_energy(stages, vectors), examples, ignore).packed)
            return path

        def against_dct(model: Path | None, effort: str = "fast") -> np.ndarray:
            found = (size_ratios(scene, model, cosines, effort=effort) for scene in test.values())
            return np.array([[ratios[rate] for rate in RATES] for ratios in found])

        cosines = with_tables(dense(dct(16)), "dct.clm")
        print(f"| bytes over the DCT's, at bits a sample | {' | '.join(map(str, RATES))} | mean |")
        print("|---" * (2 + len(RATES)) + "|")
        shipped = against_dct(None)
        for name, ratios in zip(test, shipped, strict=True):
            print_row(name, ratios)
        print_row("the shipped U, all scenes", shipped.mean(0))
        print_row("the same with `--effort best`", against_dct(None, "best").mean(0))
        for name, fit in alternatives(vectors).items() if arguments.alternatives else ():
            print_row(name, against_dct(with_tables(fit(), "other.clm")).mean(0))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
