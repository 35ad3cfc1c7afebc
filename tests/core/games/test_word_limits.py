"""The first and last values that each game's words take."""

import pytest

from woodpile.core import games
from woodpile.core.games.conditions import Condition
from woodpile.errors import Faults

TILES, SAN_GONG = "pai-gow-tiles", "san-gong"


@pytest.mark.parametrize(
    ("game", "kind", "sound", "unsound"),
    [
        (TILES, "when_words", "holds teen", "holds"),
        (TILES, "when_words", "holds chong Look chop-gow gee-joon", "holds 2 4 6 8 9"),
        (TILES, "when_words", "pairs 0|2", "pairs 3"),
        (TILES, "when_words", "best-low 3-chong", "best-low 10"),
        (TILES, "play_words", "high-from 2 4", "high-from 2 4 6"),
        (TILES, "play_words", "low-from 2 4", "low-from 2 4 6"),
        (SAN_GONG, "pay_words", "total 0|9", "total 10"),
    ],
)
def test_a_word_takes_its_values_and_no_more(game, kind, sound, unsound):
    Condition([sound, unsound], getattr(games.plain(game), kind), faults := Faults(), "when")
    assert [fault.field for fault in faults] == ["when[1]"]
