"""The README's figures are those of the records."""

import pytest

from mdlib.report import paths
from mdlib.report.lab import chapters, datasets, records, store

README = (paths.ROOT / "README.md").read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def recorded(monkeypatch):
    """Give the chapters their records as they stand, so that nothing is measured."""

    def read(name, *experiment, **options):
        return store.read(records.RESULTS / f"{name}.csv")

    monkeypatch.setattr(records, "measure", read)
    monkeypatch.setattr(datasets.Dataset, "available", lambda data: False)


def test_the_headline_ratio_is_the_recorded_one():
    speed = chapters.load("speed", until="duel")
    we, they = speed.typical(speed.duel).itertuples()
    assert f"{they.seconds / we.seconds:.0f} times" in README
    for run in (we, they):
        assert f"| {run.error:.1%} | {run.seconds:.1f} |" in README
        assert f" {run.megabytes:,.0f} MB" in README


def test_the_spread_of_the_ratio_is_the_recorded_one():
    speed = chapters.load("speed", until="duel")
    turns = speed.duel.pivot(index="seed", columns="method", values="seconds")
    ratios = turns[speed.LIBLINEAR] / turns["default"]
    assert f"{ratios.min():.0f} to {ratios.max():.0f}" in README


def test_the_table_has_the_recorded_errors():
    aloi = chapters.load("aloi", until="summary")
    final = aloi.final(aloi.summary)
    for run in final[final["constants"] == "tuned"].itertuples():
        (line,) = [s for s in README.splitlines() if s.startswith(f"| {run.method}")]
        assert f"| {run.error:.1%} | {run.seconds:.1f} |" in line
