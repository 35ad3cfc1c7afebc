"""A repeat returns what stands. Other content under the same id is refused."""

from datetime import timedelta

import pytest

from support import tables
from support.calls import fields, outlive, refused, status
from support.soundness import OPEN, SETTLED
from support.tables import POKER, RULE_SETS, TILES, WAR, bet, terms
from woodpile.client import Decision, Funding, WoodpileError

BEGIN = pytest.mark.parametrize("call", ["deal", "play"])


def assert_taken(error, round_):
    assert status(error) == ("ALREADY_EXISTS", "ROUND_ID_TAKEN")
    assert fields(error) == ["round_id"]
    for field in ("round_id", "state", "rule_set", "deal_time"):
        assert getattr(error.standing, field) == getattr(round_, field)


@BEGIN
@pytest.mark.parametrize("rule_set", RULE_SETS)
def test_a_repeat_returns_the_round_whatever_its_ticket(
    client, log, expired_ticket, call, rule_set
):
    begin = getattr(client, call)
    used, fresh = client.commit_seed().ticket, client.commit_seed()
    asked = terms(rule_set, client_seeds=["a", "b"], labels={"table": "7", "brand": "x"})
    first = begin(**asked, ticket=used)
    for ticket in (used, fresh.ticket, expired_ticket, b"not a ticket", b""):
        assert begin(**asked, ticket=ticket) == first
    assert log.kinds(first.round_id) == [call.upper()]
    # The repeat did not spend the fresh ticket.
    assert begin(**terms(rule_set), ticket=fresh.ticket).shuffle.commitment == fresh.commitment


def test_a_repeat_outlives_its_own_ticket(client):
    for seconds in (1, 4, 16):  # A busy machine may miss the shortest.
        committed = client.commit_seed(ttl=timedelta(seconds=seconds))
        asked = terms(ticket=committed.ticket)
        try:
            first = client.deal(**asked)
            break
        except WoodpileError as error:
            if error.reason != "TICKET_EXPIRED":
                raise
    outlive(committed.expire_time)
    assert client.deal(**asked) == first


@BEGIN
def test_a_repeat_may_be_spelled_otherwise(client, call):
    begin, asked = getattr(client, call), terms(bets=[bet()], labels={"a": "1", "b": "2"})
    first = begin(**asked)
    respelled = {
        "rule_set": "Pai_Gow_Poker",
        "bets": [bet(name="MAIN", currency=" usd", funding=Funding.FUNDING_CASH)],
        "labels": {"b": "2", "a": "1"},
        "rule_set_hash": first.rule_set_hash.upper(),
    }
    assert begin(**asked | respelled) == first


@BEGIN
@pytest.mark.parametrize(
    "other",
    [
        {"rule_set": TILES},
        {"rule_set": "no-such-rules"},
        {"bets": [bet(stake=501)]},
        {"bets": [bet(stake=-1)]},
        {"bets": [bet(player="P-1")]},
        {"bets": [bet(2, player="p-1")]},
        {"bets": [bet(currency="EUR")]},
        {"bets": [bet(funding=Funding.FUNDING_BONUS)]},
        {"bets": [bet(), bet(2)]},
        {"client_seeds": ["b", "a"]},
        {"client_seeds": ["ab"]},
        {"labels": {"table": "8"}},
        {"rule_set_hash": "0" * 64},
    ],
    ids=lambda other: next(iter(other)),
)
def test_other_content_is_refused_with_what_stands(client, call, other):
    begin, asked = getattr(client, call), terms(bets=[bet()], client_seeds=["a", "b"])
    first = begin(**asked)
    assert_taken(refused(begin, **asked | other), first)
    assert client.get_round(round_id=first.round_id) == first


@pytest.mark.parametrize(("call", "other_call"), [("deal", "play"), ("play", "deal")])
@pytest.mark.parametrize("rule_set", RULE_SETS)
def test_play_and_deal_never_take_over_each_others_round(client, call, other_call, rule_set):
    asked = terms(rule_set, ticket=client.commit_seed().ticket)
    first = getattr(client, call)(**asked)
    for ticket in (asked["ticket"], b""):
        assert_taken(refused(getattr(client, other_call), **asked | {"ticket": ticket}), first)
    assert client.get_round(round_id=first.round_id) == first
    assert first.state == (OPEN if call == "deal" else SETTLED)


def respellings(decision):
    def respell(piece):
        return (
            ":".join(piece.split("-")[::-1]) if "-" in piece else piece.lower().replace("t", "10")
        )

    high, low = ([respell(p) for p in reversed(part)] for part in (decision.high, decision.low))
    seat = decision.seat
    return [
        decision,
        Decision(seat=seat, action="SET", high=high, low=low),
        Decision(seat=seat, high=high),
        Decision(seat=seat, low=low),
    ]


@pytest.mark.parametrize("rule_set", [POKER, TILES])
def test_every_repeat_returns_the_rounds_present_state(client, log, rule_set):
    asked = terms(rule_set, bets=[bet(1), bet(2)])
    round_id, dealt = asked["round_id"], client.deal(**asked)
    one, two = (tables.house_setting(client, rule_set, seat) for seat in dealt.seats)

    decided = client.decide(round_id=round_id, decision=one)
    assert client.deal(**asked) == decided
    for again in respellings(one):
        assert client.decide(round_id=round_id, decision=again) == decided

    settled = client.settle(round_id=round_id, decisions=[one, two])
    assert client.deal(**asked) == settled
    for first, second in zip(respellings(one), respellings(two), strict=True):
        assert client.decide(round_id=round_id, decision=first) == settled
        assert client.settle(round_id=round_id, decisions=[second, first]) == settled
    assert client.settle(round_id=round_id, use_default=True) == settled
    assert log.kinds(round_id) == ["DEAL", "DECIDE", "SETTLE"]


def test_like_tiles_are_one_setting(client, log):
    dealt, seat = tables.deal_until(client, TILES, lambda seat: len(set(seat.pieces)) == 3)
    twin = max(seat.pieces, key=list(seat.pieces).count)
    one, other = set(seat.pieces) - {twin}
    by_low, by_high = {"low": [twin, one]}, {"high": [other, twin]}
    for part in (by_low, by_high):
        client.decide(round_id=dealt.round_id, decision=Decision(seat=seat.seat, **part))
    assert log.kinds(dealt.round_id) == ["DEAL", "DECIDE"]


def test_a_repeated_double_is_staked_once(client):
    dealt, seat = tables.deal_until(client, WAR, lambda seat: "double" in seat.actions)
    double = Decision(seat=seat.seat, action="double")
    for _ in range(2):
        client.decide(round_id=dealt.round_id, decision=double)
    settled = client.settle(round_id=dealt.round_id, decisions=[double], use_default=True)
    assert [each.bet for each in settled.bets].count("double") == 1


def test_a_decision_is_final(client):
    dealt = client.deal(**terms(bets=[bet()]))
    round_id, (made, other, *_) = dealt.round_id, tables.settings(dealt.seats[0])

    def assert_stands(round_, expected):
        for error in (
            refused(client.decide, round_id=round_id, decision=other),
            refused(client.settle, round_id=round_id, decisions=[other]),
        ):
            assert (status(error), error.standing.state) == (expected, round_.state)
        assert client.get_round(round_id=round_id) == round_

    decided = client.decide(round_id=round_id, decision=made)
    assert_stands(decided, ("ALREADY_EXISTS", "SEAT_DECIDED"))
    assert_stands(client.settle(round_id=round_id), ("FAILED_PRECONDITION", "ROUND_SETTLED"))
