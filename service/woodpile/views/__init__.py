"""Everything that is worded for people, made from the game-neutral messages alone."""
