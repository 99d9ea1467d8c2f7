"""A training run: choose its solver once, make passes, and store it as plain values and arrays."""

import time
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from tqdm import tqdm

from mdlib._checks import check_memory
from mdlib._solvers import auto, class_means, columns, growth, plugins, table, thresholds
from mdlib._solvers.exact.solver import Exact
from mdlib._solvers.interface import CLOCK, ERRORS, LOSS, STEPS, WEIGHT, Options, Plan, Solver, Task
from mdlib._solvers.sparse.solver import Sparse
from mdlib._solvers.whitened.kernel import clock_after
from mdlib._solvers.whitened.solver import Whitened

FORMAT_VERSION = 3
SOLVERS: dict[str, type[Solver]] = {"exact": Exact, "whitened": Whitened, "sparse": Sparse}
#: The options that `partial_fit` cannot change once a run has begun.
FIXED = ("loss", "potential", "domain", "radius", "margin", "average", "fit_intercept")
#: In place of a number of passes: none, and the solver's closed form. That is the nearest class
#: mean for whitened rows, and a vote of the features for sparse ones.
CLOSED_FORM = -1
#: The same for the nearest class mean in the units of X, which only the whitened solver offers.
PLAIN_MEANS = -2


@dataclass
class Run:
    """All that a later call of `partial_fit` needs."""

    fixed: dict[str, Any]
    plan: Plan
    columns: columns.Columns
    solver: Solver
    #: Of the rows that came in their given order: each class's count, then the number of changes
    #: of label, then the last label.
    seen: NDArray
    #: X, labels and weights of a default stream that is still too short to settle its values.
    early: tuple[Any, ...] = ()
    #: The classes that were added to the run, and of which no row has come yet.
    waiting: tuple[int, ...] = ()
    #: Of a default stream: the `class_sums` of X as given, which do not depend on the order.
    sums: sp.csr_array | None = None

    @classmethod
    def begin(cls, options: Options, task: Task, k: int) -> tuple[Self, Task]:
        """Return a new run for `k` classes, and the task as its solver is to see it."""
        d, m, potential = task.X.shape[1], len(task.kept), options.potential
        check_memory(k, d, 48 / k)  # what even sparse weights need for each feature
        unit_rows = options.step == options.margin == "auto" and options.domain is None
        density = auto.density(task.X, auto.spaced(task.kept, auto.QUERIES))
        name, change, given = "exact", columns.unchanged(), task
        if potential == "auto":
            # The length of a stream is unknown, and AdaGrad needs none.
            potential = "adaptive" if unit_rows and not task.whole else "euclidean"
            if unit_rows:
                name, change, task = _choose(options, task, k, density)
        epochs = auto.passes(name, m, density * d) if options.epochs == "auto" else options.epochs
        margin = 1.0 if options.margin == "auto" else float(options.margin)
        constant = float(options.fit_intercept)
        plan = Plan(k, potential, unit_rows, margin, epochs, density * d, constant, None)
        early: tuple[Any, ...] = ()
        is_default_stream = unit_rows and options.potential == "auto" and not task.whole
        sums = class_means.sums(given, k) if is_default_stream else None
        if is_default_stream and m < auto.SETTLING_ROWS:
            early = (
                sp.csr_array(given.X[task.kept]),
                task.labels[task.kept],
                task.weights[task.kept],
            )
        fixed = {option: getattr(options, option) for option in FIXED}
        solver = SOLVERS[name].begin(plan, options, task)
        is_default_fit = unit_rows and options.potential == "auto" and task.whole
        if is_default_fit and options.fit_intercept and options.rules.start:
            given = given._replace(measured=task.measured)  # which are known to be no words
            first = options.rules.start * thresholds.first_weights(given, k)
            if first.nnz:
                solver.add_to_start(plan, columns.follow(change, first))
        return cls(fixed, plan, change, solver, np.zeros(k + 2, np.int64), early, (), sums), task

    @classmethod
    def resume(
        cls, stored: dict[str, Any], options: Options, task: Task, places: NDArray, k: int
    ) -> tuple[Self, Task]:
        """Return a copy of a stored run, so that a failure loses nothing, and the task for it.

        The task has `k` classes, among which those of the stored run are at `places`.
        """
        if stored["format"] > FORMAT_VERSION:
            raise ValueError("this model was trained by a later release of mdlib: upgrade mdlib")
        plan = Plan(**stored["plan"])
        changed = [
            name for name, value in stored["fixed"].items() if getattr(options, name) != value
        ]
        if plan.unit_rows and options.step != "auto":  # a number would not be for X as given
            changed.append("step")
        if changed:
            raise ValueError(f"partial_fit cannot change {', '.join(changed)} in a run: call fit")
        if stored["early"]:
            X, labels, weights = stored["early"]
            X = sp.vstack([X, sp.csr_array(task.X)], format="csr")
            labels, weights = np.r_[places[labels], task.labels], np.r_[weights, task.weights]
            return cls.begin(
                options, Task(X, labels, weights, np.flatnonzero(weights), False, None), k
            )
        state = {name: np.array(array) for name, array in stored["state"].items()}
        change = columns.Columns(*stored["columns"])
        solver = SOLVERS[stored["solver"]](**state)
        run = cls(stored["fixed"], plan, change, solver, np.array(stored["seen"]))
        if stored["sums"] is not None:
            run.sums = class_means.extend(stored["sums"], places, task, k)
        task = task._replace(X=columns.apply(change, task.X))
        if k > plan.k or stored["waiting"]:
            run._admit(options, task, places, k, stored["waiting"])
        return run, task

    @property
    def name(self) -> str:
        """The solver's key in `SOLVERS`."""
        (name,) = [name for name, kind in SOLVERS.items() if type(self.solver) is kind]
        return name

    def store(self) -> dict[str, Any]:
        """Return the run without its classes, so that a pickle depends on no private name."""
        return {
            "format": FORMAT_VERSION,
            "solver": self.name,
            "fixed": self.fixed,
            "plan": vars(self.plan),
            "columns": tuple(self.columns),
            "state": table.trimmed(vars(self.solver)),
            "seen": self.seen,
            "early": self.early,
            "waiting": self.waiting,
            "sums": None if self.sums is None else class_means.plain(self.sums),
        }

    def train(
        self,
        options: Options,
        task: Task,
        epochs: int | None = None,
        stop: Callable[[int], bool] | None = None,
    ) -> list[dict[str, float]]:
        """Make the passes of `fit`, or the one of `partial_fit`, and return their history.

        `epochs` replaces the planned number of passes, which may be 0, `CLOSED_FORM` or
        `PLAIN_MEANS`. `stop` is asked before the first and after each, with the number made so far.
        """
        if epochs is None:
            epochs = self.plan.epochs if task.whole else 1
        if not isinstance(options.step, str):
            self.plan.step = float(options.step)
        if task.rng is None:
            self._watch_order(task.labels[task.kept])
        one_pass = self.solver.advance(self.plan, options, task)
        history: list[dict[str, float]] = []
        if epochs in (CLOSED_FORM, PLAIN_MEANS):
            self.to_closed_form(task, is_plain=epochs == PLAIN_MEANS)
        if epochs <= 0 or (stop and stop(0)):
            return history
        totals = self.solver.totals
        loss = self.plan.margin  # as at w = 0
        # Even a disabled bar takes a lock, which a forked process could inherit.
        total = epochs * len(task.kept)
        with tqdm(total=total, unit="step") if options.verbose else nullcontext() as bar:
            for epoch in range(epochs):
                began, before = time.perf_counter(), totals.copy()
                for steps in one_pass(epoch, loss):
                    if bar is not None:
                        bar.update(steps)
                with np.errstate(all="ignore"):  # an overflow gets an error of its own
                    new = totals - before
                    loss, error = (new[[LOSS, ERRORS]] / new[WEIGHT]).tolist()
                if options.loss != "hinge" and not np.isfinite(loss):
                    raise ValueError("the loss failed or overflowed: lower the step, or check it")
                seconds = time.perf_counter() - began
                history.append({"loss": loss, "error": error, "seconds": seconds})
                if bar is not None:
                    bar.set_postfix(epoch=epoch + 1, loss=loss, refresh=False)
                if stop and stop(epoch + 1):
                    break
        return history

    def to_closed_form(self, task: Task, is_plain: bool = False) -> None:
        """Make the model the solver's closed form. The exact solver has none."""
        if isinstance(self.solver, Sparse):
            self.solver.to_closed_form(self.plan, task)
        else:
            assert isinstance(self.solver, Whitened)
            self.solver.to_closed_form(self.plan, task, is_plain)
        # In the average it counts as the planned run, or one `partial_fit` would replace it.
        steps, weighted = self.plan.epochs * len(task.kept), self.fixed["average"] == "weighted"
        self.solver.totals[[STEPS, CLOCK]] = steps, clock_after(float(steps), weighted)

    def model(self) -> tuple[Any, NDArray]:
        """Return the weights for X as given, an array or CSR of shape (d, k), and k intercepts."""
        with np.errstate(all="ignore"):
            w, intercept = columns.undo(self.columns, *self.solver.weights(self.plan))
            if self.sums is not None and self._is_sorted():
                w, intercept = class_means.nearest(self.sums, dense=not sp.issparse(w))
        values = w if isinstance(w, np.ndarray) else w.data
        if not np.isfinite([values.min(initial=0), values.max(initial=0), *intercept]).all():
            raise ValueError("the weights overflowed: lower the step or scale X down")
        return w, intercept

    def _admit(
        self, options: Options, task: Task, places: NDArray, k: int, waiting: tuple[int, ...]
    ) -> None:
        """Make room for `k` classes, and start the added ones whose first rows are in the task."""
        added = np.setdiff1d(np.arange(k), np.delete(places, list(waiting)))
        first = task.kept[np.isin(task.labels[task.kept], added)]
        self.waiting = tuple(np.setdiff1d(added, task.labels[first]).tolist())
        if len(first) or k > self.plan.k:
            self.plan.k, self.seen = k, np.zeros(k + 2, np.int64)
            self.solver.restart(self.plan, options, places, task._replace(kept=first))
            weighted = options.average == "weighted"
            growth.shorten_average(self.solver.totals, len(task.kept) // 2, weighted)

    def _watch_order(self, labels: NDArray) -> None:
        counts, (changes, last) = self.seen[:-2], self.seen[-2:]
        changes += np.count_nonzero(np.diff(labels, prepend=last if counts.any() else labels[0]))
        counts += np.bincount(labels, minlength=len(counts))
        self.seen[-2:] = changes, labels[-1]
        if self._is_sorted():
            effect = "is only the nearest class mean"
            if self.sums is None:
                effect = "will favour the last classes and forget the first"
            warnings.warn(
                f"the rows seem to be sorted by label, so the model {effect}. Shuffle the rows "
                "before cutting them into chunks, or call fit with shuffle=True",
                stacklevel=5,
            )

    def _is_sorted(self) -> bool:
        """Return whether the label has changed far more seldom than in a random order."""
        counts, changes = self.seen[:-2], self.seen[-2]
        expected = counts.sum() - (counts.astype(float) ** 2).sum() / max(counts.sum(), 1)
        return bool(expected >= 20 and changes < expected / 2.5)


def _choose(
    options: Options, task: Task, k: int, density: float
) -> tuple[str, columns.Columns, Task]:
    """Return the default's solver, its change of the columns, and the task after that change."""
    d = task.X.shape[1]
    listed = plugins.ignores_far_classes(options.loss, k)
    if options.rivals not in ("auto", None) and not listed:
        raise ValueError("this loss needs the score of every class: set rivals=None")
    is_dense = task.whole and auto.whitens(d, density)
    if options.solver == "whitened" or (is_dense and not options.solver):
        return "whitened", columns.unchanged(), task
    change = columns.estimate(task.X, task.kept, task.labels, options.fit_intercept)
    task = task._replace(X=columns.apply(change, task.X), measured=change.centred)
    if options.solver:
        return options.solver, change, task
    if task.whole and listed and options.rivals is not None:
        sample = auto.spaced(task.kept, auto.references(auto.CHOICE_THINNING * density * d))
        Z = sp.csr_array(task.X[sample], dtype=float)
        if options.rivals != "auto" or auto.indexes(Z, task.labels[sample], len(task.kept), k):
            return "sparse", change, task
    return "exact", change, task
