"""Counts every deal of Tiles, by the 3,620 sets of four kinds: no word looks past the kind."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from itertools import product
from math import comb, lcm
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodpile.core.games.counting import (
    Answer,
    Kinds,
    Play,
    Progress,
    Question,
    Tally,
    check_size,
    count_hands,
)
from woodpile.core.games.game import Hand, Showdown, by_parts
from woodpile.core.games.notation import Pieces, without
from woodpile.core.games.pai_gow_tiles import words
from woodpile.core.games.pai_gow_tiles.game import PaiGowTiles
from woodpile.core.games.pai_gow_tiles.tiles import KIND, KINDS

# Whether the high hand won, and the low.
_RESULTS = tuple(product((False, True), repeat=2))


def plays(game: PaiGowTiles, question: Question) -> tuple[Play, ...]:
    chooses = question.lens.reads_whole or question.reads_of_player(words.STRENGTH_WORDS)
    return (Play.DEFAULT, Play.BEST) if chooses else (Play.DEFAULT,)


def count(game: PaiGowTiles, questions: Sequence[Question], progress: Progress) -> list[Answer]:
    classes = [(game.house_way(pieces), size) for pieces, size in game.every_hand()]
    opponents = _opponents([hand.pieces for hand, _ in classes])
    answers = []
    for question in questions:
        if question.play == Play.DEFAULT and question.lens.reads_one_hand:
            answers.append(count_hands(game, question.lens))
        else:
            answers.append(_Counter(game, classes, question).answer(opponents))
        progress("Counting every deal", len(answers), len(questions))
    return answers


def _opponents(classes: list[Pieces]) -> NDArray[np.int8]:
    """Return, at [i, j], how many hands of class j can be dealt beside one hand of class i."""
    ways = np.array([[comb(2 - taken, wanted) for wanted in range(3)] for taken in range(3)], "i1")
    left = np.ones((len(classes), len(classes)), np.int8)
    for kind in KINDS:
        held = np.array([sum(KIND[tile] is kind for tile in pieces) for pieces in classes])
        left *= ways[:, held][held]
    return left


class _Counter:
    """Counts the deals for one question, by the player's kind, then the dealer's and result."""

    def __init__(
        self, game: PaiGowTiles, classes: list[tuple[Hand, int]], question: Question
    ) -> None:
        self._game, self._classes, self._question = game, classes, question
        lens = question.lens
        player, dealer = (lens.other, lens.own) if question.banking else (lens.own, lens.other)
        self._player, self._dealer = Kinds(lambda hand: (player(hand), hand.foul)), Kinds(dealer)
        self._cells = np.array([len(_RESULTS) * self._dealer.number(hand) for hand, _ in classes])
        self._highs, self._lows = np.array([hand.ranks for hand, _ in classes]).T.copy()
        self._options = [
            [(option, self._player.number(option)) for option in self._settings(hand)]
            for hand, _ in classes
        ]
        check_size(self._player, self._dealer)
        self._width = len(_RESULTS) * len(self._dealer.examples)

    def answer(self, opponents: NDArray[np.int8]) -> Answer:
        counts: dict[int, NDArray[np.int64]] = defaultdict(lambda: np.zeros(self._width, np.int64))
        worth = cache(self._worth)
        for (_, size), options, left in zip(self._classes, self._options, opponents, strict=True):
            met = [(kind, self._meet(hand, left)) for hand, kind in options]
            kind, cells = met[0]
            if len(met) > 1:
                kind, cells = max(met, key=lambda each: _total(each[1], *worth(each[0])))
            counts[kind] += size * cells
        return Answer(
            [
                Tally(self._showdown(kind, cell), int(deals))
                for kind, cells in counts.items()
                for cell, deals in enumerate(cells)
                if deals
            ]
        )

    def _settings(self, hand: Hand) -> list[Hand]:
        """Return the settings to weigh. The house way is first, so it wins any tie."""
        if self._question.play == Play.DEFAULT:
            return [hand]
        lows = [setting.low for setting in self._game.holding(hand.pieces).settings]
        if self._question.may_foul:
            lows += [without(hand.pieces, low) for low in lows]
        others = [self._game.arrange(hand.pieces, low) for low in lows]
        return [hand, *(other for other in others if other.ranks != hand.ranks)]

    def _meet(self, hand: Hand, left: NDArray[np.int8]) -> NDArray[np.int64]:
        won = np.less if self._question.banking else np.greater
        high, low = won(hand.high_rank, self._highs), won(hand.low_rank, self._lows)
        return np.bincount(self._cells + 2 * high + low, left, self._width).astype(np.int64)

    def _showdown(self, kind: int, cell: int) -> Showdown:
        dealer_kind, result = divmod(cell, len(_RESULTS))
        hands = self._player.examples[kind], self._dealer.examples[dealer_kind]
        hand, against = reversed(hands) if self._question.banking else hands
        if hand.foul:
            return self._game.compare(hand, against)
        high, low = _RESULTS[result]
        return by_parts(hand, against, (high, ""), (low, ""))

    def _worth(self, kind: int) -> tuple[NDArray[Any], int]:
        """Return each cell's worth as an integer of any size, and their common denominator."""
        values = [self._question.value(self._showdown(kind, c), "") for c in range(self._width)]
        scale = lcm(*(value.denominator for value in values))
        return np.array([int(value * scale) for value in values], object), scale


def _total(cells: NDArray[np.int64], worth: NDArray[Any], scale: int) -> Fraction:
    return Fraction(cells.astype(object) @ worth, scale)
