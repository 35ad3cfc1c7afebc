"""Edges that planted faults showed no other quick test to reach."""

import pytest
from google.protobuf.timestamp_pb2 import Timestamp

from core.rounds.felt import BEST, POOR, bank, read_terms, staged
from support.tables import POKER, bet
from woodpile import memo
from woodpile.core.currencies import iso_currencies
from woodpile.core.rounds import limits
from woodpile.core.rounds.records import Entry, microseconds, set_time
from woodpile.core.rulesets import Rules
from woodpile.errors import Faults, Refusal
from woodpile.services.play.caches import BetsReader
from woodpile.v1.event_pb2 import Envelope, Event, Identities, Record
from woodpile.v1.table_pb2 import Bet


def poker_with(catalog, change):
    message = type(catalog.get(POKER).message).FromString(catalog.get(POKER).encoded)
    change(message.bets[0])
    return Rules(message.SerializeToString(), Faults())


@pytest.mark.parametrize(("stake", "capped"), [(999, False), (1000, False), (1001, True)])
def test_a_win_is_capped_only_if_it_was_cut(catalog, stake, capped):
    rules = poker_with(catalog, lambda main: main.max_win.update(default=1000))
    assert staged(rules, {0: POOR, 1: BEST}, [bet(stake=stake)]).bets[0].capped == capped


def test_with_no_maximum_any_house_wager_will_do(catalog):
    rules = poker_with(catalog, lambda main: main.max_stake.clear())
    assert read_terms(rules, [bet(2)], bank(house_wager=500)).opening.banking.house_wager == 500


def test_a_round_fits_to_the_unit_with_its_envy(catalog):
    rules = catalog.get(POKER)
    opening = read_terms(rules, [bet(), bet(1, "bonus")]).opening
    most = 500 * 2 + 500 * 8001 + 6 * 500_000
    for room, fields in ((most, []), (most - 1, ["bets[1].stake"])):
        limits.check_fits(rules, opening, faults := Faults(), room)
        assert [fault.field for fault in faults] == fields


def test_a_co_bank_halves_what_the_banker_can_win(catalog):
    rules = catalog.get(POKER)
    opening = read_terms(rules, [bet(2, stake=1001)], bank(co_banker_player="p-9")).opening
    assert limits.max_payouts(rules, opening.banking, opening.wagers)[1:] == [10_501, 1000]


def test_times_keep_their_microseconds():
    set_time(time := Timestamp(), 1_798_200_000_123_456)
    assert time.ToJsonString() == "2026-12-25T12:00:00.123456Z"
    assert microseconds(time) == 1_798_200_000_123_456


@pytest.mark.parametrize(("part", "ends"), [("opening", 0), ("settlement", 1), ("voiding", 1)])
def test_what_ends_a_round(part, ends):
    assert Entry(Record(), Envelope(), Event(**{part: {}}), Identities()).ends_round == ends


def test_remembered_bets_excuse_no_other_table(catalog):
    reader, rules = BetsReader(iso_currencies()), catalog.get(POKER)

    def read(*bets, under=rules):
        terms = reader.read(under, bets, None, faults := Faults())
        faults.refuse()
        return terms

    first, again = read(bet(1), bet(2)), read(bet(1, player="a"), bet(2, player="b"))
    assert (again.opening, again.players) == (first.opening, ["a", "b"])
    for other in ({"player": "p-1"}, {"player": "\n"}, {"stake": 0}, {"currency": "ZZZ"}):
        with pytest.raises(Refusal):
            read(bet(1), bet(2, **other))
    with pytest.raises(Refusal):
        read(bet(1), bet(2), under=poker_with(catalog, lambda b: b.min_stake.update(default=501)))


@pytest.mark.parametrize(
    "field", [f for f in Bet.DESCRIPTOR.fields if f.name != "player"], ids=lambda f: f.name
)
def test_no_field_of_a_bet_is_taken_from_an_earlier_request(catalog, field):
    """It goes by the message's own fields, so one that is added later is tested too."""
    warm, cold, rules = (
        BetsReader(iso_currencies()),
        BetsReader(iso_currencies()),
        catalog.get(POKER),
    )
    warm.read(rules, [bet()], None, Faults())
    other = bet()
    value = getattr(other, field.name)
    setattr(other, field.name, value + ("x" if isinstance(value, str) else 1))
    terms = warm.read(rules, [other], None, faults := Faults())
    assert (terms, faults) == (cold.read(rules, [other], None, expected := Faults()), expected)


def test_a_memo_is_bounded():
    kept = memo.Memo()
    for number in range(10_000):
        assert kept.keep(number, b"x") == kept[number]
    assert len(kept) <= 4096
