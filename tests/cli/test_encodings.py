"""Every file that a user names is read alike, however an editor or a shell saved it."""

import codecs
import io

import pytest

from support import audited
from woodpile.cli.files import lines

ENCODINGS = {
    "UTF-8 with a mark": (codecs.BOM_UTF8, "utf-8"),
    "UTF-16": (codecs.BOM_UTF16_LE, "utf-16-le"),
    "UTF-16, big end first": (codecs.BOM_UTF16_BE, "utf-16-be"),
}
WHOLE_LOG = "audit verify --data {log} --consistency-only --jobs 1"
# The file's name, and the command that reads it.
READERS = {
    "keys": "verify {evidence} --key {file}",
    "evidence": "verify {file} --consistency-only",
    "checkpoint": WHOLE_LOG + " --checkpoint {file}",
    "receipts": WHOLE_LOG + " --receipts {file}",
    "deals": "rng test san-gong --input {file}",
    "stdin": "house-way pai-gow-war",
    "mine.yaml": "rules show mine --rules {folder}",
    "availability.yaml": "rules check {folder} --faults-only",
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A log, an evidence file from it, and the text of each kind of file."""
    folder = tmp_path_factory.mktemp("encodings")
    log, evidence = folder / "log", folder / "evidence"
    assert audited.run("demo", "--data", log).status == 0

    def audit(*words):
        return audited.run("audit", *words, "--data", log).out

    round_id = audit("list", "--json").partition('"roundId": "')[2].partition('"')[0]
    audit("evidence", round_id, "--out", evidence)
    texts = {
        "keys": "# Salón Privé\n" + audit("keys"),
        "evidence": evidence.read_text("utf-8"),
        "checkpoint": audit("checkpoint"),
        "receipts": audit("export"),
        "deals": audited.run("rng", "draws", "san-gong", "--count", "200").out,
        "stdin": "K♠ 2♦\n3c 9h\n",
        "mine.yaml": "extends: pai-gow-war\nid: mine\ntitle: Salón Privé\n",
        "availability.yaml": "san-gong: [salón]\n",
    }
    return {"log": log, "evidence": evidence}, texts


@pytest.mark.parametrize("name", READERS)
def test_a_file_is_read_in_any_encoding_and_bad_bytes_are_named(run, made, tmp_path, name):
    (paths, texts), file = made, tmp_path / name
    words = [word.format(file=file, folder=tmp_path, **paths) for word in READERS[name].split()]

    def read(data):
        file.write_bytes(data)
        return run(*words, "--json", stdin=data)

    plain = read(texts[name].encode())
    # Fair deals fail the battery one time in a hundred.
    assert plain.status in ((0, 1) if name == "deals" else (0,)), plain.err
    for form, (mark, encoding) in ENCODINGS.items():
        assert read(mark + texts[name].replace("\n", "\r\n").encode(encoding)) == plain, form
    for damaged in (texts[name].encode() + b"\xe9\n", texts[name].encode("utf-16") + b"\0\xdc"):
        ran = read(damaged)
        assert ran.status != 0
        assert "UTF-8" in ran.out + ran.err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_lines_that_arrive_a_byte_at_a_time(encoding):
    class Trickle(io.BytesIO):
        def read1(self):
            return self.read(1)

    stream = Trickle("♠♠♠\r\n\nfar too long\nend".encode(encoding))
    assert list(lines(stream, 3)) == ["♠♠♠", "", "far t", "end"]
