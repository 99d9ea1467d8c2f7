"""Drive the whitened kernel: change coordinates, start at the class means, and cache rivals."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from mdlib._checks import check_memory
from mdlib._solvers import auto, growth, interface, plugins
from mdlib._solvers.interface import CLOCK, Options, Pass, Plan, Task
from mdlib._solvers.whitened import kernel, shuffling, whitening
from mdlib._solvers.whitened.shortlists import Shortlists
from mdlib._solvers.whitened.vectors import aligned


@dataclass
class Whitened:
    """A run in the `Coordinates` of its first three arrays, with one more for the intercept."""

    centre: NDArray
    P: NDArray
    axes: NDArray
    W: NDArray  # (k, d + 1), the iterate
    U: NDArray  # (k, d + 1), for the average, or empty
    totals: NDArray
    pace: NDArray  # (k,), a factor on the steps of each class

    @classmethod
    def begin(cls, plan: Plan, options: Options, task: Task) -> Self:
        """Estimate the coordinates. The first pass moves the start to the class means."""
        X, k, d, average = task.X, plan.k, task.X.shape[1], options.average is not None
        check_memory(k, d, (5 if average else 3) * X.dtype.itemsize)
        coordinates = whitening.estimate(X, task.labels, task.kept, k, options.fit_intercept)
        plan.constant *= auto.CONSTANT
        pace = auto.pace(task.labels[task.kept], task.weights[task.kept], k)
        W = np.zeros((k, d + 1), X.dtype)
        U = np.zeros((k if average else 0, d + 1), X.dtype)
        return cls(*coordinates, W, U, np.zeros(8), pace)

    def add_to_start(self, plan: Plan, w: sp.csr_array) -> None:
        """Add weights for X as given, of shape (d + 1, k), the intercepts last."""
        classes = np.unique(w.indices)
        added = w[:, classes].toarray()
        self.W[classes, :-1] += self._coordinates().from_features(added[:-1])
        self.W[classes, -1] += (added[-1] + self.centre @ added[:-1]) / plan.constant

    def advance(self, plan: Plan, options: Options, task: Task) -> Pass:
        """Prepare the rows, and return the function that makes one pass over them."""
        m, k, places = len(task.kept), plan.k, shuffling.places(len(task.kept), task.rng)
        Z = whitening.transform(task.X, task.kept, places, self._coordinates(), plan.constant)
        stored = np.empty_like(task.kept)
        stored[places] = task.kept
        labels, weights = task.labels.astype(np.uint32)[stored], task.weights[stored]
        means = whitening.class_directions(Z, labels, weights, k)
        if plan.step is None:
            sample = auto.spaced(places, auto.references(Z.shape[1]))
            gap = auto.class_gap(Z[sample] / np.float32(whitening.UNIT), labels[sample])
            stable = plugins.longest_step(options.loss, k) / self.pace.max()
            plan.step = float(min(auto.step(gap, k, m, plan.epochs), stable) / weights.mean())
            self.W += options.rules.start * auto.start(gap) * means
        length = options.rivals if task.whole else None
        if length == "auto":
            length = auto.RIVALS if plugins.ignores_far_classes(options.loss, k) else None
        if length is None or length >= k - 1:  # one list of all classes serves every row
            cache = None
            lists, rests = np.arange(k, dtype=np.uint32)[None], np.zeros(m, np.uint8)
        else:
            cache = Shortlists(Z, labels, means, length)
            lists, rests = cache.lists, cache.rests
        address = plugins.loss_address(options.loss, k)
        resting = cache is not None and options.rules.rests and not address
        size = max(1, int(interface.WORK_PER_CALL / ((lists.shape[1] + 4) * (Z.shape[1] + 32))))
        watch = options.rules.watch
        if watch:
            size = options.rules.stride
        data = Z, labels, weights, lists, rests
        W, U = aligned(self.W), aligned(self.U)  # the state becomes a view of these
        self.W, self.U = W[:, : Z.shape[1]], U[:, : Z.shape[1]]
        run = plan.step, options.average == "weighted", W, U, self.totals

        def one_pass(epoch: int, loss: float) -> Iterator[int]:
            if cache is not None and epoch and options.rules.refresh:
                # The steps compete with the current iterate, and the model will be the average.
                cache.refresh(self.W + self._result(), auto.refreshed_share(epoch))
            for part in shuffling.parts(m, size, task.rng):
                if watch and len(part):
                    i = part[0]
                    listed = lists[0] if cache is None else lists[i]
                    if rests[i]:
                        listed = listed[:0]
                    watch(self.W, Z[i] / whitening.UNIT, int(labels[i]), listed)
                drift = auto.drift(loss) if resting else 0.0
                kernel.run_steps(*data, drift, part, *run, address, options.ceiling, self.pace)
                yield len(part)

        return one_pass

    def weights(self, plan: Plan) -> tuple[NDArray, NDArray]:
        """Return the average, or the last iterate if none was kept, for X as given."""
        w = self._result()
        by_feature = self._coordinates().to_features(w[:, :-1])
        shift = self.centre @ by_feature.astype(float)
        return by_feature, (w[:, -1] * plan.constant - shift).astype(w.dtype)

    def restart(self, plan: Plan, options: Options, places: NDArray, new: Task) -> None:
        """Make the model the iterate, among more classes. Those of `new` start at their means."""
        check_memory(plan.k, len(self.P), (5 if len(self.U) else 3) * self.W.itemsize)
        w = growth.widen(self._result().T, places, plan.k)
        if len(kept := new.kept):
            order = np.arange(len(kept))
            Z = whitening.transform(new.X, kept, order, self._coordinates(), plan.constant)
            w = growth.at_means(w, Z / whitening.UNIT, new, lead=plan.margin)
        self.W = w.T.copy()
        self.U = np.zeros((plan.k if len(self.U) else 0, len(w)), w.dtype)
        self.pace = np.maximum(growth.widen(self.pace[None], places, plan.k)[0], 1)

    def to_closed_form(self, plan: Plan, task: Task, is_plain: bool) -> None:
        """Make the model the nearest class mean, at the length that it has.

        Distances are those of these coordinates or, if `is_plain`, those of X.
        """
        weights, labels = task.weights[task.kept], task.labels[task.kept]
        sums = np.bincount(labels, weights, plan.k)
        shares = (weights / sums[labels]).astype(task.X.dtype)
        means = sp.csr_array((shares, (labels, task.kept)), (plan.k, len(task.labels))) @ task.X
        means = means.toarray() if sp.issparse(means) else means
        if is_plain:
            offsets = (means - self.centre).astype(float)
            squares, means = (
                np.sum(offsets**2, axis=1),
                self._coordinates().from_features(offsets.T),
            )
        else:
            means = self._coordinates().of_rows(means)
            squares = np.sum(means**2, axis=1)
        intercept = (squares.mean() - squares) / 2
        factor = np.linalg.norm(self.W) / (np.linalg.norm(means) or 1) or 1
        self.W[:] = factor * np.c_[means, intercept / plan.constant]
        self.U[:] = 0

    def certificate(self, plan: Plan, options: Options) -> None:
        """Return None: there is no domain."""

    def _coordinates(self) -> whitening.Coordinates:
        return whitening.Coordinates(self.centre, self.P, self.axes)

    def _result(self) -> NDArray:
        W, U = self.W, self.U
        clock = float(self.totals[CLOCK])  # a NumPy scalar would widen float32
        return (W - U / clock).astype(W.dtype, copy=False) if len(U) and clock else W.copy()
