"""Reading the checkpoints and receipts that a user saved away from the log."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import webencodings
from google.protobuf.json_format import ParseDict, ParseError
from google.protobuf.message import DecodeError

from woodpile.cli.failure import Failure, blaming
from woodpile.cli.files import lines
from woodpile.errors import Invalid
from woodpile.v1.event_pb2 import Envelope, Receipt
from woodpile.verify.checkpoints import Checkpoint, Note
from woodpile.verify.whole_log import SavedCheckpoint, SavedReceipt
from woodpile.views.plain import BYTE_ORDER_MARK, printable

MAX_CHECKPOINT_FILE_BYTES = 32 * 1024 * 1024
MAX_LINE_BYTES = 16 * 1024 * 1024

_AFTER_SIGNATURES = re.compile(r"^(— .*\n)(?!— )", re.MULTILINE)
_NOT_RECEIPTS = "is not a Receipt, a Round or a feed event, as JSON on one line"


@contextmanager
def _reading(flag: str, path: Path) -> Iterator[str]:
    """Blame the block's errors on the flag and its file. Yield the file's name, safe to print."""
    name = printable(str(path))
    try:
        with blaming(f"{flag}: {name}"):
            yield name
    except OSError as error:
        raise Failure(f"{flag}: cannot read {name}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Failure(f"{flag}: {name}: is not UTF-8 or UTF-16") from None


def checkpoints(path: Path) -> list[SavedCheckpoint]:
    """Read signed notes laid end to end, or `GetCheckpointResponse`s as JSON Lines."""
    with _reading("--checkpoint", path) as name, path.open("rb") as file:
        if len(raw := file.read(MAX_CHECKPOINT_FILE_BYTES + 1)) > MAX_CHECKPOINT_FILE_BYTES:
            raise Invalid(f"is larger than {MAX_CHECKPOINT_FILE_BYTES:,} bytes")
        text, _ = webencodings.decode(raw, "utf-8", "strict")
        notes = _notes(text.replace("\r\n", "\n").strip() + "\n")
        for note in notes:
            Checkpoint.of(Note.parse(note))
        return [SavedCheckpoint(name, note) for note in notes]


def _notes(text: str) -> list[str]:
    if not text.startswith("{"):
        parts = _AFTER_SIGNATURES.sub("\\1\0", text).removesuffix("\0").split("\0")
        return [part.lstrip() for part in parts]
    try:
        return [str(json.loads(line)["checkpoint"]) for line in text.split("\n") if line.strip()]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise Invalid("each line of JSON needs a `checkpoint`") from None


def receipts(path: Path) -> Iterator[SavedReceipt]:
    with _reading("--receipts", path) as name, path.open("rb") as file:
        empty = True
        for number, text in enumerate(lines(file, MAX_LINE_BYTES), 1):
            if len(text.encode()) > MAX_LINE_BYTES:
                raise Invalid(f"line {number} is longer than {MAX_LINE_BYTES:,} bytes")
            if line := text.strip().lstrip(BYTE_ORDER_MARK):  # Joined files have a mark each.
                if not (found := _receipts(line)):
                    raise Invalid(f"line {number} {_NOT_RECEIPTS}")
                empty, source = False, f"{name}:{number}"
                yield from (SavedReceipt(source, each.envelope, each.signature) for each in found)
        if empty:
            raise Invalid("holds no receipt")


def _receipts(line: str) -> list[Receipt]:
    try:
        given: Any = json.loads(line)
        given = given.get("round", given)
        listed = given.get("receipts") or [given.get("receipt", given)]
        found = [ParseDict(each, Receipt(), ignore_unknown_fields=True) for each in listed]
        whole = all(each.signature and Envelope.FromString(each.envelope).log_id for each in found)
    except (ValueError, TypeError, AttributeError, RecursionError, ParseError, DecodeError):
        return []
    return found if whole else []
