"""ListRounds."""

from datetime import UTC, datetime, timedelta
from itertools import product
from random import Random
from typing import NamedTuple

import pytest

from support.calls import connect, fields, refused
from support.floor import banked
from support.server import Server
from support.tables import (
    NEVER_DEALT,
    ONCE_SETTLED,
    POKER,
    SAN_GONG,
    TILES,
    WHILE_OPEN,
    approval,
    bank,
    bet,
    new_id,
    terms,
    void,
)
from woodpile.client import RoundState

OPEN, SETTLED, VOID = (RoundState.Value(f"ROUND_STATE_{s}") for s in ("OPEN", "SETTLED", "VOID"))
TICK = timedelta(microseconds=1)


class Known(NamedTuple):
    round_id: str
    time: datetime
    state: int
    rule_set: str = ""
    players: frozenset = frozenset()
    labels: frozenset = frozenset()

    def meets(self, player, labels, rule_set, state, start_time, end_time):
        return (
            (not player or player in self.players)
            and labels.items() <= self.labels
            and rule_set in ("", self.rule_set)
            and state in (0, self.state)
            and (not start_time or start_time <= self.time)
            and (not end_time or self.time < end_time)
        )


def any_round(client, random):
    players = random.sample(["ann", "bo", "Ann"], random.randint(1, 2))
    labels = {key: random.choice("12") for key in ("pit", "table") if random.random() < 0.8}
    bets = [bet(seat, player=player) for seat, player in enumerate(players, 1)]
    dealt = client.deal(**terms(random.choice([POKER, TILES]), bets=bets, labels=labels))
    state = random.choice([OPEN, SETTLED])
    if state == SETTLED:
        client.settle(round_id=dealt.round_id, use_default=True)
    if random.random() < 0.3:
        void(client, dealt.round_id, WHILE_OPEN if state == OPEN else ONCE_SETTLED)
        state = VOID
    facts = (dealt.rule_set, frozenset(players), frozenset(labels.items()))
    return Known(dealt.round_id, dealt.deal_time.ToDatetime(UTC), state, *facts)


@pytest.fixture(scope="module")
def casino(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("lists") / "data") as server, connect(server) as client:
        random = Random(1)
        known = [any_round(client, random) for _ in range(40)]
        void(client, "never", NEVER_DEALT)
        yield client, [Known("never", datetime.now(UTC), VOID), *reversed(known)]


def ids(client, **wanted):
    return [each.round_id for each in client.list_rounds(**wanted)]


def test_every_combination_of_filters_finds_what_a_plain_search_does(casino):
    client, known = casino
    early, late = known[30].time, known[8].time
    choices = {
        "player": ["", "ann", "nobody"],
        "labels": [{}, {"pit": "1"}, {"pit": "1", "table": "2"}],
        "rule_set": ["", TILES],
        "state": [0, OPEN, SETTLED, VOID],
        "start_time": [None, early],
        "end_time": [None, late],
    }
    answers = set()
    for values in product(*choices.values()):
        wanted = dict(zip(choices, values, strict=True))
        expected = [each.round_id for each in known if each.meets(**wanted)]
        assert ids(client, page_size=7, **wanted) == expected, wanted
        answers.add(tuple(expected))
    assert len(answers) > 50


def test_a_period_is_exact_to_the_microsecond(casino):
    client, known = casino
    one = known[5]
    assert ids(client, start_time=one.time, end_time=one.time + TICK) == [one.round_id]
    assert ids(client, start_time=one.time, end_time=one.time) == []
    assert one.round_id not in ids(client, start_time=one.time + TICK)


def test_paging_neither_skips_nor_repeats_while_rounds_are_added(client):
    player = new_id()

    def play():
        return client.play(**terms(bets=[bet(player=player)])).round_id

    before, seen, added = [play() for _ in range(9)], [], []
    for each in client.list_rounds(player=player, page_size=2):
        seen.append(each.round_id)
        added.append(play())
    assert seen == before[::-1]
    assert ids(client, player=player) == (before + added)[::-1]
    assert not client.list_rounds_page(player=player, page_size=18).next_page_token


def test_a_round_moves_from_state_to_state(client):
    player = new_id()
    round_id = client.deal(**terms(bets=[bet(player=player), bet(2)])).round_id

    def only_under(state):
        for other in (OPEN, SETTLED, VOID):
            assert ids(client, player=player, state=other) == [round_id] * (other == state)
        (found,) = client.list_rounds(player=player)
        (total,) = found.totals
        assert (found.state, found.players, found.player_count) == (state, [player], 2)
        return total.stake, total.payout, found.HasField("end_time")

    assert only_under(OPEN) == (500, 0, False)
    settled = client.settle(round_id=round_id, use_default=True)
    assert only_under(SETTLED) == (500, settled.bets[0].payout, True)
    void(client, round_id, ONCE_SETTLED)
    assert only_under(VOID) == (0, 0, True)


def test_a_corrected_round_is_found_under_its_old_player_and_its_new(client):
    old, new, labels = new_id(), new_id(), {"table": new_id()}
    first = client.settle_physical(**banked(bets=[bet(2), bet(3, player=old)], labels=labels))
    later = client.play(**terms(bets=[bet(player=new)]))
    client.correct_round(
        round_id=first.round_id,
        revision=0,
        approval=approval(),
        bets=[bet(2), bet(3, player=new)],
        bank=bank(house_wager=1000),
    )
    assert ids(client, player=new) == [later.round_id, first.round_id]
    for player, money in ((old, (0, 0)), (new, (500, 975))):
        (found,) = client.list_rounds(player=player, labels=labels)
        assert found.physical
        assert [(total.stake, total.payout) for total in found.totals] == [money]


def test_a_crowded_round_names_a_few_players_and_keeps_currencies_apart(client):
    labels = {"table": new_id()}
    played = client.play(**terms(SAN_GONG, labels=labels))
    (found,) = client.list_rounds(labels=labels, rule_set=" San_Gong ")
    assert (len(found.players), found.player_count) == (8, 11)
    assert {total.currency: total.payout - total.stake for total in found.totals} == {
        house.currency: -house.net for house in played.house
    }


@pytest.mark.parametrize(
    ("wanted", "field"),
    [
        ({"page_token": "next"}, "page_token"),
        ({"page_token": f"{'9' * 30}.1"}, "page_token"),
        ({"page_size": -1}, "page_size"),
        ({"player": "a\nb"}, "player"),
        ({"player": "x" * 129}, "player"),
        ({"labels": {"Pit!": "1"}}, "labels"),
        ({"labels": {"pit": ""}}, "labels[pit]"),
        ({"state": 9}, "state"),
        ({"start_time": datetime(1960, 1, 1, tzinfo=UTC)}, "start_time"),
        (
            {
                "start_time": datetime(2026, 1, 2, tzinfo=UTC),
                "end_time": datetime(2026, 1, 1, tzinfo=UTC),
            },
            "end_time",
        ),
    ],
)
def test_a_bad_filter_is_named(client, wanted, field):
    assert fields(refused(client.list_rounds_page, **wanted)) == [field]
