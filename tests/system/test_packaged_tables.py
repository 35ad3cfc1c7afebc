"""Time zones and currencies mean the same on every host, whatever else is installed there."""

import json
import os
import subprocess
import sys
from importlib import resources

import iso4217

from woodpile.core.currencies import iso_currencies


def printed(code, **variables):
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env=os.environ | variables, text=True).strip()


def test_the_hosts_zone_files_are_never_read(tmp_path):
    tokyo = resources.files("tzdata").joinpath("zoneinfo/Asia/Tokyo").read_bytes()
    (tmp_path / "Asia").mkdir()
    for name in ("UTC", "Asia/Macau", "Asia/Atlantis"):
        (tmp_path / name).write_bytes(tokyo)
    code = """
from datetime import datetime
from zoneinfo import ZoneInfo
from woodpile import errors, times
for zone in ZoneInfo("Asia/Macau"), times.zone("asia/macau"), times.zone("utc"), times.zone(""):
    print(zone, f"{datetime(2026, 1, 1, tzinfo=zone):%z}")
try:
    times.zone("Asia/Atlantis")
except errors.Invalid:
    print("unknown")
"""
    seen = printed(code, PYTHONTZPATH=str(tmp_path)).splitlines()
    assert seen == ["Asia/Macau +0900", "Asia/Macau +0800", "UTC +0000", "UTC +0000", "unknown"]


def test_currencies_that_iso_4217_has_dropped_are_still_known():
    assert [iso_currencies()[code] for code in ("ANG", "BGN", "CUC", "ZWL")] == [2] * 4


def test_a_later_iso_4217_can_add_a_currency_but_not_drop_or_change_one():
    """If this fails after an upgrade of iso4217, add its new codes to currencies.py."""
    code = """
import iso4217, json, types
iso4217.Currency = [types.SimpleNamespace(code=code, exponent=1) for code in ("JPY", "NEW")]
from woodpile.core.currencies import iso_currencies
print(json.dumps(iso_currencies()))
"""
    later = json.loads(printed(code))
    assert later == {**iso_currencies(), "NEW": 1}
    listed = {each.code: each.exponent for each in iso4217.Currency if each.exponent is not None}
    assert listed.items() <= later.items()
