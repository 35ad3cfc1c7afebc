"""Being killed, drained and started again."""

import json
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from support import tables
from support.calls import connect, eventually, plain_channel, restart
from support.crowds import peak_memory
from support.keys import outcome
from support.server import PATIENCE_SECONDS, WOODPILE, Server
from support.soundness import OPEN, assert_replays, assert_sound
from support.stored import StoredLog
from support.tables import RULE_SETS, terms
from woodpile.client import WoodpileError
from woodpile.v1.game_service_pb2 import PlayRequest, PlayResponse

WORKERS = 8


def kill_under_load(server, replies_wanted):
    """Each round's request and its last acknowledged state, which is None if it had no answer."""
    rounds, answered = {}, threading.Semaphore(0)

    def work(client, call):
        for rule_set in cycle(RULE_SETS):
            asked = terms(rule_set)
            round_id = asked["round_id"]
            rounds[round_id] = (call, asked, None)
            rounds[round_id] = (call, asked, getattr(client, call)(**asked))
            if call == "deal":
                rounds[round_id] = (call, asked, client.settle(round_id=round_id, use_default=True))
            answered.release()

    with connect(server) as client, ThreadPoolExecutor(WORKERS) as pool:
        workers = [pool.submit(work, client, call) for call in ["deal", "play"] * (WORKERS // 2)]
        loaded = all(answered.acquire(timeout=PATIENCE_SECONDS) for _ in range(replies_wanted))
        assert server.kill() == -signal.SIGKILL
    assert loaded
    for error in (worker.exception() for worker in workers):
        assert isinstance(error, WoodpileError)
        assert error.retryable
    return rounds.values()


@pytest.mark.parametrize("kills", [1, pytest.param(15, marks=pytest.mark.slow)])
def test_after_kill_9_every_acknowledged_round_is_there_and_replays(own_server, kills):
    log = StoredLog(own_server)
    for kill in range(kills):
        rounds = kill_under_load(own_server, 100 + 7 * kill)
        with restart(own_server) as client:
            for call, asked, acknowledged in rounds:
                round_id = asked["round_id"]
                if acknowledged:
                    stands = client.get_round(round_id=round_id)
                    assert stands.receipts[0] == acknowledged.receipts[0]
                    assert acknowledged.state == OPEN or stands == acknowledged
                # Whatever was cut short is finished by sending it again.
                getattr(client, call)(**asked)
                assert_replays(client, client.settle(round_id=round_id, use_default=True))
                assert log.kinds(round_id) == (["PLAY"] if call == "play" else ["DEAL", "SETTLE"])
        assert not log.open_rounds()
    assert log.query("PRAGMA integrity_check") == [("ok",)]


def test_open_rounds_outlive_the_server_and_tickets_do_if_their_database_does(own_server):
    with connect(own_server) as client:
        unused, used = client.commit_seed(), client.commit_seed()
        client.play(**terms(ticket=used.ticket))
        rounds = []
        for rule_set in RULE_SETS:
            round_ = client.deal(**terms(rule_set))
            if round_.seats and round_.seats[0].actions:
                decision = tables.own_decision(client, rule_set, round_.seats[0])
                round_ = client.decide(round_id=round_.round_id, decision=decision)
            rounds.append(round_)
    own_server.kill()

    with restart(own_server) as client:
        for before in rounds:
            assert client.get_round(round_id=before.round_id) == before
            settled = client.settle(round_id=before.round_id, use_default=True)
            assert [seat.pieces for seat in settled.seats] == [s.pieces for s in before.seats]
            assert settled.receipts[:-1] == before.receipts[:]
            assert_sound(client, StoredLog(own_server), settled)
        answers = [outcome(client.play, **terms(ticket=each.ticket)) for each in (used, unused)]
        assert answers == (["TICKET_USED", "OK"] if own_server.database else ["EPOCH_ENDED"] * 2)


@pytest.fixture
def patient_server(tmp_path):
    with Server(tmp_path / "data", "--drain-seconds", PATIENCE_SECONDS) as running:
        yield running


def test_sigterm_answers_the_calls_under_way_and_exits_0(patient_server):
    draining = threading.Event()

    def held_back():
        """The call has begun, and its message arrives only once the server takes no new ones."""
        draining.wait(PATIENCE_SECONDS)
        yield PlayRequest(**terms()).SerializeToString()

    with plain_channel(patient_server) as channel:
        health, asked = health_pb2_grpc.HealthStub(channel), health_pb2.HealthCheckRequest()
        health.Check(asked, timeout=PATIENCE_SECONDS)
        play = channel.stream_unary("/woodpile.v1.GameService/Play")
        calls = [play.future(held_back(), timeout=PATIENCE_SECONDS) for _ in range(10)]
        # One connection's calls arrive in order, so an answer here means that gRPC has those.
        watch = health.Watch(asked, timeout=PATIENCE_SECONDS)
        assert next(watch).status == health_pb2.HealthCheckResponse.SERVING
        patient_server.process.send_signal(signal.SIGTERM)
        assert next(watch).status == health_pb2.HealthCheckResponse.NOT_SERVING
        watch.cancel()
        eventually(lambda: health.Check.future(asked, timeout=PATIENCE_SECONDS).exception())
        draining.set()
        assert [call.code() for call in calls] == [grpc.StatusCode.OK] * 10
        played = [PlayResponse.FromString(call.result()).round for call in calls]

    patient_server.wait_for("stopped")
    assert patient_server.process.wait(PATIENCE_SECONDS) == 0
    assert all(json.loads(line)["level"] == "info" for line in patient_server.lines)
    log = StoredLog(patient_server)
    assert [log.kinds(round_.round_id) for round_ in played] == [["PLAY"]] * 10


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_stays_under_150_mb(tmp_path):
    with Server(tmp_path, command=WOODPILE) as server, connect(server) as client:
        for rule_set in RULE_SETS * 25:
            client.play(**terms(rule_set))
            client.settle(round_id=client.deal(**terms(rule_set)).round_id, use_default=True)
        assert peak_memory(server) < 150_000_000
