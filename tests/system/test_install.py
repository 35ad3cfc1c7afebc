"""The package as a user gets it: installed into an empty environment, away from the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import node
from support.server import Server

pytestmark = pytest.mark.install

ROOT = Path(__file__).resolve().parents[2]
GAMES = ["pai-gow-poker", "pai-gow-tiles", "pai-gow-war", "san-gong"]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder / "dist", cwd=ROOT)
    return next((folder / "dist").glob("*.whl"))


def git_url(_):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_package_serves_plays_and_replays_every_game(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bin_ = tmp_path / "env" / "bin"
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    run(bin_ / "python", "-m", "pip", "install", "--quiet", source(tmp_path), cwd=tmp_path)
    where = run(bin_ / "python", "-c", "import woodpile.cli as m; print(m.__file__)", cwd=tmp_path)
    assert where.startswith(str(tmp_path))

    def woodpile(*arguments):
        return json.loads(run(bin_ / "woodpile", *arguments, "--json", cwd=tmp_path))

    with Server(tmp_path / "data", command=[bin_ / "woodpile"]) as server:
        rounds = [woodpile("play", game, "--server", server.address) for game in GAMES]
    assert [round_["game"] for round_ in rounds] == GAMES
    for round_ in rounds:
        replay = woodpile("replay", round_["roundId"], "--data", server.data)
        assert replay["matches"]
        assert replay["round"] == round_


def test_the_python_client_alone_plays_a_round(server, tmp_path):
    python, source = tmp_path / "env/bin/python", ROOT / "clients/python"
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=source)
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    run(python, "-m", "pip", "install", "--quiet", *tmp_path.glob("*.whl"), cwd=tmp_path)
    listed = json.loads(run(python, "-m", "pip", "list", "--format=json", cwd=tmp_path))
    assert {"cryptography", "numpy", "woodpile"}.isdisjoint(each["name"] for each in listed)
    code = f"""
from woodpile.client import Bet, Client
bet = Bet(player="p-7", bet="dragon", stake=500, currency="USD")
print(Client("{server.address}").play(round_id="whl", rule_set="san-gong", bets=[bet]).bets[0].net)
"""
    assert int(run(python, "-c", code, cwd=tmp_path)) in (470, -500)


def test_the_packed_typescript_client_plays_a_round(server, tmp_path):
    left_out = shutil.ignore_patterns("node_modules", "dist", "gen")
    for folder in ("protos", "clients/typescript"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=left_out)
    node.run("npm", "ci", cwd=(source := tmp_path / "clients/typescript"))
    node.run("npm", "pack", cwd=source)
    (app := tmp_path / "app").mkdir()
    (app / "package.json").write_text("{}")
    node.run("npm", "install", "--no-audit", *source.glob("*.tgz"), cwd=app)
    shutil.rmtree(source)
    code = f"""
        import {{ Client }} from "woodpile-client";
        const woodpile = new Client("{server.address}");
        const bets = [{{ player: "p-7", bet: "dragon", stake: 500n, currency: "USD" }}];
        const {{ round }} = await woodpile.game.play({{ roundId: "n", ruleSet: "san-gong", bets }});
        console.log(round.bets[0].net);
    """
    assert node.run("node", "--input-type=module", "-e", code, cwd=app) in ("470n\n", "-500n\n")
