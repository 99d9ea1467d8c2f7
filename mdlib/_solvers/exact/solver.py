"""Drive the exact kernel: lay out the data, allocate a run, and read its result."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from mdlib._solvers.exact import kernel
from mdlib._solvers.exact.kernel import Examples, Rule, State
from mdlib.setups import Setup

# Multiplications between two returns to Python, which is where Ctrl-C is noticed.
WORK_PER_CALL = 2e8


def lay_out(X: Any, labels: NDArray, weights: NDArray, stretch: NDArray, constant: float) -> Any:
    """Return the `Examples` for a C-ordered array or a canonical CSR matrix, sharing its data."""
    if sp.issparse(X):
        arrays = X.data, X.indices.astype(np.int32, copy=False), X.indptr.astype(np.int64)
    else:
        arrays = X.reshape(-1), np.empty(0, np.int32), np.empty(0, np.int64)
    # Read-only views give writable and memory-mapped input one compiled signature.
    views = [np.ascontiguousarray(a).view() for a in (*arrays, labels, weights, stretch)]
    for view in views:
        view.flags.writeable = False
    return Examples._make([*views, float(constant)])


def make_rule(setup: Setup, alpha: float, rho: float, weighted: bool, dtype: Any) -> Rule:
    """Return the kernel's constants for a setup and a step `alpha` for its potential."""
    return Rule(
        alpha=alpha / (setup.c * setup.p),
        rho=float(rho),
        power=1 / (setup.p - 1),
        row_limit=float(setup.radius if setup.domain == "product" else 0),
        sum_limit=float(setup.radius if setup.domain == "l1l2" else 0),
        slack=1e-6 if dtype == np.float32 else 1e-13,
        lazy=setup.potential != "euclidean" or setup.domain is not None,
        weighted=weighted,
    )


def start(k: int, d: int, dtype: Any, *, average: bool, adaptive: bool, certify: bool) -> State:
    """Return the state at w = 0, for `k` classes and `d` features besides the constant one."""

    def zeros(needed: bool) -> NDArray:
        return np.zeros((d + 1 if needed else 0, k))

    rows = np.zeros((5, k))
    rows[kernel.SCALE] = 1
    V = _aligned_zeros(d + 1, k, dtype)
    return State(V, zeros(average), zeros(adaptive), zeros(certify), rows, np.zeros(8))


def _aligned_zeros(width: int, k: int, dtype: Any) -> NDArray:
    """Start on a cache line: from NumPy's usual address, vector loads often straddle two."""
    spare = np.zeros(width * k + 16, dtype)
    first = -spare.ctypes.data % 64 // spare.itemsize
    return spare[first : first + width * k].reshape(width, k)


def run_pass(examples: Examples, order: NDArray, rule: Rule, state: State) -> Iterator[int]:
    """Step through the rows in `order`, yielding now and then the number of steps just taken."""
    width, k = state.V.shape
    per_row = len(examples.data) / len(examples.labels)
    work = (k + 64) * (per_row + 16) + (16 * width if rule.row_limit or rule.sum_limit else 0)
    size = max(1, int(WORK_PER_CALL / work))
    for first in range(0, len(order), size):
        part = order[first : first + size]
        kernel.run_steps(examples, part, rule, state)
        yield len(part)


def result(state: State) -> NDArray:
    """Return the average, or the last iterate if none was kept, with shape (d + 1, k)."""
    V, U, _, _, rows, totals = state
    clock, w = totals[kernel.CLOCK], np.zeros_like(V)
    past = rows[kernel.OFFSET] + rows[kernel.SCALE] * clock
    size = max(1, 2**16 // V.shape[1])  # blocks, to keep float64 temporaries small
    for first in range(0, len(V), size):
        block = slice(first, first + size)
        if not len(U):
            w[block] = V[block] * rows[kernel.SCALE]
        elif clock:
            w[block] = (V[block] * past - U[block]) / clock
    return w
