"""How far a bet's return can stray from its mean by chance.

The limits are Chernoff's, from the bet's whole pay table. A normal curve would raise false alarms
on a bet with a rare, large prize, even after many thousands of rounds.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

# Each thing that one unit can come back as, and its chance.
Outcomes: TypeAlias = Sequence[tuple[float, float]]

_HALVINGS = 40


class Stakes(NamedTuple):
    """The sums, over independent rounds, of their stakes and of those squared and cubed."""

    total: int
    squared: int
    cubed: int

    @property
    def like_rounds(self) -> float:
        """Return the number of equal stakes whose return would vary as much as these."""
        return self.total**2 / self.squared


def mean(outcomes: Outcomes) -> float:
    return math.fsum(value * chance for value, chance in outcomes)


def above(outcomes: Outcomes, stakes: Stakes, risk: float) -> float:
    """Return the margin by which the return passes its mean with a chance of `risk` at most.

    Mixed stakes are taken as equal ones in two ways, and the wider limit is used: with the same
    total and variance, and with the same variance and skew, which allows for a few huge stakes.
    """
    total, squared, cubed = stakes
    centre, rarity = mean(outcomes), -math.log(risk)
    gaps = [(value - centre, chance) for value, chance in outcomes if chance]
    by_skew = _drift(gaps, rarity * (cubed**2 / squared**3)) * (squared**2 / (cubed * total))
    return max(_drift(gaps, rarity / stakes.like_rounds), by_skew)


def below(outcomes: Outcomes, stakes: Stakes, risk: float) -> float:
    return above([(-value, chance) for value, chance in outcomes], stakes, risk)


def _drift(gaps: Outcomes, rate: float) -> float:
    """Find the average gap from the mean whose chance falls as exp(-rate) with each round."""
    top = max(gap for gap, _ in gaps)
    if rate >= -math.log(sum(chance for gap, chance in gaps if gap == top)):
        return top

    def tilted(tilt: float) -> tuple[float, float]:
        weights = [(gap, chance * math.exp(tilt * (gap - top))) for gap, chance in gaps]
        total = sum(weight for _, weight in weights)
        drift = sum(gap * weight for gap, weight in weights) / total
        return drift, tilt * (drift - top) - math.log(total)

    low, high = 1e-15, 1e9
    for _ in range(_HALVINGS):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if tilted(middle)[1] < rate else (low, middle)
    return tilted(high)[0]
