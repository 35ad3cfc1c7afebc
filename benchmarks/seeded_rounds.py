"""Seeded rounds played by the real round code and summed as a server sums them, with no log."""

import hashlib
from collections.abc import Iterable, Sequence
from fractions import Fraction

from woodpile.core import rng
from woodpile.core.rounds import events, returns, totals
from woodpile.core.rounds.records import Entry
from woodpile.core.rounds.table import Table
from woodpile.core.rulesets import Rules
from woodpile.errors import Faults
from woodpile.v1 import event_pb2 as pb
from woodpile.v1.audit_service_pb2 import GetSummaryResponse
from woodpile.v1.table_pb2 import FUNDING_CASH

# The stakes at each table, taken in turn. Some need rounding, and some share a dealer or a hand.
TABLES = ([1000], [2500], [1333], [1000], [2000], [1500], [500, 1500], [1000])


def _opening(rules: Rules, stakes: list[int], every_bet: bool) -> pb.Opening:
    opening = pb.Opening(rule_set_hash=rules.hash, shuffle_version=rng.VERSION)
    for seat, stake in enumerate(stakes, 1):
        for bet in rules.bets.values():
            if bet is rules.main_bet or (every_bet and not bet.placed_by):
                wager = opening.wagers.add(seat=seat, bet=bet.name, stake=stake, currency="USD")
                wager.decimals, wager.funding = 2, FUNDING_CASH
    return opening


def play(rules: Rules, numbers: range, tables: Sequence[list[int]] = TABLES) -> totals.Totals:
    """Every round has the main bet. The first table has all the others that a deal takes."""
    openings = [_opening(rules, stakes, not index) for index, stakes in enumerate(tables)]
    record, nobody, envelope = pb.Record(), pb.Identities(), pb.Envelope(kind=pb.EVENT_KIND_PLAY)
    sums: totals.Totals = {}
    for number in numbers:
        seed = hashlib.sha384(f"{rules.id}/{number}".encode()).digest()
        event = events.play(Table.deal(rules, openings[number % len(tables)], seed), nobody, seed)
        totals.add_event(sums, Entry(record, envelope, event, nobody))
    return sums


def overpaying(rules: Rules, factor: Fraction) -> Rules:
    """Rules that keep their hash, but multiply the main bet's wins, as a faulty engine might."""
    faulty = Rules(rules.encoded, Faults())
    lines = faulty.main_bet.lines
    for name, line in lines.items():
        if line.pays > 0:
            lines[name] = line._replace(pays=line.pays * factor)
    return faulty


def summary(rule_sets: Iterable[Rules], sums: totals.Totals) -> GetSummaryResponse:
    rows = [returns.message("", g._asdict(), each) for g, each in sums.items() if g.rule_set_hash]
    return GetSummaryResponse(return_sums=rows, rule_sets=[rules.encoded for rules in rule_sets])
