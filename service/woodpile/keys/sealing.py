"""AES-256-GCM under a key derived for each seal.

A seal is a version byte, the key's id (8 bytes), a salt (24), then the ciphertext and its tag. One
key's random 96-bit nonces would be used up in weeks, so each seal has its own key,
HMAC-SHA-256(key, the bytes before the ciphertext), and a nonce of zeros.
"""

import hmac
import os
from collections.abc import Mapping

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

KEY_BYTES = 32

_VERSION = b"\x01"
_ID_BYTES = 8
_SALT_BYTES = 24
_HEADER_BYTES = len(_VERSION) + _ID_BYTES + _SALT_BYTES
_NONCE = bytes(12)


class BrokenSeal(Exception):
    """The seal was altered, or was made for another context."""


class UnknownKey(BrokenSeal):
    """The seal names a key that is not here."""


def key_id(key: bytes) -> str:
    return hmac.digest(key, b"woodpile/sealing-key-id/v1", "sha256")[:_ID_BYTES].hex()


def sealed_by(sealed: bytes) -> str:
    """Return the id of the key that a seal names."""
    return sealed[len(_VERSION) :][:_ID_BYTES].hex()


class Sealer:
    def __init__(self, keys: Mapping[str, bytes], active: str) -> None:
        self.active = active
        self._keys = dict(keys)
        self._prefix = _VERSION + bytes.fromhex(active)

    def seal(self, secret: bytes, context: bytes) -> bytes:
        header = self._prefix + os.urandom(_SALT_BYTES)
        return header + _cipher(self._keys[self.active], header).encrypt(_NONCE, secret, context)

    def unseal(self, sealed: bytes, context: bytes) -> bytes:
        header, ciphertext = sealed[:_HEADER_BYTES], sealed[_HEADER_BYTES:]
        if not ciphertext or not header.startswith(_VERSION):
            raise BrokenSeal
        key = self._keys.get(sealed_by(header))
        if key is None:
            raise UnknownKey
        try:
            return _cipher(key, header).decrypt(_NONCE, ciphertext, context)
        except InvalidTag:
            raise BrokenSeal from None


def _cipher(key: bytes, header: bytes) -> AESGCM:
    return AESGCM(hmac.digest(key, header, "sha256"))
