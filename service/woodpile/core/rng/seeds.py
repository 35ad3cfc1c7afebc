"""Server seeds and their commitments."""

import hashlib
import os

SEED_BYTES = 48


def new_seed() -> bytes:
    """Fresh from the operating system each time, so forked workers share no state."""
    return os.urandom(SEED_BYTES)


def commitment(seed: bytes) -> bytes:
    return hashlib.sha256(seed).digest()
