"""The picture and the tables of the chapter on fitted potentials."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.linalg import sqrtm

from mdlib.report.experiments.other_data import KINDS

DEVICES = ("potential", "average", "start", "rivals")
DESCRIPTIONS = {
    "Euclidean, last iterate": ("Euclidean", "none", "zero", "all"),
    "Euclidean, uniform average": ("Euclidean", "uniform", "zero", "all"),
    "Euclidean": ("Euclidean", "late", "zero", "all"),
    "adaptive": ("AdaGrad", "late", "zero", "all"),
    "whitened, from zero": ("whitened", "late", "zero", "all"),
    "whitened": ("whitened", "late", "means", "all"),
    "default, no rests": ("whitened", "late", "means", "cached"),
    "default": ("whitened", "late", "means", "cached, with rests"),
}


def whitening_picture() -> Figure:
    """Draw three thin synthetic classes before and after whitening."""
    rng, y = np.random.default_rng(0), np.arange(600) % 3
    along, across = np.array([1, 1]) / 2**0.5, np.array([-1, 1]) / 2**0.5
    X = np.outer(rng.normal(0, 1, len(y)), along)
    X += np.outer(0.7 * (y - 1) + rng.normal(0, 0.13, len(y)), across)
    P = np.linalg.inv(sqrtm(np.mean([np.cov(X[y == label].T) for label in range(3)], axis=0)))
    figure, panels = plt.subplots(1, 2, figsize=(7, 3.5))
    views = [(X, "as given", "x"), (X @ P, "whitened", "z")]
    for axes, (points, title, symbol) in zip(panels, views, strict=True):
        for label, (shade, marker) in enumerate(zip(["0.1", "0.65", "0.4"], "os^", strict=True)):
            axes.scatter(*points[y == label].T, 9, shade, marker=marker, label=f"class {label}")
        edge = 1.05 * np.abs(points).max()
        axes.set(title=title, xlabel=f"${symbol}_1$", ylabel=f"${symbol}_2$", aspect="equal")
        axes.set(xlim=(-edge, edge), ylim=(-edge, edge))
    panels[0].legend(loc="upper left")
    return figure


def variants_table(variants: pd.DataFrame) -> pd.DataFrame:
    """Format the runs that add one device at a time, which are indexed by method."""
    return pd.DataFrame(
        dict(zip(DEVICES, DESCRIPTIONS[method], strict=True))
        | {"test error": f"{run.error:.1%}", "CPU seconds": f"{run.seconds:.2f}"}
        for method, run in variants.iterrows()
    )


def against_best(others: pd.DataFrame) -> pd.DataFrame:
    """Return, for each data set, its size, the `default`'s mean error and LIBLINEAR's `best`."""
    ours = others[others["method"] == "default"].groupby("name", sort=False)
    theirs = others.dropna(subset="C").pivot_table(index="name", columns="C", values="error")
    sizes = ours[["m", "d", "k"]].first()
    return sizes.assign(
        default=ours["error"].mean(), best=theirs.min(axis=1), C=theirs.idxmin(axis=1)
    )


def others_table(comparison: pd.DataFrame) -> pd.DataFrame:
    """Format the result of `against_best`."""
    return pd.DataFrame(
        {
            "data": f"{row.Index} ({KINDS[row.Index]})",
            "m": f"{row.m:,}",
            "d": f"{row.d:,}",
            "k": row.k,
            "default": f"{row.default:.1%}",
            "LIBLINEAR": f"{row.best:.1%}",
            "at C": f"{row.C:g}",
        }
        for row in comparison.itertuples()
    )
