"""`validate_only` on Deal and Play."""

import pytest

from support.calls import fields, plain_channel, refused, send, status
from support.tables import POKER, RULE_SETS, WAR, bank, bet, earned, terms
from woodpile.v1 import game_service_pb2 as pb

both_calls = pytest.mark.parametrize("call", ["deal", "play"])


def whole_reply(server, call, asked):
    """The client hands on only the quote."""
    rpc = call.title()
    request = getattr(pb, f"{rpc}Request")(**asked, validate_only=True)
    with plain_channel(server) as channel:
        reply = send(channel, f"GameService/{rpc}", request.SerializeToString())
    return getattr(pb, f"{rpc}Response").FromString(reply)


def amounts(bets):
    return [(each.player, each.bet, each.stake, each.max_payout) for each in bets]


@both_calls
@pytest.mark.parametrize("rule_set", RULE_SETS)
def test_a_quote_writes_nothing_and_leaves_the_ticket_good(server, client, log, call, rule_set):
    committed, quote = client.commit_seed(), getattr(client, f"quote_{call}")
    asked = terms(rule_set, ticket=committed.ticket)
    quoted = quote(**asked)
    assert not whole_reply(server, call, asked).HasField("round")
    assert log.kinds(asked["round_id"]) == []
    assert quote(**asked | {"ticket": client.commit_seed().ticket}) == quoted

    real = getattr(client, call)(**asked, rule_set_hash=quoted.rule_set_hash)
    assert real.shuffle.commitment == committed.commitment
    settled = client.settle(round_id=real.round_id, use_default=True)
    for debit, result in zip(quoted.debits, settled.bets, strict=True):
        assert (debit.player, debit.bet, debit.stake) == (result.player, result.bet, result.stake)
        assert result.payout <= debit.max_payout <= quoted.max_payout[debit.currency]


def test_a_double_is_a_possible_debit(client):
    quote = client.quote_deal(**terms(WAR, bets=[bet(), bet(1, "bonus", stake=100)]))
    assert amounts(quote.debits) == [("p-1", "main", 500, 1250), ("p-1", "bonus", 100, 800)]
    assert amounts(quote.possible_debits) == [("p-1", "double", 500, 1000)]
    assert quote.max_payout == {"USD": 3050}


def test_a_co_banker_is_debited_half_of_what_the_bank_can_lose(client):
    held = bank(house_wager=1000, co_banker_player="p-9")
    quote = client.quote_deal(**earned(client, terms(POKER, bets=[bet(2, stake=2001)], bank=held)))
    assert amounts(quote.debits) == [
        ("p-2", "main", 2001, 3901),
        ("p-1", "bank", 10_000, 11_501),
        ("p-9", "co-bank", 1500, 3000),
    ]
    assert not quote.possible_debits


@pytest.mark.parametrize("call", ["deal", "play", "quote_deal", "quote_play"])
def test_a_quote_refuses_what_the_real_call_does(client, log, call, expired_ticket):
    used = client.commit_seed().ticket
    client.play(**terms(ticket=used))
    for change, reason, field in [
        ({"rule_set_hash": "ab" * 32}, "RULE_SET_CHANGED", "rule_set_hash"),
        ({"rule_set_hash": "ab"}, "INVALID_REQUEST", "rule_set_hash"),
        ({"bets": [bet(stake=0)]}, "INVALID_REQUEST", "bets[0].stake"),
        ({"bets": [bet(2)], "bank": bank(stake=499)}, "INVALID_REQUEST", "bank.stake"),
        ({"ticket": used}, "TICKET_USED", "ticket"),
        ({"ticket": expired_ticket}, "TICKET_EXPIRED", "ticket"),
    ]:
        asked = terms(**change)
        error = refused(getattr(client, call), **asked)
        assert (error.reason, fields(error)) == (reason, [field])
        assert log.kinds(asked["round_id"]) == []


@both_calls
def test_a_quote_for_a_round_that_exists_comes_with_the_round(server, client, log, call):
    quote, asked = getattr(client, f"quote_{call}"), terms(WAR, ticket=client.commit_seed().ticket)
    before = quote(**asked)
    real = getattr(client, call)(**asked)
    after = whole_reply(server, call, asked)
    assert (after.round, after.quote) == (real, before)
    other = refused(quote, **asked | {"bets": [bet()]})
    assert status(other) == ("ALREADY_EXISTS", "ROUND_ID_TAKEN")
    assert log.kinds(real.round_id) == [call.upper()]
