"""`risk_lower_bound_` against the least risk that an independent solver finds."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

from mdlib import MirrorDescentClassifier

K, M, RADIUS, MARGIN = 4, 48, 1.5, 0.8
RNG = np.random.default_rng(0)
Y = RNG.permutation(np.r_[np.arange(36) % K, np.zeros(12, int)])
X = (RNG.normal(size=(K, 3))[Y] + 0.6 * RNG.normal(size=(M, 3)) + 0.5) / 2
WEIGHTS = RNG.uniform(0.2, 5, M) * (np.arange(M) % 8 > 0)


def least_risk(domain, intercept=False, weights=None):
    rows = np.c_[X, np.ones(M)] if intercept else X
    weights = np.ones(M) if weights is None else weights
    w, own = cp.Variable((K, rows.shape[1])), np.eye(K)[Y]
    scores = rows @ w.T / MARGIN
    losses = cp.max(scores + 1 - own, axis=1) - cp.sum(cp.multiply(own, scores), axis=1)
    norms = cp.norm(w, 2, axis=1)
    size = {"product": cp.max(norms), "l1l2": cp.sum(norms), "l2l2": cp.norm(w, "fro")}[domain]
    objective = cp.Minimize(weights @ losses / weights.sum())
    return cp.Problem(objective, [size <= RADIUS]).solve(solver=cp.CLARABEL)


def estimator(domain, **options):
    fixed = {"radius": RADIUS, "margin": MARGIN, "epochs": 2000, "fit_intercept": False}
    return MirrorDescentClassifier(domain=domain, random_state=0, **(fixed | options))


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("domain", ["product", "l1l2", "l2l2"])
def test_bound_is_valid_and_close(domain, intercept, weights):
    least = least_risk(domain, intercept, weights)
    for potential in ["euclidean"] if domain == "l2l2" else ["euclidean", "l1l2"]:
        model = estimator(domain, potential=potential, fit_intercept=intercept)
        assert 0.85 * least < model.fit(X, Y, weights).risk_lower_bound_ <= least + 1e-7


@pytest.mark.parametrize("domain", ["product", "l1l2", "l2l2"])
def test_class_weights_count_as_sample_weights(domain):
    least = least_risk(domain, weights=WEIGHTS * np.where(Y == 1, 4, 1))
    model = estimator(domain, class_weight={1: 4}).fit(X, Y, WEIGHTS)
    assert 0.85 * least < model.risk_lower_bound_ <= least + 1e-7


@pytest.mark.parametrize("domain", ["product", "l1l2", "l2l2"])
def test_bound_is_valid_however_poor_the_run(domain):
    least, by_class = least_risk(domain), np.argsort(Y)
    for step in (1e-6, 0.03, 1e3):
        for epochs in (1, 30):
            for rows in (X, X.astype(np.float32), sp.csr_array(X)):
                model = estimator(domain, step=step, epochs=epochs, shuffle=False, average=None)
                bound = model.fit(rows[by_class], Y[by_class]).risk_lower_bound_
                assert isinstance(bound, float)
                assert 0 <= bound <= least + 1e-6


@pytest.mark.parametrize("potential", ["auto", "euclidean", "l1l2", "adaptive"])
def test_there_is_no_bound_without_a_domain(potential):
    model = estimator("product", epochs=2).fit(X, Y)
    assert model.set_params(potential=potential, domain=None).fit(X, Y).risk_lower_bound_ is None


def test_there_is_no_bound_after_partial_fit():
    model = estimator("product", epochs=2)
    assert model.partial_fit(X, Y, classes=range(K)).risk_lower_bound_ is None
    assert model.fit(X, Y).risk_lower_bound_ is not None
    assert model.partial_fit(X[:5], Y[:5]).risk_lower_bound_ is None


def test_the_l2l2_ball_takes_no_other_potential():
    with pytest.raises(ValueError, match="only for potential='euclidean'"):
        estimator("l2l2", potential="l1l2").fit(X, Y)
