"""How long one operator waits while another sends bursts of 10,000-bet rounds. It needs Linux."""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support import crowds
from support.postgres import Cluster


def seconds(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", choices=["sqlite", "postgresql"], default="sqlite")
    parser.add_argument("--burst", type=int, default=32, help="calls at once")
    parser.add_argument("--kind", action="append", choices=list(crowds.BURSTS), help="or all")
    asked = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(Cluster()).new_database() if asked.store != "sqlite" else None
        shared = stack.enter_context(crowds.two_operators(folder, url))
        print("| burst | lasts, s | Play, median ms | worst | liveness, worst ms | peak MB |")
        print("|---|" + "---:|" * 5)
        for kind in asked.kind or crowds.BURSTS:
            pending = shared.burst(kind, asked.burst)
            began, plays, checks = time.perf_counter(), [], []
            while not (plays and all(call.done() for call in pending)):
                plays.append(1000 * seconds(shared.play_plainly))
                time.sleep(0.1)
                checks.append(1000 * seconds(shared.check_liveness))
                time.sleep(0.1)
            for call in pending:
                call.result()
            print(
                f"| {kind} | {time.perf_counter() - began:.1f}"
                f" | {sorted(plays)[len(plays) // 2]:.0f} | {max(plays):.0f} | {max(checks):.0f}"
                f" | {crowds.peak_memory(shared.server) / 1e6:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
