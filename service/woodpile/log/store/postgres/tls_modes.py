"""How much TLS a database's host gets, and who must vouch for it."""

import ipaddress
import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

import asyncpg

from woodpile.log.store.postgres.libpq import Keywords, refusal

# In these modes TLS is not insisted on, and nothing is verified.
OPTIONAL_MODES = ("disable", "allow", "prefer")


class TlsFailed(asyncpg.InterfaceError):
    """The connection cannot be made as safe as it must be."""


def is_socket(host: str) -> bool:
    return not host or host.startswith("/")


def mode_for(host: str, keywords: Keywords) -> str:
    """Return the host's `sslmode`. Unlike libpq's, the default beyond loopback is to verify."""
    if is_socket(host):
        return "disable"
    given = keywords.get("sslmode")
    if keywords.get("channel_binding") == "require":
        if given == "disable":
            raise refusal("channel_binding", "needs TLS; remove it, or sslmode=disable")
        # asyncpg cannot bind a channel. Verifying the host keeps out a go-between as well.
        return "verify-full"
    if keywords.get("sslrootcert") == "system":
        # Anyone can get a public authority's certificate for some other name.
        if given not in (None, "verify-full"):
            raise refusal("sslmode", "must be verify-full with sslrootcert=system")
        return "verify-full"
    mode = given or ("prefer" if _is_loopback(host) else "verify-full")
    if mode == "verify-ca" and not _file(keywords, "sslrootcert", "root.crt"):
        raise refusal("sslmode", "verify-ca needs sslrootcert=FILE; give it, or use verify-full")
    if mode in OPTIONAL_MODES and keywords.get("sslnegotiation") == "direct":
        raise refusal("sslnegotiation", "direct needs sslmode=require or stronger")
    return mode


def _is_loopback(host: str) -> bool:
    """Judge the host without a DNS lookup, whose answer could turn verification off."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def context(mode: str, keywords: Keywords) -> ssl.SSLContext:
    """Build a TLS context. asyncpg's cannot use the system's authorities or name a bad file."""
    made = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    made.check_hostname = mode == "verify-full"
    made.set_alpn_protocols(["postgresql"])
    if least := keywords.get("ssl_min_protocol_version"):
        made.minimum_version = ssl.TLSVersion[least.replace(".", "_")]
    if most := keywords.get("ssl_max_protocol_version"):
        made.maximum_version = ssl.TLSVersion[most.replace(".", "_")]
    authority = _file(keywords, "sslrootcert", "root.crt")
    if mode in OPTIONAL_MODES or (mode == "require" and not authority):
        made.verify_mode = ssl.CERT_NONE
    else:
        _trust(made, authority, keywords)
    if certificate := _file(keywords, "sslcert", "postgresql.crt"):
        key = _file(keywords, "sslkey", "postgresql.key")
        with _reading("sslcert", "a PEM certificate, with its key in sslkey and any sslpassword"):
            made.load_cert_chain(certificate, key, keywords.get("sslpassword", ""))
    return made


def _trust(made: ssl.SSLContext, authority: str | None, keywords: Keywords) -> None:
    if authority in (None, "system"):
        made.load_default_certs()
    else:
        with _reading("sslrootcert", "a PEM file of authorities, or be `system`"):
            made.load_verify_locations(authority)
    revoked, folder = _file(keywords, "sslcrl", "root.crl"), keywords.get("sslcrldir")
    if revoked or folder:
        with _reading("sslcrl", "a PEM revocation list"):
            made.load_verify_locations(revoked, folder)
        made.verify_flags |= ssl.VERIFY_CRL_CHECK_CHAIN


def _file(keywords: Keywords, keyword: str, usual_name: str) -> str | None:
    usual = os.path.expanduser(f"~/.postgresql/{usual_name}")
    return keywords.get(keyword) or (usual if os.path.exists(usual) else None)


@contextmanager
def _reading(keyword: str, wanted: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = "" if isinstance(error, ssl.SSLError) else f" ({error.strerror})"
        raise TlsFailed(f"{keyword} must name {wanted}{cause}") from None


@contextmanager
def explaining(keywords: Keywords) -> Iterator[None]:
    """Reword a TLS failure so that it says how to put it right."""
    binding = keywords.get("channel_binding") == "require"
    also = " in place of channel_binding=require, which woodpile meets by verifying" * binding
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        raise TlsFailed(
            f"its certificate is not trusted ({error.verify_message}); use a host name that it"
            " lists, and name its authority with sslrootcert=FILE or PGSSLROOTCERT; or, to"
            f" encrypt without verifying, give sslmode=require and no sslrootcert{also}"
        ) from None
    except ConnectionError as error:
        if "rejected SSL upgrade" not in str(error):
            raise
        raise TlsFailed(
            "it does not offer TLS; turn that on, and name its authority with sslrootcert=FILE"
            f" or PGSSLROOTCERT; or, on a network that you trust, give sslmode=disable{also}"
        ) from None
