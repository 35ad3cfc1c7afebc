"""Which signing keys a log vouches for: its first, and each that a trusted one has signed for."""

from collections.abc import Iterable
from functools import partial

from woodpile.core.rounds.records import Entry
from woodpile.keys.caller import service
from woodpile.log.store.database import EPOCHS
from woodpile.log.store.events import Events
from woodpile.verify.signatures import PublicKeys, fault_in_entry, signing_key_id


def key_subject(key_id: str) -> str:
    return f"key/{key_id}"


class LoggedKeys:
    def __init__(self, events: Events) -> None:
        self._events = events
        self._read = partial(events.read, service().operator)
        self._keys: dict[str, bytes] = {}

    async def of(self, entries: Iterable[Entry]) -> PublicKeys:
        """Return the trusted keys, after adding any of the entries' that the log vouches for."""
        for key_id in {entry.envelope.key_id for entry in entries}:
            await self._trust(key_id, ())
        return self._keys

    def trust(self, keys: PublicKeys) -> None:
        """Trust keys that are known from outside the log."""
        self._keys.update(keys)

    async def notices(self) -> list[Entry]:
        """Return the key notices that a trusted key signed, oldest first."""
        found = []
        for subject in await self._events.ids_from(service().operator, key_subject("")):
            for notice in (await self._read(subject))[:1]:
                if not fault_in_entry(notice, await self.of([notice])):
                    found.append(notice)
        return found

    async def signing_notices(self) -> list[Entry]:
        return [notice for notice in await self.notices() if notice.event.key.public_key]

    async def _trust(self, key_id: str, vouching_for: tuple[str, ...]) -> None:
        """The log's first key vouches for itself. Another needs a trusted key to sign for it."""
        if key_id in self._keys or key_id in vouching_for:
            return
        for notice in await self._read(key_subject(key_id)):
            public_key, signers = notice.event.key.public_key, self._keys
            if key_id in [first.envelope.key_id for first in (await self._read(EPOCHS))[:1]]:
                signers = {key_id: public_key}
            else:
                await self._trust(notice.envelope.key_id, (*vouching_for, key_id))
            if signing_key_id(public_key) == key_id and not fault_in_entry(notice, signers):
                self._keys[key_id] = public_key
