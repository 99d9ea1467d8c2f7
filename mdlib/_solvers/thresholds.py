"""First weights for a class that a threshold on a few numbers decides, such as "large amounts".

A sharp threshold needs weights far longer than the others. Steps do not get there, since a row
near it is fitted sooner through its other columns. Nor can the number be scaled up: to every other
class it is noise. So that one class starts at the log of the odds that those numbers give it.
"""

import warnings

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression

from mdlib._solvers import auto, rows
from mdlib._solvers.columns import FULL, LEAST_ROWS, WILD
from mdlib._solvers.interface import Task
from mdlib._solvers.whitened.whitening import SAMPLE_ROWS, dense_rows

#: So many rows are searched for a class whose mean rank in a column is off by so many deviations.
SEARCHED_ROWS, CLEAR = 512, 7.0
#: The most classes, and the most columns for each. More would make it a classifier of its own.
MOST = 3
#: The inverse penalty on columns of spread 1. It is weak, so that a clean threshold is steep.
STEEPNESS = 100.0
#: A word that every text has varies with the other words, by less than this factor. No threshold
#: on it holds in a new text, where some of those are unknown.
WORD_RANGE = 10.0


def first_weights(task: Task, k: int) -> sp.csr_array:
    """Return weights of shape (d + 1, k). The last row holds the intercepts."""
    w = sp.dok_array((task.X.shape[1] + 1, k))
    searched = auto.spaced(task.kept, SEARCHED_ROWS)
    for c, columns in _candidates(task, searched):
        sample = np.union1d(searched, auto.spaced(task.kept, SAMPLE_ROWS))
        values = dense_rows(task.X[:, columns], sample).astype(float)
        w[[*columns, -1], c] = _log_odds(values, task.labels[sample] == c, task.weights[sample])
    return w.tocsr()


def _candidates(task: Task, searched: NDArray) -> list[tuple[int, NDArray]]:
    """Return the classes that a column sets apart from the usual one, with their best columns."""
    m = len(searched)
    classes, labels, counts = np.unique(
        task.labels[searched], return_inverse=True, return_counts=True
    )
    if counts.max() < LEAST_ROWS:
        return []
    numbers, values = _numbers(sp.csr_array(task.X[searched]), task.measured)
    if not len(numbers):
        return []
    ranks = rankdata(values, axis=0)
    means = sp.csr_array((1 / counts[labels], (labels, np.arange(m)))) @ ranks
    off = np.abs(means - np.median(means, axis=0)) * np.sqrt(counts)[:, None] / ranks.std(axis=0)
    # Each end of a column may have such a class. If others are off too, it is no noise to them.
    others = np.sort(off, axis=0)[: max(len(classes) - 2, len(classes) // 2 + 1)]
    off /= np.maximum(np.sqrt(np.mean(others**2, axis=0)), 1)
    return [(classes[c], numbers[_clear(off[c])]) for c in _clear(off.max(axis=1))]


def _numbers(X: sp.csr_array, measured: NDArray) -> tuple[NDArray, NDArray]:
    """Return which columns are common, and no constant, word or indicator, and their values."""
    X.eliminate_zeros()
    shares = np.bincount(X.indices, minlength=X.shape[1]) / X.shape[0]
    common = np.flatnonzero(shares >= auto.SPARSE_BELOW)
    values = X[:, common].toarray()
    low, high = values.min(axis=0), values.max(axis=0)
    is_share = (low == 0) & ~np.isin(common, measured)
    is_word = (high <= 1) & np.where(shares[common] < FULL, is_share, high < WORD_RANGE * low)
    is_number = (low < high) & ~is_word
    return common[is_number], values[:, is_number]


def _clear(off: NDArray) -> NDArray:
    return np.argsort(-off, kind="stable")[: min(MOST, np.count_nonzero(off >= CLEAR))]


def _log_odds(values: NDArray, is_own: NDArray, weights: NDArray) -> NDArray:
    """Return the slopes of the columns of `values`, and last the intercept."""
    low, centre, high = np.quantile(values, [WILD, 0.5, 1 - WILD], axis=0, method="nearest")
    values = values.clip(low, high) - centre
    spread = np.array([rows.typical(abs(column)) for column in values.T])  # a tail does not set it
    odds = LogisticRegression(C=STEEPNESS, solver="newton-cholesky")
    with warnings.catch_warnings(action="ignore"):  # a start need not have converged
        odds.fit(values / spread, is_own, weights / weights.mean())
    slopes = odds.coef_[0] / spread
    # The odds that its size alone gives it are left out, since no other class starts with them.
    prior = np.log(weights[is_own].sum() / weights[~is_own].sum())
    return np.r_[slopes, odds.intercept_[0] - prior - slopes @ centre]
