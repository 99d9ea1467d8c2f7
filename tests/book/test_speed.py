"""The benchmark's solvers, data and keys: a crippled peer would flatter us."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from mdlib._solvers import auto
from mdlib.report.lab import chapters, records
from mdlib.report.lab.fingerprint import fingerprint
from mdlib.report.lab.sweep import labels
from mdlib.setups import SETTINGS

PEERS = ["LIBLINEAR Crammer-Singer", "LIBLINEAR one-vs-rest", "SGDClassifier"]
PEERS += ["LogisticRegression", "Vowpal Wabbit", "all-vs-all", "ECOC"]


@pytest.fixture(scope="module")
def speed():
    """The chapter's names, with what it `asked` to measure noted and not run."""
    asked, load = {}, chapters.load

    def note(name, experiment, jobs, **options):
        asked[name] = experiment, jobs
        results = {"m": 1437, "k": 10, "d": 64, "error": 0.5, "seconds": 1.0, "megabytes": 1.0}
        return pd.DataFrame([results | labels(job) for job in jobs])

    aloi = SimpleNamespace(tuned=dict.fromkeys(SETTINGS, (0.1, 2)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "measure", note)
        patch.setattr(chapters, "load", lambda *_, **__: aloi)
        return SimpleNamespace(**vars(load("speed", dataset="digits")), asked=asked)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("method", PEERS)
def test_every_peer_learns_an_easy_problem(speed, method, form):
    assert list(speed.PEER_GRIDS) == PEERS
    if method == "Vowpal Wabbit":
        pytest.importorskip("vowpalwabbit")
    X, y, X_eval, y_eval = speed.clusters(m=600, k=6, d=12, non_zeros=12, seed=0)
    X, y, X_eval, y_eval = speed.prepare((form(X), y, form(X_eval), y_eval), "standardised")
    model = speed.peer(method, 10, 20).fit(X, y)
    assert np.mean(model.predict(X_eval) == y_eval) > 0.9


def test_an_edit_of_our_solver_voids_our_records_and_no_others(speed, monkeypatch):
    def keys():
        return {
            (name, job.get("method")): fingerprint([experiment, job])
            for name, (experiment, jobs) in speed.asked.items()
            for job in {job.get("method"): job for job in jobs}.values()
        }

    before = keys()
    monkeypatch.setattr(auto, "RIVALS", auto.RIVALS + 1)
    kept = {job for job, key in keys().items() if key == before[job]}
    theirs = ("speed-shape", "speed-tuning", "speed-peers", "speed-reductions")
    assert kept == {job for job in before if job[0] in theirs} | {("speed-duel", PEERS[0])}


def test_the_duel_is_the_first_measurement(speed):
    assert next(iter(speed.asked)) == "speed-duel"  # the front page stops there


def test_only_a_clearly_better_constant_replaces_the_usual_one(speed):
    runs = pd.DataFrame({"gamma": [1, 2, 3], "error": [0.1, 0.101, 0.11]})
    assert [speed.choose(runs, "gamma", usual) for usual in (2, 3, 4)] == [2, 1, 1]


def test_growth_compares_medians_within_a_series(speed):
    runs = pd.DataFrame(speed.scale_grid(10**6, 10**4, 10**6, seeds=3))
    runs["seconds"] = runs["m"] * runs["k"] ** 2 * np.where(runs["seed"] == runs.index % 3, 50, 1)
    runs["megabytes"] = runs["d"]
    factors = speed.growth(runs).dropna().groupby(["varied", "kind"])
    assert factors["seconds_factor"].agg(list).to_dict() == {
        ("m", "dense"): [10, 10],
        ("m", "sparse"): [10, 10],
        ("k", "dense"): [100, 100],
        ("d", "sparse"): [1, 1],
    }
    assert factors["megabytes_factor"].max()["d", "sparse"] == 10


def test_sparse_clusters_keep_their_non_zeros_as_the_width_grows(speed):
    for d in (10**3, 10**6):
        X = speed.clusters(m=100, k=5, d=d, non_zeros=30, seed=0)[0]
        assert X.shape == (100, d) and 28 < X.nnz / 100 <= 30
