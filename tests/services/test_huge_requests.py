"""A request of 4 MB is refused in little memory, whichever field fills it.

`pytest -s` prints how long the slowest refusals took.
"""

import sys
import time

import pytest

from support import tables
from support.calls import fields, plain_channel, refused, send, status
from support.crowds import CROWD, peak_memory
from support.server import WOODPILE, Server
from woodpile.client import WoodpileError
from woodpile.services.builder import AUDIT_SERVICE, GAME_SERVICE, RNG_SERVICE, SANDBOX_SERVICE
from woodpile.services.controls.parsing import LIMITS
from woodpile.v1.game_service_pb2 import PlayRequest, PlayResponse, SettlePhysicalRequest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

INVALID = ("INVALID_ARGUMENT", "INVALID_REQUEST")
SIZE, MOST_MEMORY = 4_000_000, 200_000_000
PLAY, UNKNOWN = "GameService/Play", 15
METHODS = {
    f"{service.name}/{method.name}": method.input_type
    for service in (GAME_SERVICE, RNG_SERVICE, AUDIT_SERVICE, SANDBOX_SERVICE)
    for method in service.methods
}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def delimited(number, data=b""):
    return varint(number << 3 | 2) + varint(len(data)) + data


def filled(unit):
    return unit * (SIZE // len(unit))


def paths(message, outer=()):
    for field in message.fields:
        yield (*outer, field)
        if field.message_type:
            yield from paths(field.message_type, (*outer, field))


def inside(outer, data):
    for field in reversed(outer):
        data = delimited(field.number, data)
    return data


def name(path):
    return "".join(f"{each.name}{'[0]' * each.is_repeated}." for each in path[:-1]) + path[-1].name


def cases(wanted):
    return [
        pytest.param(method, path, id=f"{method}:{name(path)}")
        for method, request in METHODS.items()
        for path in paths(request)
        if wanted(path[-1])
    ]


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("huge") / "data", "--sandbox", command=WOODPILE) as server:
        yield server


@pytest.fixture(scope="module")
def refusal_of(sandbox):
    """It is None if the request is answered."""
    times = []

    def ask(method, data):
        began, error = time.perf_counter(), None
        try:
            send(channel, method, data)
        except WoodpileError as caught:
            error = caught
        times.append((round(time.perf_counter() - began, 3), method, error and fields(error)[:1]))
        assert peak_memory(sandbox) < MOST_MEMORY
        return error

    with plain_channel(sandbox) as channel:
        yield ask
    slowest = sorted(times, key=lambda each: -each[0])[:5]
    print(f"\npeak {peak_memory(sandbox) / 1e6:.0f} MB; slowest, in seconds: {slowest}")


@pytest.mark.parametrize(("method", "path"), cases(lambda field: field.is_repeated))
def test_millions_in_a_repeated_field(refusal_of, method, path):
    error = refusal_of(method, inside(path[:-1], filled(delimited(path[-1].number))))
    assert (status(error), fields(error)) == (INVALID, [name(path)])
    assert f"at most {LIMITS[path[-1].name]:,}, not" in error.message


@pytest.mark.parametrize("method", METHODS)
def test_millions_of_unknown_fields(refusal_of, method):
    error = refusal_of(method, filled(delimited(UNKNOWN)))
    assert (status(error), fields(error)) == (INVALID, ["request"])
    assert "unknown fields; a request holds 32,768 values at most" in error.message


BET = PlayRequest.BETS_FIELD_NUMBER
GROUP, GROUP_END = bytes([UNKNOWN << 3 | 3]), bytes([UNKNOWN << 3 | 4])
SHAPES = {
    "one field again and again": (lambda: filled(delimited(1, b"x")), "round_id", "at most 1,"),
    "within a bet": (lambda: delimited(BET, filled(delimited(UNKNOWN))), "bets[0]", "unknown"),
    "within a group": (lambda: GROUP + filled(delimited(BET)) + GROUP_END, "request", "unknown"),
    "groups in groups": (lambda: filled(GROUP), "request", "unknown"),
    "after a group": (lambda: GROUP + GROUP_END + filled(delimited(BET)), "bets", "10,000"),
    "tags written at length": (lambda: filled(bytes([BET << 3 | 130, 0, 0])), "bets", "10,000"),
    "a number without end": (lambda: filled(b"\xff"), "request", "is not a PlayRequest"),
    "cut short": (lambda: delimited(BET, bytes(SIZE))[:-1], "request", "is not a PlayRequest"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_other_ways_to_write_millions(refusal_of, shape):
    make, field, cause = SHAPES[shape]
    error = refusal_of(PLAY, make())
    assert (status(error), fields(error)) == (INVALID, [field])
    assert cause in error.message


def test_millions_spread_over_many_messages(refusal_of):
    hands = SettlePhysicalRequest(observation={"hands": [{"pieces": [""] * 16}]})
    error = refusal_of("GameService/SettlePhysical", filled(hands.SerializeToString()))
    assert (status(error), fields(error)) == (INVALID, ["observation"])

    bet = delimited(BET, (delimited(UNKNOWN) + delimited(2)) * 100)
    error = refusal_of(PLAY, PlayRequest(**tables.terms(bets=[])).SerializeToString() + filled(bet))
    assert status(error) == INVALID


@pytest.mark.parametrize("method", METHODS)
def test_one_huge_text_in_any_field(refusal_of, method):
    text = filled("🂡 ā ".encode())
    for path in paths(METHODS[method]):
        if path[-1].type in (path[-1].TYPE_STRING, path[-1].TYPE_BYTES):
            error = refusal_of(method, inside(path, text))
            field = name(path) + "[0]" * path[-1].is_repeated
            assert (status(error), fields(error)) == (INVALID, [field])
            assert "far too long" in error.message


@pytest.mark.parametrize("bets", [31, 10_000])
def test_as_many_long_and_wrong_texts_as_fit(refusal_of, bets):
    text = "🂡" + "a " * (SIZE // bets // 2 - 10)
    request = PlayRequest(**tables.terms(bets=[{"bet": text}] * bets))
    assert status(refusal_of(PLAY, request.SerializeToString())) == INVALID


def test_the_largest_lawful_requests_are_still_read(sandbox):
    newer_clients = delimited(UNKNOWN, b"x") * 1000
    request = PlayRequest(round_id=tables.new_id(), **CROWD).SerializeToString() + newer_clients
    with plain_channel(sandbox) as channel:
        played = PlayResponse.FromString(send(channel, PLAY, request)).round
    assert len(played.bets) == 10_000

    payments = [{"bet": "dragon", "player": bet.player} for bet in CROWD["bets"]]
    physical = SettlePhysicalRequest(round_id="r", observation={"payments": payments}, **CROWD)
    with plain_channel(sandbox) as channel:
        error = refused(send, channel, "GameService/SettlePhysical", physical.SerializeToString())
    assert fields(error)[0] == "observation.dealer"
