"""What every solver is given, and what it provides."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from mdlib.loss import Loss
from mdlib.rules import Rules
from mdlib.setups import Potential

# Entries of a run's totals. SIZE is the sum of the row norms and SLOPE its derivative. ACTIVE sums
# the constant terms of the affine functions that the subgradients define.
STEPS, CLOCK, SIZE, SLOPE, WEIGHT, LOSS, ERRORS, ACTIVE = range(8)
#: Multiplications between two returns to Python, which is where Ctrl-C is noticed.
WORK_PER_CALL = 2e8

#: Takes an epoch's number and the mean loss of the one before, and yields counts of steps.
Pass = Callable[[int, float], Iterator[int]]


class Options(NamedTuple):
    """The estimator's arguments that reach a solver."""

    loss: str | Loss
    potential: str | Potential
    domain: str | None
    radius: float
    margin: Any
    step: Any
    average: str | None
    epochs: Any
    rivals: Any
    fit_intercept: bool
    verbose: int
    rules: Rules
    solver: str | None = None  # of the default's `fit`, once a rehearsal has chosen it
    ceiling: float = math.inf  # likewise: a row whose hinge loss reaches it causes no step


class Task(NamedTuple):
    """The rows of one call of `fit` or `partial_fit`."""

    X: Any  # (m, d): a C-ordered array or a canonical CSR matrix
    labels: NDArray  # (m,), class indices
    weights: NDArray  # (m,)
    kept: NDArray  # the numbers of the rows whose weight is not 0
    whole: bool  # all of the data, and not a chunk of a stream
    rng: np.random.RandomState | None  # None keeps the rows in their order
    descriptions: int = 0  # so many last rows describe classes, and are never held out
    measured: NDArray = np.empty(0, np.int64)  # the columns that were centred, as measurements


@dataclass
class Plan:
    """What the "auto" values came to. A solver settles `constant` and `step`."""

    k: int
    potential: str | Potential
    unit_rows: bool
    margin: float
    epochs: int
    non_zeros: float  # in a typical row
    constant: float  # the value of the intercept's feature, or 0
    step: float | None


class Solver(Protocol):
    """The state of a run: a dataclass of plain arrays, which are pickled without their class."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    totals: NDArray

    @classmethod
    def begin(cls, plan: Plan, options: Options, task: Task) -> Self:
        """Return the state before the first step."""

    def add_to_start(self, plan: Plan, w: sp.csr_array) -> None:
        """Add weights of shape (d + 1, k), the intercepts last, before the first Euclidean step."""

    def advance(self, plan: Plan, options: Options, task: Task) -> Pass:
        """Prepare the rows, and return the function that makes one pass over them."""

    def weights(self, plan: Plan) -> tuple[Any, NDArray]:
        """Return the model by feature, an array or CSR of shape (d, k), and the k intercepts."""

    def restart(self, plan: Plan, options: Options, places: NDArray, new: Task) -> None:
        """Make the model the iterate, with its classes at `places` among the plan's `k`.

        The average then holds only that point. The kept rows of `new` are the first of their
        classes, and give them their first weights.
        """

    def certificate(self, plan: Plan, options: Options) -> float | None:
        """Return the lower bound of a run of whole passes, if it kept one, and free its sums."""
