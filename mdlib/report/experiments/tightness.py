"""The best possible excess risk on problem H, and a loss whose gradients are dense."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from mdlib.descent import mirror_descent
from mdlib.report.experiments.rates import hard_delta
from mdlib.report.lab.sweep import Job
from mdlib.setups import SETTINGS, Setup

# The dense loss has no ties, so its runs repeat up to rounding.
DENSE_TOLERANCE = {"excess": (1e-9, 1e-6)}


def lower_bound(k: int, n: int) -> float:
    """Return the proved lower bound on problem H, for at least ``k // 2`` examples."""
    return 0.241 * math.sqrt(k // 2 / n)


def majority_excess(k: int, n: int) -> float:
    """Return the expected excess risk on problem H of a vote in each pair, ties by a coin."""
    delta, visits = hard_delta(k, n), np.arange(n + 1)
    wins = stats.binom(visits, (1 + delta) / 2)
    wrong = wins.cdf(visits / 2) - wins.pmf(visits / 2) / 2
    return 2 * delta * float(stats.binom.pmf(visits, n, 1 / (k // 2)) @ wrong)


def dense_theory(setting: str, k: int, n: int) -> tuple[float, float]:
    """Return the general theorem's best step and its bound, for the loss ``k - <s, w>``."""
    setup = Setup(*SETTINGS[setting], k)
    norm, G2 = ("frobenius", k) if setup.potential == "euclidean" else ("l1l2", 1)
    alpha = math.sqrt(2 * setup.sigma(norm) * setup.omega2 / (G2 * n))
    return alpha, 2 * setup.omega2 / (alpha * n)


def dense_tier(job: Job) -> str:
    """Return the cheapest profile that recomputes a job of `dense_excess`."""
    return "quick" if job["seed"] == 2 else "default" if job["seed"] % 2 == 0 else "full"


def dense_excess(setting: str, k: int, n: int, factor: float, seed: int) -> Job:
    """Return the exact excess risk on the dense loss, at `factor` times the theorem's step."""
    chance = np.r_[0.75, np.full(k - 1, 0.5)]
    signs = np.where(np.random.default_rng([seed, k, n]).random((n, k)) < chance, 1.0, -1.0)

    def gradient(w: NDArray, s: NDArray) -> NDArray:
        return -s[:, None]

    alpha = factor * dense_theory(setting, k, n)[0]
    average, _ = mirror_descent(Setup(*SETTINGS[setting], k), gradient, signs, alpha, d=1)
    return {"excess": (1 - average[0, 0]) / 2}
