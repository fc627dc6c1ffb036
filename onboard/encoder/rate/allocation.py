"""Sharing a scene's bytes, or its squared error, among its segments."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ....common.codec.workspace import workspace
from ....common.container.header import Header
from ....common.container.packets import Key, Kind
from ....common.errors import OptionError
from ....common.fidelity import Mode
from ..coded import overheads
from ..progress import Progress
from ..saturation import saturated_bytes
from ..transform import ForwardTransform
from .control import PROBE_TOLERANCE
from .probe import Probe
from .search import solve
from .targets import DistortionTarget, RateTarget, Target

RATE_WINDOW = (0.982, 1.0)  # of the budget
SNR_WINDOW = (10**-0.012, 1.0)  # of the error allowed. A tally is within 0.04 dB of the truth.
_END_BYTES = 60  # of the packet that may end a live scene, with its place in the index
_HEADER_SLACK = 64  # bytes by which the header may grow with the rate, and with the layers below it
_SLACK = 0.02  # of a segment's share, that later segments can make up for
_LADDER = 2.0 ** np.array([0, 0.7, 1.5, 2.5, 4, 6, 9])  # of a segment's own step, at which it is estimated
_MOST_EXTRAPOLATED = 4  # of the logarithm of a value
_LOSSLESS_NEAR = 0.6  # of a size, under which the rest of lossless may fit too: repeats can save a third


def is_near_lossless(probe: Probe, step: float, size: float) -> bool:
    """Whether lossless might fit where this step takes so many bytes."""
    coarse = max(step * probe.effort.step_factor, 1) ** 2
    more = (
        np.log2(np.clip(12 * probe.klt.all_variances, 1, coarse)).sum() + 2 * np.log2(probe.klt.scales).sum()
    )
    return bool(more * probe.pixels / 16 < _LOSSLESS_NEAR * size)


def bytes_for(header: Header, lines: int) -> int:
    return math.floor(min(header.fidelity.value, 1e6) * lines * header.shape[1] * header.shape[2] / 8)


def refusal(header: Header, lines: int, smallest: float) -> OptionError:
    rate = 8 * (smallest + _HEADER_SLACK) / (lines * header.shape[1] * header.shape[2])
    digits = 2 - math.floor(math.log10(rate))
    return OptionError(
        f"a rate of {header.fidelity.value:g} gives this cube {bytes_for(header, lines):,} bytes, and its "
        f"headers need {smallest:,.0f}: the smallest rate that works is "
        f"{math.ceil(rate * 10**digits) / 10**digits:g}"
    )


@dataclass(frozen=True)
class Shares:
    """Of a scene that was looked at before it is coded: what each segment takes when all have one step."""

    total: float  # bytes, or squared error
    floors: np.ndarray  # bytes that a segment needs whatever its step
    values: np.ndarray
    is_near_lossless: bool


def survey(header: Header, progress: Progress, segments: Iterable[ForwardTransform], power: float) -> Shares:
    """`power` is a guess at the scene's, for an SNR."""
    is_rate, noise_ratio = header.fidelity.mode == Mode.RATE, 10 ** (-header.fidelity.value / 10)
    amount = bytes_for(header, header.shape[0]) if is_rate else power * noise_ratio
    target: Target = RateTarget(0, 0, header, progress.ledgers[-1]) if is_rate else DistortionTarget(0, 0)
    curves: list[tuple[np.ndarray, np.ndarray] | None] = []
    floors, fixed, power, near = [], [], 0.0, False
    for index, transform in enumerate(segments):
        segment, least = transform.segment, overheads(transform, index, 1)
        least.pop(Key(0, index, Kind.PATTERN), None)
        least[Key(0, index, Kind.STRIP)] += saturated_bytes(segment) if is_rate else 0
        floors.append(floor := target.fixed(least))
        fixed.append(max(target.fixed(overheads(transform, index, max(len(header.rates), 1) + 1)) - floor, 0))
        if isinstance(target, RateTarget):
            target = replace(target, ledger=target.ledger.after(least))
        aim, power = amount * len(segment.lines) / header.shape[0], power + (0 if is_rate else segment.power)
        if not (segment.pixels and aim):
            curves.append(None)
            continue
        with workspace() as space:
            probe = Probe(transform, space)
            own = solve(probe, target, aim := max(aim - floor, aim / 4), PROBE_TOLERANCE)
            estimates = [probe.at(own.step * factor, own.count) for factor in _LADDER[1:]]
            values = [
                target.curve(own.estimate)[own.count],
                *(target.curve(one)[one.count] for one in estimates),
            ]
            near |= is_rate and is_near_lossless(probe, own.step, aim)
        curves.append((np.log(own.step * segment.grid.step * _LADDER), np.log(np.maximum(values, 1e-300))))
    total = amount if is_rate else power * noise_ratio
    left = total - (progress.ledgers[-1].size(header) if is_rate else 0) - sum(floors) - sum(fixed)
    values = _at_one_step(curves, left, target.SIGN) + fixed
    return Shares(total, np.array(floors), values, near or not any(curves))


def _at_one_step(curves: list[tuple[np.ndarray, np.ndarray] | None], amount: float, sign: int) -> np.ndarray:
    """Each curve's value at the step where they add up to an amount. Curves are of logarithms."""
    known, values = [own for own in curves if own], np.zeros(len(curves))
    if not known:
        return values
    steps = np.linspace(min(own[0][0] for own in known) - 4, max(own[0][-1] for own in known), 600)
    rows = []
    for own_steps, logs in known:
        slope = (logs[1] - logs[0]) / (own_steps[1] - own_steps[0])
        finer = (slope * np.minimum(steps - own_steps[0], 0)).clip(-_MOST_EXTRAPOLATED, _MOST_EXTRAPOLATED)
        rows.append(np.exp(np.interp(steps, own_steps, logs) + finer))
    at = min(int(np.count_nonzero(sign * (np.sum(rows, 0) - amount) < 0)), len(steps) - 1)
    values[[bool(own) for own in curves]] = [row[at] for row in rows]
    return values


def target_of(header: Header, shares: Shares | None, progress: Progress, lines: int, power: float) -> Target:
    """Of the next segment, which has so many lines and this power.

    Without `shares` it has the rate or the SNR of the scene, and the bytes that earlier ones left.
    """
    is_rate, ledger, index = header.fidelity.mode == Mode.RATE, progress.ledgers[-1], progress.segment
    window, spent = (RATE_WINDOW, ledger.size(header)) if is_rate else (SNR_WINDOW, progress.error)
    if shares is None and is_rate:
        total = bytes_for(header, progress.lines + lines)
        least, most = (total * edge - spent - header.is_live * _END_BYTES * (edge == 1) for edge in window)
    elif shares is None:
        least, most = (power * 10 ** (-header.fidelity.value / 10) * edge for edge in window)
    else:
        floors, values = shares.floors[index:], shares.values[index:]
        share = values[0] / values.sum() if values.any() else 1.0
        least, most = (
            floors[0] + share * max(shares.total * edge - spent - floors.sum(), 0) for edge in window
        )
        least -= _SLACK * most * (1 - share)
    return RateTarget(min(least, most), most, header, ledger) if is_rate else DistortionTarget(least, most)
