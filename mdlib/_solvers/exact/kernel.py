"""The loop of `mdlib.descent`, compiled and lazy. `state` says how the weights are stored."""

import numpy as np
from numpy.typing import NDArray

from mdlib._solvers.compiled import call_loss, call_number, compiled, larger, prefetch
from mdlib._solvers.exact.projection import project, shrink_all
from mdlib._solvers.exact.state import DUAL, NORM, NORM2, OFFSET, SCALE, Rule, State
from mdlib._solvers.interface import ACTIVE, CLOCK, ERRORS, LOSS, SIZE, SLOPE, STEPS, WEIGHT
from mdlib._solvers.rows import Examples
from mdlib._solvers.table import PAIRS, Table, find, has_room, insert

LOWEST = -1e300
CACHE_BYTES = 2**20
SPARE = 16


@compiled()
def run_steps(examples: Examples, order: NDArray, rule: Rule, state: State) -> int:
    """Take one exact mirror step for each row number in `order`, changing `state`.

    Returns the number of steps, which is fewer if the table of sparse weights must grow first.
    """
    V, rows, totals, table = state.V, state.rows, state.totals, state.table
    k, sparse = rows.shape[1], len(table.blocks) > 0
    longest = width = len(table.blocks) if sparse else len(V)
    if len(examples.indptr):
        longest = 1
        for i in order:
            longest = max(longest, examples.indptr[i + 1] - examples.indptr[i] + 1)
    index, value = np.zeros(longest + 4, np.uint32), np.zeros(longest + 4, V.dtype)
    padded, scores, scale = np.empty(k + SPARE, V.dtype), np.empty(k), rows[SCALE]
    if rule.norm_limit:
        scale = np.ones(k)
    raw, scratch = padded[:k], np.empty((4, k))
    for at, i in enumerate(order):
        last = len(order) - 1
        _look_ahead(examples, V, width, order[min(at + 1, last)], order[min(at + 2, last)])
        soon = order[min(at + 4, last)]  # with many rows, even these arrays outgrow the cache
        prefetch(examples.indptr.ctypes.data + 8 * soon)
        prefetch(examples.labels.ctypes.data + 8 * soon)
        prefetch(examples.weights.ctypes.data + 8 * soon)
        prefetch(examples.stretch.ctypes.data + 8 * soon)
        count = _gather(examples, i, width - 1, index, value)
        if not sparse:
            _score(V, index, value, count, raw)
        elif has_room(table, index, count, 2 if rule.loss == 0 else k):
            _score_table(table, V, index, value, count, padded)
        else:
            return at
        totals[CLOCK] += totals[STEPS] if rule.weighted else 1.0
        totals[STEPS] += 1
        y, weight, stretch = examples.labels[i], examples.weights[i], examples.stretch[i]
        own, best = _own_and_best(raw, scale, y, scores)
        common = rows[SCALE, 0] if rule.norm_limit else 1.0
        margin = (own - best) * stretch * common
        totals[WEIGHT] += weight
        totals[ERRORS] += weight * (margin <= 0)
        if rule.loss:
            scores[y] = own
            for j in range(k if rule.norm_limit else 0):
                scores[j] *= common
            _any_loss(state, rule, y, weight, stretch, index, value, count, scores, scratch)
        elif margin < rule.rho:
            totals[LOSS] += weight * (1 - margin / rule.rho)
            totals[ACTIVE] += weight
            rival = _first(scores, best, y)
            size = weight * stretch / rule.rho
            _move(state, rule, y, -size, index, value, count)
            _move(state, rule, rival, size, index, value, count)
            if rule.sum_limit:
                project(rows, totals, rule, max(rows[DUAL, y], rows[DUAL, rival]), scores)
        if rule.norm_limit and common * common * totals[SIZE] > rule.norm_limit**2:
            shrink_all(state, rule.norm_limit)
    return len(order)


@compiled(leaf=True)
def _look_ahead(examples: Examples, V: NDArray, width: int, following: int, after: int) -> None:
    """Start loading the row `after` the next, and the weights that the `following` row needs."""
    data, indices, indptr = examples.data, examples.indices, examples.indptr
    d = width - 1
    first, end = (indptr[after], indptr[after + 1]) if len(indptr) else (after * d, after * d + d)
    for at in range(first, min(end, first + 128) + 8, 8):
        prefetch(data.ctypes.data + at * data.itemsize)
        if len(indptr):
            prefetch(indices.ctypes.data + at * indices.itemsize)
    if len(indptr) and V.nbytes > CACHE_BYTES and V.shape[1] > 1:
        for at in range(indptr[following], indptr[following + 1]):
            for byte in range(0, min(V.strides[0], 256), 64):
                prefetch(V.ctypes.data + np.int64(indices[at]) * V.strides[0] + byte)


@compiled(leaf=True)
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


@compiled(vector=True, leaf=True)
def _score_table(
    table: Table, V: NDArray, index: NDArray, value: NDArray, count: int, raw: NDArray
) -> None:
    """Do the same for sparse weights. The last entries of `raw` take the empty slots."""
    k = len(raw) - SPARE
    for j in range(len(raw)):
        raw[j] = 0
    for at in range(count):
        first, size, x = (
            np.uint64(table.blocks[index[at], 0]),
            table.blocks[index[at], 1],
            value[at],
        )
        if size == k:
            for j in range(k):
                raw[j] += x * V[first + np.uint64(j), 0]
        else:
            for slot in range(first, first + np.uint64(size)):
                c = np.int64(table.keys[slot])
                # In turns, so that one empty slot does not wait for the sum of the last.
                raw[np.uint64(c + (c == k) * np.int64(slot % np.uint64(SPARE)))] += x * V[slot, 0]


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


@compiled(leaf=True)
def _any_loss(
    state: State,
    rule: Rule,
    y: int,
    weight: float,
    stretch: float,
    index: NDArray,
    value: NDArray,
    count: int,
    slopes: NDArray,
    scratch: NDArray,
) -> None:
    """Take the step of a compiled loss. `slopes` comes with the scores of the unstretched row."""
    rows, totals, k = state.rows, state.totals, len(slopes)
    for i in range(k):
        slopes[i] *= stretch
        scratch[0, i] = slopes[i]
    loss = call_loss(rule.loss, slopes.ctypes.data, k, y, rule.rho)
    totals[LOSS] += weight * loss
    moving = 0
    for i in range(k):
        moving += slopes[i] != 0
    if len(state.S):
        for i in range(k):
            loss -= slopes[i] * scratch[0, i]
        totals[ACTIVE] += weight * loss
    if 8 * moving > k > 16 and not (len(state.table.blocks) or rule.entrywise):
        _move_all(state, rule, slopes, weight * stretch, index, value, count, scratch)
    elif moving:
        for i in range(k):
            if slopes[i] != 0:
                _move(state, rule, i, weight * stretch * slopes[i], index, value, count)
    if moving and rule.sum_limit:
        largest = 0.0
        for i in range(k):
            largest = max(largest, rows[DUAL, i])
        project(rows, totals, rule, largest, slopes)


@compiled(leaf=True)
def _move(
    state: State, rule: Rule, i: int, size: float, index: NDArray, value: NDArray, count: int
) -> None:
    """Apply to class i the subgradient ``size * x``."""
    V, U, H, S, rows, _, table, links, newest = state
    stretch, past = _open(state, rule, i)
    step, norm2 = rule.alpha / stretch, rows[NORM2, i]
    for at in range(count):
        j, c, g = np.int64(index[at]), i, size * value[at]
        if len(table.blocks):
            pairs = table.ledger[PAIRS]
            j, c = insert(table, j, i, V, U, H, S), 0
            if len(links) and table.ledger[PAIRS] > pairs:
                links[pairs + 1, 0], links[pairs + 1, 1], newest[i] = (
                    index[at],
                    newest[i],
                    pairs + 1,
                )
        if len(S):
            S[j, c] += g
        old = np.float64(V[j, c])
        if rule.entrywise:
            H[j, c] -= step * g
            V[j, c] = np.copysign(call_number(rule.inverse, abs(H[j, c])), H[j, c])
        else:
            if len(H):
                H[j, c] += g * g
                g = g / np.sqrt(H[j, c]) if H[j, c] > 0 else 0.0
            V[j, c] = old - step * g
        new = np.float64(V[j, c])
        norm2 += (new - old) * (new + old)
        if len(U):
            U[j, c] += past * (new - old)
    if rule.lazy:
        _close(state, rule, i, stretch, past, norm2)
    elif rule.norm_limit:
        state.totals[SIZE] += norm2


@compiled(vector=True, leaf=True)
def _move_all(
    state: State,
    rule: Rule,
    slopes: NDArray,
    size: float,
    index: NDArray,
    value: NDArray,
    count: int,
    scratch: NDArray,
) -> None:
    """Do `_move` for all classes at once, in the order in which dense weights are stored."""
    V, U, H, S = state.V, state.U, state.H, state.S
    stretch, past, norm2, step = scratch[0], scratch[1], scratch[2], scratch[3]
    scaled = rule.lazy or rule.norm_limit > 0
    for i in range(len(slopes)):
        stretch[i], past[i] = _open(state, rule, i) if scaled else (1.0, state.totals[CLOCK])
        norm2[i], step[i] = state.rows[NORM2, i], rule.alpha / stretch[i]
    for at in range(count):
        j, x = index[at], size * value[at]
        for i in range(len(slopes)):
            g = slopes[i] * x
            if len(S):
                S[j, i] += g
            if len(H):
                H[j, i] += g * g
                g = g / np.sqrt(H[j, i]) if H[j, i] > 0 else 0.0
            old = np.float64(V[j, i])
            V[j, i] = old - step[i] * g
            new = np.float64(V[j, i])
            norm2[i] += (new - old) * (new + old)
            if len(U):
                U[j, i] += past[i] * (new - old)
    for i in range(len(slopes) if rule.lazy else 0):
        _close(state, rule, i, stretch[i], past[i], norm2[i])
    for i in range(len(slopes) if rule.norm_limit else 0):
        state.totals[SIZE] += norm2[i]


@compiled(leaf=True)
def _open(state: State, rule: Rule, i: int) -> tuple[float, float]:
    """Return the factors on direction i that give its dual point, and its sum so far."""
    rows, stretch = state.rows, 1.0
    if rule.norm_limit:
        return rows[SCALE, 0], rows[OFFSET, 0] + rows[SCALE, 0] * state.totals[CLOCK]
    if rule.lazy and rows[NORM, i] > 0:
        stretch = rows[DUAL, i] / rows[NORM, i]
        if stretch < 1 / 16:  # or V would grow, and the average would lose digits
            _rescale(state, i, stretch)
            stretch = 1.0
    if rule.lazy and rows[NORM, i] == 0:
        return stretch, 0.0  # it multiplies a zero row, and another value could swamp tiny weights
    return stretch, rows[OFFSET, i] + rows[SCALE, i] * state.totals[CLOCK]


@compiled(leaf=True)
def _close(state: State, rule: Rule, i: int, stretch: float, past: float, norm2: float) -> None:
    """Bring the scalars of class i into line with its new direction."""
    rows, totals = state.rows, state.totals
    if norm2 < 1e-4 * rows[NORM2, i]:  # the update cancelled the row, and the sum with it
        norm2 = _scale_direction(state, i, 1.0, 0.0)
    norm = np.sqrt(norm2)
    dual = stretch * norm
    if rule.row_limit:
        dual = min(dual, rule.cap)
    if rule.inverse:
        length = call_number(rule.inverse, dual)
    else:
        length = dual if rule.power == 1 else dual**rule.power
    if rule.sum_limit:
        if rule.power != 1:
            # So long a row would swamp the offset's digits, and `project` recomputes it anyway.
            length = min(length, 4 * rule.sum_limit)
        before = rows[SCALE, i] * rows[NORM, i]
        totals[SIZE] += length - before
        if not rule.inverse:
            totals[SLOPE] += length / dual if dual > 0 else 0.0
            totals[SLOPE] -= before / rows[DUAL, i] if rows[DUAL, i] > 0 else 0.0
    rows[SCALE, i] = length / norm if norm > 0 else 0.0
    rows[OFFSET, i] = past - rows[SCALE, i] * totals[CLOCK]
    rows[DUAL, i], rows[NORM, i], rows[NORM2, i] = dual, norm, norm2


@compiled(leaf=True)
def _scale_direction(state: State, i: int, factor: float, past: float) -> float:
    """Take `past` times direction i from U, multiply it by `factor`, and return its new norm²."""
    V, U, _, _, rows, _, table, links, newest = state
    total, sparse = 0.0, len(table.blocks) > 0
    link = np.int64(newest[i]) if sparse else len(V)
    while link:
        if sparse:
            block = table.blocks[links[link, 0]]
            j, c = find(table.keys, block[0], block[1], rows.shape[1], i), 0
        else:
            j, c = len(V) - link, i
        link = links[link, 1] if sparse else link - 1
        if len(U):
            U[j, c] -= past * V[j, c]
        V[j, c] *= factor
        total += np.float64(V[j, c]) ** 2
    return total


@compiled(leaf=True)
def _rescale(state: State, i: int, factor: float) -> None:
    """Multiply direction i by `factor`, after moving its share of the average into U."""
    rows, clock = state.rows, state.totals[CLOCK]
    length = rows[SCALE, i] * rows[NORM, i]
    rows[NORM2, i] = _scale_direction(state, i, factor, rows[OFFSET, i] + rows[SCALE, i] * clock)
    rows[NORM, i] = np.sqrt(rows[NORM2, i])
    rows[SCALE, i] = length / rows[NORM, i] if rows[NORM, i] > 0 else 0.0
    rows[OFFSET, i] = -rows[SCALE, i] * clock
