"""The `woodpile` command. It reads flags and prints; the layers below do the work.

Each command imports what it needs when it runs, so that none pays for another's libraries.
"""

import os
import sys
from collections.abc import Sequence
from functools import cache

import typer

from woodpile.cli.app import app
from woodpile.cli.failure import CLOSED_PIPE, INTERRUPTED, complain, explain

_build_command = cache(typer.main.get_command)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    # gRPC's core writes its own lines to stderr, which are neither JSON nor for users.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    words = list(sys.argv[1:] if arguments is None else arguments)
    command = _build_command(app)
    try:
        # Not `app()`, which draws errors as boxes and gives a closed pipe a failed check's status.
        with command.make_context("woodpile", words) as context:
            command.invoke(context)
    except typer.Exit as stop:
        return stop.exit_code
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return CLOSED_PIPE
    except Exception as error:
        failure = explain(error)
        complain(str(failure), failure.details)
        return failure.status
    finally:
        _drop_unwritable_output()
    return 0


def _drop_unwritable_output() -> None:
    """Python flushes stdout as it exits, and would report a closed pipe or a full disk again."""
    try:
        print(end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
