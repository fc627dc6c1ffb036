"""The paper's noise schedule (section 4.2), and shorter walks along it."""

import numpy as np

STEPS = 1000
CROWDING = 3.0  # few steps are best spent at low noise, where detail is decided
# The share of the signal's power that is left at each t, alpha-bar in the paper. Nothing is lost at t = 0.
SIGNAL = np.cumprod(np.append(1.0, 1 - np.linspace(1e-4, 1e-2, STEPS)))


def timesteps(count: int, crowding: float = CROWDING) -> list[int]:
    """`count` falling times from 1,000, and then 0. A crowding of 1 spaces them evenly."""
    rising = np.arange(count + 1)
    return (rising + np.rint((STEPS - count) * (rising / count) ** crowding)).astype(int)[::-1].tolist()


def transition(time: int, earlier: int, churn: float = 1.0) -> tuple[float, float, float]:
    """Equation 3 between any two times: the weights of x0 and of x_t in the mean, and the deviation.

    The noise in x_t is replaced by fresh noise `churn` times as fast as in the paper.
    """
    now, then = SIGNAL[time], SIGNAL[earlier]
    kept = (now * (1 - then) / (then * (1 - now))) ** churn  # of the noise's power
    of_noisy = np.sqrt(kept * (1 - then) / (1 - now))
    return (
        float(np.sqrt(then) - of_noisy * np.sqrt(now)),
        float(of_noisy),
        float(np.sqrt((1 - kept) * (1 - then))),
    )
