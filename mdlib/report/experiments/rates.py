"""Excess risk of the four setups on the problems with an exact optimum."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from mdlib import bounds
from mdlib.classifier import MirrorDescentClassifier
from mdlib.data.problems import Problem, problem_a, problem_b, problem_h
from mdlib.report.lab.sweep import Job
from mdlib.setups import SETTINGS, Setup

#: Each setting, with a problem on its domain.
CASES = (
    ("setting 1", "A"),
    ("setting 1", "H"),
    ("setting 2", "B"),
    ("control", "B"),
    ("setting 3", "A"),
)
#: The columns that the seeds of one measurement share.
CELL = ["setting", "problem", "k", "n", "rho"]
#: With fewer steps for each class, the excess risk has not left its value at zero far behind.
STEPS_PER_CLASS = 30
# Exact ties can break differently on another processor, which moves the shortest runs by about 3%.
TOLERANCE = {"excess": (1e-6, 0.07)}


def hard_delta(k: int, n: int) -> float:
    """Return the advantage of the favourites that makes problem H hard for n examples."""
    return min(1.0, math.sqrt(k // 2 / n)) / 2


def train(task: Problem, setting: str, n: int, rng: np.random.Generator) -> np.ndarray:
    """Return the average iterate, of shape (k, d), of n sharp steps on independent examples."""
    potential, domain = SETTINGS[setting]
    model = MirrorDescentClassifier(
        potential=potential,
        domain=domain,
        radius=1.0,
        margin=task.rho,
        step=bounds.sharp_step(Setup(potential, domain, task.k), n, task.rho),
        average="uniform",
        fit_intercept=False,
    )
    return model.partial_fit(*task.sample(n, rng), classes=np.arange(task.k)).coef_


def excess_risk(setting: str, problem: str, k: int, n: int, rho: float, seed: int) -> Job:
    """Return the exact excess risk of one run of `setting` on `problem` ("A", "B" or "H")."""
    rng = np.random.default_rng([seed, k, n])
    if problem == "H":
        task = problem_h(k, hard_delta(k, n), rng, rho)
    else:
        task = {"A": problem_a, "B": problem_b}[problem](k, rho)
    if task.domain != SETTINGS[setting][1]:
        raise ValueError(f"problem {problem} is not posed on the domain of {setting}")
    return {"excess": task.excess(train(task, setting, n, rng))}


def jobs(cells: list[tuple[int, int]], seeds: int, margin: float, cases: Any = CASES) -> list[Job]:
    """Return the jobs for pairs (k, n). Costly runs get at most 3 seeds.

    Problem H takes a margin of at most 1, which is where its lower bound is proved.
    """
    if seeds < 1:
        raise ValueError(f"seeds must be at least 1, not {seeds}")
    rho = {"A": margin, "B": margin, "H": min(margin, 1.0)}
    return [
        dict(setting=setting, problem=problem, k=k, n=n, rho=rho[problem], seed=seed)
        for setting, problem in cases
        for k, n in sorted(set(cells))
        for seed in range(seeds if _cheap(problem, k, n) else min(seeds, 3))
    ]


def _cheap(problem: str, k: int, n: int) -> bool:
    # A and H hold about k * k weights however short the run is, and B only k.
    return k <= 256 or (problem == "B" and n <= 4**6)


def tier(job: Job) -> str:
    """Return the cheapest profile that recomputes a job."""
    k, n, seed = job["k"], job["n"], job["seed"]
    if seed == 0 and k <= 256 and n <= 4**7:
        return "quick"
    return "default" if seed < (3 if k <= 1024 else 1) else "full"


def average(runs: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Return for each group the mean excess, its standard error and a 95% Student interval."""
    cells = runs.groupby(by, sort=False).excess.agg(excess="mean", error="sem", seeds="size")
    half = stats.t.ppf(0.975, cells.seeds - 1) * cells.error
    return cells.assign(low=cells.excess - half, high=cells.excess + half).reset_index()


def summarise(runs: pd.DataFrame) -> pd.DataFrame:
    """Average over seeds, and add the bounds ``poster``, ``general`` and ``sharp``."""
    cells = average(runs, CELL)
    arguments = [(Setup(*SETTINGS[c.setting], c.k), c.n, c.rho) for c in cells.itertuples()]
    cells["poster"] = [bounds.poster_bound(*each) for each in arguments]
    cells["general"] = [bounds.general_bound(*each) for each in arguments]
    cells["sharp"] = [bounds.sharp_bound(*each) for each in arguments]
    return cells.assign(ratio=cells.excess / cells.sharp)


def allowance(cells: pd.DataFrame) -> pd.Series:
    """Return by how much a mean overshoots its expectation once in 1,000 times.

    A single seed says nothing about the spread, so its allowance is infinite.
    """
    return (stats.t.ppf(0.999, cells.seeds - 1) * cells.error).fillna(np.inf)


def settled(cells: pd.DataFrame) -> pd.DataFrame:
    """Return the cells with enough steps for each class to show the rate."""
    return cells[cells.n >= STEPS_PER_CLASS * cells.k]


def slope(cells: pd.DataFrame, x: str, y: str = "excess") -> tuple[float, float]:
    """Return the least-squares slope of log `y` on log `x`, and the half-width of a 95% interval.

    The interval carries the cells' independent sampling errors through the fit, with the degrees
    of freedom of the cell with the fewest seeds. It does not cover curvature.
    """
    if len(cells) < 2 or cells[y].min() <= 0:  # a small margin can be met exactly
        return math.nan, math.nan
    centred = np.log(cells[x]) - np.log(cells[x]).mean()
    weights = centred / (centred**2).sum()
    error = np.linalg.norm(weights * cells.error / cells.excess)
    return float(weights @ np.log(cells[y])), float(
        stats.t.ppf(0.975, cells.seeds.min() - 1) * error
    )


def fits(cells: pd.DataFrame, k: int, n: int) -> pd.DataFrame:
    """Return for each case its slopes in n at `k` and in k at `n`, and its ratios to the bound."""
    rows = {}
    for case, group in cells.groupby(["setting", "problem"], sort=False):
        part = settled(group)
        in_n, in_k = part[part.k == k], part[part.n == n]
        rows[case] = (
            *slope(in_n, "n"),
            *slope(in_k, "k"),
            slope(in_k, "k", "sharp")[0],
            part.ratio.min(),
            part.ratio.max(),
        )
    columns = ["in_n", "in_n_half", "in_k", "in_k_half", "bound_in_k", "least", "most"]
    return pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows), columns)
