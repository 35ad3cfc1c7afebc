"""A stored value that no engine writes is reported as damage, with its place."""

from operator import attrgetter

import pytest

from support.audited import run
from support.tampering import Copy
from verify.kept import FIXTURES
from woodpile.views import plain

LIST, EXPORT = ("audit", "list"), ("audit", "export", "--csv")


@pytest.fixture
def log(tmp_path):
    return Copy(FIXTURES / "data", tmp_path / "copy")


@pytest.fixture
def played(log):
    """The operator and id of a round that is one event."""
    sql = "SELECT operator, round_id FROM events WHERE step = 0 AND ends_round AND operator <> ''"
    return log.query(f"{sql} ORDER BY id")[0]


def summary(log):
    ((day,),) = log.query("SELECT date(max(time_us) / 1000000, 'unixepoch') FROM events")
    return "audit", "summary", "--to", day


def complaint(log, played, *command):
    ran = run(*command, "--data", log.data, "--operator", played[0])
    assert ran.status == 1
    assert "the log is damaged" in ran.err
    return ran.err


@pytest.mark.parametrize(
    ("column", "owner", "field", "value", "cause"),
    [
        ("event", lambda event: event.postings[0], "decimals", 1000, "decimal places"),
        ("event", lambda event: event.postings[0], "decimals", -1, "decimal places"),
        ("envelope", attrgetter("time"), "nanos", -1, "impossible time"),
    ],
)
def test_every_reader_names_the_place(log, played, column, owner, field, value, cause):
    operator, round_id = played
    message = getattr(log.events(round_id, operator)[0], column)
    setattr(owner(message), field, value)
    log.overwrite(round_id, 0, column, message.SerializeToString())

    for command in (LIST, ("replay", round_id), ("audit", "evidence", round_id)):
        said = complaint(log, played, *command)
        assert f"round {round_id!r}, at step 0" in said
        assert cause in said
    said = complaint(log, played, *EXPORT)
    assert f"at index {log.find(round_id)[0]}" in said
    assert cause in said


@pytest.mark.parametrize("command", [LIST, EXPORT])
def test_amounts_that_overflow_are_damage(log, played, command):
    operator, round_id = played
    event = log.events(round_id, operator)[0].event
    event.postings[0].stake = -(2**63)
    event.postings.append(event.postings[0])
    log.overwrite(round_id, 0, "event", event.SerializeToString())

    assert "amount" in complaint(log, played, *command)


@pytest.mark.parametrize(
    "stored",
    [
        "[[",
        "[7]",
        '[[["san-gong","main","USD",1000],{"stakes":1}]]',
        '[[["san-gong","main","USD","2"],{"stakes":1}]]',
        '[[["san-gong","main","USD",2],{"stakes":1.5}]]',
        '[[["san-gong","main","USD",2,1,"xyz"],{"stakes":1}]]',
    ],
)
def test_impossible_totals_are_damage(log, played, stored):
    with log.unguarded() as connection:
        connection.execute("UPDATE buckets SET totals = ?", (stored,))

    assert "the stored totals for indexes" in complaint(log, played, *summary(log))


def test_a_summary_names_an_impossible_event_that_it_sums_afresh(log, played):
    operator, round_id = played
    event = log.events(round_id, operator)[0].event
    event.postings[0].decimals = 1000
    log.overwrite(round_id, 0, "event", event.SerializeToString())
    index = log.find(round_id)[0]

    said = complaint(log, played, *summary(log), "--tree-size", index + 1)
    assert f"at index {index}: a currency" in said


def test_a_sheet_does_not_write_out_endless_zeros():
    with pytest.raises(ValueError, match="decimals"):
        plain.money(1, 1000)
