"""Runs the example, and kills it at the nth moment before or after a step that moves money."""

import os
import runpy
import signal
import sys
from itertools import count
from pathlib import Path

from woodpile.client import Client

example, fatal = sys.argv.pop(1), int(sys.argv.pop(1))
sys.path.insert(0, example)
moments, wallet = count(), __import__("wallet").Wallet


def watch(owner, name):
    step = getattr(owner, name)

    def note(when):
        if next(moments) == fatal:
            Path(sys.argv[sys.argv.index("--data") + 1], "died").write_text(f"{when} {name}")
            os.kill(os.getpid(), signal.SIGKILL)

    def watched(*args, **kwargs):
        note("before")
        result = step(*args, **kwargs)
        note("after")
        return result

    setattr(owner, name, watched)


# `_enter` is inside the wallet's transactions, so dying there leaves one half done.
for method in ("deal", "play", "settle"):
    watch(Client, method)
watch(wallet, "_enter")
runpy.run_path(example, run_name="__main__")
