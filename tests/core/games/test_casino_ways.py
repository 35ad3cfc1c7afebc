"""The Atlantic City and Foxwoods ways, and the rule sets that trade commission for a push."""

from random import Random

import pytest

from support import plain_poker as plain
from support.counting import net
from support.hands import hand, pieces, showdown, table

ATLANTIC_CITY, FOXWOODS = "pai-gow-poker-atlantic-city", "pai-gow-poker-foxwoods"
FREE, QUEEN_HIGH, FACE_UP = (
    f"pai-gow-poker-{name}" for name in ("commission-free", "queen-high", "face-up")
)
EACH_WAY = pytest.mark.parametrize(
    ("rule_set", "way"), [(ATLANTIC_CITY, plain.atlantic_city), (FOXWOODS, plain.foxwoods)]
)

# The cards, then the low hand in Atlantic City and at Foxwoods.
EXAMPLES = [
    ("Ks Kh Kd Kc As 9h 2d", "As 9h", "Ks Kh"),
    ("9s 9h 9d 2c 2s Ah Kd", "Ah Kd", "2s 2c"),
    ("9s 9h 9d 2c 2s Ah Qd", "2s 2c", "2s 2c"),
    ("6s 6h 3d 3c Ks 9h 8d", "Ks 9h", "Ks 9h"),
    ("Ts Th 6d 6c Ks 9h 2d", "Ks 9h", "6d 6c"),
    ("Ts Th 7d 7c Ks 9h 2d", "7d 7c", "7d 7c"),
    ("Ts Th 7d 7c Jk 4h 2d", "Jk 4h", "Jk 4h"),
    ("Js Jh 6d 6c As 9h 2d", "As 9h", "6d 6c"),
    ("Js Jh 7d 7c As 9h 2d", "7d 7c", "7d 7c"),
    ("Js Jh Td 9c 9s 8h 7d", "9s 9c", "9s 9c"),
    ("Ks Kh As 9s 7s 4s 2d", "Kh 2d", "As 9s"),
    ("9s 9h As Ks 7s 4s 2d", "9h 2d", "9h 2d"),
    ("Ks Kh Qd Jc Ts 9h Ad", "Ad Ks", "Ad Ks"),
]


def test_atlantic_city_vectors(catalog):
    game, rows = catalog.get(ATLANTIC_CITY).game, table("poker-house-way.tsv")
    assert any(row["atlantic_city"] != row["classic"] for row in rows)
    for row in rows:
        assert hand(game, row["hand"]).parts == hand(game, row["atlantic_city"]).parts, row


@pytest.mark.parametrize(("cards", "atlantic_city", "foxwoods"), EXAMPLES)
def test_examples(catalog, cards, atlantic_city, foxwoods):
    for rule_set, low in ((ATLANTIC_CITY, atlantic_city), (FOXWOODS, foxwoods)):
        game = catalog.get(rule_set).game
        assert hand(game, cards).parts[1] == pieces(game, low), rule_set


def check_agreement(rules, way, hands):
    game, used = rules.game, set()
    for cards in hands:
        ours = game.house_way(game.notation.read(cards))
        assert tuple(game.notation.write(ours.parts[1])) == way(cards).cards, cards
        assert not ours.foul, cards
        used.add(ours.rule)
    assert used == {rule.name for rule in rules.message.house_way.rules}


@EACH_WAY
def test_the_plain_way_agrees_on_a_sample(catalog, rule_set, way):
    # The listed hands bring in the rules that are too rare to draw.
    listed = [row["hand"] for row in table("poker-house-way.tsv")] + [each[0] for each in EXAMPLES]
    hands = [*map(str.split, listed), *plain.sample(Random(4), 1_500)]
    check_agreement(catalog.get(rule_set), way, hands)


@pytest.mark.slow
@EACH_WAY
def test_the_plain_way_agrees_on_every_class(catalog, rule_set, way):
    rules = catalog.get(rule_set)
    check_agreement(rules, way, (rules.game.notation.write(h) for h, _ in rules.game.every_hand()))


@pytest.mark.parametrize("rule_set", [FREE, QUEEN_HIGH, FACE_UP])
def test_without_commission_the_house_banks_and_plays_as_in_atlantic_city(catalog, rule_set):
    rules = catalog.get(rule_set)
    assert (rules.commission, rules.player_banking) == (0, False)
    assert rules.message.house_way == catalog.get(ATLANTIC_CITY).message.house_way


# Each player's hand, with what 100 on `bonus` and on `insurance` win.
PLAYERS = {
    "Kc Kd Kh 6c 6d / Ac Ad": (500, -100),
    "Kc Kd 6c 5d 3c / Ac Ad": (-100, -100),  # a foul
    "Kh 6c 6d 3c 2c / Kc Kd": (500, -100),  # a foul
    "Tc 6c 5d 3c 2c / 9d 8d": (-100, 2500),
    "6c 5d 3c 2c 8d / Tc 9d": (-100, 2500),  # a foul
}


@pytest.mark.parametrize(
    ("rule_set", "dealer", "pushes"),
    [
        (FREE, "Qs 9h 8s 7h 4s 3h 2s", True),
        (FREE, "Js Jh 9s 5h 4s 3h 2s", True),  # a pair in the high hand is no matter
        (FREE, "Qs Th 8s 7h 4s 3h 2s", False),
        (FREE, "Qs 8h 7s 5h 4s 3h 2s", False),
        (FREE, "Js Jh 9s 9h 4s 3h 2s", False),  # two Nines are not Nine-high
        (QUEEN_HIGH, "Qs Th 8s 7h 4s 3h 2s", True),
        (QUEEN_HIGH, "Ks Th 8s 7h 4s 3h 2s", False),
        (QUEEN_HIGH, "Js Th 8s 7h 4s 3h 2s", False),
        (QUEEN_HIGH, "Qs Th 8s 7s 4s 3h 2s", False),  # a flush
        (QUEEN_HIGH, "Qs Jh Ts 9h 8s 3h 2s", False),  # a straight
        (QUEEN_HIGH, "Qs Th 8s 7h 4s 2h 2s", False),
        (FACE_UP, "As Th 8s 7h 4s 3h 2s", True),
        (FACE_UP, "Jk Qh 9s 8h 4s 3h 2s", True),  # the joker is an Ace
        (FACE_UP, "Jk Qh 9s 5h 4s 3h 2s", False),  # unless it makes a straight
        (FACE_UP, "As Jk 9s 8h 4s Qh 2h", False),
        (FACE_UP, "Ks Th 8s 7h 4s 3h 2s", False),
    ],
)
def test_the_dealers_hand_pushes_main_bets_fouled_or_not(catalog, rule_set, dealer, pushes):
    rules, fouls = catalog.get(rule_set), 0
    for player, side_bets in PLAYERS.items():
        result = showdown(rules.game, f"{player} vs {dealer}")
        played = {"both": 100, "one-each": 0, "neither": -100, "foul": -100}[result.reason]
        assert net(rules, "main", result) == (0 if pushes else played), player
        assert rules.bets["main"].line(result).name.startswith("dealer-") == pushes
        assert (net(rules, "bonus", result), net(rules, "insurance", result)) == side_bets
        fouls += result.hand.foul
    assert fouls == 3


@pytest.mark.parametrize(
    ("rule_set", "player"),
    [
        (FREE, "Qs 9h 8s 7h 4s 3h 2s"),
        (QUEEN_HIGH, "Qs Th 8s 7h 4s 3h 2s"),
        (FACE_UP, "As Th 8s 7h 4s 3h 2s"),
    ],
)
def test_the_same_hand_in_a_players_seat_pushes_nothing(catalog, rule_set, player):
    rules = catalog.get(rule_set)
    assert net(rules, "main", showdown(rules.game, f"{player} vs Kc Kd Kh 6c 6d Ac Ad")) == -100
