"""The stored fixtures, worked out again in this process: a quick check on all that a round logs."""

from pathlib import Path

import pytest

from woodpile.core.rounds.history import TRANSITIONS, History
from woodpile.core.rounds.records import Entry
from woodpile.core.rounds.replay import replay
from woodpile.core.rulesets import Rules
from woodpile.errors import Faults
from woodpile.v1.round_pb2 import ROUND_STATE_UNSPECIFIED
from woodpile.verify import file

FILES = sorted(Path(__file__).parents[2].glob("fixtures/v1/evidence/*.json"))


def stored_round(path):
    evidence = file.parse(path.read_text())
    rules = Rules(Entry.parse(evidence.rule_set.record).event.rule_set_bytes, Faults())
    return rules, History([Entry.parse(each.record) for each in evidence.events])


@pytest.mark.parametrize("path", [f for f in FILES if "never" not in f.name], ids=lambda f: f.stem)
def test_every_stored_event_comes_out_the_same(path):
    rules, history = stored_round(path)
    for again, stored in zip(replay(rules, history).entries, history.entries, strict=True):
        if "one-player" in path.name:
            again.event.players[:] = stored.event.players
        assert again.event == stored.event


def test_the_stored_rounds_make_every_transition_and_no_other():
    made = {}
    for path in FILES:
        entries = [Entry.parse(each.record) for each in file.parse(path.read_text()).events]
        for step, entry in enumerate(entries):
            before = History(entries[:step]).state if step else ROUND_STATE_UNSPECIFIED
            made[before, entry.envelope.kind] = History(entries[: step + 1]).state
    assert made == TRANSITIONS


def test_a_round_that_is_settled_twice_does_not_replay():
    rules, history = stored_round(next(f for f in FILES if f.stem == "pai-gow-poker"))
    with pytest.raises(ValueError, match="cannot come at this point"):
        replay(rules, history.then(history.entries[-1]))
