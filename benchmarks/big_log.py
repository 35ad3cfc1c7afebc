"""Whether a log of a million rounds is as quick to ask, and as cheap to read, as a tenth of it.

The two logs are kept in the folder, and are built only if they are not there. Exits with 1 if a
target is missed.
"""

import argparse
import asyncio
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from log_builder import grow, player, round_id

from woodpile.keys.caller import local
from woodpile.log.store.sqlite.log_file import FILE_NAME
from woodpile.services.audit import AuditService
from woodpile.services.builder import open_copy
from woodpile.v1 import audit_service_pb2 as pb

PAGE = 50
SAMPLES = 300
DISK_SAMPLE = 2000
MAX_SLOWDOWN, MAX_MEMORY_GROWTH, MAX_ROUND_BYTES = 2, 1.2, 2500
WOODPILE = [sys.executable, "-m", "woodpile.cli"]
# A child's peak starts from its parent's size, so the commands are run from a small process.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_maxrss, usage.ru_utime + usage.ru_stime)
"""

Question = Callable[[AuditService, int, int], Awaitable[None]]


def build(folder: Path, small: int, large: int) -> None:
    if (folder / str(small)).exists() and (folder / str(large)).exists():
        return
    # Every player has one full page in the small log, and ten in the large.
    draft, players, started = folder / "building", small // PAGE, time.perf_counter()
    for stale in (draft, folder / str(small), folder / str(large)):
        shutil.rmtree(stale, ignore_errors=True)
    draft.mkdir(parents=True)
    asyncio.run(grow(draft, range(small), players))
    shutil.copytree(draft, folder / str(small))
    asyncio.run(grow(draft, range(small, large), players))
    draft.rename(folder / str(large))
    print(f"built {large:,} rounds in {time.perf_counter() - started:.0f} s", flush=True)


def verdict(line: str, met: bool) -> bool:
    print(f"{line}{'' if met else '  MISSED'}", flush=True)
    return met


async def find(log: AuditService, number: int, players: int) -> None:
    request = pb.ReplayRoundRequest(round_id=round_id(number))
    if not (await log.replay_round(local(), request)).matches:
        raise SystemExit(f"round {number} does not replay")


async def page(log: AuditService, number: int, players: int) -> None:
    request = pb.ListRoundsRequest(player=player(number % players), page_size=PAGE)
    if len((await log.list_rounds(local(), request)).rounds) != PAGE:
        raise SystemExit(f"{request.player} has less than a full page")


async def evidence(log: AuditService, number: int, players: int) -> None:
    await log.get_evidence(local(), pb.GetEvidenceRequest(round_id=round_id(number)))


QUESTIONS: dict[str, Question] = {
    "finding and replaying a round": find,
    f"a page of {PAGE} of one player's rounds": page,
    "building evidence": evidence,
}


async def time_questions(folder: Path, small: int, large: int) -> list[bool]:
    """The logs take turns, so that a busy machine slows both alike."""
    picks, met = random.Random(1), []
    async with open_copy(folder / str(small)) as a, open_copy(folder / str(large)) as b:
        for name, ask in QUESTIONS.items():
            times: dict[int, list[float]] = {small: [], large: []}
            for size, log in [(small, a), (large, b)] * min(SAMPLES, small // 5):
                number, started = picks.randrange(size), time.perf_counter()
                await ask(log, number, small // PAGE)
                times[size].append(time.perf_counter() - started)
            before, after = (statistics.median(each) * 1000 for each in times.values())
            line = f"{name}: {before:.2f} ms, then {after:.2f} ms ({after / before:.2f}x)"
            met.append(verdict(line, after <= MAX_SLOWDOWN * before))
    return met


def size_of(data: Path) -> int:
    return (data / FILE_NAME).stat().st_size


def disk(folder: Path, small: int, large: int) -> bool:
    """What the rounds add, apart from the rule sets and tables that an empty log has."""
    count = min(DISK_SAMPLE, small)
    for two_calls, slow in ((False, True), (True, False), (True, True)):
        with tempfile.TemporaryDirectory(dir=folder) as name:
            asyncio.run(grow(Path(name), range(0), 1))
            empty = size_of(Path(name))
            asyncio.run(grow(Path(name), range(count), count, two_calls=two_calls, slow=slow))
            calls = "Deal and Settle" if two_calls else "Play"
            how = ", each event with its own checkpoint" if slow else ""
            print(
                f"on disk, {calls}{how}: {(size_of(Path(name)) - empty) // count:,} bytes a round"
            )
    each = (size_of(folder / str(large)) - size_of(folder / str(small))) // (large - small)
    return verdict(f"on disk, Play: {each:,} bytes a round", each < MAX_ROUND_BYTES)


def run(command: str, data: Path) -> tuple[float, float, float]:
    """The peak resident MB of its largest process, its seconds, and the CPU seconds of them all."""
    started = time.perf_counter()
    words = [sys.executable, "-c", METER, *WOODPILE, "audit", *command.split(), "--data", data]
    peak, cpu_seconds = map(float, subprocess.check_output(words).split())
    peak *= 1 if sys.platform == "darwin" else 1024
    return peak / 1e6, time.perf_counter() - started, cpu_seconds


def memory(command: str, folder: Path, small: int, large: int) -> bool:
    runs = [run(command, folder / str(size)) for size in (small, large)]
    told = ", then ".join("{:.0f} MB in {:.0f} s ({:.0f} s of CPU)".format(*each) for each in runs)
    name = command.split()[0]
    return verdict(f"audit {name}: {told}", runs[1][0] <= MAX_MEMORY_GROWTH * runs[0][0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, required=True, help="where the logs are kept")
    parser.add_argument("--rounds", type=int, default=1_000_000, help="the larger log's size")
    options = parser.parse_args()
    if options.rounds < 10 * PAGE:
        parser.error(f"--rounds must be {10 * PAGE} or more")
    logs = (options.folder, options.rounds // 10, options.rounds)
    build(*logs)
    print(f"{logs[1]:,} rounds, then {logs[2]:,}", flush=True)
    met = [*asyncio.run(time_questions(*logs)), disk(*logs)]
    met += [memory(command, *logs) for command in ("export", "verify --consistency-only")]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
