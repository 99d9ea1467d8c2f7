"""Measured excess risk against its bounds. `cells` is the frame of `rates.summarise`."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from bokeh import layouts, models, plotting
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mdlib.report.experiments.rates import CASES, summarise
from mdlib.report.lab.style import COLOURS, MARKERS, NEUTRAL

AXES = {"n": "steps $n$", "k": "classes $k$"}
PRINTED = {
    "setting 1": r"$O(\sqrt{k/n})$",
    "setting 2": r"$O(\ln k/\sqrt{n})$",
    "setting 3": r"$O(k\ln k/\sqrt{n})$",
}
# For each bound: its label, its dashes and its colour.
BOUNDS = {
    "poster": ("the poster's rate", "dotted", NEUTRAL),
    "general": ("general bound", "dashed", "#999999"),
    "sharp": ("sharp bound", "solid", "#222222"),
}


def measured(ax: Axes, cells: pd.DataFrame, x: str, setting: str, **style: Any) -> None:
    """Draw mean excess risks and their intervals against column `x`, on logarithmic axes."""
    cells, colour = cells.sort_values(x), COLOURS[setting]
    ax.loglog(cells[x], cells.excess, color=colour, marker=MARKERS[setting], zorder=3, **style)
    ax.fill_between(cells[x], cells.low, cells.high, color=colour, alpha=0.25, linewidth=0)
    ax.set_xlabel(AXES[x])
    if x == "k":
        ax.set_xticks(cells.k, [str(k) for k in cells.k])
        ax.set_xticks([], minor=True)


def _case(cells: pd.DataFrame, setting: str, problem: str) -> pd.DataFrame:
    return cells[(cells.setting == setting) & (cells.problem == problem)]


def _panel(ax: Axes, cells: pd.DataFrame, x: str, setting: str, problem: str) -> None:
    part = _case(cells, setting, problem).sort_values(x)
    for column, (_, dashes, colour) in BOUNDS.items():
        ax.plot(part[x], part[column], linestyle=dashes, color=colour, linewidth=1.2)
    measured(ax, part, x, setting)
    ax.tick_params(axis="y", which="minor", labelleft=False)
    ax.update_datalim([(part[x].iloc[0], part.excess.min() / 2)])  # room for a second labelled tick
    ax.autoscale()


def _legend() -> list[Line2D]:
    lines = [Line2D([], [], label=text, ls=ls, color=c, lw=1.2) for text, ls, c in BOUNDS.values()]
    return [*lines, Line2D([], [], label="measured (in colour)", marker="o", color=NEUTRAL)]


def against(cells: pd.DataFrame, x: str) -> Figure:
    """Draw each case and its bounds against `x`, "n" or "k". The other must be fixed."""
    figure, axes = plt.subplots(3, 2, figsize=(7, 7.8), gridspec_kw={"hspace": 0.07})
    axes[1, 1].sharey(axes[1, 0])
    for ax, (setting, problem) in zip(axes.flat, CASES, strict=False):
        _panel(ax, cells, x, setting, problem)
        rate = f": {PRINTED[setting]}" if setting in PRINTED else ""
        ax.set(title=f"{setting} on {problem}{rate}", ylabel="excess risk")
    axes[-1, -1].axis("off")
    axes[-1, -1].legend(handles=_legend(), loc="center", fontsize=10)
    return figure


def headline(runs: pd.DataFrame, k: int = 16, n: int = 4**9) -> Figure:
    """Draw the poster's three settings against n at `k`, and against k at `n`, from single runs."""
    cells = summarise(runs)
    figure, axes = plt.subplots(2, 3, figsize=(7.4, 5))
    for (top, bottom), setting, problem in zip(axes.T, PRINTED, "ABA", strict=True):
        _panel(top, cells[cells.k == k], "n", setting, problem)
        _panel(bottom, cells[cells.n == n], "k", setting, problem)
        bottom.tick_params(axis="x", labelsize=8)
        top.set_title(f"{setting}\n{PRINTED[setting]}")
    axes[0, 0].text(0.04, 0.05, "the bounds coincide", size=9, transform=axes[0, 0].transAxes)
    axes[0, 0].set_ylabel(f"excess risk, $k$ = {k:,}")
    axes[1, 0].set_ylabel(f"excess risk, $n$ = {n:,}")
    figure.legend(handles=_legend(), loc="outside lower center", ncols=4)
    return figure


def collapse(cells: pd.DataFrame) -> Figure:
    """Draw every cell against its sharp bound, and the ratio of the two."""
    figure, (top, bottom) = plt.subplots(2, figsize=(7, 6.4), sharex=True, height_ratios=(3, 2))
    for setting, problem in CASES:
        part = _case(cells, setting, problem)
        look: dict[str, Any] = {"color": COLOURS[setting], "ls": "", "alpha": 0.8}
        look["marker"] = "x" if problem == "H" else MARKERS[setting]
        top.loglog(part.sharp, part.excess, label=f"{setting} on {problem}", **look)
        bottom.semilogx(part.sharp, part.ratio, **look)
    ends = [cells.sharp.min(), cells.sharp.max()]
    top.plot(ends, ends, color=BOUNDS["sharp"][2], linewidth=1.2, label="sharp bound")
    bottom.plot(ends, [1, 1], color=BOUNDS["sharp"][2], linewidth=1.2)
    top.set(ylabel="excess risk")
    top.legend()
    bottom.set(xlabel="sharp bound at $(k, n)$", ylabel="excess risk / sharp bound", ylim=(0, 1.1))
    return figure


def literal(cells: pd.DataFrame, constants: list[int]) -> Figure:
    """Draw setting 1 at one k against n, with multiples of the misreading ``sqrt(k) / n``."""
    figure, ax = plt.subplots()
    cells = cells.sort_values("n")
    measured(ax, cells, "n", "setting 1", label="setting 1 on H")
    ax.plot(cells.n, cells.sharp, color=BOUNDS["sharp"][2], lw=1.2, label=r"$\sqrt{2k/n}\,/\rho$")
    for constant, dashes in zip(constants, ["dashed", "dotted"], strict=True):
        line = constant * np.sqrt(cells.k) / cells.n
        ax.plot(cells.n, line, color=NEUTRAL, ls=dashes, label=rf"${constant}\,(\sqrt{{k}})/n$")
    ax.set_ylabel("excess risk")
    ax.legend()
    return figure


def explorer(cells: pd.DataFrame, k: int) -> Any:
    """Return a bokeh plot of one case against n, with a menu of cases and a slider for k."""
    ks = sorted(int(value) for value in cells.k.unique())
    columns = ["n", "excess", *BOUNDS]
    curves = {
        f"{setting} on {problem}": [
            part[part.k == value].sort_values("n")[columns].astype(float).to_dict("list")
            for value in ks
        ]
        for setting, problem in CASES
        for part in [_case(cells, setting, problem)]
    }
    colours = {f"{setting} on {problem}": COLOURS[setting] for setting, problem in CASES}
    first = list(curves)[-1]
    source = models.ColumnDataSource(curves[first][ks.index(k)])
    plot: Any = plotting.figure(
        height=420,
        sizing_mode="stretch_width",
        x_axis_type="log",
        y_axis_type="log",
        x_axis_label="steps n",
        y_axis_label="excess risk",
        x_range=(cells.n.min() / 1.5, cells.n.max() * 1.5),
        y_range=(cells.excess.min() / 2, cells[list(BOUNDS)].max(axis=None) * 2),
        tools="",
        toolbar_location=None,
    )
    items = [
        (label, [plot.line("n", column, source=source, color=colour, line_dash=dashes, width=2)])
        for column, (label, dashes, colour) in BOUNDS.items()
    ]
    dots = plot.scatter("n", "excess", source=source, size=9, color=colours[first])
    plot.add_layout(models.Legend(items=[*items, ("measured", [dots])], ncols=2), "below")
    tips = [("steps", "@n{0,0}"), ("measured", "@excess"), ("sharp bound", "@sharp")]
    plot.add_tools(models.HoverTool(renderers=[dots], tooltips=tips))
    menu = models.Select(title="setting and problem", value=first, options=list(curves))
    slider = models.Slider(
        title="classes k",
        start=0,
        end=max(1, len(ks) - 1),
        step=1,
        value=ks.index(k),
        format=models.CustomJSTickFormatter(args={"ks": ks}, code="return `${ks[tick]}`"),
        sizing_mode="stretch_width",
    )
    redraw = models.CustomJS(
        args=dict(source=source, curves=curves, colours=colours, menu=menu, k=slider, dots=dots),
        code="""
            source.data = curves[menu.value][k.value] ?? source.data
            dots.glyph.fill_color = dots.glyph.line_color = colours[menu.value]
        """,
    )
    menu.js_on_change("value", redraw)
    slider.js_on_change("value", redraw)
    return layouts.column(menu, slider, plot, sizing_mode="stretch_width")
