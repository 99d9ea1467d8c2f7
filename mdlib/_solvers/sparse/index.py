"""Find each row's likely rivals in an inverted index: for each feature, its heaviest classes."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from mdlib._solvers.compiled import compiled, largest, prefetch
from mdlib._solvers.rows import Examples
from mdlib._solvers.threads import for_blocks


def fill(
    lists: NDArray,
    lengths: NDArray,
    due: NDArray,
    examples: Examples,
    w: sp.csr_array,
    depth: int,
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
        The weights by feature, the constant one last. They are overwritten.
    depth : int
        A feature keeps this many weights, the largest in size, so a row's cost is free of k.
    window : float
        No class is listed that is further than this behind the best.
    """
    k, end = w.shape[1], w.indptr[-2]
    bias = np.zeros(k, np.float32)
    bias[w.indices[end:]] = w.data[end:] * examples.constant
    usual = np.argsort(-bias, kind="stable")[: lists.shape[1] + 1].astype(np.uint32)
    ends = _prune(w.data, w.indices, w.indptr, depth)
    index = w.data, w.indices, ends, bias, usual, depth, window
    for_blocks(lambda at: _search(lists, lengths, due[at], examples, *index), len(due), 128)


@compiled()
def _prune(data: NDArray, classes: NDArray, ends: NDArray, depth: int) -> NDArray:
    """Move the weights that stay to the front of their arrays, and return the new ends."""
    new, end = np.zeros_like(ends), 0
    for j in range(len(ends) - 1):
        first, count, least = ends[j], ends[j + 1] - ends[j], np.float32(0)
        if count > depth:
            least = np.partition(np.abs(data[first : first + count]), count - depth)[count - depth]
        for at in range(first, first + count):
            data[end], classes[end] = data[at], classes[at]
            end += (abs(data[at]) >= least) & (end - new[j] < depth)
        new[j + 1] = end
    return new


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
    k, r = len(bias), lists.shape[1]
    room = r + 1 + min(depth, k) * np.max(indptr[due + 1] - indptr[due])
    sums, best = np.zeros(k, np.float32), np.empty(r, np.float32)
    met, scores = np.empty(room, np.uint32), np.empty(room, np.float32)
    for turn, i in enumerate(due):
        if turn + 2 < len(due):
            soon, later = due[turn + 1], due[turn + 2]
            for at in range(indptr[soon], indptr[soon + 1]):
                for byte in (4 * np.int64(ends[indices[at]]), 4 * np.int64(ends[indices[at]]) + 64):
                    prefetch(weights.ctypes.data + byte)
                    prefetch(classes.ctypes.data + byte)
            for at in range(indptr[later], indptr[later + 1]):
                prefetch(ends.ctypes.data + 4 * np.int64(indices[at]))
        count, stretch, y = np.uint64(0), examples.stretch[i], examples.labels[i]
        for at in range(indptr[i], indptr[i + 1]):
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
            scores[at] = sums[c] + np.float32(stretch) * bias[c] if c != y else np.float32(-1e30)
            sums[c] = 0
        least, near = np.float32(largest(scores[:count]) - window), np.uint64(0)
        for at in range(count):  # most are far behind, and leave without a branch
            c, score = met[at], scores[at]
            met[near], scores[near] = c, score
            near += np.uint64(score >= least)
        lengths[i] = _keep_best(lists[i], best, met[:near], scores)


@compiled(leaf=True, inline=True)
def _keep_best(top: NDArray, best: NDArray, met: NDArray, scores: NDArray) -> int:
    """Put the best of the classes `met` in `top`, each once, and return their number."""
    listed, r = 0, len(top)
    for at in range(len(met)):
        if listed < r or scores[at] > best[r - 1]:
            known = False
            for place in range(listed):
                known |= top[place] == met[at]
            if not known:
                place, listed = min(listed, r - 1), min(listed + 1, r)
                while place and best[place - 1] < scores[at]:
                    best[place], top[place] = best[place - 1], top[place - 1]
                    place -= 1
                best[place], top[place] = scores[at], met[at]
    return listed
