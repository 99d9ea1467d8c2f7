"""The benchmark: our solvers and other people's on ALOI, and our cost on synthetic data."""

import math
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.kernel_approximation import Nystroem
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from mdlib import MirrorDescentClassifier
from mdlib.report.experiments import aloi
from mdlib.report.experiments.aloi_data import split, subset
from mdlib.report.experiments.peers import peer, prepare
from mdlib.report.experiments.variants import VARIANTS
from mdlib.report.lab.sweep import Job, grid
from mdlib.report.lab.trial import trial
from mdlib.setups import SETTINGS

LIBLINEAR = "LIBLINEAR Crammer-Singer"
ONE_VS_REST = "LIBLINEAR one-vs-rest"
REDUCTIONS = ("all-vs-all", "ECOC")
CLASS_COUNTS = (10, 30, 100, 300, 1000)
TUNING_CLASSES = 100
#: For each peer: the rows and the constants to try, and the effort to try them at.
PEER_GRIDS: dict[str, tuple[list[str], list[float], int]] = {
    LIBLINEAR: (["unit", "standardised"], [1, 10, 100, 1000], 0),
    ONE_VS_REST: (["unit", "standardised"], [1, 10, 100, 1000], 30),
    "SGDClassifier": (["unit", "standardised"], [1, 10, 100, 1000], 3),
    "LogisticRegression": (["unit", "standardised"], [10, 100, 1000, 10000], 60),
    "Vowpal Wabbit": (["raw", "unit"], [2, 8, 32, 128], 3),
    "all-vs-all": (["standardised"], [10, 100, 1000], 30),
    "ECOC": (["standardised"], [0.1, 1, 10], 30),
}


def optional_package(job: Job) -> str | None:
    """Name the package outside the plain install that a peer's job needs."""
    return "vowpalwabbit" if job["method"] == "Vowpal Wabbit" else None


def peer_grid() -> list[Job]:
    """Return the jobs of `tune_peer`."""
    return [
        job
        for method, (rows, constants, effort) in PEER_GRIDS.items()
        for job in grid(method=[method], rows=rows, constant=constants, effort=[effort])
    ]


def race_grid(choices: pd.DataFrame, limit: float) -> list[Job]:
    """Return the jobs of `run_peer`: each tuned peer at two efforts, and LIBLINEAR along C."""
    jobs = grid(method=[LIBLINEAR], rows=["unit"], constant=[1, 10], effort=[0], limit=[limit])
    for method, rows, constant, effort in choices[["method", "rows", "constant", "effort"]].values:
        if method not in REDUCTIONS:
            efforts = sorted({effort // (10 if method == ONE_VS_REST else 3), effort})
            # As tuned, LIBLINEAR's two solvers do not finish within the others' limit.
            seconds = limit * (4 if method in (LIBLINEAR, ONE_VS_REST) else 1)
            jobs += grid(
                method=[method], rows=[rows], constant=[constant], effort=efforts, limit=[seconds]
            )
    once: dict[str, list[float]] = {"effort": [0], "limit": [limit]}
    jobs += grid(method=[LIBLINEAR], rows=["whitened"], constant=[10], **once)
    return jobs + grid(method=["1-nearest neighbour"], rows=["raw"], constant=[0], **once)


def our_grid() -> list[Job]:
    """Return the jobs of `run_ours` that trace our error against time."""
    return [
        *grid(method=["default"], epochs=[3, 6, 12, 20, 60]),
        *grid(method=["adaptive"], epochs=[1, 5, 25]),
        *grid(method=["setting 1", "setting 2", "setting 3"], epochs=[1, 5, 25]),
    ]


def reduction_grid(choices: pd.DataFrame, limit: float) -> list[Job]:
    """Return the jobs of `run_peer` for the tuned reductions, on more and more classes."""
    chosen = choices.loc[
        choices["method"].isin(REDUCTIONS), ["method", "rows", "constant", "effort"]
    ]
    return [
        job | {"limit": limit, "k": k} for job in chosen.to_dict("records") for k in CLASS_COUNTS
    ]


def tune_peer(method: str, rows: str, constant: float, effort: int) -> dict[str, float]:
    """Return a peer's validation error on a subset of the classes."""
    X, y, X_eval, y_eval = prepare(subset(split("validation", False), TUNING_CLASSES, 0), rows)
    with warnings.catch_warnings(action="ignore"):  # they are stopped early on purpose
        return {"error": aloi.error(peer(method, constant, effort).fit(X, y), X_eval, y_eval)}


def run_peer(
    method: str, rows: str, constant: float, effort: int, limit: float, k: int = 1000
) -> dict[str, float]:
    """Time a peer on `k` of ALOI's classes. The preparation of its rows is not charged to it."""
    data = prepare(subset(split("test", False), k, 0), rows)
    if method == "1-nearest neighbour":
        return trial(KNeighborsClassifier(1), data, limit)
    return trial(peer(method, constant, effort), data, limit)


def run_ours(method: str, epochs: int, seed: int = 0, k: int = 1000) -> dict[str, float]:
    """Time one of `VARIANTS` on raw rows, or a tuned setting on unit rows. 0 epochs is "auto"."""
    data = subset(split("test", method in SETTINGS), k, 0)
    return trial(_ours(method, epochs, seed, k, len(data[1])), data)


def _ours(method: str, epochs: int, seed: int, k: int, m: int) -> MirrorDescentClassifier:
    if method in SETTINGS:
        options = {"epochs": epochs, "random_state": seed}
        return aloi.classifier(method, k, epochs * m, *aloi.TUNED[method], **options)
    return VARIANTS[method](epochs=epochs or "auto", random_state=seed)


def duel(method: str, seed: int) -> dict[str, float]:
    """Time the default on raw rows, or LIBLINEAR at C = 100 on unit rows. Seed 0 starts cold."""
    if method == "default":
        model = MirrorDescentClassifier(random_state=seed)
        return trial(model, split("test", False), cold=seed == 0)
    return trial(peer(method, 100, 0).set_params(random_state=seed), split("test", True))


def epoch(method: str, constants: str, repeat: int) -> dict[str, float]:
    """Return the CPU seconds of one exact pass over ALOI, or of scoring it with BLAS.

    The ``size`` is the share of the radius that the average uses.
    """
    X, y, _, _ = split("test", True)
    k, passes = int(y.max()) + 1, 2
    if method == "matrix product":
        W = np.random.default_rng(repeat).standard_normal((k, X.shape[1]), dtype=X.dtype)

        def score(size: int) -> None:
            for first in range(0, len(X), size):
                (X[first : first + size] @ W.T).argmax(axis=1)

        seconds = min(_seconds(partial(score, size)) for size in (256, 1024, 4096))
        return {"seconds": seconds, "size": math.nan}
    # At margin 1 nearly every step moves, and a long step is soon projected every time.
    cases = {"poster": (1, 1), "tuned": aloi.TUNED[method], "binding": (1, 300)}
    margin, multiple = cases[constants]
    model = aloi.classifier(method, k, passes * len(y), margin, multiple, random_state=repeat)
    model.set_params(epochs=passes).fit(X[:100], np.arange(100) % 2)
    seconds = _seconds(lambda: model.fit(X, y)) / passes
    norms = np.linalg.norm(model.coef_, axis=1)
    return {"seconds": seconds, "size": norms.max() if model.domain == "product" else norms.sum()}


def _seconds(work: Callable[[], Any]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def epoch_grid() -> list[Job]:
    """Return the jobs of `epoch`, with the repeats spread out in time."""
    jobs = grid(method=["matrix product"], constants=["none"])
    jobs += grid(method=SETTINGS, constants=["poster", "tuned", "binding"])
    return [job | {"repeat": repeat} for repeat in range(7) for job in jobs]


def jittered(part: str, jitter: float, copies: int) -> dict[str, float]:
    """Time the default on copies of the rows, with Gaussian noise on their non-zero entries."""
    X, y, X_eval, y_eval = split(part, False)
    X, y = np.tile(X, (copies, 1)), np.tile(y, copies)
    X += jitter * (X > 0) * np.random.default_rng(0).standard_normal(X.shape, dtype=X.dtype)
    return trial(MirrorDescentClassifier(random_state=0), (X, y, X_eval, y_eval))


def kernel_model(gamma: float, components: int) -> Any:
    """Return the default on Nyström features of the Laplacian kernel."""
    return make_pipeline(
        Nystroem("laplacian", gamma=gamma, n_components=components, random_state=0),
        MirrorDescentClassifier(random_state=0),
    )


def tune_kernel(gamma: float, components: int) -> dict[str, float]:
    """Return the validation error of `kernel_model` on a subset of the classes."""
    X, y, X_eval, y_eval = subset(split("validation", False), 3 * TUNING_CLASSES, 0)
    return {"error": aloi.error(kernel_model(gamma, components).fit(X, y), X_eval, y_eval)}


def run_kernel(gamma: float, components: int) -> dict[str, float]:
    """Time `kernel_model` on ALOI, the features included."""
    return trial(kernel_model(gamma, components), split("test", False))


def clusters(m: int, k: int, d: int, non_zeros: int, seed: int) -> tuple[Any, ...]:
    """Return synthetic float32 data, a noisy centre for each class: m training rows and 2,000.

    If `non_zeros` is less than `d` the rows are sparse, and half of their columns tell the class.
    """
    rng, rows = np.random.default_rng(seed), m + 2000
    y = rng.permutation(rows) % k
    if non_zeros == d:
        X = rng.standard_normal((rows, d), dtype=np.float32)
        X += (rng.standard_normal((k, d), dtype=np.float32) * math.sqrt(40 / d))[y]
    else:
        columns, half = rng.integers(d, size=(rows, non_zeros)), non_zeros // 2
        columns[:, :half] = rng.integers(d, size=(k, 500))[y[:, None], columns[:, :half] % 500]
        ends = np.arange(rows + 1) * non_zeros
        X = sp.csr_array((np.ones(columns.size, np.float32), columns.ravel(), ends), (rows, d))
        X.sum_duplicates()
    return X[:m], y[:m], X[m:], y[m:]


def scale_grid(seeds: int) -> list[Job]:
    """Return the jobs of `scale`: series of three sizes, with the seeds spread out in time."""
    rows, dense = [10**4, 10**5, 10**6], {"d": [64], "non_zeros": [64]}
    jobs = [
        *grid(varied=["m"], m=rows, k=[200], **dense),
        *grid(varied=["m"], m=rows, k=[50], d=[10**4], non_zeros=[30]),
        *grid(varied=["k"], m=[10**5], k=[10**2, 10**3, 10**4], **dense),
        *grid(varied=["d"], m=[10**5], k=[50], d=[10**4, 10**5, 10**6], non_zeros=[30]),
    ]
    return [job | {"seed": seed} for seed in range(seeds) for job in jobs]


def scale(varied: str, m: int, k: int, d: int, non_zeros: int, seed: int) -> dict[str, float]:
    """Time 20 passes of the default on `clusters`. `varied` only labels the job."""
    model = MirrorDescentClassifier(epochs=20, random_state=seed)
    return trial(model, clusters(m, k, d, non_zeros, seed))
