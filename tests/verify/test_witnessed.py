"""Checkpoints with as many signatures of witnesses as C2SP asks a verifier to read."""

import json
import shutil
from base64 import b64encode

import pytest

from support.audited import run
from verify.kept import FIXTURES, KEY, load, saved
from woodpile.errors import Invalid
from woodpile.verify.checkpoints import Note

COSIGNATURES = "".join(
    f"— {'w' * 240}.example/{n} {b64encode(bytes([n]) * (4 + 5 * 1024)).decode()}\n"
    for n in range(16)
)
WITNESSED = (FIXTURES / "checkpoint.txt").read_text() + COSIGNATURES


def test_an_evidence_file_verifies(tmp_path):
    evidence = load("small")
    evidence.checkpoint += COSIGNATURES
    ran = run("verify", saved(evidence, tmp_path), "--key", KEY)
    assert (ran.status, ran.out.endswith("The file verifies.\n")) == (0, True)


@pytest.mark.parametrize(
    "text", [WITNESSED, json.dumps({"checkpoint": WITNESSED}) + "\n"], ids=["notes", "JSON"]
)
def test_kept_checkpoints_are_held_against_the_log(tmp_path, text):
    data = shutil.copytree(FIXTURES / "data", tmp_path / "data")
    (tmp_path / "kept").write_text(text * 3)
    flags = ["--key", KEY, "--checkpoint", tmp_path / "kept", "--jobs=1", "--json"]
    ran = run("audit", "verify", "--data", data, *flags)
    assert ran.status == 0, ran.err
    assert int(json.loads(ran.out)["keptCheckpoints"]) == 3


def test_a_note_still_has_a_limit():
    with pytest.raises(Invalid, match="has up to"):
        Note.parse(WITNESSED + COSIGNATURES)
