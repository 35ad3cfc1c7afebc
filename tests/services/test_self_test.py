"""Self-tests in real servers. Each runs from its own copy of the source, which a test may spoil."""

import asyncio
import hashlib
import json
import os
import shutil
import subprocess
import time
from types import SimpleNamespace

import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from support.calls import at_once, connect, eventually, plain_channel, refused, restart, status
from support.server import PATIENCE_SECONDS, Server
from support.stored import StoredLog
from support.tables import POKER, RULE_SETS, SAN_GONG, terms
from woodpile.cli import main
from woodpile.client import WoodpileError
from woodpile.log.store.clock import Clock
from woodpile.log.store.events import Events
from woodpile.server import app, assembly
from woodpile.server.settings import Settings
from woodpile.v1 import event_pb2 as pb
from woodpile.v1.evidence_pb2 import CHECK_RESULT_FAILED
from woodpile.v1.round_pb2 import ROUND_STATE_OPEN, ROUND_STATE_SETTLED
from woodpile.verify.manifest import SOURCE

HOUR_US = 3600 * 1_000_000
WRONG_DRBG = (
    "core/rng/drbg.py",
    "        self._update(additional)\n        return",
    "        return",
)
WRONG_SHUFFLE = ("core/rng/shuffle.py", "i + below(stream, n - i)", "below(stream, n)")


class Copy(Server):
    def __init__(self, folder):
        self.source = shutil.copytree(SOURCE, folder / "source" / "woodpile")
        paths = filter(None, [str(self.source.parent), os.environ.get("PYTHONPATH")])
        super().__init__(folder / "data", env={"PYTHONPATH": os.pathsep.join(paths)})

    def edit(self, name, old, new):
        text = (self.source / name).read_text("utf-8")
        assert text.count(old) == 1
        (self.source / name).write_text(text.replace(old, new), "utf-8")

    def with_entropy_that_sticks(self):
        """Once the file that this returns exists, every seed is its contents."""
        file = self.source.parent / "stuck"
        stuck = f"open({str(file)!r}, 'rb').read() if os.path.exists({str(file)!r}) else"
        self.edit("core/rng/seeds.py", "return os.urandom", f"return {stuck} os.urandom")
        return file


@pytest.fixture
def copy(tmp_path):
    server = Copy(tmp_path)
    yield server
    if server.process:
        server.kill()


def logged(server):
    """Each self-test in the log, oldest first."""
    found = StoredLog(server)._events("kind = ?", pb.EVENT_KIND_SELF_TEST)
    return sorted(found, key=lambda each: each.envelope.time.ToMicroseconds())


def results(server):
    return [(e.event.self_test.trigger, *e.event.self_test.failed) for e in logged(server)]


def failures(found):
    return {c.name: c.explanation for c in found.checks if c.result == CHECK_RESULT_FAILED}


def healthy(server, service):
    with plain_channel(server) as channel:
        request = health_pb2.HealthCheckRequest(service=f"woodpile.v1.{service}")
        reply = health_pb2_grpc.HealthStub(channel).Check(request, timeout=PATIENCE_SECONDS)
    return reply.status == reply.SERVING


def assert_halted(server, client, trigger, *tests):
    found = client.get_rng_status()
    assert (found.dealing, found.trigger, *failures(found)) == (False, trigger, *tests)
    assert results(server)[-1] == (trigger, *tests)
    eventually(lambda: {line["test"] for line in server.logged("self-test failed")} == set(tests))
    assert not healthy(server, "RngService")
    assert healthy(server, "GameService")
    events = StoredLog(server).count()
    for error in (
        refused(client.deal, **terms(POKER)),
        refused(client.play, **terms(SAN_GONG)),
        refused(client.commit_seed),
    ):
        assert status(error) == ("UNAVAILABLE", "SELF_TEST_FAILED")
        assert all(test in error.message for test in tests)
    assert StoredLog(server).count() == events


class Earlier:
    """An open round, a finished one and an unused ticket, from before a failure."""

    def __init__(self, client):
        self.deal, self.play = terms(POKER), terms(SAN_GONG)
        self.dealt, self.played = client.deal(**self.deal), client.play(**self.play)
        self.ticket = client.commit_seed().ticket

    def assert_honoured(self, client):
        assert client.deal(**self.deal) == self.dealt
        assert client.play(**self.play) == self.played
        assert refused(client.play, **terms(POKER), ticket=self.ticket).reason == "SELF_TEST_FAILED"
        settled = client.settle(round_id=self.dealt.round_id, use_default=True)
        assert settled.state == ROUND_STATE_SETTLED


def test_a_sound_server_tests_itself_at_the_start_and_on_request(copy, catalog, capsys):
    with connect(copy.start()) as client:
        first = client.get_rng_status()
        assert (first.dealing, first.trigger, failures(first)) == (True, "start", {})
        names = [check.name for check in first.checks]
        assert names == ["drbg", "shuffle", "entropy", "code", "rule-sets"]
        assert first.rule_set_hashes == {rules.id: rules.hash.hex() for rules in catalog}
        assert first.code_hash == hashlib.sha256(first.manifest.encode()).hexdigest()
        check = ["sha256sum", "--strict", "--quiet", "-c"]
        subprocess.run(check, input=first.manifest, text=True, cwd=copy.source, check=True)

        assert main(["rng", "status", "--server", copy.address]) == 0
        assert first.code_hash in capsys.readouterr().out
        assert results(copy) == [("start",)]
        assert main(["rng", "status", "--server", copy.address, "--run", "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["trigger"] == "request"
        assert all(each.dealing for each in at_once([client.run_self_test] * 4))
    assert results(copy) == [("start",), *[("request",)] * 5]
    assert [each.envelope.caller for each in logged(copy)[:2]] == ["woodpile", "local"]
    assert {each.event.self_test.code_hash.hex() for each in logged(copy)} == {first.code_hash}
    assert healthy(copy, "RngService")
    assert (
        main(["audit", "verify", "--data", str(copy.data), "--jobs=1", "--consistency-only"]) == 0
    )


@pytest.mark.parametrize(("edit", "tests"), [(WRONG_DRBG, ["drbg"]), (WRONG_SHUFFLE, ["shuffle"])])
def test_wrong_code_is_caught_at_the_start(copy, edit, tests):
    copy.edit(*edit)
    with connect(copy.start()) as client:
        assert_halted(copy, client, "start", *tests)


def test_a_wrong_shuffle_never_settles_a_round_with_other_pieces(copy):
    with connect(copy.start()) as client:
        dealt = [client.deal(**terms(rule_set)) for rule_set in RULE_SETS]
    copy.kill()
    copy.edit(*WRONG_SHUFFLE)
    wrongly_settled = []
    with restart(copy) as client:
        for round_ in dealt:
            assert round_.state == ROUND_STATE_OPEN
            try:
                client.settle(round_id=round_.round_id, use_default=True)
            except WoodpileError:
                continue
            wrongly_settled.append(round_.rule_set)
    assert wrongly_settled == []


def test_entropy_that_repeats_in_the_sample(copy):
    stuck = copy.with_entropy_that_sticks()
    with connect(copy.start()) as client:
        earlier = Earlier(client)
        stuck.write_bytes(bytes(range(48)))
        assert not client.run_self_test().dealing
        assert_halted(copy, client, "request", "entropy")
        earlier.assert_honoured(client)


def test_entropy_that_repeats_between_tests_never_deals_a_seed_twice(copy):
    stuck, seed = copy.with_entropy_that_sticks(), bytes(range(48))
    with connect(copy.start()) as client:
        earlier = Earlier(client)
        stuck.write_bytes(seed)
        first = client.deal(**terms(POKER))
        errors = at_once([lambda: client.play(**terms(POKER))] * 4)
        assert {error.reason for error in errors} == {"SELF_TEST_FAILED"}
        assert results(copy) == [("start",), ("deal", "entropy")]
        assert_halted(copy, client, "deal", "entropy")
        earlier.assert_honoured(client)
        assert first.shuffle.commitment == hashlib.sha256(seed).hexdigest()
        assert seed.hex() not in f"{errors}{client.get_rng_status()}{copy.lines}"


def test_an_edited_file_is_named_and_stops_dealing_until_a_restart(copy, capsys):
    edit = ("core/rounds/table.py", "\nclass Table", "\n# edited\nclass Table")
    with connect(copy.start()) as client:
        earlier = Earlier(client)
        copy.edit(*edit)
        (copy.source / "core/rng" / "extra.py").touch()
        assert main(["rng", "status", "--server", copy.address, "--run"]) == 1
        out, err = capsys.readouterr()
        assert "NOT DEALING" in out
        assert err == "woodpile: the server is not dealing: it failed code\n"
        assert (
            "core/rng/extra.py, core/rounds/table.py." in failures(client.get_rng_status())["code"]
        )

        copy.edit(edit[0], edit[2], edit[1])
        (copy.source / "core/rng" / "extra.py").unlink()
        client.run_self_test()
        assert_halted(copy, client, "request", "code")
        earlier.assert_honoured(client)
    copy.kill()
    with restart(copy) as client:
        assert client.play(**terms(POKER)).state == ROUND_STATE_SETTLED


def test_a_pinned_hash(copy):
    with connect(copy.start()) as client:
        right, earlier = client.get_rng_status().code_hash, Earlier(client)
    copy.kill()
    copy.env["WOODPILE_CODE_HASH"] = wrong = "ab" * 32
    with restart(copy) as client:
        assert_halted(copy, client, "start", "code")
        assert f"{right}, not the pinned {wrong}" in failures(client.get_rng_status())["code"]
        earlier.assert_honoured(client)
    copy.kill()
    copy.flags = ["--code-hash", right.upper()]
    with restart(copy) as client:
        assert client.get_rng_status().dealing


@pytest.mark.parametrize("text", ["", "abc", "g" * 64, "a" * 66])
def test_a_pin_that_is_no_hash_is_refused_before_anything_is_made(tmp_path, capsys, text):
    flags = ["--listen", "127.0.0.1:0", "--data", str(tmp_path / "data"), "--code-hash", text]
    assert main(["serve", *flags]) == 2
    assert capsys.readouterr().err == "woodpile: --code-hash: must be 64 hex digits\n"
    assert not (tmp_path / "data").exists()


def test_an_edited_logged_rule_set(copy, catalog):
    rules = catalog.get("pai-gow-war")
    with connect(copy.start()) as client:
        earlier = Earlier(client)
        edited = pb.Event(rule_set=rules.id, rule_set_bytes=catalog.get(POKER).encoded)
        subject = f"rule-set/{rules.hash.hex()}"
        StoredLog(copy).overwrite(subject, 0, "event", edited.SerializeToString())
        assert rules.hash.hex() in failures(client.run_self_test())["rule-sets"]
        assert_halted(copy, client, "request", "rule-sets")
        earlier.assert_honoured(client)


def test_a_failure_that_the_log_could_not_take_is_logged_later(copy):
    copy.edit("server/assembly.py", "SELF_TEST_SECONDS = 60", "SELF_TEST_SECONDS = 0.05")
    with connect(copy.start()) as client:
        (copy.source / "core/rng" / "extra.py").touch()
        with StoredLog(copy).locked():
            assert refused(client.run_self_test).code.name == "UNAVAILABLE"
            assert not client.get_rng_status().dealing
        eventually(lambda: results(copy)[1:])
        assert_halted(copy, client, "request", "code")


def test_the_daily_run(tmp_path, monkeypatch):
    clock = SimpleNamespace(now_us=time.time_ns() // 1000, log_is_readable=True)
    records = Events.records

    async def read(self, *key):
        if not clock.log_is_readable:
            raise OSError
        return await records(self, *key)

    monkeypatch.setattr(Events, "records", read)
    monkeypatch.setattr(Clock, "now_us", lambda _: clock.now_us)
    monkeypatch.setattr(assembly, "SELF_TEST_SECONDS", 0.01)

    def pass_the_days(server):
        def after(hours, runs):
            clock.now_us += hours * HOUR_US
            eventually(lambda: len(results(server)) >= runs)
            time.sleep(0.1)  # For a run that should not happen.
            assert len(results(server)) == runs

        with connect(server) as client:
            after(22, runs=1)
            after(1, runs=2)
            found = client.get_rng_status()
            assert (found.trigger, found.test_time.ToMicroseconds()) == ("daily", clock.now_us)
            assert found.next_test_time.ToMicroseconds() == clock.now_us + 23 * HOUR_US
            # A run that could not finish is not a pass, and is tried again.
            clock.log_is_readable = False
            after(23, runs=2)
            clock.log_is_readable = True
            after(0, runs=3)
            after(-1, runs=4)
        assert results(server) == [("start",), *[("daily",)] * 3]

    async def serve():
        settings = Settings(listen="127.0.0.1:0", data=tmp_path / "data")
        async with app.serving(settings) as address:
            server = SimpleNamespace(address=address, data=settings.data)
            await asyncio.to_thread(pass_the_days, server)

    asyncio.run(serve())
