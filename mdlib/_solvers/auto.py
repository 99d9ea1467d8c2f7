"""The rules behind the estimator's "auto" values. The chapters `adaptive` and `wordnet` say why.

A comment says what each number is for. No theorem gives the values: they were chosen by experiment.
"""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import row_norms

from mdlib._solvers.threads import blocks
from mdlib.rules import Rules

# Which solver runs.

#: Whitening needs dense rows. Up to this many features, those are always cheap.
ALWAYS_WHITENED = 128
#: Wider rows are whitened if at least this share of the entries is not zero.
LEAST_DENSITY = 0.05
#: Rows count as sparse below this share of non-zeros.
SPARSE_BELOW = 0.25
#: The most rows × classes × non-zeros of a row at which exact passes count as affordable.
MOST_EXACT_PRODUCTS = 10**10
#: Classes whose `class_gap` is at most this lie too close for the sparse solver's few passes.
CLOSE_GAP = 0.6

# The gap between classes.

#: The most rows that measure it.
QUERIES = 128
#: The rows that they are compared with hold about this many non-zeros, which bounds the cost.
REFERENCE_NON_ZEROS = 2.2e6
FEWEST_REFERENCES, MOST_REFERENCES = 512, 16384
#: The sample that chooses the solver gets this many times fewer non-zeros.
CHOICE_THINNING = 40
#: A floor, since steps divide by the gap, and equal rows may have different labels.
LEAST_GAP = 1e-3

# All solvers.

#: The constant feature, relative to the typical norm of a row: in general, and for sparse steps.
CONSTANT, SPARSE_CONSTANT = 0.3, 0.15
#: The length of a row's list of rivals.
RIVALS = 8
#: A class is rare if it is this many times smaller than the mean class.
RARE = 10.0
#: Its steps are longer by its rarity beyond that, up to this factor.
MOST_PACE = 90.0

# The whitened solver, and exact steps without a domain.

#: A run makes about this many steps, within these numbers of passes.
STEPS = 400_000
FEWEST_EPOCHS, MOST_EPOCHS = 20, 100
#: Late whitened passes are cheap, since most rows rest.
WHITENED_FEWEST_EPOCHS = 32
#: The constant of proportion in the step and in the start, which both grow as the gap shrinks.
REACH = 2.0
#: The radius whose theoretical step caps the step. It also caps the start.
STEADINESS = 100.0
#: The share of the lists that is refreshed after the first pass.
REFRESHED = 0.2
#: The fall of a margin in one pass that a resting row allows for: at no loss, and per unit of loss.
LEAST_DRIFT, DRIFT_PER_LOSS = 0.05, 1.5

# AdaGrad and streams.

#: The constant of proportion in AdaGrad's step, and the gap below which that step grows no more.
ADAPTIVE, ADAPTIVE_LEAST_GAP = 3.0, 0.25
#: A stream's automatic values are settled afresh until it has brought this many rows.
SETTLING_ROWS = 32

# The sparse solver.

#: As `STEPS`, but fewer, since the class means are a good start. It never plans more passes than
#: the others' fewest.
SPARSE_STEPS, SPARSE_FEWEST_EPOCHS = 150_000, 3
#: Rows with fewer non-zeros, such as titles, are cheap and ambiguous, so they get more passes.
SHORT_ROW = 7
#: The step of a single pass, which falls as this power of the planned passes.
SPARSE_STEP, SPARSE_STEP_POWER = 0.265, 0.25
#: The length of a typical class's start in the shortest run. It grows as this power of its size.
START, START_SIZE_POWER = 4.0, 0.1
#: Measurements start at this share of the words' rate, or they would drown them. Words count there
#: as at least this share of the measurements' norm, so that steps can still change the start.
MEASURED_START, LEAST_WORDS = 0.25, 0.05
#: How far behind a row's best rival, in margins, a class is listed.
WINDOW = 0.5
#: How far a score may move in one pass. A class stays listed while that could make it matter, and
#: a row rests for one pass for each such amount by which it clears the margin.
SLACK = 0.15


def epochs(m: int) -> int:
    """Return the number of passes over `m` rows: small data can afford more."""
    return int(np.clip(round(STEPS / m), FEWEST_EPOCHS, MOST_EPOCHS))


def passes(solver: str, m: int, non_zeros: float) -> int:
    """Return the number of passes that a solver plans for `m` rows of so many `non_zeros`."""
    if solver != "sparse":
        return max(epochs(m), WHITENED_FEWEST_EPOCHS) if solver == "whitened" else epochs(m)
    shortness = max(SHORT_ROW / max(non_zeros, 1), 1)
    return int(np.clip(round(SPARSE_STEPS * shortness / m), SPARSE_FEWEST_EPOCHS, FEWEST_EPOCHS))


def spaced(rows: NDArray, count: int) -> NDArray:
    """Return at most `count` of the `rows`, a sample that is the same in every call."""
    if len(rows) <= count:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), count, replace=False))]


def density(X: Any, rows: NDArray) -> float:
    """Return the share of non-zeros in the given rows, whatever format X is stored in."""
    if sp.issparse(X):
        return X[rows].count_nonzero() / (len(rows) * X.shape[1])
    count = sum(np.count_nonzero(X[rows[block]]) for block in blocks(len(rows), X.shape[1]))
    return count / (len(rows) * X.shape[1])


def whitens(d: int, density: float) -> bool:
    """Return whether dense rows cost little more than the data."""
    return d <= ALWAYS_WHITENED or density >= LEAST_DENSITY


def indexes(Z: Any, labels: NDArray, m: int, k: int) -> bool:
    """Return whether the sparse solver suits `m` rows, of which Z, a CSR matrix, is a sample.

    It is made for text. Classes that lie close need longer runs, and take exact steps while those
    are affordable.
    """
    Z.eliminate_zeros()
    if m * k * Z.nnz / len(labels) > MOST_EXACT_PRODUCTS or not Z.nnz:
        return True
    return class_gap(normalize(Z), labels) > CLOSE_GAP


def stores_sparsely(k: int, d: int, non_zeros: float, rules: Rules) -> bool:
    """Return whether an exact run keeps only the weights that are not zero."""
    return k * d > rules.dense_up_to and non_zeros < SPARSE_BELOW * d


def refreshed_share(epoch: int) -> float:
    """Return the share of the lists to refresh after `epoch` passes: rivals change early."""
    return REFRESHED / math.sqrt(epoch)


def drift(loss: float) -> float:
    """Return how far a margin may fall in a pass: the more loss, the more the weights move."""
    return LEAST_DRIFT + DRIFT_PER_LOSS * loss


def class_gap(Z: Any, labels: NDArray) -> float:
    """Return the typical squared distance from a row to the nearest row of another class.

    Parameters
    ----------
    Z : ndarray or CSR matrix of shape (m, d)
        A sample of rows, of norm about 1.
    labels : ndarray of shape (m,)
    """
    queries = np.arange(0, len(labels), math.ceil(len(labels) / QUERIES))
    if sp.issparse(Z):
        norms = row_norms(Z, squared=True)
        Z = Z[:, np.unique(Z[queries].indices)]  # no other column enters a product
        Q = Z[queries].toarray()
    else:
        norms, Q = np.einsum("ij,ij->i", Z, Z), Z[queries]
    nearest = np.full(len(queries), 2.0)  # the distance between orthogonal unit rows
    for block in blocks(len(labels), 4 * len(queries)):
        distances = Z[block] @ (-2 * Q.T)
        distances += norms[block, None]
        distances[labels[block, None] == labels[queries]] = np.inf
        nearest = np.minimum(nearest, distances.min(axis=0) + norms[queries])
    return max(float(nearest.mean()), LEAST_GAP)


def references(non_zeros: float) -> int:
    """Return how many rows `class_gap` can afford, at this many non-zeros in a row."""
    return int(np.clip(REFERENCE_NON_ZEROS / max(non_zeros, 1), FEWEST_REFERENCES, MOST_REFERENCES))


def step(gap: float, k: int, m: int, epochs: int) -> float:
    """Return the Euclidean step for unit rows and margin 1.

    Classes that lie close need long weights, so the step grows as `gap` shrinks. It is capped
    by the theory's step for a fixed radius, which keeps long runs on noisy data steady.
    """
    return min(REACH / (gap**2 * epochs), STEADINESS * math.sqrt(k / (m * epochs)))


def start(gap: float) -> float:
    """Return the length of the first weights, which point to the means of their classes.

    The cap is the radius behind that of `step`, whose steps could not undo a longer start.
    """
    return min(REACH / gap, STEADINESS)


def pace(labels: NDArray, weights: NDArray, k: int) -> NDArray:
    """Return a factor on each class's steps, of shape (k,), from the rows' labels and weights.

    A class that is over `RARE` times smaller than the mean is seldom moved, and needs as long
    weights as any other, unless its owner has made up for that with sample weights. By the mean,
    one huge class of "other" does not make thousands of ordinary ones rare.
    """
    by_rows = np.bincount(labels, minlength=k)
    by_weight = np.bincount(labels, weights / weights.max(), minlength=k)
    sizes = np.array([by_rows, by_weight])
    share = (sizes / sizes.mean(axis=1, keepdims=True)).max(axis=0)
    return 1 / np.clip(RARE * share, 1 / MOST_PACE, 1)


def adaptive_step(gap: float, non_zeros: float) -> float:
    """Return AdaGrad's step for unit rows: its first move is this long in every non-zero."""
    return ADAPTIVE / (max(gap, ADAPTIVE_LEAST_GAP) * math.sqrt(max(non_zeros, 1)))


def sparse_step(m: int, non_zeros: float) -> float:
    """Return the step for `m` sparse unit rows."""
    return SPARSE_STEP / passes("sparse", m, non_zeros) ** SPARSE_STEP_POWER


def sparse_start(sizes: NDArray, epochs: int, is_ramp: bool) -> NDArray:
    """Return each class's first length, from its size over the median size, of shape (k,).

    A row is part of its own class's mean, so a long start leaves few rows to make a step, and the
    model stays sparse. But only steps correct what the means get wrong, such as the weight of a
    category, so a run with more passes starts shorter. The ramp loss does not: it needs the means
    to tell it which labels are wrong.
    """
    lengths = START * sizes**START_SIZE_POWER
    if is_ramp or epochs <= SPARSE_FEWEST_EPOCHS:
        return lengths
    return lengths * math.sqrt(SPARSE_FEWEST_EPOCHS / epochs)
