"""The defaults need no scaling: on awkward columns they match standardised logistic regression."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize

from mdlab.datasets import NAMED
from mdlab.experiments import suite
from mdlib import MirrorDescentClassifier, load
from mdlib._solvers.whitened import whitening

each_layout = pytest.mark.parametrize("layout", [np.asarray, sp.csr_array], ids=["dense", "csr"])


def logistic():
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=300))


def digits():
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    return X[order], y[order]


def awkward(kind):
    rng = np.random.default_rng(0)
    if kind in ("timestamp", "units"):
        X, y = digits()
        X = X * 10 ** rng.uniform(-3, 3, 64) if kind == "units" else X
        return np.c_[X, np.zeros((len(y), 700)), 1.7e9 + 3e7 * rng.random(len(y))], y
    levels, y = {"few levels": 10}.get(kind, 70), rng.integers(5, size=6000)
    numbers = 1.2 * rng.normal(size=(5, 8))[y] + rng.normal(size=(6000, 8))
    indicators = [np.eye(levels)[rng.integers(levels, size=6000)] for _ in range(420 // levels)]
    income = rng.lognormal(10.5, 0.6, 6000) * (rng.random(6000) < (0.3 if "seldom" in kind else 1))
    return np.column_stack(
        [numbers, *indicators, income, np.zeros((6000, 2000 * (kind == "wide")))]
    ), y


def streamed(X, y, size=100):
    model = MirrorDescentClassifier()
    for first in range(0, len(y), size):
        model.partial_fit(X[first : first + size], y[first : first + size], classes=np.unique(y))
    return model


@each_layout
@pytest.mark.parametrize(
    "kind", ["timestamp", "units", "income", "seldom an income", "few levels", "wide"]
)
def test_columns_of_other_units(kind, layout):
    X, y = awkward(kind)
    m = 2 * len(y) // 3
    expected = logistic().fit(X[:m], y[:m]).score(X[m:], y[m:])
    X = layout(X)
    for model in MirrorDescentClassifier(random_state=0).fit(X[:m], y[:m]), streamed(X[:m], y[:m]):
        assert model.score(X[m:], y[m:]) > expected - 0.05 > 0.6


@each_layout
@pytest.mark.parametrize("empty", [0, 300])
@pytest.mark.parametrize("distance", [4.5, 5, 6])
def test_a_rare_class_is_found(distance, empty, layout):
    def sample(common, rare):
        y = np.repeat([0, 1], [common, rare])
        return rng.normal(size=(len(y), 20)) + y[:, None] * distance / 20**0.5, y

    def widened(X):
        return layout(np.c_[X, np.zeros((len(X), empty))])

    rng, expected, found = np.random.default_rng(0), [], []
    X_test, y_test = sample(3000, 1000)
    for seed in range(3):  # twenty rows leave much to chance
        X, y = sample(20_000, 20)
        expected.append(logistic().fit(X, y).predict(X_test))
        model = MirrorDescentClassifier(random_state=seed).fit(widened(X), y)
        found.append(model.predict(widened(X_test)))
    recall, false_alarms = (np.mean(np.array(found)[:, y_test == label]) for label in (1, 0))
    assert recall > np.mean(np.array(expected)[:, y_test == 1]) - 0.05 > 0.5
    assert false_alarms < 0.002


def test_sparse_rows_that_are_not_text_keep_their_accuracy(aloi):
    X, y, X_test, y_test = aloi
    X, X_test = (
        sp.hstack([sp.csr_array(rows), sp.csr_array((len(rows), 9000))], format="csr")
        for rows in (X[y <= 100], X_test[y_test <= 100])
    )
    default, exact = (
        MirrorDescentClassifier(potential, random_state=0)
        .fit(X, y[y <= 100])
        .score(X_test, y_test[y_test <= 100])
        for potential in ("auto", "euclidean")
    )
    assert default > exact - 0.01 > 0.9


@each_layout
@pytest.mark.parametrize("size", [1, 20, 200])
def test_a_stream_does_not_mind_a_shift(size, layout):
    X, y = digits()
    plain, shifted = (
        streamed(layout(X[:1200] + c), y[:1200], size).score(layout(X[1200:] + c), y[1200:])
        for c in (0, 100)
    )
    assert plain > 0.92 and shifted > plain - 0.02


def test_counts_of_words_do_as_well_as_tf_idf():
    rng, y = np.random.default_rng(0), np.arange(3000) % 300
    topical = rng.integers(100, 5000, (300, 6))[y[:, None], rng.integers(6, size=(3000, 2))]
    words = np.c_[topical, rng.zipf(1.3, (3000, 20)) % 5000]
    counts = sp.csr_array((np.ones(words.size), words.ravel(), 22 * np.arange(3001)), (3000, 5000))
    counts.sum_duplicates()
    weighted = TfidfTransformer().fit_transform(counts)
    tf_idf, *others = (
        MirrorDescentClassifier(random_state=0).fit(X[:1500], y[:1500]).score(X[1500:], y[1500:])
        for X in (weighted, counts, normalize(counts))
    )
    assert min(others) > tf_idf - 0.03 > 0.6


@pytest.mark.parametrize("size", [1, 50, 2000])
def test_a_stream_sorted_by_label_brings_a_warning_and_a_mixed_one_does_not(size):
    X, y = (part[:500] for part in digits())
    order = np.argsort(y)
    with pytest.warns(UserWarning, match="sorted by label.*Shuffle") as caught:
        streamed(X[order], y[order], size)
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        streamed(X, y, size)
        streamed(X, np.arange(500) % 100 == 99, size)
        MirrorDescentClassifier().fit(X[order], y[order])


@each_layout
@pytest.mark.parametrize("size", [1, 100])
@pytest.mark.filterwarnings("ignore:the rows seem to be sorted", "ignore:.*zero standard deviation")
def test_a_sorted_stream_predicts_the_nearest_class_mean(size, layout):
    X, y = digits()
    order = np.argsort(y[:400])
    model = streamed(layout(X[order]), y[order], size)
    expected = NearestCentroid().fit(X[:400], y[:400]).predict(X[400:])
    assert np.array_equal(model.predict(X[400:]), expected)
    for _ in range(3):  # rows in a fair order bring the SVM back
        model.partial_fit(layout(X[:400]), y[:400])
    assert not np.array_equal(model.predict(X[400:]), expected)
    assert model.score(X[400:], y[400:]) > 0.85


def accuracy(X, y, X_test, y_test, **options):
    return MirrorDescentClassifier(random_state=0, **options).fit(X, y).score(X_test, y_test)


@pytest.mark.parametrize("m", [100, 1000, 3000])
def test_the_words_of_a_template_are_not_taken_for_measurements(m):
    rng, things = np.random.default_rng(0), np.array(["laptop", "printer", "phone", "email"])
    y = rng.choice(things, 2 * m)
    texts = [f"Ticket {10_000 + i}: problem with {thing}" for i, thing in enumerate(y)]
    words = TfidfVectorizer().fit(texts[:m]).transform(texts)
    X = sp.hstack([words, rng.normal(size=(2 * m, 1))], format="csr")
    assert accuracy(X[:m], y[:m], X[m:], y[m:]) == 1


@pytest.mark.parametrize("name", ["digits", "clinc150"])
def test_wrong_labels_bring_the_ramp_loss_which_beats_every_length_of_the_hinge(name):
    if not NAMED[name].available():
        pytest.skip("the data is absent: run `make data`, or set MDLIB_DATA to its folder")
    X, y, X_test, y_test = noisy = suite.task(NAMED[name], "validation", "50% of labels redrawn", 0)
    model = MirrorDescentClassifier(random_state=0).fit(X, y)
    assert model.loss_ceiling_ == 1.5 and model.n_iter_ == len(model.history_)
    hinge = max(accuracy(*noisy, epochs=epochs) for epochs in (1, 3, 10, 100))
    assert model.score(X_test, y_test) > hinge
    assert MirrorDescentClassifier(loss="softmax", random_state=0).fit(X, y).loss_ceiling_ is None


def test_a_code_whose_rows_have_no_majority_gets_its_commonest_class(tmp_path):
    rng, m = np.random.default_rng(0), 12_000
    codes = rng.integers(300, size=2 * m)
    sizes = 1 / np.arange(1, 41)
    classes = np.array([rng.choice(40, 8, False, sizes / sizes.sum()) for _ in range(300)])
    y = classes[codes, rng.choice(8, 2 * m, p=[0.3] + 7 * [0.1])]
    X = sp.eye_array(300, format="csr")[codes]
    counts = X[:m].T @ np.eye(40)[y[:m]]
    lookup = np.mean(counts.argmax(axis=1)[codes[m:]] == y[m:])
    model = MirrorDescentClassifier(probability=True, random_state=0).fit(X[:m], y[:m])
    assert model.n_iter_ == 0 and model.loss_ceiling_ is None
    assert model.score(X[m:], y[m:]) > lookup - 0.005
    assert accuracy(X[:m], y[:m], X[m:], y[m:], epochs=20) < lookup - 0.01
    assert model.predict_proba(X[m:]).max(axis=1).mean() == pytest.approx(lookup, abs=0.05)
    model.save(tmp_path / "model")
    assert np.array_equal(load(tmp_path / "model").predict(X[m:]), model.predict(X[m:]))
    assert model.partial_fit(X[:m], y[:m]).score(X[m:], y[m:]) > lookup - 0.02


def test_right_labels_keep_the_hinge_and_the_whole_run():
    X_test, y_test = digits()
    rehearsed, plain = (
        MirrorDescentClassifier(epochs=epochs, random_state=0).fit(X_test, y_test)
        for epochs in ("auto", 100)
    )
    assert np.array_equal(rehearsed.coef_, plain.coef_) and rehearsed.loss_ceiling_ is None


def test_few_noisy_rows_of_round_classes_do_as_well_as_their_means():
    X, y, X_test, y_test = suite.gaussians(1000, 5, 64, 1.5).split()
    model = MirrorDescentClassifier(probability=True, random_state=0).fit(X, y)
    assert model.n_iter_ <= 1
    assert model.score(X_test, y_test) >= NearestCentroid().fit(X, y).score(X_test, y_test)
    sure = model.predict_proba(X_test).max(axis=1).mean()
    assert sure == pytest.approx(model.score(X_test, y_test), abs=0.08)


@pytest.mark.parametrize("d", [1024, 4096])
def test_one_more_dense_column_changes_little(d):
    rng, y = np.random.default_rng(0), np.arange(1600) % 20
    X = 6 * rng.normal(size=(20, d + 1))[y] / d**0.5 + rng.normal(size=(1600, d + 1))
    X = (X + rng.normal(size=(1600, 10)) @ rng.normal(size=(10, d + 1)) / 3).astype(np.float32)
    narrow, wide = (accuracy(Z[:800], y[:800], Z[800:], y[800:], epochs=10) for Z in (X[:, :d], X))
    assert abs(narrow - wide) < 0.03 and wide > 0.5


@pytest.mark.parametrize(("k", "d", "noise"), [(300, 4, 0.15), (1000, 16, 0.6), (300, 100, 2.0)])
def test_round_classes_of_few_rows_do_as_well_as_their_centroids(k, d, noise):
    rng = np.random.default_rng(0)
    means, y, y_new = rng.normal(size=(k, d)), np.arange(5 * k) % k, rng.integers(k, size=4000)
    X, X_new = (means[each] + noise * rng.normal(size=(len(each), d)) for each in (y, y_new))
    centroids = X.reshape(5, k, d).mean(axis=0)
    nearest = np.argmax(X_new @ centroids.T - np.sum(centroids**2, axis=1) / 2, axis=1)
    model = MirrorDescentClassifier(random_state=0, probability=True).fit(X, y)
    assert model.score(X_new, y_new) > np.mean(nearest == y_new) - 0.005
    assert abs(model.predict_proba(X_new).max(axis=1).mean() - model.score(X_new, y_new)) < 0.05
    one_pass = MirrorDescentClassifier(random_state=0, epochs=1).fit(X, y).score(X_new, y_new)
    assert model.partial_fit(X, y).score(X_new, y_new) > one_pass - 0.05


@pytest.mark.parametrize(
    ("k", "rows", "d", "noise"), [(2, 80, 200, 6), (10, 20, 5, 0.7), (3, 40, 10, 1.5)]
)
def test_a_small_table_of_round_classes_does_as_well_as_its_centroids(k, rows, d, noise):
    leads = []
    for seed in range(8):
        rng, y = np.random.default_rng(seed), np.arange(k * rows + 2000) % k
        X = rng.normal(size=(k, d))[y] + noise * rng.normal(size=(len(y), d))
        split = X[:-2000], y[:-2000], X[-2000:], y[-2000:]
        leads.append(accuracy(*split) - NearestCentroid().fit(*split[:2]).score(*split[2:]))
    assert np.mean(leads) > -0.003


@each_layout
@pytest.mark.parametrize(("k", "rows", "d"), [(4, 50, 12), (300, 4, 30), (5, 10, 1500)])
def test_round_classes_get_the_very_predictions_of_nearest_centroid(k, rows, d, layout):
    X, y, X_test, _ = suite.gaussians(k, rows, d, d**0.5 / 2).split()
    model = MirrorDescentClassifier(random_state=0).fit(layout(X + 100), y)
    nearest = NearestCentroid().fit(X, y).predict(X_test)
    assert np.mean(model.predict(X_test + 100) == nearest) > 0.999


@pytest.mark.parametrize("d", [20, 2000])
def test_only_round_classes_of_one_size_count_as_round(d):
    rng, y = np.random.default_rng(0), np.arange(300) % 5
    means, noise = rng.normal(size=(5, d)), rng.normal(size=(300, d))
    assert whitening.are_round(means[y] + noise, y)
    assert not whitening.are_round(means[y] + noise + rng.normal(size=(300, 1)), y)
    assert not whitening.are_round(means[y // 4] + noise, y // 4)


def test_measurements_beside_sparse_columns_get_the_solver_that_suits_them():
    rng = np.random.default_rng(1)
    y = rng.integers(20, size=6000)
    numbers = rng.normal(size=(20, 10))[y] + rng.normal(size=(6000, 10))
    numbers += 6 * rng.normal(size=(6000, 2)) @ rng.normal(size=(2, 10))
    codes = [sp.eye_array(200, format="csr")[rng.integers(200, size=6000)] for _ in range(3)]
    X = sp.hstack([sp.csr_array(numbers / numbers.std(axis=0)), *codes], format="csr")
    ours, peer = (
        model.fit(X[:4800], y[:4800]).score(X[4800:], y[4800:])
        for model in (MirrorDescentClassifier(random_state=0), LogisticRegression())
    )
    assert ours > peer - 0.02
