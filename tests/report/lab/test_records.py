import json
import shutil

import pandas as pd
import pytest

from mdlib.data.aloi import CHECKSUMS, AloiMissingError
from mdlib.report.lab import page, records
from mdlib.report.lab.sweep import grid, sweep

JOBS = grid(k=[2, 4], seed=[0, 1])


def risk(k, seed):
    return [{"n": n, "risk": (k + seed) / (3 * n)} for n in (1, 10)]


def never(**job):
    raise AssertionError(f"{job} was recomputed")


def by_size(job):
    return "quick" if job["k"] == 2 else "full"


class Bench:
    """An experiment named "demo", with a record folder and a run folder of its own."""

    def __init__(self, folder):
        self.results, self.run, self.notices = folder / "results", folder / "run", []
        self.results.mkdir()
        self.run.mkdir()

    def measure(self, experiment=risk, jobs=JOBS, **options):
        for path in self.run.iterdir():
            path.unlink()
        options = {"profile": "default", "tolerance": {"risk": (0, 1e-3)}} | options
        return records.measure("demo", experiment, jobs, **options)

    def record(self, *args, **options):
        frame = self.measure(*args, **options)
        for name in ("demo.csv", "demo.json"):
            shutil.copy(self.run / name, self.results)
        return frame

    @property
    def outcome(self):
        return json.loads((self.run / "demo.outcome.json").read_text())


@pytest.fixture
def bench(tmp_path, monkeypatch):
    bench = Bench(tmp_path)
    monkeypatch.setattr(records, "RESULTS", bench.results)
    monkeypatch.setattr(records, "sweep", lambda run, jobs, name, _: sweep(run, jobs, name, True))
    monkeypatch.setattr(page, "recorded_notice", lambda *notice: bench.notices.append(notice))
    monkeypatch.setenv("MDLIB_RUN_DIR", str(bench.run))
    monkeypatch.setenv("MDLIB_DATA", str(tmp_path / "no-aloi"))
    return bench


def test_measuring_never_writes_to_the_records(bench):
    frame = bench.measure()
    assert list(frame) == ["k", "seed", "n", "risk", "recorded"]
    assert not frame.recorded.any() and not bench.notices
    assert (bench.outcome["unrecorded"], bench.outcome["agreed"]) == (4, 0)
    assert not list(bench.results.iterdir())


@pytest.mark.parametrize(("profile", "read"), [("quick", 2), ("default", 2), ("full", 0)])
def test_a_profile_recomputes_its_tier_and_reads_the_rest(bench, profile, read):
    first = bench.record()
    frame = bench.measure(profile=profile, tier=by_size)
    pd.testing.assert_frame_equal(frame, first.assign(recorded=(first.k == 4) & (read > 0)))
    assert bench.notices == ([("demo", read, 4, False)] if read else [])
    assert (bench.outcome["agreed"], bench.outcome["differences"]) == (2 * (4 - read), [])
    assert (bench.run / "demo.csv").exists() == (read == 0)


def test_a_job_that_the_record_lacks_is_computed_in_any_profile(bench):
    bench.record()
    frame = bench.measure(jobs=grid(k=[4, 8], seed=[0]), profile="quick", tier="full")
    assert frame.groupby("k").recorded.all().to_dict() == {4: True, 8: False}


def test_read_rows_equal_recomputed_rows(bench):
    def experiment(**job):
        return {"risk": 2 / 3, "label": "01", "note": "NA", "converged": True}

    jobs = grid(margin=[1 / 3, 1.0], setting=["1"], step=["theory", 0.1], average=[None, "uniform"])
    live = bench.record(experiment, jobs)
    read = bench.measure(never, jobs, tier="full")
    pd.testing.assert_frame_equal(read, live.assign(recorded=True), check_exact=True)
    assert read[list(jobs[0])].to_dict("records") == jobs


def test_a_result_named_after_a_parameter_survives_the_record(bench):
    bench.record(lambda n: [{"n": t, "risk": 1 / t} for t in (2, n)], [{"n": 8}])
    assert bench.measure(never, [{"n": 8}], tier="full").n.tolist() == [2, 8]


def test_spelling_and_order_do_not_make_another_job(bench):
    bench.record(jobs=[{"k": 0.3, "seed": 1}])
    assert bench.measure(never, [{"seed": 1.0, "k": 0.1 + 0.2}], tier="full").recorded.all()


@pytest.mark.parametrize(
    ("value", "agrees"),
    [(1.0009, True), (1.0011, False), (float("nan"), False), (float("inf"), False)],
)
def test_a_value_agrees_only_within_the_tolerance(bench, value, agrees):
    bench.record(lambda k: {"risk": 1.0}, [{"k": 2}])
    bench.measure(lambda k: {"risk": value}, [{"k": 2}])
    assert bench.outcome["agreed"] == agrees
    expected = [] if agrees else [f"{{'k': 2}}: risk is {value:.6g}, recorded 1"]
    assert bench.outcome["differences"] == expected


def test_other_rows_or_columns_than_the_record_has_are_differences(bench):
    bench.record(jobs=JOBS[:1])
    bench.measure(lambda **job: risk(**job)[:1], JOBS[:1])
    assert "1 rows, recorded 2" in bench.outcome["differences"][0]
    bench.measure(lambda **job: [{"gap": 1.0}] * 2, JOBS[:1], tolerance={"gap": (0, 0)})
    assert "gap is 1, recorded nan" in bench.outcome["differences"][0]


def test_recorded_times_are_not_mixed_with_new_ones(bench):
    bench.record(lambda **job: {"risk": 1.0, "seconds": 5.0})
    frame = bench.measure(lambda **job: {"risk": 1.0, "seconds": 7.0}, tier=by_size, timed=True)
    assert frame.recorded.all() and set(frame.seconds) == {5.0}
    assert bench.outcome["agreed"] == 2


def test_without_aloi_every_row_is_read_under_a_notice(bench):
    bench.record()
    assert bench.measure(never, profile="full", aloi=True).recorded.all()
    assert bench.notices == [("demo", 4, 4, True)]
    assert bench.outcome["no_aloi"] and bench.outcome["agreed"] == 0
    with pytest.raises(AloiMissingError, match="has no job {'k': 8"):
        bench.measure(never, grid(k=[8], seed=[0]), aloi=True)


def test_a_record_says_how_it_was_made(bench, monkeypatch):
    monkeypatch.setattr(records, "fetch_aloi", list)
    bench.record(aloi=True)
    about = json.loads((bench.results / "demo.json").read_text())
    assert about["parameters"] == ["k", "seed"]
    assert about["data"] == CHECKSUMS
    assert about["tolerance"] == {"risk": {"absolute": 0, "relative": 1e-3}}
    assert about["versions"]["numpy"] and about["hardware"]["cores"] >= 1
    assert about["hardware"]["generation"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"profile": "fast"}, "profile must be"),
        ({"tier": "slow"}, "tier must be"),
        ({"jobs": []}, "no jobs"),
        ({"tolerance": {"rsik": (0, 0)}}, "no column 'rsik'"),
    ],
)
def test_a_mistaken_call_names_its_cause(bench, options, cause):
    with pytest.raises(ValueError, match=cause):
        bench.measure(**options)


def test_a_job_whose_optional_package_is_absent_is_read(bench):
    bench.record()
    frame = bench.measure(needs=lambda job: "no_such_package" if job["k"] == 4 else "json")
    assert list(frame["recorded"]) == list(frame["k"] == 4)


def test_a_run_stopped_by_its_time_limit_is_not_compared(bench):
    def limited(k, seed):
        return {"risk": 1.0, "seconds": 1.0} if k == 2 else dict.fromkeys(["risk", "seconds"])

    bench.record(limited)
    bench.measure(lambda k, seed: {"risk": 1.0, "seconds": 2.0})
    assert (bench.outcome["agreed"], bench.outcome["differences"]) == (2, [])
