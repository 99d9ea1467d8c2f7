"""Drive the sparse kernel: start at the class means, and refresh the lists of rivals."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import row_norms
from sklearn.utils.sparsefuncs import inplace_row_scale

from mdlib._solvers import auto, class_means, growth, interface, plugins, rows, table
from mdlib._solvers.compiled import aligned_zeros
from mdlib._solvers.interface import CLOCK, Options, Pass, Plan, Task
from mdlib._solvers.sparse import index, kernel


@dataclass
class Sparse:
    """The iterate V and the sums U of its average, in float32, in the slots of a `Table`."""

    V: NDArray
    U: NDArray
    totals: NDArray
    pace: NDArray  # (k,), a factor on the steps of each class
    blocks: NDArray
    keys: NDArray
    ledger: NDArray

    @classmethod
    def begin(cls, plan: Plan, options: Options, task: Task) -> Self:
        """Return the state at the class means."""
        m, d, mean_weight = len(task.kept), task.X.shape[1], task.weights[task.kept].mean()
        norms = np.sqrt(rows.squared_norms(task.X)[task.kept])
        plan.constant *= auto.SPARSE_CONSTANT * rows.typical(norms)
        pace = auto.pace(task.labels[task.kept], task.weights[task.kept], plan.k)
        stable = plugins.longest_step(options.loss, plan.k) / pace.max()
        plan.step = float(min(auto.sparse_step(m, plan.non_zeros), stable) / mean_weight)
        V = np.zeros((1, 1), np.float32)
        U = np.zeros((1 if options.average else 0, 1), np.float32)
        self = cls(V, U, np.zeros(8), pace, *table.empty(d + 1, plan.k))
        if options.rules.start:
            self._hold(_start(plan, options, task._replace(weights=task.weights / mean_weight)))
        return self

    def add_to_start(self, plan: Plan, w: sp.csr_array) -> None:
        """Add weights of shape (d + 1, k), the intercepts last."""
        self._hold(self._matrix(0.0) + table.join(w, plan.constant))

    def advance(self, plan: Plan, options: Options, task: Task) -> Pass:
        """Prepare the rows, and return the function that makes one pass over them."""
        examples, m, rules = _examples(plan, task), len(task.labels), options.rules
        r = auto.RIVALS if options.rivals == "auto" else options.rivals
        if r is None:
            r = plan.k
        lists, lengths = np.empty((m, min(r, plan.k - 1)), np.uint32), np.empty(m, np.uint32)
        rests = np.zeros(m, np.uint8)
        address = plugins.loss_address(options.loss, plan.k)
        window, slack = (auto.WINDOW, auto.SLACK) if rules.rests and not address else (1e20, 1e20)
        weighted = options.average == "weighted"
        rule = slack, self.pace * plan.step, weighted, address, options.ceiling

        def steps(part: NDArray) -> int:
            if rules.watch:
                i, x = part[0], sp.csr_array(task.X[part[:1]]).toarray()
                z = np.append(x, plan.constant) * examples.stretch[i]
                rules.watch(self._matrix(0.0).T, z, task.labels[i], lists[i, : lengths[i]])
            state = self._table(), self.V, self.U, self.totals
            return kernel.run_steps(examples, part, lists, lengths, rests, *rule, *state)

        def one_pass(epoch: int, loss: float) -> Iterator[int]:
            if epoch == 0 or rules.refresh:
                due = np.flatnonzero((rests == 0) & (task.weights > 0))
                rests[rests > 0] -= 1
                # The steps compete with the current iterate, and the model will be the average.
                w = index.heaviest(self._table(), self.V, self.U, self._of_u(0.5), rules.depth)
                index.fill(lists, lengths, due, examples, w, window)
                del w
            order = task.kept if task.rng is None else task.rng.permutation(task.kept)
            size = rules.stride if rules.watch else _rows_per_call(examples, lists.shape[1])
            yield from self._drive(steps, order, size)

        return one_pass

    def weights(self, plan: Plan) -> tuple[Any, NDArray]:
        """Return the average, or the last iterate if none was kept."""
        return table.split(self._matrix(1.0), plan.constant)

    def restart(self, plan: Plan, options: Options, places: NDArray, new: Task) -> None:
        """Make the model the iterate, among more classes. Those of `new` start at their means."""
        w = growth.widen(self._matrix(1.0), places, plan.k)
        if len(kept := new.kept):
            Z = sp.csr_array(new.X[kept]).multiply(_examples(plan, new).stretch[kept, None]).tocsr()
            Z.resize(len(kept), w.shape[0])  # no intercept, as in `begin`
            w = growth.at_means(w, Z, new)
        self._hold(w)
        self.pace = np.maximum(growth.widen(self.pace[None], places, plan.k)[0], 1)

    def to_closed_form(self, plan: Plan, task: Task) -> None:
        """Make the model a vote, in which each feature splits its weight among its rows' classes.

        Where no class has the majority of a word's rows, the hinge is least when all classes tie,
        and the vote still names the commonest.
        """
        weights = task.weights * _examples(plan, task).stretch
        sums = class_means.sums(task._replace(weights=weights), plan.k)
        sums.eliminate_zeros()
        self._hold(auto.START * normalize(sums, norm="l1"))

    def certificate(self, plan: Plan, options: Options) -> None:
        """Return None: there is no domain."""

    def _hold(self, w: sp.csr_array) -> None:
        """Make `w`, of shape (d + 1, k), the iterate, and the only point of the average."""
        (self.blocks, self.keys, self.ledger), slots = table.holding(w)
        self.V = aligned_zeros((len(self.keys), 1), np.float32)
        self.V[slots, 0] = w.data
        self.U = aligned_zeros((len(self.keys) if len(self.U) else 0, 1), np.float32)

    def _matrix(self, share: float) -> sp.csr_array:
        """Return the point that lies this `share` of the way from the iterate to the average."""
        ones = np.ones(self.ledger[table.CLASSES])
        return table.matrix(self._table(), self.V, self.U, ones, self._of_u(share))

    def _of_u(self, share: float) -> float:
        return float(-share / (self.totals[CLOCK] or np.inf))

    def _table(self) -> table.Table:
        return table.Table(self.blocks, self.keys, self.ledger)

    def _drive(self, work: Callable[[NDArray], int], order: NDArray, size: int) -> Iterator[int]:
        while len(order):
            done = work(order[:size])
            if done < min(size, len(order)):
                table.grow(self, "V", "U", "keys")
            order = order[done:]
            yield done


def _examples(plan: Plan, task: Task) -> rows.Examples:
    X = task.X if sp.issparse(task.X) else sp.csr_array(task.X)
    norms = np.sqrt(rows.squared_norms(X) + plan.constant**2)
    stretch = 1 / np.where(norms > 0, norms, 1)
    return rows.lay_out(X, task.labels, task.weights, stretch, plan.constant)


def _start(plan: Plan, options: Options, task: Task) -> sp.csr_array:
    """Return weights of shape (d + 1, k) that point to the means of the classes' unit rows."""
    X, kept, m = sp.csr_array(task.X), task.kept, len(task.kept)
    examples = _examples(plan, task._replace(X=X))
    sizes = np.bincount(task.labels[kept], task.weights[kept], plan.k)
    epochs = min(plan.epochs, auto.passes("sparse", m, plan.non_zeros))
    lengths = auto.sparse_start(sizes / rows.typical(sizes), epochs, options.ceiling < np.inf)
    lengths *= options.rules.start
    shares = (task.weights * examples.stretch)[kept].astype(X.dtype)
    places = task.labels[kept].astype(np.int32), kept.astype(np.int32)
    sums = (sp.csr_array((shares, places), (plan.k, X.shape[0])) @ X).astype(np.float32, copy=False)
    intercepts = np.zeros(plan.k)
    if len(task.measured):
        intercepts = _scale_mixed(sums, examples, task, lengths)
    else:
        inplace_row_scale(normalize(sums, copy=False), lengths.astype(np.float32))
    sums = sums.T.tocsr()
    return sp.vstack([sums, sp.csr_array(intercepts[None], dtype=np.float32)], format="csr")


def _scale_mixed(
    sums: sp.csr_array, examples: rows.Examples, task: Task, lengths: NDArray
) -> NDArray:
    """Turn the classes' `sums` of unit rows, (k, d), into the start. Return its k intercepts.

    Words point to a class's mean, with its entry of `lengths`. Measurements tell classes apart by
    distance and not by angle, so they choose the nearest mean, and take none of the words' length.
    """
    k, d = sums.shape
    sizes = np.bincount(task.labels, examples.weights * examples.stretch, k)
    measured = np.flatnonzero(np.isin(np.arange(d), task.measured)[sums.indices])
    classes = np.searchsorted(sums.indptr, measured, side="right") - 1
    numbers = sums.data[measured] / sizes[classes]
    sums.data[measured] = 0
    norms, squares = row_norms(sums), np.bincount(classes, numbers**2, k)
    has_rows = sizes > 0
    least = auto.LEAST_WORDS * np.sqrt(squares[has_rows])
    usual = np.median(np.maximum(norms[has_rows] / sizes[has_rows], least))
    rate = auto.MEASURED_START * np.median(lengths[has_rows]) / (usual or 1)
    inplace_row_scale(sums, (lengths / np.where(norms > 0, norms, 1)).astype(np.float32))
    sums.data[measured] = rate * numbers
    return rate * (np.median(squares) - squares) / (2 * examples.constant)


def _rows_per_call(examples: rows.Examples, r: int) -> int:
    non_zeros = len(examples.data) / len(examples.labels)
    return max(1, int(interface.WORK_PER_CALL / (8 * (r + 4) * (non_zeros + 4))))
