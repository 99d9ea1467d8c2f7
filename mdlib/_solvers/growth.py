"""Make room in a model for more classes, and give them first weights.

The other classes have grown for a whole run, and from zero a new one would take as long.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from mdlib._solvers import rows, scoring
from mdlib._solvers.interface import CLOCK, STEPS, Task


def widen(w: Any, places: NDArray, k: int) -> Any:
    """Return `w`, an array or CSR matrix, with `k` columns, of which its own are at `places`."""
    if sp.issparse(w):
        return sp.csr_array((w.data, places[w.indices], w.indptr), (w.shape[0], k))
    wide = np.zeros((len(w), k), w.dtype)
    wide[:, places] = w
    return wide


def norms(w: Any) -> NDArray:
    """Return the norm of each column of an array or CSR matrix, in float64."""
    return np.sqrt((w.astype(float) ** 2).sum(axis=0))


def at_means(w: Any, Z: Any, new: Task, lead: float | None = None) -> Any:
    """Point the classes of the kept rows of `new` to their means, as far as the others reach.

    Parameters
    ----------
    w : ndarray or CSR matrix of shape (d + 1, k)
    Z : ndarray or CSR matrix of shape (m, d + 1)
        Those rows, of norm 1.
    lead : float, optional
        For an array `w`: go no further than to let a class lead by this much at its own mean.
    """
    shares, started = _shares(new, w.shape[1])
    means = Z.T @ shares
    sizes, factors = norms(means), np.zeros(w.shape[1])
    moved = np.flatnonzero(sizes)
    lengths = rows.typical(norms(w)[~started])
    if lead is not None:
        best = (means[:, moved].T @ w).max(axis=1, initial=0)
        lengths = np.minimum(lengths, (best + lead) / sizes[moved])
    factors[moved] = lengths / sizes[moved]
    return _replace(w, started, means * factors)


def at_rivals(w: Any, constant: float, new: Task) -> Any:
    """Give each class of the kept rows of `new` the mean weights of the classes that win them.

    Rows that are not whitened have much in common, so a class at its mean would win all of them.
    A mean of other classes wins none, and is a few steps from winning its own.
    """
    shares, started = _shares(new, k := w.shape[1])
    intercept = constant * (w[[-1]].toarray()[0] if sp.issparse(w) else w[-1])
    intercept[started] = -np.inf
    best = scoring.top(new.X[new.kept], w[:-1], intercept, 1)[:, 0]
    votes = sp.csr_array((shares.data, (best, shares.indices)), (k, k))
    return _replace(w, started, w @ votes)


def shorten_average(totals: NDArray, steps: int, weighted: bool) -> None:
    """Let the run so far count as `steps` steps, or a long past would outweigh the new classes."""
    n = totals[STEPS] = max(2, min(steps, totals[STEPS]))
    totals[CLOCK] = n * (n - 1) / 2 if weighted else n


def _shares(new: Task, k: int) -> tuple[sp.csr_array, NDArray]:
    """Return each kept row's share of its class, shape (m, k), and which classes have a row."""
    labels, weights = new.labels[new.kept], new.weights[new.kept]
    sums, m = np.bincount(labels, weights, k), len(labels)
    return sp.csr_array((weights / sums[labels], labels, np.arange(m + 1)), (m, k)), sums > 0


def _replace(w: Any, started: NDArray, first: Any) -> Any:
    result = (w * ~started + first).astype(w.dtype)
    return sp.csr_array(result) if sp.issparse(w) else result
