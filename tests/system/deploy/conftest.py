import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.server import PATIENCE_SECONDS
from system.deploy.programs import DEPLOY, ROOT, cannot_test, run, works

AUTHORITIES = Path("/etc/ssl/certs/ca-certificates.crt")


@contextmanager
def podman_service():
    """Docker's API, for testcontainers. It ends by itself if the tests are killed."""
    with tempfile.TemporaryDirectory() as folder:  # pytest's own are too long for a socket.
        socket = Path(folder, "podman.sock")
        command = ["podman", "system", "service", "--time", "900", f"unix://{socket}"]
        with subprocess.Popen(command) as service:
            try:
                deadline = time.monotonic() + PATIENCE_SECONDS
                while not socket.exists():
                    assert service.poll() is None, "podman's service failed"
                    assert time.monotonic() < deadline, "podman's service did not start"
                    time.sleep(0.1)
                yield command[-1]
            finally:
                service.terminate()


@pytest.fixture(scope="module")
def engine():
    """The command of the engine that testcontainers is pointed at."""
    with pytest.MonkeyPatch.context() as patch:
        # The tests remove their own containers, and the reaper's image would need a registry.
        patch.setenv("TESTCONTAINERS_RYUK_DISABLED", "true")
        if works("docker", "info"):
            address = run("docker", "context", "inspect", "-f", "{{.Endpoints.docker.Host}}")
            patch.setenv("DOCKER_HOST", address.strip())
            yield "docker"
        elif works("podman", "info"):
            with podman_service() as address:
                patch.setenv("DOCKER_HOST", address)
                yield "podman"
        else:
            cannot_test("there is no Docker engine and no working podman")


@pytest.fixture(scope="module")
def base_image(engine):
    """The Dockerfile's own, unless BASE_IMAGE names one that is on this machine."""
    if local := os.environ.get("BASE_IMAGE"):
        if not works(engine, "image", "inspect", local):
            cannot_test(f"{engine} has no image {local}, which BASE_IMAGE names")
        return local
    base = re.search("^ARG BASE=(.+)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)[1]
    if not (works(engine, "image", "inspect", base) or works(engine, "pull", base)):
        cannot_test(f"{base} cannot be pulled; name a local base image in BASE_IMAGE")
    return base


@pytest.fixture(scope="module")
def image(engine, base_image):
    name = "localhost/woodpile:test"
    flags = ["--network", "host", "--build-arg", f"BASE={base_image}", "-t", name]
    if engine == "podman":
        flags += ["--format", "docker"]  # Its own format has no health check.
        if AUTHORITIES.exists():  # So that pip trusts the package index that this machine trusts.
            flags += ["-v", f"{AUTHORITIES}:{AUTHORITIES}:ro"]
    run(engine, "build", *flags, "-f", DEPLOY / "Dockerfile", ROOT)
    return name


@pytest.fixture(scope="module")
def compose():
    """The compose file, as Compose itself understands it."""
    plugin = not shutil.which("docker-compose") and works("docker", "compose", "version")
    command = ["docker", "compose"] if plugin else ["docker-compose"]
    file = DEPLOY / "compose" / "compose.yaml"
    return json.loads(run(*command, "-f", file, "config", "--format", "json"))
