"""Choose the jobs by which a profile tests a record, from what they cost when it was made."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from mdlab.run import Run
from mdlab.sweep import COST

#: The seconds of recorded work that a profile spends on each record.
BUDGETS = {"quick": 0.5, "default": 10.0}
#: A job that yields its rows one by one is stopped after those that took this many seconds.
FIRST_SECONDS = 3.0


def sample(table: pd.DataFrame, about: Mapping[str, Any], run: Run) -> pd.DataFrame:
    """Return the rows of a record that a profile computes again.

    The full profile takes all. Another takes the cheapest job of each method first, so that one
    cheap baseline cannot stand for the whole record, and then the cheapest of the rest.

    Parameters
    ----------
    table, about
        The record, as from `store.read` and `store.describe`, less the jobs that cannot run.
    run : Run
        Unless it is a quick one that checks nothing, it gets a job even if that is over its budget.
    """
    if run.profile == "full" or table.empty:
        return table
    budget, at_least_one = BUDGETS[run.profile], run.profile == "default" or run.check
    if seconds(table) <= budget:
        return table
    # A job that a time limit stopped has nothing to compare.
    has_values = table.reindex(columns=list(about["tolerance"])).notna().any(axis=1)
    table = table[has_values.groupby(table["job"]).transform("any")]
    first_row = table.groupby("job")[COST].transform("min")
    table = table[table[COST] <= first_row.clip(lower=min(FIRST_SECONDS, budget))]

    jobs = table.drop_duplicates("job", keep="last").sort_values(COST, kind="stable")
    names = [name for name in about["parameters"] if name in about["text"] and name != "data"]
    is_repeat = jobs.duplicated(names) if names else jobs.index != jobs.index[0]
    chosen: list[str] = []
    spent = 0.0
    for job, cost in pd.concat([jobs[~is_repeat], jobs[is_repeat]])[["job", COST]].to_numpy():
        if spent + cost <= budget or (at_least_one and not chosen):
            chosen.append(job)
            spent += cost
    return table[table["job"].isin(chosen)]


def seconds(table: pd.DataFrame) -> float:
    """Return what the rows of a record cost."""
    return float(table.groupby("job")[COST].max().sum())
