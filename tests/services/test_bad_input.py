"""Bad input gets its status, reason, field and cause, and writes nothing."""

from datetime import timedelta

import pytest

from support import tables
from support.calls import fields, plain_channel, refused, send, status
from support.soundness import assert_replays
from support.tables import POKER, SAN_GONG, TILES, WAR, bet, terms
from woodpile.client import Decision
from woodpile.v1.game_service_pb2 import PlayRequest

INVALID = ("INVALID_ARGUMENT", "INVALID_REQUEST")
NO_RULES, NO_ROUND = ("NOT_FOUND", "RULE_SET_NOT_FOUND"), ("NOT_FOUND", "ROUND_NOT_FOUND")
CHANGED = ("FAILED_PRECONDITION", "RULE_SET_CHANGED")
MAX_STAKE, SEED = 10**15, "ab" * 48


def one_bet(rule_set=POKER, **fields):
    return {"rule_set": rule_set, "bets": [bet(**fields)]}


def crowd(count, name="total-9", **fields):
    bets = [bet(0, name, player=f"p-{n}", **fields) for n in range(count)]
    return {"rule_set": SAN_GONG, "bets": bets}


def assert_names(error, field, cause, expected=INVALID):
    assert (status(error), fields(error)) == (expected, [field])
    assert cause in error.violations[0].cause
    assert error.message.startswith(f"{field}: ")
    assert error.message.isprintable()


BAD_TERMS = {
    "zero stake": (one_bet(stake=0), "bets[0].stake", "1 or more"),
    "negative stake": (one_bet(stake=-(2**63)), "bets[0].stake", "1 or more"),
    "stake over the limit": (one_bet(stake=MAX_STAKE + 1), "bets[0].stake", "maximum"),
    "huge stake": (one_bet(stake=2**63 - 1), "bets[0].stake", "maximum"),
    "limit passed in two bets": (
        {"rule_set": SAN_GONG, "bets": [bet(0, "dragon", stake=MAX_STAKE)] * 2},
        "bets[1].stake",
        "other stakes",
    ),
    # Each can pay 5 × 10^15, and the 1,845th takes the sum past 2^63.
    "overflow": (crowd(1845, stake=MAX_STAKE), "bets[1844].stake", "past 9,223,372"),
    "unknown bet": (one_bet(name="mian"), "bets[0].bet", "no bet 'mian'"),
    "escape in a bet": (one_bet(name="\x1b[2J" * 9999), "bets[0].bet", "no bet"),
    "double at the deal": (one_bet(WAR, name="double"), "bets[0].bet", "after the deal"),
    "side bet alone": (one_bet(WAR, name="bonus"), "bets[0].bet", "no main bet"),
    "unknown currency": (one_bet(currency="XYZ"), "bets[0].currency", "ISO 4217"),
    "no currency": (one_bet(currency=""), "bets[0].currency", "ISO 4217"),
    "unknown funding": (one_bet(funding=99), "bets[0].funding", "cash"),
    "seat 0": (one_bet(seat=0), "bets[0].seat", "1 to 6"),
    "seat 7": (one_bet(seat=7), "bets[0].seat", "1 to 6"),
    "shared seat": ({"bets": [bet(), bet(player="q")]}, "bets[1].player", "another player's"),
    "bet twice": ({"bets": [bet(), bet()]}, "bets[1].bet", "already"),
    "two seats": ({"bets": [bet(), bet(2, player="p-1")]}, "bets", "seats 1, 2"),
    "no bets": ({"bets": []}, "bets", "at least one"),
    "too many bets": (crowd(10_001), "bets", "at most 10,000"),
    "no player": (one_bet(player=""), "bets[0].player", "needed"),
    "NUL in a player": (one_bet(player="a\0b"), "bets[0].player", "control"),
    "long player": (one_bet(player="é" * 65), "bets[0].player", "128 bytes"),
    "no id": ({"round_id": ""}, "round_id", "needed"),
    "NUL in an id": ({"round_id": "a\0b"}, "round_id", "control"),
    "line feed in an id": ({"round_id": "a\nb"}, "round_id", "control"),
    "C1 code in an id": ({"round_id": "a\x9b2J"}, "round_id", "control"),
    "long id": ({"round_id": "x" * 129}, "round_id", "128 bytes"),
    "too many seeds": ({"client_seeds": list("123456789")}, "client_seeds", "at most 8"),
    "empty seed": ({"client_seeds": ["a", ""]}, "client_seeds[1]", "1 to 128"),
    "long seed": ({"client_seeds": ["x" * 129]}, "client_seeds[0]", "1 to 128"),
    "too many labels": ({"labels": dict.fromkeys("abcdefghi", "x")}, "labels", "at most 8"),
    "bad label key": ({"labels": {"a b": "x"}}, "labels", "'a b'"),
    "bad label value": ({"labels": {"table": "\t"}}, "labels[table]", "control"),
    "bad hash": ({"rule_set_hash": "abc"}, "rule_set_hash", "64 hex"),
    "other hash": ({"rule_set_hash": "0" * 64}, "rule_set_hash", "now has", CHANGED),
    "unknown rule set": ({"rule_set": "pai-gow-pokr"}, "rule_set", "pai-gow-pokr", NO_RULES),
}


@pytest.mark.parametrize("call", ["deal", "play"])
@pytest.mark.parametrize("case", BAD_TERMS)
def test_bad_terms(client, log, call, case):
    change, *expected = BAD_TERMS[case]
    begin, asked, before = getattr(client, call), terms(), log.count()
    assert_names(refused(begin, **asked | change), *expected)
    assert log.count() == before
    assert begin(**asked).round_id == asked["round_id"]


def test_input_at_every_limit_is_kept_exactly(client):
    text = "'; DROP TABLE events; -- %s {0} \"<b>=é".ljust(127, "x")
    asked = terms(
        round_id=(tables.new_id() + "é" * 47),
        bets=[bet(6, player=text, stake=MAX_STAKE)],
        client_seeds=[text] * 8,
        labels={key * 63: text for key in "abcdefgh"},
    )
    assert len(text.encode()) == len(asked["round_id"].encode()) == 128
    played = client.play(**asked)
    assert (played.round_id, played.bets[0].player) == (asked["round_id"], text)
    assert (played.labels, played.shuffle.client_seeds) == (asked["labels"], [text] * 8)
    assert_replays(client, played)


def bad_settings(own, foreign):
    yield {"low": ["Zz", own[0]]}, ".low[0]", "'Zz' is not a"
    yield {"low": [own[0], own[0]]}, ".low[1]", "used twice"
    yield {"high": own[2:], "low": [own[0], own[2]]}, ".low[1]", "used twice"
    yield {"low": [own[0], foreign]}, ".low[1]", "not dealt"
    yield {"high": [foreign, *own[3:]], "low": own[:2]}, ".high[0]", "not dealt"
    yield {"low": own[:1]}, ".low", "not 1"
    yield {"low": own * 1000}, ".low", f"not {len(own)}000"
    yield {"high": own}, ".high", f"not {len(own)}"
    yield {"action": "set"}, ".low", "needed"
    yield {"action": "house-way", "low": own[:2]}, ".low", "only with"
    yield {"action": "double"}, ".action", "may not 'double'"
    yield {}, ".action", "needs an action"
    yield {"seat": 0, "action": "house-way"}, ".seat", "round's seats"
    yield {"seat": 8, "action": "house-way"}, ".seat", "round's seats"


def assert_bad_decision(client, dealt, decision, field, cause):
    round_id = dealt.round_id
    error = refused(client.decide, round_id=round_id, decision=decision)
    assert_names(error, f"decision{field}", cause)
    error = refused(client.settle, round_id=round_id, decisions=[decision], use_default=True)
    assert_names(error, f"decisions[0]{field}", cause)
    assert client.get_round(round_id=round_id) == dealt


@pytest.mark.parametrize("rule_set", [POKER, TILES])
def test_bad_settings_leave_the_round_playable(client, log, rule_set):
    dealt, seat = tables.deal_until(client, rule_set, lambda s: len({*s.pieces}) == len(s.pieces))
    own = list(seat.pieces)
    foreign = next(piece for other in dealt.seats for piece in other.pieces if piece not in own)
    for given, field, cause in bad_settings(own, foreign):
        assert_bad_decision(client, dealt, Decision(**{"seat": seat.seat} | given), field, cause)

    good = tables.house_setting(client, rule_set, seat)
    for decisions, field, cause in [
        ([good, good], "decisions[1].seat", "two decisions"),
        ([good, Decision(seat=9)], "decisions[1].seat", "round's seats"),
        ([good] * 1000, "decisions", "at most one"),
    ]:
        error = refused(client.settle, round_id=dealt.round_id, decisions=decisions)
        assert_names(error, field, cause)
    assert log.kinds(dealt.round_id) == ["DEAL"]
    settled = client.settle(round_id=dealt.round_id, decisions=[good], use_default=True)
    assert_replays(client, settled)


def test_a_double_on_a_queen(client):
    dealt, seat = tables.deal_until(client, WAR, lambda seat: seat.pieces[0][0] == "Q")
    double = Decision(seat=seat.seat, action="double")
    assert_bad_decision(client, dealt, double, ".action", "may not 'double'; it may: stay")
    assert_replays(client, client.settle(round_id=dealt.round_id, use_default=True))


@pytest.mark.parametrize(
    ("rule_set", "field", "cause"),
    [(SAN_GONG, ".seat", "has none"), (tables.TWO_CARD_WAR, ".action", "nothing to decide")],
)
def test_a_decision_in_a_game_with_none(client, rule_set, field, cause):
    dealt = client.deal(**terms(rule_set))
    assert_bad_decision(client, dealt, Decision(seat=1, action="stay"), field, cause)
    assert_replays(client, client.settle(round_id=dealt.round_id))


def hand(rule_set, typed):
    return {"rule_set": rule_set, "pieces": typed.split()}


def seeds(**fields):
    return {"game": POKER, "server_seed": SEED} | fields


UNLOGGED = {"rule_set": POKER, "rule_set_hash": "0" * 64}
BAD_CALLS = [
    ("set_house_way", hand(POKER, "As Kd 1x 4c 5c 6c 7c"), "pieces[2]", "'1x' is not a card"),
    ("set_house_way", hand(POKER, "As as 3c 4c 5c 6c 7c"), "pieces", "As appears 2 times"),
    ("set_house_way", hand(POKER, "As Kd"), "pieces", "7 cards, not 2"),
    ("set_house_way", hand(TILES, "6-6 6-6 6-6 1-1"), "pieces", "6-6 appears 3 times"),
    ("set_house_way", hand(WAR, "Jk As"), "pieces", "not in the deck"),
    ("set_house_way", hand("snap", "As"), "rule_set", "snap", NO_RULES),
    ("get_rule_set", {"rule_set": "snap"}, "rule_set", "snap", NO_RULES),
    ("get_rule_set", UNLOGGED, "rule_set_hash", "no such", NO_RULES),
    ("list_rule_sets_page", {"page_size": -1}, "page_size", "negative"),
    ("commit_seed", {"ttl": timedelta(0)}, "ttl", "1 to 86,400"),
    ("commit_seed", {"ttl": timedelta(days=2)}, "ttl", "1 to 86,400"),
    ("verify_rng", seeds(server_seed=SEED[:-1]), "server_seed", "96 hex"),
    ("verify_rng", seeds(commitment="zz"), "commitment", "64 hex"),
    ("verify_rng", seeds(banker=7), "banker", "0 to 6"),
    ("verify_rng", seeds(game=WAR, decks=2**31 - 1), "decks", "at most 8"),
    ("verify_rng", seeds(game="snap"), "game", "snap", NO_RULES),
    ("get_round", {"round_id": "never-dealt"}, "round_id", "no round", NO_ROUND),
    ("get_round", {"round_id": "epoch"}, "round_id", "no round", NO_ROUND),
    ("get_round", {"round_id": "x" * 100_000}, "round_id", "128 bytes"),
    ("settle", {"round_id": "never-dealt"}, "round_id", "no round", NO_ROUND),
    ("settle", {"round_id": "a\0b"}, "round_id", "control"),
    ("decide", {"round_id": "never-dealt", "decision": None}, "round_id", "no round", NO_ROUND),
    ("replay_round", {"round_id": "never-dealt"}, "round_id", "no round", NO_ROUND),
]


@pytest.mark.parametrize("case", BAD_CALLS, ids=lambda case: f"{case[0]}-{case[2]}")
def test_other_bad_calls(client, log, case):
    (call, arguments, *expected), before = case, log.count()
    assert_names(refused(getattr(client, call), **arguments), *expected)
    assert log.count() == before


def test_every_bad_field_is_named_at_once(client):
    bets = [bet(1), bet(2, stake=0), bet(3, currency="?"), bet(4, "side")]
    error = refused(client.play, **terms(round_id="", bets=bets))
    assert fields(error) == ["round_id", "bets[1].stake", "bets[2].currency", "bets[3].bet"]


def test_thousands_of_bad_bets_give_an_error_that_a_default_channel_accepts(server, log):
    request = PlayRequest(**terms(**crowd(3000, "🂡" * 50, stake=0, currency="🂡" * 50)))
    before = log.count()
    with plain_channel(server) as channel:
        error = refused(send, channel, "GameService/Play", request.SerializeToString())
    assert status(error) == INVALID
    assert fields(error)[:4] == [
        "bets[0].stake",
        "bets[0].currency",
        "bets[0].bet",
        "bets[1].stake",
    ]
    assert "8999 more" in error.message
    assert log.count() == before


@pytest.mark.parametrize("method", ["GameService/Play", "GameService/Settle"])
@pytest.mark.parametrize("data", [b"\xff" * 20, b"\x0a\x7fshort", b"\x0a\x02\xc3\x28"])
def test_bytes_that_are_no_request(server, method, data):
    with plain_channel(server) as channel:
        assert_names(refused(send, channel, method, data), "request", "is not a")


def test_an_oversized_message(server, log):
    asked, before = terms(), log.count()
    request = PlayRequest(**asked, ticket=bytes(4 * 1024 * 1024))
    with plain_channel(server) as channel:
        error = refused(send, channel, "GameService/Play", request.SerializeToString())
        assert error.code.name == "RESOURCE_EXHAUSTED"
        assert "4194304" in error.message
        assert log.count() == before
        send(channel, "GameService/Play", PlayRequest(**asked).SerializeToString())
    assert log.kinds(asked["round_id"]) == ["PLAY"]
