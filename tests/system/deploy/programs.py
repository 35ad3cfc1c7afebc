"""Running the outside programs that judge the deployment files."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
DEPLOY = ROOT / "deploy"


def cannot_test(why):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(why)


def run(program, *arguments, **options):
    """Its stdout. It must exit with 0."""
    if not shutil.which(program):
        cannot_test(f"{program} is not installed")
    command = [program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def works(*command):
    return (
        shutil.which(command[0]) is not None
        and subprocess.run(command, capture_output=True, timeout=600).returncode == 0
    )
