import pytest

from support.odds import own_rules
from woodpile.core.games.counting import Play
from woodpile.lab.odds import analyze, cache

RULES = "extends: pai-gow-war\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("WOODPILE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def ask(tmp_path, folder):
    """An analysis of a small pack, and whether it had to be counted."""

    def ask(text=RULES, **options):
        rules, told = own_rules(tmp_path, text), []
        rules.game.pack = rules.game.pack[7:13]
        return analyze(rules, lambda *step: told.append(step), **options), bool(told)

    return ask


def test_a_full_result_also_answers_for_default_play(ask):
    default, _ = ask(plays=[Play.DEFAULT], cached=False)
    full, counted = ask()
    assert counted
    assert ask() == (full, False)
    assert ask(plays=[Play.DEFAULT]) == (default, False)
    assert {odds.play for odds in default.bets} == {"default"}


def test_default_play_does_not_answer_for_all(ask):
    assert [ask(plays=[Play.DEFAULT])[1], ask(plays=[Play.DEFAULT])[1]] == [True, False]
    assert ask()[1]


def test_other_rules_are_counted_afresh(ask):
    ask()
    assert ask(RULES + "commission: 1%\n")[1]


@pytest.mark.parametrize(("name", "value"), [("ENGINE_VERSION", "0"), ("manifest", lambda: "")])
def test_other_code_counts_afresh(ask, monkeypatch, name, value):
    ask()
    monkeypatch.setattr(cache, name, value)
    assert ask()[1]


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:-1] + b"\0"])
def test_a_damaged_file_is_replaced(ask, folder, damage):
    sound, _ = ask()
    (file,) = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert [ask(), ask()] == [(sound, True), (sound, False)]


def test_a_cache_that_cannot_be_written_is_no_error(ask, folder):
    folder.write_text("not a folder")
    assert ask() == ask(cached=False)


def test_without_the_cache_nothing_is_kept_or_read(ask, folder):
    ask(cached=False)
    assert not folder.exists()
    ask()
    assert ask(cached=False)[1]
