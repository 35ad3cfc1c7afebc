"""What a fair shuffle gives, worked out from the shoe. Nothing here is simulated.

`copies` holds, for each face, how many pieces in the shoe bear it. A distribution is a list of
chances, indexed by the value.
"""

from collections import Counter, defaultdict
from fractions import Fraction
from functools import cache
from itertools import count, product
from math import comb, factorial, perm

import numpy as np

Copies = tuple[int, ...]

_NEGLIGIBLE = 1e-9


@cache
def overlap(copies: Copies, size: int) -> list[float]:
    """Give the chance of each number of pieces, paired off, that two hands of `size` share."""
    end = size + 1
    ways = np.zeros((end, end, end))  # By pieces in one hand, in the other, and in common.
    ways[0, 0, 0] = 1
    for held in copies:
        before, ways = ways, np.zeros_like(ways)
        for one, other in product(range(min(held, size) + 1), repeat=2):
            both, weight = min(one, other), comb(held, one) * comb(held, other)
            ways[one:, other:, both:] += weight * before[: end - one, : end - other, : end - both]
    return list(ways[size, size] / float(comb(sum(copies), size) ** 2))


@cache
def collection(copies: Copies, size: int) -> list[float]:
    """Give the exact chance of each number of hands of `size` needed to see every face."""
    signs = Counter({0: 1})  # Over the sets of faces that are missed, by the pieces they hold.
    for held in copies:
        signs.subtract({missed + held: sign for missed, sign in signs.items()})
    total = sum(copies)
    avoiding = [(sign, comb(total - missed, size)) for missed, sign in signs.items()]
    done = [0.0]
    for hands in count(1):
        ways = sum(sign * each**hands for sign, each in avoiding)
        done.append(ways / comb(total, size) ** hands)
        if 1 - done[-1] < _NEGLIGIBLE:
            break
    return [0.0, *np.diff(done)]


@cache
def runs(low: int, total: int, length: int, *, replaced: bool) -> list[float]:
    """Give the chances of each count of low and high runs in `length`; `low` of `total` are low."""
    states: dict[tuple[int, bool | None, int], float] = {(0, None, 0): 1.0}
    for drawn in range(length):
        before, states = states, defaultdict(float)
        for (lows, last, so_far), chance in before.items():
            next_low = low / total if replaced else (low - lows) / (total - drawn)
            for is_low, step in ((True, next_low), (False, 1 - next_low)):
                if step > 0:
                    states[lows + is_low, is_low, so_far + (is_low != last)] += chance * step
    chances = [0.0] * (length + 1)
    for (_, _, so_far), chance in states.items():
        chances[so_far] += chance
    return chances


@cache
def gap(copies: Copies) -> list[float]:
    """Give the chance of each gap from one piece's face to the next's, counted round the faces."""
    faces, pairs = len(copies), perm(sum(copies), 2)
    return [
        sum(
            held * (copies[(face + step) % faces] - (step == 0)) for face, held in enumerate(copies)
        )
        / pairs
        for step in range(faces)
    ]


@cache
def match(copies: Copies, size: int) -> float:
    """Give the chance that two independent deals have the same first `size` faces."""
    terms = [Fraction(1)] + [Fraction(0)] * size  # An exponential generating function.
    for held in copies:
        own = [Fraction(perm(held, used) ** 2, factorial(used)) for used in range(held + 1)]
        terms = [
            sum((terms[n - used] * own[used] for used in range(min(held, n) + 1)), Fraction(0))
            for n in range(size + 1)
        ]
    return float(terms[size] * factorial(size) / perm(sum(copies), size) ** 2)


def staying(copies: Copies, start: list[int]) -> tuple[float, float]:
    """Give the mean and variance of how many places show the face that `start` has there."""
    total, held = sum(copies), [copies[face] for face in start]
    mean = sum(held) / total
    pairs = sum(
        held[i] * (held[j] - (start[i] == start[j]))
        for i, j in product(range(len(start)), repeat=2)
        if i != j
    )
    return mean, mean + pairs / perm(total, 2) - mean**2
