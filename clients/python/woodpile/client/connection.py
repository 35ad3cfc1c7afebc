"""What the two clients share: their settings, and when each sends a call again."""

import math
import time
from collections.abc import Iterator
from typing import Any

from woodpile.client.errors import read_error
from woodpile.client.retry import Retry


class Connection:
    def __init__(
        self, address: str, api_key: str | None, deadline_seconds: float, retry: Retry | None
    ) -> None:
        if not deadline_seconds > 0:
            raise ValueError("deadline_seconds must be more than 0")
        if not ((api_key := (api_key or "").strip()).isascii() and api_key.isprintable()):
            raise ValueError("api_key is not a woodpile API key")
        self.address = address
        self._deadline_seconds = deadline_seconds
        self._retry = retry or Retry()
        self._headers = (("authorization", f"Bearer {api_key}"),) if api_key else ()


def pause_or_raise(failed: Any, pauses: Iterator[float]) -> float:
    """`failed` is an error from either of gRPC's APIs."""
    error = read_error(failed.code(), failed.details(), failed.trailing_metadata())
    if not error.retryable or (pause := next(pauses, None)) is None:
        raise error from None
    return pause


class FeedPauses:
    """A feed that never began gives up as a call does. One that has begun waits much longer."""

    def __init__(self, retry: Retry, quiet_seconds: float) -> None:
        self._retry = retry
        self._quiet_seconds = quiet_seconds
        self._pauses = retry.pauses()
        self._begun = False
        self._answered = math.inf

    def note_reply(self) -> None:
        # A connection's first reply comes even from a server that then fails.
        if self._answered < math.inf or not self._begun:
            self._pauses, self._begun = self._retry.resume_pauses(), True
        self._answered = time.monotonic()

    def after(self, failed: Any) -> float:
        # A proxy may cut a quiet feed again and again, and nothing is wrong.
        if time.monotonic() - self._answered > self._quiet_seconds:
            self._pauses = self._retry.resume_pauses()
        self._answered = math.inf
        return pause_or_raise(failed, self._pauses)
