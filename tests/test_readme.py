"""The README's figures are those of the records."""

import pandas as pd

from mdlib.report import paths
from mdlib.report.figures import aloi, speed
from mdlib.report.lab.records import RESULTS

README = (paths.ROOT / "README.md").read_text(encoding="utf-8")


def recorded(name):
    return pd.read_csv(RESULTS / f"{name}.csv")


def test_the_headline_ratio_is_the_recorded_one():
    we, they = speed.typical(recorded("speed-duel")).itertuples()
    assert f"{they.seconds / we.seconds:.0f} times" in README
    for run in (we, they):
        assert f"| {run.error:.1%} | {run.seconds:.1f} |" in README
        assert f" {run.megabytes:,.0f} MB" in README


def test_the_spread_of_the_ratio_is_the_recorded_one():
    turns = recorded("speed-duel").pivot(index="seed", columns="method", values="seconds")
    ratios = turns[speed.LIBLINEAR] / turns["default"]
    assert f"{ratios.min():.0f} to {ratios.max():.0f}" in README


def test_the_table_has_the_recorded_errors():
    parts = (recorded(f"aloi-{part}") for part in ("setups", "baselines", "default"))
    final = aloi.final(aloi.summarize(*parts))
    for run in final[final["constants"] == "tuned"].itertuples():
        (line,) = [s for s in README.splitlines() if s.startswith(f"| {run.method}")]
        assert f"| {run.error:.1%} | {run.seconds:.1f} |" in line
