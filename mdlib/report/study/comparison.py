"""The book's comparison on any data: tune on validation rows, then measure on test rows."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.extmath import row_norms
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from mdlib import MirrorDescentClassifier
from mdlib.bounds import sharp_bound
from mdlib.data._formats.libsvm import MAX_VALUE
from mdlib.loss import BLOCK_SCORES, hinge
from mdlib.report.lab import methods
from mdlib.report.lab.baselines import BASELINES, unsuited
from mdlib.report.lab.tuning import search
from mdlib.report.study.splitting import Rows, Split, share_of
from mdlib.setups import SETTINGS, Setup

SETUPS = ("setting 1", "setting 2", "setting 3")
METHODS = ("default", *SETUPS, *BASELINES)
PREPARATIONS = [{"standardize": s, "unit_rows": u} for s in (True, False) for u in (True, False)]
SMOOTHINGS = {
    "Gaussian naive Bayes": [1e-9, 1e-6, 1e-4, 1e-3, 1e-2, 0.1, 1.0],
    "multinomial naive Bayes": [1e-6, 1e-4, 1e-2, 0.1, 1.0, 10.0],
    "linear regression": [1e-3, 0.1, 1.0, 10.0, 1e2, 1e3, 1e4, 1e5],
}
#: A setup's epochs are chosen to cost about this many multiplications, in a fit and in a trial.
WORK, TRIAL_WORK = 5e10, 1e10
SHARES = (1 / 16, 1 / 4, 1 / 2, 1)
TOP = 10
#: The arguments that make an estimator one of the poster's.
POSTER = ("potential", "domain", "radius", "margin", "step", "average")

Options = dict[str, Any]


class Choice(NamedTuple):
    """What tuning chose for a method, or why the method is left out."""

    method: str
    preparation: Options
    options: Options
    validation_error: float
    trials: int
    reason: str = ""


class Outcome(NamedTuple):
    """A final model's constructor arguments, and what it made of each test row."""

    choice: Choice
    arguments: Options
    ranks: NDArray
    predicted: NDArray


def _each(function: Callable[[Any], Any], items: Iterable[Any], split: Split, title: str) -> list:
    """Map over threads, which share the data. Large models are fitted one at a time."""
    items, large = list(items), len(split.classes) * split.width > 10**7
    parallel = Parallel(n_jobs=1 if large else -1, backend="threading", return_as="generator")
    with threadpool_limits(1), warnings.catch_warnings():
        # The start of a learning curve has few rows of each class on purpose.
        warnings.filterwarnings("ignore", "The number of unique classes")
        results = parallel(delayed(function)(item) for item in items)
        return list(tqdm(results, desc=title, total=len(items), leave=False, disable=not title))


def _epochs(X: Any, k: int, work: float = WORK) -> int:
    cells = X.nnz if sparse.issparse(X) else X.size
    # However few the features and classes, a step has a cost of its own.
    return int(np.clip(round(work / (k * cells + 5000 * X.shape[0])), 1, 30))


def arguments(method: str, options: Options, rows: Rows, split: Split) -> Options:
    """Turn options, which are relative to the data, into the estimator's own arguments."""
    if method in BASELINES:
        return options
    if method == "default":
        return {"random_state": split.seed}
    norm = float(
        np.sqrt(np.mean(row_norms(rows.X, squared=True), dtype=float) + options["intercept"])
    )
    margin = float(f"{options['margin'] * (norm or 1):.3g}")
    k, n = len(split.classes), options["epochs"] * len(rows.y)
    run = {"epochs": options["epochs"], "fit_intercept": options["intercept"]}
    model = methods.setting(method, k, n, margin, options["step"] / (norm or 1), **run)
    given = model.get_params() | {"random_state": split.seed}
    # The report prints these, and its reader's copy must train the same model.
    given["step"] = float(f"{given['step']:.3g}")
    return {name: given[name] for name in (*POSTER, *run, "random_state")}


def _fit(method: str, options: Options, rows: Rows, split: Split) -> Any:
    estimator: Any = BASELINES.get(method, MirrorDescentClassifier)
    return estimator(**arguments(method, options, rows, split)).fit(*rows)


def tune(split: Split) -> list[Choice]:
    """Choose each method's preparation and constants on the validation rows."""
    parts = [split.prepared(split.fit, split.validation, **p) for p in PREPARATIONS]
    usable = [i for i, (rows, _) in enumerate(parts) if abs(rows.X).max() <= MAX_VALUE]
    reasons = [unsuited(rows.X, validation.X) for rows, validation in parts]

    def choose(method: str) -> Choice:
        tried: dict[tuple, float] = {}

        def trial(i: int, options: Options) -> float:
            if (key := (i, tuple(options.items()))) not in tried:
                tried[key] = methods.error(_fit(method, options, parts[i][0], split), *parts[i][1])
                progress.update()
            return tried[key]

        allowed = [i for i in usable if method not in reasons[i]]
        if not allowed:
            return Choice(method, {}, {}, np.nan, 0, reasons[usable[0]][method])
        if method in SETUPS:
            start = _start(method, len(split.classes), parts[0][0].X)
            _climb(trial, allowed, start)
        elif method in BASELINES:
            search(
                lambda **options: {"error": min(trial(i, options) for i in allowed)},
                smoothing=SMOOTHINGS[method],
            )
        else:
            for i in allowed:
                trial(i, {})
        i, items = min(tried, key=tried.__getitem__)
        chosen = dict(items)
        if method in SETUPS:
            # Trials may be short, but methods are compared at their full length.
            chosen["epochs"] = _epochs(parts[i][0].X, len(split.classes))
        error = trial(i, chosen)
        return Choice(method, PREPARATIONS[i], chosen, error, len(tried))

    # The searches stop when they stop improving, so this bar counts fits and has no total.
    with tqdm(desc="Tuning", unit=" fits", leave=False) as progress:
        return _each(choose, METHODS, split, title="")


def _start(method: str, k: int, X: Any) -> Options:
    """Return a first guess. On the ball the k rows share one radius, so the margin is smaller."""
    guesses = {"setting 1": (0.02, 1), "setting 2": (0.02 / k, k**0.5), "setting 3": (0.01, 3)}
    margin, step = guesses[method]
    return {"margin": margin, "step": step, "intercept": True, "epochs": _epochs(X, k, TRIAL_WORK)}


def _climb(
    trial: Callable[[int, Options], float], preparations: list[int], options: Options
) -> None:
    """Try each preparation, then change one constant at a time for as long as the error falls."""
    i = min(preparations, key=lambda i: trial(i, options))
    moves = [("intercept", 0), ("step", 2), ("step", 1 / 2), ("margin", 8), ("margin", 1 / 8)]
    before = None
    while options != before:
        before = options
        for name, factor in moves:
            while True:
                value = not options[name] if name == "intercept" else options[name] * factor
                if trial(i, options | {name: value}) >= trial(i, options):
                    break
                options = options | {name: value}


def evaluate(split: Split, choices: list[Choice]) -> list[Outcome]:
    """Fit each tuned method to all the training rows, and score the test rows once."""

    def run(choice: Choice) -> Outcome:
        rows, test = split.prepared(split.train, split.test, **choice.preparation)
        model = _fit(choice.method, choice.options, rows, split)
        used = arguments(choice.method, choice.options, rows, split)
        return Outcome(choice, used, *rank(model, test))

    return _each(run, [choice for choice in choices if not choice.reason], split, "Final models")


def rank(model: Any, rows: Rows) -> tuple[NDArray, NDArray]:
    """Return how many classes the model prefers to each row's own, and the class it predicts."""
    k, ranks, predicted = len(model.classes_), [], []
    size = max(1, BLOCK_SCORES // k)
    for first in range(0, len(rows.y), size):
        scores = np.asarray(model.decision_function(rows.X[first : first + size]))
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        y = rows.y[first : first + size, None]
        own = np.take_along_axis(scores, y, axis=1)
        ahead = (scores > own) | ((scores == own) & (np.arange(k) < y))
        ranks.append(np.where(y[:, 0] < 0, np.inf, ahead.sum(axis=1)))
        predicted.append(scores.argmax(axis=1))
    return np.concatenate(ranks), np.concatenate(predicted)


def best(outcomes: list[Outcome]) -> Outcome:
    """Return the outcome of least validation error, the first among ties."""
    return min(outcomes, key=lambda outcome: outcome.choice.validation_error)


def learning_curves(split: Split, outcomes: list[Outcome]) -> pd.DataFrame:
    """Return the test error after refitting, preparation included, to parts of the training set."""

    def run(job: tuple[Outcome, float]) -> dict[str, Any]:
        (outcome, share), choice = job, job[0].choice
        if share == 1:
            return {"rows": len(split.train.y), "error": np.mean(outcome.ranks > 0)}
        part = share_of(split.train, share, split.seed)
        rows, test = split.prepared(part, split.test, **choice.preparation)
        model = _fit(choice.method, choice.options, rows, split)
        return {"rows": len(rows.y), "error": methods.error(model, *test)}

    jobs = [(outcome, share) for outcome in outcomes for share in SHARES]
    frame = pd.DataFrame(_each(run, jobs, split, "Learning curves"))
    return frame.assign(method=[outcome.choice.method for outcome, _ in jobs])


def certified_gaps(split: Split) -> pd.DataFrame:
    """Run each setup at the poster's constants, and bracket its excess training loss."""
    rows, _ = split.prepared(split.train, split.validation, standardize=True, unit_rows=True)
    k, most = len(split.classes), _epochs(rows.X, len(split.classes))

    def run(job: tuple[str, int]) -> dict[str, Any]:
        method, epochs = job
        n = epochs * len(rows.y)
        model = methods.setting(method, k, n, step="theory", epochs=epochs, random_state=split.seed)
        loss = hinge(model.fit(*rows).coef_, *rows).mean()
        gap = loss - model.risk_lower_bound_
        bound = sharp_bound(Setup(*SETTINGS[method], k), n)
        return {"method": method, "steps": n, "loss": loss, "gap": gap, "bound": bound}

    jobs = [(method, e) for method in SETUPS for e in sorted({1, round(most**0.5), max(2, most)})]
    return pd.DataFrame(_each(run, jobs, split, "Certificates"))


def top_k(split: Split, outcomes: list[Outcome]) -> pd.DataFrame:
    """Return the share of test rows whose class is among a method's first guesses."""
    return pd.DataFrame(
        {"method": outcome.choice.method, "guesses": k, "accuracy": np.mean(outcome.ranks < k)}
        for outcome in outcomes
        for k in range(1, min(TOP, len(split.classes)) + 1)
    )


def confusions(split: Split, outcome: Outcome) -> pd.DataFrame:
    """Return the commonest mistakes on the test rows, with the size of the true class."""
    true, predicted = split.test_labels.astype(str), split.classes.astype(str)[outcome.predicted]
    pairs = pd.DataFrame({"true": true, "predicted": predicted})
    wrong = pairs[outcome.ranks > 0].groupby(["true", "predicted"]).size()
    most = wrong.sort_values(ascending=False, kind="stable").head(TOP).reset_index(name="rows")
    return most.assign(of=most["true"].map(pairs["true"].value_counts()))
