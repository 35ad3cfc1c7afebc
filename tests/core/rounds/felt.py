"""Rounds played without a server or a log, on seeded deals or on hands laid out by the test."""

from support.hands import pieces
from woodpile.core import rng
from woodpile.core.currencies import iso_currencies
from woodpile.core.games import DEALER
from woodpile.core.rounds import collusion, decisions, events, limits
from woodpile.core.rounds.history import History
from woodpile.core.rounds.records import Entry
from woodpile.core.rounds.table import Table
from woodpile.core.rounds.terms import TermsReader
from woodpile.errors import Faults
from woodpile.v1.event_pb2 import Envelope, Identities, Identity, Record
from woodpile.v1.table_pb2 import DECIDER_DEFAULT, Bank, Decision
from woodpile.views import replies

# Poker hands that share no card. Each beats those below it in both hands.
BEST = "As Ah Ad Ks Kh 3c 2d"
GOOD = "Qs Qh Js Jh 8c 4d 2s"
FAIR = "Ts Th Kd Qd 7c 5d 3s"
POOR = "Kc Jd 9h 7s 5c 4h 2h"


def read_terms(rules, bets, bank=None):
    """A breach of the table's limits, or a mix of money, is refused like any other fault."""
    faults = Faults()
    terms = TermsReader(rules, iso_currencies(), faults).read(bets, bank)
    faults.refuse()
    for breach in limits.breaches(rules, terms.opening):
        faults.add(breach.field, breach.cause)
    faults.refuse()
    collusion.check_funding(rules, terms.opening, faults)
    faults.refuse()
    terms.opening.shuffle_version = rng.VERSION
    return terms


def bank(seat=1, **fields):
    return Bank(seat=seat, **{"player": f"p-{seat}", "stake": 10_000, "currency": "USD"} | fields)


def identities(terms):
    return Identities(players=[Identity(player=player) for player in terms.players])


def history(terms, *logged):
    return History([Entry(Record(), Envelope(), event, identities(terms)) for event in logged])


def deal_and_settle(table, terms, decided, seed=b""):
    """The round's two events. A seat with no decision plays the house way."""
    dealt = events.deal(table, identities(terms))
    choices = decisions.read_all(table, [(f"seat {each.seat}", each) for each in decided])
    opened = history(terms, dealt)
    return dealt, events.settle(opened, table, seed, list(choices.values()), DECIDER_DEFAULT)


def staged(rules, hands, bets, bank=None):
    """The settled round, given each position's pieces. A seat sets its own as `high / low`."""
    game, terms = rules.game, read_terms(rules, bets, bank)
    held = {at: pieces(game, text.replace("/", " ")) for at, text in sorted(hands.items())}
    game.check_held(piece for each in held.values() for piece in each)
    table = Table(rules, terms.opening, held)
    assert list(held) == [DEALER, *table.seats]
    decided = [
        Decision(seat=at, low=text.split("/")[1].split())
        for at, text in hands.items()
        if "/" in text
    ]
    return replies.of(rules, history(terms, *deal_and_settle(table, terms, decided)))


def nets(round_):
    """Each bet's net by seat and name, and the house's by currency."""
    by_bet = {(each.seat, each.bet): each.net for each in round_.bets}
    return by_bet | {house.currency: house.net for house in round_.house}
