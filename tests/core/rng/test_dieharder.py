"""tools/dieharder.py believes dieharder's words, and not its exit status."""

import runpy
import shutil
import sys
from pathlib import Path

import pytest

TOOL = runpy.run_path(str(Path(__file__).resolve().parents[3] / "tools/dieharder.py"))
parse, run = TOOL["parse"], TOOL["run"]

PASSED = "   diehard_birthdays|   0|       100|       2|0.98941253|  PASSED  \n"
WEAK = "         sts_monobit|   1|    100000|       2|0.99893907|   WEAK   \n"
FAILED = "    diehard_2dsphere|   2|      8000|       2|1.00000000|  FAILED  \n"
RAN_OUT = "# stdin_input_raw(): Error: EOF\n"


def test_a_weak_result_is_reported_and_is_no_failure():
    assert parse(PASSED + WEAK) == (
        [("diehard_birthdays", 0, 0.98941253, "PASSED"), ("sts_monobit", 1, 0.99893907, "WEAK")],
        [],
    )


@pytest.mark.parametrize(
    ("output", "fault"),
    [
        (PASSED + FAILED, "diehard_2dsphere (2) failed"),
        (PASSED + RAN_OUT, "dieharder stopped: stdin_input_raw(): Error: EOF"),
        (PASSED + WEAK.replace("0.99893907", "nan"), "a result cannot be read"),
        ("", "dieharder gave no result"),
    ],
)
def test_what_is_no_pass(output, fault):
    (found,) = parse(output)[1]
    assert found.startswith(fault)


@pytest.mark.skipif(not shutil.which("dieharder"), reason="there is no dieharder on PATH")
@pytest.mark.parametrize(("size", "fault"), [(1000, "EOF"), (5_000_000, "sts_monobit (1) failed")])
def test_the_real_dieharder_on_a_short_stream_and_a_bad_one(size, fault):
    zeros = [sys.executable, "-c", f"import os; os.write(1, bytes({size}))"]
    assert fault in run(["-d", "100", "-p", "10"], zeros)[1][0]
