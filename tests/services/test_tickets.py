"""A ticket deals one round, on its own log, until it expires."""

import pytest

from support.calls import fields, refused, status
from support.tables import SAN_GONG, terms

pytestmark = pytest.mark.parametrize("call", ["deal", "play"])

INVALID = ("INVALID_ARGUMENT", "TICKET_INVALID")


@pytest.fixture
def assert_refused(client, log, call):
    def check(expected, *tickets):
        begin, asked, before = getattr(client, call), terms(), log.count()
        for ticket in tickets:
            error = refused(begin, **asked, ticket=ticket)
            assert (status(error), fields(error)) == (expected, ["ticket"])
        assert log.count() == before
        # The round id is still free.
        assert begin(**asked, ticket=client.commit_seed().ticket).shuffle.committed_first

    return check


@pytest.mark.parametrize("used_by", ["deal", "play"])
def test_a_used_ticket(client, assert_refused, used_by):
    ticket = client.commit_seed().ticket
    getattr(client, used_by)(**terms(SAN_GONG, ticket=ticket))
    assert_refused(("FAILED_PRECONDITION", "TICKET_USED"), ticket)


def test_an_expired_ticket(assert_refused, expired_ticket):
    assert_refused(("FAILED_PRECONDITION", "TICKET_EXPIRED"), expired_ticket)


def test_a_ticket_altered_anywhere(client, assert_refused):
    good = client.commit_seed().ticket
    flipped = [good[:at] + bytes([byte ^ 1]) + good[at + 1 :] for at, byte in enumerate(good)]
    assert_refused(INVALID, *flipped, good[:1], good[:34], good[:-1], good + b"\0", good * 1000)
    assert client.play(**terms(ticket=good)).shuffle.committed_first


def test_another_logs_ticket(assert_refused, spare_client):
    assert_refused(INVALID, spare_client.commit_seed().ticket)


def test_an_open_rounds_sealed_seed_is_no_ticket(client, log, assert_refused):
    (dealt,) = log.events(client.deal(**terms()).round_id)
    assert_refused(INVALID, dealt.event.opening.sealed)


def test_a_refused_request_does_not_spend_its_ticket(client, call):
    begin, committed = getattr(client, call), client.commit_seed()
    assert refused(begin, **terms(bets=[], ticket=committed.ticket)).reason == "INVALID_REQUEST"
    assert begin(**terms(ticket=committed.ticket)).shuffle.commitment == committed.commitment
