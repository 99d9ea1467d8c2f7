"""ALOI against the baselines: tuning on the validation rows, and final runs on the test rows."""

import time
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mdlib import MirrorDescentClassifier
from mdlib.bounds import sharp_step
from mdlib.report.experiments.aloi_data import split
from mdlib.report.lab.baselines import BASELINES
from mdlib.report.lab.sweep import Job, grid
from mdlib.setups import SETTINGS, Setup

TUNING_EPOCHS = 5
#: Validation errors this close are a tie: two seeds differ by about as much.
TIE = 0.002
#: The margins to try, and the multiples of the theory step. Rows on the ball are k times shorter.
GRIDS: dict[str, tuple[list[float], list[float]]] = {
    "setting 1": ([5e-5, 5e-4, 5e-3, 5e-2], [0.25, 1, 4]),
    "setting 2": ([2e-9, 5e-8, 1e-6, 2e-5], [13, 26, 52]),
    "setting 3": ([2e-6, 5e-5, 1e-3, 2e-2], [1.3, 2.6, 5.2]),
    "control": ([5e-8, 5e-7, 5e-6, 5e-5], [0.008, 0.03, 0.12]),
}
#: What `choose` makes of the recorded grids. Some cells differ by less than a run drifts between
#: processors, so the final runs could not be checked if each machine chose afresh.
TUNED = {
    "setting 1": (5e-3, 1),
    "setting 2": (5e-8, 26),
    "setting 3": (5e-5, 2.6),
    "control": (5e-7, 0.03),
}
SMOOTHINGS = {
    "Gaussian naive Bayes": [1e-9, 1e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1, 1],
    "multinomial naive Bayes": [1e-6, 1e-4, 1e-3, 1e-2, 0.1, 1, 10],
    "linear regression": [1e-3, 0.1, 1, 10, 1e2, 1e3, 1e4, 1e5, 1e6],
}
#: The points of a learning curve within the first pass.
FIRST_PASS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)


def classifier(
    method: str, k: int, n: int, margin: float = 1.0, multiple: float = 1.0, **options: Any
) -> MirrorDescentClassifier:
    """Return a setup of radius 1 for n steps on unit rows, at a multiple of the theory step."""
    potential, domain = SETTINGS[method]
    step = multiple * sharp_step(Setup(potential, domain, k), n, margin)
    return MirrorDescentClassifier(
        potential=potential,
        domain=domain,
        radius=1.0,
        margin=margin,
        step=step,
        average="uniform",
        fit_intercept=False,
        **options,
    )


def error(model: Any, X: NDArray, y: NDArray) -> float:
    """Return the fraction of the rows that `model` gets wrong."""
    return float(np.mean(model.predict(X) != y))


def facts(part: str) -> dict[str, float]:
    """Describe the data."""
    X, y, X_eval, _ = split(part, False)
    norms, sizes = np.linalg.norm(X, axis=1), np.bincount(y)
    return {
        "rows": len(X),
        "held_out": len(X_eval),
        "classes": len(sizes),
        "features": X.shape[1],
        "non_zeros": np.count_nonzero(X) / len(X),
        "smallest_class": sizes.min(),
        "largest_class": sizes.max(),
        "shortest": norms.min(),
        "longest": norms.max(),
        "repeated": repeated(X, X_eval).sum(),
    }


def repeated(X: NDArray, X_eval: NDArray) -> NDArray:
    """Return, for each row of `X_eval`, whether `X` has an identical row."""
    seen = {row.tobytes() for row in X}
    return np.array([row.tobytes() in seen for row in X_eval])


def setup_grid() -> list[Job]:
    """Return the jobs of `tune_setup`."""
    jobs = (grid(method=[name], margin=a, multiple=b) for name, (a, b) in GRIDS.items())
    return [job for part in jobs for job in part]


def baseline_grid() -> list[Job]:
    """Return the jobs of `tune_baseline`."""
    jobs = (
        grid(method=[name], rows=["raw", "unit"], smoothing=s) for name, s in SMOOTHINGS.items()
    )
    return [job for part in jobs for job in part]


def best(tuning: pd.DataFrame) -> pd.DataFrame:
    """Return the row of least validation error for each method, the first among ties."""
    return tuning.loc[tuning.groupby("method", sort=False)["error"].idxmin()]


def choose(tuning: pd.DataFrame) -> dict[str, tuple[float, float]]:
    """Return each setup's best margin and multiple. Ties go to the larger margin, then step."""
    tied = tuning[tuning["error"] <= tuning.groupby("method")["error"].transform("min") + TIE]
    last = tied.sort_values(["margin", "multiple"]).groupby("method").tail(1)
    return {cell.method: (cell.margin, cell.multiple) for cell in last.itertuples()}


def tune_setup(method: str, margin: float, multiple: float) -> dict[str, float]:
    """Return a setup's validation error, and the fraction of the radius that its model uses."""
    X, y, X_eval, y_eval = split("validation", True)
    k, n = int(y.max()) + 1, TUNING_EPOCHS * len(y)
    model = classifier(method, k, n, margin, multiple, epochs=TUNING_EPOCHS, random_state=0)
    norms = np.linalg.norm(model.fit(X, y).coef_, axis=1)
    size = norms.max() if model.domain == "product" else norms.sum()
    return {"error": error(model, X_eval, y_eval), "size": size}


def tune_baseline(method: str, rows: str, smoothing: float) -> dict[str, float]:
    """Return a baseline's validation error, on "raw" or "unit" rows."""
    X, y, X_eval, y_eval = split("validation", rows == "unit")
    return {"error": error(BASELINES[method](smoothing).fit(X, y), X_eval, y_eval)}


def run_setup(method: str, constants: str, epochs: int, seed: int) -> list[dict[str, float]]:
    """Return the learning curve of one run of shuffled passes, at "poster" or "tuned" constants."""
    X, y, _, _ = split("test", True)
    m, classes, rng = len(y), np.unique(y), np.random.default_rng(seed)
    margin, multiple = {"poster": (1, 1), "tuned": TUNED[method]}[constants]
    model, spare = (classifier(method, len(classes), epochs * m, margin, multiple) for _ in "ab")
    spare.partial_fit(X[:100], y[:100], classes=classes)  # compiles the kernel
    order = np.concatenate([rng.permutation(m) for _ in range(epochs)])
    curve, done, seconds = [], 0, 0.0
    for passes in (*FIRST_PASS, *range(2, epochs + 1)):
        piece = order[done : round(passes * m)]
        examples, done = (X[piece], y[piece]), done + len(piece)
        start = time.process_time()
        model.partial_fit(*examples, classes=classes)
        seconds += time.process_time() - start
        curve.append({"passes": passes, "seconds": seconds} | _test(model, True))
    return curve


def run_baseline(method: str, rows: str, smoothing: float) -> list[dict[str, float]]:
    """Return the learning curve of a baseline, fitted afresh to growing random parts of a pass."""
    X, y, _, _ = split("test", rows == "unit")
    order, curve = np.random.default_rng(0).permutation(len(y)), []
    for passes in FIRST_PASS:
        piece = order[: round(passes * len(y))]
        examples = X[piece], y[piece]
        start = time.process_time()
        model = BASELINES[method](smoothing).fit(*examples)
        seconds = time.process_time() - start
        curve.append({"passes": passes, "seconds": seconds} | _test(model, rows == "unit"))
    return curve


def run_default(seed: int) -> dict[str, float]:
    """Train the classifier with every default, on the rows as published."""
    X, y, _, _ = split("test", False)
    _compile_default()
    start = time.process_time()
    model = MirrorDescentClassifier(random_state=seed).fit(X, y)
    return {"seconds": time.process_time() - start} | _test(model, False)


@cache
def _compile_default() -> None:
    # The defaults adapt to the data, so only the same data is sure to reach the same code.
    MirrorDescentClassifier(random_state=0).fit(*split("test", False)[:2])


@cache
def _unseen() -> NDArray:
    X, _, X_test, _ = split("test", False)
    return ~repeated(X, X_test)


def _test(model: Any, unit_rows: bool) -> dict[str, float]:
    _, _, X_test, y_test = split("test", unit_rows)
    wrong = model.predict(X_test) != y_test
    return {"error": wrong.mean(), "unseen_error": wrong[_unseen()].mean()}
