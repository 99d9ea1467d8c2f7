"""The default's kernel: Euclidean steps on dense unit rows, against a short list of rivals.

W has one row for each class, so a score is one short run of vector instructions. The weighted
sum of the iterates is ``clock * W - U``, as in the exact solver.
"""

import numpy as np
from numpy.typing import NDArray

from mdlib._solvers.compiled import call_loss, compiled, larger, prefetch
from mdlib._solvers.interface import ACTIVE, CLOCK, ERRORS, LOSS, STEPS, WEIGHT
from mdlib._solvers.whitened.vectors import add_row, products
from mdlib._solvers.whitened.whitening import UNIT

# The number of steps by which loading a row runs ahead of using it.
LOOK_AHEAD = 4


@compiled(vector=True)
def run_steps(
    Z: NDArray,
    labels: NDArray,
    weights: NDArray,
    lists: NDArray,
    rests: NDArray,
    drift: float,
    order: NDArray,
    alpha: float,
    weighted: bool,
    W: NDArray,
    U: NDArray,
    totals: NDArray,
    loss: int,
    ceiling: float,
    pace: NDArray,
) -> None:
    """Take one step, with margin 1, for each row number in `order`, changing W, U and `totals`.

    `lists` has one row of rivals for each example, or a single row that serves all of them.
    An example with `rests` left uses one up, and its step has no loss. Any other earns a rest for
    each `drift` by which it clears the margin, unless that is 0. `loss` is the address of a
    compiled loss, or 0 for the hinge, which causes no step once it reaches the `ceiling`. Class i
    takes steps of ``alpha * pace[i]``. W and U may have more columns than Z, which are left alone.
    """
    last, unit, lowest = lists.shape[1] - 1, W.dtype.type(1 / UNIT), W.dtype.type(-1e30)
    scores = np.empty(last + 8, W.dtype)
    slopes = np.empty(last + 2)
    per_drift = 1 / drift if drift else 0.0
    awake, count, mass = np.empty(len(order), np.uint64), 0, 0.0
    for at in range(len(order)):
        i = np.uint64(order[at])
        mass += weights[i]
        awake[count] = at
        count += rests[i] == 0
        rests[i] -= rests[i] > 0
    totals[WEIGHT] += mass
    for turn in range(count):
        soon = order[awake[min(turn + LOOK_AHEAD, count - 1)]]
        for byte in range(0, min(Z.strides[0], 512) + 63, 64):
            prefetch(Z.ctypes.data + soon * Z.strides[0] + byte)
        prefetch(lists.ctypes.data + min(soon, len(lists) - 1) * lists.strides[0])
        prefetch(labels.ctypes.data + soon * labels.strides[0])
        at = awake[turn]
        i = np.uint64(order[at])
        y, weight, row = labels[i], weights[i], np.uint64(min(order[at], len(lists) - 1))
        for first in range(0, last + 1, 8):  # nine at a time share the loads of the row
            a, b = lists[row, first], lists[row, min(first + 1, last)]
            c, d = lists[row, min(first + 2, last)], lists[row, min(first + 3, last)]
            e, f = lists[row, min(first + 4, last)], lists[row, min(first + 5, last)]
            g, h = lists[row, min(first + 6, last)], lists[row, min(first + 7, last)]
            found = products(Z, i, W, (a, b, c, d, e, f, g, h, y))
            for place in range(8):
                scores[first + place] = found[place] * unit
            own = found[8] * unit
        if len(lists) == 1:
            scores[y] = lowest
        best = np.float64(lowest)  # found without a branch, which would be mispredicted
        for place in range(last + 1):
            best = larger(best, np.float64(scores[place]))
        rests[i] = min(max(own - best - 1, 0) * per_drift, 255)
        if loss:
            place_of_own = y if len(lists) == 1 else last + 1
            for place in range(last + 1):
                slopes[place] = scores[place]
            slopes[place_of_own] = own
            size = last + 1 + (len(lists) > 1)
            totals[LOSS] += weight * call_loss(loss, slopes.ctypes.data, size, place_of_own, 1.0)
            totals[ERRORS] += weight * (own <= best)
            clock = clock_after(totals[STEPS] + at + 1, weighted)
            for place in range(size):
                if slopes[place] != 0:
                    moved = y if place > last else lists[row, place]
                    step = -alpha * weight * slopes[place] * pace[moved]
                    _add(W, U, moved, Z, i, step, clock)
        elif own - best < 1:
            top = last
            for place in range(last + 1):
                top = min(top, place if scores[place] == best else last)
            rival = lists[row, top]
            totals[LOSS] += weight * (1 - own + best)
            totals[ERRORS] += weight * (own <= best)
            totals[ACTIVE] += weight
            if 1 - own + best >= ceiling:
                continue
            clock = clock_after(totals[STEPS] + at + 1, weighted)
            _add(W, U, y, Z, i, alpha * weight * pace[y], clock)
            _add(W, U, rival, Z, i, -alpha * weight * pace[rival], clock)
    totals[STEPS] += len(order)
    totals[CLOCK] = clock_after(totals[STEPS], weighted)


@compiled(leaf=True, inline=True)
def _add(W: NDArray, U: NDArray, c: int, Z: NDArray, i: int, step: float, clock: float) -> None:
    add_row(W, c, step / UNIT, Z, i)
    if len(U):
        add_row(U, c, clock * step / UNIT, Z, i)


@compiled()
def clock_after(steps: float, weighted: bool) -> float:
    """Return the total weight of the iterates from 0 to `steps` - 1."""
    return steps * (steps - 1) / 2 if weighted else steps
