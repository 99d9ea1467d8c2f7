"""Figures of the average against the last iterate, and of the proved bounds."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray

from mdlib import bounds
from mdlib.report.lab.style import COLOURS, MARKERS, NEUTRAL
from mdlib.setups import SETTINGS, Setup

BLUE, RED = COLOURS["setting 1"], COLOURS["setting 2"]


def trajectory(leads: NDArray, best: float) -> Figure:
    """Draw the lead of the first class at each step, its running mean, and its optimal value."""
    figure, ax = plt.subplots(figsize=(7, 3))
    ax.plot(leads, color=RED, lw=0.6, label="iterate")
    ax.plot(np.cumsum(leads) / np.arange(1, len(leads) + 1), color=BLUE, lw=2, label="average")
    ax.axhline(best, color="black", ls="--", lw=1, label="optimum")
    ax.set(xlabel="step $t$", ylabel=r"lead $(w_1 - w_2) / \rho$")
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def last_and_average(frame: pd.DataFrame) -> Figure:
    """Draw the mean excess risk of both outputs against n, with one panel for each margin."""
    figure, axes = plt.subplots(1, 2, figsize=(7, 3.6), sharey=True)
    outputs = (("last", "last iterate", RED, "s"), ("average", "average", BLUE, "o"))
    for ax, (margin, rows) in zip(axes, frame.groupby("margin"), strict=True):
        for y, label, colour, marker in outputs:
            mean, error = rows.groupby("n")[y].mean(), rows.groupby("n")[y].sem()
            ax.plot(mean, color=colour, marker=marker, label=label)
            ax.fill_between(mean.index, mean - error, mean + error, color=colour, alpha=0.2, lw=0)
        bound = rows.groupby("n")["bound"].first()
        ax.plot(bound, "--", color=NEUTRAL, label="bound on the average")
        ax.set(xscale="log", yscale="log", xlabel="steps $n$", ylabel="excess risk")
        ax.set_title(rf"$\rho = {margin:g}$")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def bounds_against_k() -> Figure:
    """Draw the printed, general and sharp bounds against k, with one panel for each domain."""
    figure, axes = plt.subplots(1, 2, figsize=(7, 4.2))
    ks = 2 ** np.arange(1, 13)
    kinds = (
        ("poster", bounds.poster_bound, ":"),
        ("general", bounds.general_bound, "--"),
        ("sharp", bounds.sharp_bound, "-"),
    )
    for name, (potential, domain) in SETTINGS.items():
        ax = axes[int(domain == "l1l2")]
        # With the Euclidean potential the three coincide.
        for kind, bound, dashes in kinds[2:] if potential == "euclidean" else kinds:
            values = [bound(Setup(potential, domain, int(k)), n=1) for k in ks]
            look = {"color": COLOURS[name], "marker": MARKERS[name], "markersize": 3}
            ax.plot(ks, values, dashes, label=f"{name}, {kind}", **look)
    for ax, title in zip(axes, ("Product domain", r"$\ell_1/\ell_2$ ball"), strict=True):
        ax.set(xscale="log", xlabel="classes $k$", title=title)
        ax.set_ylabel(r"bound, in units of $RX / (\rho \sqrt{n})$")
        ax.legend(loc="upper left")
    axes[0].set_yscale("log")
    axes[1].set_ylim(bottom=0)
    return figure
