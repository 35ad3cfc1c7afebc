"""A certificate authority for tests of TLS."""

import ipaddress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


class Authority:
    def __init__(self, name):
        self._name, self._key = name, ec.generate_private_key(ec.SECP256R1())
        self.pem = self._sign(name, self._key, x509.BasicConstraints(ca=True, path_length=0))

    def issue(self, name, password=None):
        """A certificate for this name and for loopback, and its key."""
        key = ec.generate_private_key(ec.SECP256R1())
        names = [x509.DNSName(name), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
        lock = serialization.NoEncryption()
        if password:
            lock = serialization.BestAvailableEncryption(password)
        private = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, lock)
        return self._sign(name, key, x509.SubjectAlternativeName(names)), private

    def revoking(self, certificate):
        """A revocation list."""
        now, day = datetime.now(UTC), timedelta(days=1)
        issued = x509.load_pem_x509_certificate(certificate)
        entry = x509.RevokedCertificateBuilder(issued.serial_number, now - day).build()
        draft = x509.CertificateRevocationListBuilder(issued.issuer, now - day, now + day)
        signed = draft.add_revoked_certificate(entry).sign(self._key, hashes.SHA256())
        return signed.public_bytes(PEM)

    def _sign(self, name, key, extension):
        now, day = datetime.now(UTC), timedelta(days=1)
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={n}") for n in (self._name, name))
        draft = x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        signed = draft.add_extension(extension, critical=False).sign(self._key, hashes.SHA256())
        return signed.public_bytes(PEM)
