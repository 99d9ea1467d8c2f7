"""The constants and the arrays of an exact run.

Class i is a direction ``V[:, i]`` and a few scalars, so shrinking it costs O(1)::

    w_i                = scale[i] * V[:, i]
    |grad psi(w)_i|    = c p * dual[i]
    weighted sum of w_i = (offset[i] + scale[i] * clock) * V[:, i] - U[:, i]

where ``clock`` is the total weight of the iterates so far. V has one row for each feature, so
scoring all classes is one run of vector instructions for each non-zero of the example. Sparse
weights keep the same numbers in the slots of a `Table`.

On the l2/l2 ball all classes have one scale and one offset. The kernel keeps them in the column of
class 0, and the squared norm of V in ``totals[SIZE]``.
"""

from typing import NamedTuple

from numpy.typing import NDArray

from mdlib._solvers.table import Table

# Rows of the table of scalars, which has one column for each class.
SCALE, OFFSET, DUAL, NORM, NORM2 = range(5)


class Rule(NamedTuple):
    """The constants of a run."""

    alpha: float  # the step, divided by c p if the potential has them
    rho: float
    power: float  # 1 / (p - 1), or 0
    row_limit: float  # the radius of the product domain, or 0
    sum_limit: float  # the radius of the l1/l2 ball, or 0
    norm_limit: float  # the radius of the l2/l2 ball, or 0
    cap: float  # the dual norm of a row as long as the radius
    slack: float  # the relative precision of the projection on that ball
    lazy: bool  # whether a scale can differ from 1
    weighted: bool
    loss: int  # the address of the loss, or 0 for the hinge
    inverse: int  # the address of a `Potential`'s inverse, or 0
    entrywise: bool


class State(NamedTuple):
    """All that a run changes. An array that the run does not need is empty."""

    V: NDArray  # (d + 1, k), in the precision of the data
    U: NDArray  # (d + 1, k), float64, for the average
    H: NDArray  # (d + 1, k), AdaGrad's sums of squares, or an entrywise potential's dual point
    S: NDArray  # (d + 1, k), float64, the sum of subgradients, for the certificate
    rows: NDArray  # (5, k)
    totals: NDArray  # (8,)
    table: Table
    # For each class a chain of its features, so that sparse weights can be rescaled.
    links: NDArray  # (slots, 2): a feature, and the link before it or 0
    newest: NDArray  # (k,), the last link
