"""Bias too small for any statistic to see, ruled out by feeding chosen words."""

from itertools import permutations, product

import pytest

from woodpile.core import games
from woodpile.core.rng.shuffle import below, shuffled

LARGEST_SHOE = max(len(game.pack) * game.max_decks for game in map(games.plain, games.NAMES))


def test_the_boundary_for_every_size_that_a_shuffle_can_meet():
    assert LARGEST_SHOE == 416
    for n in range(2, LARGEST_SHOE + 1):
        # The last word that completes a whole cycle of 0 to n - 1.
        last_kept = range(n - 1, 65536, n)[-1]
        stream = iter([*range(last_kept + 1, 65536), last_kept, 0, 12345])
        assert [below(stream, n), below(stream, n), next(stream)] == [n - 1, 0, 12345], n


@pytest.mark.parametrize("n", range(1, 7))
def test_every_run_of_choices_gives_each_deal_once(n):
    for count in range(1, n + 1):
        runs = product(*(range(n - i) for i in range(count)))
        deals = [shuffled(iter(run), range(n), count) for run in runs]
        assert sorted(deals) == list(permutations(range(n), count))
