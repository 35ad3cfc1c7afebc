"""Keys: the service's private ones, for sealing and signing, and its callers' API keys."""

from woodpile.keys.keyring import Keyring
from woodpile.keys.sealing import BrokenSeal, UnknownKey

__all__ = ["BrokenSeal", "Keyring", "UnknownKey"]
