"""The shuffle, version 1: its vectors, its lack of bias and the edges of its inputs."""

import json
from collections import Counter
from itertools import permutations, product
from operator import length_hint

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.hands import VECTORS
from woodpile.core import games, rng
from woodpile.core.rng.shuffle import below, shuffled, words

CASES = json.loads((VECTORS / "shuffle.json").read_text(encoding="utf-8"))
SEED = bytes(range(48))

each_vector = pytest.mark.parametrize("case", CASES, ids=lambda case: case["game"])
seeds = st.binary(min_size=48, max_size=48)
client_seeds = st.lists(st.text("a é牌🃏\0", min_size=1, max_size=32), max_size=8)


def inputs(case):
    game = games.plain(case["game"])
    return game, bytes.fromhex(case["server_seed"]), game.pack * case.get("decks", 1)


def order(client_seeds, seed=SEED):
    return rng.draw(seed, client_seeds, range(52), dice=0, count=52).order


def test_the_vectors_cover_every_game_with_and_without_a_dropped_word():
    covered = {(case["game"], case["rejected_words"] > 0) for case in CASES}
    assert covered == set(product(games.NAMES, (False, True)))


@each_vector
def test_commitment_dice_and_whole_order(case):
    game, seed, shoe = inputs(case)
    drawn = rng.draw(seed, case["client_seeds"], shoe, dice=game.dice, count=len(shoe))
    assert rng.commitment(seed).hex() == case["commitment"]
    assert list(drawn.dice) == case["dice"]
    assert game.notation.write(drawn.order) == case["order"].split()


@each_vector
def test_words_dropped(case):
    game, seed, shoe = inputs(case)
    source = words(seed, case["client_seeds"])
    stream = iter([next(source) for _ in range(1000)])
    for _ in range(game.dice):
        below(stream, 6)
    shuffled(stream, shoe, len(shoe))
    used = 1000 - length_hint(stream)
    assert used - game.dice - (len(shoe) - 1) == case["rejected_words"]


@each_vector
def test_hands_by_position_from_a_deal_that_stops_early(case):
    game, seed, shoe = inputs(case)
    drawn = rng.draw(seed, case["client_seeds"], shoe, dice=game.dice, count=game.cut)
    dealt = game.deliver(drawn.order, drawn.dice, case.get("banker", 0))
    assert {
        game.position_name(position).replace(" ", ""): " ".join(game.notation.write(held))
        for position, held in dealt.items()
    } == case["hands"]


@given(seeds, client_seeds, st.integers(0, 3), st.integers(1, 416), st.data())
def test_stopping_early_gives_the_start_of_the_whole_order(seed, clients, dice, size, data):
    count = data.draw(st.integers(0, size))
    whole = rng.draw(seed, clients, range(size), dice=dice, count=size)
    part = rng.draw(seed, clients, range(size), dice=dice, count=count)
    assert sorted(whole.order) == list(range(size))
    assert (part.dice, part.order) == (whole.dice, whole.order[:count])


@pytest.mark.parametrize("n", [2, 3, 6, 32, 52, 53, 312, 364, 416])
def test_all_the_words_give_each_number_equally_often(n):
    # From the top, so that every word to be dropped is met.
    stream = iter(range(65535, -1, -1))
    counts = Counter()
    while length_hint(stream):
        counts[below(stream, n)] += 1
    assert counts == dict.fromkeys(range(n), 65536 // n)


def test_each_order_comes_from_exactly_one_run_of_choices():
    runs = product(range(6), range(5), range(4), range(3), range(2))
    orders = [shuffled(iter(run), range(6), 6) for run in runs]
    assert sorted(orders) == list(permutations(range(6)))


def test_client_seeds_are_not_joined_sorted_trimmed_or_normalised():
    lists = [[], ["abc"], ["ab", "c"], ["a", "bc"], ["c", "ab"], ["abc "], [" abc"], ["ABC"]]
    lists += [["abc", "abc"], ["\u00e9"], ["e\u0301"], ["\0"], ["a", "b"], ["a\0\1b"]]
    assert len({order(each) for each in lists}) == len(lists)


def test_the_last_byte_of_the_most_client_seeds_counts():
    most = ["x" * 128] * 8
    assert order(most) != order([*most[:7], "x" * 127 + "y"])


def test_a_client_seed_is_measured_in_bytes():
    assert len(order(["牌" * 42 + "xx"])) == 52
    with pytest.raises(ValueError, match="1 to 128 bytes"):
        order(["牌" * 43])


def test_every_byte_of_the_server_seed_counts():
    changed = [SEED[:i] + b"\xff" + SEED[i + 1 :] for i in range(48)]
    assert len({order([], seed) for seed in [SEED, *changed]}) == 49


@pytest.mark.parametrize(
    ("seed", "clients", "cause"),
    [
        (SEED, [""], "1 to 128 bytes"),
        (SEED, ["ok", "x" * 129], "1 to 128 bytes"),
        (SEED, ["x"] * 9, "at most 8"),
        (SEED[:47], [], "48 bytes"),
        (SEED + b"\0", [], "48 bytes"),
    ],
    ids=["empty", "long", "nine", "short-server-seed", "long-server-seed"],
)
def test_seeds_out_of_bounds_are_refused(seed, clients, cause):
    with pytest.raises(ValueError, match=cause):
        order(clients, seed)


def test_each_new_seed_is_48_new_bytes():
    drawn = {rng.new_seed() for _ in range(100)}
    assert len(drawn) == 100
    assert set(map(len, drawn)) == {48}


def test_a_draw_does_not_print_its_pieces():
    drawn = rng.draw(SEED, [], range(52), dice=3, count=52)
    assert not any(character.isdigit() for character in f"{drawn} {drawn!r}")
