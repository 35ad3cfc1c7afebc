"""A server that must not start says why in a line, and harms nothing."""

import shutil
import socket
import sqlite3
import sys
from contextlib import closing

import pytest

from support.server import Server


def refusal(data, listen="127.0.0.1:0"):
    printed = Server(data, "--listen", listen).refusal()
    assert "Traceback" not in printed
    return " ".join(printed.split())


@pytest.fixture
def copied_log(tmp_path, spare_log):
    """A folder with a log that has begun, and no keys."""
    with spare_log.connect() as source, closing(sqlite3.connect(tmp_path / "log.sqlite3")) as copy:
        source.backup(copy)
    return tmp_path


def test_a_taken_port(tmp_path):
    # With SO_REUSEPORT, as another gRPC server would hold it.
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert f"cannot bind {address}" in refusal(tmp_path / "data", address)
    assert not (tmp_path / "data").exists()


def test_an_address_that_is_not_loopback(tmp_path):
    assert "'0.0.0.0' is not loopback" in refusal(tmp_path / "data", "0.0.0.0:0")
    assert not (tmp_path / "data").exists()


def test_missing_keys(copied_log):
    assert "cannot read the keys" in refusal(copied_log)
    assert not (copied_log / "keys.json").exists()


def test_another_logs_keys(copied_log, server):
    shutil.copy(server.data / "keys.json", copied_log)
    assert "keys are not this log's" in refusal(copied_log)


def test_a_key_file_cut_short(copied_log, spare_server):
    keys = (spare_server.data / "keys.json").read_text()
    (copied_log / "keys.json").touch(0o600)
    (copied_log / "keys.json").write_text(keys[:-20])
    message = refusal(copied_log)
    assert "not a key file" in message
    assert not any(word in message for word in keys.split('"') if len(word) > 40)


def test_a_sqlite_that_is_too_old(tmp_path):
    start = "import sqlite3; sqlite3.sqlite_version_info = (3, 36, 0); import woodpile.cli.__main__"
    assert "3.37 or later" in Server(tmp_path, command=[sys.executable, "-c", start]).refusal()


def write_text(path):
    path.write_text("These are notes, and no database.\n" * 50)


def write_database(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE accounts (name)")


@pytest.mark.parametrize(
    ("write", "cause"), [(write_text, "not a database"), (write_database, "not a woodpile log")]
)
def test_a_file_that_is_not_a_log(tmp_path, write, cause):
    path = tmp_path / "log.sqlite3"
    write(path)
    before = path.read_bytes()
    assert cause in refusal(tmp_path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]
