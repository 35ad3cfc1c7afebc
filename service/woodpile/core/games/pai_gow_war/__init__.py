"""Pai Gow War: two cards each from a shoe, played higher against higher, lower against lower."""

from woodpile.core.games.pai_gow_war.game import PaiGowWar

GAME = PaiGowWar
