"""Figures of the bounds on ALOI."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from mdlib.report.lab import style

AXIS_LABELS = {"n": "steps n", "k": "classes k", "examples": "training examples a class"}


def certificate_sketch() -> Figure:
    """Draw the mean hinge of a few examples with one feature, and affine functions below it."""
    figure, axes = plt.subplots(figsize=(6, 3.3))
    x, w = np.array([4, 2.5, 1.6, 1.2, -1.5, -2.5]), np.linspace(-1, 1, 401)
    pieces = 1 - np.outer(x, w)
    risk = np.maximum(pieces, 0).mean(axis=0)
    lines = [(pieces * (x * at < 1)[:, None]).mean(axis=0) for at in (0.0, 0.9)]
    average, colour = np.mean(lines, axis=0), style.COLOURS["setting 2"]
    axes.plot(w, risk, color=style.COLOURS["setting 1"], lw=2.5, label="mean loss F")
    for line, label in zip(lines, ["from one pass", None], strict=True):
        axes.plot(w, line, "--", color=style.NEUTRAL, lw=1, label=label)
    axes.plot(w, average, color=colour, label="average of the passes")
    axes.plot(w[risk.argmin()], risk.min(), "o", color="black", label="least risk F*")
    axes.plot(w[average.argmin()], average.min(), "s", color=colour, label="certificate")
    axes.set(xlabel="weight w", ylabel="loss", xticks=[-1, 0, 1], ylim=(0, 2.3))
    axes.legend(ncols=2, loc="upper right")
    return figure


def excess(runs: pd.DataFrame, against: str) -> Figure:
    """Draw the bracketed excess risk of each setup, and its bounds, against "n" or "k"."""
    figure, panels = plt.subplots(2, 2, figsize=(7, 6), sharex=True)
    for axes, (method, rows) in zip(panels.flat, runs.groupby("method", sort=False), strict=True):
        colour, groups = style.COLOURS[method], rows.groupby(against)
        mean = groups[["at_least", "at_most", "poster", "sharp", "trivial"]].mean()
        axes.plot(mean["poster"], color="black", ls="--", label="poster's bound")
        axes.plot(mean["sharp"], color="black", lw=1, label="sharp bound")
        axes.plot(
            mean["trivial"], color=style.NEUTRAL, ls=":", lw=2, label="excess of w = 0, at most"
        )
        most = groups["at_most"]
        spread = [mean["at_most"] - most.min(), most.max() - mean["at_most"]]
        axes.errorbar(
            mean.index,
            mean["at_most"],
            yerr=[side.clip(lower=0) for side in spread],
            color=colour,
            marker=style.MARKERS[method],
            label="measured: at most",
        )
        axes.set(title=method, xscale="log", yscale="log")
        # The lower end may be zero, which a logarithmic axis cannot show.
        bottom = most.min().min() / 4
        axes.set_ylim(bottom, 1.5 * mean[["poster", "trivial"]].to_numpy().max())
        lower = mean["at_least"].clip(lower=bottom / 100)
        band = {"color": colour, "alpha": 0.2, "lw": 0, "label": "measured: bracket"}
        axes.fill_between(mean.index, lower, mean["at_most"], **band)
    for axes in panels[1]:
        axes.set_xlabel(AXIS_LABELS[against])
    for axes in panels[:, 0]:
        axes.set_ylabel("excess hinge risk")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def generalization(runs: pd.DataFrame, against: str) -> Figure:
    """Draw the test error and the generalization gap against "k" or "examples"."""
    figure, panels = plt.subplots(1, 2, figsize=(7, 4))
    labels = {"test_error": "test error", "gap": "test error − training error"}
    for axes, (column, label) in zip(panels, labels.items(), strict=True):
        for method, rows in runs.groupby("method", sort=False):
            sns.lineplot(
                rows,
                x=against,
                y=column,
                errorbar="se",
                color=style.COLOURS[method],
                marker=style.MARKERS[method],
                markeredgewidth=0,
                linestyle="-" if method.startswith("setting") else "--",
                label=method,
                legend=False,
                ax=axes,
            )
        axes.set(xscale="log", xlabel=AXIS_LABELS[against], ylabel=label)
        ticks = sorted(runs[against].unique())
        axes.set_xticks(ticks, [f"{tick:.0f}" for tick in ticks])
        axes.yaxis.set_major_formatter(PercentFormatter(1, int(runs[column].max() < 0.1)))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
