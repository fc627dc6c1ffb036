"""The full codec against the TIPML paper's scheme at equal bits, on the test lines of Indian Pines."""

import numpy as np
from scipy.optimize import brentq
from threadpoolctl import threadpool_limits

from benchmarks.paper.split import TEST, blocks, print_table, shifted_examples
from cubelink.common.codec.coefficients import Levels
from cubelink.common.codec.model import Model
from cubelink.common.codec.workspace import Workspace
from cubelink.common.kernels.observations import Coding
from cubelink.ground import decode
from cubelink.ground.compare import compare
from cubelink.ground.training.dataset import vectors_of
from cubelink.ground.training.entropy import CLASSES, fit_model
from cubelink.ground.training.tipml import tipml
from cubelink.ground.training.transform import dense
from cubelink.onboard import encode

RATES = (0.5, 1.0)
SAMPLING_RATES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.75, 1.0)
POWER = np.square(TEST, dtype=float).sum()


def scheme_model() -> Model:
    """Our TIPML's U, with entropy tables fitted to the coarse steps that these rates need."""
    examples, random = shifted_examples(), np.random.default_rng(0)
    stages = dense(tipml(vectors_of(examples), 128, random).rows)
    coarse = [example / np.float32(random.uniform(100, 500)) for example in examples]
    return fit_model(stages, coarse, lambda rounds: None)


def scheme_snr(model: Model, kept: int, rate: float) -> float:
    """At the step that spends the rate. Each band takes its cheapest class, and no header is charged."""
    observed, space = blocks(TEST) @ model.matrix.T, Workspace()
    groups = [observed[:, first : first + 16].transpose(0, 2, 1) for first in range(0, observed.shape[1], 16)]
    dropped = np.square(observed[..., kept:]).sum()

    def code(step: float) -> tuple[float, float]:
        bits, error = np.zeros((CLASSES, len(observed))), dropped
        for group in groups:
            coding, lanes = Coding(group.shape[2], kept, False), space.components(len(group))
            lanes[:] = 0
            lanes[: len(group), :256, : coding.blocks] = group
            for context_class, own in enumerate(bits):
                levels = Levels(np.full(len(group), context_class), model, space)
                levels.quantise(coding, step, lanes)
                own += levels.bits(coding)
            error += levels.errors[:, 1].sum()
        return bits.min(0).sum() / TEST.size, error

    step = np.exp(brentq(lambda log: code(np.exp(log))[0] - rate, -5, 10, xtol=1e-3))
    return float(10 * np.log10(POWER / code(step)[1]))


def main() -> None:
    model = scheme_model()
    scheme = {
        f"the paper's scheme at sampling rate {share}": [
            scheme_snr(model, round(256 * share), r) for r in RATES
        ]
        for share in SAMPLING_RATES
    }
    full = [compare(TEST, decode(encode(TEST, rate=rate))).snr for rate in RATES]
    rows = scheme | {"the full codec": full, "its gain": np.subtract(full, np.max([*scheme.values()], 0))}
    cells = {name: [f"{snr:.2f}" for snr in own] for name, own in rows.items()}
    print_table("SNR, dB, at bits a sample", [*RATES], cells)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
