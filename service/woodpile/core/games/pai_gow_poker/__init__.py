"""Pai Gow Poker: seven cards from 52 and a joker, set into five and two."""

from woodpile.core.games.pai_gow_poker.game import PaiGowPoker

GAME = PaiGowPoker
