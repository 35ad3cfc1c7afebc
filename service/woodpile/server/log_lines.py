"""The server's log lines, on standard error: JSON, or plain text on a terminal."""

import json
import sys
from contextlib import suppress

import structlog

from woodpile.errors import CannotStart, quoted

LEVELS = ("debug", "info", "warning", "error")
FORMATS = ("auto", "json", "console")

# structlog's own renderer makes an encoder for every line.
_JSON = json.JSONEncoder(default=repr, check_circular=False)


class _Stderr:
    def write(self, line: str) -> None:
        # A full disk or a closed pipe must not fail a round that is already in the audit log.
        with suppress(OSError):
            sys.stderr.write(line + "\n")

    debug = info = warning = error = write


def configure(level: str, form: str) -> None:
    level, form = level.lower(), form.lower()
    for name, value, known in (("log level", level, LEVELS), ("log format", form, FORMATS)):
        if value not in known:
            raise CannotStart(f"{name}: {quoted(value)} is not one of: {', '.join(known)}")
    terminal = sys.stderr.isatty()
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", utc=True, key="time"),
            structlog.dev.ConsoleRenderer(
                colors=terminal, timestamp_key="time", repr_native_str=True
            )
            if form == "console" or (form == "auto" and terminal)
            else lambda _, __, line: _JSON.encode(line),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _Stderr(),
    )
