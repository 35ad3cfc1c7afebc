"""The games. Each gives facts about hands, and none sees money.

A game is the folder named as its field in `RuleSet.game`, which exports its class as `GAME`.
"""

from importlib import import_module

from woodpile.core.games.game import DEALER, Game, Hand, Showdown
from woodpile.core.games.notation import Pieces
from woodpile.errors import Faults
from woodpile.v1.rule_set_pb2 import RuleSet

__all__ = ["DEALER", "NAMES", "Game", "Hand", "Pieces", "Showdown", "build", "plain"]

NAMES = tuple(
    field.name.replace("_", "-") for field in RuleSet.DESCRIPTOR.oneofs_by_name["game"].fields
)


def build(rule_set: RuleSet, faults: Faults) -> Game:
    """Build the game that a rule set names, with its options and house way."""
    return _game_class(str(rule_set.WhichOneof("game")))(rule_set, faults)


def plain(name: str) -> Game:
    """Build a game with default options and no house way, which is enough to shuffle and deal."""
    return _game_class(name.replace("-", "_"))(RuleSet(), Faults())


def _game_class(folder: str) -> type[Game]:
    game: type[Game] = import_module(f"{__name__}.{folder}").GAME
    return game
