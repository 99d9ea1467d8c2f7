"""A training run: settle the "auto" values, make passes with one of the kernels, read the model.

A run is a dict of plain values and arrays, so a pickled estimator depends on no private class.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from tqdm import tqdm

from mdlib import _checks as checks
from mdlib import bounds
from mdlib._solvers import auto as defaults
from mdlib._solvers.compiled import compiled
from mdlib._solvers.exact import kernel
from mdlib._solvers.exact import solver as exact
from mdlib._solvers.whitened import kernel as rivals
from mdlib._solvers.whitened import shuffling, whitening
from mdlib._solvers.whitened.shortlists import Shortlists
from mdlib.setups import Setup

Run = dict[str, Any]
FORMAT_VERSION = 1
#: Takes an epoch's number and the mean loss of the one before, and yields counts of steps.
Pass = Callable[[int, float], Iterator[int]]
Rng = np.random.RandomState | None


def begin(
    options: Mapping[str, Any], X: Any, labels: NDArray, kept: NDArray, k: int, whole: bool
) -> Run:
    """Return a run at w = 0. `whole` says that X is all of the data, and not a first chunk."""
    d, potential = X.shape[1], options["potential"]
    free = options["step"] == "auto" and options["domain"] is None
    unit_rows = free and options["margin"] == "auto"
    density = defaults.density(X, whitening.spaced(kept, defaults.QUERIES))
    if potential == "auto":
        potential = "euclidean"
        if unit_rows and not whole:  # the length of a stream is unknown, and AdaGrad needs none
            potential = "adaptive"
        elif unit_rows and defaults.whitens(d, density):
            potential = "whitened"
    run: Run = {
        "format": FORMAT_VERSION,
        "options": {name: options[name] for name in checks.FIXED_IN_A_RUN},
        "k": k,
        "potential": potential,
        "unit_rows": unit_rows,
        "margin": 1.0 if options["margin"] == "auto" else float(options["margin"]),
        "epochs": defaults.epochs(len(kept)) if options["epochs"] == "auto" else options["epochs"],
        "non_zeros": density * d,
        "constant": float(options["fit_intercept"]),
        "step": None,
    }
    average, adaptive = options["average"] is not None, potential == "adaptive"
    certify = whole and options["domain"] is not None
    checks.check_memory(k, d, 2 * X.dtype.itemsize + 8 * (average + adaptive + certify))
    if potential == "whitened":
        run["centre"], run["P"] = whitening.estimate(X, labels, kept, k, options["fit_intercept"])
        run["constant"] *= whitening.CONSTANT
        W, U = np.zeros((k, d + 1), X.dtype), np.zeros((k * average, d + 1))
        run["state"] = {"W": W, "U": U, "totals": np.zeros(8)}
        return run
    if free:
        run["constant"] *= whitening.CONSTANT * _typical(np.sqrt(_squared_norms(X)[kept]))
    state = exact.start(k, d, X.dtype, average=average, adaptive=adaptive, certify=certify)
    run["state"] = state._asdict()
    return run


def resume(run: Run, options: Mapping[str, Any]) -> Run:
    """Return a copy of `run` to continue with these options, so that a failure loses nothing."""
    if run["format"] > FORMAT_VERSION:
        raise ValueError("this model was trained by a later release of mdlib: upgrade mdlib")
    changed = [name for name, value in run["options"].items() if options[name] != value]
    if run["unit_rows"] and options["step"] != "auto":  # a number would not be for X as given
        changed.append("step")
    if changed:
        raise ValueError(f"partial_fit cannot change {', '.join(changed)} in a run: call fit")
    return run | {"state": {name: np.array(array) for name, array in run["state"].items()}}


def train(
    run: Run,
    options: Mapping[str, Any],
    data: tuple[Any, NDArray, NDArray],
    kept: NDArray,
    rng: Rng,
    whole: bool,
) -> list[dict[str, float]]:
    """Advance `run` on the `kept` rows of ``data = X, labels, weights``, and return a history."""
    epochs = run["epochs"] if whole else 1
    if not isinstance(options["step"], str):
        run["step"] = float(options["step"])
    if run["potential"] == "whitened":
        one_pass = _whitened_pass(
            run, options["rivals"] if whole else None, options["rules"], *data, kept, rng
        )
    else:
        one_pass = _exact_pass(run, *data, kept, rng)
    history, totals, loss = [], run["state"]["totals"], run["margin"]  # as at w = 0
    with tqdm(total=epochs * len(kept), unit="step", disable=not options["verbose"]) as bar:
        for epoch in range(epochs):
            began, before = time.perf_counter(), totals.copy()
            for steps in one_pass(epoch, loss):
                bar.update(steps)
            new = totals - before
            loss, error = (new[[kernel.LOSS, kernel.ERRORS]] / new[kernel.WEIGHT]).tolist()
            history.append({"loss": loss, "error": error, "seconds": time.perf_counter() - began})
            bar.set_postfix(epoch=epoch + 1, loss=loss, refresh=False)
    return history


def model(run: Run) -> tuple[NDArray, NDArray]:
    """Return the weights, of shape (k, d), and the intercepts, of shape (k,), for X as given."""
    if run["potential"] == "whitened":
        w = _whitened_result(run)
        coef = w[:, :-1] @ run["P"].T
        shift = coef.astype(float) @ run["centre"]
        return coef, (w[:, -1] * run["constant"] - shift).astype(w.dtype)
    w = exact.result(kernel.State(**run["state"]))
    return w[:-1].T, w[-1] * run["constant"]


def take_certificate(run: Run) -> float | None:
    """Return the lower bound of a run of whole passes, if it kept one, and free its array."""
    S, totals = run["state"].get("S", ()), run["state"]["totals"]
    if not len(S):
        return None
    run["state"]["S"] = np.empty((0, run["k"]))
    bound = bounds.certificate(_setup(run), totals[kernel.ACTIVE], S.T, totals[kernel.WEIGHT])
    return float(bound)


def _setup(run: Run) -> Setup:
    potential = "l1l2" if run["potential"] == "l1l2" else "euclidean"
    return Setup(potential, run["options"]["domain"], run["k"], run["options"]["radius"])


def _typical(norms: NDArray) -> float:
    return float(np.median(norms[norms > 0])) if norms.any() else 1.0


def _squared_norms(X: Any) -> NDArray:
    """Return them in float64, summed in column order, so that the format of X does not show."""
    if sp.issparse(X):
        return _sum_squares(X.data, X.indptr.astype(np.int64))
    return _sum_squares(X.reshape(-1), np.arange(len(X) + 1) * X.shape[1])


@compiled()
def _sum_squares(data: NDArray, ends: NDArray) -> NDArray:
    sums = np.zeros(len(ends) - 1)
    for i in range(len(sums)):
        total = 0.0
        for x in data[ends[i] : ends[i + 1]]:
            total += np.float64(x) ** 2
        sums[i] = total
    return sums


def _exact_pass(
    run: Run, X: Any, labels: NDArray, weights: NDArray, kept: NDArray, rng: Rng
) -> Pass:
    setup, stretch = _setup(run), np.ones(len(labels))
    if run["step"] is None or run["unit_rows"]:
        norms = np.sqrt(_squared_norms(X) + run["constant"] ** 2)
        if run["unit_rows"]:
            stretch = 1 / np.where(norms > 0, norms, 1)
        if run["step"] is None and setup.domain is not None:
            longest = float((norms * weights)[kept].max()) or 1.0
            n = run["epochs"] * len(kept)
            run["step"] = bounds.sharp_step(setup, n, run["margin"], longest)
        elif run["step"] is None:
            typical = _typical((norms * stretch)[kept])
            sample = whitening.spaced(kept, defaults.references(run["non_zeros"]))
            Z = sp.csr_array(X[sample], dtype=float)
            Z.eliminate_zeros()
            Z.data *= np.repeat(stretch[sample] / typical, np.diff(Z.indptr))
            step = _free_step(run, defaults.class_gap(Z, labels[sample]), len(kept), typical)
            run["step"] = float(
                step / (1 if run["potential"] == "adaptive" else weights[kept].mean())
            )
    examples = exact.lay_out(X, labels, weights, stretch, run["constant"])
    weighted = run["options"]["average"] == "weighted"
    rule = exact.make_rule(setup, run["step"], run["margin"], weighted, X.dtype)
    state = kernel.State(**run["state"])
    return lambda *_: exact.run_pass(
        examples, kept if rng is None else rng.permutation(kept), rule, state
    )


def _free_step(run: Run, gap: float, m: int, typical: float) -> float:
    """Carry a step for unit rows and margin 1 over to this margin, row norm and potential."""
    length = run["margin"] / typical
    if run["potential"] == "adaptive":
        return defaults.adaptive_step(gap, run["non_zeros"]) * length
    step, setup = defaults.step(gap, run["k"], m, run["epochs"]), _setup(run)
    # Match the potential's curvature at the length that weights reach, about 4 / gap margins.
    curvature = setup.c * setup.p * (setup.p - 1) * (4 * length / gap) ** (setup.p - 2)
    return step * length**2 * curvature


def _whitened_pass(
    run: Run,
    cached: Any,
    rules: Any,
    X: Any,
    labels: NDArray,
    weights: NDArray,
    kept: NDArray,
    rng: Rng,
) -> Pass:
    m, k, places = len(kept), run["k"], shuffling.places(len(kept), rng)
    Z = whitening.transform(X, kept, places, run["centre"], run["P"], run["constant"])
    stored = np.empty_like(kept)
    stored[places] = kept
    labels, weights = labels.astype(np.uint32)[stored], weights[stored]
    W, U, totals = (run["state"][name] for name in ("W", "U", "totals"))
    means = whitening.class_directions(Z, labels, weights, k)
    if run["step"] is None:
        sample = whitening.spaced(places, defaults.references(Z.shape[1]))
        gap = defaults.class_gap(Z[sample] / np.float32(whitening.UNIT), labels[sample])
        run["step"] = defaults.step(gap, k, m, run["epochs"]) / float(weights.mean())
        W[:] = rules.start * defaults.start(gap) * means
    if cached == "auto":
        cached = defaults.RIVALS if k >= defaults.CACHE_FROM_CLASSES else None
    cache = None if cached is None or cached >= k - 1 else Shortlists(Z, labels, means, cached)
    lists = np.arange(k, dtype=np.uint32)[None] if cache is None else cache.lists
    rests = np.zeros(m, np.uint8) if cache is None else cache.rests
    size = max(1, int(exact.WORK_PER_CALL / ((lists.shape[1] + 4) * (Z.shape[1] + 32))))
    weighted = run["options"]["average"] == "weighted"

    def one_pass(epoch: int, loss: float) -> Iterator[int]:
        if cache is not None and epoch:
            # The steps compete with the current iterate, and the model will be the average.
            cache.refresh(W + _whitened_result(run), defaults.refreshed_share(epoch))
        drift = 0.0 if cache is None or not rules.rests else defaults.drift(loss)
        for part in shuffling.parts(m, size, rng):
            rivals.run_steps(
                Z, labels, weights, lists, rests, drift, part, run["step"], weighted, W, U, totals
            )
            yield len(part)

    return one_pass


def _whitened_result(run: Run) -> NDArray:
    W, U, totals = (run["state"][name] for name in ("W", "U", "totals"))
    return (W - U / totals[kernel.CLOCK]).astype(W.dtype) if len(U) else W.copy()
