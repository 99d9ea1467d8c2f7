"""Fit the numbers of `probabilities` to the scores of rows that a model had not seen."""

import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, logsumexp

from mdlib._held_out import splits
from mdlib._held_out.probabilities import KNOTS, spans
from mdlib._solvers import rows, scoring
from mdlib._solvers.interface import Options, Task
from mdlib._solvers.training import Run

#: A run lacks one part in FOLDS, of at most MOST rows. Runs go on until ENOUGH were held out.
FOLDS, ENOUGH, MOST = 10, 3000, 10_000
#: A row's sorted scores are kept as the means of this many bands, of which the first hold one each.
BANDS = 32
#: The lift, the offset, the slopes and the bonus that leave a softmax as it is.
UNCHANGED = np.r_[0, 0, np.ones(len(KNOTS) - 1), 0]
#: The weight of the best class in the choice of the sharpness. It has a correction of its own.
BEST = 0.1
#: Repeated rows get numbers of their own if at least so many were held out.
FEWEST_REPEATS = 30
#: What is kept of a held-out row. `own` is the score of its class, or NaN if the model lacked it.
HELD = np.dtype(
    [
        ("bands", float, BANDS),
        ("classes", np.int32),
        ("own", float),
        ("right", bool),
        ("weight", float),
    ]
)


def cross_validate(
    options: Options,
    task: Task,
    weights: NDArray,
    k: int,
    passes: int | None,
    rng: np.random.RandomState,
) -> tuple[NDArray, NDArray]:
    """Train without some rows of the task, and return those as `HELD`, with these `weights`.

    A class's only row is held out like any other, and counts as an error: it stands for the new
    rows whose class the model has never seen.

    Returns
    -------
    new : ndarray
        Rare rows, of which the run had no copy.
    repeated : ndarray
        Rows of which it had one.
    """
    hold_out = splits.HoldOut(task, rng)
    order, new, repeated = hold_out.rare(hold_out.new), [np.empty(0, HELD)], [np.empty(0, HELD)]
    for fold in range(min(FOLDS, len(order), math.ceil(ENOUGH * FOLDS / max(len(order), 1)))):
        held = rng.permutation(order[fold::FOLDS])[:MOST]
        again = hold_out.repeats_beside(held)[fold::FOLDS][:ENOUGH]
        rest = hold_out.without(held, again)
        present = np.unique(task.labels[rest.kept])
        if len(present) < 2:
            continue
        classes = present if task.whole else np.arange(k)
        labels = _positions(classes, task.labels)
        rest = rest._replace(labels=np.maximum(labels, 0))
        run, rest = Run.begin(options, rest, len(classes))
        run.train(options, rest, passes)
        model = run.model()
        new.append(_score(task.X[held], labels[held], weights[held], *model))
        if len(again):
            repeated.append(_score(task.X[again], labels[again], weights[again], *model))
    new_rows, repeated_rows = np.concatenate(new), np.concatenate(repeated)
    if task.whole and np.isnan(new_rows["own"]).all():
        new_rows = new_rows[:0]
        if not len(repeated_rows):
            warnings.warn(
                "too few rows a class to hold any out, so the probabilities are not calibrated",
                stacklevel=4,
            )
    return new_rows, repeated_rows


def extend(
    earlier: NDArray | None,
    task: Task,
    weights: NDArray,
    w: Any,
    intercept: NDArray,
    places: NDArray,
    learned: NDArray,
) -> NDArray:
    """Return the latest held-out rows, with those of a chunk that the model is about to learn.

    The model's classes are at `places` among the task's. Only rows of the `learned` ones count.
    """
    held = task.kept[np.isin(task.labels[task.kept], learned)][-ENOUGH:]
    parts = [np.empty(0, HELD) if earlier is None else earlier]
    if len(held):
        labels = _positions(places, task.labels[held])
        parts.append(_score(task.X[held], labels, weights[held], w, intercept))
    return np.concatenate(parts)[-ENOUGH:]


def fit(held: NDArray, X: Any, w: Any, intercept: NDArray) -> NDArray:
    """Return the twelve numbers of `probabilities` for the `held` rows.

    Weak priors keep them finite where those rows are few or all right. Without any, the scores of
    X under the model give the scale.
    """
    if not len(held):
        some = X[:256]
        blind = _score(some, np.zeros(some.shape[0], int), np.ones(some.shape[0]), w, intercept)
        return np.r_[_guess(blind), UNCHANGED]
    weights = held["weight"] / held["weight"].max()
    weights *= weights.sum() / (weights @ weights)  # they sum to the effective number of rows
    sizes = {k: np.diff(_edges(k)) for k in np.unique(held["classes"])}
    counts, first = np.array([sizes[k] for k in held["classes"]]), held["bands"][:, 0]
    with np.errstate(divide="ignore"):
        log_counts = np.log(counts)
    behind, known, guess = held["bands"] - first[:, None], ~np.isnan(held["own"]), _guess(held)

    def log_loss(change: float) -> float:
        sharpness = guess * math.exp(change)
        others = logsumexp((sharpness * behind + log_counts)[:, 1:], axis=1)
        own = sharpness * (held["own"] - first)
        losses = BEST * (np.logaddexp(0, others) - own) + ~held["right"] * (others - own)
        return float(weights[known] @ losses[known] + BEST * change**2)

    found = minimize_scalar(log_loss, bounds=(-7, 5), method="bounded", options={"xatol": 1e-3})
    sharpness = guess * math.exp(found.x)
    odds = -logsumexp((sharpness * behind + log_counts)[:, 1:], axis=1)
    bonus = np.log1p(-sharpness * behind[:, 1])
    return np.r_[sharpness, _correction(odds, first, bonus, held["right"], weights, w.shape[1])]


def _correction(
    odds: NDArray, first: NDArray, bonus: NDArray, right: NDArray, weights: NDArray, k: int
) -> NDArray:
    """Return all numbers but the sharpness, by a logistic regression of being `right`."""
    centre, spread = first.mean(), first.std() + 1e-6 * np.abs(first).max() or 1.0
    features = np.c_[(first - centre) / spread, np.ones(len(odds)), spans(odds), bonus]
    bends = np.diff(np.eye(len(UNCHANGED))[2:-1], axis=0)
    prior = np.diag(np.where(UNCHANGED, 0.5, 2)) + 2 * bends.T @ bends

    def log_loss(numbers: NDArray) -> tuple[float, NDArray]:
        logits, change = features @ numbers, numbers - UNCHANGED
        value = weights @ (np.logaddexp(0, logits) - right * logits) + change @ prior @ change
        return value, (weights * (expit(logits) - right)) @ features + 2 * prior @ change

    # With two classes the odds stay a rising, odd function of the decision function.
    free = (None, None) if k > 2 else (0, 0)
    bounds = [free, free, *[(0.01, None)] * (len(KNOTS) - 1), (0, None)]
    lift, offset, *others = minimize(log_loss, UNCHANGED, jac=True, bounds=bounds).x
    return np.r_[lift / spread, offset - lift * centre / spread, others]


def _guess(held: NDArray) -> float:
    """Return a sharpness that gives a typical row odds of 9 to 1, were its other scores equal."""
    bands, k = held["bands"], held["classes"].max()
    return math.log(9 * (k - 1)) / rows.typical(bands[:, 0] - bands[:, min(k, BANDS) * 3 // 4])


def _score(X: Any, labels: NDArray, weights: NDArray, w: Any, intercept: NDArray) -> NDArray:
    """Return the rows as `HELD`. The label -1 is a class that the model lacks."""
    held, edges = np.zeros(len(labels), HELD), _edges(w.shape[1])
    held["classes"], held["weight"], used = w.shape[1], weights, min(w.shape[1], BANDS)

    def use(block: slice, scores: NDArray) -> None:
        part, y = held[block], labels[block]
        part["own"] = np.where(y >= 0, scores[np.arange(len(y)), y], np.nan)
        part["right"] = scores.argmax(axis=1) == y
        scores.sort(axis=1)
        sums = np.add.reduceat(scores[:, ::-1], edges[:used], axis=1, dtype=float)
        part["bands"][:, :used] = sums / np.diff(edges)[:used]

    scoring.visit(X, w, intercept, use)
    return held


def _edges(k: int) -> NDArray:
    """Return the rank at which each band begins, and then k. Bands beyond the k-th are empty."""
    widening = np.geomspace(1, max(k - BANDS + 1, 1), BANDS - 1).round().astype(int) - 1
    return np.minimum(np.arange(BANDS + 1) + np.r_[0, 0, widening], k)


def _positions(classes: NDArray, labels: NDArray) -> NDArray:
    """Return the position of each label in the sorted `classes`, or -1."""
    return np.where(np.isin(labels, classes), np.searchsorted(classes, labels), -1)
