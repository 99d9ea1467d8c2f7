"""Make room in a model for more classes, and start them where the default starts every class."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from mdlib._solvers import rows
from mdlib._solvers.interface import CLOCK, STEPS

#: The length of a new class's first weights, relative to the typical length of the others.
LENGTH = 1.0
MEMORY = 1.0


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


def started(w: Any, Z: Any, labels: NDArray, weights: NDArray) -> Any:
    """Point the classes in `labels` to the means of their unit rows.

    Parameters
    ----------
    w : ndarray or CSR matrix of shape (d + 1, k)
    Z : ndarray or CSR matrix of shape (m, d + 1)
    labels, weights : ndarray of shape (m,)
    """
    m, k = len(labels), w.shape[1]
    sums = Z.T @ sp.csr_array((weights / weights.max(), labels, np.arange(m + 1)), (m, k))
    others, lengths = np.bincount(labels, minlength=k) == 0, norms(sums)
    factors = LENGTH * rows.typical(norms(w)[others]) / np.where(lengths > 0, lengths, np.inf)
    result = (w * others + sums * factors).astype(w.dtype)
    return sp.csr_array(result) if sp.issparse(w) else result


def shorten_average(totals: NDArray, steps: int, weighted: bool) -> None:
    """Let the run so far count as `steps` steps, or a long past would outweigh the new classes."""
    n = totals[STEPS] = max(2, min(int(MEMORY * steps), totals[STEPS]))
    totals[CLOCK] = n * (n - 1) / 2 if weighted else n
