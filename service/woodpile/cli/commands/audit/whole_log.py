"""`woodpile audit verify`."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from woodpile.cli import flags, source, trust
from woodpile.cli.failure import FAILED, Failure
from woodpile.cli.output import Output, progress_bars

MAX_JOBS = 256

app = typer.Typer()

Checkpoints = Annotated[
    list[Path] | None,
    typer.Option(
        "--checkpoint", metavar="FILE", help="Checkpoints kept away from the log. Repeatable."
    ),
]
Jobs = Annotated[
    int | None,
    typer.Option(
        metavar="N", min=1, max=MAX_JOBS, show_default="one a core", help="Processes to check with."
    ),
]


@app.command()
def verify(
    server: source.Server = None,
    data: source.Data = None,
    key: trust.Keys = None,
    checkpoint: Checkpoints = None,
    receipts: flags.Receipts = None,
    jobs: Jobs = None,
    consistency_only: trust.ConsistencyOnly = False,
    as_json: flags.Json = False,
) -> None:
    """Check the whole log: signatures, tree and every round.

    Exits with 1, and names the first bad event, if anything is wrong or replays differently.
    It also does if no key is given.
    """
    from woodpile.cli import saved
    from woodpile.cli.commands.audit import walking
    from woodpile.log.store.scratch import open_scratch
    from woodpile.views.terminal import verification

    keys = trust.read_keys(key)
    notes = [note for path in checkpoint or () for note in saved.checkpoints(path)]
    with open_scratch() as memory:
        for path in receipts or ():
            memory.expect(saved.receipts(path))
        with source.open_log(server, data) as log, progress_bars() as advance:
            report = walking.verify_log(
                log, keys, notes, memory, jobs or _cores(), partial(advance, "Checking the log")
            )
    Output(as_json).show(report, verification.whole_log)
    if not report.consistent:
        raise Failure(verification.first_problem(report), FAILED)
    trust.refuse_if_unknown_maker("the log", keys, consistency_only)


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
