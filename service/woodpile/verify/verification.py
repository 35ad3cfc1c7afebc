"""Checking an evidence file, one step after another."""

from collections.abc import Sequence
from contextlib import suppress

from google.protobuf.message import DecodeError

from woodpile.core.rounds.history import History
from woodpile.core.rounds.records import Entry
from woodpile.core.rulesets import Rules
from woodpile.errors import Faults, Invalid, quoted
from woodpile.v1.event_pb2 import EVENT_KIND_RULE_SET
from woodpile.v1.evidence_pb2 import CHECK_RESULT_FAILED as FAILED
from woodpile.v1.evidence_pb2 import CHECK_RESULT_PASSED as PASSED
from woodpile.v1.evidence_pb2 import CHECK_RESULT_SKIPPED as SKIPPED
from woodpile.v1.evidence_pb2 import Check, Evidence, ProvenRecord, Verification
from woodpile.verify import checks, conclusions, merkle
from woodpile.verify.checkpoints import Checkpoint, Note, VerifierKey, origin
from woodpile.verify.conclusions import PlayersCopy
from woodpile.verify.signatures import (
    PublicKeys,
    fault_in_entry,
    fault_in_round,
    leaf_of,
    sha256,
    signing_key_id,
)
from woodpile.views import replies

STEPS = ("signatures", "inclusion", "commitment", "shuffle", "house-way", "money")


class _Signed:
    """A file's records, once they are known to be one ended round and its rule set.

    Raises `Invalid` with the first way in which they are not.
    """

    def __init__(self, evidence: Evidence, trusted: Sequence[VerifierKey]) -> None:
        entries = [_entry(each, f"step {step}") for step, each in enumerate(evidence.events)]
        if not entries:
            raise Invalid("the file has no events")
        self.origin = origin(entries[0].envelope.log_id)
        offered = trusted or [VerifierKey.parse(key) for key in evidence.claimed_keys]
        self.keys = {key for key in offered if key.name == self.origin}
        if not self.keys:
            whose = "given" if trusted else "that the file claims"
            raise Invalid(f"no key {whose} is one of the file's log, {self.origin[:64]!r}")
        self.public_keys: PublicKeys = {
            signing_key_id(key.public_key): key.public_key for key in self.keys
        }
        if fault := fault_in_round(entries, self.public_keys):
            raise Invalid(f"at {fault}")
        if (
            len({(e.envelope.log_id, e.envelope.operator, e.envelope.round_id) for e in entries})
            > 1
        ):
            raise Invalid("the events are not all of one round in one log")
        self.history = History(entries)
        if self.history.is_open:
            raise Invalid("the events stop before the round's end")
        if any(entry.event.HasField("voiding") for entry in entries[:-1]):
            raise Invalid("an event follows the round's void")
        self.rule_set = self._rule_set(evidence)

    def _rule_set(self, evidence: Evidence) -> bytes | None:
        if evidence.HasField("rule_set") != self.history.was_dealt:
            lack = "the round's rule set is missing"
            raise Invalid(lack if self.history.was_dealt else "a round never dealt has no rule set")
        if not self.history.was_dealt:
            return None
        notice = _entry(evidence.rule_set, "the rule set")
        if fault := fault_in_entry(notice, self.public_keys):
            raise Invalid(f"at the rule set: {fault}")
        envelope, encoded = notice.envelope, notice.event.rule_set_bytes
        if envelope.kind != EVENT_KIND_RULE_SET or origin(envelope.log_id) != self.origin:
            raise Invalid("the rule set is not one that this log recorded")
        events = [entry.event for entry in self.history.entries]
        if {e.opening.rule_set_hash for e in events if e.HasField("opening")} != {sha256(encoded)}:
            raise Invalid("the rule set is not the one that the round names")
        return encoded


def _entry(proven: ProvenRecord, what: str) -> Entry:
    if (entry := Entry.parse_or_none(proven.record)) is None:
        raise Invalid(f"at {what}: it cannot be parsed")
    # Anyone can sign anything with a key of their own.
    if fault := entry.impossibility():
        raise Invalid(f"at {what}: {fault}")
    return entry


def verify(
    evidence: Evidence, trusted: Sequence[VerifierKey], copy: PlayersCopy | None = None
) -> Verification:
    """Check an evidence file against the trusted keys or, with none, those that it claims."""
    found = Verification(engine_version=checks.ENGINE_VERSION)
    try:
        signed = _Signed(evidence, trusted)
    except Invalid as fault:
        # What was not signed is neither checked nor shown.
        _record(found, [_failed("signatures", fault)], "Not checked, since the signatures failed.")
        found.not_proved.append(conclusions.NOTHING)
        return found
    history, copy = signed.history, copy or PlayersCopy()
    inclusion = _inclusion(evidence, signed)
    made = [_signatures(bool(trusted)), inclusion, *_replay(signed, found)]
    _record(found, made, "Not checked, since the round could not be played again.")
    _compare_copy(found.checks[STEPS.index("commitment")], history, copy)
    found.consistent = all(check.result != FAILED for check in found.checks)
    found.authenticated = bool(trusted) and inclusion.result == PASSED
    found.log_id, found.operator = history.first.envelope.log_id, history.first.envelope.operator
    found.sandbox = any(entry.envelope.sandbox for entry in history.entries)
    conclusions.draw(found, history, copy)
    return found


def _record(found: Verification, made: Sequence[Check], otherwise: str) -> None:
    by_name = {check.name: check for check in made}
    for name in STEPS:
        skipped = Check(name=name, result=SKIPPED, explanation=otherwise)
        found.checks.append(by_name.get(name, skipped))


def _failed(name: str, fault: object) -> Check:
    text = str(fault)
    return Check(name=name, result=FAILED, explanation=f"{text[:1].upper()}{text[1:]}.")


def _signatures(trusted: bool) -> Check:
    if trusted:
        said = "Every record is signed by a key that you gave, unchanged and in order."
        return Check(name="signatures", result=PASSED, explanation=said)
    said = "No key was given. The records fit the file's own key, which anyone could have made."
    return Check(name="signatures", result=SKIPPED, explanation=said)


def _inclusion(evidence: Evidence, signed: _Signed) -> Check:
    try:
        note = Note.parse(evidence.checkpoint)
        name, size, root = Checkpoint.of(note)
    except Invalid as fault:
        return _failed("inclusion", f"the checkpoint is damaged: {fault}")
    if name != signed.origin:
        return _failed("inclusion", f"the checkpoint is of another log, {quoted(name)}")
    if not note.is_signed_by(signed.keys):
        return _failed("inclusion", "the checkpoint is not signed by a known key of this log")
    records = {f"step {step}": each for step, each in enumerate(evidence.events)}
    if evidence.HasField("rule_set"):
        records["the rule set"] = evidence.rule_set
    for what, each in records.items():
        leaf = merkle.leaf_hash(leaf_of(each.record))
        if not merkle.is_included(leaf, each.index, size, each.proof, root):
            return _failed("inclusion", f"the proof of {what} does not lead to the checkpoint")
    said = f"Every record is in the log's signed checkpoint of {size:,} events."
    return Check(name="inclusion", result=PASSED, explanation=said)


def _replay(signed: _Signed, found: Verification) -> list[Check]:
    history, rules = signed.history, None
    if signed.rule_set is not None and (rules := _read_rules(signed.rule_set)) is None:
        found.round.CopyFrom(replies.outline(history))
        found.logged_engine_version = history.entries[-1].envelope.engine_version
        return [_failed("money", "this woodpile cannot read the round's rule set; try a newer one")]
    replayed = checks.replay_round(rules, history, signed.public_keys)
    found.round.CopyFrom(replayed.round)
    found.logged_engine_version = replayed.logged_engine_version
    if replayed.HasField("replayed"):
        found.replayed.CopyFrom(replayed.replayed)
    return [check for check in replayed.checks if check.name != "signatures"]


def _read_rules(encoded: bytes) -> Rules | None:
    faults = Faults()
    with suppress(DecodeError, *checks.UNPLAYABLE):
        rules = Rules(encoded, faults)
        return None if faults else rules
    return None


def _compare_copy(check: Check, history: History, copy: PlayersCopy) -> None:
    """Add to the check whether the player's commitment and client seeds are the round's."""
    opening, faults = history.opening, []
    if copy.commitment and copy.commitment != opening.commitment:
        theirs = f"is {opening.commitment.hex()}" if opening.commitment else "has none"
        faults.append(f"Your commitment is not the round's, which {theirs}.")
    faults += [
        f"Your client seed {quoted(seed)} is not among the round's."
        for seed in copy.client_seeds
        if seed not in opening.client_seeds
    ]
    if faults:
        earlier = [check.explanation] if check.result == FAILED else []
        check.result, check.explanation = FAILED, " ".join(earlier + faults)
        return
    if copy.commitment:
        check.explanation += " Your commitment is the round's."
    if copy.client_seeds:
        check.explanation += " Your client seed is among the round's."
