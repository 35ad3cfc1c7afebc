"""Set woodpile up in .venv from the locked dependencies, then run one task.

python3 dev.py demo [FLAGS]      start a server and play a round of each game through it
python3 dev.py example [FLAGS]   start the example casino, with a sandbox behind it
python3 dev.py test [ARGS]       run the tests; ARGS go to pytest
python3 dev.py test-slow [ARGS]  run the long enumerations and soaks
python3 dev.py benchmark [FLAGS] measure woodpile against a bare server
python3 dev.py lint              check the protos, generated code, style, types and layers
python3 dev.py generate          generate the protos' Python code and the manual's tables
python3 dev.py promise           record what is newly public, so that it cannot be broken later
python3 dev.py lock              lock the dependencies again after editing pyproject.toml
"""

import hashlib
import os
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")

COMPILE = "uv pip compile -q --universal --generate-hashes --no-header --python-version 3.11"
PINNED = "--no-annotate -c requirements/dev.txt"
# A server never imports these, and they would more than double the container image.
NO_ANALYSIS = " ".join(f"--no-emit-package {p}" for p in ("llvmlite", "numba", "numpy", "scipy"))

# Each task: the lock file that it needs, and its commands. Arguments go to the last command.
TASKS = {
    "demo": ("run", ["woodpile demo"]),
    "example": ("run", ["python clients/example"]),
    "test": ("dev", ["pytest -q -n auto"]),
    "test-slow": ("dev", ["pytest -q -n auto -m slow"]),
    "benchmark": ("dev", ["python benchmarks/speed.py"]),
    "lint": (
        "dev",
        [
            "buf lint protos",
            "buf breaking protos --against protos/released.binpb",
            "buf format --diff --exit-code protos",
            "python tools/generate.py --check",
            "ruff check .",
            "ruff format --check .",
            "mypy",
            "lint-imports",
        ],
    ),
    "generate": ("dev", ["python tools/generate.py"]),
    "promise": (
        "dev",
        [
            "buf breaking protos --against protos/released.binpb",
            "buf build protos --exclude-source-info --output protos/released.binpb",
            "python tools/promise.py",
        ],
    ),
    "lock": (
        "dev",
        [
            f"{COMPILE} pyproject.toml --group dev -o requirements/dev.txt",
            f"{COMPILE} pyproject.toml --group build {PINNED} -o requirements/run.txt",
            f"{COMPILE} --group build {PINNED} -o requirements/build.txt",
            f"{COMPILE} pyproject.toml {PINNED} {NO_ANALYSIS} -o requirements/server.txt",
        ],
    ),
}


def run(command: str, *arguments: str) -> None:
    program, *words = shlex.split(command)
    process = subprocess.Popen([str(BIN / program), *words, *arguments], cwd=ROOT)
    while process.returncode is None:
        try:
            process.wait()
        except KeyboardInterrupt:
            continue  # The child got it too, and may be draining.
    if process.returncode:
        sys.exit(process.returncode)


def set_up(lock: str) -> None:
    requirements = f"requirements/{lock}.txt"
    inputs = (ROOT / requirements).read_bytes() + (ROOT / "pyproject.toml").read_bytes()
    wanted = hashlib.sha256(inputs + bytes(ROOT)).hexdigest()
    stamp = VENV / f"{lock}.stamp"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing {requirements} into .venv", file=sys.stderr, flush=True)
    if not list(BIN.glob("pip*")) and subprocess.call([sys.executable, "-m", "venv", str(VENV)]):
        sys.exit("Could not make .venv. On Debian and Ubuntu, install python3-venv.")
    pip = "python -m pip install --quiet --disable-pip-version-check"
    run(f"{pip} --require-hashes -r {requirements}")
    run(f"{pip} --no-deps --no-build-isolation --editable .")
    stamp.write_text(wanted)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (this file must run on any Python to say so)
        sys.exit("woodpile needs Python 3.11 or later.")
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        print(__doc__, file=sys.stderr)
        sys.exit(2)
    lock, commands = TASKS[sys.argv[1]]
    set_up(lock)
    # Or each of the hundreds of processes that the tests start would compile woodpile again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for command in commands[:-1]:
        run(command)
    run(commands[-1], *sys.argv[2:])


if __name__ == "__main__":
    main()
