"""libpq's connection keywords, gathered as it does: from the URL, a service, then variables."""

import configparser
import os
import re
from typing import TypeAlias
from urllib.parse import unquote

from woodpile.errors import CannotStart

Keywords: TypeAlias = dict[str, str]

UNREADABLE = "database: the URL cannot be read; is its password URL-encoded?"

_SCHEME = "postgres(?:ql)?://"
# An `@` in the hosts or the path means that part of a password would be taken for one of them.
_URL = re.compile(_SCHEME + r"(?:([^@/?#:]*)(?::([^@/?#]*))?@)?([^@/?#]*)(?:/([^@?]*))?(?:\?(.*))?")
_HOST = re.compile(r"(?:\[([^\]]+)\]|([^:\[\]]*))(?::([0-9]*))?")

# Every keyword that libpq has up to version 18, with its variable if it has one.
_VARIABLES = {
    "application_name": "PGAPPNAME",
    "channel_binding": "PGCHANNELBINDING",
    "connect_timeout": "PGCONNECT_TIMEOUT",
    "dbname": "PGDATABASE",
    "fallback_application_name": "",
    "gssdelegation": "PGGSSDELEGATION",
    "gssencmode": "PGGSSENCMODE",
    "gsslib": "PGGSSLIB",
    "host": "PGHOST",
    "hostaddr": "PGHOSTADDR",
    "keepalives": "",
    "keepalives_count": "",
    "keepalives_idle": "",
    "keepalives_interval": "",
    "krbsrvname": "PGKRBSRVNAME",
    "min_protocol_version": "PGMINPROTOCOLVERSION",
    "options": "PGOPTIONS",
    "passfile": "PGPASSFILE",
    "password": "PGPASSWORD",
    "port": "PGPORT",
    "replication": "",
    "require_auth": "PGREQUIREAUTH",
    "requirepeer": "PGREQUIREPEER",
    "scram_client_key": "",
    "scram_server_key": "",
    "service": "PGSERVICE",
    "ssl_max_protocol_version": "PGSSLMAXPROTOCOLVERSION",
    "ssl_min_protocol_version": "PGSSLMINPROTOCOLVERSION",
    "sslcert": "PGSSLCERT",
    "sslcertmode": "PGSSLCERTMODE",
    "sslcrl": "PGSSLCRL",
    "sslcrldir": "PGSSLCRLDIR",
    "sslkey": "PGSSLKEY",
    "sslmode": "PGSSLMODE",
    "sslnegotiation": "PGSSLNEGOTIATION",
    "sslpassword": "",
    "sslrootcert": "PGSSLROOTCERT",
    "sslsni": "PGSSLSNI",
    "target_session_attrs": "PGTARGETSESSIONATTRS",
    "tcp_user_timeout": "",
    "user": "PGUSER",
    # These change nothing here, and nothing is less safe for it.
    "client_encoding": "",
    "load_balance_hosts": "",
    "max_protocol_version": "",
    "oauth_client_id": "",
    "oauth_client_secret": "",
    "oauth_issuer": "",
    "oauth_scope": "",
    "sslcompression": "",
    "sslkeylogfile": "",
}
_TLS_VERSIONS = ("TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3")
# Where libpq allows more, asyncpg cannot do it, and to ignore it would drop a demand.
_CHOICES = {
    "channel_binding": ("disable", "prefer", "require"),
    "gssdelegation": ("0",),
    "gssencmode": ("disable", "prefer"),
    "gsslib": ("gssapi", "sspi"),
    "min_protocol_version": ("3.0",),
    "replication": ("0", "false", "no", "off"),
    "require_auth": (),
    "requirepeer": (),
    "scram_client_key": (),
    "scram_server_key": (),
    "ssl_max_protocol_version": _TLS_VERSIONS,
    "ssl_min_protocol_version": _TLS_VERSIONS,
    "sslcertmode": ("allow",),
    "sslmode": ("disable", "allow", "prefer", "require", "verify-ca", "verify-full"),
    "sslnegotiation": ("postgres", "direct"),
    "sslsni": ("1",),
    "target_session_attrs": (
        *("any", "read-write", "read-only"),
        *("primary", "standby", "prefer-standby"),
    ),
}
_OLD_SPELLINGS = {
    ("ssl", "true"): ("sslmode", "require"),
    ("requiressl", "1"): ("sslmode", "require"),
    ("requiressl", "0"): ("sslmode", "prefer"),
}


def refusal(keyword: str, why: str) -> CannotStart:
    """Return an error about a keyword, without its value, which may be part of a password."""
    variable = _VARIABLES[keyword]
    source = f" (or {variable})" if os.environ.get(variable) else ""
    return CannotStart(f"database: {keyword}{source} {why}")


def read(url: str) -> Keywords:
    """Return the connection keywords that have a value."""
    keywords = {name: os.environ.get(variable, "") for name, variable in _VARIABLES.items()}
    given = _from_url(url.strip())  # A secret made from a file ends in a line break.
    if service := given.get("service", keywords["service"]):
        keywords |= _from_service(service)
    keywords = {name: value for name, value in (keywords | given).items() if value}
    for name, choices in _CHOICES.items():
        if name in keywords and keywords[name] not in choices:
            allowed = f"can only be {' or '.join(choices)}" if choices else "is not supported"
            way_out = "change or remove it" if choices else "remove it"
            raise refusal(name, f"{allowed} in woodpile; {way_out}")
    return keywords


def whole_number(keywords: Keywords, name: str, default: int = 0) -> int:
    if not re.fullmatch(r"\s*[-+]?[0-9]{1,9}\s*", text := keywords.get(name, str(default))):
        raise refusal(name, "must be a whole number of up to 9 digits")
    return int(text)


def _from_url(url: str) -> Keywords:
    if not re.match(_SCHEME, url):
        raise CannotStart("database: must be a postgresql:// URL")
    if not (parts := _URL.fullmatch(url)):
        raise CannotStart(UNREADABLE)
    user, password, addresses, dbname, query = parts.groups("")
    hosts = [match.groups("") for match in map(_HOST.fullmatch, addresses.split(",")) if match]
    if len(hosts) <= addresses.count(","):
        raise CannotStart(UNREADABLE)
    found = {
        "user": user,
        "password": password,
        "host": ",".join(bracketed or plain for bracketed, plain, _ in hosts),
        "port": ",".join(port for _, _, port in hosts),
        "dbname": dbname,
    }
    return {name: _decoded(value) for name, value in found.items() if value} | _from_query(query)


def _from_query(query: str) -> Keywords:
    """Parse a URL's query. `parse_qsl` will not do, since to libpq a `+` is not a space."""
    found: Keywords = {}
    for pair in filter(None, query.split("&")):
        name, equals, value = map(_decoded, pair.partition("="))
        name, value = _OLD_SPELLINGS.get((name, value), (name, value))
        if not equals or name not in _VARIABLES:
            may_be_secret = "@" in query or any(each.endswith("password") for each in found)
            if may_be_secret or not re.fullmatch(r"[\w.]{1,63}", name):
                raise CannotStart(f"{UNREADABLE} Is each parameter one that psql knows?")
            raise CannotStart(
                f"database: the URL's {name} is not a KEYWORD=VALUE that psql knows; remove it,"
                " or give a server's setting as options=-c%20NAME%3DVALUE"
            )
        found[name] = value
    return found


def _decoded(text: str) -> str:
    if "%00" in text:
        raise CannotStart(UNREADABLE)
    return unquote(text)


def _from_service(service: str) -> Keywords:
    paths = [os.environ.get("PGSERVICEFILE") or os.path.expanduser("~/.pg_service.conf")]
    if folder := os.environ.get("PGSYSCONFDIR"):
        paths.append(os.path.join(folder, "pg_service.conf"))
    for path in paths:
        services = configparser.ConfigParser(interpolation=None, strict=False)
        try:
            services.read(path)
        except (configparser.Error, UnicodeError):
            raise refusal("service", f"needs KEYWORD=VALUE lines in {path}") from None
        if services.has_section(service):
            if services[service].keys() - _VARIABLES.keys():
                raise refusal("service", f"has a keyword that psql does not know; correct {path}")
            return dict(services[service])
    raise refusal("service", f"is not defined in {paths[0]}; name its file in PGSERVICEFILE")
