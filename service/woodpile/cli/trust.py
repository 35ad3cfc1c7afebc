"""`--key`: the public keys that the user trusts."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from woodpile.cli.failure import FAILED, Failure, blaming
from woodpile.cli.files import read_text
from woodpile.errors import quoted

if TYPE_CHECKING:
    from woodpile.verify.checkpoints import VerifierKey

MAX_KEY_FILE_BYTES = 1024 * 1024

_WORD = re.compile(r'[^\s",\ufeff]+')

Keys = Annotated[
    list[str] | None,
    typer.Option(
        "--key",
        metavar="KEY",
        help="A public key to trust, or a file of them, as `woodpile audit keys` prints them."
        " Repeatable.",
    ),
]


ConsistencyOnly = Annotated[
    bool,
    typer.Option(
        "--consistency-only",
        help="Pass with no --key if it agrees with itself. That does not show who made it.",
    ),
]


def refuse_if_unknown_maker(what: str, keys: Sequence[object], consistency_only: bool) -> None:
    if not keys and not consistency_only:
        raise Failure(
            f"{what} agrees with itself, but anyone could have made it; give the operator's public"
            " key with --key, or ask for --consistency-only",
            FAILED,
        )


def read_keys(values: Iterable[str] | None) -> list["VerifierKey"]:
    """A value with no key in it is an error: an unset variable must not turn the check off."""
    from woodpile.verify.checkpoints import VerifierKey

    keys: list[VerifierKey] = []
    for value in values or ():
        if os.path.exists(value):
            texts = _keys_in(read_text(Path(value), MAX_KEY_FILE_BYTES))
            where, lack = f"--key {value}", "the file holds no key"
        else:
            texts = _keys_in(value)
            where, lack = "--key", f"{quoted(value)} is neither a file nor a key"
        if not texts:
            raise Failure(f"{where}: {lack}; a key is NAME+HASH+KEY, from `woodpile audit keys`")
        with blaming(where):
            keys += map(VerifierKey.parse, texts)
    return list(dict.fromkeys(keys))


def _keys_in(text: str) -> list[str]:
    """Keys may stand among headings and dates, or in JSON. `#` starts a comment."""
    words = (word for line in text.splitlines() for word in _WORD.findall(line.partition("#")[0]))
    return [word for word in words if re.search(r"\+[0-9A-Fa-f]{8}\+", word)]
