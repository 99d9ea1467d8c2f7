"""Euclidean steps on sparse unit rows, against a short list of rivals, with sparse weights.

The weighted sum of the iterates is ``clock * V - U``, as in the exact solver.
"""

import numpy as np
from numpy.typing import NDArray

from mdlib._solvers.compiled import call_loss, compiled, prefetch
from mdlib._solvers.interface import CLOCK, ERRORS, LOSS, STEPS, WEIGHT
from mdlib._solvers.rows import Examples
from mdlib._solvers.table import BUCKET, CLASSES, FIRST, SIZE, Table, find, has_room, home, insert

#: Weights are asked for so many features before their turn, and their blocks twice as many. A long
#: row's requests, made all at once, would be more than the processor keeps.
AHEAD = 8


@compiled()
def run_steps(
    examples: Examples,
    order: NDArray,
    lists: NDArray,
    lengths: NDArray,
    rests: NDArray,
    slack: float,
    alpha: NDArray,
    weighted: bool,
    loss: int,
    ceiling: float,
    table: Table,
    V: NDArray,
    U: NDArray,
    totals: NDArray,
) -> int:
    """Take one step, with margin 1, for each row in `order`. Return how many there was room for.

    Row i competes with the first ``lengths[i]`` classes of ``lists[i]``. A class leaves the list
    when it is more than `slack` from being the best rival within the margin, and a row with none
    left causes no step. Its entry of `rests` gets the number of such slacks by which it clears the
    margin. `loss` is the address of a compiled loss, or 0 for the hinge, which causes no step once
    it reaches the `ceiling`. `alpha` has the step of each class.
    """
    index, value = _buffers(examples, order)
    classes, scores = np.empty(lists.shape[1] + 1, np.int64), np.empty(lists.shape[1] + 1)
    for at, i in enumerate(order):
        _look_ahead(examples, table, V, lists, lengths, order, at)
        listed, count = np.int64(lengths[i]), 0
        if listed:
            count = _gather(examples, i, len(table.blocks) - 1, index, value)
            if not has_room(table, index, count, listed + 1 if loss else 2):
                return at
        y, weight = examples.labels[i], examples.weights[i]
        totals[CLOCK] += totals[STEPS] if weighted else 1.0
        totals[STEPS] += 1
        totals[WEIGHT] += weight
        if not listed:
            continue
        for place in range(listed):
            classes[place] = lists[i, place]
        classes[listed] = y
        _score(table, V, index, value, count, classes, listed + 1, scores)
        own, top = scores[listed], 0
        for place in range(listed):
            top = place if scores[place] > scores[top] else top
        totals[ERRORS] += weight * (own <= scores[top])
        if loss:
            totals[LOSS] += weight * call_loss(loss, scores.ctypes.data, listed + 1, listed, 1.0)
            for place in range(listed + 1):
                if scores[place] != 0:
                    step = -alpha[classes[place]] * weight * scores[place]
                    _add(table, V, U, classes[place], step, totals[CLOCK], index, value, count)
            continue
        if own - scores[top] < 1:
            totals[LOSS] += weight * (1 - own + scores[top])
        if 1 - ceiling < own - scores[top] < 1:
            _add(table, V, U, y, alpha[y] * weight, totals[CLOCK], index, value, count)
            rival = classes[top]
            _add(table, V, U, rival, -alpha[rival] * weight, totals[CLOCK], index, value, count)
        least, staying = max(own - 1, scores[top]) - slack, 0
        for place in range(listed):
            lists[i, staying] = classes[place]
            staying += scores[place] >= least
        lengths[i] = staying
        rests[i] = min(max(own - 1 - scores[top], 0) / slack, 255)
    return len(order)


@compiled()
def _buffers(examples: Examples, order: NDArray) -> tuple[NDArray, NDArray]:
    longest = 0
    for i in order:
        longest = max(longest, examples.indptr[i + 1] - examples.indptr[i])
    return np.empty(longest + 1, np.uint32), np.empty(longest + 1, np.float32)


@compiled(leaf=True, inline=True)
def _gather(examples: Examples, i: int, d: int, index: NDArray, value: NDArray) -> int:
    """List the non-zeros of unit row i, and last the constant feature."""
    count, stretch = 0, examples.stretch[i]
    for at in range(examples.indptr[i], examples.indptr[i + 1]):
        index[count], value[count] = examples.indices[at], examples.data[at] * stretch
        count += examples.data[at] != 0
    index[count], value[count] = d, examples.constant * stretch
    return count + 1


@compiled(leaf=True, inline=True)
def _look_ahead(
    examples: Examples,
    table: Table,
    V: NDArray,
    lists: NDArray,
    lengths: NDArray,
    order: NDArray,
    at: int,
) -> None:
    """Start loading what the next rows need. Each address depends on the load before it."""
    last, indptr, indices = len(order) - 1, examples.indptr, examples.indices
    i = order[min(at + 8, last)]
    prefetch(indptr.ctypes.data + 8 * i)
    prefetch(lengths.ctypes.data + lengths.itemsize * i)
    prefetch(examples.weights.ctypes.data + 8 * i)
    i = order[min(at + 5, last)]
    if lengths[i]:
        prefetch(examples.labels.ctypes.data + 8 * i)
        prefetch(examples.stretch.ctypes.data + 8 * i)
        prefetch(lists.ctypes.data + lists.strides[0] * i)
        for entry in (indptr[i], indptr[i + 1] - 1):
            prefetch(indices.ctypes.data + 4 * entry)
            prefetch(examples.data.ctypes.data + examples.data.itemsize * entry)
    i = order[min(at + 2, last)]
    for entry in range(indptr[i], min(indptr[i + 1], indptr[i] + 2 * AHEAD) if lengths[i] else 0):
        prefetch(table.blocks.ctypes.data + 12 * np.int64(indices[entry]))
    i = order[min(at + 1, last)]
    for entry in range(indptr[i], min(indptr[i + 1], indptr[i] + AHEAD) if lengths[i] else 0):
        _fetch(table, V, indices[entry], examples.labels[i], lists[i], lengths[i])


@compiled(leaf=True, inline=True)
def _fetch(table: Table, V: NDArray, j: int, y: int, rivals: NDArray, listed: int) -> None:
    """Start loading feature j's buckets for class y and for the first `listed` of its rivals."""
    first, size, k = table.blocks[j, FIRST], table.blocks[j, SIZE], table.ledger[CLASSES]
    byte = 4 * np.int64(first + home(size, k, y))
    prefetch(table.keys.ctypes.data + byte)
    prefetch(V.ctypes.data + byte)
    for place in range(listed if size > BUCKET else 0):
        byte = 4 * np.int64(first + home(size, k, np.int64(rivals[place])))
        prefetch(V.ctypes.data + byte)
        if size != k:
            prefetch(table.keys.ctypes.data + byte)


@compiled(leaf=True, inline=True)
def _score(
    table: Table,
    V: NDArray,
    index: NDArray,
    value: NDArray,
    count: int,
    classes: NDArray,
    listed: int,
    scores: NDArray,
) -> None:
    k = table.ledger[CLASSES]
    for place in range(listed):
        scores[place] = 0
    for at in range(count):
        if at + 2 * AHEAD < count:
            prefetch(table.blocks.ctypes.data + 12 * np.int64(index[at + 2 * AHEAD]))
        if at + AHEAD < count:
            _fetch(table, V, index[at + AHEAD], classes[listed - 1], classes, listed - 1)
        first, size = table.blocks[index[at], FIRST], table.blocks[index[at], SIZE]
        for place in range(listed):
            slot = np.uint64(find(table.keys, first, size, k, classes[place]))
            scores[place] += value[at] * V[slot, 0]


@compiled(leaf=True, inline=True)
def _add(
    table: Table,
    V: NDArray,
    U: NDArray,
    c: int,
    step: float,
    clock: float,
    index: NDArray,
    value: NDArray,
    count: int,
) -> None:
    unused, k = V[:0], table.ledger[CLASSES]
    for at in range(count if len(U) else 0):  # scoring has loaded all but these
        first, size = table.blocks[index[at], FIRST], table.blocks[index[at], SIZE]
        prefetch(U.ctypes.data + 4 * np.int64(first + home(size, k, c)))
    for at in range(count):
        slot = np.uint64(insert(table, index[at], c, V, U, unused, unused))
        V[slot, 0] += step * value[at]
        if len(U):
            U[slot, 0] += clock * step * value[at]
