"""Bregman setups: a potential, a domain, and the mirror step that they define."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

#: The potentials ``c * sum_i |w_i|^p`` that have a name, as functions from k to c and p.
POTENTIALS: dict[str, Callable[[int], tuple[float, float]]] = {
    "euclidean": lambda k: (0.5, 2.0),
    "l1l2": lambda k: (2 * math.e * math.log(k), 1 + 1 / math.log(2 * k)),
}
DOMAINS = ("product", "l1l2", "l2l2", None)

#: The potential and the domain of the poster's three settings, and of the control that it lacks.
SETTINGS = {
    "setting 1": ("euclidean", "product"),
    "setting 2": ("l1l2", "l1l2"),
    "setting 3": ("l1l2", "product"),
    "control": ("euclidean", "l1l2"),
}


@dataclass(frozen=True)
class Potential:
    """A potential of your own, ``psi(w) = sum_i phi(|w_i|)``, from three functions of one number.

    Parameters
    ----------
    phi : callable
        Strictly convex on [0, inf), with value 0 and slope 0 at 0.
    slope : callable
        Its derivative.
    inverse : callable
        The inverse function of `slope`. The classifier compiles it with numba.
    entrywise : bool
        Sum over the absolute values of all k × d weights, and not over the norms of the k rows.
        Such a potential takes no domain.
    name : str
        What tables call it.
    """

    phi: Callable[[float], float]
    slope: Callable[[float], float]
    inverse: Callable[[float], float]
    entrywise: bool = False
    name: str = "own"

    def __post_init__(self) -> None:
        if abs(self.phi(0.0)) + abs(self.slope(0.0)) + abs(self.inverse(0.0)) > 1e-12:
            raise ValueError("a potential's phi, slope and inverse must all be 0 at 0")
        for r in (0.013, 0.37, 0.91):
            rise = (self.phi(r * (1 + 1e-4)) - self.phi(r * (1 - 1e-4))) / (2e-4 * r)
            if not (rise > 0 and math.isclose(self.slope(r), rise, rel_tol=1e-3)):
                raise ValueError(f"slope is not the positive derivative of phi, at {r}")
            if not math.isclose(self.inverse(self.slope(r)), r, rel_tol=1e-6):
                raise ValueError(f"inverse does not undo slope, at {r}")


@dataclass(frozen=True)
class Setup:
    """A potential ``psi(w) = sum_i phi(|w_i|)`` on a domain of arrays of shape (k, d).

    Parameters
    ----------
    potential : {"euclidean", "l1l2"} or Potential
        The two names are ``phi(r) = c r^p``, with ``c = 1/2, p = 2`` and with
        ``c = 2e ln k, p = 1 + 1 / ln 2k``.
    domain : {"product", "l1l2", "l2l2", None}
        Every row norm is at most `radius`, the sum of the row norms is, the Frobenius norm is, or
        there is no limit. ``"l2l2"`` takes only the Euclidean potential.
    k : int
        The number of classes.
    radius : float
        The radius R of the domain.
    """

    potential: str | Potential
    domain: str | None
    k: int
    radius: float = 1.0

    def __post_init__(self) -> None:
        if isinstance(self.potential, Potential):
            if self.potential.entrywise and self.domain is not None:
                raise ValueError("an entrywise potential has no projection: set domain=None")
        elif self.potential not in (names := tuple(POTENTIALS)):
            raise ValueError(f"potential must be one of {names}, not {self.potential!r}")
        if self.domain not in DOMAINS:
            raise ValueError(f"domain must be one of {DOMAINS}, not {self.domain!r}")
        if self.domain == "l2l2" and self.potential != "euclidean":
            raise ValueError("the domain 'l2l2' has a step only for potential='euclidean'")
        if self.k < 2:
            raise ValueError(f"a setup needs at least 2 classes, not k={self.k}")
        if not 0 < self.radius < math.inf:
            raise ValueError(f"radius must be positive and finite, not {self.radius!r}")

    @property
    def p(self) -> float:
        """The exponent of the potential."""
        return self._constants()[1]

    @property
    def c(self) -> float:
        """The coefficient of the potential."""
        return self._constants()[0]

    def _constants(self) -> tuple[float, float]:
        if isinstance(self.potential, Potential):
            raise AttributeError("only a named potential has the constants c and p")
        return POTENTIALS[self.potential](self.k)

    def _phi(self, r: Any) -> Any:
        own = self.potential
        return _each(own.phi, r) if isinstance(own, Potential) else self.c * r**self.p

    def _slope(self, r: Any) -> Any:
        if isinstance(self.potential, Potential):
            return _each(self.potential.slope, r)
        return self.c * self.p * r ** (self.p - 1)

    def _curvature(self, r: Any) -> Any:
        if isinstance(self.potential, Potential):
            return (self._slope(r) - self._slope(r * (1 - 1e-6))) / (1e-6 * r)
        return self.c * self.p * (self.p - 1) * r ** (self.p - 2)

    def _norms(self, w: NDArray) -> NDArray:
        if isinstance(self.potential, Potential) and self.potential.entrywise:
            return np.abs(w)
        return np.linalg.norm(w, axis=1, keepdims=True)

    @property
    def omega2(self) -> float:
        """The largest divergence from zero to a point of the domain."""
        if self.domain is None:
            return math.inf
        return float(self._phi(self.radius)) * (self.k if self.domain == "product" else 1)

    def sigma(self, norm: str) -> float:
        """Return the modulus of strong convexity of the potential on the domain.

        For a `Potential` it is estimated on a grid of lengths.

        Parameters
        ----------
        norm : {"frobenius", "l1l2"}
            The norm that the modulus refers to.

        Returns
        -------
        float
        """
        if norm not in ("frobenius", "l1l2"):
            raise ValueError(f"norm must be 'frobenius' or 'l1l2', not {norm!r}")
        radius = math.inf if self.domain is None else self.radius
        if isinstance(self.potential, Potential):
            if self.domain is None:
                return 0.0  # no grid can show more
            one_row = float(self._curvature(radius * np.geomspace(1e-6, 1, 500)).min())
            return one_row if norm == "frobenius" else one_row / self.k
        if norm == "frobenius":
            return self._curvature(radius)
        return self._curvature(radius) * self.k ** (1 - self.p if self.domain == "l1l2" else -1)

    def psi(self, w: NDArray) -> float:
        """Return the potential at `w`, an array of shape (k, d)."""
        return float(np.sum(self._phi(self._norms(w))))

    def mirror(self, w: NDArray) -> NDArray:
        """Return the gradient of the potential at `w`. Both have shape (k, d)."""
        norms = self._norms(w)
        return _with_norms(w, norms, self._slope(norms))

    def divergence(self, v: NDArray, w: NDArray) -> float:
        """Return the Bregman divergence of `v` from `w`, both of shape (k, d)."""
        return self.psi(v) - self.psi(w) - float(np.sum(self.mirror(w) * (v - w)))

    def step(self, w: NDArray, g: NDArray, alpha: float) -> NDArray:
        """Return the point v of the domain that minimises ``alpha <g, v> + divergence(v, w)``.

        Parameters
        ----------
        w, g : ndarray of shape (k, d)
            The current point and a subgradient.
        alpha : float
            The step size.

        Returns
        -------
        ndarray of shape (k, d)
        """
        theta = self.mirror(w) - alpha * g
        norms = self._norms(theta)
        if isinstance(self.potential, Potential):
            return _with_norms(theta, norms, self._lengths(self.potential, norms))
        t, power = norms / (self.c * self.p), 1 / (self.p - 1)
        if self.domain == "product":
            t = np.minimum(t, self.radius ** (self.p - 1))
        elif self.domain == "l1l2":
            t = _shrink(t, power, self.radius)
        elif self.domain == "l2l2":
            t = t / max(1.0, np.linalg.norm(t) / self.radius)
        return _with_norms(theta, norms, t**power)

    def _lengths(self, own: Potential, t: NDArray) -> NDArray:
        """Return the norms of the step's rows, whose dual points have the norms `t`."""

        def lowered(lam: float) -> NDArray:
            return _each(own.inverse, np.maximum(t - lam, 0))

        if self.domain == "product":
            return _each(own.inverse, np.minimum(t, own.slope(self.radius)))
        lam = 0.0 if self.domain is None else max(0.0, t.max() - own.slope(self.radius))
        if self.domain == "l1l2" and lowered(lam).sum() > self.radius:
            lam = brentq(lambda x: lowered(x).sum() - self.radius, lam, t.max(), xtol=1e-300)
        return lowered(lam)


def _each(function: Callable[[float], float], values: Any) -> NDArray:
    return np.vectorize(function, otypes=[float])(values)


def _with_norms(rows: NDArray, old: NDArray, new: NDArray) -> NDArray:
    return rows / np.where(old > 0, old, 1) * new


def _shrink(t: NDArray, power: float, radius: float) -> NDArray:
    """Return (t - λ)₊ for the least λ ≥ 0 at which its powers sum to at most `radius`."""
    # No row may exceed the radius alone. Starting there keeps the powers from overflowing.
    longest = radius ** (1 / power)
    if t.max() > longest:
        t = np.maximum(t - t.max() + longest, 0)
    # The sum is convex and decreasing in λ, so Newton's method never overshoots.
    while (excess := np.sum(t**power) - radius) > 1e-14 * radius:
        t = np.maximum(t - excess / (power * np.sum(t[t > 0] ** (power - 1))), 0)
    return t
