"""Put columns of other units on the scale of the rest, where whitening would cost too much.

Unit rows are ruled by their largest column, so one income or timestamp would hide all others.
In raw counts of words, so would "the".
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from mdlib._solvers import auto
from mdlib._solvers.threads import blocks

#: A column that is seldom 0 is a measurement, and is standardised. A word keeps its unit,
#: unless its values are this many times the usual size.
OUTSIZED = 10.0
#: Fewer rows than this say too little about a column.
LEAST_ROWS = 8


class Columns(NamedTuple):
    """Column ``which[i]`` becomes ``(x - shift[i]) * scale[i]``, and the others stay."""

    which: NDArray
    shift: NDArray
    scale: NDArray
    measured: (
        bool  # whether the rows are a table's: some column is a measurement, or none is a word
    )


def unchanged() -> Columns:
    """Return the change of no column."""
    return Columns(np.empty(0, np.int64), np.empty(0), np.empty(0), False)


def estimate(X: Any, kept: NDArray, non_zeros: float, intercept: bool) -> Columns:
    """Choose the change from the `kept` rows of X, of shape (m, d), whatever its format."""
    sample = auto.spaced(kept, auto.references(8 * non_zeros))
    Z, m = sp.csc_array(sp.csr_array(X[sample]), dtype=float), len(sample)
    Z.eliminate_zeros()
    if m < LEAST_ROWS or not Z.nnz:
        return unchanged()
    used = np.flatnonzero(np.diff(Z.indptr))
    firsts, counts = Z.indptr[used], np.diff(Z.indptr)[used]
    sizes = np.sqrt(np.add.reduceat(Z.data**2, firsts) / counts)
    signed = np.minimum.reduceat(Z.data, firsts) < 0
    full = (counts >= 0.99 * m) | (signed & (counts >= m / 2))
    if chosen := _has_unit_rows(Z) and counts.sum() < auto.SPARSE_BELOW * m * len(used):
        full[:] = False
    shift, scale, usual = np.zeros(len(used)), np.ones(len(used)), 1.0
    words = counts[counts <= max(m / 100, 1)].sum() > counts[~full].sum() / 10  # many rare columns
    if not full.all():
        usual = np.median(np.repeat(sizes[~full], counts[~full]))
        if not chosen:
            odd = (sizes > OUTSIZED * usual) | ((sizes * OUTSIZED**2 < usual) & (counts >= m / 2))
            odd = odd if words else np.abs(np.log2(sizes / usual)) > 1
            scale = np.where(odd, usual / sizes, 1.0)
        if words:
            scale[~full] *= _rarity((sizes * scale)[~full], counts[~full], m)
        usual = np.median(np.repeat((sizes * scale)[~full], counts[~full]))
    if full.any():
        dense = Z[:, used[full]].toarray()
        low, high = np.quantile(dense, [0.001, 0.999], axis=0, method="nearest")
        dense = dense.clip(low, high)  # a wild cell would set the centre and the spread
        centre = dense.mean(axis=0) if intercept else np.zeros(full.sum())
        # The deviation alone would inflate a column that seldom leaves one value.
        spread = np.maximum(np.sqrt(np.mean((dense - centre) ** 2, axis=0)), (high - low) / 4)
        spread[high == low] = np.maximum(np.abs(high), spread.max())[high == low]
        shift[full], scale[full] = centre, usual / (2 * spread)  # as an indicator has
    changed = (shift != 0) | (scale != 1)
    return Columns(
        used[changed].astype(np.int64),
        shift[changed],
        scale[changed],
        bool(full.any() or not (words or chosen)),
    )


def _has_unit_rows(Z: sp.csc_array) -> bool:
    """Return whether the rows were given one length, which says that their units are chosen."""
    norms = np.bincount(Z.indices, Z.data**2)
    return bool(np.ptp(norms[norms > 0]) < 1e-3 * norms.max())


def _rarity(sizes: NDArray, counts: NDArray, m: int) -> NDArray | float:
    """Return the inverse document frequencies of words, unless their sizes have them."""
    logs = np.log((1 + np.log((1 + m) / (1 + counts))) / (1 + np.log(1 + m)))
    centred = logs - np.average(logs, weights=counts)
    # The power of the frequencies that the sizes already follow: 1 for TF-IDF, 0 for counts.
    power = (counts * centred) @ np.log(sizes) / max((counts * centred) @ centred, 1e-9)
    return np.exp(logs * min(1 - power, 1.25)) if power < 0.4 and centred.std() > 0.01 else 1.0


def apply(columns: Columns, X: Any) -> Any:
    """Return X, of shape (m, d), or a changed copy of it in the same format and precision."""
    which, shift, scale, _ = columns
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


def undo(columns: Columns, w: Any, intercept: NDArray) -> tuple[Any, NDArray]:
    """Return the model for X as given. `w`, an array or CSR of shape (d, k), is overwritten."""
    which, shift, scale, _ = columns
    if not len(which):
        return w, intercept
    if sp.issparse(w):
        factors = np.ones(w.shape[0])
        factors[which] = scale
        w.data *= np.repeat(factors, np.diff(w.indptr))
    else:
        w[which] *= scale[:, None]
    return w, (intercept - shift @ w[which]).astype(intercept.dtype)
