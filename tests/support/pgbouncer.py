"""A throw-away PgBouncer in front of a cluster, with its settings left at their defaults."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.calls import eventually
from support.postgres import free_port


@contextmanager
def pgbouncer(cluster, pool_mode="session"):
    """Yields a function from one of the cluster's URLs to the same through the pooler."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PgBouncer is not installed")
    port = free_port()

    def pooled(url):
        return url.replace(f":{cluster.port}/", f":{port}/")

    # It will not run as root, and the postgres user could not enter pytest's folder.
    user = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="woodpile-pgbouncer-") as name:
        folder = Path(name)
        if user:
            shutil.chown(folder, **user)
        (folder / "users").write_text('"postgres" ""\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={cluster.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = users\npool_mode = {pool_mode}\n"
        )
        with subprocess.Popen([program, "-q", "pgbouncer.ini"], cwd=folder, **user) as process:
            try:
                eventually(lambda: cluster.succeeds("pg_isready", "-d", pooled(cluster.url())))
                yield pooled
            finally:
                process.kill()
