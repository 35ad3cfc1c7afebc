"""Rounds worth a page. Each function plays one, and returns it with the player to make it for."""

from support import floor
from support.tables import (
    MAX_DEALS,
    POKER,
    SAN_GONG,
    TILES,
    WAR,
    WHILE_OPEN,
    approval,
    bank,
    bet,
    earned,
    house_setting,
    new_id,
    settings,
    terms,
    void,
)
from woodpile.client import Decision, Payment


def _until(play, wanted):
    for _ in range(MAX_DEALS):
        if wanted(played := play()):
            return played
    raise AssertionError(f"no such round in {MAX_DEALS} deals")


def winner(client):
    def play():
        dealt = client.deal(
            round_id=new_id()[:12],
            rule_set=POKER,
            bets=[bet(3, player="p-20417", stake=2550)],
            ticket=client.commit_seed().ticket,
            client_seeds=["lucky 8"],
            labels={"table": "12"},
        )
        decision = house_setting(client, POKER, dealt.seats[0])
        return client.settle(round_id=dealt.round_id, decisions=[decision])

    return _until(play, lambda played: played.bets[0].net > 0), "p-20417"


def tiles(client):
    bets = [bet(seat, stake=88_800, currency="HKD") for seat in (1, 2, 5)]
    return client.play(**terms(TILES, bets=bets)), "p-2"


def war(client):
    bets = [bet(1, name, stake=1001, currency="EUR") for name in ("main", "bonus")]
    dealt = _until(
        lambda: client.deal(**terms(WAR, bets=bets)), lambda r: "double" in r.seats[0].actions
    )
    doubled = [Decision(seat=1, action="double")]
    return client.settle(round_id=dealt.round_id, decisions=doubled), "p-1"


def san_gong(client):
    return client.play(**terms(SAN_GONG)), ""


def banked(client):
    held = bank(house_wager=1000, co_banker_player="p-9")
    asked = terms(bets=[bet(2, stake=2001), bet(3)], bank=held)
    return client.play(**earned(client, asked)), "p-1"


def foul(client):
    def play():
        dealt = client.deal(**terms(bets=[bet(1), bet(2)]))
        best = sorted(dealt.seats[0].pieces, key=lambda card: "23456789TJQKA".index(card[0]))[-2:]
        decision = next(each for each in settings(dealt.seats[0]) if set(each.low) == set(best))
        return client.settle(round_id=dealt.round_id, decisions=[decision], use_default=True)

    return _until(play, lambda played: any(hand.foul for hand in played.hands)), "p-1"


def voided(client):
    dealt = client.deal(**terms(bets=[bet(1, stake=5000, currency="JPY")]))
    return void(client, dealt.round_id, WHILE_OPEN, reason="The video feed failed").round, "p-1"


def physical(client):
    """The dealer sets their hand wrongly and underpays, and the stake was first keyed wrongly."""
    hands = ["Qs Jc 6d 4c 2h / Td 8h", "As Ah Ad 7c 3d / 8s 8c"]
    seen = floor.seen(*hands, dice_total=11, payments=[Payment(seat=1, bet="main", payout=4800)])
    first = client.settle_physical(**floor.table(seen, bets=[bet(stake=2000)]))
    corrected = client.correct_round(
        round_id=first.round_id,
        revision=0,
        approval=approval(reason="The camera shows a 25 chip"),
        observation=seen,
        bets=[bet(stake=2500)],
    )
    return corrected.round, "p-1"


SAMPLES = {
    play.__name__: play for play in (winner, tiles, war, san_gong, banked, foul, voided, physical)
}
