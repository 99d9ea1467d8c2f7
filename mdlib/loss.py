"""The Crammer-Singer hinge loss and its subgradient, and losses as functions of the scores."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Loss = Callable[[NDArray, int, float], tuple[float, NDArray]]

# Examples are scored in blocks of about this many scores, so no m × k array is ever formed.
BLOCK_SCORES = 2**19


def hinge(w: NDArray, X: Any, y: NDArray, rho: float = 1.0) -> NDArray:
    """Return the loss of each example.

    Parameters
    ----------
    w : ndarray of shape (k, d)
        One row for each class.
    X : ndarray or CSR matrix of shape (m, d)
        The examples.
    y : ndarray of shape (m,)
        Class indices, from 0 to k - 1.
    rho : float
        The margin.

    Returns
    -------
    ndarray of shape (m,)
        ``max(0, 1 - (own score - best rival's score) / rho)``.
    """
    losses = np.empty(len(y))
    size = max(1, BLOCK_SCORES // len(w))
    for start in range(0, len(y), size):
        block = slice(start, start + size)
        scores = np.asarray(X[block] @ w.T, dtype=float)
        own = np.arange(len(scores)), y[block]
        own_score = scores[own]
        scores[own] = -np.inf
        losses[block] = np.maximum(0, 1 - (own_score - scores.max(axis=1)) / rho)
    return losses


def subgradient(w: NDArray, x: NDArray, y: int, rho: float = 1.0) -> NDArray:
    """Return a subgradient in `w` of one example's loss.

    Parameters
    ----------
    w : ndarray of shape (k, d)
        One row for each class.
    x : ndarray of shape (d,)
        The example.
    y : int
        Its class index.
    rho : float
        The margin.

    Returns
    -------
    ndarray of shape (k, d)
        Zero if the margin is met. Otherwise ``-x / rho`` in row `y` and ``x / rho`` in the row
        of the best rival, the lowest index among ties.
    """
    scores = w @ x
    rival = np.argmax(np.where(np.arange(len(w)) == y, -np.inf, scores))
    g = np.zeros(w.shape)
    if scores[y] - scores[rival] < rho:
        g[y], g[rival] = -x / rho, x / rho
    return g


def _hinge_of_scores(scores: NDArray, y: int, rho: float) -> tuple[float, NDArray]:
    others, slopes = scores.copy(), np.zeros(len(scores))
    others[y] = -np.inf
    rival = np.argmax(others)
    if scores[y] - scores[rival] < rho:
        slopes[y], slopes[rival] = -1 / rho, 1 / rho
    return max(0.0, 1 - (scores[y] - scores[rival]) / rho), slopes


def _softmax_of_scores(scores: NDArray, y: int, rho: float) -> tuple[float, NDArray]:
    top = scores.max()  # taken out, so that no exponential overflows
    shares = np.exp((scores - top) / rho)
    total = shares.sum()
    slopes = shares / (total * rho)
    slopes[y] -= 1 / rho
    return np.log(total) + (top - scores[y]) / rho, slopes


#: The losses that have a name. Each takes one example's scores, of shape (k,), its class index and
#: the margin. It returns the loss, and the derivative in each score, of shape (k,).
LOSSES: dict[str, Loss] = {"hinge": _hinge_of_scores, "softmax": _softmax_of_scores}
