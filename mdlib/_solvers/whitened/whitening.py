"""The default's geometry: coordinates in which the spread within a class is nearly round.

Euclidean steps on ``z = (x - centre) @ P`` are mirror steps on x for a quadratic potential.
"""

from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from numpy.typing import NDArray

from mdlib._solvers.auto import CONSTANT as CONSTANT
from mdlib._solvers.auto import spaced
from mdlib._solvers.compiled import compiled
from mdlib._solvers.threads import blocks, for_blocks

SAMPLE_ROWS = 16384
# Added to the covariance, relative to its mean eigenvalue: a floor, and a part for its noise.
RIDGE, RIDGE_PER_DIMENSION = 2.0, 10.0
#: Unit rows are stored as int16 multiples of 1 / UNIT: half the memory, and traffic, of float32.
UNIT = 32767


def dense_rows(X: Any, rows: NDArray) -> NDArray:
    """Return a dense copy of the given rows of an array or CSR matrix."""
    return X[rows].toarray() if sp.issparse(X) else X[rows]


def class_directions(Z: NDArray, labels: NDArray, weights: NDArray, k: int) -> NDArray:
    """Return each class's weighted mean at unit norm, or 0: shape (k, d), for Z of shape (m, d)."""
    sums = np.zeros((k, Z.shape[1]))
    _add_rows(sums, Z, labels, weights / weights.max())
    norms = np.linalg.norm(sums, axis=1, keepdims=True)
    return sums / np.where(norms > 0, norms, 1)


@compiled(vector=True)
def _add_rows(sums: NDArray, Z: NDArray, labels: NDArray, weights: NDArray) -> None:
    for i in range(len(Z)):
        total, weight = sums[labels[i]], weights[i]
        for j in range(Z.shape[1]):
            total[j] += weight * Z[i, j]


def estimate(
    X: Any, labels: NDArray, kept: NDArray, k: int, intercept: bool
) -> tuple[NDArray, NDArray]:
    """Estimate the change of coordinates from a sample of the rows.

    Parameters
    ----------
    X : ndarray or CSR matrix of shape (m, d)
    labels : ndarray of shape (m,)
        Class indices below `k`.
    kept : ndarray
        The numbers of the rows that count.
    k : int
    intercept : bool
        Without an intercept the centre has to be zero.

    Returns
    -------
    centre : ndarray of shape (d,)
    P : ndarray of shape (d, d)
        Scaled so that the new rows have a mean squared norm of 1.
    """
    d, sample = X.shape[1], _without_outliers(X, spaced(kept, SAMPLE_ROWS))
    # Wide data keeps tall blocks, because each one costs a pass over the d × d sum.
    parts = [sample[block] for block in blocks(len(sample), min(d, 512))]
    (low, high), sums = dense_rows(X, sample[[0, 0]]).astype(float), np.zeros((k, d))
    for rows in parts:
        _summarise(dense_rows(X, rows), labels[rows], low, high, sums)
    counts = np.bincount(labels[sample], minlength=k)
    means = sums / np.maximum(counts, 1)[:, None]
    centre = sums.sum(axis=0) / len(sample) if intercept else np.zeros(d)
    # Ranges remove the columns' units. Standard deviations would inflate rare features.
    span = high - low if intercept else np.maximum(high, 0) - np.minimum(low, 0)
    span[span == 0] = np.maximum(np.abs(high), span.max())[span == 0]
    span[span == 0] = 1
    # An indicator's range is a typical difference, and a measurement's is several. Where there
    # are many indicators, their noise would drown the measurements.
    some = dense_rows(X, spaced(sample, 256))
    indicators = ((some == low) | (some == high)).all(axis=0)
    if 2 * np.sum(indicators & (low < high)) > np.sum(low < high):
        span[indicators] *= 3

    within = np.zeros((d, d))
    for rows in parts:
        _subtract_means(part := dense_rows(X, rows), labels[rows], means, span)
        within += part.T @ part
    freedom = max(1, len(sample) - np.count_nonzero(counts))
    ridge = (RIDGE + RIDGE_PER_DIMENSION * d / freedom) * np.trace(within) / d
    ridge = max(ridge, 1e-9 * len(sample))
    within.flat[:: d + 1] += ridge
    inverse, _ = scipy.linalg.lapack.dtrtri(scipy.linalg.cholesky(within, overwrite_a=True))
    P = inverse / span[:, None]
    between = ((means - centre) @ P) ** 2
    spread = d - ridge * np.sum(inverse**2) + counts @ between.sum(axis=1)
    P /= np.sqrt(max(spread, 1e-9) / len(sample))
    return centre.astype(X.dtype), P.astype(X.dtype)


@compiled(vector=True, leaf=True)
def _summarise(X: NDArray, labels: NDArray, low: NDArray, high: NDArray, sums: NDArray) -> None:
    for i in range(len(X)):
        total = sums[labels[i]]
        for j in range(X.shape[1]):
            low[j], high[j] = min(low[j], X[i, j]), max(high[j], X[i, j])
            total[j] += X[i, j]


@compiled(leaf=True)
def _subtract_means(X: NDArray, labels: NDArray, means: NDArray, span: NDArray) -> None:
    for i in range(len(X)):
        mean = means[labels[i]]
        for j in range(X.shape[1]):
            X[i, j] = (X[i, j] - mean[j]) / span[j]


def _without_outliers(X: Any, sample: NDArray) -> NDArray:
    """Drop rows with a wild cell, such as -9999, which would set a column's centre and range."""
    sizes = np.sort(np.abs(dense_rows(X, spaced(sample, 1024))), axis=0)
    non_zeros = np.count_nonzero(sizes, axis=0)
    # A column's usual size is that of its largest value, once the top 5% of non-zeros are gone.
    usual = sizes[len(sizes) - 1 - non_zeros // 20, np.arange(X.shape[1])].astype(float)
    limit = np.where(non_zeros >= 20, 10 * usual, np.inf)
    parts = blocks(len(sample), X.shape[1])
    tame = np.concatenate([(abs(dense_rows(X, sample[b])) <= limit).all(axis=1) for b in parts])
    return sample[tame] if tame.mean() > 0.5 else sample


def transform(
    X: Any, kept: NDArray, places: NDArray, centre: NDArray, P: NDArray, constant: float
) -> NDArray:
    """Return the `kept` rows in the new coordinates, with the constant feature and unit norm.

    Returns
    -------
    ndarray of shape (len(kept), d + 1), int16
        In multiples of ``1 / UNIT``. Row ``kept[i]`` of X is row ``places[i]`` here.
    """
    Z = np.empty((len(kept), len(P) + 1), np.int16)

    def work(block: slice) -> None:
        part = dense_rows(X, kept[block])
        part -= centre
        _store(Z, places[block], part @ P, constant)

    for_blocks(work, len(kept), max(len(P), 1024))  # narrow blocks then stay in the cache
    return Z


@compiled(vector=True)
def _store(Z: NDArray, places: NDArray, rows: NDArray, constant: float) -> None:
    for at in range(len(rows)):
        x, z, squares = rows[at], Z[places[at]], constant**2
        for j in range(len(x)):
            squares += np.float64(x[j]) ** 2
        factor = rows.dtype.type(UNIT / max(np.sqrt(squares), 1e-20))
        for j in range(len(x)):
            z[j] = np.int32(np.rint(x[j] * factor))
        z[-1] = np.rint(constant * factor)
