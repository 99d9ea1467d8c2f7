"""The default's dense path: whitening, cached rivals, and blocks on several threads."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

from mdlib import MirrorDescentClassifier, Rules
from mdlib._solvers import auto, interface
from mdlib._solvers import threads as scoring
from mdlib._solvers.whitened import kernel as rivals
from mdlib._solvers.whitened import shuffling, whitening
from mdlib._solvers.whitened.shortlists import Shortlists
from mdlib._solvers.whitened.vectors import aligned

FromZero = partial(MirrorDescentClassifier, rules=Rules(start=0.0))


NoRests = partial(MirrorDescentClassifier, rules=Rules(rests=False))


def blobs(k, m, d, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(m) % k)
    return rng.normal(size=(k, d))[y] + 0.5 * rng.normal(size=(m, d)), y


def unit_rows(X):
    return np.rint(X / np.linalg.norm(X, axis=1)[:, None] * whitening.UNIT).astype(np.int16)


@pytest.fixture
def refreshes(monkeypatch):
    """The share of the lists that each refresh rebuilt."""
    shares, refresh = [], Shortlists.refresh

    def counted(self, W, share):
        shares.append(share)
        refresh(self, W, share)

    monkeypatch.setattr(Shortlists, "refresh", counted)
    return shares


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("drift", "ceiling"), [(0.0, np.inf), (0.1, np.inf), (0.1, 1.05)])
@pytest.mark.parametrize(("listed", "d"), [(1, 13), (4, 5), (8, 32), (9, 37), ("all", 37)])
def test_steps_equal_a_plain_loop_on_the_same_lists(listed, d, drift, ceiling, weighted, dtype):
    k, m, alpha, rng = 11, 90, 0.4, np.random.default_rng(1)
    X, y = blobs(k, m, d)
    Z, weights = unit_rows(X), rng.uniform(0.2, 2, m)
    order = np.concatenate([rng.permutation(m) for _ in range(6)])
    if listed == "all":
        lists = np.arange(k)[None]
    else:
        lists = np.array([rng.permutation(np.delete(np.arange(k), own))[:listed] for own in y])

    w, iterates, losses, left, rested = np.zeros((k, d)), [], [], np.zeros(m), 0
    for i in order:
        iterates.append(w.copy())
        if left[i]:
            left[i], rested = left[i] - 1, rested + 1
            losses.append(0)
            continue
        z, others = Z[i] / whitening.UNIT, [j for j in lists[i % len(lists)] if j != y[i]]
        rival = others[np.argmax(w[others] @ z)]
        lead = (w[y[i]] - w[rival]) @ z
        losses.append(max(0, 1 - lead))
        left[i] = max(0, lead - 1) // drift if drift else 0
        if 0 < losses[-1] < ceiling:
            w[y[i]] += alpha * weights[i] * z
            w[rival] -= alpha * weights[i] * z
    assert 0 < np.count_nonzero(losses) < len(order) and bool(rested) == bool(drift)
    assert max(losses) > 1.05
    mean = np.average(iterates, axis=0, weights=np.arange(len(order)) if weighted else None)

    W, U, totals = aligned(np.zeros((k, d), dtype)), aligned(np.zeros((k, d), dtype)), np.zeros(8)
    data = Z, y.astype(np.uint32), weights, lists.astype(np.uint32)
    rests = np.zeros(m, np.uint8)
    for part in np.array_split(order, 12):
        run = alpha, weighted, W, U, totals
        rivals.run_steps(*data, rests, drift, part, *run, 0, ceiling, np.ones(k))
    assert_array_equal(rests, left)
    assert totals[interface.WEIGHT] == pytest.approx(6 * weights.sum())
    tolerance = 1e-10 if dtype == np.float64 else 1e-4
    assert_allclose(W[:, :d], w, atol=tolerance)
    assert_allclose((W - U / totals[interface.CLOCK])[:, :d], mean, atol=tolerance)
    assert not W[:, d:].any() and not U[:, d:].any()
    assert totals[interface.LOSS] == pytest.approx(weights[order] @ losses, rel=tolerance)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int32])
@pytest.mark.parametrize("shape", [(1, 1), (3, 16), (5, 129)])
def test_aligned_rows_begin_at_cache_lines(shape, dtype):
    A = np.arange(1, np.prod(shape) + 1, dtype=dtype).reshape(shape)
    wide = aligned(A)
    assert wide.dtype == dtype and all(row.ctypes.data % 64 == 0 for row in wide)
    assert_array_equal(wide, np.pad(A, [(0, 0), (0, wide.shape[1] - shape[1])]))
    assert wide[0].nbytes - A[0].nbytes < 64


def test_an_average_of_millions_of_steps_needs_no_more_precision_than_the_weights():
    m, rng = 1000, np.random.default_rng(0)
    X, y = blobs(2, m, 20)
    y = np.where(rng.random(m) < 0.3, 1 - y, y).astype(np.uint32)  # so that steps never cease
    data = unit_rows(X), y, np.ones(m), (1 - y)[:, None], np.zeros(m, np.uint8), 0.0
    order, means = rng.integers(m, size=3_000_000), []
    for dtype in (np.float32, np.float64):
        W, U, totals = np.zeros((2, 20), np.float32), np.zeros((2, 20), dtype), np.zeros(8)
        rivals.run_steps(*data, order, 0.01, True, W, U, totals, 0, np.inf, np.ones(2))
        means.append(W - U / totals[interface.CLOCK])
    assert totals[interface.ACTIVE] > len(order) / 2
    assert np.linalg.norm(means[0] - means[1]) < 1e-4 * np.linalg.norm(means[1])


def test_the_start_grows_as_the_gap_shrinks_up_to_the_radius():
    assert auto.start(0.15) == 2 * auto.start(0.3) < auto.start(1e-3) == auto.STEADINESS


def test_a_rest_that_a_byte_cannot_count_is_cut_short():
    Z, y, W = unit_rows(np.eye(2)), np.arange(2, dtype=np.uint32), 1e6 * np.eye(2)
    rests, rest = np.zeros(2, np.uint8), (np.arange(2), 0.1, True, W, 0 * W, np.zeros(8))
    rivals.run_steps(
        Z, y, np.ones(2), y[::-1, None].copy(), rests, 0.05, *rest, 0, np.inf, np.ones(2)
    )
    assert_array_equal(rests, 255)


@pytest.mark.parametrize("m", [2, 100, shuffling.STRIPS, shuffling.STRIPS + 1, 100_003])
@pytest.mark.parametrize("size", [1, 5000])
def test_a_pass_visits_every_row_once(m, size):
    rng = np.random.RandomState(0)
    one, two, plain = (np.concatenate([*shuffling.parts(m, size, r)]) for r in (rng, rng, None))
    assert_array_equal(plain, np.arange(m))
    assert_array_equal(shuffling.places(m, None), plain)
    for order in (one, two, shuffling.places(m, rng)):
        assert_array_equal(np.sort(order), plain)
    assert m == 2 or np.mean(one == two) < 0.1


@pytest.mark.parametrize("k", [5, 150])
def test_rows_sorted_by_class_train_as_well_as_mixed_ones(k, monkeypatch):
    monkeypatch.setattr(shuffling, "STRIPS", 8)  # a strip is then as long as a class, or longer
    X, y = blobs(k, 9000, 3 if k == 5 else 8)
    weights = np.random.default_rng(0).choice([0, 0.5, 2], 6000)
    mixed, by_class = (
        MirrorDescentClassifier(epochs=5, random_state=0).fit(X[rows], y[rows], weights[rows])
        for rows in (np.arange(6000), np.argsort(y[:6000]))
    )
    assert by_class.score(X[6000:], y[6000:]) > mixed.score(X[6000:], y[6000:]) - 0.02 > 0.6
    assert by_class.history_[-1]["loss"] == pytest.approx(mixed.history_[-1]["loss"], rel=0.15)


def test_the_step_does_not_depend_on_the_seed():
    X, y = blobs(20, 2 * shuffling.STRIPS + 99, 4)
    one, two = (MirrorDescentClassifier(epochs=99, random_state=s).fit(X, y) for s in (0, 1))
    assert one.step_ == two.step_ and (one.coef_ != two.coef_).any()


def test_class_directions_are_weighted_means_at_unit_norm():
    X, y = blobs(4, 50, 3)
    Z, weights = unit_rows(X), np.random.default_rng(0).uniform(0.1, 1, 50)
    means = np.array([np.average(Z[y == j], axis=0, weights=weights[y == j]) for j in range(4)])
    directions = whitening.class_directions(Z, y.astype(np.uint32), 1e305 * weights, 5)
    assert_allclose(directions[:4], means / np.linalg.norm(means, axis=1, keepdims=True))
    assert not directions[4].any()


def test_starting_at_the_means_helps_many_close_classes():
    X, y = blobs(100, 4000, 2)
    X = np.array([X[y == j].mean(axis=0) for j in range(100)])[y]
    X += 0.02 * np.random.default_rng(1).normal(size=X.shape)
    from_means, from_zero = (
        model(epochs=10, random_state=0).fit(X[:3000], y[:3000]).score(X[3000:], y[3000:])
        for model in (MirrorDescentClassifier, FromZero)
    )
    assert from_means > from_zero + 0.02


def test_only_cached_rivals_bring_rests_and_they_cost_little(monkeypatch):
    X, y = blobs(400, 9000, 12)
    resting, run_steps = [], rivals.run_steps

    def counted(Z, labels, weights, lists, rests, *others):
        resting.append(np.mean(rests > 0))
        run_steps(Z, labels, weights, lists, rests, *others)

    monkeypatch.setattr(rivals, "run_steps", counted)
    MirrorDescentClassifier(epochs=5, rivals=None).fit(X, y)
    full = NoRests(epochs=20, random_state=0).fit(X[:6000], y[:6000])
    assert max(resting) == 0
    model = MirrorDescentClassifier(epochs=20, random_state=0).fit(X[:6000], y[:6000])
    assert max(resting) > 0.1
    assert model.score(X[6000:], y[6000:]) > full.score(X[6000:], y[6000:]) - 0.01


@pytest.mark.parametrize("intercept", [False, True])
def test_coefficients_reproduce_the_scores_in_whitened_coordinates(intercept):
    X, y = blobs(5, 300, 6)
    X = (X + 3) * np.logspace(-3, 3, 6)
    model = MirrorDescentClassifier(average=None, fit_intercept=intercept, random_state=0)
    run = model.fit(X, y)._run
    run = run["state"] | run["plan"]
    rows = np.c_[(X - run["centre"]) @ run["P"], np.full(len(X), run["constant"])]
    assert_allclose(model.decision_function(X), rows @ run["W"].T, atol=1e-9)
    assert model.intercept_.any() == intercept
    kept, places = np.arange(0, 300, 3), np.random.default_rng(0).permutation(100)
    coordinates = whitening.Coordinates(run["centre"], run["P"], run["axes"])
    Z = whitening.transform(X, kept, places, coordinates, run["constant"])
    assert_allclose(Z[places], unit_rows(rows)[kept], atol=1)


@pytest.mark.parametrize("ridge", [None, 0.0])
def test_whitening_rounds_the_spread_within_classes(ridge, monkeypatch):
    if ridge is not None:
        monkeypatch.setattr(whitening, "RIDGE", ridge)
    X, y = blobs(5, 4000, 4)
    X = X @ (np.eye(4) + 0.5) * [1e-3, 1, 10, 1e4]
    Z = whitening.estimate(X, y, np.arange(len(y)), 5, True).of_rows(X.copy())
    assert np.mean(np.sum(Z**2, axis=1)) == pytest.approx(1)
    means = np.array([Z[y == j].mean(axis=0) for j in range(5)])
    rounded = np.linalg.cond(np.cov((Z - means[y]).T))
    means = np.array([X[y == j].mean(axis=0) for j in range(5)])
    assert rounded < np.linalg.cond(np.corrcoef((X - means[y]).T))
    assert ridge is None or rounded < 1.1


def test_the_longest_axes_whiten_as_the_full_matrix_does(monkeypatch):
    rng = np.random.default_rng(0)
    X, y = blobs(5, 2000, 60)
    X = X + 3 * rng.normal(size=(2000, 4)) @ rng.normal(size=(4, 60))
    full = whitening.estimate(X, y, np.arange(2000), 5, True).of_rows(X.copy())
    monkeypatch.setattr(whitening, "FULL_RANK_UP_TO", 59)
    monkeypatch.setattr(whitening, "LONGEST_AXES", 12)
    coordinates = whitening.estimate(X, y, np.arange(2000), 5, True)
    Z, w = coordinates.of_rows(X.copy()), rng.normal(size=(5, 60))
    assert coordinates.axes.shape == (60, 12)
    assert np.mean(np.sum(Z**2, axis=1)) == pytest.approx(1)
    assert_allclose(Z[:50] @ Z[:50].T, full[:50] @ full[:50].T, atol=0.05)
    assert_allclose((X - coordinates.centre) @ coordinates.to_features(w), Z @ w.T, atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_results_do_not_depend_on_the_thread_count(dtype, refreshes):
    X, y = blobs(1000, 12_000, 20)
    X, results = X.astype(dtype), []
    for threads in (1, 3):
        with threadpool_limits(threads):
            with scoring.single_threaded_blas() as allowed:
                assert allowed == threads
            model = MirrorDescentClassifier(epochs=4, rivals=8, random_state=0).fit(X, y)
            results.append((model.coef_, model.decision_function(X), model.predict_top_k(X)))
    assert len(scoring.blocks(int(max(refreshes) * len(X)), 1000 // 4 + 1)) > 1
    for one, several in zip(*results, strict=True):
        assert_array_equal(one, several)


def test_blas_gets_its_threads_back_even_after_an_error():
    X, y = blobs(3, 30, 2)
    with threadpool_limits(2):
        before = threadpool_info()
        MirrorDescentClassifier().fit(X, y).predict(X)
        with pytest.raises(ValueError, match="one class"):
            MirrorDescentClassifier().fit(X, 0 * y)
        assert threadpool_info() == before


def test_defaults_cache_rivals_of_many_classes_at_little_cost(refreshes):
    X, y = blobs(400, 6000, 12)
    full = MirrorDescentClassifier(rivals=None, epochs=15, random_state=0).fit(X[:4000], y[:4000])
    assert not refreshes
    cached = MirrorDescentClassifier(epochs=15, random_state=0).fit(X[:4000], y[:4000])
    assert refreshes
    assert cached.score(X[4000:], y[4000:]) > full.score(X[4000:], y[4000:]) - 0.03 > 0.6


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array], ids=["dense", "csr"])
@pytest.mark.parametrize(
    "explicit",
    [
        {"potential": "euclidean"},
        {"potential": "l1l2"},
        {"potential": "adaptive"},
        {"domain": "product"},
        {"step": 0.1},
        {"margin": 1.0},
    ],
    ids=str,
)
def test_an_explicit_setup_never_gets_cached_rivals(explicit, layout, refreshes):
    X, y = blobs(400, 800, 5)
    model = MirrorDescentClassifier(epochs=2, random_state=0, **explicit)
    automatic = model.fit(layout(X), y).coef_
    assert not refreshes
    assert_array_equal(model.set_params(rivals=None).fit(layout(X), y).coef_, automatic)
    with pytest.raises(ValueError, match="exact steps"):
        model.set_params(rivals=5).fit(layout(X), y)
