"""Each limit refuses without waiting, and lifts."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from support.calls import eventually, refused, status
from support.keys import holding, new_key, outcome
from support.server import Server
from support.stored import StoredLog
from support.tables import POKER, bet, terms

RATE = 20


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    flags = ["--max-request-bytes=4096", "--max-calls=2", "--max-feeds=1"]
    with Server(tmp_path_factory.mktemp("limited") / "data", *flags) as server:
        yield server


@pytest.fixture
def client(limited):
    with holding(limited) as connected:
        yield connected


def test_message_size(client):
    large = terms(bets=[bet(player="p" * 4096)])
    assert refused(client.play, **large).code.name == "RESOURCE_EXHAUSTED"
    assert outcome(client.play, **large | {"bets": [bet()]}) == "OK"


def test_calls_in_flight(limited, client):
    def hold_a_place():
        while outcome(client.play, **terms()) != "OK":
            pass

    with ThreadPoolExecutor(2) as pool, StoredLog(limited).locked():
        for _ in range(2):
            pool.submit(hold_a_place)
        # The places stay taken while the log is locked, so this refusal waited for nothing.
        eventually(lambda: outcome(client.get_rule_set, rule_set=POKER) == "OVERLOADED")
    assert outcome(client.play, **terms()) == "OK"


def test_feeds(client):
    def export():
        return list(client.watch_events(stop_at_end=True))

    with closing(client.watch_event_parts()) as feed:
        next(feed)
        assert status(refused(export)) == ("RESOURCE_EXHAUSTED", "OVERLOADED")
        assert outcome(client.play, **terms()) == "OK"
    eventually(lambda: outcome(export) == "OK")


def test_each_key_has_its_own_rate(tmp_path):
    tokens = [new_key(tmp_path, name) for name in ("busy", "quiet")]
    with (
        Server(tmp_path, "--rate-limit", RATE) as server,
        holding(server, tokens[0]) as busy,
        holding(server, tokens[1]) as quiet,
    ):
        began, answered = time.monotonic(), 0
        while (last := outcome(busy.find_first_stack, rule_set=POKER, dice_total=9)) == "OK":
            answered += 1
            assert answered < 100 * RATE
        assert last == "RATE_LIMITED"
        assert RATE <= answered <= RATE * (1 + time.monotonic() - began)
        assert {outcome(quiet.get_rng_status) for _ in range(RATE)} == {"OK"}
        eventually(lambda: outcome(busy.get_rng_status) == "OK")
