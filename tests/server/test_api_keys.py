"""API keys come and go under a running server."""

import json
from contextlib import closing
from hashlib import sha256

import grpc
import pytest

from support.audited import run
from support.calls import eventually, plain_channel, refused, status
from support.keys import holding, keys, new_key, outcome
from support.leaks import files_of
from support.server import PATIENCE_SECONDS, Server
from support.stored import StoredLog
from support.tables import terms


def test_keys_are_stored_hashed_and_reach_no_log(casino):
    played = casino.game.play(**terms())
    for name in ("revoked", "support"):
        assert casino.tokens[name] not in str(refused(getattr(casino, name).play, **terms()))
    eventually(lambda: any(played.round_id in line for line in casino.server.lines))
    stored = files_of(casino.server)
    listed = keys("api", "list", "--data", casino.server.data)
    printed = ("".join(casino.server.lines) + listed).encode()
    for token in casino.tokens.values():
        secret, hashed = token[-32:].encode(), sha256(token.encode()).hexdigest().encode()
        assert not any(secret in content for content in (printed, *stored.values()))
        assert (hashed in stored["api-keys.json"], hashed in printed) == (True, False)
    (event,) = StoredLog(casino.server).events(played.round_id, "north")
    assert (event.envelope.caller, event.envelope.operator) == ("game", "north")


def test_a_key_works_and_stops_with_no_restart_and_its_quiet_feed_ends(casino):
    data = casino.server.data
    with holding(casino.server, new_key(data, "brief")) as client:
        eventually(lambda: outcome(client.get_checkpoint) == "OK")
        cursor = list(client.watch_event_parts(stop_at_end=True))[-1].cursor
        with closing(client.watch_event_parts(cursor=cursor)) as feed:
            next(feed)
            keys("api", "revoke", "BRIEF", "--data", data)
            assert status(refused(list, feed)) == ("UNAUTHENTICATED", "KEY_REFUSED")
        assert outcome(client.get_checkpoint) == "KEY_REFUSED"


@pytest.mark.parametrize(
    ("header", "admitted"),
    [("bearer {}", True), ("BEARER  {}", True), ("{}", False), ("Basic {}", False), ("", False)],
)
def test_the_header(casino, header, admitted):
    with plain_channel(casino.server) as channel:
        rpc = channel.unary_unary("/woodpile.v1.AuditService/GetCheckpoint")
        metadata = [("authorization", header.format(casino.tokens["game"]))]
        code = rpc.future(b"", PATIENCE_SECONDS, metadata).code()
    assert code == (grpc.StatusCode.OK if admitted else grpc.StatusCode.UNAUTHENTICATED)


def test_a_broken_or_deleted_file_never_opens_the_server(tmp_path):
    path = tmp_path / "data" / "api-keys.json"

    def spoil(change):
        seen = len(server.lines)
        change()
        assert server.wait_for("chore failed", seen)["chore"] == "API keys"
        assert outcome(anyone.get_checkpoint) == "KEY_REFUSED"

    token = new_key(tmp_path, "first")
    sound = (tmp_path / "api-keys.json").read_bytes()
    with Server(path.parent) as server, holding(server) as anyone, holding(server, token) as client:
        assert outcome(anyone.get_checkpoint) == "OK"
        assert outcome(client.get_checkpoint) == "KEY_REFUSED"
        spoil(lambda: path.write_text("{"))
        path.write_bytes(sound)
        server.wait_for("chore recovered")
        for change in (path.unlink, lambda: path.write_bytes(sound[:-20])):
            spoil(change)
            assert outcome(client.get_checkpoint) == "OK"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["add", "Taken", "--role", "game"], "never reused"),
        (["add", "local", "--role", "game"], "never reused"),
        (["add", "two words", "--role", "game"], "name:"),
        (["add", "new", "--role", "king"], "role: each must be one of"),
        (["add", "new", "--role", "game", "--operator", ""], "operator:"),
        (["revoke", "absent"], "there is no key"),
    ],
)
def test_bad_input_changes_nothing(tmp_path, words, cause):
    new_key(tmp_path, "taken", "Game, FLOOR")
    before = (tmp_path / "api-keys.json").read_text()
    assert json.loads(before)["keys"][0]["roles"] == ["floor", "game"]
    ran = run("keys", "api", *words, "--data", tmp_path)
    assert (ran.status, ran.out, cause in ran.err) == (2, "", True)
    assert [path.read_text() for path in tmp_path.iterdir()] == [before]
