"""A player banks a round that woodpile deals; and Poker with the dealer's hand face up."""

import pytest

from support import tables
from support.calls import fields, refused, status
from support.leaks import holds_seed
from support.soundness import OPEN, assert_sound
from support.tables import FACE_UP, POKER, SEATS, TILES, WAR, bank, bet, earned, terms
from woodpile.client import Decider, Decision, Outcome

both_games = pytest.mark.parametrize("rule_set", [POKER, TILES])
TO_THE_BANK = {Outcome.OUTCOME_WIN: -1, Outcome.OUTCOME_PUSH: 0, Outcome.OUTCOME_LOSS: 1}
STAKES = {2: 2001, 3: 500}


def banked(rule_set, **banking):
    bets = [bet(seat, stake=stake) for seat, stake in STAKES.items()]
    return terms(rule_set, bets=bets, bank=bank(**banking))


def takings(round_):
    stakes = STAKES | {0: round_.bank.house_wager}
    assert {showdown.against for showdown in round_.showdowns} == {1}
    return sum(TO_THE_BANK[each.outcome] * stakes[each.position] for each in round_.showdowns)


def less_commission(won):
    return won * 19 // 20 if won > 0 else won


@both_games
def test_the_banker_sets_their_own_hand_and_meets_every_other(client, log, rule_set):
    for _ in range(5):
        dealt = client.deal(**earned(client, banked(rule_set, house_wager=1000)))
        own = tables.house_setting(client, rule_set, dealt.seats[0])
        settled = client.settle(round_id=dealt.round_id, decisions=[own], use_default=True)
        assert settled.seats[0].decision.decider == Decider.DECIDER_PLAYER
        assert [bool(hand.rule) for hand in settled.hands] == [True, False, True, True]
        assert settled.bank.net == takings(settled)
        assert (settled.bets[2].bet, settled.bets[2].stake) == ("bank", 10_000)
        assert settled.bets[2].net == less_commission(takings(settled))
        assert all(b.payout <= q.max_payout for b, q in zip(settled.bets, dealt.bets, strict=True))
        assert_sound(client, log, settled)


@both_games
def test_a_bankers_foul_is_rejected_and_the_round_stays_open(client, log, rule_set):
    for _ in range(tables.MAX_DEALS):
        dealt = client.deal(**banked(rule_set))
        way = client.set_house_way(rule_set=rule_set, pieces=dealt.seats[0].pieces)
        # A pair of tiles, or seven cards with nothing in them, are sure to foul when turned.
        if way.hand.parts[0].category in ("pair", "high-card") and (
            rule_set == TILES or way.rule == "26"
        ):
            break
    by_rank = sorted([*way.high, *way.low], key=lambda card: "23456789TJQKA".find(card[0]))
    aces_last = sorted(by_rank, key=lambda card: card == "Jk")
    foul = Decision(seat=1, low=way.high if rule_set == TILES else aces_last[-2:])
    round_id = dealt.round_id
    for error in (
        refused(client.decide, round_id=round_id, decision=foul),
        refused(client.settle, round_id=round_id, decisions=[foul], use_default=True),
    ):
        assert status(error) == ("INVALID_ARGUMENT", "FOUL_REJECTED")
    assert client.get_round(round_id=round_id) == dealt
    client.decide(round_id=round_id, decision=Decision(seat=1, low=way.low))
    assert_sound(client, log, client.settle(round_id=round_id, use_default=True))


@both_games
@pytest.mark.parametrize("partner", [{"co_banker_player": "p-9"}, {"house_co_banks": True}])
def test_a_co_banker_takes_half_and_the_odd_unit_is_the_bankers(client, log, rule_set, partner):
    for _ in range(8):
        played = client.play(**banked(rule_set, **partner))
        net = takings(played)
        half = abs(net) // 2 * (1 if net > 0 else -1)
        shares = [("p-1", "bank", 10_000, less_commission(net - half))]
        if "co_banker_player" in partner:
            shares.append(("p-9", "co-bank", 1250, less_commission(half)))
        else:
            assert played.house[0].net == half + played.house[0].commission
        assert [(b.player, b.bet, b.stake, b.net) for b in played.bets[2:]] == shares
        assert_sound(client, log, played)


@both_games
def test_when_the_house_co_banks_the_house_way_sets_the_hand(client, rule_set):
    dealt = client.deal(**banked(rule_set, house_co_banks=True))
    assert dealt.seats[0].actions == ["house-way"]
    # The banker's hand is hidden, so the setting is made of another's pieces.
    assert not dealt.seats[0].pieces
    own = tables.house_setting(client, rule_set, dealt.seats[1])
    own.seat = 1
    error = refused(client.decide, round_id=dealt.round_id, decision=own)
    assert fields(error) == ["decision.action"]


@both_games
@pytest.mark.parametrize("partner", [{}, {"co_banker_player": "p-9"}])
def test_a_bank_one_unit_short_is_refused(client, log, rule_set, partner):
    short = earned(client, banked(rule_set, stake=3500, house_wager=1000, **partner))
    assert fields(refused(client.deal, **short)) == ["bank.stake"]
    assert log.kinds(short["round_id"]) == []
    short["bank"].stake += 1
    assert client.deal(**short).state == OPEN


@pytest.mark.parametrize("rule_set", [WAR, FACE_UP])
def test_some_rules_let_no_player_bank(client, rule_set):
    assert fields(refused(client.play, **banked(rule_set))) == ["bank"]


@both_games
def test_the_dice_count_from_the_banker(client, rule_set):
    ring = SEATS[rule_set] + 1
    for banker in range(1, ring):
        others = [bet(seat) for seat in range(1, ring) if seat != banker]
        played = client.play(**terms(rule_set, bets=others, bank=bank(banker)))
        unbanked = client.verify_rng(game=rule_set, server_seed=played.shuffle.server_seed)
        moved = {(hand.position + banker) % ring: hand.pieces for hand in unbanked.hands}
        assert {hand.position: hand.pieces for hand in played.hands} == moved


def test_face_up_poker_shows_the_dealers_setting_and_nothing_else(client, log):
    dealt = client.deal(**terms(FACE_UP, bets=[bet(2), bet(5)]))
    (dealer,) = dealt.hands
    way = client.set_house_way(rule_set=FACE_UP, pieces=dealer.pieces)
    assert dealer.position == 0
    assert [set(part.pieces) for part in dealer.parts] == [set(way.high), set(way.low)]
    assert [(seat.seat, len(seat.pieces)) for seat in dealt.seats] == [(2, 7), (5, 7)]
    assert not dealt.showdowns
    assert not any(each.outcome or each.payout for each in dealt.bets)
    assert client.get_round(round_id=dealt.round_id) == dealt
    (stored,) = log.events(dealt.round_id)
    assert not stored.event.HasField("settlement")

    settled = client.settle(round_id=dealt.round_id, use_default=True)
    assert settled.hands[0] == dealer
    assert not holds_seed(dealt.SerializeToString() + stored.encoded, settled.shuffle.server_seed)
    assert_sound(client, log, settled)
    assert not client.deal(**terms(POKER)).hands
