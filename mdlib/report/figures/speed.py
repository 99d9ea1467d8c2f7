"""Figures and tables of the benchmark."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, PercentFormatter

from mdlib.report.experiments.speed import LIBLINEAR
from mdlib.report.lab import style

ERROR_TICKS = [0.04, 0.06, 0.08, 0.1, 0.15, 0.2, 0.3, 0.5]
AXES = {"m": "rows $m$", "k": "classes $k$", "d": "features $d$"}
COSTS = {"seconds": "CPU seconds", "megabytes": "added memory, MB"}


def _look(method: str) -> dict[str, Any]:
    return {"color": style.COLOURS[method], "marker": style.MARKERS[method], "label": method}


def race(ours: pd.DataFrame, peers: pd.DataFrame, neighbour: float) -> Figure:
    """Draw test error against training time, one line for each method."""
    figure, axes = plt.subplots(figsize=(7, 5.2))
    axes.margins(x=0.08)
    aside = (peers["method"] == LIBLINEAR) & (peers["rows"] != "unit")
    for run in peers[aside].dropna(subset="error").itertuples():
        point = run.seconds, run.error
        look: dict[str, Any] = _look(LIBLINEAR) | {"label": None, "mfc": "white", "ms": 7}
        axes.plot(*point, **look)
        axes.annotate(run.rows, point, (0, -13), textcoords="offset points", size=8, ha="center")
    for runs, dashes in ((ours, "-"), (peers[~aside], "--")):
        for method, line in runs.groupby("method", sort=False):
            line = line.dropna(subset="error")
            axes.plot(line["seconds"], line["error"], ls=dashes, **_look(method))
    name = "1-nearest neighbour"
    axes.axhline(neighbour, color=style.COLOURS[name], ls=":", lw=2, label=name)
    axes.set(xscale="log", yscale="log", xlabel="CPU seconds of training", ylabel="test error")
    ticks = [tick for tick in ERROR_TICKS if tick < axes.get_ylim()[1]]
    axes.set_yticks(ticks, [f"{tick:.0%}" for tick in ticks])
    axes.xaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def typical(duel: pd.DataFrame, by: Sequence[str] = ("method",)) -> pd.DataFrame:
    """Return the mean error, and the median time and memory, of the runs that agree in `by`."""
    summaries = {"error": "mean", "seconds": "median", "megabytes": "median"}
    return duel.groupby(list(by), sort=False).agg(summaries)


def choices(chosen: pd.DataFrame) -> pd.DataFrame:
    """Format what tuning chose for each of the other solvers."""
    return pd.DataFrame(
        {
            "method": row.method,
            "rows": row.rows,
            "constant": f"{row.constant:g}",
            "validation error": f"{row.error:.1%}",
        }
        for row in chosen.itertuples()
    )


def longest_runs(ours: pd.DataFrame, peers: pd.DataFrame) -> pd.DataFrame:
    """Return the last run that finished of each method and scaling, the lowest error first."""
    named = peers.assign(method=peers["method"] + ", " + peers["rows"] + " rows")
    runs = pd.concat([ours.assign(passes=ours["epochs"]), named]).dropna(subset="error")
    last = runs.groupby("method").tail(1).sort_values("error")
    return last.assign(method=last["method"] + last["passes"].map(_passes))


def _passes(count: float) -> str:
    return "" if np.isnan(count) else f", {count:.0f} passes"


def costs(runs: pd.DataFrame) -> pd.DataFrame:
    """Format each run's method, error, time and memory."""
    return pd.DataFrame(
        {
            "method": run.method,
            "test error": f"{run.error:.2%}",
            "CPU seconds": f"{run.seconds:.1f}",
            "added memory, MB": f"{run.megabytes:,.0f}",
        }
        for run in runs.itertuples()
    )


def epochs(seconds: pd.Series, floor: float) -> pd.DataFrame:
    """Format the times of a pass, indexed by method and constants, beside the `floor`."""
    table = seconds.unstack().loc[seconds.index.unique("method"), ["poster", "tuned", "binding"]]
    cells = table.map(lambda value: f"{value:.2f} s ({value / floor:.1f}×)")
    return (
        cells.rename(columns={"poster": "poster's constants"})
        .rename_axis(columns=None)
        .reset_index()
    )


def growth(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the medians over the seeds, and the factors by which they grew from the size before.

    The index names the series, by what is ``varied`` and the ``kind`` of rows, and the ``size``.
    """
    runs = runs.assign(
        kind=np.where(runs["non_zeros"] < runs["d"], "sparse", "dense"),
        size=[run[run["varied"]] for _, run in runs.iterrows()],
    )
    medians = runs.groupby(["varied", "kind", "size"], sort=False)[list(COSTS)].median()
    factors = medians / medians.groupby(["varied", "kind"]).shift()
    return medians.join(factors.add_suffix("_factor"))


def growth_table(costs: pd.DataFrame) -> pd.DataFrame:
    """Format the result of `growth`, with one line for each series."""

    def joined(values: pd.Series, form: str) -> str:
        return ", ".join(values.dropna().map(form.format))

    return pd.DataFrame(
        {
            "ten times the": f"{AXES[varied].split()[0]}, {kind}",
            "CPU seconds": joined(line["seconds"], "{:.2f}"),
            "time grows by": joined(line["seconds_factor"], "×{:.1f}"),
            "memory grows by": joined(line["megabytes_factor"], "×{:.1f}"),
        }
        for (varied, kind), line in costs.groupby(["varied", "kind"], sort=False)
    )


def scaling(costs: pd.DataFrame) -> Figure:
    """Draw the result of `growth` against each of m, k and d."""
    figure, panels = plt.subplots(2, 3, figsize=(7, 4.6), sharex="col", sharey="row")
    for row, (measure, label) in zip(panels, COSTS.items(), strict=True):
        for (varied, kind), line in costs.groupby(["varied", "kind"], sort=False):
            axes = row[list(AXES).index(varied)]
            x, y = line.index.get_level_values("size").to_numpy(), line[measure].to_numpy()
            look = _look("default") | {"label": f"{kind} rows"}
            axes.loglog(x, y, **look | ({"ls": "--", "mfc": "white"} if kind == "sparse" else {}))
            (guide,) = axes.plot(x, y[0] * x / x[0], ":", color=style.NEUTRAL, zorder=1)
        row[0].set_ylabel(label)
    for axes, name in zip(panels[1], AXES.values(), strict=True):
        axes.set_xlabel(name)
    lines, names = panels[0, 0].get_legend_handles_labels()
    figure.legend([*lines, guide], [*names, "proportional"], loc="outside lower center", ncols=3)
    return figure


def reductions(runs: pd.DataFrame, limit: float) -> Figure:
    """Draw training time and test error against the number of classes."""
    figure, (left, right) = plt.subplots(1, 2, figsize=(7, 3.2), sharex=True)
    for method, line in runs.groupby("method", sort=False):
        left.loglog(line["k"], line["seconds"], **_look(method))
        right.plot(line["k"], line["error"], **_look(method))
        stopped = line.loc[line["seconds"].isna(), "k"]
        hollow = _look(method) | {"label": None, "mfc": "none", "ls": "", "ms": 8}
        left.plot(stopped, np.full(len(stopped), limit), **hollow)
    left.axhline(limit, color=style.NEUTRAL, ls=":")
    left.set(xlabel="classes $k$", ylabel="CPU seconds of training")
    right.set(xlabel="classes $k$", ylabel="test error")
    right.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))  # whole percentages
    right.yaxis.set_major_formatter(PercentFormatter(1, 0))
    figure.legend(*right.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
