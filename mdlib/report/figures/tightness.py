"""How close the bounds are to the truth, and where each geometry wins."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from mdlib.report.figures.rates import BOUNDS, measured
from mdlib.report.lab.style import COLOURS, NEUTRAL

POTENTIAL = {
    "setting 2": r"setting 2 ($\ell_1/\ell_2$ potential)",
    "control": "control (Euclidean)",
}


def two_worlds(visits: int, delta: float) -> Figure:
    """Draw how often one class of a pair is seen, when it is the favourite and when it is not."""
    figure, ax = plt.subplots(figsize=(7, 3))
    seen = np.arange(visits + 1)
    less, more = (stats.binom.pmf(seen, visits, (1 + v * delta) / 2) for v in (-1, 1))
    ax.bar(seen, np.minimum(less, more), color="#CCCCCC", label="overlap")
    ax.plot(seen, more, "o-", color=COLOURS["setting 1"], label="it is the favourite")
    ax.plot(seen, less, "s--", color=NEUTRAL, label="its partner is")
    ax.set(xlabel=f"times the first class is the label, in {visits} examples", ylabel="probability")
    ax.set_xticks(seen[::2])
    ax.legend()
    return figure


def sandwich(cells: pd.DataFrame) -> Figure:
    """Draw setting 1 on problem H against k, between the columns ``lower`` and ``sharp``."""
    figure, ax = plt.subplots()
    ax.fill_between(cells.k, cells.lower.min() / 1.5, cells.lower, color="#EEEEEE", zorder=0)
    ax.plot(cells.k, cells.sharp, color=BOUNDS["sharp"][2], lw=1.2, label="upper bound")
    measured(ax, cells, "k", "setting 1", label="setting 1, measured")
    ax.plot(cells.k, cells.majority, color=NEUTRAL, ls="dotted", label="majority vote, exact")
    ax.plot(cells.k, cells.lower, color=NEUTRAL, ls="dashed", label="lower bound, for any method")
    ax.set(ylabel="excess risk", ylim=(cells.lower.min() / 1.5, None))
    ax.legend()
    return figure


def geometries(cells: pd.DataFrame, bound: str) -> Figure:
    """Draw the two potentials on the l1/l2 ball against k, each with its column `bound`."""
    figure, ax = plt.subplots()
    for setting, label in POTENTIAL.items():
        part = cells[cells.setting == setting]
        measured(ax, part, "k", setting, label=label)
        ax.plot(
            part.k, part[bound], color=COLOURS[setting], ls="dashed", label=f"its {bound} bound"
        )
    ax.set(ylabel="excess risk", yscale="linear", ylim=(0, None))
    figure.legend(loc="outside lower center", ncols=2)
    return figure
