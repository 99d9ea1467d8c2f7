"""The compiled kernel, driven through the estimator, takes the steps of the textbook loop."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from mdlib import MirrorDescentClassifier, bounds
from mdlib._solvers import interface
from mdlib._solvers.exact import kernel
from mdlib.descent import mirror_descent
from mdlib.loss import subgradient
from mdlib.setups import Setup

K, D, M, EPOCHS = 9, 6, 120, 3
RADIUS, MARGIN = 0.7, 0.8
CELLS = [(p, d) for p in ("euclidean", "l1l2") for d in ("product", "l1l2", None)]
CELLS += [("euclidean", "l2l2")]
STEP = {"euclidean": 0.2, "l1l2": 2.0, "adaptive": 0.3}


def problem(k=K, m=M, seed=0):
    """Return continuous rows with some zeros, labels and sample weights."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(m) % k)
    X = rng.normal(size=(k, D))[y] + 0.7 * rng.normal(size=(m, D))
    return X * (rng.random((m, D)) < 0.8) / 2, y, rng.uniform(0.2, 2, m)


def estimator(potential, domain, **options):
    fixed = {"radius": RADIUS, "margin": MARGIN, "step": STEP[potential], "epochs": EPOCHS}
    fixed |= {"shuffle": False, "fit_intercept": False}
    return MirrorDescentClassifier(potential, domain=domain, **(fixed | options))


def textbook(setup, X, y, alpha, weights=None, order=None):
    """Return iterates 0 to n of the textbook loop."""
    iterates = []

    def recorded(w, i):
        iterates.append(w)
        return subgradient(w, X[i], y[i], MARGIN) * (1 if weights is None else weights[i])

    order = np.tile(np.arange(len(y)), EPOCHS) if order is None else order
    _, last = mirror_descent(setup, recorded, order, alpha, X.shape[1])
    return np.array([*iterates, last])


def averaged(iterates, average):
    if average is None:
        return iterates[-1]
    weights = np.arange(len(iterates) - 1) if average == "weighted" else None
    return np.average(iterates[:-1], axis=0, weights=weights)


def assert_same(actual, expected, tolerance=1e-8):
    assert np.abs(expected).max() > 0
    assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def assert_binds(setup, iterates):
    norms = np.linalg.norm(iterates, axis=2)
    size = np.linalg.norm(norms, {"product": np.inf, "l2l2": 2, "l1l2": 1}[setup.domain], axis=1)
    assert np.mean(np.isclose(size, setup.radius, rtol=1e-9)) > 0.1


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array], ids=["dense", "csr"])
@pytest.mark.parametrize("average", ["uniform", "weighted", None])
@pytest.mark.parametrize(("potential", "domain"), CELLS)
def test_kernel_equals_the_textbook_loop(potential, domain, average, layout):
    X, y, _ = problem()
    setup = Setup(potential, domain, K, RADIUS)
    iterates = textbook(setup, X, y, STEP[potential])
    if domain:
        assert_binds(setup, iterates)
    model = estimator(potential, domain, average=average).fit(layout(X), y)
    assert_same(model.coef_, averaged(iterates, average))
    assert not model.intercept_.any()


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array], ids=["dense", "csr"])
@pytest.mark.parametrize(("potential", "domain"), CELLS)
def test_intercept_is_a_feature_1_and_weights_scale_subgradients(potential, domain, layout):
    X, y, weights = problem()
    setup = Setup(potential, domain, K, RADIUS)
    iterates = textbook(setup, np.c_[X, np.ones(M)], y, STEP[potential], weights)
    model = estimator(potential, domain, fit_intercept=True).fit(layout(X), y, weights)
    assert_same(np.c_[model.coef_, model.intercept_], averaged(iterates, "weighted"))


@pytest.mark.parametrize(("k", "factor"), [(2, 0.3), (70, 0.3), (9, 30), (70, 1e4)])
@pytest.mark.parametrize(("potential", "domain"), [cell for cell in CELLS if cell[1]])
def test_few_or_many_classes_and_steps_far_beyond_the_domain(potential, domain, k, factor):
    # Long steps make the kernel rescale its directions and zero whole rows.
    X, y, _ = problem(k, 140)
    setup, alpha = Setup(potential, domain, k, 0.3), factor * STEP[potential]
    iterates = textbook(setup, X, y, alpha)
    model = estimator(potential, domain, radius=0.3, step=alpha, average="uniform").fit(X, y)
    assert_same(model.coef_, averaged(iterates, "uniform"), 1e-6)


@pytest.mark.parametrize(("potential", "domain"), [*CELLS, ("adaptive", None)])
def test_float32_is_near_float64(potential, domain):
    X, y, _ = problem()
    single = estimator(potential, domain, epochs=1).fit(X.astype(np.float32), y)
    assert single.coef_.dtype == single.intercept_.dtype == np.float32
    assert_same(single.coef_, estimator(potential, domain, epochs=1).fit(X, y).coef_, 1e-4)


@pytest.mark.parametrize("step", ["theory", "auto"])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(("potential", "domain"), [cell for cell in CELLS if cell[1]])
def test_theory_step_is_the_sharp_step(potential, domain, intercept, step):
    X, y, _ = problem()
    setup, rows = Setup(potential, domain, K, RADIUS), np.c_[X, np.full(M, intercept)]
    alpha = bounds.sharp_step(setup, EPOCHS * M, MARGIN, np.linalg.norm(rows, axis=1).max())
    model = estimator(potential, domain, step=step, fit_intercept=intercept).fit(X, y)
    assert model.step_ == pytest.approx(alpha, rel=1e-12)
    expected = averaged(textbook(setup, rows, y, alpha), "weighted")
    assert_same(np.c_[model.coef_, model.intercept_], expected)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array], ids=["dense", "csr"])
@pytest.mark.parametrize("average", ["uniform", "weighted", None])
def test_adaptive_potential_is_adagrad(average, layout):
    X, y, weights = problem()
    rows = np.c_[X, np.ones(M)]
    iterates, squares = [np.zeros((K, D + 1))], np.zeros((K, D + 1))
    for i in np.tile(np.arange(M), EPOCHS):
        g = weights[i] * subgradient(iterates[-1], rows[i], y[i], MARGIN)
        squares += g**2
        iterates.append(iterates[-1] - 0.3 * g / np.sqrt(np.where(squares > 0, squares, 1)))
    model = estimator("adaptive", None, average=average, fit_intercept=True)
    model.fit(layout(X), y, weights)
    assert_same(np.c_[model.coef_, model.intercept_], averaged(np.array(iterates), average))


def test_history_holds_the_loss_and_error_that_the_steps_met():
    X, y, weights = problem()
    iterates = textbook(Setup("l1l2", "product", K, RADIUS), X, y, STEP["l1l2"], weights)
    scores = np.einsum("emkd,md->emk", iterates[:-1].reshape(EPOCHS, M, K, D), X)
    own = np.eye(K, dtype=bool)[y]
    margins = scores[:, own] - np.where(own, -np.inf, scores).max(axis=2)
    history = estimator("l1l2", "product").fit(X, y, weights).history_
    for entry, met in zip(history, margins, strict=True):
        losses = np.maximum(0, 1 - met / MARGIN)
        assert entry["loss"] == pytest.approx(np.average(losses, weights=weights))
        assert entry["error"] == pytest.approx(np.average(met <= 0, weights=weights))


def test_a_pass_returns_to_python_often_and_that_changes_nothing(monkeypatch):
    X, y, _ = problem()
    whole = estimator("l1l2", "l1l2").fit(X, y)
    sizes, run_steps = [], kernel.run_steps

    def counted(examples, order, rule, state):
        sizes.append(len(order))
        return run_steps(examples, order, rule, state)

    monkeypatch.setattr(interface, "WORK_PER_CALL", 100 * K * D)
    monkeypatch.setattr(kernel, "run_steps", counted)
    assert_array_equal(estimator("l1l2", "l1l2").fit(X, y).coef_, whole.coef_)
    assert sum(sizes) == EPOCHS * M
    assert max(sizes) <= 100


@pytest.mark.parametrize(("potential", "domain"), CELLS)
def test_a_long_float32_average_keeps_its_precision(potential, domain):
    X, y, _ = problem()
    # No margin is ever met and there is one rival, so rounding cannot change a subgradient.
    options = {"margin": 1e3, "step": 1e-2 if domain is None else 1.0, "epochs": 100}
    X, y = np.tile(X, (50, 1)).astype(np.float32), np.tile(y % 2, 50)
    single, double = (
        estimator(potential, domain, **options).fit(rows, y) for rows in (X, X.astype(float))
    )
    assert_same(single.coef_, double.coef_, 2e-3)


@pytest.mark.parametrize("domain", ["product", "l1l2"])
def test_the_average_keeps_its_digits_when_the_weights_are_tiny(domain):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 4)), rng.permutation(300) % 100
    setup = Setup("l1l2", domain, 100)
    expected, _ = mirror_descent(
        setup, lambda w, z: subgradient(w, *z), zip(X, y, strict=True), 1e-3, 4
    )
    options = {"average": "uniform", "epochs": 1, "shuffle": False, "fit_intercept": False}
    model = MirrorDescentClassifier("l1l2", domain=domain, step=1e-3, **options).fit(X, y)
    assert 0 < abs(expected).max() < 1e-18
    assert abs(model.coef_ - expected).max() < 1e-9 * abs(expected).max()
