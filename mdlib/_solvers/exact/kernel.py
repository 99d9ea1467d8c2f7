"""The loop of `mdlib.descent` for the hinge loss, compiled and lazy.

Class i is a direction ``V[:, i]`` and a few scalars, so shrinking it costs O(1)::

    w_i                = scale[i] * V[:, i]
    |grad psi(w)_i|    = c p * dual[i]
    weighted sum of w_i = (offset[i] + scale[i] * clock) * V[:, i] - U[:, i]

where ``clock`` is the total weight of the iterates so far. V has one row for each feature, so
scoring all classes is one run of vector instructions for each non-zero of the example.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdlib._solvers.compiled import compiled, larger, prefetch

# Rows of the table of scalars, which has one column for each class.
SCALE, OFFSET, DUAL, NORM, NORM2 = range(5)
# Entries of the running totals. SIZE is the sum of the row norms and SLOPE its derivative.
STEPS, CLOCK, SIZE, SLOPE, WEIGHT, LOSS, ERRORS, ACTIVE = range(8)
LOWEST = -1e300
CACHE_BYTES = 2**20
# Up to here, eight terms of the binomial series give (1 - u)^power to float64 precision.
SERIES_LIMIT = 1 / 128


class Examples(NamedTuple):
    """Training rows, as CSR arrays or, if `indptr` is empty, as a flat dense array."""

    data: NDArray
    indices: NDArray
    indptr: NDArray
    labels: NDArray
    weights: NDArray
    stretch: NDArray  # each row is multiplied by its entry
    constant: float  # the value of the last feature, which is 0 without an intercept


class Rule(NamedTuple):
    """The constants of a run."""

    alpha: float  # the step, divided by c p
    rho: float
    power: float  # 1 / (p - 1)
    row_limit: float  # the radius of the product domain, or 0
    sum_limit: float  # the radius of the l1/l2 ball, or 0
    slack: float  # the relative precision of the projection on that ball
    lazy: bool  # whether a scale can differ from 1
    weighted: bool


class State(NamedTuple):
    """All that a run changes. An array that the run does not need is empty."""

    V: NDArray  # (d + 1, k), in the precision of the data
    U: NDArray  # (d + 1, k), float64, for the average
    H: NDArray  # (d + 1, k), sums of squared subgradients, for the adaptive potential
    S: NDArray  # (d + 1, k), float64, the sum of subgradients, for the certificate
    rows: NDArray  # (5, k)
    totals: NDArray  # (8,)


@compiled()
def run_steps(examples: Examples, order: NDArray, rule: Rule, state: State) -> None:
    """Take one exact mirror step for each row number in `order`, changing `state`."""
    V, rows, totals = state.V, state.rows, state.totals
    width, k = V.shape
    longest = width
    if len(examples.indptr):
        longest = 1
        for i in order:
            longest = max(longest, examples.indptr[i + 1] - examples.indptr[i] + 1)
    index, value = np.zeros(longest + 4, np.uint32), np.zeros(longest + 4, V.dtype)
    raw, scores, scale = np.empty(k, V.dtype), np.empty(k), rows[SCALE]
    for at, i in enumerate(order):
        last = len(order) - 1
        _look_ahead(examples, V, order[min(at + 1, last)], order[min(at + 2, last)])
        soon = order[min(at + 4, last)]  # with many rows, even these arrays outgrow the cache
        prefetch(examples.indptr.ctypes.data + 8 * soon)
        prefetch(examples.labels.ctypes.data + 8 * soon)
        prefetch(examples.weights.ctypes.data + 8 * soon)
        prefetch(examples.stretch.ctypes.data + 8 * soon)
        totals[CLOCK] += totals[STEPS] if rule.weighted else 1.0
        totals[STEPS] += 1
        count = _gather(examples, i, width - 1, index, value)
        _score(V, index, value, count, raw)
        y, weight = examples.labels[i], examples.weights[i]
        own, best = _own_and_best(raw, scale, y, scores)
        margin = (own - best) * examples.stretch[i]
        totals[WEIGHT] += weight
        if margin < rule.rho:
            totals[LOSS] += weight * (1 - margin / rule.rho)
            totals[ERRORS] += weight * (margin <= 0)
            totals[ACTIVE] += weight
            rival = _first(scores, best, y)
            size = weight * examples.stretch[i] / rule.rho
            _move(state, rule, y, -size, index, value, count)
            _move(state, rule, rival, size, index, value, count)
            if rule.sum_limit:
                _project(rows, totals, rule, max(rows[DUAL, y], rows[DUAL, rival]))


@compiled()
def _look_ahead(examples: Examples, V: NDArray, following: int, after: int) -> None:
    """Start loading the row `after` the next, and the weights that the `following` row needs."""
    data, indices, indptr = examples.data, examples.indices, examples.indptr
    d = len(V) - 1
    first, end = (indptr[after], indptr[after + 1]) if len(indptr) else (after * d, after * d + d)
    for at in range(first, min(end, first + 128) + 8, 8):
        prefetch(data.ctypes.data + at * data.itemsize)
        if len(indptr):
            prefetch(indices.ctypes.data + at * indices.itemsize)
    if len(indptr) and V.nbytes > CACHE_BYTES:
        for at in range(indptr[following], indptr[following + 1]):
            for byte in range(0, min(V.strides[0], 256), 64):
                prefetch(V.ctypes.data + np.int64(indices[at]) * V.strides[0] + byte)


@compiled()
def _gather(examples: Examples, i: int, d: int, index: NDArray, value: NDArray) -> int:
    """List the non-zeros of row i. Dense and sparse data share all arithmetic after this."""
    count = np.uint64(0)
    if len(examples.indptr):
        for at in range(examples.indptr[i], examples.indptr[i + 1]):
            x = examples.data[np.uint64(at)]
            index[count], value[count] = examples.indices[np.uint64(at)], x
            count += np.uint64(x != 0)
    else:
        for j in range(d):
            x = examples.data[np.uint64(i * d + j)]
            index[count], value[count] = j, x
            count += np.uint64(x != 0)
    end = np.int64(count)
    index[end], value[end] = d, examples.constant
    for pad in range(1, 4):
        index[end + pad], value[end + pad] = d, 0
    return end + (examples.constant != 0)  # type: ignore[return-value]


@compiled(vector=True)
def _score(V: NDArray, index: NDArray, value: NDArray, count: int, raw: NDArray) -> None:
    for j in range(len(raw)):
        raw[j] = 0
    # Four features at a time, so that the scores are loaded and stored a quarter as often.
    for at in range(0, count, 4):
        a, b, c, d = index[at], index[at + 1], index[at + 2], index[at + 3]
        xa, xb, xc, xd = value[at], value[at + 1], value[at + 2], value[at + 3]
        for j in range(len(raw)):
            raw[j] += xa * V[a, j] + xb * V[b, j] + xc * V[c, j] + xd * V[d, j]


@compiled(vector=True)
def _own_and_best(raw: NDArray, scale: NDArray, y: int, scores: NDArray) -> tuple[float, float]:
    best = LOWEST
    for j in range(len(raw)):
        score = raw[j] * scale[j]
        score = score if j != y else LOWEST
        scores[j] = score
        best = larger(score, best)
    return raw[y] * scale[y], best


@compiled(vector=True)
def _first(scores: NDArray, best: float, y: int) -> int:
    first = len(scores)
    for j in range(len(scores)):
        first = min(first, j if scores[j] == best else len(scores))
    return first if first < len(scores) else int(y == 0)  # none is found after an overflow


@compiled()
def _move(
    state: State, rule: Rule, i: int, size: float, index: NDArray, value: NDArray, count: int
) -> None:
    """Apply to class i the subgradient ``size * x``."""
    V, U, H, S, rows, totals = state
    stretch = 1.0  # of V[:, i] into the dual point
    if rule.lazy and rows[NORM, i] > 0:
        stretch = rows[DUAL, i] / rows[NORM, i]
        if stretch < 1 / 16:  # or V would grow, and the average would lose digits
            _rescale(state, i, stretch)
            stretch = 1.0
    past = rows[OFFSET, i] + rows[SCALE, i] * totals[CLOCK]
    if rule.lazy and rows[NORM, i] == 0:
        past = 0.0  # it multiplies a zero row, and any other value could swamp tiny weights
    step, norm2 = rule.alpha / stretch, rows[NORM2, i]
    for at in range(count):
        j, g = index[at], size * value[at]
        if len(S):
            S[j, i] += g
        if len(H):
            H[j, i] += g * g
            g = g / np.sqrt(H[j, i]) if H[j, i] > 0 else 0.0
        old = np.float64(V[j, i])
        V[j, i] = old - step * g
        new = np.float64(V[j, i])
        norm2 += (new - old) * (new + old)
        if len(U):
            U[j, i] += past * (new - old)
    if not rule.lazy:
        return
    if norm2 < 1e-4 * rows[NORM2, i]:  # the update cancelled the row, and the sum with it
        norm2 = _norm2(V, i)
    norm = np.sqrt(norm2)
    dual = stretch * norm
    if rule.row_limit:
        dual = min(dual, rule.row_limit ** (1 / rule.power))
    length = dual if rule.power == 1 else dual**rule.power
    if rule.sum_limit:
        if rule.power != 1:
            # So long a row would swamp the offset's digits, and `_project` recomputes it anyway.
            length = min(length, 4 * rule.sum_limit)
        before = rows[SCALE, i] * rows[NORM, i]
        totals[SIZE] += length - before
        totals[SLOPE] += length / dual if dual > 0 else 0.0
        totals[SLOPE] -= before / rows[DUAL, i] if rows[DUAL, i] > 0 else 0.0
    rows[SCALE, i] = length / norm if norm > 0 else 0.0
    rows[OFFSET, i] = past - rows[SCALE, i] * totals[CLOCK]
    rows[DUAL, i], rows[NORM, i], rows[NORM2, i] = dual, norm, norm2


@compiled()
def _norm2(V: NDArray, i: int) -> float:
    total = 0.0
    for j in range(len(V)):
        total += np.float64(V[j, i]) ** 2
    return total


@compiled()
def _rescale(state: State, i: int, factor: float) -> None:
    """Multiply direction i by `factor`, after moving its share of the average into U."""
    V, U, _, _, rows, totals = state
    past = rows[OFFSET, i] + rows[SCALE, i] * totals[CLOCK]
    for j in range(len(V)):
        if len(U):
            U[j, i] -= past * V[j, i]
        V[j, i] *= factor
    length = rows[SCALE, i] * rows[NORM, i]
    rows[NORM2, i] = _norm2(V, i)
    rows[NORM, i] = np.sqrt(rows[NORM2, i])
    rows[SCALE, i] = length / rows[NORM, i] if rows[NORM, i] > 0 else 0.0
    rows[OFFSET, i] = -rows[SCALE, i] * totals[CLOCK]


@compiled()
def _project(rows: NDArray, totals: NDArray, rule: Rule, largest: float) -> None:
    """Project on the l1/l2 ball by Newton's method, which approaches λ from below."""
    limit = rule.sum_limit
    if totals[SIZE] > 2 * limit:  # far outside: no row may exceed the radius alone
        _shrink(rows, totals, rule.power, max(0.0, largest - limit ** (1 / rule.power)))
    for _ in range(100):
        excess = totals[SIZE] - limit
        if not excess > rule.slack * limit:
            break
        _shrink(rows, totals, rule.power, excess / (rule.power * totals[SLOPE]))


@compiled(vector=True)
def _shrink(rows: NDArray, totals: NDArray, power: float, lam: float) -> None:
    """Lower every dual norm by `lam`: row i is multiplied by (1 - lam / dual[i])₊^power."""
    if power == 1:
        _shrink_euclidean(rows[SCALE], rows[OFFSET], rows[DUAL], totals, lam)
        return
    clock, q = totals[CLOCK], power - 1
    c1 = -q
    c2 = c1 * (1 - q) / 2
    c3 = c2 * (2 - q) / 3
    c4 = c3 * (3 - q) / 4
    c5 = c4 * (4 - q) / 5
    c6 = c5 * (5 - q) / 6
    c7 = c6 * (6 - q) / 7
    size, slope, postponed = 0.0, 0.0, 0
    for j in range(rows.shape[1]):
        dual, scale = rows[DUAL, j], rows[SCALE, j]
        alive = dual > lam
        inverse = 1 / (dual if alive else 1.0)
        u = lam * inverse
        # A call to pow would stop vectorisation. Rows beyond the series are marked by a sign.
        series = 1 + u * (c1 + u * (c2 + u * (c3 + u * (c4 + u * (c5 + u * (c6 + u * c7))))))
        hard = alive & (u > SERIES_LIMIT)
        part = scale * series if alive & (not hard) else 0.0
        new = part * (1 - u)
        size += new * rows[NORM, j]
        slope += part * rows[NORM, j] * inverse
        postponed += hard
        rows[OFFSET, j] += (scale - new) * clock
        rows[SCALE, j] = new
        rows[DUAL, j] = (lam - dual if hard else dual - lam) if alive else 0.0
    if postponed:
        for j in range(rows.shape[1]):
            if rows[DUAL, j] < 0:
                rows[DUAL, j] = dual = -rows[DUAL, j]
                length = dual**power
                size += length
                slope += length / dual
                rows[SCALE, j] = length / rows[NORM, j]
                rows[OFFSET, j] -= rows[SCALE, j] * clock
    totals[SIZE], totals[SLOPE] = size, slope


@compiled(vector=True)
def _shrink_euclidean(
    scale: NDArray, offset: NDArray, dual: NDArray, totals: NDArray, lam: float
) -> None:
    """Do the same where a row's norm is its dual norm, which needs no series."""
    clock, size, slope = totals[CLOCK], 0.0, 0.0
    for j in range(len(dual)):
        alive = dual[j] > lam
        length = dual[j] - lam if alive else 0.0
        new = scale[j] * length / (dual[j] if alive else 1.0)
        offset[j] += (scale[j] - new) * clock
        scale[j], dual[j] = new, length
        size += length
        slope += 1.0 if alive else 0.0
    totals[SIZE], totals[SLOPE] = size, slope
