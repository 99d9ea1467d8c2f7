"""The rules behind the estimator's "auto" values. The chapter on adaptive potentials has why."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.utils.extmath import row_norms

from mdlib._solvers.threads import blocks

WIDEST_WHITENED, LEAST_DENSITY = 4096, 0.05
CACHE_FROM_CLASSES, RIVALS = 128, 8
REACH, STEADINESS, ADAPTIVE = 2.0, 100.0, 3.0
# Of the rows that measure the gap between classes, and of those that they are compared with.
QUERIES, REFERENCES = 128, 16384


class Rules(NamedTuple):
    """The devices of the default. A subclass of the estimator changes them in its ``_rules``."""

    start: float = 1.0  # a factor on the length of the first weights; 0 starts at zero
    rests: bool = True


def epochs(m: int) -> int:
    """Return the number of passes over `m` rows: small data can afford more."""
    return int(np.clip(round(400_000 / m), 20, 100))


def density(X: Any, rows: NDArray) -> float:
    """Return the share of non-zeros in the given rows, whatever format X is stored in."""
    if sp.issparse(X):
        return X[rows].count_nonzero() / (len(rows) * X.shape[1])
    count = sum(np.count_nonzero(X[rows[block]]) for block in blocks(len(rows), X.shape[1]))
    return count / (len(rows) * X.shape[1])


def whitens(d: int, density: float) -> bool:
    """Return whether a d × d matrix, and dense rows, are affordable."""
    return d <= 128 or (d <= WIDEST_WHITENED and density >= LEAST_DENSITY)


def refreshed_share(epoch: int) -> float:
    """Return the share of the lists to refresh after `epoch` passes: rivals change early."""
    return 0.07 + 0.2 / epoch


def drift(loss: float) -> float:
    """Return how far a margin may fall in a pass: the more loss, the more the weights move."""
    return 0.05 + 1.5 * loss


def class_gap(Z: Any, labels: NDArray) -> float:
    """Return the typical squared distance from a row to the nearest row of another class.

    Parameters
    ----------
    Z : ndarray or CSR matrix of shape (m, d)
        A sample of rows, of norm about 1.
    labels : ndarray of shape (m,)
    """
    queries = np.arange(0, len(labels), math.ceil(len(labels) / QUERIES))
    if sp.issparse(Z):
        norms = row_norms(Z, squared=True)
        Z = Z[:, np.unique(Z[queries].indices)]  # no other column enters a product
        Q = Z[queries].toarray()
    else:
        norms, Q = np.einsum("ij,ij->i", Z, Z), Z[queries]
    nearest = np.full(len(queries), 2.0)  # the distance between orthogonal unit rows
    for block in blocks(len(labels), 4 * len(queries)):
        distances = norms[block, None] - 2 * (Z[block] @ Q.T) + norms[queries]
        distances[labels[block, None] == labels[queries]] = np.inf
        nearest = np.minimum(nearest, distances.min(axis=0))
    return max(float(nearest.mean()), 1e-3)


def references(non_zeros: float) -> int:
    """Return how many rows `class_gap` can afford, at this many non-zeros in a row."""
    return int(np.clip(2.2e6 / max(non_zeros, 1), 512, REFERENCES))


def step(gap: float, k: int, m: int, epochs: int) -> float:
    """Return the Euclidean step for unit rows and margin 1.

    Classes that lie close need long weights, so the step grows as `gap` shrinks. It is capped
    by the theory's step for a fixed radius, which keeps long runs on noisy data steady.
    """
    return min(REACH / (gap**2 * epochs), STEADINESS * math.sqrt(k / (m * epochs)))


def start(gap: float) -> float:
    """Return the length of the first weights, which point to the means of their classes.

    The cap is the radius behind that of `step`, whose steps could not undo a longer start.
    """
    return min(REACH / gap, STEADINESS)


def adaptive_step(gap: float, non_zeros: float) -> float:
    """Return AdaGrad's step for unit rows: its first move is this long in every non-zero."""
    return ADAPTIVE / (max(gap, 0.25) * math.sqrt(max(non_zeros, 1)))
