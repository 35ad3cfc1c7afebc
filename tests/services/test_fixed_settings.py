"""What a log fixes for all its servers: each currency's decimals, and who needs a key."""

import pytest

from support.calls import connect, eventually
from support.keys import holding, keys, new_key, outcome
from support.server import Server
from support.tables import bet, terms


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.mark.parametrize(
    ("flag", "advice"), [("BTC=5", "--currency BTC=8"), ("JPY=2", "--currency JPY=0")]
)
def test_a_replica_that_counts_a_currency_otherwise_does_not_start(data, flag, advice):
    with Server(data, "--currency", "BTC=8"):
        assert advice in Server(data, "--currency", flag).refusal()


def test_a_currency_can_be_added_later_and_is_then_fixed(data):
    with Server(data) as first, Server(data, "--currency", "BTC=8") as second:
        asked = terms(bets=[bet(currency="BTC")])
        with connect(first) as without, connect(second) as client:
            assert outcome(without.play, **asked) == "INVALID_REQUEST"
            assert client.play(**asked).currency_decimals == {"BTC": 8}
    assert "--currency BTC=8" in Server(data, "--currency", "BTC=5").refusal()


def test_a_log_that_has_used_keys_is_never_served_without_them(data):
    token = new_key(data, "tables", operator="local")
    with Server(data) as server, holding(server, token) as client:
        client.deal(**terms())
    (data / "api-keys.json").rename(data / "moved.json")
    assert "api-keys.json" in Server(data).refusal()
    with Server(data, "--api-key-hashes", data / "moved.json") as server, holding(server) as nobody:
        assert outcome(nobody.list_rule_sets) == "KEY_REFUSED"


def test_a_keyless_replica_closes_once_another_uses_keys(data, tmp_path):
    with Server(data) as keyless, holding(keyless) as nobody:
        assert outcome(nobody.list_rule_sets) == "OK"
        new_key(tmp_path, "tables")
        with Server(data, "--api-key-hashes", tmp_path / "api-keys.json"):
            eventually(lambda: outcome(nobody.list_rule_sets) == "KEY_REFUSED")


def test_an_old_key_file_does_not_bring_a_revoked_key_back(data):
    leaked, kept = new_key(data, "leaked"), new_key(data, "kept")
    backup = (data / "api-keys.json").read_bytes()
    keys("api", "revoke", "leaked", "--data", data)
    with Server(data):
        pass
    (data / "api-keys.json").write_bytes(backup)
    with Server(data) as server, holding(server, leaked) as thief, holding(server, kept) as owner:
        assert outcome(thief.list_rule_sets) == "KEY_REFUSED"
        assert outcome(owner.list_rule_sets) == "OK"
