"""The bounds on ALOI: certified excess risk, and generalization on subsets of the data."""

import math
from typing import Any

import numpy as np
import pandas as pd

from mdlib.bounds import poster_bound, sharp_bound
from mdlib.loss import hinge
from mdlib.report.experiments.aloi import SMOOTHINGS, classifier, error
from mdlib.report.experiments.aloi_data import split, subset
from mdlib.report.lab.baselines import BASELINES
from mdlib.setups import SETTINGS, Setup

#: The setup whose shuffled passes bracket the least risk on each domain.
REFERENCE = {"product": "setting 1", "l1l2": "control"}
#: The margins that `generalize` tries on the product. On the ball they are divided by k.
MARGINS = (1e-3, 1e-2, 1e-1, 1.0)
#: The baselines that do better on the rows as published than on unit rows.
RAW_ROWS = ("multinomial naive Bayes", "linear regression")


def certify(domain: str, k: int, draw: int, passes: int) -> dict[str, float]:
    """Bracket the least training risk of k random classes, by one run of shuffled passes."""
    X, y, _, _ = subset(split("test", True), k, draw)
    n = passes * len(y)
    model = classifier(REFERENCE[domain], k, n, epochs=passes, random_state=draw).fit(X, y)
    lower, risk = model.risk_lower_bound_, hinge(model.coef_, X, y).mean()
    return {"n": n, "lower": lower, "risk": risk, "gap": risk - lower, "error": error(model, X, y)}


def descend(method: str, k: int, draw: int, n: int, seed: int) -> dict[str, float]:
    """Return the training risk on k random classes after n independent draws from their rows."""
    X, y, _, _ = subset(split("test", True), k, draw)
    model, rng = classifier(method, k, n), np.random.default_rng([draw, seed])
    for first in range(0, n, 2**15):
        piece = rng.integers(len(y), size=min(2**15, n - first))
        model.partial_fit(X[piece], y[piece], classes=np.arange(k))
    risk = hinge(model.coef_, X, y).mean()
    # On the ball every risk is nearly 1, so only the gain over w = 0 shows a change.
    return {"risk": risk, "gain": 1 - risk}


def bracket(runs: pd.DataFrame, certificates: pd.DataFrame) -> pd.DataFrame:
    """Add to each run the interval that holds its excess risk, and the bounds for its setup.

    Parameters
    ----------
    runs : DataFrame
        Rows of `descend`.
    certificates : DataFrame
        Rows of `certify`, for every domain, k and draw of the runs.

    Returns
    -------
    DataFrame
        The runs, with ``at_least`` and ``at_most``; the ``poster`` and ``sharp`` bounds; and
        ``trivial``, which bounds the excess of w = 0.
    """
    problem = ["domain", "k", "draw"]
    runs = runs.assign(domain=[SETTINGS[method][1] for method in runs["method"]])
    # Every model lies in its domain, so every risk bounds the least risk from above.
    models = pd.concat([runs, certificates]).groupby(problem)
    ends = models.agg(floor=("lower", "max"), ceiling=("risk", "min"))
    runs = runs.join(ends, on=problem)
    if runs["floor"].isna().any():
        raise ValueError("a run has no certificate for its domain, k and draw")
    cases = [(Setup(*SETTINGS[run.method], run.k), run.n) for run in runs.itertuples()]
    return runs.assign(
        at_least=runs["risk"] - runs["ceiling"],
        at_most=runs["risk"] - runs["floor"],
        trivial=1 - runs["floor"],
        poster=[poster_bound(*case) for case in cases],
        sharp=[sharp_bound(*case) for case in cases],
    )


def generalize(method: str, k: int, per_class: int, draw: int) -> dict[str, float]:
    """Train on a subset, choose one constant on the validation rows, and score on the test rows.

    Parameters
    ----------
    method : str
        A setting or a baseline.
    k, per_class, draw : int
        As for `subset`, except that a `per_class` of 0 keeps every row.

    Returns
    -------
    dict
        The rows a class, the constant chosen, the errors and their ``gap``.
    """
    unit_rows = method not in RAW_ROWS
    X, y, *validation = subset(split("validation", unit_rows), k, draw, per_class or None)
    _, _, *test = subset(split("test", unit_rows), k, draw)
    constants = SMOOTHINGS.get(method, MARGINS)
    models = [_candidate(method, constant, k, len(y), draw).fit(X, y) for constant in constants]
    chosen = int(np.argmin([error(model, *validation) for model in models]))
    training_error, test_error = error(models[chosen], X, y), error(models[chosen], *test)
    return {
        "examples": len(y) / k,
        "constant": constants[chosen],
        "training_error": training_error,
        "test_error": test_error,
        "gap": test_error - training_error,
    }


def _candidate(method: str, constant: float, k: int, m: int, seed: int) -> Any:
    if method in BASELINES:
        return BASELINES[method](constant)
    epochs = max(5, math.ceil(100 * k / m))
    margin, multiple = (constant / k, k**0.5) if SETTINGS[method][1] == "l1l2" else (constant, 1)
    return classifier(method, k, epochs * m, margin, multiple, epochs=epochs, random_state=seed)
