"""Add what is newly public to tests/system/contract/released.txt. It never takes a line away."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from system.contract import surface

lines = {line for part in surface.PARTS for line in surface.now(part) | surface.released(part)}
surface.RELEASED.write_text("".join(f"{line}\n" for line in sorted(lines)))
