"""`woodpile`, as a version with bugs would be. A round's stake chooses the bug."""

import sys

from woodpile.cli import main
from woodpile.core.rounds import ledger, settlement
from woodpile.log import writer
from woodpile.views import replies

VERSION = "0.0.1"
STAKES = {"amount": 1000, "setting": 2000, "line": 3000, "rule": 4000}


def break_the_engine():
    settle, win = settlement.settle, ledger.win

    def wrong_win(rules, bet, stake, pays, currency):
        return win(rules, bet, stake, pays, currency) + 100 * (stake == STAKES["amount"])

    def wrong_settle(table, wagers, choices, into):
        settle(table, wagers, choices, into)
        stake, hand = wagers[0].stake, into.hands[0]
        if stake == STAKES["setting"]:
            high, low = (part.pieces for part in hand.parts)
            high[0], low[0] = low[0], high[0]
        elif stake == STAKES["line"]:
            into.results[0].line = "no-such-line"
        elif stake == STAKES["rule"]:
            hand.rule = "no-such-rule"

    writer.ENGINE_VERSION, ledger.win, settlement.settle = VERSION, wrong_win, wrong_settle
    # That version had the line, so it could describe its own results.
    replies.describe_settlement = lambda *_: {}


if __name__ == "__main__":
    break_the_engine()
    sys.exit(main())
