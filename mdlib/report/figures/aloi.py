"""Tables and figures of ALOI against the baselines."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from bokeh.layouts import column
from bokeh.models import CheckboxGroup, CustomJS, HoverTool, InlineStyleSheet, NumeralTickFormatter
from bokeh.plotting import figure as bokeh_figure
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter
from scipy import stats

from mdlib.report.lab import style

CONSTANTS = {"poster": "poster's", "tuned": "tuned", "default": "defaults"}
ERROR_TICKS = [0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 1.0]


def summarize(setups: pd.DataFrame, baselines: pd.DataFrame, default: pd.DataFrame) -> pd.DataFrame:
    """Average the three records of final runs over their seeds.

    Returns
    -------
    DataFrame
        For each ``method``, ``constants`` and ``passes``: the mean ``error`` and ``unseen_error``,
        the ``half_width`` of a 95% t interval (NaN for one run), and the median ``seconds``.
    """
    default = default.assign(method="default", constants="default", passes=np.nan)
    runs = pd.concat([default, setups, baselines.assign(constants="tuned")])
    groups = runs.groupby(["method", "constants", "passes"], sort=False, dropna=False)
    summary = groups.agg(
        error=("error", "mean"),
        unseen_error=("unseen_error", "mean"),
        seconds=("seconds", "median"),
    )
    half_width = groups["error"].sem() * stats.t.ppf(0.975, groups.size() - 1)
    return summary.assign(half_width=half_width).reset_index()


def final(summary: pd.DataFrame) -> pd.DataFrame:
    """Return the end of each learning curve, the lowest error first."""
    return summary.groupby(["method", "constants"]).tail(1).sort_values("error")


def table(summary: pd.DataFrame) -> pd.DataFrame:
    """Return the headline table, formatted."""
    return pd.DataFrame(
        {
            "method": row.method,
            "constants": CONSTANTS[row.constants],
            "test error, %": f"{100 * row.error:.1f}"
            + (f" ± {100 * row.half_width:.1f}" if row.half_width >= 0 else ""),
            "unseen rows, %": f"{100 * row.unseen_error:.1f}",
            "CPU seconds": f"{row.seconds:.2f}",
        }
        for row in final(summary).itertuples()
    )


def headline(summary: pd.DataFrame) -> Figure:
    """Draw the final test error of every method as a bar."""
    figure, axes = plt.subplots(figsize=(6.5, 4))
    labels = []
    for place, row in enumerate(final(summary).itertuples()):
        colour, hollow = style.COLOURS[row.method], row.constants == "poster"
        axes.barh(place, row.error, 0.7, color="white" if hollow else colour, edgecolor=colour)
        axes.text(row.error + 0.005, place, f"{row.error:.1%}", va="center", fontsize=9)
        labels.append(_label(row.method, row.constants))
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel="test error on ALOI", xmargin=0.12, ylim=(len(labels) - 0.4, -0.6))
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.grid(False, axis="y")
    return figure


def setup_tuning(tuning: pd.DataFrame, chosen: dict[str, tuple[float, float]]) -> Figure:
    """Draw each setup's validation error over its grid, with the chosen cell outlined."""
    figure, panels = plt.subplots(2, 2, figsize=(7, 4.6))
    low = 100 * tuning["error"].min()
    for axes, (method, cells) in zip(
        panels.flat, tuning.groupby("method", sort=False), strict=True
    ):
        errors = 100 * cells.pivot(index="multiple", columns="margin", values="error")[::-1]
        margin, multiple = chosen[method]
        place, row = errors.columns.get_loc(margin), errors.index.get_loc(multiple)
        errors = errors.rename(index="{:g}".format, columns="{:.0e}".format)
        colours = {"cmap": "Blues_r", "vmin": low - 2, "vmax": low + 8, "cbar": False}
        sns.heatmap(errors, annot=True, fmt=".1f", linewidths=1, ax=axes, **colours)
        axes.add_patch(plt.Rectangle((place, row), 1, 1, fill=False, ec="black", lw=2.5))
        axes.set(title=method, xlabel="margin ρ", ylabel="step / theory step")
        axes.tick_params(axis="y", rotation=0)
    return figure


def baseline_tuning(tuning: pd.DataFrame) -> Figure:
    """Draw each baseline's validation error against its constant."""
    figure, panels = plt.subplots(1, 3, figsize=(7, 2.7), sharey=True)
    for axes, (method, cells) in zip(panels, tuning.groupby("method", sort=False), strict=True):
        for rows, line in cells.groupby("rows"):
            look = _look(method) | ({"ls": "--", "mfc": "white"} if rows == "unit" else {})
            axes.plot(line["smoothing"], line["error"], label=f"{rows} rows", **look)
        axes.set(title=method, xscale="log", xlabel="smoothing")
    panels[0].set_ylabel("validation error")
    panels[0].yaxis.set_major_formatter(PercentFormatter(1, 0))
    panels[0].legend()
    return figure


def curves(summary: pd.DataFrame) -> Figure:
    """Draw the learning curves: the poster's constants on the left, tuned ones on the right."""
    figure, panels = plt.subplots(1, 2, figsize=(7, 4.6), sharey=True)
    with_poster = set(summary.loc[summary["constants"] == "poster", "method"])
    for axes, constants in zip(panels, ["poster", "tuned"], strict=True):
        for (method, own), line in summary.groupby(["method", "constants"], sort=False):
            if own == "default":
                axes.axhline(line["error"].item(), color="black", ls=":", label="default (final)")
            elif own == constants or method not in with_poster:
                x, y, half = line["passes"], line["error"], line["half_width"]
                dashes = "-" if method in with_poster else "--"
                axes.plot(x, y, ls=dashes, label=method, **_look(method))
                axes.fill_between(x, y - half, y + half, color=style.COLOURS[method], alpha=0.2)
        axes.set(title=f"{CONSTANTS[constants]} constants", xscale="log", yscale="log")
        axes.set_xticks([1 / 16, 1 / 4, 1, 4], ["1/16", "1/4", "1", "4"])
        axes.set_xlabel("passes over the training rows")
    panels[0].set_yticks(ERROR_TICKS, [f"{tick:.0%}" for tick in ERROR_TICKS])
    panels[0].set(ylabel="test error", ylim=(0.85 * summary["error"].min(), 1))
    panels[0].yaxis.set_minor_formatter(NullFormatter())
    figure.legend(*panels[1].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def switchable_curves(summary: pd.DataFrame) -> Any:
    """Return a bokeh layout of the learning curves, with a checkbox for each."""
    plot: Any = bokeh_figure(
        height=340,
        sizing_mode="stretch_width",
        x_axis_type="log",
        y_axis_type="log",
        x_axis_label="passes over the training rows",
        y_axis_label="test error",
        tools="",
        toolbar_location=None,
    )
    plot.xaxis.ticker = [1 / 16, 1 / 4, 1, 4]
    plot.xaxis.major_label_overrides = {1 / 16: "1/16", 1 / 4: "1/4", 1: "1", 4: "4"}
    plot.yaxis.ticker, plot.yaxis.formatter = ERROR_TICKS, NumeralTickFormatter(format="0%")
    plot.y_range.only_visible = True
    ends = [summary["passes"].min(), summary["passes"].max()]
    labels, lines, active = [], [], []
    rules = [".bk-input-group {flex-wrap: wrap; gap: 4px 0}", "label {width: 14em; margin: 0 4px}"]
    for place, ((method, constants), line) in enumerate(
        summary.groupby(["method", "constants"], sort=False)
    ):
        x, y = list(line["passes"]), list(line["error"])
        if constants == "default":
            x, y = ends, 2 * y
        dash = {"poster": "dashed", "default": "dotted"}.get(constants, "solid")
        colour, label = style.COLOURS[method], _label(method, constants)
        look = {"color": colour, "line_dash": dash, "line_width": 2.5}
        lines.append(plot.line(x, y, name=label, visible=constants != "poster", **look))
        labels.append(label)
        active += [place] if constants != "poster" else []
        # The line under each checkbox is the legend.
        rules.append(f"label:nth-of-type({place + 1}) {{border-bottom: 3px {dash} {colour}}}")
    rules.append(":host(.bk-CheckboxGroup) .bk-inline > label {margin-left: 4px !important}")
    plot.add_tools(HoverTool(tooltips="$name: @y{0.0%}", line_policy="nearest"))
    boxes = CheckboxGroup(labels=labels, active=active, inline=True, sizing_mode="stretch_width")
    boxes.stylesheets = [InlineStyleSheet(css="\n".join(rules))]
    code = "lines.forEach((line, i) => { line.visible = cb_obj.active.includes(i) })"
    boxes.js_on_change("active", CustomJS(args={"lines": lines}, code=code))
    return column(plot, boxes, sizing_mode="stretch_width")


def _label(method: str, constants: str) -> str:
    return f"{method}, poster's constants" if constants == "poster" else method


def _look(method: str) -> dict[str, Any]:
    return {"color": style.COLOURS[method], "marker": style.MARKERS[method]}
