"""Tests that the generator runs on itself. Each returns what is wrong, or None."""

import hashlib

from woodpile.core.rng import seeds, shuffle
from woodpile.core.rng.drbg import HmacDrbg

SEEDS_SAMPLED = 1000

# SHA-256 of the second block of 128 bytes from the inputs in `drbg_fault`.
_DRBG_ANSWER = "cfae76b2a82f8016ab764a58328d26e44675a6898af0e8792f43f65ada0bca58"

# Server seed, client seeds, dice, and the order of 53 pieces. The first case drops a word.
_SHUFFLE_ANSWERS: list[tuple[str, list[str], tuple[int, ...], str]] = [
    (
        (
            "1554965a5e7da73a96cb021f2d12c94a9e43ffeefbee4da3e0c288374e9a59eb"
            "c6b47d9fc81d09722b157d06f544c576"
        ),
        [],
        (2, 6, 6),
        (
            "0d240a1e1420331c180f30272232102d17290716281b2b0b1f2c0602042f0c2a"
            "010008340e032e23191112251d1a21131509052631"
        ),
    ),
    (
        (
            "273b8adcbd7a7b7bbce9235e13eeeb57865f05a0946539116eec642710bdf67e"
            "56299ba6622cba387949b5416e0999c9"
        ),
        ["ab", "c"],
        (1, 2, 3),
        (
            "311e21082519332c1a2e291c17012618161334061f0c320b2411000e0d28140a"
            "050f220412272a1b2b1523022d101d073020092f03"
        ),
    ),
]


def drbg_fault() -> str | None:
    generator = HmacDrbg(bytes(range(32)), bytes(range(32, 48)), b"woodpile")
    generator.generate(128)
    right = hashlib.sha256(generator.generate(128)).hexdigest() == _DRBG_ANSWER
    return None if right else "The generator does not give its known answer."


def shuffle_fault() -> str | None:
    for seed, client_seeds, dice, order in _SHUFFLE_ANSWERS:
        drawn = shuffle.draw(bytes.fromhex(seed), client_seeds, range(53), dice=3, count=53)
        if drawn != (dice, tuple(bytes.fromhex(order))):
            return "The shuffle does not give its known answer."
    return None


class EntropyCheck:
    """Draws seeds that are never used, and looks for any third of one that it has seen before.

    It remembers its last sample too, which catches a source that starts again from the same state.
    """

    def __init__(self) -> None:
        self._last: set[bytes] = set()

    def fault(self) -> str | None:
        drawn = [seeds.new_seed() for _ in range(SEEDS_SAMPLED)]
        thirds = {seed[start : start + 16] for seed in drawn for start in (0, 16, 32)}
        fresh = len(thirds - self._last) == 3 * SEEDS_SAMPLED
        self._last = thirds
        return None if fresh else "The operating system's generator repeated itself."
