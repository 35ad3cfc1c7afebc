import pytest

from woodpile.errors import Refusal
from woodpile.services import what_if

POKER_WIN = "As Ah Ad Ks Kh 3c 2d vs Qc Jd 9h 7s 5c 4d 2h"


@pytest.mark.parametrize(
    ("rule_set", "bet", "stake", "hands", "net", "explanation"),
    [
        ("pai-gow-poker", "main", 500, POKER_WIN, 475, "wins 500, less 5% commission of 25;"),
        ("pai-gow-poker", "main", 510, POKER_WIN, 484, "commission of 26 (rounded from 25.5)"),
        ("pai-gow-poker", "main", 1, POKER_WIN, 0, "commission of 1 (rounded from 0.05)"),
        ("pai-gow-poker", "main", 2**53 + 1, POKER_WIN, 8556839292003943, "450359962737049.65"),
        ("pai-gow-war", "main", 101, "Js Jh vs 7c Qd", 151, "3 to 2 wins 151.5, rounded to 151"),
        ("san-gong", "dragon", 50, "9c 2h 4h vs 9d 3s 3h", 47, "50 at 0.94 to 1 wins 47;"),
        ("san-gong", "dragon", 49, "9c 2h 4h vs 9d 3s 3h", 46, "46.06, rounded to 46"),
        ("san-gong", "phoenix", 49, "9c 2h 4h vs 9d 3s 3h", -49, "49 is lost; payout 0"),
        ("san-gong", "total-9", 49, "Kc Qh Th vs Jd 5s 5h", 0, "49 pushes; payout 49"),
    ],
)
def test_the_arithmetic_is_exact_and_shown(catalog, rule_set, bet, stake, hands, net, explanation):
    round_ = what_if.settle(catalog.get(rule_set), [(bet, stake)], "USD", hands)
    (result,), (house,) = round_.bets, round_.house
    assert (result.net, result.payout, house.net) == (net, stake + net, -net)
    assert explanation in result.explanation


@pytest.mark.parametrize(
    ("rule_set", "bets", "hands", "cause"),
    [
        ("pai-gow-poker", {"main": 2**62}, POKER_WIN, "could take the round past"),
        ("pai-gow-poker", {"main": 0}, POKER_WIN, "main must be 1 to"),
        ("pai-gow-poker", {"mian": 5}, POKER_WIN, "did you mean main?"),
        ("pai-gow-poker", {"main": 5}, POKER_WIN.replace("Qc", "As"), "As appears 2 times"),
        ("pai-gow-poker", {"main": 5}, POKER_WIN.replace("9h 7s 5c 4d 2h", ""), "7 cards, not 2"),
        ("pai-gow-poker", {"main": 5}, "As Ah Ad Ks Kh 3c 2d", 'write "PLAYER vs DEALER"'),
        ("pai-gow-tiles", {"main": 5}, "6-6 6-6 1-1 1-1 vs 6-5 5-1 / 4-2 2-1", "cannot foul"),
        ("pai-gow-war", {"main": 5, "double": 5}, "Qs As vs 2c 3c", "may not double"),
        ("pai-gow-war", {"main": 5, "double": 6}, "As Qs vs 2c 3c", "double must equal main"),
        ("san-gong", {"dragon": 5}, "Jk 2c 3c vs 4c 5c 6c", "Jk is not in the deck"),
    ],
)
def test_what_could_not_happen_is_refused(catalog, rule_set, bets, hands, cause):
    with pytest.raises(Refusal) as raised:
        what_if.settle(catalog.get(rule_set), list(bets.items()), "USD", hands)
    assert cause in str(raised.value)
