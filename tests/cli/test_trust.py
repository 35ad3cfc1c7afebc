"""No command passes off an unknown maker's word, or play money, as the real thing."""

import csv
import io
import json

import pytest

from support.audited import run
from support.calls import connect
from support.tables import SAN_GONG, bet, new_id, terms
from woodpile.client import Funding


@pytest.fixture(scope="module")
def played(server):
    player = new_id()
    bets = [
        bet(0, "dragon", player=player, stake=700, funding=Funding.FUNDING_DEMO),
        bet(0, "phoenix", player=player, stake=300),
    ]
    with connect(server) as client:
        return client.play(**terms(SAN_GONG, bets=bets))


@pytest.fixture
def at(server):
    return "--server", server.address


def test_evidence_passes_only_with_a_key_or_when_asked_for_consistency(played, at, tmp_path):
    run("audit", "evidence", played.round_id, "--out", tmp_path / "file", *at)
    key = run("audit", "keys", *at).out.split()[-1]
    for form in ([], ["--json"]):
        keyless = run("verify", tmp_path / "file", *form)
        assert (keyless.status, "--key" in keyless.err) == (1, True)
        assert run("verify", tmp_path / "file", "--consistency-only", *form).status == 0
        assert run("verify", tmp_path / "file", "--key", key, *form).status == 0


def test_so_does_the_whole_log(tmp_path):
    assert run("demo", "--data", tmp_path).status == 0
    check, key = ("audit", "verify", "--data", tmp_path), run("audit", "keys", "--data", tmp_path)
    keyless = run(*check)
    assert (keyless.status, "--key" in keyless.err) == (1, True)
    assert run(*check, "--consistency-only").status == 0
    assert run(*check, "--key", key.out.split()[-1]).status == 0


def test_play_money_is_named_and_never_added_to_cash(played, at):
    listing = ("audit", "list", "--player", played.bets[0].player, *at)
    rows = list(csv.DictReader(io.StringIO(run(*listing, "--csv").out)))
    assert [(row["funding"], row["stake"], row["sandbox"]) for row in rows] == [
        ("cash", "3.00", "0"),
        ("demo", "7.00", "0"),
    ]
    totals = json.loads(run(*listing, "--json").out)["totals"]
    assert [each["funding"] for each in totals] == ["FUNDING_CASH", "FUNDING_DEMO"]
    cash, demo = run(*listing).out.splitlines()[-2:]
    assert (cash.split()[-2:], demo.split()[-2:]) == (["USD", "cash"], ["USD", "demo"])
    assert "dragon 7.00 USD demo" in run("replay", played.round_id, *at).words
