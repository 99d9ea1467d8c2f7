"""Drive the exact kernel: allocate a run, settle its step, and read its result."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from mdlib import bounds
from mdlib._checks import check_memory
from mdlib._solvers import auto, growth, interface, plugins, rows, table
from mdlib._solvers.compiled import aligned_zeros
from mdlib._solvers.exact import kernel
from mdlib._solvers.exact.state import DUAL, NORM, NORM2, OFFSET, SCALE, Rule, State
from mdlib._solvers.interface import ACTIVE, CLOCK, SIZE, SLOPE, WEIGHT, Options, Pass, Plan, Task
from mdlib.setups import Potential, Setup


@dataclass
class Exact:
    """The arrays of `State`, with those of its table."""

    V: NDArray
    U: NDArray
    H: NDArray
    S: NDArray
    rows: NDArray
    totals: NDArray
    blocks: NDArray
    keys: NDArray
    ledger: NDArray
    links: NDArray
    newest: NDArray

    @classmethod
    def begin(cls, plan: Plan, options: Options, task: Task) -> Self:
        """Return the state at w = 0."""
        X, k, d = task.X, plan.k, task.X.shape[1]
        average = options.average is not None
        setup = _setup(plan, options)
        memory = plan.potential == "adaptive" or getattr(plan.potential, "entrywise", False)
        # The certificate needs a convex loss, which only a named one is known to be.
        certify = task.whole and options.domain is not None and isinstance(options.loss, str)
        sparse = auto.stores_sparsely(k, d, plan.non_zeros, options.rules)
        sparse = sparse and plugins.moves_few_classes(options.loss, k)
        if not sparse:
            float64_arrays = sum([average, memory, certify])
            check_memory(k, d, 2 * X.dtype.itemsize + 8 * float64_arrays)
        if options.step == "auto" and options.domain is None:
            plan.constant *= auto.CONSTANT * rows.typical(np.sqrt(rows.squared_norms(X)[task.kept]))
        height, width = (1, 1) if sparse else (d + 1, k)
        U = np.zeros((height if average else 0, width))
        H = np.zeros((height if memory else 0, width))
        S = np.zeros((height if certify else 0, width))
        scalars = np.zeros((5, k))
        scalars[SCALE] = 1
        links = np.zeros((1 if sparse and _is_lazy(setup) else 0, 2), np.int32)
        keys = table.empty(d + 1 if sparse else 0, k)
        newest = np.zeros(k if sparse else 0, np.int32)
        V = aligned_zeros((height, width), X.dtype)
        return cls(V, U, H, S, scalars, np.zeros(8), *keys, links, newest)

    def add_to_start(self, plan: Plan, w: sp.csr_array) -> None:
        """Start at weights of shape (d + 1, k), the intercepts last, and not at 0."""
        w = table.join(w, plan.constant).astype(self.V.dtype)
        if len(self.blocks):
            self._hold_sparsely(w, np.arange(plan.k))
            self.U = np.zeros((len(self.V) if len(self.U) else 0, 1))
        else:
            self.V[w.tocoo().coords] = w.data

    def advance(self, plan: Plan, options: Options, task: Task) -> Pass:
        """Prepare the rows, and return the function that makes one pass over them."""
        setup, stretch = _setup(plan, options), np.ones(len(task.labels))
        if plan.step is None or plan.unit_rows:
            norms = np.sqrt(rows.squared_norms(task.X) + plan.constant**2)
            if plan.unit_rows:
                stretch = 1 / np.where(norms > 0, norms, 1)
            plan.step = plan.step or _step(plan, options, task, norms, stretch)
        examples = rows.lay_out(task.X, task.labels, task.weights, stretch, plan.constant)
        rule = _rule(plan, options, setup, task.X.dtype)
        work = (plan.k + 64) * (len(examples.data) / len(stretch) + 16) * (8 if rule.loss else 1)
        if setup.domain is not None:
            work += 16 * task.X.shape[1]
        size = max(1, int(interface.WORK_PER_CALL / work))

        def one_pass(epoch: int, loss: float) -> Iterator[int]:
            order = task.kept if task.rng is None else task.rng.permutation(task.kept)
            while len(order):
                done = kernel.run_steps(examples, order[:size], rule, self._state())
                if rule.norm_limit:
                    self.rows[:] = self.rows[:, :1].copy()
                if done < min(size, len(order)):
                    table.grow(self, "V", "U", "H", "S", "keys", "links")
                order = order[done:]
                yield done

        return one_pass

    def weights(self, plan: Plan) -> tuple[Any, NDArray]:
        """Return the average, or the last iterate if none was kept."""
        w = self._result(plan)
        if len(self.blocks):
            return table.split(w, plan.constant)
        return w[:-1], w[-1] * plan.constant

    def restart(self, plan: Plan, options: Options, places: NDArray, new: Task) -> None:
        """Make the model the iterate, among more classes. Those of `new` start at their rivals."""
        k, setup, H = plan.k, _setup(plan, options), self.H
        w = growth.widen(self._result(plan), places, k)
        if len(new.kept):
            w = growth.at_rivals(w, plan.constant, new)
        if setup.domain in ("l1l2", "l2l2"):  # back into the ball, which changes no prediction
            size = np.linalg.norm(growth.norms(w), 1 if setup.domain == "l1l2" else 2)
            w *= setup.radius / max(float(size), setup.radius)
        if len(self.blocks):
            self._hold_sparsely(w, places)
        else:
            float64_arrays = np.count_nonzero([len(self.U), len(H)])
            check_memory(k, len(w) - 1, 2 * w.itemsize + 8 * int(float64_arrays))
            self.V = aligned_zeros((len(w), k), w.dtype)
            self.V[:] = w
            self.H, self.S = growth.widen(H, places, k), np.zeros((0, k))
        self.U = np.zeros((len(self.V) if len(self.U) else 0, self.V.shape[1]))
        norms, own = growth.norms(w), setup.potential
        self.rows = np.zeros((5, k))
        self.rows[SCALE] = 1
        if isinstance(own, Potential) and own.entrywise:
            self.H = np.copysign(np.vectorize(own.slope, [float])(np.abs(self.V)), self.V)
        elif _is_lazy(setup):
            slope = own.slope if isinstance(own, Potential) else lambda r: r ** (setup.p - 1)
            dual = np.array([slope(norm) for norm in norms])
            self.rows[[DUAL, NORM, NORM2]] = dual, norms, norms**2
            self.totals[[SIZE, SLOPE]] = norms.sum(), np.sum(norms[dual > 0] / dual[dual > 0])
        else:
            self.totals[SIZE] = norms @ norms

    def certificate(self, plan: Plan, options: Options) -> float | None:
        """Return the lower bound of a run of whole passes, if it kept one, and free its sums."""
        S, self.S = self.S, self.S[:0].copy()
        if not len(S):
            return None
        if len(self.blocks):  # only the norm of each class's sum matters
            sums = table.matrix(self._state().table, S, self.S, np.ones(plan.k), 0.0)
            S = np.sqrt(np.bincount(sums.indices, sums.data**2, plan.k))[None]
        u, n = self.totals[ACTIVE], self.totals[WEIGHT]
        return float(bounds.certificate(_setup(plan, options), u, S.T, n))

    def _hold_sparsely(self, w: Any, places: NDArray) -> None:
        """Make a new table for the weights `w`, and for AdaGrad's sums in the old one."""
        pairs, k = abs(w), w.shape[1]
        if len(self.H):
            H = table.matrix(self._state().table, self.H, self.H[:0], np.ones(len(places)), 0.0)
            H = growth.widen(H, places, k)
            pairs = pairs + abs(H)
        (self.blocks, self.keys, self.ledger), slots = table.holding(pairs)
        features, classes = pairs.tocoo().coords
        self.V = np.zeros((len(self.keys), 1), w.dtype)
        self.H = np.zeros((len(self.keys) if len(self.H) else 0, 1))
        self.links = np.zeros((len(self.keys) if len(self.links) else 0, 2), np.int32)
        self.newest = np.zeros(k, np.int32)
        if not len(slots):
            return
        self.V[slots, 0] = w[features, classes]
        if len(self.H):
            self.H[slots, 0] = H[features, classes]
        if len(self.links):  # class by class, each link following the one before
            order, links = np.argsort(classes, kind="stable"), np.arange(len(slots))
            follows = np.diff(classes[order], prepend=-1) == 0
            self.links[links + 1] = np.c_[features[order], np.where(follows, links, 0)]
            np.maximum.at(self.newest, classes[order], links + 1)

    def _result(self, plan: Plan) -> Any:
        V, U, clock = self.V, self.U, self.totals[CLOCK]
        scale, past = self.rows[SCALE], self.rows[OFFSET] + self.rows[SCALE] * clock
        if len(self.blocks):
            if not len(U):
                return table.matrix(self._state().table, V, U, scale, 0.0)
            divisor = clock or np.inf  # before the first step the average is zero
            return table.matrix(self._state().table, V, U, past / divisor, -1 / divisor)
        w = np.zeros_like(V)
        size = max(1, 2**16 // plan.k)  # blocks, to keep float64 temporaries small
        for first in range(0, len(V), size):
            block = slice(first, first + size)
            if not len(U):
                w[block] = V[block] * scale
            elif clock:
                w[block] = (V[block] * past - U[block]) / clock
        return w

    def _state(self) -> State:
        keys = table.Table(self.blocks, self.keys, self.ledger)
        arrays = self.V, self.U, self.H, self.S, self.rows, self.totals
        return State(*arrays, keys, self.links, self.newest)


def _setup(plan: Plan, options: Options) -> Setup:
    # AdaGrad is a Euclidean step that the kernel divides by the root of H.
    potential = "euclidean" if plan.potential == "adaptive" else plan.potential
    return Setup(potential, options.domain, plan.k, options.radius)


def _is_lazy(setup: Setup) -> bool:
    if isinstance(setup.potential, Potential):
        return not setup.potential.entrywise
    return setup.p != 2 or setup.domain in ("product", "l1l2")


def _rule(plan: Plan, options: Options, setup: Setup, dtype: Any) -> Rule:
    alpha, own = float(plan.step or 0), setup.potential
    if isinstance(own, Potential):
        power, inverse = 0.0, plugins.number_address(own.inverse)
        cap = float(own.slope(setup.radius)) if setup.domain else 0.0
    else:
        alpha, power, inverse = alpha / (setup.c * setup.p), 1 / (setup.p - 1), 0
        cap = float(setup.radius) ** (1 / power)
    return Rule(
        alpha=alpha,
        rho=plan.margin,
        power=power,
        row_limit=float(setup.radius if setup.domain == "product" else 0),
        sum_limit=float(setup.radius if setup.domain == "l1l2" else 0),
        norm_limit=float(setup.radius if setup.domain == "l2l2" else 0),
        cap=cap,
        slack=1e-6 if dtype == np.float32 else 1e-13,
        lazy=_is_lazy(setup),
        weighted=options.average == "weighted",
        loss=plugins.loss_address(options.loss, plan.k),
        inverse=inverse,
        entrywise=bool(getattr(own, "entrywise", False)),
    )


def _step(plan: Plan, options: Options, task: Task, norms: NDArray, stretch: NDArray) -> float:
    """Return the theory's step on a domain, and else the default's, carried over to this setup."""
    kept, setup = task.kept, _setup(plan, options)
    if setup.domain is not None:
        longest = float((norms * task.weights)[kept].max()) or 1.0
        return bounds.sharp_step(setup, plan.epochs * len(kept), plan.margin, longest)
    typical = rows.typical((norms * stretch)[kept])
    sample = auto.spaced(kept, auto.references(plan.non_zeros))
    gap, length = rows.gap(task.X, task.labels, sample, stretch / typical), plan.margin / typical
    if plan.potential == "adaptive":
        return auto.adaptive_step(gap, plan.non_zeros) * length
    # Match the potential's curvature at the length that weights reach, about 4 / gap margins.
    reach = 4 * length / gap
    if getattr(plan.potential, "entrywise", False):
        reach /= np.sqrt(max(plan.non_zeros, 1))
    step = auto.step(gap, plan.k, len(kept), plan.epochs)
    step = min(step, plugins.longest_step(options.loss, plan.k))
    return float(step * length**2 * setup._curvature(reach) / task.weights[kept].mean())
