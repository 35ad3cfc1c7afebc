"""Turning counts and scores into a p-value."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from woodpile.lab.battery.sample import Floats
from woodpile.v1.battery_pb2 import BatteryBin, BatteryCheck

# The usual 5 is too few: checks are judged far out in the tail, where the approximation is worst.
MIN_EXPECTED = 20

_PLOTTED_ALPHA = 0.01


class TooFew(Exception):
    """The check cannot be trusted on so few deals."""


def need(deals: int, least: int) -> None:
    if deals < least:
        raise TooFew(f"needs {least:,} deals")


def chi_square(statistic: float, freedom: int) -> BatteryCheck:
    return BatteryCheck(
        p_value=special.chdtrc(freedom, statistic),
        statistic=statistic,
        detail=f"{statistic:,.1f} on {freedom:,} df",
    )


def fit(values: NDArray[Any], chances: Sequence[float], first: int = 0) -> BatteryCheck:
    """Run Pearson's test on independent values. Rare ones are pooled; labels count from `first`."""
    seen = np.bincount(np.minimum(values, len(chances) - 1), minlength=len(chances))
    expected = len(values) * np.array(chances)
    starts, pooled = [0], 0.0
    for value, each in enumerate(expected):
        if (pooled := pooled + each) >= MIN_EXPECTED:
            starts.append(value + 1)
            pooled = 0.0
    starts.pop()  # What is left over joins the last bin.
    if len(starts) < 2:
        raise TooFew(f"needs two classes with {MIN_EXPECTED} expected in each")
    seen, expected = np.add.reduceat(seen, starts), np.add.reduceat(expected, starts)
    check = chi_square(float(((seen - expected) ** 2 / expected).sum()), len(starts) - 1)
    for index, (start, end) in enumerate(zip(starts, [*starts[1:], len(chances)], strict=True)):
        low, high = start + first, end - 1 + first
        label = f"{low}-{high}" if start else f"≤{high}"
        label = str(low) if low == high else f"{low}+" if end == len(chances) else label
        check.bins.append(BatteryBin(label=label, seen=seen[index], expected=expected[index]))
    return check


def extreme(scores: Floats, tried: int) -> BatteryCheck:
    """Judge the furthest of `tried` standard scores. `scores` has a row for each position."""
    worst = np.take_along_axis(scores, np.abs(scores).argmax(axis=1)[:, None], axis=1)[:, 0]
    furthest = float(np.abs(worst).max())
    check = BatteryCheck(
        p_value=min(1, 2 * tried * special.ndtr(-furthest)),
        statistic=furthest,
        detail=f"|z| {furthest:.2f}" + (f", the most of {tried:,}" if tried > 1 else ""),
    )
    if len(worst) > 1:
        check.scores.extend(worst)
        check.score_limit = -special.ndtri(_PLOTTED_ALPHA / 2 / tried)
    return check


def poisson(seen: int, expected: float, *, both_ways: bool) -> BatteryCheck:
    chance = special.pdtrc(seen - 1, expected) if seen else 1.0
    if both_ways:
        chance = min(1, 2 * chance, 2 * special.pdtr(seen, expected))
    mean = f"{expected:,.0f}" if expected >= 100 else f"{expected:.2g}"
    return BatteryCheck(p_value=chance, statistic=seen, detail=f"{seen:,} seen, {mean} expected")
