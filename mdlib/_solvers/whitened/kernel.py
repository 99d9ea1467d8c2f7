"""The default's kernel: Euclidean steps on dense unit rows, against a short list of rivals.

W has one row for each class, so a score is one short run of vector instructions. The weighted
sum of the iterates is ``clock * W - U``, as in the exact solver.
"""

import numpy as np
from numpy.typing import NDArray

from mdlib._solvers.compiled import call_loss, compiled, larger, prefetch
from mdlib._solvers.interface import ACTIVE, CLOCK, ERRORS, LOSS, STEPS, WEIGHT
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
    pace: NDArray,
) -> None:
    """Take one step, with margin 1, for each row number in `order`, changing W, U and `totals`.

    `lists` has one row of rivals for each example, or a single row that serves all of them.
    An example with `rests` left uses one up, and its step has no loss. Any other earns a rest for
    each `drift` by which it clears the margin, unless that is 0. `loss` is the address of a
    compiled loss, or 0 for the hinge. Class i takes steps of ``alpha * pace[i]``.
    """
    width, last = Z.shape[1], lists.shape[1] - 1
    z, unit = np.empty(width, W.dtype), W.dtype.type(1 / UNIT)
    zero, lowest = W.dtype.type(0), W.dtype.type(-1e30)
    scores = np.empty(last + 4, W.dtype)
    slopes = np.empty(last + 2)
    per_drift = 1 / drift if drift else 0.0
    awake, count = np.empty(len(order), np.uint64), 0
    for at in range(len(order)):
        i = np.uint64(order[at])
        totals[WEIGHT] += weights[i]
        awake[count] = at
        count += rests[i] == 0
        rests[i] -= rests[i] > 0
    for turn in range(count):
        soon = order[awake[min(turn + LOOK_AHEAD, count - 1)]]
        for byte in range(0, min(Z.strides[0], 512) + 63, 64):
            prefetch(Z.ctypes.data + soon * Z.strides[0] + byte)
        prefetch(lists.ctypes.data + min(soon, len(lists) - 1) * lists.strides[0])
        prefetch(labels.ctypes.data + soon * labels.strides[0])
        at = awake[turn]
        i = np.uint64(order[at])
        y, weight, row = labels[i], weights[i], np.uint64(min(order[at], len(lists) - 1))
        own = zero
        for j in range(width):
            z[j] = Z[i, j] * unit
            own += z[j] * W[y, j]
        for first in range(0, last + 1, 4):  # four at a time share the loads of z
            a, b = lists[row, first], lists[row, min(first + 1, last)]
            c, d = lists[row, min(first + 2, last)], lists[row, min(first + 3, last)]
            sa = sb = sc = sd = zero
            for j in range(width):
                sa += z[j] * W[a, j]
                sb += z[j] * W[b, j]
                sc += z[j] * W[c, j]
                sd += z[j] * W[d, j]
            scores[first], scores[first + 1], scores[first + 2], scores[first + 3] = sa, sb, sc, sd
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
                    _add(W, U, moved, z, W.dtype.type(step), clock)
        elif own - best < 1:
            top = last
            for place in range(last + 1):
                top = min(top, place if scores[place] == best else last)
            rival = lists[row, top]
            totals[LOSS] += weight * (1 - own + best)
            totals[ERRORS] += weight * (own <= best)
            totals[ACTIVE] += weight
            clock = clock_after(totals[STEPS] + at + 1, weighted)
            _add(W, U, y, z, W.dtype.type(alpha * weight * pace[y]), clock)
            _add(W, U, rival, z, W.dtype.type(-alpha * weight * pace[rival]), clock)
    totals[STEPS] += len(order)
    totals[CLOCK] = clock_after(totals[STEPS], weighted)


@compiled(vector=True, leaf=True)
def _add(W: NDArray, U: NDArray, i: int, z: NDArray, step: float, clock: float) -> None:
    for j in range(len(z)):
        W[i, j] += step * z[j]
    if len(U):
        past = clock * step
        for j in range(len(z)):
            U[i, j] += past * z[j]


@compiled()
def clock_after(steps: float, weighted: bool) -> float:
    """Return the total weight of the iterates from 0 to `steps` - 1."""
    return steps * (steps - 1) / 2 if weighted else steps
