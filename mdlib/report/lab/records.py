"""Recorded measurements: recompute the jobs that a profile affords, and read the others."""

import hashlib
import importlib.util
import json
import math
import numbers
import os
import platform
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from llvmlite.binding import get_host_cpu_name

from mdlib.data.aloi import CHECKSUMS, AloiMissingError, fetch_aloi
from mdlib.report import paths
from mdlib.report.lab import page
from mdlib.report.lab.sweep import Experiment, Job, sweep

PROFILES = ("quick", "default", "full")
FORMAT_VERSION = 1
FLOAT_FORMAT = "%.10g"
RESULTS = paths.ROOT / "data" / "results"

#: For each checked column, the absolute and the relative difference that is allowed.
Tolerance = Mapping[str, tuple[float, float]]


def measure(
    name: str,
    experiment: Experiment,
    jobs: Sequence[Job],
    *,
    profile: str,
    tolerance: Tolerance,
    tier: str | Callable[[Job], str] = "default",
    aloi: bool = False,
    timed: bool = False,
    needs: Callable[[Job], str | None] = lambda job: None,
) -> pd.DataFrame:
    """Return the rows of every job, recomputed or recorded, and say on the page which they are.

    A job that the record lacks, because a reader changed a parameter, is always computed.

    Parameters
    ----------
    name : str
        The record is ``data/results/<name>.csv``.
    experiment, jobs
        As for `sweep`.
    profile : {"quick", "default", "full"}
        The profile of this run.
    tolerance : mapping
        The columns to compare with the record, each with (absolute, relative) tolerances.
    tier : str or callable
        The cheapest profile that recomputes a job, or a function of the job that names it.
    aloi : bool
        Whether the experiment needs ALOI. Without ALOI every row comes from the record.
    timed : bool
        Run one job at a time. So that times stay comparable, if any job has to be read then all
        recorded jobs are, and the recomputed ones serve only to check the record.
    needs : callable
        Names the optional package that a job imports, if any. Without it the job is read.

    Returns
    -------
    DataFrame
        The parameters and results of the jobs, in order, and a boolean column ``recorded``.
        Results have the record's ten significant digits, whether recomputed or read.
    """
    budget = _rank(profile, "profile")
    if not jobs:
        raise ValueError(f"the experiment {name} has no jobs")
    by_key = {_key(job): job for job in jobs}
    record = {k: _restore(rows, by_key[k]) for k, rows in _read(name).items() if k in by_key}
    no_aloi = aloi and not _have_aloi()
    if no_aloi and (absent := [job for key, job in by_key.items() if key not in record]):
        raise AloiMissingError(f"ALOI is missing, and the record {name} has no job {absent[0]}")

    def affordable(job: Job) -> bool:
        if (package := needs(job)) and not importlib.util.find_spec(package):
            return False
        return _rank(tier(job) if callable(tier) else tier, "tier") <= budget

    due = [k for k, job in by_key.items() if not no_aloi and (affordable(job) or k not in record)]
    results = sweep(experiment, [by_key[k] for k in due], name, timed)
    live = {k: _restore(_round(rows), by_key[k]) for k, rows in zip(due, results, strict=True)}
    complete = len(live) == len(by_key)
    read = {k for k in by_key if k not in live or (timed and not complete and k in record)}
    parts = [(record if k in read else live)[k].assign(job=k, recorded=k in read) for k in by_key]
    frame = pd.concat(parts, ignore_index=True)
    if complete and (unknown := [column for column in tolerance if column not in frame]):
        raise ValueError(f"the experiment {name} returns no column {unknown[0]!r} to check")

    if folder := os.environ.get("MDLIB_RUN_DIR"):
        outcome = {"name": name, "jobs": len(by_key), "recomputed": len(live), "no_aloi": no_aloi}
        outcome |= _compare(live, record, by_key, tolerance)
        (Path(folder) / f"{name}.outcome.json").write_text(json.dumps(outcome))
        if complete:
            frame.drop(columns="recorded").to_csv(
                Path(folder) / f"{name}.csv", index=False, float_format=FLOAT_FORMAT
            )
            about = _provenance(jobs, tolerance, aloi) | {"text": _text_columns(frame)}
            (Path(folder) / f"{name}.json").write_text(json.dumps(about, indent=1) + "\n")
    if read:
        page.recorded_notice(name, len(read), len(by_key), no_aloi)
    return frame.drop(columns="job")


def _rank(profile: str, what: str) -> int:
    if profile not in PROFILES:
        raise ValueError(f"{what} must be one of {PROFILES}, not {profile!r}")
    return PROFILES.index(profile)


def _key(job: Job) -> str:
    """Name a job by its parameters, so that 1, 1.0 and a rounding error are the same job."""
    plain = {k: f"{v:.9g}" if isinstance(v, numbers.Real) else str(v) for k, v in job.items()}
    return "j" + hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:10]


def _read(name: str) -> dict[str, pd.DataFrame]:
    path = RESULTS / f"{name}.csv"
    if not path.exists():
        return {}
    about = path.with_suffix(".json")
    text = json.loads(about.read_text()).get("text", []) if about.exists() else []
    frame = pd.read_csv(path, dtype=dict.fromkeys(text, str), keep_default_na=False, na_values=[""])
    return {str(key): rows.reset_index(drop=True) for key, rows in frame.groupby("job")}


def _text_columns(frame: pd.DataFrame) -> list[str]:
    """Name the columns of strings, which CSV cannot tell from numbers."""
    return [c for c in frame if c != "job" and pd.api.types.infer_dtype(frame[c]) == "string"]


def _round(rows: pd.DataFrame) -> pd.DataFrame:
    """Round as the record does, so that recomputed and recorded rows fall in the same groups."""
    floats = rows.select_dtypes("floating")
    return rows.assign(**{c: [float(FLOAT_FORMAT % x) for x in floats[c]] for c in floats})


def _restore(rows: pd.DataFrame, job: Job) -> pd.DataFrame:
    """Put back the job's own values, unless the experiment reported others under their names."""

    def stands_for(cell: Any, value: Any) -> bool:
        if value is None:
            return pd.isna(cell)
        try:
            return math.isclose(float(cell), float(value), rel_tol=1e-8)
        except (TypeError, ValueError):
            return str(cell) == str(value)

    exact = {
        name: [value] * len(rows)
        for name, value in job.items()
        if name in rows and all(stands_for(cell, value) for cell in rows[name].unique())
    }
    return rows.assign(**exact)


def _have_aloi() -> bool:
    try:
        fetch_aloi()
    except AloiMissingError:
        return False
    return True


def _compare(
    live: Mapping[str, pd.DataFrame],
    record: Mapping[str, pd.DataFrame],
    jobs: Mapping[str, Job],
    tolerance: Tolerance,
) -> dict[str, Any]:
    agreed, differences = 0, []
    for key in [key for key in live if key in record]:
        if any(_stopped(rows[key]) for rows in (live, record)):
            continue  # whether a job meets its time limit depends on the machine
        # A column that one side lacks is NaN there, and so differs from any value.
        new, old = (rows[key].reindex(columns=list(tolerance)) for rows in (live, record))
        if len(new) != len(old):
            differences.append(f"{jobs[key]}: {len(new)} rows, recorded {len(old)}")
            continue
        for column, (atol, rtol) in tolerance.items():
            for now, then in zip(new[column].astype(float), old[column].astype(float), strict=True):
                if np.isclose(now, then, atol=atol, rtol=rtol):
                    agreed += 1
                elif not (np.isnan(now) and np.isnan(then)):
                    differences.append(f"{jobs[key]}: {column} is {now:.6g}, recorded {then:.6g}")
    unrecorded = sum(key not in record for key in live)
    return {"agreed": agreed, "differences": differences, "unrecorded": unrecorded}


def _stopped(rows: pd.DataFrame) -> bool:
    return "seconds" in rows and bool(rows["seconds"].isna().all())


def _provenance(jobs: Sequence[Job], tolerance: Tolerance, aloi: bool) -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    packages = ("mdlib", "numpy", "scipy", "numba", "scikit-learn")
    return {
        "format": FORMAT_VERSION,
        "date": date.today().isoformat(),
        "parameters": list(dict.fromkeys(name for job in jobs for name in job)),
        "tolerance": {c: {"absolute": a, "relative": r} for c, (a, r) in tolerance.items()},
        "data": CHECKSUMS if aloi else {},
        "versions": {"python": platform.python_version()} | {p: version(p) for p in packages},
        "hardware": {
            "cpu": models[0] if models else platform.processor(),
            # A virtual machine may give one name to several generations of processor.
            "generation": get_host_cpu_name(),
            "cores": os.cpu_count(),
            "system": f"{platform.system()} {platform.machine()}",
        },
    }
