"""Pictures of divergences, norms and the mirror step, for two classes and one feature."""

from dataclasses import dataclass
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from bokeh.layouts import column
from bokeh.models import ColumnDataSource, CustomJS, Range1d
from bokeh.models.widgets.sliders import Slider
from bokeh.plotting import figure as bokeh_figure
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from mdlib.report.lab.style import COLOURS, NEUTRAL
from mdlib.setups import SETTINGS, Setup

BLUE, RED, FILL = COLOURS["setting 1"], COLOURS["setting 2"], "#EBEBEB"
START, GRADIENT = np.array([[0.45], [0.05]]), np.array([[-0.25], [-0.5]])
ALPHAS = np.linspace(0, 3, 31)
ANGLES = np.linspace(0, 2 * np.pi, 121)
CIRCLE = np.array([np.cos(ANGLES), np.sin(ANGLES)])
DIAMOND = CIRCLE / np.abs(CIRCLE).sum(axis=0)
SQUARE = CIRCLE / np.abs(CIRCLE).max(axis=0)
X_RANGE, Y_RANGE = (-0.35, 1.15), (-0.4, 1.1)


@dataclass(frozen=True)
class _Power(Setup):
    """The potential sum |w_i|^p / p for any exponent, so that pictures use the library's step."""

    exponent: float = 2.0

    @property
    def p(self) -> float:
        return self.exponent

    @property
    def c(self) -> float:
        return 1 / self.exponent


def _power(p: float, domain: str | None = "l1l2") -> _Power:
    return _Power("l1l2", domain, 2, exponent=p)


def _path(p: float) -> NDArray:
    """Return the step from START for each of ALPHAS, with shape (2, len(ALPHAS))."""
    return np.hstack([_power(p).step(START, GRADIENT, alpha) for alpha in ALPHAS])


def _bregman_circle(p: float, through: NDArray) -> NDArray:
    """Return the points as divergent from START as `through`, by bisection along rays."""
    slope = _power(p).mirror(START)

    def height(v: NDArray) -> NDArray:
        return np.sum(np.abs(v) ** p / p - slope * v, axis=0)

    level, radii = height(through.reshape(2, 1)), np.zeros(len(ANGLES))
    for jump in 2.0 ** np.arange(3, -15, -1):
        radii += jump * (height(START + (radii + jump) * CIRCLE) < level)
    return START + radii * CIRCLE


def _plane(ax: Axes, title: str, symbol: str = "w") -> None:
    ax.set(aspect="equal", title=title, xlabel=f"${symbol}_1$", ylabel=f"${symbol}_2$")
    ax.grid(False)


def _mark(ax: Axes, point: Any, text: str, offset: tuple[int, int], colour: str = "black") -> None:
    ax.plot(*np.ravel(point), "o", color=colour, zorder=5)
    ax.annotate(text, tuple(np.ravel(point)), offset, textcoords="offset points", color=colour)


def _arrow(ax: Axes, tail: Any, head: Any, colour: str = "black") -> None:
    style = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 2, "lw": 1.3}
    ax.annotate("", tuple(np.ravel(head)), tuple(np.ravel(tail)), arrowprops=style)


def divergences(p: float) -> Figure:
    """Draw the divergence as the gap above a tangent, for exponents 2 and `p`."""
    figure, axes = plt.subplots(1, 2, figsize=(7, 3.1), sharey=True)
    u = np.linspace(-0.4, 1.3, 341)
    for ax, power, colour in zip(axes, (2, p), (BLUE, RED), strict=True):
        ax.plot(u, np.abs(u) ** power / power, color=colour)
        for w in (0.0, 0.7):
            span = w + np.array([-0.3, 0, 0.5])
            tangent = w**power / power + w ** (power - 1) * (span - w)
            top = span[-1] ** power / power
            ax.plot(span, tangent, "--", color=NEUTRAL, lw=1)
            ax.plot([span[-1]] * 2, [tangent[-1], top], color="black", lw=2.5)
            ax.text(span[-1] + 0.04, tangent[-1], f"{top - tangent[-1]:.3f}")
            _mark(ax, (w, tangent[1]), "$w$", (-10, 8))
        ax.set(title=f"$p = {power:g}$", xlabel="$v$", xlim=(-0.4, 1.55))
    axes[0].set_ylabel(r"$\psi(v) = |v|^p / p$")
    return figure


def dual_norms() -> Figure:
    """Draw the dual norm as the furthest reach of the unit ball along a vector."""
    figure, axes = plt.subplots(1, 2, figsize=(7, 3.5))
    g = np.array([0.8, 0.6])
    balls = [("Euclidean ball", CIRCLE, BLUE), (r"$\ell_1$ ball", DIAMOND, RED)]
    for ax, (name, ball, colour) in zip(axes, balls, strict=True):
        best = ball[:, np.argmax(g @ ball)]
        ax.fill(*ball, facecolor=FILL, edgecolor=colour, lw=1.5)
        ax.axline(tuple(best), slope=-g[0] / g[1], color=NEUTRAL, ls="--", lw=1)
        _arrow(ax, (0, 0), g)
        ax.text(0.15, 0.3, "$g$")
        _mark(ax, best, "$h$", (6, 4), colour)
        _plane(ax, rf"{name}: $\|g\|_* = {g @ best:.1f}$", "h")
        ax.set(xlim=(-1.3, 1.5), ylim=(-1.3, 1.5))
    return figure


def mirror_map(p: float, alpha: float) -> Figure:
    """Draw one step among the weights and among their images under the mirror map."""
    figure, (primal, dual) = plt.subplots(1, 2, figsize=(7, 3.6))
    setup = _power(p)
    theta = setup.mirror(START) - alpha * GRADIENT
    free, after = (_power(p, domain).step(START, GRADIENT, alpha) for domain in (None, "l1l2"))

    def mirror(points: NDArray) -> NDArray:
        return setup.mirror(points.reshape(-1, 1)).reshape(points.shape)

    for ax, image in ((primal, np.asarray), (dual, mirror)):
        ax.fill(*image(DIAMOND), facecolor=FILL, edgecolor=NEUTRAL)
        for line in image(np.linspace(-1.4, 1.4, 15)):
            ax.axhline(line, color="#CFCFCF", lw=0.5)
            ax.axvline(line, color="#CFCFCF", lw=0.5)
        ax.set(xlim=(-0.15, 1.3), ylim=(-0.15, 1.3))
    _plane(primal, "Weights")
    _mark(primal, START, "$w$", (-13, 3))
    _mark(primal, free, r"$\tilde w$", (5, 4), BLUE)
    _mark(primal, after, "$w^+$", (-24, -14), RED)
    _arrow(primal, free, after, RED)
    _plane(dual, r"Their images under $\nabla\psi$", r"\theta")
    _mark(dual, mirror(START), r"$\nabla\psi(w)$", (-42, -6))
    _mark(dual, theta, r"$\theta$", (5, 4), BLUE)
    _arrow(dual, mirror(START), theta, BLUE)
    dual.annotate(r"$-\alpha g$", (mirror(START) + theta).ravel() / 2 + (-0.22, 0), color=BLUE)
    return figure


def steps(exponents: tuple[float, ...], alpha: float) -> Figure:
    """Draw the still pictures of `step_explorer`, one for each exponent."""
    figure, axes = plt.subplots(1, len(exponents), figsize=(7, 3.1), sharey=True)
    for ax, p in zip(axes, exponents, strict=True):
        after = _power(p).step(START, GRADIENT, alpha)
        ax.fill(*DIAMOND, facecolor=FILL, edgecolor=NEUTRAL)
        ax.plot(*_bregman_circle(p, after), color=BLUE, label="as divergent from $w$ as $w^+$ is")
        ax.plot(*_path(p), ":", color=RED, label=r"$w^+$ as $\alpha$ grows")
        _mark(ax, START, "$w$", (-13, 0))
        _mark(ax, after, "$w^+$", (5, 4), RED)
        _plane(ax, f"$p = {p:g}$")
        ax.set(xlim=X_RANGE, ylim=Y_RANGE)
        ax.label_outer()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def step_explorer(alpha: float) -> Any:
    """Return a bokeh layout with sliders for p and the step size, which starts at `alpha`.

    Every position is computed here by the library's step. The page only looks it up.
    """
    exponents = np.linspace(1.1, 2, 10)
    paths = np.array([_path(p) for p in exponents], dtype=np.float32)
    circles = np.array(
        [[_bregman_circle(p, v) for v in path.T] for p, path in zip(exponents, paths, strict=True)],
        dtype=np.float32,
    )
    j = int(np.argmin(np.abs(ALPHAS - alpha)))
    path, circle, point = (
        ColumnDataSource({"x": x, "y": y})
        for x, y in (paths[-1], circles[-1, j], paths[-1, :, j : j + 1])
    )
    plot = bokeh_figure(
        x_range=Range1d(start=X_RANGE[0], end=X_RANGE[1]),
        y_range=Range1d(start=Y_RANGE[0], end=Y_RANGE[1]),
        # A square frame keeps circles round, and this one fits a phone.
        frame_width=255,
        frame_height=255,
        tools="",
        toolbar_location=None,
    )
    plot.xaxis.axis_label, plot.yaxis.axis_label = "w₁", "w₂"
    plot.patch(*DIAMOND, fill_color=FILL, line_color=NEUTRAL)
    plot.line("x", "y", source=circle, color=BLUE, line_width=2)
    plot.line("x", "y", source=path, color=RED, line_width=2, line_dash="dotted")
    plot.scatter(START[0], START[1], color="black", size=9, legend_label="w")
    plot.scatter("x", "y", source=point, color=RED, size=11, marker="square", legend_label="w⁺")

    p_slider, alpha_slider = (
        Slider(start=v[0], end=v[-1], step=0.1, value=now, title=title, sizing_mode="stretch_width")
        for v, now, title in ((exponents, 2, "exponent p"), (ALPHAS, ALPHAS[j], "step size α"))
    )
    look_up = CustomJS(
        args={"p": p_slider, "alpha": alpha_slider, "path": path, "circle": circle, "point": point}
        | {"paths": paths.ravel(), "circles": circles.ravel(), "m": len(ALPHAS), "r": len(ANGLES)},
        code="""
            const [i, j] = [p, alpha].map((s) => Math.round((s.value - s.start) / s.step));
            const curve = (all, index, size) => {
                const xy = Array.from(all).slice(2 * index * size, 2 * (index + 1) * size);
                return {x: xy.slice(0, size), y: xy.slice(size)};
            };
            path.data = curve(paths, i, m);
            circle.data = curve(circles, i * m + j, r);
            point.data = {x: [path.data.x[j]], y: [path.data.y[j]]};
        """,
    )
    for slider in (p_slider, alpha_slider):
        slider.js_on_change("value", look_up)
    return column(p_slider, alpha_slider, plot, sizing_mode="stretch_width", max_width=330)


def setups() -> Figure:
    """Draw the domain and the level curves of the potential in each of the four setups."""
    figure, axes = plt.subplots(2, 2, figsize=(7, 5.6), sharex=True, sharey=True)
    names = ("setting 1", "control", "setting 3", "setting 2")
    for ax, name in zip(axes.flat, names, strict=True):
        setup = Setup(*SETTINGS[name], 1000)
        domain = SQUARE if setup.domain == "product" else DIAMOND
        ax.fill(*domain, facecolor=FILL, edgecolor=NEUTRAL)
        level_curve = CIRCLE / np.linalg.norm(CIRCLE, setup.p, axis=0)
        reach = np.linalg.norm(domain, setup.p, axis=0).max()
        for share, width in ((1 / 3, 0.8), (2 / 3, 0.8), (1, 2)):
            ax.plot(*(share * reach * level_curve), color=COLOURS[name], lw=width)
        _plane(ax, name)
        ax.label_outer()
    return figure
