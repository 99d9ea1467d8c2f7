"""A record is shown only while its arguments, data and code stand, and a rerun agrees with it."""

import dataclasses
import json
import os
import shutil
import sys
from types import SimpleNamespace

import pandas as pd
import pytest
from bs4 import BeautifulSoup

from mdlab import page, paths, provenance, records, run, sampling, store, sweep
from mdlab.build import outcomes
from mdlab.datasets import Dataset
from mdlab.sweep import grid

JOBS = grid(k=[2, 4], seed=[0, 1])
COMMIT = "c0ffee" + "0" * 34
#: More seconds than a default build spends on a record, and than one may cost to be renewed.
LONG = sampling.BUDGETS["default"] + records.AFFORDABLE


def solve(seconds, value):
    """Stand for the library: no key covers what `sys.library` holds."""
    if sys.library.calls_left == 0:
        raise KeyboardInterrupt
    sys.library.calls_left -= 1
    sys.library.calls += 1
    sys.library.clock += seconds
    return value * sys.library.factor


def risk(k, seed):
    value = solve(0.1 if k == 2 else LONG, k + seed)
    return [{"n": n, "risk": value / (3 * n)} for n in (1, 10)]


class Bench:
    """An experiment named "demo", in a book of its own."""

    def __init__(self, root):
        self.scratch, self.journal, self.notices = root / "scratch", None, []
        self.results = root / "data" / "results"

    def measure(self, experiment=risk, jobs=JOBS, profile="default", commit=None, **options):
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir()
        self.notices.clear()
        sys.library.calls = 0
        described = {"commit": commit, "check": options.pop("check", False)}
        run.current = run.Run(profile, scratch=str(self.scratch), journal=self.journal, **described)
        options.setdefault("tolerance", {"risk": (0, 1e-3)})
        frame = records.measure("demo", experiment, jobs, **options)
        (self.outcome,) = outcomes.collect(self.scratch)
        return frame

    def record(self, *args, commit=COMMIT, **options):
        frame = self.measure(*args, commit=commit, **options)
        outcomes.record([self.outcome], self.scratch)
        return frame

    @property
    def about(self):
        return store.describe(self.results / "demo.csv")


@pytest.fixture
def bench(tmp_path, monkeypatch):
    bench = Bench(tmp_path)
    library = SimpleNamespace(clock=0.0, calls=0, calls_left=-1, factor=1)
    monkeypatch.setattr(sys, "library", library, raising=False)
    monkeypatch.setattr(sweep, "time", SimpleNamespace(perf_counter=lambda: library.clock))
    monkeypatch.setattr(sweep, "cpu_count", lambda: 1)
    monkeypatch.setattr(paths, "ROOT", tmp_path)
    monkeypatch.setattr(run, "current", run.Run())
    monkeypatch.setattr(page, "display", lambda shown, **_: bench.notices.extend(shown.values()))
    monkeypatch.setattr(provenance, "used", {})
    return bench


def test_measuring_never_writes_to_the_records(bench):
    frame = bench.measure()
    assert list(frame) == ["k", "seed", "n", "risk", "recorded"]
    assert not frame.recorded.any() and not bench.notices
    assert (bench.outcome.unrecorded, bench.outcome.agreed) == (4, 0)
    assert not bench.results.exists()


@pytest.mark.parametrize(("profile", "calls"), [("quick", 2), ("default", 2), ("full", 4)])
def test_a_profile_repeats_the_jobs_that_it_affords(bench, profile, calls):
    first = bench.record()
    frame = bench.measure(profile=profile)
    pd.testing.assert_frame_equal(frame, first.assign(recorded=profile != "full"))
    assert sys.library.calls == calls
    assert (bench.outcome.agreed, bench.outcome.differences) == (2 * calls, [])
    if profile == "full":
        assert not bench.notices
    else:
        assert "at commit c0ffee0" in bench.notices[0] and "repeated 2 of 4" in bench.notices[0]


@pytest.mark.parametrize(
    ("options", "calls"),
    [({}, 1), ({"profile": "quick", "check": True}, 1), ({"profile": "quick"}, 0)],
)
def test_a_record_of_long_jobs_is_still_tested(bench, options, calls):
    bench.record(jobs=JOBS[2:])
    bench.measure(jobs=JOBS[2:], **options)
    assert sys.library.calls == calls
    assert ("did not test" in bench.notices[0]) == (calls == 0)


def test_a_long_job_is_tested_by_its_first_passes(bench):
    def curve(passes):
        for n in range(1, passes + 1):
            yield {"n": n, "risk": solve(sampling.FIRST_SECONDS / 2, 1 / n)}

    bench.record(curve, [{"passes": 200}])
    assert len(bench.measure(curve, [{"passes": 200}])) == 200
    assert sys.library.calls == bench.outcome.agreed == 2


def test_a_cheap_baseline_does_not_use_up_the_test(bench):
    def race(method, seed):
        return {"risk": solve(1.0 if method == "baseline" else 5.0, 1.0), "ours": method == "ours"}

    jobs = grid(method=["baseline", "ours"], seed=range(40))
    bench.record(race, jobs)
    chosen = sampling.sample(store.read(bench.results / "demo.csv"), bench.about, run.Run())
    assert chosen["ours"].sum() == 1 and sampling.seconds(chosen) == sampling.BUDGETS["default"]


@pytest.mark.parametrize("options", [{}, {"profile": "quick"}, {"tuning": True}, {"timed": True}])
def test_a_costly_record_that_a_rerun_contradicts_is_never_shown(bench, options):
    bench.record()
    sys.library.factor = 2
    with pytest.raises(store.RecordError, match=r"demo is out of date.*risk is.*make full"):
        bench.measure(**options)
    assert not bench.notices


@pytest.mark.parametrize("tuning", [False, True])
def test_a_cheap_record_that_a_rerun_contradicts_is_computed_afresh(bench, tuning):
    def short(seed):
        return {"risk": solve(10.0, 1.0)}

    bench.record(short, grid(seed=range(5)))
    sys.library.factor = 2
    frame = bench.measure(short, grid(seed=range(5)), tuning=tuning)
    assert frame.risk.tolist() == [2] * 5 and not frame.recorded.any() and not bench.notices
    with pytest.raises(ValueError, match="the records differ"):
        outcomes.check([bench.outcome])


def test_only_a_rerun_of_every_job_changes_where_a_record_came_from(bench):
    bench.record()
    before = bench.about
    bench.record(commit="later")
    assert bench.about == before
    sys.library.factor = 2
    bench.record(commit="later")
    assert bench.about["commit"] == "later"
    assert store.read(bench.results / "demo.csv").risk.max() == pytest.approx(10 / 3)
    bench.record(jobs=[*JOBS, {"k": 2, "seed": 2}], commit="latest")
    assert bench.about["commit"] == "latest" and sys.library.calls == 5


def test_an_interrupted_run_loses_only_the_job_in_flight(bench, tmp_path):
    expected = bench.record()
    cost, bench.journal = bench.about["cost"], str(tmp_path / "jobs")
    sys.library.calls_left = 3
    with pytest.raises(KeyboardInterrupt):
        bench.record(profile="full")
    sys.library.calls_left = -1
    pd.testing.assert_frame_equal(bench.record(profile="full"), expected)
    assert sys.library.calls == 1 and bench.about["cost"] == cost


def test_a_job_that_ran_on_uncommitted_code_is_not_resumed_into_a_record(bench, tmp_path):
    bench.journal = str(tmp_path / "jobs")
    bench.measure(profile="full")
    bench.record(profile="full")
    assert sys.library.calls == 4


def test_the_progress_line_counts_the_whole_run(bench, capsys):
    bench.record()
    run.current = dataclasses.replace(
        run.current, profile="full", commit=None, jobs_due=9, seconds_due=8 * LONG
    )
    (bench.scratch / "progress.json").unlink()
    for name in ("demo", "other"):
        records.measure(name, risk, JOBS, tolerance={})
    assert "other: 4 of 9 jobs and 25% of the work" in capsys.readouterr().err


def test_a_job_that_the_record_lacks_is_computed_in_any_profile(bench):
    bench.record()
    frame = bench.measure(jobs=grid(k=[4, 8], seed=[0]), profile="quick")
    assert frame.groupby("k").recorded.all().to_dict() == {4: True, 8: False}


def test_read_rows_equal_recomputed_rows(bench):
    def experiment(**job):
        return {"risk": 2 / 3, "label": "01", "note": "NA", "converged": True}

    jobs = grid(margin=[1 / 3, 1.0], setting=["1"], step=["theory", 0.1], average=[None, "uniform"])
    live = bench.record(experiment, jobs)
    read = bench.measure(experiment, jobs)
    pd.testing.assert_frame_equal(read, live.assign(recorded=True), check_exact=True)
    assert read[list(jobs[0])].to_dict("records") == jobs


def test_a_result_named_after_a_parameter_survives_the_record(bench):
    def curve(n):
        return [{"n": t, "risk": 1 / t} for t in (2, n)]

    bench.record(curve, [{"n": 8}])
    read = bench.measure(curve, [{"n": 8}])
    assert read.n.tolist() == [2, 8] and read.recorded.all()


def test_spelling_and_order_do_not_make_another_job(bench):
    bench.record(jobs=[{"k": 0.3, "seed": 1}])
    assert bench.measure(risk, [{"seed": 1.0, "k": 0.1 + 0.2}]).recorded.all()


@pytest.mark.parametrize(
    ("value", "agrees"),
    [(1.0009, True), (1.0011, False), (float("nan"), False), (float("inf"), False)],
)
def test_a_value_agrees_only_within_the_tolerance(bench, value, agrees):
    bench.record(lambda k: {"risk": 1.0}, [{"k": 2}])
    bench.measure(lambda k: {"risk": value}, [{"k": 2}])
    assert bench.outcome.agreed == agrees
    expected = [] if agrees else [f"{{'k': 2}}: risk is {value:.6g}, recorded 1"]
    assert bench.outcome.differences == expected


def test_other_rows_or_columns_than_the_record_has_are_differences(bench):
    bench.record(jobs=JOBS[:1])
    bench.measure(lambda **job: risk(**job)[:1], JOBS[:1])
    assert "1 rows, recorded 2" in bench.outcome.differences[0]
    bench.measure(lambda **job: [{"gap": 1.0}] * 2, JOBS[:1], tolerance={"gap": (0, 0)})
    assert "gap is 1, recorded nan" in bench.outcome.differences[0]


def timed(**job):
    return {"risk": solve(1.0, 1.0), "seconds": sys.library.clock}


def test_a_test_leaves_the_recorded_times_on_the_page(bench):
    first = bench.record(timed)
    frame = bench.measure(timed, timed=True)
    assert frame.recorded.all() and list(frame.seconds) == list(first.seconds)
    assert bench.outcome.agreed == 4


def test_a_new_time_never_stands_beside_those_of_another_machine(bench, monkeypatch):
    bench.record(timed, JOBS[:3])
    assert bench.measure(timed, timed=True).recorded.sum() == 3
    monkeypatch.setattr(store, "machine", lambda: {"hardware": {"cpu": "another"}})
    assert not bench.measure(timed, timed=True).recorded.any()


def fetch_or_fail():
    if os.environ.get("DEMO_IS_MISSING"):
        raise FileNotFoundError


DEMO = Dataset("Demo", list, {"demo.csv": "0123"}, fetch_or_fail)


def on_data(data, **job):
    return risk(**job)


def test_without_its_data_every_row_is_read_under_a_notice(bench, monkeypatch):
    jobs = [job | {"data": DEMO} for job in JOBS]
    bench.record(on_data, jobs)
    monkeypatch.setenv("DEMO_IS_MISSING", "1")
    assert bench.measure(on_data, jobs, profile="full").recorded.all()
    assert "Demo is missing" in bench.notices[0]
    assert bench.outcome.missing == ["Demo"] and bench.outcome.agreed == 0
    with pytest.raises(FileNotFoundError, match="has no job .*'k': 8"):
        bench.measure(on_data, grid(data=[DEMO], k=[8], seed=[0]))


def test_other_data_under_the_same_name_is_computed_afresh(bench):
    bench.record(on_data, [JOBS[0] | {"data": DEMO}])
    other = Dataset("Demo", list, {"demo.csv": "4567"}, fetch_or_fail)
    assert not bench.measure(on_data, [JOBS[0] | {"data": other}]).recorded.any()


PASSES = 5


def test_an_edited_constant_shows_no_stale_record_and_is_reported(bench, monkeypatch):
    def experiment(k):
        return {"risk": k / PASSES}

    bench.record(experiment, [{"k": 2}])
    monkeypatch.setitem(globals(), "PASSES", 4)
    assert bench.measure(experiment, [{"k": 2}], profile="quick").risk.tolist() == [0.5]
    assert bench.outcome.unrecorded == 1
    assert bench.outcome.differences == ["{'k': 2}: risk is 0.5, recorded 0.4"]


@pytest.mark.parametrize("suffix", [".csv", ".json"])
@pytest.mark.parametrize("keep", [0, 0.5, 0.9])
def test_a_damaged_record_names_its_file_and_the_cure(bench, suffix, keep):
    bench.record()
    path = bench.results / f"demo{suffix}"
    path.write_bytes(path.read_bytes()[: int(keep * path.stat().st_size)])
    with pytest.raises(store.RecordError, match=f"demo{suffix} is damaged.*git restore"):
        bench.measure()


def test_a_record_with_windows_line_ends_is_the_same_record(bench):
    bench.record()
    path = bench.results / "demo.csv"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert bench.measure().recorded.all()


def test_a_record_of_a_later_release_asks_for_an_upgrade(bench):
    bench.record()
    (bench.results / "demo.json").write_text(json.dumps(bench.about | {"format": 99}))
    with pytest.raises(store.RecordError, match="upgrade mdlib"):
        bench.measure()


def test_a_record_says_how_it_was_made(bench):
    bench.record(on_data, [job | {"data": DEMO} for job in JOBS])
    about = bench.about
    assert (about["format"], about["commit"]) == (3, COMMIT)
    assert about["cost"] == pytest.approx(2 * LONG + 0.2) and pd.Timestamp(about["date"]).year
    assert about["parameters"] == ["k", "seed", "data"]
    assert about["data"] == DEMO.checksums
    assert about["tolerance"] == {"risk": {"absolute": 0, "relative": 1e-3}}
    assert about["versions"]["numpy"] and about["hardware"]["cores"] >= 1
    assert about["hardware"]["generation"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"jobs": []}, "no jobs"), ({"tolerance": {"rsik": (0, 0)}}, "no column 'rsik'")],
)
def test_a_mistaken_call_names_its_cause(bench, options, cause):
    with pytest.raises(ValueError, match=cause):
        bench.measure(**options)


def test_a_job_whose_optional_package_is_absent_is_read_or_left_out(bench):
    def needs(job):
        return "no_such_package" if job["k"] == 2 else "json"

    assert set(bench.measure(needs=needs)["k"]) == {4} and "Left out: 2 runs" in bench.notices[0]
    bench.record()
    assert bench.measure(needs=needs, profile="full").recorded.all() and sys.library.calls == 2


def test_a_run_stopped_by_its_time_limit_is_not_compared(bench):
    def limited(k, seed):
        return {"risk": 1.0, "seconds": 1.0} if k == 2 else dict.fromkeys(["risk", "seconds"])

    bench.record(limited)
    bench.measure(lambda k, seed: {"risk": 1.0, "seconds": 2.0})
    assert (bench.outcome.agreed, bench.outcome.differences) == (2, [])


def origin(bench):
    """Return the words below a figure of the experiment, and the records that the site gets."""
    words = BeautifulSoup(provenance.line(["demo"]), "html.parser").text
    return words, sorted(path.name for path in bench.scratch.glob("records/*"))


def test_the_line_below_a_figure_tells_recorded_results_from_computed_ones(bench):
    bench.record()
    both = ["demo.csv", "demo.json"]
    bench.measure()
    words, shipped = origin(bench)
    assert words.startswith(f"Recorded on {bench.about['date']} at commit c0ffee0 (")
    assert "demo. This build reran 2 of 4 jobs" in words and shipped == both

    bench.measure(jobs=[JOBS[-1], {"k": 8, "seed": 0}], profile="quick")
    assert origin(bench)[0].endswith("This build reran no job. It computed 1 other job.")

    bench.measure(profile="full")
    words, shipped = origin(bench)
    assert words.startswith("Computed in this build") and shipped == both
    assert words.endswith("Agrees with the record demo.")

    sys.library.factor = 2
    bench.measure(profile="full")
    assert origin(bench)[0].endswith("Differs from the record demo.")
    assert "reran 4 of the 4 jobs" in provenance.this_build()
    assert "0 agreed with the records and 8 differed" in provenance.this_build()

    bench.measure(jobs=[{"k": 8, "seed": 0}])
    words, shipped = origin(bench)
    assert words.startswith("Computed in this build") and "demo" not in words and not shipped
    with pytest.raises(ValueError, match="neither measured nor read the record 'other'"):
        provenance.line(["other"])


def test_records_of_two_commits_are_not_called_one_run(bench):
    bench.record()
    for suffix in (".csv", ".json"):
        shutil.copy(bench.results / f"demo{suffix}", bench.results / f"other{suffix}")
    assert provenance.published_run().startswith("All 2 records were made at commit c0ffee0, on ")
    bench.record(profile="full", commit="decade0")
    assert "not from one run, but from 2 commits" in provenance.published_run()
    assert provenance.published_run().count(" at commit ") == 2
