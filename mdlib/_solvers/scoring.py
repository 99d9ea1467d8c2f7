"""Score rows against a model that is stored by feature, in blocks, on every core."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from mdlib._solvers import rows
from mdlib._solvers.compiled import compiled, largest, prefetch
from mdlib._solvers.threads import for_blocks

#: Up to this many dense rows, converting the weights for BLAS costs more than it saves.
FEW_ROWS = 8
#: The classes whose best score is found at once, by vector instructions.
GROUP = 64
#: The most weights that are spread into dense rows for one call.
SPREAD = 2**22


def scores(X: Any, w: Any, intercept: NDArray) -> NDArray:
    """Return ``X @ w + intercept``, of shape (m, k), for an array or CSR `w` of shape (d, k)."""
    result = np.empty((X.shape[0], w.shape[1]), np.result_type(X.dtype, w.dtype))
    if sp.issparse(w):
        _sparse(X, w, intercept, result, np.empty((X.shape[0], 0), np.intp))
    else:
        _dense(X, w, intercept, result.__setitem__)
    return result


def top(X: Any, w: Any, intercept: NDArray, count: int) -> NDArray:
    """Return the indices of each row's `count` best classes, shape (m, count), ties in order."""
    best = np.empty((X.shape[0], count), np.intp)

    def keep_best(block: slice, scores: NDArray) -> None:
        for place in range(count):
            best[block, place] = found = scores.argmax(axis=1)
            scores[np.arange(len(found)), found] = -np.inf

    if sp.issparse(w):
        _sparse(X, w, intercept, np.empty((X.shape[0], 0), np.result_type(X.dtype, w.dtype)), best)
    else:
        _dense(X, w, intercept, keep_best)
    return best


def visit(X: Any, w: Any, intercept: NDArray, use: Callable[[slice, NDArray], None]) -> None:
    """Call `use`, from several threads, with each block of rows and a copy of its scores."""
    if not sp.issparse(w):
        _dense(X, w, intercept, use)
        return
    dtype = np.result_type(X.dtype, w.dtype)
    model = _sparse_model(X.shape[0], w, intercept.astype(dtype))

    def work(block: slice) -> None:
        part = sp.csr_array(X[block])
        result = np.empty((part.shape[0], w.shape[1]), dtype)
        _rank(*rows.arrays(part), *model, result, np.empty((len(result), 0), np.intp))
        use(block, result)

    for_blocks(work, X.shape[0], max(w.shape[1], 512 if sp.issparse(X) else X.shape[1]))


def _dense(X: Any, w: NDArray, intercept: NDArray, use: Callable[[slice, NDArray], None]) -> None:
    dtype, m = np.result_type(X.dtype, w.dtype), X.shape[0]
    if w.dtype == np.float32 != dtype and (sp.issparse(X) or m <= FEW_ROWS):
        weights = rows.frozen(w)[0]

        def product(part: Any) -> NDArray:
            return _mixed_product(*rows.arrays(sp.csr_array(part)), weights)
    else:
        # Converted once: a product of mixed types or orders would copy the weights in each block.
        weights = np.ascontiguousarray(w, dtype)

        def product(part: Any) -> NDArray:
            return part @ weights

    def work(block: slice) -> None:
        scores = product(X[block])
        scores += intercept
        use(block, scores)

    # A block of X is itself copied if it is sparse, or of a lower precision than the weights.
    copied = X.size // m if sp.issparse(X) or X.dtype != dtype else 0
    for_blocks(work, m, max(w.shape[1], copied))


@compiled(vector=True)
def _mixed_product(data: NDArray, indices: NDArray, ends: NDArray, w: NDArray) -> NDArray:
    """Multiply float64 rows by float32 weights, converting only the weights that are used."""
    result = np.zeros((len(ends) - 1, w.shape[1]))
    for i in range(len(result)):
        for at in range(ends[i], ends[i + 1]):
            x, row, sums = data[at], w[indices[at]], result[i]
            for c in range(len(sums)):
                sums[c] += x * row[c]
    return result


def _sparse_model(m: int, w: Any, intercept: NDArray) -> tuple[NDArray, ...]:
    """Return the arrays by which `_rank` scores `m` rows."""
    k, heavy = w.shape[1], np.empty(0, np.int32)
    if m > FEW_ROWS:
        # A feature that many classes use is quicker to add as a dense row. The sums are the same.
        counts = np.diff(w.indptr)
        heavy = np.flatnonzero(counts > max(k // 12, 8)).astype(np.int32)
        heavy = np.sort(heavy[np.argsort(-counts[heavy], kind="stable")[: SPREAD // k]])
    spread = w[heavy].toarray() if len(heavy) else np.empty((0, k), w.dtype)
    return *rows.frozen(w.data, w.indices, w.indptr, intercept), heavy, spread


def _sparse(X: Any, w: Any, intercept: NDArray, result: NDArray, best: NDArray) -> None:
    m = X.shape[0]
    model = _sparse_model(m, w, intercept.astype(result.dtype))

    def work(block: slice) -> None:
        part = X if block.stop - block.start == m else X[block]
        part = part if sp.issparse(part) else sp.csr_array(part)
        _rank(*rows.arrays(part), *model, result[block], best[block])

    for_blocks(work, m, 512 if sp.issparse(X) else X.shape[1])


@compiled()
def _rank(
    data: NDArray,
    indices: NDArray,
    ends: NDArray,
    weights: NDArray,
    classes: NDArray,
    firsts: NDArray,
    intercept: NDArray,
    heavy: NDArray,
    spread: NDArray,
    result: NDArray,
    best: NDArray,
) -> None:
    """Fill `result` with the scores and `best` with the best classes, if they have columns."""
    k, groups = len(intercept), -(-len(intercept) // GROUP)
    sums, tops = np.full(groups * GROUP, -np.inf, result.dtype), np.empty(groups, result.dtype)
    for i in range(len(ends) - 1):
        for at in range(ends[i + 1], ends[min(i + 2, len(ends) - 1)]):
            prefetch(weights.ctypes.data + weights.itemsize * np.int64(firsts[indices[at]]))
            prefetch(classes.ctypes.data + classes.itemsize * np.int64(firsts[indices[at]]))
        for c in range(k):
            sums[c] = intercept[c]
        for at in range(ends[i], ends[i + 1]):
            j, x = indices[at], result.dtype.type(data[at])
            place = (
                np.searchsorted(heavy, j) if 12 * (firsts[j + 1] - firsts[j]) > k else len(heavy)
            )
            if place < len(heavy) and heavy[place] == j:
                row = spread[place]
                for c in range(k):
                    sums[c] += x * row[c]
            else:
                for entry in range(np.uint64(firsts[j]), np.uint64(firsts[j + 1])):
                    sums[np.uint32(classes[entry])] += x * weights[entry]
        for c in range(result.shape[1]):
            result[i, c] = sums[c]
        if best.shape[1]:
            _select(sums, tops, best[i], k)


@compiled(leaf=True)
def _select(sums: NDArray, tops: NDArray, best: NDArray, k: int) -> None:
    for group in range(len(tops)):
        tops[group] = largest(sums[group * GROUP : (group + 1) * GROUP])
    for place in range(len(best)):
        group, score = 0, largest(tops)
        while tops[group] != score and group + 1 < len(tops):
            group += 1
        c = group * GROUP
        while sums[c] != score and c + 1 < (group + 1) * GROUP:
            c += 1
        best[place], sums[c] = min(c, k - 1), -np.inf  # a NaN is equal to nothing
        tops[group] = largest(sums[group * GROUP : (group + 1) * GROUP])
