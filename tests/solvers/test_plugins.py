"""Other losses and potentials, named or a reader's own, take the steps of a plain loop."""

import math
import pickle
from functools import partial

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax

from mdlib import MirrorDescentClassifier, Potential, Rules, bounds
from mdlib._solvers import plugins
from mdlib._solvers.whitened import kernel, whitening
from mdlib.descent import mirror_descent
from mdlib.loss import LOSSES, subgradient
from mdlib.setups import POTENTIALS, Setup

M, D, RHO, RADIUS = 90, 6, 0.8, 0.6
FUNCTIONS = lambda r: r * math.asinh(r) - math.hypot(r, 1) + 1, math.asinh, math.sinh
HYPERBOLIC, ENTRYWISE = Potential(*FUNCTIONS), Potential(*FUNCTIONS, entrywise=True)
CELLS = [(p, d) for p in ("euclidean", "l1l2", HYPERBOLIC) for d in ("product", "l1l2", None)]
CELLS += [("euclidean", "l2l2")]
CELLS += [(ENTRYWISE, None)]


SparseWeights = partial(MirrorDescentClassifier, rules=Rules(dense_up_to=0))


def squared_hinge(scores, y, rho):
    slopes, rival = np.zeros(len(scores)), 1 if y == 0 else 0
    for j in range(len(scores)):
        if j != y and scores[j] > scores[rival]:
            rival = j
    short = max(0.0, 1 - (scores[y] - scores[rival]) / rho)
    slopes[y], slopes[rival] = -short / rho, short / rho
    return short**2 / 2, slopes


def problem(k, m=M):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(m) % k)
    X = rng.normal(size=(k, D))[y] + 0.7 * rng.normal(size=(m, D))
    return X * (rng.random((m, D)) < 0.8) / 2, y, rng.uniform(0.2, 2, m)


def gradient(loss, w, x, y, rho):
    if loss == "hinge":
        return subgradient(w, x, y, rho)
    if loss == "softmax":
        return np.outer(softmax(w @ x / rho) - np.eye(len(w))[y], x) / rho
    return np.outer(loss(w @ x, y, rho)[1], x)


@pytest.mark.parametrize("k", [5, 30])
@pytest.mark.parametrize("loss", ["hinge", "softmax", squared_hinge])
@pytest.mark.parametrize(("potential", "domain"), CELLS)
def test_steps_equal_the_textbook_loop(potential, domain, loss, k):
    X, y, weights = problem(k)
    rows, alpha = np.c_[X, np.ones(M)], 2.0 if potential == "l1l2" else 0.1
    alpha /= 4 if loss is squared_hinge and domain is None else 1  # or the run diverges
    expected = mirror_descent(
        Setup(potential, domain, k, RADIUS),
        lambda w, i: weights[i] * gradient(loss, w, rows[i], y[i], RHO),
        np.tile(np.arange(M), 2),
        alpha,
        D + 1,
    )
    options = {"domain": domain, "radius": RADIUS, "margin": RHO, "step": alpha, "epochs": 2}
    padded = sp.hstack([sp.csr_array(X), sp.csr_array((M, 50))], format="csr")
    for average, w in zip(["uniform", None], expected, strict=True):
        for kind, data in (MirrorDescentClassifier, X), (SparseWeights, padded):
            model = kind(potential, loss=loss, average=average, shuffle=False, **options)
            found = np.c_[model.fit(data, y, weights).coef_[:, :D], model.intercept_]
            assert_allclose(found, w, rtol=0, atol=1e-7 * abs(w).max())


@pytest.mark.parametrize("rho", [0.01, 1.0, 7.0])
def test_softmax_is_the_posters_formula_even_for_huge_scores(rho):
    scores = np.array([3.0, -900.0, 800.0, 799.5])
    value, slopes = LOSSES["softmax"](scores, 3, rho)
    assert value == pytest.approx(logsumexp(scores / rho) - scores[3] / rho)
    assert_allclose(slopes, (softmax(scores / rho) - np.eye(4)[3]) / rho, atol=1e-12)


@pytest.mark.parametrize("listed", [3, "all"])
def test_whitened_softmax_steps_equal_a_plain_loop_on_the_same_lists(listed):
    (X, y, weights), k, rng = problem(9), 9, np.random.default_rng(1)
    Z = np.rint(X / np.linalg.norm(X, axis=1)[:, None] * whitening.UNIT).astype(np.int16)
    lists = np.array([rng.permutation(np.delete(np.arange(k), own))[:3] for own in y])
    w, pace = np.zeros((k, D)), rng.uniform(1, 2, k)
    for i, z in enumerate(Z / whitening.UNIT):
        among = np.arange(k) if listed == "all" else np.r_[lists[i], y[i]]
        slopes = softmax(w[among] @ z) - (among == y[i])
        w[among] -= 0.4 * weights[i] * np.outer(pace[among] * slopes, z)
    W, lists = np.zeros((k, D)), (np.arange(k)[None] if listed == "all" else lists)
    data = Z, y.astype(np.uint32), weights, lists.astype(np.uint32), np.zeros(M, np.uint8)
    address = plugins.loss_address("softmax", k)
    run = 0.4, True, W, 0 * W, np.zeros(8)
    kernel.run_steps(*data, 0.0, np.arange(M), *run, address, np.inf, pace)
    assert_allclose(W, w, atol=1e-10)


def test_adagrad_takes_any_loss():
    X, y, _ = problem(30)
    w, squares = np.zeros((30, D)), np.zeros((30, D))
    for x, label in zip(X, y, strict=True):
        squares += (g := gradient("softmax", w, x, label, 1.0)) ** 2
        w -= 0.3 * g / np.sqrt(np.where(squares > 0, squares, 1))
    options = {"step": 0.3, "average": None, "fit_intercept": False}
    model = MirrorDescentClassifier("adaptive", loss="softmax", **options)
    assert_allclose(model.partial_fit(X, y, classes=range(30)).coef_, w, atol=1e-9)


@pytest.mark.parametrize("domain", ["product", "l1l2"])
def test_the_certificate_of_softmax_lies_just_below_an_independent_optimum(domain):
    X, y, _ = problem(4)
    w = cp.Variable((4, D))
    scores, norms = X @ w.T, cp.norm(w, axis=1)
    risk = cp.sum(cp.log_sum_exp(scores, axis=1) - scores[np.arange(M), y]) / M
    size = cp.max(norms) if domain == "product" else cp.sum(norms)
    least = cp.Problem(cp.Minimize(risk), [size <= 1]).solve()
    options = {"domain": domain, "epochs": 300, "fit_intercept": False, "random_state": 0}
    model = MirrorDescentClassifier(loss="softmax", **options).fit(X, y)
    assert least - 0.02 < model.risk_lower_bound_ <= least + 1e-6
    assert model.set_params(loss=squared_hinge).fit(X, y).risk_lower_bound_ is None


@pytest.mark.parametrize("domain", ["product", "l1l2"])
def test_an_own_potential_that_is_a_named_one_has_its_constants_and_steps(domain):
    c, p = POTENTIALS["l1l2"](7)
    own = Potential(
        lambda r: c * r**p, lambda r: c * p * r ** (p - 1), lambda t: (t / (c * p)) ** (1 / (p - 1))
    )
    mine, named = (Setup(potential, domain, 7, RADIUS) for potential in (own, "l1l2"))
    w, g = np.random.default_rng(0).normal(size=(2, 7, 3))
    assert_allclose(mine.step(w / 50, g, 20.0), named.step(w / 50, g, 20.0), atol=1e-10)
    assert mine.omega2 == pytest.approx(named.omega2)
    assert mine.sigma("frobenius") == pytest.approx(named.sigma("frobenius"), rel=1e-4)
    assert bounds.sharp_bound(mine, 100) >= bounds.sharp_bound(named, 100) * (1 - 1e-4)
    with pytest.raises(ValueError, match="no rate"):
        bounds.poster_bound(mine, 100)


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize(
    "options",
    [{"loss": "softmax"}, {"loss": squared_hinge}, {"potential": HYPERBOLIC}]
    + [{"potential": ENTRYWISE}, {"potential": HYPERBOLIC, "domain": "product", "radius": 5}],
)
def test_each_learns_with_the_other_defaults(options, wide):
    X, y, _ = problem(14, 1400)
    X = sp.hstack([sp.csr_array(X), sp.csr_array((1400, 500 * wide))], format="csr")
    ours, usual = (
        MirrorDescentClassifier(random_state=0, **o).fit(X[:900], y[:900]).score(X[900:], y[900:])
        for o in (options, {})
    )
    assert ours > usual - 0.06 > 0.4


def test_a_loss_that_tells_classes_apart_gets_no_short_lists():
    def costly(scores, y, rho):
        value, slopes = squared_hinge(scores, y, rho)
        return value * (1 + y % 2), slopes * (1 + y % 2)

    X, y, _ = problem(40, 400)
    for loss, same in (costly, True), (squared_hinge, False):
        auto, exact = (
            MirrorDescentClassifier(loss=loss, rivals=r, epochs=20, random_state=0).fit(X, y).coef_
            for r in ("auto", None)
        )
        assert np.array_equal(auto, exact) == same
    with pytest.raises(ValueError, match="rivals=None"):
        MirrorDescentClassifier(loss=costly, rivals=4).fit(X, y)


def test_a_changed_outside_value_is_compiled_again():
    X, y, _ = problem(5)
    names = {"squared_hinge": squared_hinge, "__name__": __name__}
    exec("def loss(s, y, rho):\n v, g = squared_hinge(s, y, rho)\n return v, FACTOR * g", names)
    models = []
    for names["FACTOR"], step in (1.0, 0.1), (2.0, 0.05):
        model = MirrorDescentClassifier(loss=names["loss"], step=step, random_state=0)
        models.append(model.fit(X, y).coef_)
    assert_allclose(*models, atol=1e-12)


def test_a_run_with_an_own_loss_is_pickled_and_continued():
    X, y, _ = problem(5)
    model = MirrorDescentClassifier(loss=LOSSES["softmax"]).fit(X, y)
    twin = pickle.loads(pickle.dumps(model))
    assert_array_equal(twin.partial_fit(X, y).coef_, model.partial_fit(X, y).coef_)
    with pytest.raises(ValueError, match="cannot change loss"):
        model.set_params(loss="hinge").partial_fit(X, y)


def fails_later(scores, y, rho):
    if np.abs(scores).max() > 1.5:
        raise ValueError("too large")
    return 1.0, np.ones(len(scores))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"loss": "logistic"}, "loss must be 'hinge' or 'softmax' or a function"),
        ({"potential": "entropy"}, "potential must be 'auto' or .* a Potential"),
        ({"potential": math.sinh}, "potential must be"),
        ({"loss": lambda scores, y, rho: 1.0}, "one slope for each score"),
        ({"loss": lambda scores, y, rho: (1.0, scores[1:])}, "one slope for each score"),
        ({"loss": lambda scores, y, rho: (scores[y + 1], scores)}, "IndexError"),
        ({"loss": lambda scores, y, rho: (logsumexp(scores), scores)}, "numba cannot compile"),
        ({"loss": fails_later, "step": 1.0}, "the loss failed"),
        ({"potential": ENTRYWISE, "domain": "product"}, "no projection"),
    ],
)
def test_a_mistake_is_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        MirrorDescentClassifier(**options).fit(*problem(5)[:2])


@pytest.mark.parametrize(
    ("functions", "cause"),
    [
        ((math.cosh, math.sinh, math.asinh), "0 at 0"),
        ((lambda r: r * r, lambda r: r, lambda t: t), "derivative"),
        ((lambda r: r * r, lambda r: 2 * r, lambda t: t), "undo"),
    ],
)
def test_functions_that_do_not_belong_together_are_refused(functions, cause):
    with pytest.raises(ValueError, match=cause):
        Potential(*functions)
