"""What the manual tells an operator to type, against the commands and errors that exist."""

import re
import shlex

import pytest
import typer

from system.deploy.programs import ROOT
from woodpile.cli.app import app
from woodpile.client import ErrorReason

WOODPILE = typer.main.get_command(app)


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


@pytest.mark.parametrize("name", ["operations", "security"])
def test_every_command_and_flag_exists(name):
    lines = re.findall(r"(?:^ *|`|\$\()woodpile ([a-z][^`)\n]*)", page(name), re.MULTILINE)
    typed = [shlex.split(line) for line in lines if line.split()[0] in WOODPILE.commands]
    assert len(typed) > 5
    for words in typed:
        command = WOODPILE
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= flags


def test_the_guide_says_what_to_do_on_every_error():
    reasons = {name.removeprefix("ERROR_REASON_") for name, number in ErrorReason.items() if number}
    assert reasons <= set(re.findall(r"`([A-Z_]+)`", page("integration")))


@pytest.mark.parametrize(
    "path", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda p: p.stem
)
def test_every_link_leads_somewhere(path):
    text = re.sub(r"```.*?```", "", path.read_text(), flags=re.S)
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', text):
        file, _, anchor = link.partition("#")
        target = path.parent / file if file else path
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}
