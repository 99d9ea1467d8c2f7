"""Tasks that test the default: data sets, each as it is or made awkward in one way."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn import datasets as bundled
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import normalize, scale
from sklearn.svm import LinearSVC

from mdlab.datasets import NAMED, Dataset, Split
from mdlib import MirrorDescentClassifier

#: Beyond this many classes the two linear peers would take hours, and are left out.
MOST_PEER_CLASSES = 1000
#: A data set with fewer rows is split afresh for each seed, or a few test rows would decide.
FEW_ROWS = 1000

#: Takes all rows, their labels, which of them are for training, and a generator. Returns X and y.
Change = Callable[[Any, NDArray, NDArray, Generator], tuple[Any, NDArray]]


def _beside(X: Any, *columns: Any) -> sp.csr_array:
    return sp.csr_array(sp.hstack([sp.csr_array(part) for part in (X, *columns)], format="csr"))


def _indicators(levels: NDArray) -> sp.csr_array:
    return sp.csr_array((np.ones(len(levels)), levels, np.arange(len(levels) + 1)))


def redrawn(share: float) -> Change:
    """Give this share of the training rows the label of a random training row."""

    def change(X: Any, y: NDArray, trains: NDArray, rng: Generator) -> tuple[Any, NDArray]:
        is_redrawn = trains & (rng.random(len(y)) < share)
        return X, np.where(is_redrawn, rng.choice(y[trains], len(y)), y)

    return change


def idle_categories(count: int, levels: int) -> Change:
    """Add the indicators of random categories."""

    def change(X: Any, y: NDArray, trains: NDArray, rng: Generator) -> tuple[Any, NDArray]:
        return _beside(X, *map(_indicators, rng.integers(levels, size=(count, len(y))))), y

    return change


def telling_category(X: Any, y: NDArray, trains: NDArray, rng: Generator) -> tuple[Any, NDArray]:
    """Add a category of ten levels, which four times in five follows from the class."""
    levels = np.where(rng.random(len(y)) < 0.8, y % 10, rng.integers(10, size=len(y)))
    return _beside(X, _indicators(levels)), y


def idle_numbers(X: Any, y: NDArray, trains: NDArray, rng: Generator) -> tuple[Any, NDArray]:
    """Add eight random measurements."""
    return _beside(X, rng.normal(size=(len(y), 8))), y


def idle_note(X: Any, y: NDArray, trains: NDArray, rng: Generator) -> tuple[Any, NDArray]:
    """Add a text of eight random words, at norm 1."""
    words = sum(_indicators(np.r_[4999, rng.zipf(1.2, len(y)) % 5000])[1:] for _ in range(8))
    return _beside(X, normalize(words)), y


def telling_numbers(X: Any, y: NDArray, trains: NDArray, rng: Generator) -> tuple[Any, NDArray]:
    """Add five measurements, each the sum of a class's value and as much noise."""
    return _beside(X, rng.normal(size=(y.max() + 1, 5))[y] + rng.normal(size=(len(y), 5))), y


def telling_counts(X: Any, y: NDArray, trains: NDArray, rng: Generator) -> tuple[Any, NDArray]:
    """Add four Poisson counts, whose means depend on the class. A quarter of them are 0."""
    return _beside(X, rng.poisson(rng.gamma(2, size=(y.max() + 1, 4))[y])), y


def deciding_amount(share: float) -> Change:
    """Add a lognormal amount, standardised. This share, the largest, make a class of their own."""

    def change(X: Any, y: NDArray, trains: NDArray, rng: Generator) -> tuple[Any, NDArray]:
        amount = rng.lognormal(size=(len(y), 1))
        is_large = amount[:, 0] > np.quantile(amount, 1 - share)
        return _beside(X, scale(amount)), np.where(is_large, y.max() + 1, y)

    return change


CHANGES: dict[str, Change] = {
    "as it is": lambda X, y, trains, rng: (X, y),
    "odd against even classes": lambda X, y, trains, rng: (X, y % 2),
    "half the classes merged": lambda X, y, trains, rng: (X, y * (y % 2)),
    "20% of labels redrawn": redrawn(0.2),
    "30% of labels redrawn": redrawn(0.3),
    "50% of labels redrawn": redrawn(0.5),
    "an idle category": idle_categories(1, 10),
    "3 idle categories": idle_categories(3, 20),
    "an idle code of 1,000 levels": idle_categories(1, 1000),
    "a telling category": telling_category,
    "idle numbers": idle_numbers,
    "an idle note": idle_note,
    "telling numbers": telling_numbers,
    "telling counts": telling_counts,
    "a deciding amount": deciding_amount(0.2),
    "an amount that decides half": deciding_amount(0.5),
}


def _round_classes(k: int, rows: int, d: int, noise: float) -> tuple[NDArray, ...]:
    rng = np.random.default_rng(k)
    means, y, y_test = rng.normal(size=(k, d)), np.arange(k * rows) % k, rng.integers(k, size=4000)
    X, X_test = (means[each] + noise * rng.normal(size=(len(each), d)) for each in (y, y_test))
    return X.astype(np.float32), y, X_test.astype(np.float32), y_test


def gaussians(k: int, rows: int, d: int, noise: float) -> Dataset:
    """Return `k` round classes of so many training `rows`, whose means are standard normal."""
    title = f"synthetic Gaussians ({rows} rows a class, {d} features)"
    return Dataset(title, partial(_round_classes, k, rows, d, noise))


def table(name: str) -> Dataset:
    """Return one of scikit-learn's small tables."""
    return Dataset(
        name, partial(getattr(bundled, "load_" + name.replace(" ", "_")), return_X_y=True)
    )


def development() -> dict[Dataset, list[str]]:
    """Return the changes of each data set on whose validation rows constants may be chosen."""
    noisy = ["as it is", "30% of labels redrawn"]
    mixed = ["3 idle categories", "a telling category", "idle numbers", "a deciding amount"]
    return {
        NAMED["clinc150"]: [*noisy, *mixed, "odd against even classes"],
        NAMED["wordnet-1901"].subset(150): [
            *noisy,
            "an idle category",
            "an amount that decides half",
            "half the classes merged",
        ],
        NAMED["wordnet"].subset(400): ["a telling category", "telling counts"],
        NAMED["aloi"].subset(100): noisy,
        NAMED["aloi"].subset(300, 4): ["as it is"],
        NAMED["digits"]: noisy,
        gaussians(30, 200, 8, 0.7): ["an idle note"],
        gaussians(1000, 5, 64, 1.5): ["as it is"],
    }


def held_out() -> dict[Dataset, list[str]]:
    """Return the changes of each data set whose test rows judge the default, and shape nothing."""
    noisy = ["as it is", "20% of labels redrawn"]
    return {
        table("wine"): [*noisy, "an idle note"],
        table("breast cancer"): [*noisy, "3 idle categories"],
        table("iris"): ["as it is", "an idle category"],
        NAMED["wordnet-1901"].subset(100, draw=4): [
            "50% of labels redrawn",
            "a deciding amount",
            "a telling category",
            "odd against even classes",
        ],
        NAMED["wordnet"].subset(400, draw=4): [
            "idle numbers",
            "telling numbers",
            "telling counts",
            "an idle code of 1,000 levels",
            "an amount that decides half",
        ],
        NAMED["clinc150"].subset(50, 10, draw=4): [
            *noisy,
            "3 idle categories",
            "a telling category",
        ],
        NAMED["clinc150"].subset(60, draw=4): ["50% of labels redrawn", "half the classes merged"],
        NAMED["aloi"].subset(50, draw=4): [
            "an idle note",
            "3 idle categories",
            "50% of labels redrawn",
            "a deciding amount",
        ],
        NAMED["aloi"].subset(200, 3, draw=4): noisy,
        gaussians(10_000, 5, 32, 0.8): ["as it is"],
        gaussians(2, 100, 300, 7.0): ["as it is"],
        gaussians(7, 12, 40, 2.2): ["as it is"],
        gaussians(6, 40, 12, 1.8): ["as it is"],
    }


def task(data: Dataset, part: str, change: str, seed: int) -> Split:
    """Return the rows to train on and to evaluate on, after one of `CHANGES`.

    For the peers' sake a dense table is standardised, and ALOI's rows have norm 1.
    """
    rng = np.random.default_rng(seed)
    X, y, X_eval, y_eval = data.split(part, unit_rows=data.title == "ALOI")
    trains, y = np.arange(len(y) + len(y_eval)) < len(y), np.r_[y, y_eval]
    X = sp.csr_array(sp.vstack([X, X_eval])) if sp.issparse(X) else np.r_[X, X_eval]
    if len(y) < FEW_ROWS and not data.cuts:
        trains = rng.permutation(trains)
        X = (X - X[trains].mean(axis=0)) / X[trains].std(axis=0)
    X, y = CHANGES[change](X, y, trains, rng)
    if sp.issparse(X):
        X = X[:, np.unique(X[trains].indices)]  # the peers keep weights even for empty columns
        # LIBLINEAR takes no other indices.
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X[trains], y[trains], X[~trains], y[~trains]


def compare(data: Dataset, part: str, change: str, seed: int) -> list[dict[str, Any]]:
    """Return the errors of the default and of three peers, which all get the same `task`."""
    X, y, X_eval, y_eval = task(data, part, change, seed)
    classes, labels = np.unique(y, return_inverse=True)
    means = normalize(_indicators(labels).T, norm="l1") @ X
    found = {"nearest centroid": classes[pairwise_distances_argmin(X_eval, means)]}
    models = {"default": MirrorDescentClassifier(random_state=seed)}
    if len(classes) <= MOST_PEER_CLASSES:
        models |= {
            "LogisticRegression": LogisticRegression(),
            "LinearSVC": LinearSVC(random_state=0),
        }
    with warnings.catch_warnings(action="ignore"):  # the peers are as their users would run them
        found |= {name: model.fit(X, y).predict(X_eval) for name, model in models.items()}
    about = {"k": len(classes), "m": len(y), "passes": models["default"].n_iter_}
    return [about | {"method": name, "error": np.mean(found[name] != y_eval)} for name in found]
