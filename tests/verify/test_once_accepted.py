"""A version 1 log of rounds that today's rules would refuse."""

import json
import shutil

import pytest
from google.protobuf.json_format import ParseDict

from support.audited import verify
from support.calls import plain_channel, send
from support.epochs import release
from support.keys import holding
from support.server import Server
from verify.kept import FIXTURES
from woodpile.client import RoundState
from woodpile.v1 import game_service_pb2 as pb

FOLDER = FIXTURES.with_name("v1-once-accepted")
REQUESTS = json.loads((FOLDER / "requests.json").read_text())


@pytest.fixture
def data(tmp_path):
    shutil.copytree(FOLDER, tmp_path / "data")
    (tmp_path / "data" / "keys.json").chmod(0o600)
    return tmp_path / "data"


def test_each_is_found_by_its_retry_and_settles_and_replays(data):
    assert verify(data).consistent
    release(Server(data))  # A copy is held, as any restored log is.
    with Server(data) as server, holding(server) as client, plain_channel(server) as channel:
        for method, asked in REQUESTS:
            request = ParseDict(asked, getattr(pb, f"{method}Request")())
            reply = send(channel, f"GameService/{method}", request.SerializeToString())
            round_ = getattr(pb, f"{method}Response").FromString(reply).round
            assert round_.receipts[0] == client.get_round(round_id=request.round_id).receipts[0]
            if method == "Deal":
                round_ = client.settle(round_id=request.round_id, use_default=True)
                assert all(seat.pieces for seat in round_.seats)
            assert (round_.state, round_.physical.findings) == (RoundState.ROUND_STATE_SETTLED, [])
            assert client.replay_round(round_id=request.round_id).matches
        server.stop()
    report = verify(data)
    assert (report.consistent, report.replays) == (True, len(REQUESTS))


def test_its_rounds_fix_the_decimals_of_its_currencies(data):
    assert "--currency BTC=8" in Server(data, "--currency", "BTC=5").refusal()
    with Server(data):
        assert "--currency BTC=8" in Server(data, "--currency", "BTC=5").refusal()


def test_a_version_1_log_that_used_keys_is_not_served_without_them(tmp_path):
    shutil.copytree(FIXTURES.with_name("v1-keyed"), tmp_path / "data")
    assert "api-keys.json" in Server(tmp_path / "data").refusal()
