"""How much a column says about the class, measured on the pairs of rows that share a class.

Let a column be non-zero in a share p of the rows, and let r be the correlation between its values
in two rows of one class. Its *evidence* is ``log(1 + r / (p (1 - r)))``. For a word or an
indicator, that is the log of the factor by which a classmate's having it raises a row's odds. For a
Gaussian measurement, with p = 1, it is twice the information that it has about the class.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdlib._solvers import rows
from mdlib._solvers.compiled import compiled

#: The correlation to assume where no two labels can be compared. It is that of a word in a text.
ASSUMED = 0.2
#: A column's own correlation outweighs that of the usual column once it would be expected to join
#: this many pairs of classmates.
PRIOR_PAIRS = 30.0
#: The limits keep the evidence finite, and keep a column that matters only beside another.
MOST_CORRELATION, LEAST_EVIDENCE = 0.99, 0.01

# Columns of the tally. The last two are the class that was met last, plus 1, and its sum so far.
COUNT, SUM, SQUARES, PAIRS, CLASS, CLASS_SUM = range(6)


class Evidence(NamedTuple):
    """Arrays with an entry for each column that is not all zero."""

    used: NDArray  # the numbers of those columns
    counts: NDArray  # of their non-zeros
    sizes: NDArray  # the root mean square of their non-zeros
    strength: NDArray  # the evidence


def measure(X: Any, kept: NDArray, labels: NDArray) -> Evidence:
    """Return the evidence of the columns of X, of shape (m, d), in its `kept` rows.

    If no two of their `labels`, of shape (m,), are equal, it depends only on how rare a column is.
    """
    m, classes = len(kept), labels[kept]
    order = np.argsort(classes, kind="stable")
    mates = np.bincount(classes)[classes[order]] - 1
    tally = np.zeros((X.shape[1], 6))
    _add_rows(tally, *rows.arrays(X), kept[order], classes[order], mates)
    used = np.flatnonzero(tally[:, SQUARES])
    counts, sums, squares, pairs = (tally[used, at] for at in (COUNT, SUM, SQUARES, PAIRS))
    del tally
    r = np.full(len(used), ASSUMED)
    if mates.any() and (repeated := counts > 1).any():
        by_chance = (sums**2 - squares) / (m - 1)
        r = pairs / np.mean(mates > 0) - by_chance
        r /= np.maximum(squares - by_chance, 1e-9 * squares)  # a constant has no variance
        usual = _usual(r[repeated], repeated, counts / m, (mates + 1) / m)
        mated = counts * np.mean(mates > 0)
        expected = mated * (counts / m + usual) * np.median(mates[mates > 0])
        r = usual + (r - usual) * repeated * expected / (expected + PRIOR_PAIRS)
        r = r.clip(0, MOST_CORRELATION)
    strength = np.log1p(r / (1 - r) * m / counts).clip(LEAST_EVIDENCE)
    return Evidence(used, counts, np.sqrt(squares / counts), strength)


def _usual(r: NDArray, repeated: NDArray, p: NDArray, class_shares: NDArray) -> NDArray:
    """Return the correlation to expect of each column, from those, `r`, of the `repeated` ones.

    A column that is confined to one of k classes, and to a share `p` of all rows, reaches only
    about ``p (k - 1)``. So where classes are few, rare columns are given less.
    """
    k = np.exp(-np.log(class_shares).mean())  # as many equal classes would have this entropy
    most = np.minimum(p * (k - 1), 1)
    if not most.any():
        return most
    return np.minimum(r.mean(), most * r.sum() / most[repeated].sum()).clip(0)


@compiled()
def _add_rows(
    tally: NDArray,
    data: NDArray,
    indices: NDArray,
    ends: NDArray,
    order: NDArray,
    classes: NDArray,
    mates: NDArray,
) -> None:
    """Take the rows class by class. PAIRS sums each cell times the mean of its classmates'."""
    d, is_sparse = len(tally), len(ends) > 0
    for place, i in enumerate(order):
        first, end = (ends[i], ends[i + 1]) if is_sparse else (i * d, (i + 1) * d)
        share, stamp = 2 / max(mates[place], 1), classes[place] + 1
        for at in range(first, end):
            x, j = np.float64(data[at]), indices[at] if is_sparse else at - first
            earlier = tally[j, CLASS_SUM] if tally[j, CLASS] == stamp else 0.0
            tally[j, COUNT] += x != 0
            tally[j, SUM] += x
            tally[j, SQUARES] += x * x
            tally[j, PAIRS] += share * x * earlier
            tally[j, CLASS], tally[j, CLASS_SUM] = stamp, earlier + x


def are_template(low: NDArray, high: NDArray, word_size: float) -> NDArray:
    """Return which columns, with these ranges, may be words that every row has.

    In a text of norm 1 the weight of such a word varies only with the other words. It may hardly
    vary at all in training, and then double in a new row, so its range is no measure of it.
    """
    return (low > 0) & (high <= word_size) & (word_size < 1)
