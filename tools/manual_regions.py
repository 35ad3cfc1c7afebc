"""The parts of the manual that are written from the service's own tables.

A page marks each with `<!-- generated: NAME -->` and `<!-- end generated -->`, on lines of their
own, where NAME is a key of `REGIONS`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, get_args, get_origin

import typer

from woodpile.cli.app import app
from woodpile.core.rounds.history import TRANSITIONS
from woodpile.keys.api_keys import Role
from woodpile.services.controls.access import ROLES
from woodpile.v1.event_pb2 import EventKind
from woodpile.v1.round_pb2 import RoundState

_REGION = re.compile(r"^(<!-- generated: (\S+) -->\n).*?^(<!-- end generated -->)", re.S | re.M)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    return [f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows)]


def roles() -> list[str]:
    calls = defaultdict(list)
    for call, allowed in ROLES.items():
        calls[allowed].append(f"`{call}`")
    rows = [
        [", ".join(calls[allowed]), *("yes" if role in allowed else "" for role in Role)]
        for allowed in sorted(calls, key=len)
    ]
    return _table(["Calls", *Role], rows)


def _flag(option: typer.core.TyperOption) -> list[str]:
    default, meaning = option.default, option.help
    if isinstance(option.show_default, str):
        default = option.show_default
    elif option.is_flag:
        default = "on" if default else "off"
    else:
        default = "" if default is None else f"`{default}`"
    if get_origin(kind := option.type_descriptor.annotation) is Literal:
        meaning += f" One of {', '.join(f'`{each}`' for each in get_args(kind))}."
    if option.max is not None:
        meaning += f" From {option.min:,} to {option.max:,}."
    usage = f"{option.opts[0]} {option.metavar or ''}".strip()
    return [f"`{usage}`", f"`{option.envvar}`", default, meaning]


def serve_flags() -> list[str]:
    options = typer.main.get_command(app).commands["serve"].params
    return _table(["Flag", "Variable", "Default", "Meaning"], map(_flag, options))


def round_states() -> list[str]:
    def state(value: int) -> str:
        return RoundState.Name(value).removeprefix("ROUND_STATE_").lower() if value else "[*]"

    arrows = defaultdict(list)
    for (before, kind), after in TRANSITIONS.items():
        arrows[before, after].append(EventKind.Name(kind).removeprefix("EVENT_KIND_").lower())
    lines = [f"    {state(a)} --> {state(b)}: {', '.join(by)}" for (a, b), by in arrows.items()]
    return ["```mermaid", "stateDiagram-v2", "    direction LR", *lines, "```"]


REGIONS = {"roles": roles, "serve-flags": serve_flags, "round-states": round_states}


def fill(page: str) -> str:
    """The page, with each marked region written afresh."""
    return _REGION.sub(
        lambda found: "\n".join([found[1], *REGIONS[found[2]](), "", found[3]]), page
    )
