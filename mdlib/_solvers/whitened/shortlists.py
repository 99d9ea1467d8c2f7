"""Cached rivals: for each example, the few classes that are likely to compete with its own.

A list needs only the rough order of the scores, so they are computed from bytes. A vector
instruction multiplies four times as many of those as of floats, and their sums are exact.
"""

import math

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.extmath import row_norms

from mdlib._solvers.compiled import compiled, larger
from mdlib._solvers.rows import typical
from mdlib._solvers.threads import for_blocks
from mdlib._solvers.whitened.tile import DEPTH, LANES, LOWEST, PANELS, ROWS, keep_best
from mdlib._solvers.whitened.vectors import aligned
from mdlib._solvers.whitened.whitening import UNIT

# A refresh keeps the best class of each of this many interleaved groups, then the best of those.
GROUPS = 64
# The rows that meet each panel of classes while it is in the processor's cache.
BATCH = 8 * ROWS
# In bytes an example has this norm. It is also added to each entry, which has to be unsigned.
BYTE_UNIT = 128
# No score is larger than this, so that it fits in 16 bits, above that of a padding class.
LARGEST_SCORE = 32000
# A class is ranked as if it were at most so many times as long as the usual one. The bytes have one
# scale, so a single steep threshold would otherwise round all other classes to 0.
LONGEST = 3


class Shortlists:
    """The lists of rivals, which start as the classes whose means are nearest to a row's own.

    Parameters
    ----------
    Z : ndarray of shape (m, d + 1), int16
        The examples, of norm `mdlib._solvers.whitened.whitening.UNIT`.
    labels : ndarray of shape (m,), uint32
    means : ndarray of shape (k, d + 1)
        The direction of each class, of norm at most 1.
    length : int
        The number r of rivals, at most k - 1.

    Attributes
    ----------
    lists : ndarray of shape (m, r), uint32
    rests : ndarray of shape (m,), uint8
        The passes that each example may still sit out, being far ahead of all on its list.
    """

    def __init__(self, Z: NDArray, labels: NDArray, means: NDArray, length: int) -> None:
        k = len(means)
        nearest, classes = np.empty((k, length), np.uint32), np.arange(k, dtype=np.uint32)
        _fill(nearest, (means * UNIT).astype(np.int16), classes, means)
        self.lists, self.rests = nearest[labels], np.zeros(len(Z), np.uint8)
        self._Z, self._labels, self._stalest = Z, labels, 0

    def refresh(self, W: NDArray, share: float) -> None:
        """Rebuild, from the scores under W, the given share of the lists, the stalest first.

        Nothing pushes down a class that is on no list. Refreshing a part before every pass, and
        not all of them now and then, keeps some examples on watch for such a class.
        """
        if not np.isfinite(W).all():  # the run ends in an error, and no list may name padding
            return
        m, norms = len(self._Z), row_norms(W.astype(float))
        longest = LONGEST * typical(norms)
        W = W * (longest / np.maximum(norms, longest))[:, None]
        end = self._stalest + min(m, math.ceil(share * m))
        for rows in (slice(self._stalest, end), slice(max(0, end - m))):
            if len(self._Z[rows]):
                _fill(self.lists[rows], self._Z[rows], self._labels[rows], W)
                self.rests[rows] = 0
        self._stalest = end % m


@compiled(vector=True)
def _bytes(W: NDArray, k: int, width: int) -> NDArray:
    """Round W, scaled as far as it can be if no pair of products and no score is to overflow.

    Zeros pad the result to shape (k, width).
    """
    squares, pair = 0.0, 0.0
    for w in W:
        total = 0.0
        for j in range(len(w)):
            total += np.float64(w[j]) ** 2
        for j in range(len(w) // 2):
            pair = larger(pair, np.float64(abs(w[2 * j]) + abs(w[2 * j + 1])))
        squares, pair = max(squares, total), max(pair, abs(w[-1]))
    rounding = math.sqrt(width) / 2  # the most that it adds to a norm
    longest = LARGEST_SCORE / (BYTE_UNIT + rounding) - rounding
    factor = 1 / (max(math.sqrt(squares) / longest, pair / 127) or 1.0)
    rounded = np.zeros((k, width), np.int8)
    for i in range(len(W)):
        for j in range(W.shape[1]):
            rounded[i, j] = np.int32(np.rint(W[i, j] * factor))
    return rounded


def _fill(lists: NDArray, Z: NDArray, labels: NDArray, W: NDArray) -> None:
    k, width = W.shape
    padded = _bytes(W, k + -k % (PANELS * LANES), width + -width % DEPTH)
    words = padded.view(np.int32).reshape(len(padded) // LANES, LANES, -1).transpose(0, 2, 1)
    panels = aligned(words.reshape(-1, LANES)).reshape(words.shape)
    offsets = -BYTE_UNIT * padded.sum(axis=1, dtype=np.int32) << 16
    offsets[k:] = LOWEST
    weights = panels, offsets.reshape(-1, LANES)
    # A row needs no scratch space here, so the blocks are only there to share out the work.
    for_blocks(lambda at: _rank(lists[at], Z[at], labels[at], *weights), len(Z), k // 4 + 1)


@compiled()
def _rank(lists: NDArray, Z: NDArray, labels: NDArray, panels: NDArray, offsets: NDArray) -> None:
    """List high-scoring rivals for each row, the best in 8-bit arithmetic always among them."""
    words, wanted = panels.shape[1], lists.shape[1]
    batch = np.zeros((BATCH, DEPTH * words), np.uint8)
    own, previous = np.zeros(BATCH, np.int32), np.zeros(BATCH, np.int32)
    period = -(-max(GROUPS, 4 * wanted) // (PANELS * LANES)) * PANELS
    best, mask = np.empty((BATCH, period * LANES), np.int32), 2**16 - 1
    while mask < offsets.size - 1:
        mask = 2 * mask + 1
    for first in range(0, len(Z), BATCH):
        count = min(BATCH, len(Z) - first)
        for at in range(count):
            own[at], z = labels[first + at], Z[first + at]
            for j in range(len(z)):
                batch[at, j] = min(np.int32((z[j] + 128 >> 8) + BYTE_UNIT), np.int32(255))
        best[:] = LOWEST
        for panel in range(0, len(panels), PANELS):
            group = panel % period * LANES
            for at in range(0, count, ROWS):
                keep_best(best, at, group, batch, own, panels, offsets, panel, mask)
        previous[:] = LOWEST
        for place in range(wanted):
            for at in range(count):
                # Modulo 2**32, the next key down is the furthest above the previous one.
                furthest = np.uint32(0)
                for g in range(best.shape[1]):
                    furthest = max(furthest, np.uint32(best[at, g] - previous[at]))
                previous[at] += furthest
                lists[first + at, place] = previous[at] & mask
