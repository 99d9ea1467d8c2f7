"""Columns of several kinds: idle ones, ones that tell of all classes, and ones that decide one."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import minmax_scale, scale
from sklearn.svm import LinearSVC

from mdlab.datasets import NAMED
from mdlab.experiments import suite
from mdlib import MirrorDescentClassifier, Rules
from mdlib._solvers import columns, thresholds
from mdlib._solvers.interface import Task
from mdlib._solvers.whitened import whitening

AMOUNTS = {
    "lognormal": lambda rng, m: 100 * rng.lognormal(size=m),
    "tiny": lambda rng, m: 1e-6 * rng.lognormal(size=m),
    "long tail": lambda rng, m: rng.lognormal(0, 3, m),
    "often 0": lambda rng, m: rng.lognormal(size=m) * (rng.random(m) < 0.6),
    "a count": lambda rng, m: rng.poisson(2, m).astype(float),
    "a count from 0 to 1": lambda rng, m: minmax_scale(rng.poisson(2, m)),
    "a time": lambda rng, m: 1.7e9 + 1e7 * rng.random(m),
}


def topics(k=200, m=6000):
    """Synthetic TF-IDF rows, each with three words of its class and eight common ones."""
    rng, y = np.random.default_rng(0), np.arange(m) % k
    own = rng.integers(100, 3000, (k, 20))[y[:, None], rng.integers(20, size=(m, 3))]
    words = np.c_[own, rng.zipf(1.3, (m, 8)) % 3000]
    counts = sp.csr_array((np.ones(words.size), words.ravel(), 11 * np.arange(m + 1)), (m, 3000))
    counts.sum_duplicates()
    return TfidfTransformer().fit_transform(counts), y


def changed(X, y, change):
    trains = np.arange(len(y)) < len(y) // 2
    X, y = suite.CHANGES[change](X, y, trains, np.random.default_rng(0))
    return X[trains], y[trains], X[~trains], y[~trains]


def accuracy(X, y, X_test, y_test, **options):
    return MirrorDescentClassifier(random_state=0, **options).fit(X, y).score(X_test, y_test)


def ellipsoids(k=300, m=9000):
    rng, y = np.random.default_rng(0), np.arange(m) % k
    return rng.normal(size=(k, 30))[y] + rng.normal(size=(m, 30)) * np.geomspace(0.3, 2, 30), y


def halves(X, y):
    m = len(y) // 2
    return X[:m], y[:m], X[m:], y[m:]


def whole(X, y):
    return Task(X, y, np.ones(len(y)), np.arange(len(y)), True, None)


@pytest.mark.parametrize("change", ["an idle category", "3 idle categories", "idle numbers"])
def test_idle_columns_beside_a_text_do_no_harm(change):
    alone = accuracy(*changed(*topics(), "as it is"))
    assert accuracy(*changed(*topics(), change)) > alone - 0.02 > 0.6


@pytest.mark.parametrize("change", ["an idle note", "3 idle categories"])
def test_idle_columns_beside_numbers_do_no_harm(change):
    rng, y = np.random.default_rng(0), np.arange(6000) % 30
    X = 1.5 * rng.normal(size=(30, 8))[y] + rng.normal(size=(6000, 8))
    assert accuracy(*changed(X, y, change)) > accuracy(*changed(X, y, "as it is")) - 0.02 > 0.7


def test_a_stream_shrinks_the_columns_that_are_idle_in_its_first_chunk():
    def streamed(X, y, X_test, y_test):
        model = MirrorDescentClassifier().partial_fit(X[:1000], y[:1000], classes=range(200))
        return model.partial_fit(X[1000:], y[1000:]).score(X_test, y_test)

    X, y = topics()
    wider = sp.hstack([X, np.random.default_rng(0).normal(size=(len(y), 30))], format="csr")
    assert streamed(*halves(wider, y)) > 0.8 * streamed(*halves(X, y)) > 0.6


def test_an_amount_beside_a_text_can_decide_the_label():
    X, y, X_test, y_test = split = changed(*topics(k=50), "a deciding amount")
    assert accuracy(*split) > LogisticRegression(C=10).fit(X, y).score(X_test, y_test) - 0.02 > 0.8


@pytest.mark.parametrize("kind", AMOUNTS)
@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (topics, {}),
        (ellipsoids, {}),
        (topics, {"rivals": None}),
        (topics, {"rivals": None, "rules": Rules(dense_up_to=0)}),
    ],
    ids=["sparse", "whitened", "exact", "exact, stored sparsely"],
)
def test_a_threshold_costs_little_more_than_being_told_it(rows, options, kind):
    X, y = rows()
    amount = AMOUNTS[kind](np.random.default_rng(0), len(y))
    is_large = amount > np.quantile(amount, 0.6)
    told = accuracy(*halves(X[~is_large], y[~is_large]), epochs=20, **options)
    told += (1 - told) * is_large.mean()
    X = sp.hstack([X, amount[:, None]], format="csr") if sp.issparse(X) else np.c_[X, amount]
    assert accuracy(*halves(X, np.where(is_large, -1, y)), epochs=20, **options) > told - 0.02 > 0.7


def test_two_thresholds_and_a_sum_are_found_and_nothing_else():
    rng, (X, y) = np.random.default_rng(0), topics(k=50)
    a, b, c, _ = numbers = rng.normal(size=(4, len(y)))
    y = np.select([a > 1.2, a < -1.2, b + c > 1.5], [50, 51, 52], y)
    w = thresholds.first_weights(whole(sp.hstack([numbers.T, X], format="csr"), y), 53)
    assert set(zip(*w[:-1].nonzero(), strict=True)) == {(0, 50), (0, 51), (1, 52), (2, 52)}
    assert_allclose(-w[-1, [50, 51]].toarray() / w[0, [50, 51]].toarray(), [1.2, -1.2], atol=0.03)


def test_ordinary_data_gets_no_threshold():
    for X, y in topics(k=10), ellipsoids(k=10), ellipsoids(k=2), load_digits(return_X_y=True):
        assert not thresholds.first_weights(whole(X, y), y.max() + 1).nnz


def test_weights_keep_their_scores_in_changed_columns():
    rng, (X, y) = np.random.default_rng(0), topics(k=5, m=200)
    X = sp.hstack([X, 50 + rng.normal(size=(200, 2))], format="csr")
    change, w = columns.estimate(X, np.arange(200), y, True), rng.normal(size=(3003, 5))
    followed = columns.follow(change, sp.csr_array(w)).toarray()
    assert_allclose(columns.apply(change, X) @ followed[:-1] + followed[-1], X @ w[:-1] + w[-1])


@pytest.mark.parametrize("d", [20, whitening.FULL_RANK_UP_TO + 1])
def test_weights_keep_their_scores_in_whitened_coordinates(d):
    rng, y = np.random.default_rng(0), np.arange(300) % 3
    X, w = rng.normal(size=(300, 5)) @ rng.normal(size=(5, d)), rng.normal(size=(d, 3))
    coordinates = whitening.estimate(X, y, np.arange(300), 3, True)
    assert_allclose(coordinates.to_features(coordinates.from_features(w)), w, atol=1e-3)


@pytest.mark.parametrize("kind", ["telling numbers", "telling counts"])
def test_numbers_that_tell_of_every_class_help_the_sparse_solver(kind):
    alone, helped = (
        accuracy(*changed(*topics(k=600), change), epochs=3) for change in ("as it is", kind)
    )
    assert helped > alone + 0.02


@pytest.mark.parametrize("layout", [sp.csr_array, sp.csr_matrix, sp.csr_array.toarray])
@pytest.mark.parametrize("is_counted", [False, True])
def test_a_number_with_zeros_is_centred_and_a_word_or_an_indicator_is_not(is_counted, layout):
    rng, (X, y) = np.random.default_rng(0), topics(k=5, m=400)
    X = X.sign() if is_counted else X
    assert np.bincount(X.indices).max() > 200  # a word as common as the numbers
    gaps = rng.normal(10, 1, 400) * (rng.random(400) < 0.6)
    others = np.c_[rng.poisson(3, 400), gaps, rng.random(400) < 0.6]
    X = layout(sp.csr_array(sp.hstack([X, others])))
    assert columns.estimate(X, np.arange(400), y, True).centred.tolist() == [3000, 3001]


@pytest.mark.parametrize("change", ["a telling category", "telling counts"])
def test_telling_columns_beside_few_rows_of_text_count_as_for_liblinear(change):
    if not NAMED["wordnet"].available():
        pytest.skip("the data is absent: run `make data`, or set MDLIB_DATA to its folder")
    X, y = NAMED["wordnet"].subset(400).split()[:2]
    order = np.random.default_rng(0).permutation(len(y))
    X, y, X_test, y_test = split = changed(X[order], y[order], change)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    used = np.unique(X.indices)
    assert accuracy(*split) > LinearSVC().fit(X[:, used], y).score(X_test[:, used], y_test) - 0.02


def lead_over_liblinear(name, classes, change, draw):
    if not NAMED[name].available():
        pytest.skip("the data is absent: run `make data`, or set MDLIB_DATA to its folder")
    X, y = NAMED[name].subset(classes, draw=draw).split()[:2]
    rng = np.random.default_rng(0)
    order = rng.permutation(len(y))
    X, y = change(X[order], y[order], rng)
    X = sp.csr_array(X)[:, np.unique(X[: len(y) // 2].indices)]
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    X, y, X_test, y_test = split = halves(X, y)
    return accuracy(*split) - LinearSVC(random_state=0).fit(X, y).score(X_test, y_test)


def test_two_broad_classes_of_text_are_within_half_a_point_of_liblinear():
    def merged(X, y, rng):
        return X, y % 2

    assert np.mean([lead_over_liblinear("wordnet-1901", 200, merged, n) for n in range(3)]) > -0.005


def test_a_label_may_need_both_a_long_tailed_amount_and_the_text():
    def both(X, y, rng):
        amount = rng.lognormal(size=(len(y), 1))
        is_special = (amount[:, 0] > np.quantile(amount, 0.7)) & (y % 5 == 0)
        return sp.hstack([X, scale(amount)], format="csr"), np.where(is_special, -1, y)

    assert np.mean([lead_over_liblinear("clinc150", 50, both, n) for n in range(3)]) > -0.02


def test_the_sparse_solver_starts_at_the_nearest_mean_of_the_numbers():
    X, y, X_test, y_test = suite.task(suite.gaussians(500, 20, 16, 0.8), "test", "an idle note", 0)
    numbers, test_numbers = X[:, :16].toarray(), X_test[:, :16].toarray()
    nearest = NearestCentroid().fit(numbers, y).score(test_numbers, y_test)
    assert accuracy(X, y, X_test, y_test, epochs=1, rivals=8) > nearest - 0.02


def test_one_huge_class_makes_no_other_rare():
    X, y = topics(k=1000)
    assert np.all(MirrorDescentClassifier(epochs=1).fit(X, y * (y % 2)).class_steps_ == 1)


@pytest.mark.parametrize(("k", "rows", "noise"), [(200, 100, 0.02), (100, 300, 0.05)])
def test_round_classes_keep_their_means_when_the_rehearsal_has_only_some(k, rows, noise):
    X, y, X_test, y_test = split = suite.gaussians(k, rows, 2, noise).split()
    assert accuracy(*split) > NearestCentroid().fit(X, y).score(X_test, y_test) - 0.003
