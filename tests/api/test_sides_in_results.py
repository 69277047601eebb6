import pytest
from support import cli
from toy_games import SMALL_TOY, choosing, experiment

import coevo


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A symmetric game between bidders, with payoffs from -8 to 8."""
    folder = tmp_path_factory.mktemp("outbidding")
    return coevo.run(experiment(folder, "Outbidding"), folder / "run", set=SMALL_TOY, workers=1, quiet=True)


def headings(text):
    return [line.split()[0] for line in text.splitlines() if "  " in line and ("weight" in line or " meta " in line)]


def test_tables_are_headed_by_the_domains_own_side(run, tmp_path):
    assert headings(cli("show", run.path).stdout) == ["bidder", "bidder"]
    assert headings(cli("evaluate", run.path, "--episodes", 1, "--workers", 1).stdout) == ["bidder"]
    coevo.export(run, out=tmp_path)
    assert (tmp_path / "payoff.csv").read_text().startswith("bidder,bidder-seed")
    assert coevo.solve(tmp_path / "payoff.csv")["policy_weights"] == run.game["policy_weights"]


def test_promotion_compares_payoffs_where_they_are_no_success_rate(run, tmp_path):
    live = tmp_path / "live.py"
    live.write_text(choosing(0))
    result = coevo.promote(run, to=live, workers=1, quiet=True)
    assert (result["status"], list(result["held_out"])) == ("promoted", ["payoff"])
    assert live.read_text() == run.champion["source"]
