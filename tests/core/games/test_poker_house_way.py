"""The classic house way: its vectors, every class of hand, and a second implementation."""

from collections import Counter, namedtuple
from math import comb
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import plain_poker as plain
from support.hands import hand, table, variant

# The hands that lines 1 to 26 decide.
LINES = """
    6 1_122 888 56_760 4_592 65_808 13_200 31_680 29_120 30_720 74_800 68_640 150_480 50_496 96_600
    3_823_464 2_898_720 17_581_112 1_057_060 6_413_616 6_705_072 4_331_232 10_918_800 10_736_712
    64_221_960 24_780_420
"""

Class = namedtuple("Class", "hands rule ranks foul")


@pytest.fixture(scope="module")
def game(catalog):
    return catalog.get("pai-gow-poker").game


def class_of(cards):
    """The ranks, the joker, and the ranks in a suit that can flush. Five cards' strength depends on
    their suits only through a flush, and seven cards can flush in one suit at most."""
    suits = [card[1] for card in cards]
    needed = 4 if "Jk" in cards else 5
    marked = [
        card if card == "Jk" else card[0] + "-*"[suits.count(card[1]) >= needed] for card in cards
    ]
    return "".join(sorted(marked))


def test_vectors(game):
    rows = table("poker-house-way.tsv")
    assert {int(row["line"]) for row in rows} == set(range(1, 27))
    for row in rows:
        ours = hand(game, row["hand"])
        assert (ours.parts, ours.rule) == (hand(game, row["classic"]).parts, row["line"]), row


@pytest.mark.thorough
def test_every_class(game):
    """One test, so that the enumeration runs once however the suite is shared among workers."""
    classes = {}
    for held, hands in game.every_hand():
        assert len(set(held)) == 7
        ours, name = game.house_way(held), class_of(game.notation.write(held))
        assert name not in classes
        classes[name] = Class(hands, ours.rule, ours.ranks, ours.foul)

    lines = Counter()
    for each in classes.values():
        lines[each.rule] += each.hands
    assert len(classes) == 292_253
    assert lines.total() == comb(53, 7)
    assert lines == {str(line): int(hands) for line, hands in enumerate(LINES.split(), 1)}
    assert [name for name, each in classes.items() if each.foul] == []

    # A class's one example does speak for its other hands.
    for cards in plain.sample(Random(1), 5_000):
        ours, example = game.house_way(game.notation.read(cards)), classes[class_of(cards)]
        assert (ours.rule, ours.ranks) == (example.rule, example.ranks), cards


def lines_agreed(game, hands):
    lines = set()
    for cards in hands:
        line, setting = plain.classic(cards)
        ours = game.house_way(game.notation.read(cards))
        assert (ours.rule, *game.notation.write(ours.parts[1])) == (str(line), *setting.cards), (
            cards
        )
        lines.add(line)
    return lines


def test_the_plain_way_agrees_on_a_sample(game):
    # The vectors' hands bring in the lines that are too rare to draw.
    hands = [row["hand"].split() for row in table("poker-house-way.tsv")]
    assert lines_agreed(game, [*hands, *plain.sample(Random(2), 3_000)]) == set(range(1, 27))


@pytest.mark.slow
def test_the_plain_way_agrees_on_every_class(game):
    hands = (game.notation.write(held) for held, _ in game.every_hand())
    assert lines_agreed(game, hands) == set(range(1, 27))


@given(st.integers(0, 2**32))
def test_remembered_answers_are_the_house_ways_own(game, seed):
    """Answers are remembered by ranks, so ask about the same ranks in many suits."""
    random = Random(seed)
    (cards,) = plain.sample(random, 1)
    for _ in range(10):
        suits = {letter: random.sample("shdc", 4) for letter in plain.LETTERS}
        resuited = [card if card == "Jk" else card[0] + suits[card[0]].pop() for card in cards]
        for held in map(game.notation.read, (resuited, cards)):
            setting, rule = game.way.choose(game.holding(held))
            assert game.house_way(held) == game.arrange(held, setting.low)._replace(rule=rule)


def test_rule_sets_do_not_share_remembered_answers(game, tmp_path):
    other = variant(tmp_path, "extends: pai-gow-poker\nhouse_way: {rules: {23: null}}").game
    cards = "9s 9h 4d 4c As Jh 7d"
    assert [hand(each, cards).rule for each in (game, other, game)] == ["23", "24", "23"]
