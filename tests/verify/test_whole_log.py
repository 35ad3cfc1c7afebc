"""`woodpile audit verify` on honest logs, and what it is given to check them against."""

import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from support.audited import honest_log, line, run, verify
from support.calls import connect
from support.server import WOODPILE, Server
from support.tables import terms
from support.tampering import Copy
from woodpile.cli.commands.audit import walking
from woodpile.keys.caller import Caller, Role
from woodpile.services.controls import access


@pytest.fixture
def honest(tmp_path_factory):
    return honest_log(tmp_path_factory.getbasetemp())


def test_an_honest_log_passes_whole(honest, tmp_path):
    kept = ["--checkpoint", honest.early, "--checkpoint", honest.latest]
    report = verify(honest.data, "--key", honest.key, *kept, "--receipts", honest.rounds)
    log = Copy(honest.data, tmp_path / "copy")
    assert report.consistent
    assert report.authenticated
    assert report.leaves == report.tree_size == log.count()
    assert [(report.replays,)] == log.query("SELECT count(*) FROM events WHERE ends_round")
    assert [(report.checkpoints,)] == log.query("SELECT count(*) FROM checkpoints")
    assert (report.kept_checkpoints, report.kept_receipts) == (2, 5)
    assert (report.withheld, report.awaiting) == (0, 0)


def test_it_says_what_it_could_not_prove(honest):
    bare = run("audit", "verify", "--data", honest.data, "--consistency-only")
    assert (bare.status, bare.err) == (0, "")
    assert "rebuilt with keys of their own would pass" in bare.words
    assert "tail cut off" in bare.words
    flags = ["--key", honest.key, "--checkpoint", honest.latest]
    assert "Not proved" not in run("audit", "verify", "--data", honest.data, *flags).out


@pytest.mark.parametrize(("page_size", "jobs"), [(1, 1), (7, 1), (5, 2)])
def test_pages_and_workers_change_nothing(honest, tmp_path, monkeypatch, page_size, jobs):
    log = Copy(honest.data, tmp_path / "copy")
    log.overwrite("long", 1, "signature", bytes(64))
    whole = verify(log.data, "--key", honest.key)
    monkeypatch.setattr(walking, "PAGE_SIZE", page_size)
    assert verify(log.data, "--key", honest.key, f"--jobs={jobs}") == whole
    assert (whole.faults[0].round_id, whole.faults[0].step) == ("long", 1)


def test_another_logs_key_checkpoint_and_receipts_fail(honest, server, tmp_path):
    with connect(server) as client:
        (tmp_path / "receipt").write_text(line(client.play(**terms()).receipts[0]))
        (tmp_path / "note").write_text(client.get_checkpoint().checkpoint)
        key = client.list_public_keys().keys[0].verifier_key
    fault = verify(honest.data, "--key", key).faults[0]
    assert (fault.index, fault.round_id) == (0, "epoch")
    assert "unknown key" in fault.cause
    for flag, name in (("--checkpoint", "note"), ("--receipts", "receipt")):
        (fault,) = verify(honest.data, flag, tmp_path / name).faults
        assert "another log" in fault.cause


def test_other_operators_leaves_are_counted_and_said(honest, tmp_path, monkeypatch):
    monkeypatch.setattr(
        access, "local", lambda _: Caller("auditor", "other", frozenset({Role.AUDITOR}))
    )
    report, log = verify(honest.data), Copy(honest.data, tmp_path / "copy")
    assert report.consistent
    assert [(report.withheld,)] == log.query("SELECT count(*) FROM events WHERE operator != ''")
    words = run("audit", "verify", "--data", honest.data).words
    assert f"{report.withheld} events of other operators could not be read" in words


def test_what_other_commands_print_can_be_kept(tmp_path):
    with Server(tmp_path / "data") as server:
        at = ["--server", server.address]
        notes = run("audit", "checkpoint", *at).out
        played = run("play", "pai-gow-poker", "--rounds=3", "--json", *at).out
        files = {
            "notes": "\ufeff" + (notes + run("audit", "checkpoint", *at).out).replace("\n", "\r\n"),
            "json": run("audit", "checkpoint", "--json", *at).out,
            "played": played,
            "exported": run("audit", "export", *at).out,
        }
        for name, text in files.items():
            (tmp_path / name).write_bytes(text.encode())
        kept = ["--checkpoint", tmp_path / "notes", "--checkpoint", tmp_path / "json"]
        kept += ["--receipts", tmp_path / "exported"]
        ran = run("audit", "verify", *at, *kept, "--consistency-only")
        events = len(files["exported"].splitlines())
        assert ran.status == 0
        assert f"3 checkpoints, {events} receipts" in ran.words
        assert verify(server.data, "--receipts", tmp_path / "played").kept_receipts >= 3


@pytest.mark.parametrize("flag", ["--checkpoint", "--receipts"])
@pytest.mark.parametrize(
    "content",
    [
        None,
        b"",
        b"\xff\xfe",
        b"{}",
        b"[1]",
        b'{"receipts": [1]}',
        b'{"envelope": "/w=="}',
        b"[" * 9999,
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused_by_name(honest, tmp_path, flag, content):
    if content is not None:
        (tmp_path / "kept").write_bytes(content)
    ran = run("audit", "verify", "--data", honest.data, flag, tmp_path / "kept")
    assert (ran.status, ran.out) == (2, "")
    assert ran.err.startswith(f"woodpile: {flag}: ")
    assert str(tmp_path / "kept") in ran.err


def test_a_terminal_gets_a_progress_bar(honest):
    ours, theirs = pty.openpty()
    command, drawn = [*WOODPILE, "audit", "verify", "--data", honest.data, "--key", honest.key], b""
    env = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs, env=env) as process:
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
            while more := terminal.read(4096):
                drawn += more
    assert process.returncode == 0
    assert b"Checking the log" in drawn
    assert b"100%" in drawn


@pytest.mark.thorough
def test_the_benchmark_runs_in_a_tiny_form(tmp_path):
    script = Path(__file__).parents[2] / "benchmarks" / "big_log.py"
    words = [sys.executable, script, "--folder", tmp_path, "--rounds=500"]
    done = subprocess.run(words, capture_output=True, text=True)
    # Logs this small say nothing of speed or memory, so only the size on disk is judged.
    figures = dict(each.split(": ") for each in done.stdout.splitlines() if ": " in each)
    assert done.stderr == ""
    assert done.returncode == ("MISSED" in done.stdout)
    assert {"building evidence", "audit export", "audit verify"} <= set(figures)
    assert 500 < int(figures["on disk, Play"].split()[0].replace(",", "")) < 2500
