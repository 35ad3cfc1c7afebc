"""All 154,143,080 seven-card hands, in the 292,253 classes that rank and set alike.

A class is the cards' ranks, whether the joker is there, and which ranks share the suit that can
flush, if one can.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations, combinations_with_replacement
from math import comb, prod

from woodpile.core.games.cards import ACE, FACES, JOKER, RANK_LETTERS, SUITS
from woodpile.core.games.notation import Pieces

_CARDS = {
    rank: [FACES.index(letter + suit) for suit in SUITS] for rank, letter in RANK_LETTERS.items()
}


def every_hand() -> Iterator[tuple[Pieces, int]]:
    for joker in ((), (JOKER,)):
        for ranks in combinations_with_replacement(range(2, ACE + 1), 7 - len(joker)):
            counts = Counter(ranks)
            if max(counts.values()) > 4:
                continue
            unsuited = prod(comb(4, count) for count in counts.values())
            for size in range(5 - len(joker), len(counts) + 1):
                for suited in combinations(counts, size):
                    cards, hands = _with_flush(counts, suited)
                    if hands:
                        unsuited -= hands
                        yield cards + joker, hands
            # Taking the suits in turn puts at most two cards in any.
            yield tuple(_CARDS[rank][i % 4] for i, rank in enumerate(ranks)) + joker, unsuited


def _with_flush(counts: Counter[int], suited: tuple[int, ...]) -> tuple[Pieces, int]:
    """Return a hand whose spades are exactly `suited`, and the count of its like in any suit."""
    others = {rank: count - (rank in suited) for rank, count in counts.items()}
    cards = [_CARDS[rank][0] for rank in suited]
    cards += [card for rank, count in others.items() for card in _CARDS[rank][1 : 1 + count]]
    return tuple(cards), 4 * prod(comb(3, count) for count in others.values())
