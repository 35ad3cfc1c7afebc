"""San Gong: three cards each for Dragon and Phoenix, and everyone bets on the same two hands."""

from woodpile.core.games.san_gong.game import SanGong

GAME = SanGong
