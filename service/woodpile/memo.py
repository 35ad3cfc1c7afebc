"""A cache of worked-out messages, since tables see the same few stakes and results all day."""

from collections.abc import Hashable

# A round with more wagers is too unlikely to recur to be worth caching.
MAX_WAGERS = 16
_MAX_ENTRIES = 4096


class Memo(dict[Hashable, bytes]):
    """Serialised messages. A key must hold all that its message was worked out from, and neither
    may hold a piece, a seed or a player.
    """

    def keep(self, key: Hashable, encoded: bytes) -> bytes:
        if len(self) >= _MAX_ENTRIES:
            self.clear()
        self[key] = encoded
        return encoded
