"""Nothing that was released is gone or changed, and all that is public is on record."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.node import ROOT
from system.contract import surface


@pytest.mark.parametrize("part", surface.PARTS)
def test_the_surface(part):
    now, released = surface.now(part), surface.released(part)
    assert released
    assert sorted(released - now) == [], "this breaks what was released"
    assert sorted(now - released) == [], "record it with `python3 dev.py promise`"


def test_buf_would_catch_a_renamed_field(tmp_path):
    def breaks():
        buf = [Path(sys.executable).with_name("buf"), "breaking", "--against", "released.binpb"]
        return subprocess.run(buf, cwd=protos, capture_output=True, text=True).stdout

    protos = shutil.copytree(ROOT / "protos", tmp_path / "protos")
    assert breaks() == ""
    table = protos / "woodpile/v1/table.proto"
    table.write_text(table.read_text().replace("int64 payout = 10", "int64 paid = 10"))
    assert '"payout" to "paid"' in breaks()
