"""A program written against commit abfb0b0, which uses every public name and argument.

Never edit it to make a test pass. It writes its files in the working folder.
"""

import dataclasses
import pickle
from pathlib import Path

import numpy as np
import pandas as pd

import mdlib
from mdlib import MirrorDescentClassifier, load_aloi, read_data
from mdlib.bounds import certificate, general_bound, poster_bound, sharp_bound, sharp_step
from mdlib.data.files import Data
from mdlib.data.problems import Problem, problem_a, problem_b, problem_h
from mdlib.descent import mirror_descent
from mdlib.loss import hinge, subgradient
from mdlib.setups import SETTINGS, Setup

#: Every flag of the two commands.
COMMANDS = [
    ["book", "rates", "aloi", "--profile", "quick", "--out", "site", "--check"],
    ["book", "--profile", "full", "--record", "--scheduler", "tcp://127.0.0.1:8786"],
    ["book", "--profile", "default", "-p", "k", "8", "--parameter", "seeds", "2"],
    ["report", "train.csv", "--test", "test.csv", "--label", "kind", "--out", "report"],
]
#: Every parameter of every notebook, besides `profile`, with a value that it took.
PARAMETERS = {
    "intro": {},
    "loss": {"margin": 0.1, "epochs": 20, "seed": 0},
    "mirror-descent": {"k": 4, "n": 4096, "seeds": 20, "margin": 0.5},
    "setups": {"k": 16, "n": 2000, "seeds": 3, "margin": 1.0},
    "rates": {"k": 16, "n": 262144, "k_max": 4096, "seeds": 10, "margin": 2.0},
    "tightness": {"k": 256, "n": 16384, "n_dense": 2000, "seeds": 10, "margin": 2.0},
    "aloi": {"seeds": 3},
    "aloi-bounds": {},
    "adaptive": {"seeds": 5},
    "speed": {"limit": 200, "reduction_limit": 30},
    "your-data": {
        "train": None,
        "test": None,
        "label": None,
        "folder": ".",
        "results_file": None,
        "seed": 0,
    },
}


def mathematics():
    rng, found = np.random.default_rng(0), {}
    w, X, y = rng.normal(size=(3, 2)) / 9, rng.normal(size=(20, 2)), np.arange(20) % 3
    g = subgradient(w=w, x=X[0], y=0, rho=2.0)
    found["loss"] = [hinge(w=w, X=X, y=y, rho=2.0).sum(), hinge(w, X, y).sum(), abs(g).sum()]
    for name, (potential, domain) in SETTINGS.items():
        setup = Setup(potential=potential, domain=domain, k=3, radius=2.0)
        assert dataclasses.astuple(setup) == (potential, domain, 3, 2.0)
        assert setup == Setup(potential, domain, 3, 2.0)
        average, last = mirror_descent(
            setup=setup,
            subgradient=lambda w, z: subgradient(w, *z),
            samples=zip(X, y, strict=True),
            alpha=0.5,
            d=2,
        )
        found[name] = [
            *(setup.p, setup.c, setup.omega2, setup.sigma(norm="l1l2"), setup.sigma("frobenius")),
            *(setup.psi(w=w), setup.mirror(w=w)[0, 0], setup.divergence(v=2 * w, w=w)),
            *(setup.step(w=w, g=g, alpha=9.0)[0, 0], average[0, 0], last[0, 0]),
            *(
                bound(setup=setup, n=100, rho=0.5, x_norm=2.0)
                for bound in (poster_bound, general_bound, sharp_step, sharp_bound)
            ),
            certificate(setup=setup, u=9.0, S=w, n=10),
        ]
    tasks = problem_a(k=4, rho=3.0), problem_b(k=4, rho=3.0, delta=0.4)
    for name, task in zip(
        "ABH", [*tasks, problem_h(k=4, delta=0.4, rng=rng, rho=3.0)], strict=True
    ):
        fields = task.X, task.y, task.probability, task.k, task.rho, task.domain, task.least_risk
        w = rng.normal(size=(4, task.X.shape[1]))
        rows, labels = Problem(*fields).sample(n=9, rng=rng)
        found[name] = [task.risk(w=w), task.excess(w=w), rows.sum(), labels.sum()]
    return found


def classifier():
    rng, y = np.random.default_rng(0), np.arange(90) % 3
    X = pd.DataFrame(4 * np.eye(3)[y] + rng.normal(size=(90, 3)), columns=list("abc"))
    model = MirrorDescentClassifier(
        "l1l2",
        domain="product",
        radius=2.0,
        margin=0.5,
        step="theory",
        average="uniform",
        epochs=3,
        rivals=None,
        shuffle=False,
        fit_intercept=True,
        class_weight={0: 2.0},
        random_state=0,
        verbose=0,
    ).fit(X=X, y=y, sample_weight=1 + y)
    assert list(model.feature_names_in_) == list("abc") and model.n_features_in_ == 3
    assert list(model.classes_) == [0, 1, 2]
    assert set(model.history_[0]) >= {"epoch", "loss", "error", "seconds"}
    found = [model.step_, model.risk_lower_bound_, *model.coef_[0], *model.intercept_]
    model = pickle.loads(pickle.dumps(model))
    model.partial_fit(X=X, y=y, classes=[0, 1, 2], sample_weight=1 + y)
    found += [*model.decision_function(X=X)[0], *model.predict_top_k(X=X, k=2)[0]]
    found += [model.predict(X=X).sum(), model.score(X, y), model.history_[-1]["loss"]]
    model.coef_[1] = 0
    model.intercept_ = np.array([0.0, 99.0, 0.0])
    assert set(model.predict(X)) == {1}

    choices = {
        "potential": ["auto", "euclidean", "l1l2", "adaptive"],
        "domain": ["product", "l1l2", None],
        "margin": ["auto", 2],
        "step": ["auto", 0.1],
        "average": ["weighted", "uniform", None],
        "epochs": ["auto", 30],
        "rivals": ["auto", 1, None],
        "class_weight": ["balanced", None],
        "random_state": [np.random.RandomState(0), None],
        "verbose": [1],
    }
    for name, values in choices.items():
        for value in values:
            assert MirrorDescentClassifier(**{name: value}).fit(X, y).score(X, y) > 0.9
    return {"classifier": found}


def files():
    for name in ("train.csv", "test.csv"):
        Path(name).write_text("size,colour,kind\n1,red,a\n2,blue,b\n4,red,a\n8,blue,b\n")
    data = read_data(train="train.csv", test=Path("test.csv"), label="kind")
    assert isinstance(data, Data) and data.notes
    assert list(data.y_train) == list(data.y_test) == list("abab")
    preparation = data.preparation(standardize=False, unit_rows=True).fit(data.X_train)
    return {"files": list(preparation.transform(data.X_test)[0])}


def results():
    """Return lists of numbers, by topic."""
    assert mdlib.__version__ and callable(load_aloi)
    found = mathematics() | classifier() | files()
    return {name: [float(value) for value in values] for name, values in found.items()}
