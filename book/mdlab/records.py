"""Recorded measurements: rerun what the profile affords of an experiment, and read the rest."""

import dataclasses
import importlib.util
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from mdlab import journal, keys, page, paths, progress, provenance, run, sampling, store
from mdlab.datasets import Dataset
from mdlab.provenance import Outcome
from mdlab.rows import Tolerance, as_recorded, compare
from mdlab.sweep import COST, Experiment, Job, sweep

#: A rounding error can change one rival, after which two runs differ as two seeds do.
DRIFT: Tolerance = {"error": (0.006, 0.03)}
#: A record that a rerun contradicts is computed afresh, unasked, if it cost at most these seconds.
AFFORDABLE = 120.0

#: Names the optional package, or the path, that a job needs, if any.
Needs = Callable[[Job], str | Path | None]


def measure(
    name: str,
    experiment: Experiment,
    jobs: Sequence[Job],
    *,
    tolerance: Tolerance = DRIFT,
    timed: bool = False,
    at_once: int = 1,
    tuning: bool = False,
    needs: Needs = lambda job: None,
) -> pd.DataFrame:
    """Return the rows of every job, recomputed or recorded, and say on the page which they are.

    A record serves a job only if it was made with the same arguments, data and code, and if the
    jobs by which this profile tests it agree. Any other job is computed, whatever the profile.
    The full profile computes every job.

    Parameters
    ----------
    name : str
        The record is ``data/results/<name>.csv``.
    experiment : callable
        Takes a job's arguments. It returns one row as a dict, or a list of rows. A long one should
        yield its rows, so that its first few can test the record.
    jobs : sequence of dict
        As from `sweep.grid`. If a `Dataset` among the arguments is missing, the job is read.
    tolerance : mapping
        The columns to compare with the record, each with (absolute, relative) tolerances.
    timed : bool
        The results include times, so the jobs run on this machine, in their order. If some have
        no record and the others were recorded on another machine, all are run.
    at_once : int
        How many timed jobs may run side by side.
    tuning : bool
        Later jobs take their constants from these results. While a rerun agrees with the record,
        the record is returned, so that a near tie is not broken anew on each processor.
    needs : callable
        Names the optional package, or the path, that a job needs, if any. Without it the job is
        read or, if it has no record, left out.

    Returns
    -------
    DataFrame
        The parameters and results of the jobs, in order, and a boolean column ``recorded``.
        Results have the record's ten significant digits, whether recomputed or read.

    Raises
    ------
    RecordError
        If a rerun contradicts a record that is too costly to compute afresh.
    """
    work = _Measurement(
        name, experiment, jobs, tolerance, at_once if timed else None, tuning, needs
    )
    work.compute()
    if work.contradicted:
        work.replace_record()
    table, read = work.table()
    outcome = work.outcome
    outcome.renewed = not read and not work.left_out
    outcome.read, outcome.fresh = len(read), table["job"].nunique() - len(read)
    outcome.tested = len(work.tested & read)
    if run.current.scratch:
        work.report(Path(run.current.scratch), table)
    provenance.measured(outcome)
    if read:
        page.recorded_notice(outcome, work.about)
    if work.left_out:
        page.left_out_notice(len(work.left_out), sorted(set(work.left_out.values())))
    return table.assign(recorded=table["job"].isin(read)).drop(columns=store.BOOKKEEPING)


def read(name: str) -> pd.DataFrame:
    """Return another chapter's results at its published parameters, and compute nothing.

    They are what that chapter showed, if it is part of this build, and otherwise its record.
    """
    shown = Path(run.current.scratch or "", "published", f"{name}.csv")
    path = shown if run.current.scratch and shown.exists() else paths.record(name)
    if not path.exists():
        raise store.RecordError(f"there is no record {name}: build its chapter too")
    table = store.read(path)
    provenance.borrowed(name, table["job"].nunique())
    return table.drop(columns=store.BOOKKEEPING)


class _Measurement:
    """The jobs of one experiment, the record's rows for them, and those that this run has made."""

    def __init__(
        self,
        name: str,
        experiment: Experiment,
        jobs: Sequence[Job],
        tolerance: Tolerance,
        timed_at_once: int | None,
        tuning: bool,
        needs: Needs,
    ) -> None:
        self.name, self.experiment, self.tolerance = name, experiment, tolerance
        self.timed_at_once, self.tuning = timed_at_once, tuning
        self.jobs = keys.identify(name, experiment, jobs)
        self.record = store.read(paths.record(name))
        self.about = store.describe(paths.record(name))
        #: The record's rows for the same arguments, whatever code made them.
        self.stored = {
            key: as_recorded(rows, self.jobs[key].labels)
            for key, rows in self.record.groupby("job")
            if key in self.jobs
        }
        #: The jobs that the record can stand for. Earlier formats do not say what a test costs.
        self.served = {
            key
            for key, rows in self.stored.items()
            if rows["code"].iloc[0] == self.jobs[key].code and rows[COST].notna().all()
        }
        self.data = {data.title: data for job in jobs for data in _data_sets(job)}
        missing = sorted(title for title, data in self.data.items() if not data.available())
        self.runnable, self.left_out = self._sort_out(missing, needs)
        #: The jobs that were run to be shown, and not only to test the record.
        self.fresh: dict[str, journal.Entry] = {}
        #: The served jobs that were run again, and whether any differed from the record.
        self.tested: set[str] = set()
        self.contradicted = False
        unrecorded = len(self.jobs) - len(self.served)
        self.outcome = Outcome(name, len(self.jobs), len(self.runnable), unrecorded, missing)

    def _sort_out(self, missing: list[str], needs: Needs) -> tuple[list[str], dict[str, str]]:
        """Return the jobs that can run, and what each job needs that has no record and cannot."""
        runnable, left_out = [], {}
        for key, (job, labels, _) in self.jobs.items():
            if any(data.title in missing for data in _data_sets(job)):
                if key not in self.served:
                    raise FileNotFoundError(
                        f"{missing[0]} is missing, and the record {self.name} has no job {labels} "
                        "made by this code"
                    )
            elif (need := needs(job)) is None or _is_present(need):
                runnable.append(key)
            elif key not in self.served:
                left_out[key] = Path(need).name
        return runnable, left_out

    def compute(self) -> None:
        """Run the jobs that have no record, and those by which the profile tests the others."""
        current = run.current
        # A record has one commit, so a new job, or a dropped one, renews all of it.
        is_outdated = self.served != set(self.jobs) or self.served != set(self.record["job"])
        if current.profile == "full" or (current.commit and is_outdated) or self._would_mix_times():
            self._run(self.runnable, for_show=True)
            return
        testable = self.record[self.record["job"].isin(self.served & set(self.runnable))]
        tests = sampling.sample(testable, self.about, current)
        lengths = tests["job"].value_counts(sort=False).to_dict()
        first_rows = {key: n for key, n in lengths.items() if n < len(self.stored[key])}
        self._run(list(lengths), for_show=False, first_rows=first_rows)
        self._run([key for key in self.runnable if key not in self.served], for_show=True)

    def _would_mix_times(self) -> bool:
        """Return whether new times would stand beside those that another machine recorded."""
        has_new = self.served < set(self.runnable)
        is_foreign = self.about.get("hardware") != store.machine()["hardware"]
        return bool(self.timed_at_once) and has_new and is_foreign

    def replace_record(self) -> None:
        """Compute every job afresh, since the record is contradicted, or raise RecordError."""
        is_affordable = sampling.seconds(self.record) <= AFFORDABLE
        is_wanted = run.current.profile == "full" or run.current.commit
        if not (is_affordable or is_wanted) or not self.served <= set(self.runnable):
            raise store.RecordError(
                f"the record {self.name} is out of date: {self.outcome.differences[0]}. "
                "`make full` computes it afresh, and with ARGS=--record rewrites it"
            )
        self.served = set()
        self.outcome = dataclasses.replace(self.outcome, recomputed=0, agreed=0, differences=[])
        self._run(self.runnable, for_show=True)

    def _run(
        self, due: Sequence[str], for_show: bool, first_rows: Mapping[str, int] | None = None
    ) -> None:
        """Run jobs, or take them from the journal, and compare each with the record."""
        first_rows = first_rows or {}

        def entry_name(key: str) -> str:
            kind = first_rows.get(key) or ("whole" if for_show else "test")
            return f"{key}-{self.jobs[key].code}-{kind}"

        def accept(key: str, entry: journal.Entry) -> None:
            rows = as_recorded(entry.rows, self.jobs[key].labels)
            self._compare(key, rows, first_rows.get(key))
            if for_show:
                self.fresh[key] = entry._replace(rows=rows)
            count(key, self._cost(key, first_rows.get(key)))

        with progress.counting(self.name, due) as count:
            waiting = []
            for key in due:
                if entry := self.fresh.get(key) or journal.read(self.name, entry_name(key)):
                    accept(key, entry)
                else:
                    waiting.append(key)
            at_once = self.timed_at_once if for_show else None
            if not at_once:  # the longest first, so that the cores finish together
                waiting.sort(key=lambda key: -self._cost(key, first_rows.get(key)))
            for place, rows in sweep(
                self.experiment,
                [self.jobs[key].job for key in waiting],
                at_once=at_once,
                brief=run.current.profile == "quick" and self.served.issuperset(waiting),
                first_rows={at: first_rows[k] for at, k in enumerate(waiting) if k in first_rows},
            ):
                accept(waiting[place], journal.write(self.name, entry_name(waiting[place]), rows))

    def _cost(self, key: str, rows: int | None) -> float:
        """Return the recorded seconds of a job's first `rows`, or 0 if they are unknown."""
        return float(self.stored[key][COST][:rows].fillna(0).max()) if key in self.stored else 0.0

    def _compare(self, key: str, new: pd.DataFrame, first_rows: int | None) -> None:
        """Compare also where other code made the record: that shows what an edit changed."""
        self.outcome.recomputed += 1
        if key not in self.stored:
            return
        old = self.stored[key][:first_rows]
        if self.tuning:  # a near tie decides whether a grid is widened
            new, old = new[: len(old)], old[: len(new)]
        agreed, differences = compare(new, old, self.tolerance)
        self.outcome.agreed += agreed
        self.outcome.differences += [f"{self.jobs[key].labels}: {line}" for line in differences]
        if key in self.served:
            self.tested.add(key)
            self.contradicted |= bool(differences)

    def table(self) -> tuple[pd.DataFrame, set[str]]:
        """Return the rows to show, and the jobs among them that are read from the record.

        A record that passed its test is shown whole, so the book has one value on any processor.
        """
        keeps_choice = self.tuning and not run.current.commit
        read = self.served if keeps_choice or not self.served <= set(self.fresh) else set()
        parts = [
            (self.stored[key] if key in read else self.fresh[key].rows).assign(job=key, code=code)
            for key, (_, _, code) in self.jobs.items()
            if key not in self.left_out
        ]
        if not parts:
            return pd.DataFrame(columns=store.BOOKKEEPING), read
        table = pd.concat(parts, ignore_index=True)
        if unknown := [column for column in self.tolerance if column not in table]:
            raise ValueError(f"the experiment {self.name} has no column {unknown[0]!r} to check")
        return table, read

    def report(self, scratch: Path, table: pd.DataFrame) -> None:
        """Leave the outcome for the build, and the table for `read` and for the new record."""
        with (scratch / "outcomes.jsonl").open("a", encoding="utf-8") as file:
            print(json.dumps(dataclasses.asdict(self.outcome)), file=file)
        if run.current.published:
            store.write(scratch / "published" / f"{self.name}.csv", table, {})
        if run.current.commit and self.outcome.renewed:
            store.write(scratch / "renewed" / f"{self.name}.csv", table, self._origin())

    def _origin(self) -> dict[str, Any]:
        last = max(self.fresh.values(), key=lambda entry: entry.finished)
        arguments = [name for keyed in self.jobs.values() for name in keyed.job]
        return {
            "commit": last.commit,
            "date": last.finished[: len("YYYY-MM-DD")],
            "parameters": list(dict.fromkeys(arguments)),
            "tolerance": {
                column: {"absolute": absolute, "relative": relative}
                for column, (absolute, relative) in self.tolerance.items()
            },
            "data": {f: s for data in self.data.values() for f, s in data.checksums.items()},
        }


def _data_sets(job: Job) -> list[Dataset]:
    return [value for value in job.values() if isinstance(value, Dataset)]


def _is_present(need: str | Path) -> bool:
    return need.exists() if isinstance(need, Path) else bool(importlib.util.find_spec(need))
