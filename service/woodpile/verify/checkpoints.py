"""C2SP signed notes, and the tlog-checkpoints that they carry."""

import binascii
import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable
from typing import NamedTuple

from woodpile.errors import Invalid
from woodpile.verify.signatures import is_signed, sha256

# C2SP asks for room for 16 signatures of up to 5 kB, which in base64 are 110,000 characters.
MAX_NOTE_CHARS = 131_072

_ED25519 = b"\x01"
_SIGNATURE = re.compile(r"— ([^\s+]+) (\S+)")
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\ud800-\udfff]")


def origin(log_id: str) -> str:
    """Return the name of a log in its checkpoints, which is also the name of its keys."""
    return f"woodpile/{log_id}"


def decode_base64(text: str, what: str) -> bytes:
    try:
        data = b64decode(text, validate=True)
    except (binascii.Error, ValueError):
        raise Invalid(f"{what} is not base64") from None
    # Spare bits in the last character would let two texts stand for the same bytes.
    if b64encode(data).decode() != text:
        raise Invalid(f"{what} is not base64")
    return data


class VerifierKey(NamedTuple):
    name: str
    public_key: bytes

    @property
    def hash(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + _ED25519 + self.public_key)[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.hash.hex()}+{b64encode(_ED25519 + self.public_key).decode()}"

    @classmethod
    def parse(cls, text: str) -> "VerifierKey":
        parts = text.strip().split("+", 2)
        if len(parts) != 3 or not parts[0] or _CONTROL.search(text.strip()):
            raise Invalid("a verifier key is NAME+HASH+KEY, as `woodpile audit keys` prints it")
        data = decode_base64(parts[2], "the key")
        if len(data) != 33 or not data.startswith(_ED25519):
            raise Invalid("the key is not an Ed25519 key")
        key = cls(parts[0], data[1:])
        if key.hash.hex() != parts[1].lower():
            raise Invalid("the key does not match its own hash; was it copied whole?")
        return key


class Note(NamedTuple):
    """A signed note. Each of `signatures` is (key name, key hash followed by signature)."""

    text: str
    signatures: list[tuple[str, bytes]]

    @classmethod
    def parse(cls, note: str) -> "Note":
        if len(note) > MAX_NOTE_CHARS or _CONTROL.search(note):
            raise Invalid(f"a signed note has up to {MAX_NOTE_CHARS:,} characters of plain text")
        text, blank, signed = note.rpartition("\n\n")
        matches = [_SIGNATURE.fullmatch(line) for line in signed.split("\n")[:-1]]
        if not blank or not note.endswith("\n") or not all(matches):
            raise Invalid("a signed note is its text, a blank line, then its signature lines")
        signatures = [(m[1], decode_base64(m[2], "a signature")) for m in matches if m]
        if not signatures:
            raise Invalid("the note has no signature")
        return cls(text + "\n", signatures)

    def is_signed_by(self, keys: Iterable[VerifierKey]) -> bool:
        """Whether one of these keys signed. Other signatures, such as witnesses', are ignored."""
        verdicts = [
            is_signed(key.public_key, self.text.encode(), signature[4:])
            for key in keys
            for name, signature in self.signatures
            if (name, signature[:4]) == (key.name, key.hash)
        ]
        return bool(verdicts) and all(verdicts)


class Checkpoint(NamedTuple):
    origin: str
    size: int
    root: bytes

    @classmethod
    def of(cls, note: Note) -> "Checkpoint":
        lines = note.text.split("\n")[:-1]
        if len(lines) < 3 or not all(lines) or not re.fullmatch("0|[1-9][0-9]{0,17}", lines[1]):
            raise Invalid("a checkpoint is an origin, a size and a root, each on a line")
        root = decode_base64(lines[2], "the root")
        if len(root) != 32:
            raise Invalid("the root is not 32 bytes")
        return cls(lines[0], int(lines[1]), root)

    def signed(self, public_key: bytes, sign: Callable[[bytes], bytes]) -> str:
        text = f"{self.origin}\n{self.size}\n{b64encode(self.root).decode()}\n"
        signature = VerifierKey(self.origin, public_key).hash + sign(text.encode())
        return f"{text}\n— {self.origin} {b64encode(signature).decode()}\n"
