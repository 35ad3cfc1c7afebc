"""From a URL, as psql would read it, to the hosts that it names and how to reach each."""

import asyncio
import re
import socket
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import asyncpg

from woodpile.log.store.postgres import libpq, tls_modes
from woodpile.log.store.postgres.libpq import UNREADABLE, Keywords, refusal, whole_number

__all__ = ["UNREADABLE", "Host", "hosts"]

CONNECT_SECONDS = 5
# Short enough that a call which meets a dead host still has time for the next.
_ONE_OF_SEVERAL_SECONDS = 3
_USUAL_SOCKET_FOLDERS = ["/run/postgresql", "/var/run/postgresql", "/tmp"]
# asyncpg reads these as libpq does. Any that it does not know, it would send to the server.
_FOR_ASYNCPG = (
    *("user", "password", "passfile", "dbname", "target_session_attrs", "krbsrvname", "gsslib"),
    *("sslcert", "sslkey", "sslpassword", "ssl_min_protocol_version", "ssl_max_protocol_version"),
)
_TCP_OPTIONS = {
    "keepalives_idle": "TCP_KEEPIDLE" if hasattr(socket, "TCP_KEEPIDLE") else "TCP_KEEPALIVE",
    "keepalives_interval": "TCP_KEEPINTVL",
    "keepalives_count": "TCP_KEEPCNT",
    "tcp_user_timeout": "TCP_USER_TIMEOUT",
}
_SETTING = re.compile(r"\s*(?:-c\s*|--)([\w.-]+)=((?:\\.|[^\s\\])*)\s*")


@dataclass(frozen=True, eq=False, repr=False)  # Its keywords hold the password.
class Host:
    name: str
    port: int
    sslmode: str
    seconds: float
    keywords: Keywords

    async def connect(self, **options: Any) -> Any:
        """Connect to this host, whether it is a primary or a standby."""
        keywords = self.keywords
        tls: Any = self.sslmode
        insisting = self.sslmode not in tls_modes.OPTIONAL_MODES
        if self.sslmode != "disable":
            # Made each time, so that renewed files need no restart.
            context = await asyncio.to_thread(tls_modes.context, self.sslmode, keywords)
            # Given a context, asyncpg insists on TLS. Otherwise ours has only checked the files.
            tls = context if insisting else tls
        query = urlencode({name: keywords[name] for name in _FOR_ASYNCPG if name in keywords})
        shown_as = keywords.get("application_name") or keywords.get("fallback_application_name")
        with tls_modes.explaining(keywords):
            connection = await asyncpg.connect(
                f"postgresql://?{query}",
                host=self.name or _USUAL_SOCKET_FOLDERS,
                port=self.port,
                ssl=tls,
                direct_tls=insisting and keywords.get("sslnegotiation") == "direct",
                timeout=self.seconds,
                server_settings={"application_name": shown_as or "woodpile"},
                **options,
            )
        try:
            # asyncpg has no public way to its socket, which is gone if the server has hung up.
            tcp = connection._transport.get_extra_info("socket")
            if tcp and not tls_modes.is_socket(self.name):
                _keep_alive(tcp, keywords)
            # Set once connected, since PgBouncer refuses `options` as a startup parameter.
            for setting in _settings(keywords):
                sql = "SELECT set_config($1, $2, false)"
                await connection.execute(sql, *setting, timeout=self.seconds)
        except BaseException:
            connection.terminate()
            raise
        return connection


def hosts(url: str) -> list[Host]:
    keywords = libpq.read(url)
    addresses = _addresses(keywords)
    # Both are tried now, so that a bad value stops the start and not some later connection.
    _settings(keywords)
    with socket.socket() as unconnected:
        _keep_alive(unconnected, keywords)
    # To libpq 0 is for ever, but then one silent host would stop the search for the primary.
    if (seconds := whole_number(keywords, "connect_timeout")) <= 0:
        seconds = _ONE_OF_SEVERAL_SECONDS if len(addresses) > 1 else CONNECT_SECONDS
    return [
        Host(name, port, tls_modes.mode_for(name, keywords), seconds, keywords)
        for name, port in addresses
    ]


def _addresses(keywords: Keywords) -> list[tuple[str, int]]:
    listed = keywords.get("hostaddr") or keywords.get("host", "")
    if keywords.get("host", listed) != listed:
        raise refusal("hostaddr", "is not supported together with a host; give only one of them")
    names, ports = listed.split(","), keywords.get("port", "").split(",")
    if any(name.startswith("@") for name in names):
        raise refusal("host", "cannot be an abstract socket; give a socket's folder, or an address")
    if len(ports) == 1:
        ports *= len(names)
    numbers = [whole_number({"port": port or "5432"}, "port") for port in ports]
    if len(numbers) != len(names) or not all(0 < number < 65536 for number in numbers):
        raise refusal("port", "must be from 1 to 65535, and given once or once for each host")
    return list(zip(names, numbers, strict=True))


def _keep_alive(tcp: socket.socket, keywords: Keywords) -> None:
    """Set TCP keepalives. As in libpq, 0 or an option that the system lacks changes nothing."""
    wanted = bool(whole_number(keywords, "keepalives", default=1))
    tcp.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, wanted)
    for keyword, option in _TCP_OPTIONS.items():
        if (value := whole_number(keywords, keyword)) > 0 and hasattr(socket, option):
            try:
                tcp.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
            except OSError:
                if tcp.fileno() < 0:  # The connection has closed, which is no fault of the value.
                    raise
                raise refusal(keyword, "is more than this system allows; lower it") from None


def _settings(keywords: Keywords) -> list[tuple[str, str]]:
    options = keywords.get("options", "")
    if _SETTING.sub("", options).strip():
        raise refusal("options", "can only hold settings, each as -c NAME=VALUE; remove the rest")
    return [
        (name.replace("-", "_"), re.sub(r"\\(.)", r"\1", value))
        for name, value in _SETTING.findall(options)
    ]
