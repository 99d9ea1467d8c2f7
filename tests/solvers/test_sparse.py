"""Sparse weights: their table, the default's steps and index, exact runs, and prediction."""

import pickle
import tracemalloc
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from mdlib import MirrorDescentClassifier, Rules, _checks, load_clinc150, load_wordnet
from mdlib._solvers import plugins, rows, scoring, table
from mdlib._solvers.interface import CLOCK
from mdlib._solvers.sparse import index, kernel
from mdlib._solvers.sparse.solver import Sparse
from mdlib.loss import LOSSES

SparseWeights = partial(MirrorDescentClassifier, rules=Rules(dense_up_to=0))


def texts(k, m, d, dtype=np.float32, seed=0):
    """Return unit rows of four words of the class, three common words and three others."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(m) % k
    topic = np.random.default_rng(9).integers(d, size=(k, 8))[
        y[:, None], rng.integers(8, size=(m, 4))
    ]
    columns = np.c_[topic, rng.integers(20, size=(m, 3)), rng.integers(d, size=(m, 3))]
    values = rng.uniform(0.5, 1.5, columns.shape) * np.where(columns < 20, 0.3, 1)
    X = sp.csr_array((values.ravel(), columns.ravel(), 10 * np.arange(m + 1)), (m, d))
    X.sum_duplicates()
    return sp.csr_array(normalize(X)).astype(dtype), y


def new_state(d, k):
    return Sparse(*np.zeros((2, 1, 1), np.float32), np.zeros(8), np.ones(k), *table.empty(d, k))


@given(st.integers(2, 300), st.integers(0, 2**32), st.integers(1, 1500))
def test_a_table_holds_what_a_dense_array_would(k, seed, count):
    rng, state, dense = np.random.default_rng(seed), new_state(5, k), np.zeros((5, k))
    for j, c in zip(rng.geometric(0.5, count) % 5, rng.integers(k, size=count), strict=True):
        if not table.has_room(state._table(), np.array([j], np.uint32), 1, 1):
            table.grow(state, "V", "U", "keys")
        slot = table.insert(state._table(), j, c, state.V, state.U, state.V[:0], state.V[:0])
        state.V[slot] += 1 + c
        state.U[slot] += 1
        dense[j, c] += 3 + c
    found = table.matrix(state._table(), state.V, state.U, np.ones(k), 2.0)
    assert_array_equal(found.toarray(), dense)
    assert found.nnz == np.count_nonzero(dense)


@pytest.mark.parametrize("slack", [1e20, 0.15])
@pytest.mark.parametrize(
    ("loss", "ceiling"), [("hinge", np.inf), ("hinge", 1.1), ("softmax", np.inf)]
)
def test_steps_equal_a_plain_loop_on_the_same_lists(loss, ceiling, slack):
    k, m, d, rng = 70, 400, 90, np.random.default_rng(0)
    X, y = texts(k, m, d, float)
    weights, stretch = rng.uniform(0.5, 2, (2, m))
    lists = np.array([rng.permutation(np.delete(np.arange(k), c))[:5] for c in y], np.uint32)
    order, alpha = np.concatenate([rng.permutation(m) for _ in range(4)]), rng.uniform(0.2, 0.4, k)

    w, total, left = np.zeros((k, d + 1)), np.zeros((k, d + 1)), [list(row) for row in lists]
    earned, passed_over = np.zeros(m), 0
    for t, i in enumerate(order):
        total += t * w
        if left[i]:
            z, among = np.r_[X[[i]].toarray()[0], 0.2] * stretch[i], [*left[i], y[i]]
            scores = w[among] @ z
            value, slopes = LOSSES[loss](scores, len(among) - 1, 1.0)
            if value < ceiling:
                w[among] -= weights[i] * np.outer(alpha[among] * slopes, z)
            passed_over += value >= ceiling
            if loss == "hinge":
                earned[i] = max(scores[-1] - 1 - scores[:-1].max(), 0) // slack
            least = max(scores[-1] - 1, scores[:-1].max()) - (slack if loss == "hinge" else np.inf)
            left[i] = [c for c, score in zip(left[i], scores, strict=False) if score >= least]

    state, lengths = new_state(d + 1, k), np.full(m, 5, np.uint32)
    examples = rows.lay_out(X, y, weights, stretch, 0.2)
    rests = np.zeros(m, np.uint8)
    rule = rests, slack, alpha, True, plugins.loss_address(loss, k), ceiling

    def steps(part):
        arrays = state._table(), state.V, state.U, state.totals
        return kernel.run_steps(examples, part, lists, lengths, *rule, *arrays)

    assert sum(state._drive(steps, order, 97)) == len(order)
    assert list(rests) == list(earned) and bool(passed_over) == (ceiling < np.inf)
    assert list(lengths) == [len(row) for row in left]
    assert (lengths.min() == 0) == (loss == "hinge" and slack < 1)
    assert_allclose(state._matrix(0.0).toarray().T, w, atol=1e-4)
    assert_allclose(state._matrix(1.0).toarray().T, total / state.totals[CLOCK], atol=1e-4)


def heaviest(w, depth):
    state = new_state(*w.shape)
    state._hold(sp.csr_array(w))
    return index.heaviest(state._table(), state.V, state.U, 0.5, depth)


@given(st.integers(2, 300), st.integers(1, 40), st.sampled_from([2, 9, 10**6]), st.integers(0, 99))
def test_the_index_keeps_the_largest_weights_even_among_ties(k, depth, levels, seed):
    rng = np.random.default_rng(seed)
    w = rng.integers(-levels, levels, (6, k)) * (rng.random((6, k)) < rng.random((6, 1)))
    w = (w * 10.0 ** rng.integers(-30, 30, (6, 1))).astype(np.float32)
    kept = heaviest(w, depth).toarray()
    assert_array_equal(kept[kept != 0], w[kept != 0])
    assert_array_equal(np.sort(abs(kept[:-1]))[:, -depth:], np.sort(abs(w[:-1]))[:, -depth:])
    assert np.count_nonzero(kept[:-1], axis=1).max() <= depth
    assert_array_equal(kept[-1], w[-1])


@pytest.mark.parametrize("window", [1e20, 0.2])
@pytest.mark.parametrize("depth", [3, 1000])
def test_the_index_lists_the_best_rivals_under_the_weights_that_it_keeps(depth, window):
    k, m, d, rng = 60, 200, 40, np.random.default_rng(0)
    X, y = texts(k, m, d)
    w = (rng.random((d + 1, k)) * (rng.random((d + 1, k)) < 0.3)).astype(np.float32)
    w[-1] = rng.random(k) / 10
    kept = np.where(w[:-1] >= np.sort(w[:-1], axis=1)[:, [-min(depth, k)]], w[:-1], 0)
    scores = X @ kept + 0.5 * w[-1]
    scores[np.arange(m), y] = -np.inf
    lists, lengths = np.zeros((m, 4), np.uint32), np.zeros(m, np.uint32)
    is_due = rng.random(m) < 0.8
    examples = rows.lay_out(X, y, np.ones(m), np.ones(m), 0.5)
    index.fill(lists, lengths, np.flatnonzero(is_due), examples, heaviest(w, depth), window)
    assert not lists[~is_due].any() and not lengths[~is_due].any()
    for listed, length, row in zip(lists[is_due], lengths[is_due], scores[is_due], strict=True):
        best = [c for c in np.argsort(-row)[:4] if row[c] >= row.max() - window]
        assert list(listed[:length]) == best


@pytest.mark.parametrize("average", ["uniform", "weighted", None])
@pytest.mark.parametrize(
    ("potential", "domain", "step"),
    [(p, d, s) for p in ("euclidean", "l1l2") for d in ("product", "l1l2") for s in (0.3, 300)]
    + [("euclidean", "l2l2", 0.3), ("euclidean", "l2l2", 300)]
    + [("euclidean", None, 0.3), ("l1l2", None, 3), ("adaptive", None, 0.3)],
)
def test_exact_runs_have_the_iterates_of_the_dense_code(potential, domain, step, average):
    X, y = texts(150, 600, 700, float)
    options = {"domain": domain, "step": step, "margin": 0.5, "average": average, "epochs": 2}
    dense, sparse = (
        kind(potential, random_state=0, **options).fit(X[:500], y[:500])
        for kind in (MirrorDescentClassifier, SparseWeights)
    )
    assert sparse.risk_lower_bound_ == pytest.approx(dense.risk_lower_bound_)
    for model in dense, sparse:
        model.partial_fit(X[500:], y[500:])
    assert "coef_" in vars(dense) and "coef_" not in vars(sparse)
    assert_allclose(sparse.coef_, dense.coef_, rtol=0, atol=1e-8 * abs(dense.coef_).max())
    assert_allclose(sparse.intercept_, dense.intercept_, atol=1e-8 * abs(dense.coef_).max())


@pytest.mark.parametrize("options", [{}, {"domain": "product"}, {"rivals": None}], ids=str)
def test_nothing_is_as_large_as_k_by_d_or_m_by_k(options):
    k, m, d = 5000, 10_000, 20_000
    X, y = texts(k, m, d)

    def use(X, y):
        model = MirrorDescentClassifier(epochs=1, **options).fit(X, y).partial_fit(X, y)
        stream = MirrorDescentClassifier(**options).partial_fit(X, y, classes=range(k))
        return model.predict_top_k(X), stream.predict(X), pickle.dumps(model), model.sparse_coef_

    use(X[:600], y[:600])  # compiles
    tracemalloc.start()
    try:
        use(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * min(k * d, m * k) / 2


@pytest.mark.parametrize("m", [1, 700])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("k", [2, 64, 333])
def test_sparse_scores_and_ranks_are_the_dense_ones_with_ties_in_order(k, dtype, m):
    rng = np.random.default_rng(0)
    shares = np.geomspace(1, 0.003, 50)[:, None]
    w = (rng.integers(-3, 4, (50, k)) * (rng.random((50, k)) < shares)).astype(np.float32)
    X = (rng.integers(-2, 3, (m, 50)) * (rng.random((m, 50)) < 0.1)).astype(dtype)
    intercept = rng.integers(2, size=k).astype(np.float32)
    expected = X @ w + intercept
    for weights in sp.csr_array(w), w:
        for data in sp.csr_array(X), X:
            assert_array_equal(scoring.scores(data, weights, intercept), expected, strict=True)
            for count in 1, k:
                order = np.argsort(-expected, axis=1, kind="stable")[:, :count]
                assert_array_equal(scoring.top(data, weights, intercept, count), order)


def test_scores_that_overflow_still_name_classes():
    w = sp.csr_array(np.array([[3e38, -3e38, 0], [-3e38, 3e38, 0]], np.float32))
    top = scoring.top(np.array([[9, 9], [9, 0]], np.float32), w, np.zeros(3, np.float32), 3)
    assert top.max() < 3 and top[1, 0] == 0


def test_one_float64_row_converts_no_weights():
    X, y = texts(30, 300, 50_000)
    model, row = MirrorDescentClassifier("euclidean", epochs=1).fit(X, y), X[[0]].astype(float)
    expected = row @ model.coef_.T.astype(float) + model.intercept_
    for data in row, row.toarray():
        assert_allclose(model.decision_function(data), expected, rtol=1e-12)
        tracemalloc.start()
        model.predict(data)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < model.coef_.nbytes / 4


def test_results_do_not_depend_on_the_threads_or_on_the_other_rows():
    X, y = texts(900, 9000, 5000)
    results = []
    for threads in (1, 3):
        with threadpool_limits(threads):
            model = MirrorDescentClassifier(epochs=3, random_state=0).fit(X, y)
            results.append((model.decision_function(X), model.predict_top_k(X)))
    for one, several in zip(*results, strict=True):
        assert_array_equal(one, several)
    assert_array_equal(model.decision_function(X[:2]), results[0][0][:2])


def test_coef_is_made_on_demand_and_is_then_the_model(monkeypatch):
    X, y = texts(300, 1200, 4000)
    model = MirrorDescentClassifier(random_state=0).fit(X, y)
    size, scores = len(pickle.dumps(model)), model.decision_function(X)
    with monkeypatch.context() as patch:
        patch.setattr(_checks, "memory_limit", lambda: 1e6)
        with pytest.raises(MemoryError, match="300 classes × 4,000 features.*sparse_coef_"):
            model.coef_  # noqa: B018
    assert_array_equal(model.sparse_coef_.toarray(), model.coef_, strict=True)
    assert_allclose(X @ model.coef_.T + model.intercept_, scores, atol=1e-5)
    model.coef_[7] = 9
    twin = pickle.loads(pickle.dumps(model))
    assert set(model.predict(X)) == set(twin.predict(X)) == {7}
    assert len(pickle.dumps(model)) < 1.1 * size
    assert not hasattr(MirrorDescentClassifier(), "coef_")
    assert not hasattr(MirrorDescentClassifier(), "sparse_coef_")


def test_a_stream_continues_a_sparse_fit_and_learns():
    (X, y), test = texts(200, 3000, 600), texts(200, 2000, 600, seed=1)
    first = np.unique(y, return_index=True)[1]
    model = MirrorDescentClassifier(random_state=0).fit(X[first], y[first])
    before = model.score(*test)
    for chunk in np.array_split(np.arange(3000), 10):
        model.partial_fit(X[chunk], y[chunk])
    assert model.score(*test) > before + 0.05


@pytest.mark.parametrize(
    ("load", "top_1", "top_5"), [(load_wordnet, 0.424, 0.661), (load_clinc150, 0.906, 0.97)]
)
def test_accuracy_and_size_on_real_text(load, top_1, top_5):
    try:
        X, y, X_test, y_test = load()
    except FileNotFoundError:
        pytest.skip("the data is absent: run `make data`, or set MDLIB_DATA to its folder")
    model = MirrorDescentClassifier(random_state=0).fit(X, y)
    hits = model.predict_top_k(X_test) == y_test[:, None]
    assert hits[:, 0].mean() > top_1 and hits.any(axis=1).mean() > top_5
    assert 8 * model.sparse_coef_.nnz + 4 * X.shape[1] < 10e6
