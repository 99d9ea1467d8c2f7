"""Find each row's likely rivals in an inverted index: for each feature, its heaviest classes."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from mdlib._solvers.compiled import (
    LINE,
    MASK_BITS,
    at_least,
    compiled,
    largest,
    lowest_bit,
    prefetch,
)
from mdlib._solvers.rows import Examples
from mdlib._solvers.sparse.kernel import AHEAD
from mdlib._solvers.table import CLASSES, COUNT, FIRST, SIZE, Table
from mdlib._solvers.threads import for_blocks

#: The score of a row's own class.
NEVER = np.float32(-1e30)


def heaviest(table: Table, V: NDArray, U: NDArray, of_u: float, depth: int) -> sp.csr_array:
    """Return the index of ``V + U * of_u``, as CSR of shape (d + 1, k).

    A feature keeps `depth` weights, the largest in size, so a row's cost is free of k. The last
    feature, the constant one, keeps all.
    """
    k = int(table.ledger[CLASSES])
    room = np.minimum(table.blocks[:, COUNT], min(depth, k)).sum() + k + 1
    data, classes = np.empty(room, np.float32), np.empty(room, np.int32)
    ends = np.zeros(len(table.blocks) + 1, np.int32)
    _collect(table, V.ravel(), U.ravel(), np.float32(of_u), depth, data, classes, ends)
    return sp.csr_array((data[: ends[-1]], classes[: ends[-1]], ends), (len(table.blocks), k))


@compiled()
def _collect(
    table: Table,
    V: NDArray,
    U: NDArray,
    of_u: float,
    depth: int,
    data: NDArray,
    classes: NDArray,
    ends: NDArray,
) -> None:
    blocks, keys, end = table.blocks, table.keys, np.uint64(0)
    values = np.empty(table.ledger[CLASSES], np.float32)
    bits = values.view(np.int32)
    for j in range(len(blocks)):
        first, size = np.uint64(blocks[j, FIRST]), np.uint64(blocks[j, SIZE])
        for at in range(size):
            values[at] = V[first + at] + U[first + at] * of_u if len(U) else V[first + at]
        least, ties = 0, 0
        if blocks[j, COUNT] > depth and j + 1 < len(blocks):
            least, ties = _cut(bits, size, depth)
        for at in range(size):  # what does not stay is written over, without a branch
            height = _height(bits[at])
            data[end], classes[end] = values[at], keys[first + at]
            ties -= height == least
            end += np.uint64(height >= least + (ties < 0))
        ends[j + 1] = end


@compiled(leaf=True, inline=True)
def _height(bits: int) -> np.int32:
    """Drop the sign from the bits of a float. What is left has the order of its size."""
    return np.int32(bits & 0x7FFFFFFF)


@compiled(leaf=True)
def _cut(bits: NDArray, size: int, depth: int) -> tuple[int, int]:
    """Return the height above which values stay, and how many of just that height may stay too.

    It bisects, since vector instructions count far faster than a selection moves values.
    """
    low, high, above = 0, 2**31 - 1, 0
    while low < high and above < depth:
        middle, count = np.int32((low + high) // 2), np.int32(0)
        for at in range(size):
            count = np.int32(count + (_height(bits[at]) > middle))
        if count > depth:
            low = int(middle) + 1
        else:
            high, above = int(middle), int(count)
    return high, depth - above if high else 0


def fill(
    lists: NDArray,
    lengths: NDArray,
    due: NDArray,
    examples: Examples,
    w: sp.csr_array,
    window: float,
) -> None:
    """List for some rows the classes, other than its own, that score highest in the index.

    Parameters
    ----------
    lists : ndarray of shape (m, r), uint32
        With r < k.
    lengths : ndarray of shape (m,), uint32
        Gets the number of classes on each list.
    due : ndarray
        The numbers of those rows. The other lists are left alone.
    examples : Examples
    w : CSR matrix of shape (d + 1, k)
        The index, from `heaviest`.
    window : float
        No class is listed that is further than this behind the best.
    """
    k, end = w.shape[1], w.indptr[-2]
    bias = np.zeros(k, np.float32)
    bias[w.indices[end:]] = w.data[end:] * examples.constant
    usual = np.argsort(-bias, kind="stable")[: lists.shape[1] + 1].astype(np.uint32)
    depth = int(np.diff(w.indptr[:-1]).max())
    index = w.data, w.indices, w.indptr, bias, usual, depth, window
    for_blocks(lambda at: _search(lists, lengths, due[at], examples, *index), len(due), 128)


@compiled()
def _search(
    lists: NDArray,
    lengths: NDArray,
    due: NDArray,
    examples: Examples,
    weights: NDArray,
    classes: NDArray,
    ends: NDArray,
    bias: NDArray,
    usual: NDArray,
    depth: int,
    window: float,
) -> None:
    data, indices, indptr = examples.data, examples.indices, examples.indptr
    indices = indices[: indptr[-1]]  # any others are unchecked, and must not be looked ahead to
    k, r = len(bias), lists.shape[1]
    room = r + 1 + MASK_BITS + depth * np.max(indptr[due + 1] - indptr[due])
    sums, best = np.zeros(k, np.float32), np.empty(r, np.float32)
    met, scores = np.empty(room, np.uint32), np.empty(room, np.float32)
    for turn, i in enumerate(due):
        count, stretch, y = np.uint64(0), examples.stretch[i], examples.labels[i]
        end = indptr[i + 1]
        leap = indptr[due[min(turn + 1, len(due) - 1)]] - end  # over the rows that are not due
        for at in range(indptr[i], end):
            later = _entry_after(at, 2 * AHEAD, end, leap, indices)
            prefetch(ends.ctypes.data + 4 * later)
            byte = 4 * np.int64(ends[_entry_after(at, AHEAD, end, leap, indices)])
            for line in (byte, byte + LINE, byte + 2 * LINE):
                prefetch(weights.ctypes.data + line)
                prefetch(classes.ctypes.data + line)
            j, x = indices[at], np.float32(data[at] * stretch)
            for entry in range(np.uint64(ends[j]), np.uint64(ends[j + 1] if x else ends[j])):
                met[count] = c = np.uint32(classes[entry])
                sums[c] += x * weights[entry]
                count += np.uint64(1)
        for c in usual:  # these win where the row's own features say nothing
            met[count] = c
            count += np.uint64(1)
        for at in range(count):  # a class that is met again has lost its sum, and falls behind
            c = met[at]
            scores[at] = sums[c] + np.float32(stretch) * bias[c] if c != y else NEVER
            sums[c] = 0
        for at in range(count, count + np.uint64(MASK_BITS)):
            scores[at] = np.nan  # fills up the last vector, and reaches no bound
        lengths[i] = _keep_best(lists[i], best, met, scores[:count], window)


@compiled(leaf=True, inline=True)
def _entry_after(at: int, ahead: int, end: int, leap: int, indices: NDArray) -> np.int64:
    """Return the feature that comes so far `ahead`: beyond a row's `end`, after a `leap`."""
    return np.int64(indices[min(at + ahead + leap * (at + ahead >= end), len(indices) - 1)])


@compiled(leaf=True, inline=True)
def _keep_best(top: NDArray, best: NDArray, met: NDArray, scores: NDArray, window: float) -> int:
    """Put the best of the classes `met` in `top`, each once, and return their number."""
    listed, r, least = 0, len(top), np.float32(largest(scores) - window)
    for first in range(0, len(scores), MASK_BITS):
        near = at_least(scores.ctypes.data + np.uintp(4 * first), least)  # most are far behind
        while near:
            at = first + lowest_bit(near)
            near &= near - 1
            known = listed == r and scores[at] <= best[r - 1]
            for place in range(0 if known else listed):
                known |= top[place] == met[at]
            if not known:
                place, listed = min(listed, r - 1), min(listed + 1, r)
                while place and best[place - 1] < scores[at]:
                    best[place], top[place] = best[place - 1], top[place - 1]
                    place -= 1
                best[place], top[place] = scores[at], met[at]
        if listed == r:
            least = best[r - 1]
    return listed
