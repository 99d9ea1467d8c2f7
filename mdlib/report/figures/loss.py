"""Pictures of the hinge loss, and of a model of the digits."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from numpy.typing import NDArray

from mdlib.loss import hinge
from mdlib.report.lab import style

CLASS_COLOURS = ["#0072B2", "#D55E00", "#009E73"]


def hinge_and_error() -> Figure:
    """Draw the hinge and the error as functions of an example's margin."""
    figure, axes = plt.subplots(figsize=(6, 3))
    margins = np.linspace(-1, 2, 301)
    losses = hinge(np.array([[1.0], [0.0]]), margins[:, None], np.zeros(len(margins), int))
    axes.plot(margins, losses, color=CLASS_COLOURS[0], linewidth=2.5, label="hinge loss")
    axes.plot([-1, 0, 0, 2], [1, 1, 0, 0], "--", color=style.NEUTRAL, label="error")
    axes.set_xticks([-1, 0, 1, 2], ["−ρ", "0", "ρ", "2ρ"])
    axes.set(xlabel="margin of the example", ylabel="loss", yticks=[0, 1, 2])
    axes.legend()
    return figure


def one_step(before: NDArray, after: NDArray, x: NDArray, y: int, rho: float) -> Figure:
    """Draw two models of shape (3, 2) with their decision regions, and the example between them."""
    figure, panels = plt.subplots(1, 2, figsize=(7, 3.8), sharey=True)
    side = np.linspace(-1.4, 1.4, 500)
    points = np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2)
    for axes, w, when in zip(panels, (before, after), ("before", "after"), strict=True):
        winner = (points @ w.T).argmax(axis=1)
        opacity = np.where(hinge(w, points, winner, rho) > 0, 0.08, 0.3)
        picture = ListedColormap(CLASS_COLOURS)(winner)
        picture[:, 3] = opacity
        axes.imshow(picture.reshape(500, 500, 4), origin="lower", extent=(-1.4, 1.4, -1.4, 1.4))
        for i, (row, colour) in enumerate(zip(w, CLASS_COLOURS, strict=True)):
            axes.arrow(0, 0, *row, color=colour, width=0.015, length_includes_head=True)
            axes.text(*row * (1 + 0.18 / np.linalg.norm(row)), f"$w_{i}$", ha="center", va="center")
        axes.plot(*x, "o", color=CLASS_COLOURS[y], markeredgecolor="black", markersize=9)
        axes.annotate("$x$", (x[0], x[1]), xytext=(7, 3), textcoords="offset points")
        loss = hinge(w, x[None], np.array([y]), rho)[0]
        axes.set(title=f"{when}: loss {loss:.2f}", xlabel="feature 1")
        axes.set(xticks=[-1, 0, 1], yticks=[-1, 0, 1])
        axes.grid(False)
    panels[0].set_ylabel("feature 2")
    return figure


def digits(X: NDArray, y: NDArray, w: NDArray) -> Figure:
    """Draw one image of each digit above that digit's row of `w`, of shape (10, 64)."""
    figure, panels = plt.subplots(2, 10, figsize=(7, 1.9))
    limit = np.abs(w).max()
    for digit, (top, bottom) in enumerate(panels.T):
        top.imshow(X[y == digit][0].reshape(8, 8), cmap="Greys")
        bottom.imshow(w[digit].reshape(8, 8), cmap="RdBu_r", vmin=-limit, vmax=limit)
        top.set(title=str(digit), xticks=[], yticks=[])
        bottom.set(xticks=[], yticks=[])
    panels[0, 0].set_ylabel("image")
    panels[1, 0].set_ylabel("weights")
    return figure


def training(curve: pd.DataFrame) -> Figure:
    """Draw every column of `curve` against its index, the number of steps."""
    figure, axes = plt.subplots(figsize=(6.5, 3.5))
    for name in curve:
        colour = CLASS_COLOURS[0] if "hinge" in name else style.NEUTRAL
        axes.plot(curve[name], "o-" if "training" in name else "s--", color=colour, label=name)
    axes.set(xscale="log", ylim=(0, None), xlabel="steps n", ylabel="mean over the examples")
    axes.legend()
    return figure
