"""Evidence files that have been changed, with and without a signing key."""

import io
import random

import pytest
from google.protobuf.json_format import MessageToJson

from verify.kept import KEY, NAMES, STRANGERS, failures, load, records, resigned, results
from woodpile.v1.event_pb2 import Identities
from woodpile.verify.signatures import sha256
from woodpile.verify.verification import STEPS, verify
from woodpile.views.terminal import Terminal
from woodpile.views.terminal.verification import evidence as verification


def fails(evidence, step, words=""):
    found = verify(evidence, [KEY])
    return list(failures(found)) == [step] and words in failures(found)[step]


def flips(data, every_bit=False):
    for at, byte in enumerate(data):
        for bit in range(8) if every_bit else [at % 8]:
            yield data[:at] + bytes([byte ^ 1 << bit]) + data[at + 1 :]


@pytest.mark.parametrize("every_bit", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_any_flipped_byte_fails(every_bit):
    evidence = load("small")
    for proven in records(evidence):
        for part in ("envelope", "signature", "event", "identities"):
            original = getattr(proven.record, part)
            assert original or part == "identities"
            for changed in flips(original, every_bit):
                setattr(proven.record, part, changed)
                assert fails(evidence, "signatures"), (part, changed)
            setattr(proven.record, part, original)
        assert proven.proof
        for at, original in enumerate(list(proven.proof)):
            for proven.proof[at] in flips(original, every_bit):
                assert fails(evidence, "inclusion")
            proven.proof[at] = original
        for bit in range(63):
            proven.index ^= 1 << bit
            assert fails(evidence, "inclusion")
            proven.index ^= 1 << bit
    original = evidence.checkpoint
    for changed in flips(original.encode(), every_bit):
        evidence.checkpoint = changed.decode(errors="replace")
        assert fails(evidence, "inclusion"), changed
    evidence.checkpoint = original
    assert verify(evidence, [KEY]).consistent


@pytest.mark.parametrize(
    "steps", [[1, 2], [0, 2], [0, 1], [2], [], [1, 0, 2], [0, 2, 1], [0, 1, 1, 2], [0, 1, 2, 2]]
)
def test_dropped_swapped_and_repeated_events_fail(steps):
    evidence, whole = load("pai-gow-poker"), load("pai-gow-poker")
    del evidence.events[:]
    evidence.events.extend(whole.events[step] for step in steps)
    assert fails(evidence, "signatures")
    found = verify(evidence, [KEY])
    assert results(found) == ["failed"] + ["skipped"] * 5
    assert not any([found.authenticated, found.proved, found.HasField("round")])


@pytest.mark.parametrize("step", range(3))
def test_another_rounds_event_fails(step):
    evidence = load("pai-gow-poker")
    evidence.events[step].CopyFrom(load("pai-gow-tiles").events[step])
    assert fails(evidence, "signatures", "does not follow")


def test_a_void_left_off_the_end_cannot_be_seen_and_the_verifier_says_so():
    evidence = load("void-settled")
    del evidence.events[-1]
    found = verify(evidence, [KEY])
    assert found.consistent
    assert any("no later void" in each for each in found.not_proved)


def test_the_rule_set_must_be_the_rounds():
    evidence = load("pai-gow-poker")
    for other in (load("pai-gow-tiles").rule_set, load("committed").events[0]):
        evidence.rule_set.CopyFrom(other)
        assert fails(evidence, "signatures", "rule set is not")
    evidence.ClearField("rule_set")
    assert fails(evidence, "signatures", "rule set is missing")
    evidence = load("void-never-dealt")
    evidence.rule_set.CopyFrom(load("small").rule_set)
    assert fails(evidence, "signatures", "has no rule set")


def test_a_player_cannot_be_renamed_by_moving_letters_into_the_salt():
    evidence = load("small")
    identities = Identities.FromString(evidence.events[0].record.identities)
    (identity,) = identities.players
    assert identity.player == "p-17"
    identity.salt, identity.player = identity.salt + b"p-1", "7"
    evidence.events[0].record.identities = identities.SerializeToString()
    assert fails(evidence, "signatures", "players")


def test_a_file_signed_whole_by_a_stranger_only_agrees_with_itself():
    evidence = resigned("pai-gow-poker", private=STRANGERS)
    assert fails(evidence, "signatures", "unknown key")
    found = verify(evidence, [])
    assert results(found) == ["skipped"] + ["passed"] * 5
    assert (found.consistent, found.authenticated) == (True, False)
    assert found.proved == ["Only that the file agrees with itself."]


def test_claimed_keys_count_only_when_no_key_is_given():
    evidence = load("small")
    for claimed in ([], ["rubbish"], resigned("small", private=STRANGERS).claimed_keys):
        evidence.claimed_keys[:] = claimed
        assert verify(evidence, [KEY]).authenticated
        assert list(failures(verify(evidence, []))) == ["signatures"]


def test_the_checkpoint_must_be_this_logs_and_signed_by_a_trusted_key():
    assert verify(resigned("small"), [KEY]).authenticated
    assert fails(resigned("small", log="woodpile/other"), "inclusion", "another log")
    evidence = resigned("small")
    evidence.checkpoint = resigned("small", private=STRANGERS).checkpoint
    assert fails(evidence, "inclusion", "not signed")
    assert not verify(evidence, [KEY]).authenticated


@pytest.mark.parametrize(
    ("place", "field"), [(1, "log_id"), (1, "operator"), (2, "round_id"), (-1, "log_id")]
)
def test_signed_records_must_be_of_one_round_in_one_log(place, field):
    def edit(entries):
        setattr(entries[place].envelope, field, "another")

    assert fails(resigned("pai-gow-poker", edit), "signatures", " log")


def test_a_signed_seed_must_be_the_one_committed_to():
    def edit(entries):
        entries[0].event.opening.commitment = bytes(32)

    found = verify(resigned("seeded", edit), [KEY])
    assert list(failures(found)) == ["commitment"]
    assert not any("pieces" in each for each in found.proved)


def test_a_rule_set_that_cannot_be_read_proves_no_result():
    def edit(entries):
        entries[-1].event.rule_set_bytes = b"\xff"
        entries[0].event.opening.rule_set_hash = sha256(b"\xff")

    assert fails(resigned("small", edit), "money", "cannot read")


def scalars(message):
    for field, value in message.ListFields():
        if not field.message_type:
            yield message, field
        elif not field.message_type.GetOptions().map_entry:
            for each in value if field.is_repeated else [value]:
                yield from scalars(each)


@pytest.mark.parametrize("tries", [10, pytest.param(200, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", NAMES)
def test_whatever_is_signed_gets_a_verdict(name, tries):
    chance, verdicts = random.Random(name), set()

    def edit(entries):
        entry = chance.choice(entries[:-1] or entries)
        message, field = chance.choice([*scalars(entry.envelope), *scalars(entry.event)])
        value = getattr(message, field.name)
        if field.is_repeated:
            odd = ["{?}" if isinstance(value[0], str) else value[0] * 9, *value[1:]]
            value[:] = chance.choice([[], value[1:], [*value, *value], odd])
        elif isinstance(value, str) and chance.random() < 0.5:
            setattr(message, field.name, "{?}")
        elif isinstance(value, str | bytes | bool) or chance.random() < 0.2:
            message.ClearField(field.name)
        else:
            setattr(message, field.name, chance.choice([-1, 1, 3, 99, 2**31 - 1]))

    for _ in range(tries):
        found = verify(resigned(name, edit), [KEY])
        assert tuple(check.name for check in found.checks) == STEPS
        Terminal(io.StringIO()).show(verification(found))
        MessageToJson(found)
        verdicts.add(found.consistent)
    assert False in verdicts
