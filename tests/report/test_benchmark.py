"""The benchmark's instruments: a wrong clock or a crippled peer would flatter us."""

import math
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.kernel_approximation import RBFSampler
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from mdlib.report.experiments import peers, speed
from mdlib.report.figures.speed import growth
from mdlib.report.lab import trial


@pytest.fixture(scope="module")
def data():
    return speed.clusters(m=600, k=6, d=12, non_zeros=12, seed=0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("method", speed.PEER_GRIDS)
def test_every_peer_learns_an_easy_problem(method, data):
    if method == "Vowpal Wabbit":
        pytest.importorskip("vowpalwabbit")
    X, y, X_eval, y_eval = peers.prepare(data, "standardised")
    model = peers.peer(method, 10, 20).fit(X, y)
    assert np.mean(model.predict(X_eval) == y_eval) > 0.9


def test_a_trial_reports_the_error_and_the_memory_of_the_fit(data):
    # The features are 600 × 40,000 float32 values, or 96 MB.
    model = make_pipeline(RBFSampler(n_components=40_000), DummyClassifier())
    result = trial.trial(model, data)
    assert result["error"] == pytest.approx(5 / 6, abs=0.03)
    assert 90 < result["megabytes"] < 400 or sys.platform != "linux"


def test_a_trial_past_its_limit_has_no_result(data, monkeypatch):
    monkeypatch.setattr(trial, "OVERHEAD_SECONDS", 0)
    assert all(map(math.isnan, trial.trial(LinearSVC(), data, limit=0.01).values()))


def test_a_trial_that_fails_says_why(data):
    with pytest.raises(RuntimeError, match="'C' parameter"):
        trial.trial(LinearSVC(C=-1), data)


def test_growth_compares_medians_within_a_series():
    runs = pd.DataFrame(speed.scale_grid(3))
    runs["seconds"] = runs["m"] * runs["k"] ** 2 * np.where(runs["seed"] == runs.index % 3, 50, 1)
    runs["megabytes"] = runs["d"]
    factors = growth(runs).dropna().groupby(["varied", "kind"])
    assert factors["seconds_factor"].agg(list).to_dict() == {
        ("m", "dense"): [10, 10],
        ("m", "sparse"): [10, 10],
        ("k", "dense"): [100, 100],
        ("d", "sparse"): [1, 1],
    }
    assert factors["megabytes_factor"].max()["d", "sparse"] == 10


def test_sparse_clusters_keep_their_non_zeros_as_the_width_grows():
    for d in (10**3, 10**6):
        X = speed.clusters(m=100, k=5, d=d, non_zeros=30, seed=0)[0]
        assert X.shape == (100, d) and 28 < X.nnz / 100 <= 30
