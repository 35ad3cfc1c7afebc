"""Cards and tiles as people type them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.hands import pieces
from woodpile.core import games
from woodpile.core.games.notation import split_typed
from woodpile.errors import Invalid

POKER, TILES, WAR, SAN_GONG = map(
    games.plain, ("pai-gow-poker", "pai-gow-tiles", "pai-gow-war", "san-gong")
)


@pytest.mark.parametrize(
    ("game", "typed", "canonical"),
    [
        (POKER, "as AS aS As", "As As As As"),
        (POKER, "10h 10H th 10♥", "Th Th Th Th"),
        (POKER, "A♠ K♥ Q♦ J♣ a♤ k♡ q♢ j♧", "As Kh Qd Jc As Kh Qd Jc"),
        (POKER, "A♠\ufe0f K♥\ufe0e", "As Kh"),
        (POKER, "jk JK joker JOKER 🃏", "Jk Jk Jk Jk Jk"),
        (POKER, "\ufeffAs,Kh, Qd;Jc\t2c\u00a03c\r\n", "As Kh Qd Jc 2c 3c"),
        (TILES, "1-2 2-1 2-4 5-6", "2-1 2-1 4-2 6-5"),
        (TILES, "6:6, 3:6, 4|5, 1–4", "6-6 6-3 5-4 4-1"),
    ],
)
def test_spellings(game, typed, canonical):
    assert game.notation.write(pieces(game, typed)) == canonical.split()


def test_one_piece_may_have_space_around_it():
    assert POKER.notation.write(POKER.notation.read(["\ufeff as\r\n"])) == ["As"]


@pytest.mark.parametrize(("game", "faces"), [(POKER, 53), (TILES, 21), (WAR, 52), (SAN_GONG, 52)])
def test_every_piece_reads_back(game, faces):
    written = game.notation.write(game.pack)
    assert len(set(written)) == faces
    assert game.notation.read(written) == game.pack


@pytest.mark.parametrize(
    ("game", "typed", "cause"),
    [
        (POKER, "As Kh Qd", "a hand has 7 cards, not 3"),
        (POKER, "As Kh Qd Jc 9s 8s 1s", "'1s' is not a card; write rank then suit"),
        (POKER, "As Kh Qd Jc 9s 8s 6-6", "'6-6' is not a card"),
        (POKER, "As Kh Qd Jc 9s 8s A♠", "As appears 2 times, and the deck has 1"),
        (POKER, "Jk Kh Qd Jc 9s 8s joker", "Jk appears 2 times"),
        (TILES, "6-6 6-6 1-1 1-1 4-4", "a hand has 4 tiles, not 5"),
        (TILES, "6-6 6-6 1-1 7-1", "'7-1' is not a tile"),
        (TILES, "6-6 6-6 1-1 0-0", "'0-0' is not a tile"),
        (TILES, "6-6 6-6 6-6 1-1", "6-6 appears 3 times, and the deck has 2"),
        (TILES, "6-3 3-6 1-1 4-4", "6-3 appears 2 times, and the deck has 1"),
        (WAR, "As Jk", "Jk is not in the deck of pai-gow-war"),
        (SAN_GONG, "As Kh Jk", "Jk is not in the deck of san-gong"),
        (SAN_GONG, "", "a hand has 3 cards, not 0"),
    ],
)
def test_impossible_hands_are_refused_with_the_cause(game, typed, cause):
    with pytest.raises(Invalid, match=cause):
        game.read_hand(split_typed(typed))


@pytest.mark.parametrize(("name", "decks"), [("pai-gow-war", 6), ("pai-gow-war-7-deck", 7)])
def test_a_shoe_has_one_of_each_card_for_each_deck(catalog, name, decks):
    game = catalog.get(name).game
    game.check_held(pieces(game, "As " * decks))
    with pytest.raises(Invalid, match=f"the deck has {decks}"):
        game.check_held(pieces(game, "As " * (decks + 1)))


@given(st.sampled_from([POKER, TILES]), st.text(), st.integers(1, 1000))
def test_other_text_gets_a_short_printable_refusal(game, text, times):
    with pytest.raises(Invalid) as refusal:
        game.notation.piece(f"?{text}" * times)
    assert str(refusal.value).isprintable()
    assert len(str(refusal.value)) < 500
