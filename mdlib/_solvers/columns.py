"""A diagonal potential: give each column the scale that its evidence about the class has earned.

Unit rows are ruled by their largest column, so one income or one category would hide all others.
After the change, the square of a column's usual size is near its `evidence`, whatever its unit was.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from mdlib._solvers import auto, evidence, rows
from mdlib._solvers.threads import blocks

#: A column is a measurement whatever its size, if this share of its values is not zero.
FULL = 0.99
#: A measurement differs from row to row, where a word is there or not. This factor evens that out.
MEASURED = 2.0
#: This share of a measurement's values, at each end, may be wild, such as -9999.
WILD = 0.001
#: A column's size may be a unit, or a weight that its owner chose. So only this power of it is
#: removed, and what stays is at most this factor.
REMOVED, MOST_KEPT = 2 / 3, 2.0
#: The size of so few values says as much about their rows as about their column.
PRIOR_VALUES = 2
#: Columns smaller than this are shares of a text of norm 1. They repeat each other, as n-grams do,
#: so that together they count for no more than this many words.
LARGEST_SHARE, WORDS = 0.5, 16
#: Fewer rows than this say too little about a column.
LEAST_ROWS = 8


class Columns(NamedTuple):
    """Column ``which[i]`` becomes ``(x - shift[i]) * scale[i]``, and the others stay."""

    which: NDArray
    shift: NDArray
    scale: NDArray

    @property
    def centred(self) -> NDArray:
        """The numbers of the columns that have a shift."""
        return self.which[self.shift != 0]


def unchanged() -> Columns:
    """Return the change of no column."""
    return Columns(np.empty(0, np.int64), np.empty(0), np.empty(0))


def estimate(X: Any, kept: NDArray, labels: NDArray, intercept: bool) -> Columns:
    """Choose the change from the `kept` rows of X, of shape (m, d), and their `labels`, (m,)."""
    kept = rows.distinct(X, kept)  # a copy would pass for a classmate that agrees in everything
    if len(kept) < LEAST_ROWS:
        return unchanged()
    found = evidence.measure(X, kept, labels)
    full = _are_measurements(X, kept, found)
    shift, scale = np.zeros(len(found.used)), np.sqrt(found.strength) / _sizes(found, full)
    is_share = (found.sizes < LARGEST_SHARE) & ~full
    scale[is_share] /= np.sqrt(max(found.counts[is_share].sum() / len(kept) / WORDS, 1))
    # A column that has not been seen keeps its unit, so the rare ones set the overall scale.
    unit = np.median(scale[~full]) if not full.all() else 1.0
    scale /= unit
    if full.any():
        kept = _balanced(kept, labels[kept])
        values = X[:, found.used[full]][kept]
        values = (values.toarray() if sp.issparse(values) else values).astype(float, order="C")
        word_size = np.median(found.sizes[~full]) if not full.all() else 1.0
        shift[full], scale[full] = _measurements(values, labels[kept], word_size, intercept)
        scale[full] /= unit
    return Columns(found.used, shift, scale)


def _are_measurements(X: Any, kept: NDArray, found: evidence.Evidence) -> NDArray:
    """Return which of the used columns to centre: full ones, and common ones too large for a word.

    A count, or a number whose gaps were filled with 0, is no less a measurement for its zeros.
    """
    result = found.counts >= FULL * len(kept)
    common = np.flatnonzero((found.counts >= auto.SPARSE_BELOW * len(kept)) & ~result)
    if not len(common):
        return result
    sizes, word_size = found.sizes[common], np.median(found.sizes[~result])
    largest = abs(sp.csr_array(X[:, found.used[common]])[kept]).max(axis=0).toarray().ravel()
    # In a text of norm 1 no common word reaches 1, as a scaled number does. Other texts are counts.
    is_large = largest.round(3) >= 1 if word_size < 1 else sizes > MOST_KEPT * word_size
    is_indicator = np.isclose(largest, sizes)
    result[common] = is_large & ~is_indicator
    return result


def _sizes(found: evidence.Evidence, full: NDArray) -> NDArray:
    """Return a divisor for each column, which leaves a little of the weight that it was given."""
    usual = np.median(found.sizes[~full]) if not full.all() else 1.0
    power = 1 - REMOVED * found.counts / (found.counts + PRIOR_VALUES)
    return found.sizes / np.clip((found.sizes / usual) ** power, 1 / MOST_KEPT, MOST_KEPT)


def _balanced(kept: NDArray, labels: NDArray) -> NDArray:
    """Return the `kept` rows, but no more of a class than a usual one has.

    A measurement gets one scale for all classes, which a single huge class should not set.
    """
    counts, order = np.bincount(labels), np.random.default_rng(0).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    places = np.arange(len(order)) - (np.cumsum(counts) - counts)[labels[order]]
    return kept[np.sort(order[places < max(rows.typical(counts), LEAST_ROWS)])]


def _measurements(
    values: NDArray, labels: NDArray, word_size: float, intercept: bool
) -> tuple[NDArray, NDArray]:
    """Return the shift and the scale of each column of `values`, which are overwritten."""
    low, high = np.quantile(values, [WILD, 1 - WILD], axis=0, method="nearest")
    values.clip(low, high, out=values)
    centre = values.mean(axis=0) if intercept else np.zeros(len(low))
    values -= centre
    spread = np.sqrt(np.mean(values**2, axis=0))
    is_level = (low == high) | evidence.are_template(low, high, word_size)
    spread[is_level] = np.abs(high[is_level])
    strength = np.full(len(low), evidence.LEAST_EVIDENCE)
    found = evidence.measure(values, np.arange(len(values)), labels)
    strength[found.used] = found.strength
    return centre, MEASURED * np.sqrt(strength) / np.where(spread > 0, spread, 1)


def apply(columns: Columns, X: Any) -> Any:
    """Return X, of shape (m, d), or a changed copy of it in the same format and precision."""
    which, shift, scale = columns
    if not len(which):
        return X
    if not sp.issparse(X):
        Z = X.copy()
        for block in blocks(len(X), len(which)):
            Z[block, which] = (X[block, which] - shift) * scale
        return Z
    centred, factors = shift != 0, np.ones(X.shape[1])
    factors[which] = np.where(centred, 0, scale)
    Z = sp.csr_array((np.empty_like(X.data), X.indices, X.indptr), X.shape)
    for block in blocks(X.nnz, 1):
        Z.data[block] = X.data[block] * factors[X.indices[block]]
    if not centred.any():
        return Z
    values = ((X[:, which[centred]].toarray() - shift[centred]) * scale[centred]).astype(X.dtype)
    m, count = values.shape
    filled = values.ravel(), np.tile(which[centred], m), np.arange(m + 1) * count
    return Z + sp.csr_array(filled, X.shape)


def follow(columns: Columns, w: sp.csr_array) -> sp.csr_array:
    """Return the weights that score changed rows as `w`, (d + 1, k), scores those of X as given.

    The last row holds the intercepts.
    """
    which, shift, scale = columns
    factors = np.ones((w.shape[0] - 1, 1))
    factors[which, 0] = 1 / scale
    return sp.vstack([w[:-1] * factors, w[-1:].toarray() + shift @ w[which]], format="csr")


def undo(columns: Columns, w: Any, intercept: NDArray) -> tuple[Any, NDArray]:
    """Return the model for X as given. `w`, an array or CSR of shape (d, k), is overwritten."""
    which, shift, scale = columns
    if not len(which):
        return w, intercept
    if sp.issparse(w):
        factors = np.ones(w.shape[0])
        factors[which] = scale
        for block in blocks(len(factors), 16):
            ends = w.indptr[block.start : block.stop + 1]
            w.data[ends[0] : ends[-1]] *= np.repeat(factors[block], np.diff(ends))
    else:
        w[which] *= scale[:, None]
    centred = shift != 0
    return w, intercept - shift[centred] @ w[which[centred]]  # in float64, for a large shift
