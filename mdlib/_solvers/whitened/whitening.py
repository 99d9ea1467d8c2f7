"""The default's geometry: coordinates in which the spread within a class is nearly round.

Euclidean steps on ``z = (x - centre) @ P`` are mirror steps on x for a quadratic potential.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from numpy.typing import NDArray

from mdlib._solvers import evidence
from mdlib._solvers.auto import CONSTANT as CONSTANT
from mdlib._solvers.auto import spaced
from mdlib._solvers.compiled import compiled
from mdlib._solvers.rows import typical
from mdlib._solvers.threads import blocks, for_blocks

SAMPLE_ROWS = 16384
#: Added to a covariance that is well known, relative to its mean eigenvalue.
RIDGE = 2.0
#: Unit rows are stored as int16 multiples of 1 / UNIT: half the memory, and traffic, of float32.
UNIT = 32767
#: Beyond this many features only the longest axes are shortened. The ridge leaves the rest alone.
FULL_RANK_UP_TO, LONGEST_AXES = 1024, 256
#: A column that seldom leaves its least value is shrunk if it has less `evidence` than this.
ENOUGH_EVIDENCE = 0.5
#: The most rows from which that evidence is measured.
EVIDENCE_ROWS = 4096
#: The log of the range of m normal values has about this deviation, divided by log m.
RANGE_NOISE = 0.55
#: A spread of up to so many times what chance gives on average is put down to chance.
BY_CHANCE = 1.5

#: Yields blocks of rows, less the means of their classes.
Residuals = Callable[[], Iterator[NDArray]]
#: Takes a covariance's trace and the sum of its squared entries. Returns what its diagonal gains.
Ridge = Callable[[float, float], float]


class Coordinates(NamedTuple):
    """The map from x to z. For wide rows P is diagonal, and is followed by ``I - A Aᵀ``."""

    centre: NDArray  # (d,)
    P: NDArray  # (d, d), or the diagonal (d,)
    axes: NDArray  # (d, r), which is A, or empty

    def of_rows(self, X: NDArray) -> NDArray:
        """Return the rows of X, of shape (m, d), in these coordinates. X is overwritten."""
        X -= self.centre
        return X @ self.P if self.P.ndim == 2 else self._shorten(X * self.P)

    def to_features(self, w: NDArray) -> NDArray:
        """Return the weights on x - centre, of shape (d, k), that score as `w`, (k, d), on z."""
        if self.P.ndim == 2:
            return self.P @ w.T
        return np.ascontiguousarray((self._shorten(w) * self.P).T)

    def from_features(self, w: NDArray) -> NDArray:
        """Undo `to_features`: return weights on z, of shape (k, d), for `w` of shape (d, k)."""
        if self.P.ndim == 2:
            return scipy.linalg.solve_triangular(self.P, w).T
        rows, staying = w.T / self.P, 1 - np.sum(self.axes**2, axis=0)
        return rows + rows @ (self.axes / staying) @ self.axes.T

    def _shorten(self, rows: NDArray) -> NDArray:
        return rows - rows @ self.axes @ self.axes.T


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


def estimate(X: Any, labels: NDArray, kept: NDArray, k: int, intercept: bool) -> Coordinates:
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
    Coordinates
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
    span = _spans(X, labels, sample, low, high, intercept)

    def residuals() -> Iterator[NDArray]:
        for rows in parts:
            _subtract_means(part := dense_rows(X, rows), labels[rows], means, span)
            yield part

    def ridge(trace: float, squares: float) -> float:
        # Even round classes give eigenvalues that differ by chance. The less of their spread is
        # real, the less the coordinates follow it.
        freedom = max(1, len(sample) - int(np.count_nonzero(counts)))
        spread, by_chance = _unevenness(trace, squares, d, freedom)
        real = max(1 - by_chance / spread, 1 / d) if spread > 0 else 1.0
        return max(RIDGE * trace / d / real, 1e-9 * len(sample))

    between = (means - centre) / span * np.sqrt(counts)[:, None]
    if d <= FULL_RANK_UP_TO:
        inverse, spread = _inverse_root(residuals, ridge, between)
        P, axes = inverse / span[:, None], np.empty((d, 0))
    else:
        axes, spread = _longest_axes(residuals, ridge, between, min(LONGEST_AXES, len(sample)))
        P = 1 / span
    P /= np.sqrt(max(spread, 1e-9) / len(sample))
    return Coordinates(*(array.astype(X.dtype) for array in (centre, P, axes)))


def are_round(X: Any, labels: NDArray) -> bool:
    """Return whether, but for chance, the classes are of one size and round in the units of X.

    Parameters
    ----------
    X : ndarray or CSR matrix of shape (m, d)
    labels : ndarray of shape (m,)
        Class indices, each of which occurs.
    """
    counts = np.bincount(labels)
    if counts.var() > BY_CHANCE * counts.mean():
        return False
    every = np.arange(len(labels))
    rows = dense_rows(X[:, spaced(np.arange(X.shape[1]), LONGEST_AXES)], every).astype(float)
    sums = np.zeros((len(counts), rows.shape[1]))
    np.add.at(sums, labels, rows)
    residuals = rows - (sums / counts[:, None])[labels]
    within, freedom = residuals.T @ residuals, max(1, len(labels) - len(counts))
    spread, by_chance = _unevenness(np.trace(within), np.sum(within**2), len(within), freedom)
    return bool(spread <= BY_CHANCE * by_chance)


def _unevenness(trace: float, squares: float, d: int, freedom: int) -> tuple[float, float]:
    """Return the spread of a covariance's eigenvalues, and what chance gives a round one."""
    return squares - trace**2 / d, (trace**2 + squares) / freedom


def _spans(
    X: Any, labels: NDArray, sample: NDArray, low: NDArray, high: NDArray, intercept: bool
) -> NDArray:
    """Return a divisor for each column: its range, since deviations would inflate rare features."""
    span = high - low if intercept else np.maximum(high, 0) - np.minimum(low, 0)
    span[span == 0] = np.maximum(np.abs(high), span.max())[span == 0]
    span[span == 0] = 1
    # Ranges that differ no more than chance would make them are in one unit, and get one divisor.
    logs, noise = np.log(span), (RANGE_NOISE / np.log(len(sample) + 1)) ** 2
    span *= np.exp((logs.mean() - logs) * noise / max(logs.var(), noise))
    # A word or an indicator crosses its whole range at once, so idle ones would drown the rest.
    some = dense_rows(X, spaced(sample, 256))
    is_binary = ((some == low) | (some == high)).all(axis=0)
    seldom = np.flatnonzero(((np.mean(some == low, axis=0) > 0.5) | is_binary) & (low < high))
    if len(seldom):
        rows = spaced(sample, EVIDENCE_ROWS)
        values = dense_rows(X, rows).take(seldom, axis=1)
        values -= low[seldom].astype(X.dtype)
        found = evidence.measure(values, np.arange(len(rows)), labels[rows])
        span[seldom[found.used]] /= np.minimum(found.strength / ENOUGH_EVIDENCE, 1)
        is_word = evidence.are_template(low, high, typical(found.sizes))
        span[is_word] = np.maximum(span, high)[is_word]
    return span


def _inverse_root(residuals: Residuals, ridge: Ridge, between: NDArray) -> tuple[NDArray, float]:
    """Return the matrix that whitens, and the sum of the squared norms of the rows after it."""
    d = between.shape[1]
    within = np.zeros((d, d))
    for part in residuals():
        within += part.T @ part
    added = ridge(np.trace(within), float(np.vdot(within, within)))
    within.flat[:: d + 1] += added
    inverse, _ = scipy.linalg.lapack.dtrtri(scipy.linalg.cholesky(within, overwrite_a=True))
    return inverse, d - added * np.sum(inverse**2) + np.sum((between @ inverse) ** 2)


def _longest_axes(
    residuals: Residuals, ridge: Ridge, between: NDArray, rank: int
) -> tuple[NDArray, float]:
    """As `_inverse_root`, for ``I - A Aᵀ``. Two rounds of subspace iteration find the axes."""
    basis = np.random.default_rng(0).standard_normal((between.shape[1], rank), np.float32)

    def image(basis: NDArray) -> Any:
        return sum(part.T @ (part @ basis) for part in residuals())

    first = image(basis)
    squares = float(np.sum(first.astype(float) ** 2)) / rank  # unbiased, as the basis is normal
    basis = scipy.linalg.qr(first, mode="economic")[0]
    basis = scipy.linalg.qr(image(basis), mode="economic")[0]
    within, trace = np.zeros((rank, rank)), 0.0
    for part in residuals():
        along = part @ basis
        within += along.T @ along
        trace += float(np.vdot(part, part))
    variances, turn = np.linalg.eigh(within)
    basis, added = basis @ turn, ridge(trace, squares)
    staying = added / (added + variances.clip(0))  # the share of its variance that an axis keeps
    lost = (1 - staying) @ (variances + np.sum((between @ basis) ** 2, axis=0))
    return basis * np.sqrt(1 - np.sqrt(staying)), trace + np.sum(between**2) - lost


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
    X: Any, kept: NDArray, places: NDArray, coordinates: Coordinates, constant: float
) -> NDArray:
    """Return the `kept` rows in the new coordinates, with the constant feature and unit norm.

    Returns
    -------
    ndarray of shape (len(kept), d + 1), int16
        In multiples of ``1 / UNIT``. Row ``kept[i]`` of X is row ``places[i]`` here.
    """
    Z = np.empty((len(kept), X.shape[1] + 1), np.int16)

    def work(block: slice) -> None:
        _store(Z, places[block], coordinates.of_rows(dense_rows(X, kept[block])), constant)

    for_blocks(work, len(kept), max(X.shape[1], 1024))  # narrow blocks then stay in the cache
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
