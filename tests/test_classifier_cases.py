"""What goes wrong for users of similar tools, on each of the estimator's three paths."""

import pickle
import signal
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris
from threadpoolctl import threadpool_limits

from mdlib import MirrorDescentClassifier

K, M = 5, 200
EXPLICIT = {"potential": "l1l2", "domain": "l1l2", "radius": 10.0, "margin": 1.0, "step": 1.0}


def sample(wide, seed=0):
    """Return a dense array with many zeros, and labels. The classes do not depend on `seed`."""
    rng, y = np.random.default_rng(seed), np.arange(M) % K
    if not wide:
        X = np.random.default_rng(9).normal(size=(K, 12))[y] + 0.5 * rng.normal(size=(M, 12))
        return X * (rng.random(X.shape) < 0.9), y
    X = np.zeros((M, 5000))
    words = np.c_[20 * y[:, None] + rng.integers(25, size=(M, 8)), rng.integers(5000, size=(M, 6))]
    np.put_along_axis(X, words, rng.uniform(0.5, 1.5, words.shape), axis=1)
    return X, y


@pytest.fixture(params=["dense defaults", "wide defaults", "explicit"])
def case(request):
    """An estimator, X and y."""
    options = EXPLICIT if request.param == "explicit" else {}
    model = MirrorDescentClassifier(epochs=10, random_state=0, **options)
    return model, *sample(request.param == "wide defaults")


def weights_of(model):
    return np.c_[model.coef_, model.intercept_]


def fitted(model, *data):
    return weights_of(clone(model).fit(*data))


def test_the_cases_reach_three_paths(case):
    model, X, y = case
    expected = "exact" if model.domain else "whitened" if X.shape[1] < 100 else "sparse"
    assert model.fit(X, y)._run["solver"] == expected


LONG_FIT = """
import signal, numpy as np
from mdlib import MirrorDescentClassifier
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
X, y = np.random.default_rng(0).normal(size=(5000, 20)), np.arange(5000) % 200
for potential in ("auto", "euclidean"):
    model = MirrorDescentClassifier(potential, epochs=1).fit(X, y)
    before = model.coef_.copy()
    try:
        print("fitting", flush=True)
        model.set_params(epochs=10**6).fit(X, y)
    except KeyboardInterrupt:
        print("kept" if np.array_equal(model.coef_, before) else "lost", flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="SIGINT cannot be sent on Windows")
def test_ctrl_c_stops_a_long_fit_and_keeps_the_earlier_model():
    command = [sys.executable, "-c", LONG_FIT]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        reader = ThreadPoolExecutor(1)
        try:
            for _ in range(2):
                assert reader.submit(child.stdout.readline).result(300) == "fitting\n"
                time.sleep(0.5)
                child.send_signal(signal.SIGINT)
                assert reader.submit(child.stdout.readline).result(30) == "kept\n"
        finally:
            child.kill()
            reader.shutdown()


@pytest.mark.parametrize("average", ["uniform", "weighted", None])
@pytest.mark.parametrize("options", [EXPLICIT, {}, {"potential": "adaptive"}], ids=str)
@pytest.mark.parametrize("wide", [False, True])
def test_chunks_equal_one_pass(wide, options, average):
    X, y = sample(wide)
    X = sp.csr_array(X) if wide else X
    model = MirrorDescentClassifier(epochs=1, shuffle=False, average=average, step=0.1)
    whole = fitted(model.set_params(**options), X, y)
    for rows in np.split(np.arange(M), [1, 3, 70, 71]):
        model.partial_fit(X[rows], y[rows], classes=range(K))
    assert_allclose(weights_of(model), whole, rtol=0, atol=1e-12)


@pytest.mark.parametrize("began", ["fit", "partial_fit"])
def test_an_unknown_label_is_named_and_changes_nothing(case, began):
    model, X, y = case
    model.fit(X, y) if began == "fit" else model.partial_fit(X, y, classes=range(K))
    twin = pickle.loads(pickle.dumps(model))
    with pytest.raises(ValueError, match="77"):
        model.partial_fit(X, np.r_[y[:-1], 77])
    assert_array_equal(weights_of(model), weights_of(twin))
    assert model.history_ == twin.history_
    assert_array_equal(weights_of(model.partial_fit(X, y)), weights_of(twin.partial_fit(X, y)))


@pytest.mark.parametrize("storage", ["writable", "read-only", "mapped"])
@pytest.mark.parametrize("form", ["canonical", "unsorted", "repeated"])
@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_any_csr_gives_the_same_model_and_is_not_changed(case, index, form, storage, tmp_path):
    model, X, y = case
    clean = sp.csr_array(X)
    data, indices, indptr = clean.data.copy(), clean.indices, clean.indptr
    if form == "unsorted":
        order = np.lexsort((-indices, np.repeat(np.arange(M), np.diff(indptr))))
        data, indices = data[order], indices[order]
    elif form == "repeated":
        data, indices, indptr = np.repeat(data / 2, 2), np.repeat(indices, 2), 2 * indptr
    arrays = {"data": data, "indices": indices.astype(index), "indptr": indptr.astype(index)}
    odd = sp.csr_array(X.shape)
    for name, array in arrays.items():
        np.save(tmp_path / name, array)
        stored = np.load(tmp_path / f"{name}.npy", mmap_mode="r" if storage == "mapped" else None)
        stored.flags.writeable = storage == "writable"
        setattr(odd, name, stored)
    assert_array_equal(weights_of(model.fit(odd, y)), fitted(model, clean, y))
    assert_allclose(model.decision_function(odd), model.decision_function(clean), atol=1e-12)
    for name, array in arrays.items():
        assert_array_equal(getattr(odd, name), array, strict=True)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_dense_and_sparse_give_the_same_model(case, dtype):
    model, X, y = case
    X = X.astype(dtype)
    before = X.copy()
    assert_array_equal(weights_of(model.fit(X, y)), fitted(model, sp.csr_matrix(X), y))
    assert model.intercept_.any()
    assert_array_equal(X, before)


@pytest.mark.parametrize("path", ["dense defaults", "wide defaults", "explicit"])
def test_float32_is_not_copied_to_float64(path):
    m, d, rng = 160_000, 100, np.random.default_rng(0)
    X, y = rng.random((m, d), np.float32), np.arange(m) % K
    size = X.nbytes
    if path == "wide defaults":
        columns = 50 * np.arange(d, dtype=np.int32) + (np.arange(m, dtype=np.int32) % 50)[:, None]
        X = sp.csr_array((X.ravel(), columns.ravel(), d * np.arange(m + 1, dtype=np.int32)))
    model = MirrorDescentClassifier(epochs=1, **(EXPLICIT if path == "explicit" else {}))
    model.fit(X[:50], y[:50])  # compiles
    with threadpool_limits(1):
        tracemalloc.start()
        try:
            model.fit(X, y)
            fitting = tracemalloc.get_traced_memory()[1]
            tracemalloc.reset_peak()
            model.predict(X)
            predicting = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert fitting < 2 * size
    assert predicting < size / 2
    assert model.coef_.dtype == model.decision_function(X[:5]).dtype == np.float32


def test_a_long_float32_run_stays_as_accurate_as_float64(case):
    model, X, y = case
    model.set_params(epochs=1000)
    X = sp.csr_array(X)
    single, double = (fitted(model, X.astype(kind), y) for kind in (np.float32, np.float64))
    assert np.linalg.norm(single - double) < 0.02 * np.linalg.norm(double)


@pytest.mark.parametrize("wide", [False, True])
def test_defaults_do_not_depend_on_the_scale(wide):
    (X, y), (X_test, y_test) = sample(wide), sample(wide, seed=1)
    X = sp.csr_array(X) if wide else X
    model = MirrorDescentClassifier(random_state=0)
    scores = [model.fit(X * c, y).score(X_test * c, y_test) for c in (1, 1000, 1 / 1000)]
    assert min(scores) > 0.9
    assert np.ptp(scores) <= 0.01


def test_rows_sorted_by_label_are_as_good(case):
    model, X, y = case
    test, order = sample(X.shape[1] > 100, seed=1), np.argsort(y)
    mixed = model.fit(X, y).score(*test)
    assert model.fit(X[order], y[order]).score(*test) > max(0.85, mixed - 0.03)
    assert not np.array_equal(weights_of(model), fitted(model.set_params(shuffle=False), X, y))


def test_a_class_with_one_example_and_a_zero_row(case):
    model, X, y = case
    X[0], y[1] = 0, 99
    assert model.fit(X, y).score(X, y) > 0.9
    assert model.classes_.tolist() == [*range(K), 99]


def test_two_classes(case):
    model, X, y = case
    X, y = X[y < 2], y[y < 2] == 1
    assert model.fit(X, y).score(X, y) > 0.95
    assert model.coef_.shape == (2, X.shape[1])
    assert_array_equal(model.decision_function(X) > 0, model.predict(X), strict=True)


@pytest.mark.parametrize("kind", [str, object])
def test_labels_keep_their_spelling(case, kind):
    model, X, y = case
    names = np.array(["02", "2", "2.0", "2.1", "é "], dtype=kind)
    expected = names[model.fit(X, y).predict(X)]
    assert_array_equal(model.fit(X, names[y]).predict(X), expected, strict=True)


def test_a_row_of_weight_zero_has_no_effect(case):
    model, X, y = case
    kept = np.arange(M) % 7 > 0
    X[~kept], y[0] = 1e6, 99
    for class_weight in (None, "balanced"):
        model.set_params(class_weight=class_weight)
        assert_array_equal(fitted(model, X, y, 1.0 * kept), fitted(model, X[kept], y[kept]))


def test_class_and_sample_weights_multiply(case):
    model, X, y = case
    y, weights = np.minimum(y, 2), np.random.default_rng(0).uniform(0.5, 2, M)
    factors = M / (3 * np.bincount(y))
    product = fitted(model, X, y, weights * factors[y])
    assert not np.allclose(product, fitted(model, X, y, weights))
    for class_weight in ("balanced", dict(enumerate(factors))):
        model.set_params(class_weight=class_weight)
        assert_allclose(fitted(model, X, y, weights), product, atol=1e-12)


def test_one_seed_gives_one_model_in_threads_or_in_series(case):
    model, X, y = case

    def run(seed):
        return fitted(clone(model).set_params(random_state=seed), X, y)

    series = [run(seed) for seed in range(6)]
    with ThreadPoolExecutor(3) as pool:
        assert_array_equal(list(pool.map(run, range(6))), series)
    assert not np.array_equal(series[0], series[1])


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array], ids=["dense", "csr"])
def test_bad_data_is_refused_with_the_cause(case, layout):
    model, X, y = case
    model.fit(layout(X), y)
    for method in (model.predict, lambda rows: model.partial_fit(rows, y)):
        with pytest.raises(ValueError, match=f"expecting {X.shape[1]} features"):
            method(layout(X[:, 1:]))
    for cause, labels, weights in [
        ("one class", 0 * y, None),
        ("continuous", y + 0.5, None),
        ("NaN", np.r_[np.nan, y[1:]], None),
        ("missing", np.array([None, *y[1:].astype(str)], object), None),
        ("missing", pd.Series([None, *y[1:].astype(str)], dtype="string"), None),
        ("inconsistent numbers", y[1:], None),
        ("negative", y, -np.ones(M)),
        ("zero", y, np.zeros(M)),
        ("sample_weight", y, np.ones(3)),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.fit(layout(X), labels, weights)
    for cause, X[3, 2] in [("NaN", np.nan), ("infinity", np.inf)]:
        for method in (model.predict, lambda rows: model.fit(rows, y)):
            with pytest.raises(ValueError, match=cause):
                method(layout(X))


def test_a_column_index_outside_the_matrix_is_refused(case):
    model, X, y = case
    model.fit(X, y)
    X = sp.csr_array(X)
    X.indices[-1] = X.shape[1]
    for method in (model.predict, lambda rows: model.fit(rows, y)):
        with pytest.raises(ValueError, match="column index"):
            method(X)


@pytest.mark.parametrize(
    "options",
    [
        {"potential": "entropy"},
        {"potential": "adaptive", "domain": "product"},
        {"domain": "ball"},
        {"radius": 0},
        {"radius": np.inf},
        {"margin": -1},
        {"step": np.nan},
        {"step": "theory"},
        {"average": True},
        {"epochs": 2.5},
        {"rivals": 0},
        {"shuffle": "no"},
        {"fit_intercept": None},
        {"class_weight": "equal"},
        {"class_weight": {0: -1}},
        {"class_weight": {0: "heavy"}},
        {"class_weight": {"0": 2}},
        {"verbose": "yes"},
    ],
    ids=str,
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        MirrorDescentClassifier(**options).fit(*sample(False))


@pytest.mark.filterwarnings("ignore:invalid value")
def test_an_overflow_is_an_error():
    X, y = sample(False)
    with pytest.raises(ValueError, match="overflowed"):
        MirrorDescentClassifier(step=1e30).fit((1e20 * X).astype(np.float32), y)


@pytest.mark.parametrize("d", [10**9, 2**40])
@pytest.mark.parametrize("options", [{}, EXPLICIT], ids=["defaults", "explicit"])
def test_a_model_beyond_memory_is_refused_with_its_size(options, d):
    k = 10_000
    X = sp.csr_array((np.ones(k), np.arange(k), np.arange(k + 1)), shape=(k, d))
    with pytest.raises(MemoryError, match=f"10,000 classes × {d:,} features need [0-9,.]+ GB"):
        MirrorDescentClassifier(**options).fit(X, np.arange(k))


@pytest.mark.parametrize("cells", [(7, slice(None)), ([3, 90], 2)])
def test_wild_cells_do_not_spoil_the_defaults(cells):
    X, y = load_iris(return_X_y=True)
    spoiled = X.copy()
    spoiled[cells] = -9999
    assert MirrorDescentClassifier(random_state=0).fit(spoiled, y).score(X, y) > 0.95


def test_a_chunk_that_overflows_leaves_the_run_as_it_was():
    X, y = load_iris(return_X_y=True)
    X = X.astype(np.float32)
    harmed, spared = (MirrorDescentClassifier(step=1.0).partial_fit(X, y, [0, 1, 2]) for _ in "ab")
    with pytest.raises(ValueError, match="overflowed"):
        harmed.set_params(step=1e300).partial_fit(X, y)
    harmed.set_params(step=1.0).partial_fit(X, y)
    assert np.array_equal(harmed.coef_, spared.partial_fit(X, y).coef_)
