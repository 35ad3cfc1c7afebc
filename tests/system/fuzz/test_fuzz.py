"""A short, seeded run of what tools/fuzz_parser.py does at length."""

from random import Random

import pytest

from system.fuzz.targets import TARGETS, examples

ODD = [b"", b"\x00", b"\xff", b"\n", b"..", b"|", b"+", b",", b'"', b"{", b"[", b"-1", b"9" * 30]


@pytest.mark.parametrize("name", TARGETS)
def test_any_damage_gives_a_result_or_a_clear_error(name):
    chance, target = Random(name), TARGETS[name]
    sound = examples(target)
    assert sound
    for _ in range(200):
        data = bytearray(chance.choice(sound))
        for _ in range(chance.randint(0, 3)):
            at, source = chance.randrange(len(data) + 1), chance.randrange(len(data) + 1)
            data[at : at + chance.randint(0, 4)] = chance.choice([*ODD, data[source : source + 8]])
        target(bytes(data))
