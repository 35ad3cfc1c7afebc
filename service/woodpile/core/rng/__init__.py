"""Server seeds and the shuffle: all that a lab certifies. Standard library only."""

from woodpile.core.rng.seeds import SEED_BYTES, commitment, new_seed
from woodpile.core.rng.shuffle import MAX_CLIENT_SEED_BYTES, MAX_CLIENT_SEEDS, VERSION, Draw, draw

__all__ = [
    "MAX_CLIENT_SEEDS",
    "MAX_CLIENT_SEED_BYTES",
    "SEED_BYTES",
    "VERSION",
    "Draw",
    "commitment",
    "draw",
    "new_seed",
]
