"""Arranged deals, and the wall between a sandbox and real play."""

import shutil

import grpc
import pytest
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from support.audited import run
from support.calls import connect, fields, plain_channel, refused, restart
from support.epochs import release
from support.server import Server
from support.tables import POKER, SAN_GONG, TILES, WAR, WHILE_OPEN, bet, new_id, terms, void
from woodpile.client import Bank, CheckResult, Outcome, errors
from woodpile.core.rounds.history import History
from woodpile.core.rounds.records import Entry
from woodpile.keys import Keyring
from woodpile.services.sandbox import scenarios
from woodpile.v1.event_pb2 import Envelope
from woodpile.verify import checks

ACES, WEAK = ["As", "Ah", "Ad", "Ac", "Jk", "Ks", "Kh"], ["2c", "3d", "4h", "6s", "7c", "9d", "Jh"]


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("sandbox"), "--sandbox") as running:
        yield running


@pytest.fixture(scope="module")
def client(sandbox):
    with connect(sandbox) as connected:
        yield connected


def pieces(round_):
    return {hand.position: list(hand.pieces) for hand in round_.hands}


def test_five_aces_pay_without_waiting_for_them(client):
    client.arrange_deal(rule_set=POKER, hands={1: [each.lower() for each in ACES], 0: WEAK})
    played = client.play(**terms(bets=[bet(1), bet(1, "bonus", stake=100), bet(2)]))
    dealt = pieces(played)
    assert (dealt[1], dealt[0]) == (ACES, WEAK)
    assert len({*dealt[0], *dealt[1], *dealt[2]}) == 21
    assert (played.bets[1].line, played.bets[1].payout) == ("five-aces", 40_100)
    assert played.shuffle.arranged
    assert not client.play(**terms(bets=[bet(1)])).shuffle.arranged


def play_out(client, rules, scenario, name):
    reply = client.arrange_deal(rule_set=rules.id, scenario=scenario)
    placed = {rules.main_bet.name, name} - {"double"}
    dealt = client.deal(**terms(rules.id, bets=[bet(1, each) for each in placed]))
    decisions = [reply.decision] * reply.HasField("decision")
    settled = client.settle(round_id=dealt.round_id, decisions=decisions, use_default=True)
    assert client.replay_round(round_id=dealt.round_id).matches
    return settled, next(each for each in settled.bets if each.bet == name)


@pytest.mark.parametrize("rule_set", [POKER, "pai-gow-poker-commission-free", TILES, WAR, SAN_GONG])
def test_every_pay_line_and_result(client, catalog, rule_set):
    rules = catalog.get(rule_set)
    for offer in rules.bets.values():
        if rule_set in (POKER, TILES, WAR, SAN_GONG) or not offer.side:
            for line in offer.lines:
                assert play_out(client, rules, f"{offer.name}/{line}", offer.name)[1].line == line
    outcomes = {"win": Outcome.OUTCOME_WIN, "lose": Outcome.OUTCOME_LOSS}
    if rule_set != SAN_GONG:
        outcomes["push"] = Outcome.OUTCOME_PUSH
        (showdown,) = play_out(client, rules, "copy", "main")[0].showdowns
        assert "copy" in [each.reason for each in showdown.comparisons]
    for scenario, outcome in outcomes.items():
        assert play_out(client, rules, scenario.upper(), rules.main_bet.name)[1].outcome == outcome


def test_a_scenario_against_a_players_bank(client):
    client.arrange_deal(rule_set=TILES, scenario="win", seat=3, banker=5)
    bank = Bank(seat=5, player="banker", stake=10_000, currency="USD")
    played = client.play(**terms(TILES, bets=[bet(3)]), bank=bank)
    assert [each.outcome for each in played.bets] == [Outcome.OUTCOME_WIN, Outcome.OUTCOME_LOSS]


def test_an_arrangement_waits_for_its_player_and_its_rule_set(client):
    mine = terms(bets=[bet(player=(player := new_id()))])
    earlier = mine | {"round_id": new_id()}
    client.play(**earlier)
    client.arrange_deal(rule_set=POKER, hands={1: WEAK}, player=player)
    client.arrange_deal(rule_set=POKER, hands={1: ACES}, player=player)
    client.quote_play(**mine)
    for other in (terms(bets=[bet()]), terms(WAR, bets=mine["bets"]), earlier):
        assert not client.play(**other).shuffle.arranged
    played = client.play(**mine)
    assert pieces(played)[1] == ACES
    assert client.play(**mine) == played


def test_an_arrangement_for_an_empty_seat_is_refused_once(client):
    client.arrange_deal(rule_set=POKER, hands={3: ACES})
    asked = terms(bets=[bet(1)])
    assert "needed a bet at seat 3" in refused(client.play, **asked).message
    assert not client.play(**asked).shuffle.arranged


@pytest.mark.parametrize(
    ("asked", "field", "says"),
    [
        ({}, "scenario", "either"),
        ({"scenario": "win", "hands": {1: ACES}}, "scenario", "either"),
        ({"scenario": "bonus/five-ace"}, "scenario", "did you mean bonus/five-aces?"),
        ({"scenario": "push", "rule_set": SAN_GONG}, "scenario", "no scenario 'push'"),
        ({"scenario": "win", "seat": 7}, "seat", "1 to 6"),
        ({"scenario": "win", "banker": 1, "rule_set": WAR}, "banker", "house banks"),
        ({"scenario": "win", "player": "a\n"}, "player", "control"),
        ({"hands": {7: ACES}}, "hands[0].position", "0 to 6"),
        ({"hands": {1: ACES[1:]}}, "hands[0].pieces", "7 cards"),
        ({"hands": {1: ACES, 2: ACES}}, "hands", "appears 2 times"),
    ],
)
def test_bad_input(client, asked, field, says):
    error = refused(client.arrange_deal, **{"rule_set": POKER} | asked)
    assert fields(error) == [field]
    assert says in error.message


def test_a_line_that_no_deal_gives_is_an_error(catalog, monkeypatch):
    monkeypatch.setattr(scenarios, "MAX_TRIES", 1)
    with pytest.raises(ValueError, match="name the pieces"):
        scenarios.find(catalog.get(POKER), "insurance/nine-high")


def test_an_arranged_round_is_sealed_and_outlives_a_restart(tmp_path):
    with Server(tmp_path, "--sandbox") as server:
        with connect(server) as client:
            client.arrange_deal(rule_set=POKER, hands={0: ACES})
            round_id = client.deal(**terms(bets=[bet()])).round_id
            client.get_checkpoint()
            assert b"As\x1a\x02Ah" not in client.list_records().SerializeToString()
        server.kill()
        with restart(server) as client:
            assert pieces(void(client, round_id, WHILE_OPEN).round)[0] == ACES
            client.get_checkpoint()
            assert b"As\x1a\x02Ah" in client.list_records().SerializeToString()
            assert client.replay_round(round_id=round_id).matches


def test_everything_from_a_sandbox_says_so(sandbox, client, tmp_path):
    client.arrange_deal(rule_set=POKER, scenario="win")
    played = client.play(**terms(bets=[bet()]))
    assert played.sandbox
    feed = client.watch_events(stop_at_end=True)
    assert {Envelope.FromString(each.receipt.envelope).sandbox for each in feed} == {True}
    reply = client.get_evidence(round_id=played.round_id, include_page=True)
    assert "A test chose them" in reply.page
    (file := tmp_path / "round.json").write_bytes(reply.file)
    at = ("--server", sandbox.address)
    key = ("--key", client.list_public_keys().keys[0].verifier_key)
    verifying = (("verify", file, *key), ("audit", "verify", *at, *key))
    for words in (*verifying, ("replay", played.round_id, *at)):
        ran = run(*words)
        assert (ran.status, "SANDBOX" in ran.out) == (0, True), words
    for report in ("list", "export", "summary"):
        assert "sandbox" in run("audit", report, *at).err, report
    replies = (next(client.list_rounds()), next(client.watch_events()), client.get_summary())
    assert all(each.sandbox for each in replies)
    assert "a test chose them" in run("verify", file).out


def test_the_mark_excuses_nothing_in_a_real_log(sandbox, client, catalog):
    client.arrange_deal(rule_set=POKER, hands={1: ACES})
    client.play(**terms(bets=[bet()]))
    (leaf,) = client.list_records(start_index=client.get_checkpoint().tree_size - 1).leaves
    entry = Entry.parse(leaf.record)
    entry.envelope.sandbox = False
    keys = Keyring.load(sandbox.data / "keys.json").public_keys
    verdict = checks.replay_round(catalog.get(POKER), History([entry]), keys)
    assert {c.name: c.result for c in verdict.checks}["shuffle"] == CheckResult.CHECK_RESULT_FAILED


def test_a_real_server_has_no_such_rpc(server, sandbox):
    with connect(server) as real:
        error = refused(real.arrange_deal, rule_set=POKER, scenario="win")
        assert error.code == grpc.StatusCode.UNIMPLEMENTED
        assert not real.play(**terms()).sandbox
    for each in (server, sandbox):
        with plain_channel(each) as channel:
            listed = ProtoReflectionDescriptorDatabase(channel).get_services()
        assert ("woodpile.v1.SandboxService" in listed) == (each is sandbox)


def test_neither_kind_opens_the_others_log_or_tickets(tmp_path):
    Keyring.create(keys := tmp_path / "keys.json")
    real = Server(tmp_path / "real", "--keys", keys)
    same_keys = shutil.copy(keys, tmp_path / "same.json")
    test = Server(tmp_path / "test", "--keys", same_keys, "--sandbox")
    with real, test:
        for issuer, dealer in ((real, test), (test, real)):
            with (
                connect(issuer) as one,
                connect(dealer) as other,
                pytest.raises(errors.TicketInvalid),
            ):
                other.play(**terms(), ticket=one.commit_seed().ticket)
    release(test, "--keys", keys)
    for data, flags, says in (
        (real.data, ["--sandbox"], "real play"),
        (test.data, [], "sandbox's"),
    ):
        assert says in Server(data, "--keys", keys, *flags).refusal()
