"""The solvers that people use, each with one constant to tune and one that sets its effort."""

import tempfile
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.multiclass import OneVsOneClassifier, OutputCodeClassifier
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.svm import LinearSVC

from mdlib._solvers.whitened import whitening
from mdlib.report.experiments.aloi_data import Split


def prepare(data: Split, rows: str) -> Split:
    """Return the data with "raw", "unit", "standardised" or "whitened" rows.

    Standardised rows have a mean squared norm of 1, so that one grid of constants suits all.
    """
    X, y, X_eval, y_eval = data
    if rows == "unit":
        X, X_eval = normalize(X), normalize(X_eval)
    elif rows == "standardised":
        scaler = StandardScaler().fit(X)
        X, X_eval = (scaler.transform(A) / X.shape[1] ** 0.5 for A in (X, X_eval))
    elif rows == "whitened":
        centre, P = whitening.estimate(X, y, np.arange(len(y)), int(y.max()) + 1, True)
        X, X_eval = (
            whitening.transform(
                A, np.arange(len(A)), np.arange(len(A)), centre, P, whitening.CONSTANT
            )
            / np.float32(whitening.UNIT)
            for A in (X, X_eval)
        )
    elif rows != "raw":
        raise ValueError(f"unknown preparation {rows!r}")
    return X, y, X_eval, y_eval


def peer(method: str, constant: float, effort: int) -> Any:
    """Return a solver.

    `constant` is the SVM's C, or the learning rate of an online solver. `effort` is a number of
    passes or iterations, which LIBLINEAR's Crammer-Singer solver ignores.
    """
    binary = LinearSVC(C=constant, dual=True, tol=0.5, max_iter=effort, random_state=0)
    match method:
        case "LIBLINEAR Crammer-Singer":
            options = {"multi_class": "crammer_singer", "fit_intercept": False}
            return LinearSVC(C=constant, tol=0.5, random_state=0, **options)
        case "LIBLINEAR one-vs-rest":
            return binary
        case "SGDClassifier":
            # Averaging and a constant step serve it far better than its default schedule.
            options = {"learning_rate": "constant", "average": True, "alpha": 1e-9}
            return SGDClassifier(
                eta0=constant, max_iter=effort, tol=None, random_state=0, **options
            )
        case "LogisticRegression":
            return LogisticRegression(C=constant, max_iter=effort, tol=1e-7)
        case "Vowpal Wabbit":
            return VowpalWabbit(constant, effort)
        case "all-vs-all":
            return OneVsOneClassifier(binary)
        case "ECOC":
            return OutputCodeClassifier(binary, code_size=1.5, random_state=0)
    raise ValueError(f"unknown method {method!r}")


class VowpalWabbit(BaseEstimator):
    """Vowpal Wabbit's one-against-all reduction, with the logistic loss."""

    def __init__(self, rate: float, passes: int) -> None:
        self.rate = rate
        self.passes = passes

    def fit(self, X: NDArray, y: NDArray) -> Self:
        """Train on X of shape (m, d) and class indices y, through a file in its own format."""
        from vowpalwabbit import Workspace

        k, order = int(y.max()) + 1, np.random.default_rng(0).permutation(len(y))
        bits = (k - 1).bit_length() + X.shape[1].bit_length()  # no two weights collide
        with tempfile.TemporaryDirectory() as folder:
            data, cache, model = (Path(folder) / name for name in ("data", "cache", "model"))
            with data.open("w") as file:
                file.writelines(f"{y[i] + 1} {_features(X[i])}\n" for i in order)
            arguments = f"--oaa {k} --loss_function logistic -b {bits} -l {self.rate} --quiet"
            arguments += f" --passes {self.passes} --holdout_off"
            paths = ["-d", str(data), "--cache_file", str(cache), "-f", str(model)]
            Workspace(arg_list=[*arguments.split(), *paths]).finish()
            self.workspace_ = Workspace(arg_list=["--quiet", "-t", "-i", str(model)])
        return self

    def predict(self, X: NDArray) -> NDArray:
        """Return the class index of each row of X."""
        return np.array([self.workspace_.predict(_features(x)) - 1 for x in X])


def _features(x: NDArray) -> str:
    return "| " + " ".join(f"{j}:{value:.5g}" for j, value in enumerate(x.tolist()) if value)
