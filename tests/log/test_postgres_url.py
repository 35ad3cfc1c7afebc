"""Database URLs, against real clusters with and without TLS, and against psql itself."""

import asyncio
import os
import shutil
import socket
from contextlib import closing
from urllib.parse import quote

import pytest
import uvloop

from support import audited
from support.calls import connect
from support.certificates import Authority
from support.postgres import Cluster
from support.server import Server
from support.tables import terms
from woodpile.log.store.postgres.urls import hosts

PASSWORD = "hunter2+Zq8"
OURS, STRANGERS = Authority("ours"), Authority("strangers")
CERTIFICATE, KEY = OURS.issue("db.test")
WHO = "SELECT concat_ws(' ', current_user, current_database(), current_setting('work_mem'))"
ENCRYPTED = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
ACCESS = """
host all owner 127.0.0.1/32 scram-sha-256
hostssl all holder 127.0.0.1/32 cert
host all postgres 127.0.0.1/32 trust
local all all trust
"""


@pytest.fixture(scope="module")
def secure():
    """A cluster that offers TLS, with the files that its clients need."""
    with Cluster() as cluster:
        holder, holders_key = OURS.issue("holder", PASSWORD.encode())
        files = {"ours": OURS.pem, "strangers": STRANGERS.pem, "crl": OURS.revoking(CERTIFICATE)}
        files |= {"holder": holder, "holder.key": holders_key, "data/pg_hba.conf": ACCESS.encode()}
        files |= {"data/server.crt": CERTIFICATE, "data/server.key": KEY}
        for name, content in files.items():
            (cluster.folder / name).write_bytes(content)
            (cluster.folder / name).chmod(0o600)
            shutil.chown(cluster.folder / name, cluster.folder.owner())
        cluster.sql(f"CREATE ROLE owner LOGIN SUPERUSER PASSWORD '{PASSWORD}'")
        cluster.sql("CREATE ROLE holder LOGIN")
        cluster.set("ssl_ca_file", str(cluster.folder / "ours"))
        cluster.set("ssl", "on")
        yield cluster


@pytest.fixture(autouse=True)
def _surroundings(monkeypatch, tmp_path):
    """No settings of the user's, and every name under .test is this machine's."""
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    real = socket.getaddrinfo

    def resolve(host, *rest, **more):
        return real("127.0.0.1" if host.endswith(".test") else host, *rest, **more)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)


def filled(text, cluster):
    known = {"port": cluster.port, "folder": cluster.folder, "password": PASSWORD}
    return text.format(socket=quote(str(cluster.folder), safe=""), **known)


def at(cluster, query="", host="db.test"):
    return filled(f"postgresql://owner:{{password}}@{host}:{{port}}/postgres?{query}", cluster)


def ask(url, sql):
    async def asking():
        connection = await hosts(url)[-1].connect()
        try:
            return await connection.fetchval(sql)
        finally:
            await connection.close()

    return asyncio.run(asking())


def refusal(url):
    ran = audited.run("database", "prepare", "--database", url)
    assert (ran.status, ran.err[:20]) == (1, "woodpile: database: ")
    assert "Zq8" not in ran.out + ran.err
    return " ".join(ran.err.split())


HERE = "owner:{password}@127.0.0.1:{port}/postgres"


@pytest.mark.parametrize(
    "url",
    [
        HERE,
        HERE + "?connect_timeout=10&keepalives=1&keepalives_idle=30&tcp_user_timeout=9000&",
        HERE + "?connect_timeout=0&keepalives=0&keepalives_count=0&channel_binding=prefer",
        HERE + "?client_encoding=LATIN1&sslcompression=1&gssencmode=disable&sslsni=1",
        HERE + "?target_session_attrs=read-write&replication=false&krbsrvname=postgres",
        HERE + "?options=-c%20work_mem%3D7MB%20--lock-timeout%3D1s",
        HERE + "?options=-cwork_mem%3D7\\%20MB&application_name=a@b",
        HERE + "?dbname=template1&user=postgres",
        HERE + "?ssl=true",
        HERE + "?requiressl=1",
        HERE + "?sslmode=disable",
        HERE + "?sslmode=require&ssl_max_protocol_version=TLSv1.2",
        HERE + "?sslmode=verify-full&sslrootcert={folder}/ours&channel_binding=require",
        HERE + "?user=holder&sslcert={folder}/holder&sslkey={folder}/holder.key"
        "&sslpassword={password}",
        HERE + "?user=holder&sslcert={folder}/holder&sslkey={folder}/holder.key"
        "&sslpassword={password}&sslmode=verify-ca&sslrootcert={folder}/ours",
        "/postgres?host=127.0.0.1&port={port}&user=owner&password={password}",
        "postgres@/postgres?hostaddr=127.0.0.1&port={port}",
        "postgres@overruled.test:1/postgres?host=localhost&port={port}",
        "postgres@127.0.0.1,localhost?port={port}",
        "postgres@{socket}:{port}/postgres?sslmode=verify-full",
        "postgres@:{port}/postgres?host={folder}",
    ],
)
def test_a_url_means_what_it_does_to_psql(secure, monkeypatch, url):
    monkeypatch.setenv("HOME", str(secure.folder))  # The user who runs psql can enter this one.
    url = filled(f"postgresql://{url}", secure)
    sql = f"{WHO} || coalesce((SELECT version FROM pg_stat_ssl WHERE pid = pg_backend_pid()), '')"
    assert ask(url, sql) == secure.sql(sql, url)


@pytest.mark.parametrize("query", ["", "sslmode=verify-full", "sslrootcert=system"])
def test_beyond_loopback_the_systems_authorities_must_vouch(secure, monkeypatch, query):
    said = refusal(at(secure, query))
    assert all(way in said for way in ("not trusted", "sslrootcert=FILE", "sslmode=require"))
    monkeypatch.setenv("SSL_CERT_FILE", str(secure.folder / "ours"))
    assert ask(at(secure, query), ENCRYPTED)
    assert "mismatch" in refusal(at(secure, query, "other.test"))


def test_channel_binding_is_met_by_verifying(secure, monkeypatch):
    query = "sslmode=require&channel_binding=require"
    assert "in place of channel_binding=require" in refusal(at(secure, query))
    monkeypatch.setenv("SSL_CERT_FILE", str(secure.folder / "ours"))
    assert ask(at(secure, query), ENCRYPTED)
    assert "mismatch" in refusal(at(secure, query, "other.test"))


def test_a_named_authority_is_the_only_one_trusted(secure, monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(secure.folder / "ours"))
    for mode in ("require", "verify-ca", "verify-full"):
        assert "not trusted" in refusal(
            at(secure, f"sslmode={mode}&sslrootcert={{folder}}/strangers")
        )
    (tmp_path / ".postgresql").mkdir()
    (tmp_path / ".postgresql/root.crt").write_bytes(STRANGERS.pem)
    assert "not trusted" in refusal(at(secure))
    monkeypatch.setenv("PGSSLROOTCERT", str(secure.folder / "ours"))
    assert ask(at(secure), ENCRYPTED)
    assert ask(at(secure, "sslmode=verify-ca", "other.test"), ENCRYPTED)
    assert "revoked" in refusal(at(secure, "sslcrl={folder}/crl"))


def test_the_url_or_the_variable_opts_out(secure, cluster, monkeypatch):
    plain = cluster.url().replace("127.0.0.1", "db.test")
    assert all(way in refusal(plain) for way in ("not offer TLS", "sslmode=disable"))
    assert ask(plain + "?sslmode=disable", ENCRYPTED) is False
    assert ask(at(secure, "sslmode=require"), ENCRYPTED)
    monkeypatch.setenv("PGSSLMODE", "prefer")
    assert ask(plain, ENCRYPTED) is False
    assert "not offer TLS" in refusal(plain + "?sslmode=require")


def test_a_host_is_verified_wherever_it_is_named(secure, monkeypatch, tmp_path):
    bare = f"postgresql://postgres@/postgres?port={secure.port}"
    (tmp_path / ".pg_service.conf").write_text("[log]\nhost=db.test\nconnect_timeout=8\n")
    assert "not trusted" in refusal(bare + "&host=db.test")
    assert "not trusted" in refusal(bare + "&service=log")
    assert [host.seconds for host in hosts(bare + "&service=log")] == [8]
    monkeypatch.setenv("PGHOST", "db.test,other.test")
    assert "not trusted" in refusal(bare)
    monkeypatch.setenv("PGSSLROOTCERT", str(secure.folder / "ours"))
    assert audited.run("database", "prepare", "--database", bare).status == 0


def test_each_host_gets_its_own_default():
    """Nothing is connected to."""
    url = (
        "postgresql://LOCALHOST,127.9.9.9:1,[::1]:2,%2Frun,,192.0.2.7,[2001:db8::1],localhost.test"
    )
    assert [(host.port, host.sslmode) for host in hosts(url)] == [
        *((5432, "prefer"), (1, "prefer"), (2, "prefer")),
        *[(5432, "disable")] * 2,
        *[(5432, "verify-full")] * 3,
    ]


def test_a_server_plays_over_verified_tls(secure, tmp_path):
    url = secure.new_database() + "?sslmode=require&channel_binding=require&keepalives_idle=30"
    authority = {"PGSSLROOTCERT": str(secure.folder / "ours")}
    with (
        Server(tmp_path / "data", database=url, env=authority) as server,
        connect(server) as client,
    ):
        client.play(**terms())
        sql = "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)"
        assert secure.sql(f"{sql} WHERE application_name = 'woodpile'") == "t"


@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="these options are Linux's")
@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
@pytest.mark.parametrize("mode", ["disable", "require"])
def test_keepalives_reach_the_socket(secure, run, mode):
    async def options_of(query):
        (host,) = hosts(at(secure, f"sslmode={mode}&{query}", "127.0.0.1"))
        connection = await host.connect()
        tcp = connection._transport.get_extra_info("socket")
        names = ("TCP_KEEPIDLE", "TCP_KEEPINTVL", "TCP_KEEPCNT", "TCP_USER_TIMEOUT")
        found = [tcp.getsockopt(socket.IPPROTO_TCP, getattr(socket, name)) for name in names]
        is_on = bool(tcp.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE))
        await connection.close()
        return is_on, found

    query = "keepalives_idle=31&keepalives_interval=7&keepalives_count=4&tcp_user_timeout=9000"
    assert run(options_of(query)) == (True, [31, 7, 4, 9000])
    assert run(options_of("keepalives=0"))[0] is False


def test_connect_timeout_bounds_the_wait_for_a_silent_host():
    with closing(socket.create_server(("127.0.0.1", 0))) as silent:
        url = f"postgresql://127.0.0.1:{silent.getsockname()[1]}/log?connect_timeout="
        assert [hosts(url + given)[0].seconds for given in ("1", "20", "0")] == [1, 20, 5]
        assert "timed out" in refusal(url + "1")


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("sslmode={password}", "sslmode can only be disable or"),
        ("sslmode=verify-ca", "needs sslrootcert=FILE"),
        ("sslmode=require&sslrootcert=system", "sslmode must be verify-full"),
        ("sslmode=disable&channel_binding=require", "channel_binding needs TLS"),
        ("sslmode=prefer&sslnegotiation=direct", "sslnegotiation direct needs"),
        ("sslrootcert={folder}/absent", "sslrootcert must name a PEM file"),
        ("sslrootcert={folder}/holder.key", "sslrootcert must name a PEM file"),
        ("sslcrl={folder}/absent", "sslcrl must name"),
        ("sslcert={folder}/holder&sslkey={folder}/holder.key", "any sslpassword"),
        ("sslmode=prefer&sslcert={folder}/holder&sslkey={folder}/holder.key", "any sslpassword"),
        ("connect_timeout=soon", "connect_timeout must be a whole number"),
        ("keepalives_count=999999", "keepalives_count is more than"),
        ("gssencmode=require", "gssencmode can only be disable or prefer"),
        ("require_auth=scram-sha-256", "require_auth is not supported in woodpile; remove it"),
        ("hostaddr=127.0.0.1", "hostaddr is not supported together with a host"),
        ("host=@abstract", "host cannot be an abstract socket"),
        ("port=1,2", "port must be"),
        ("service=absent", "PGSERVICEFILE"),
        ("options=-e", "options can only hold settings"),
        ("sslmode=require&options=--no_such%3D1", "no_such"),
        ("statement_timeout=5", "statement_timeout is not a KEYWORD=VALUE that psql knows"),
        ("password=hunter2&Zq8=1", "URL-encoded"),
        ("Zq8=1@db.test", "URL-encoded"),
        ("password=Zq8%00", "URL-encoded"),
    ],
)
def test_a_refusal_names_the_parameter_and_never_the_password(secure, query, said):
    assert said in refusal(at(secure, query))


def test_a_refusal_names_a_variable_that_may_be_its_cause(secure, monkeypatch):
    monkeypatch.setenv("PGREQUIREPEER", "postgres")
    assert "requirepeer (or PGREQUIREPEER)" in refusal(at(secure))
