"""How often fair shuffles fail. Run with `-m slow -s` for the figures in docs/rng.md."""

from collections import defaultdict

import pytest
from scipy import stats

from support import shuffles
from woodpile.core import games
from woodpile.lab import battery
from woodpile.v1.battery_pb2 import BATTERY_RESULT_FAILED

GAMES = [games.plain(name) for name in games.NAMES]


@pytest.mark.parametrize(
    ("shuffle", "deals", "runs"),
    [
        (shuffles.reference, 1100, 15),
        pytest.param(shuffles.reference, 200, 1000, marks=pytest.mark.slow),
        pytest.param(shuffles.reference, 3000, 500, marks=pytest.mark.slow),
        pytest.param(shuffles.real, 3000, 50, marks=pytest.mark.slow),
    ],
)
def test_fair_shuffles_fail_one_run_in_a_hundred(shuffle, deals, runs):
    alarms, p_values = 0, defaultdict(list)
    for key in range(runs):
        reports = [battery.run(game, shuffle(game, deals, key), among=4) for game in GAMES]
        alarms += any(report.result == BATTERY_RESULT_FAILED for report in reports)
        for report in reports:
            for check in report.checks:
                if check.HasField("p_value"):
                    p_values[report.game, check.test, check.subject].append(check.p_value)
    low, high = stats.binomtest(alarms, runs).proportion_ci(0.95)
    every = [p for values in p_values.values() for p in values]
    print(f"\n{shuffle.__name__}, {deals} deals: {alarms} of {runs} ({low:.2%} to {high:.2%})")
    print({level: f"{sum(p < level for p in every) / len(every):.3%}" for level in (0.05, 0.01)})
    assert low <= battery.ALPHA
    # One check with a wrong distribution could hide among the rest.
    for check, values in p_values.items():
        small = sum(p < 0.05 for p in values)
        assert stats.binom.sf(small - 1, len(values), 0.05) > 0.01 / len(p_values), check
