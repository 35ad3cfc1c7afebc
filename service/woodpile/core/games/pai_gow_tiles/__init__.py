"""Pai Gow Tiles: four of the 32 Chinese dominoes, set into two hands of two."""

from woodpile.core.games.pai_gow_tiles.game import PaiGowTiles

GAME = PaiGowTiles
