"""Fuzz one of our parsers, guided by coverage. It needs `pip install atheris`.

python tools/fuzz_parser.py notation|condition|rule_set|ticket|checkpoint|evidence [SECONDS]
"""

import sys
import tempfile
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from system.fuzz.targets import TARGETS, examples

if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
    sys.exit(__doc__)
target, seconds = TARGETS[sys.argv[1]], int(sys.argv[2]) if len(sys.argv) > 2 else 60
corpus = Path(tempfile.mkdtemp(prefix="woodpile-fuzz-"))
for number, example in enumerate(examples(target)):
    (corpus / str(number)).write_bytes(example)
    target(example)
for name, module in list(sys.modules.items()):
    if name.startswith("woodpile.") and ".v1" not in name:
        own = [each for each in vars(module).values() if getattr(each, "__module__", "") == name]
        members = [each for kind in own if isinstance(kind, type) for each in vars(kind).values()]
        for each in own + members:
            if hasattr(function := getattr(each, "__func__", each), "__code__"):
                atheris.instrument_func(function)
limits = [f"-max_total_time={seconds}", "-timeout=10", f"-artifact_prefix={corpus}/"]
atheris.Setup([sys.argv[0], str(corpus), *limits], target)
atheris.Fuzz()
