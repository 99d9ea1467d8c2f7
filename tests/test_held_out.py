"""Calibrated probabilities, early stopping, and classes that come later."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.datasets import load_digits

import mdlib
from mdlib import MirrorDescentClassifier
from mdlib._held_out import calibration, probabilities, rehearsal, splits
from mdlib._solvers import auto
from mdlib._solvers.interface import Task

X, Y = load_digits(return_X_y=True)
X, Y = (a[np.random.default_rng(0).permutation(len(Y))] for a in (X, Y))
TRAIN, TEST = slice(1300), slice(1300, None)


def model(**options):
    return MirrorDescentClassifier(random_state=0, **options)


def gaussians(k, m, d=12, seed=0):
    """Rows, labels and the true probability of every class."""
    means, rng = np.random.default_rng(1).normal(size=(k, d)) / 2, np.random.default_rng(seed)
    y = rng.integers(k, size=m)
    X = means[y] + rng.normal(size=(m, d))
    return X, y, softmax(X @ means.T - (means**2).sum(axis=1) / 2, axis=1)


def texts(k, m, seed=0, d=20_000):
    """Rows of six words, of which each is the class's own with probability 0.4."""
    own, rng = np.random.default_rng(1).integers(d, size=(k, 8)), np.random.default_rng(seed)
    y = rng.integers(k, size=m)
    words = own[y[:, None], rng.integers(8, size=(m, 6))]
    words = np.where(rng.random((m, 6)) < 0.4, words, rng.integers(d, size=(m, 6)))
    return sp.csr_array((np.ones(6 * m), words.ravel(), 6 * np.arange(m + 1)), (m, d)), y


def calibration_error(chance, right):
    parts = np.array_split(np.argsort(chance), 10)
    return sum(abs((chance[part] - right[part]).sum()) for part in parts) / len(chance)


@pytest.mark.parametrize("k", [2, 5, 40])
def test_probabilities_are_near_the_true_ones(k):
    X, y, _ = gaussians(k, 6000)
    X_new, _, truth = gaussians(k, 2000, seed=2)
    found = model(probability=True).fit(X, y).predict_proba(X_new)
    distance = np.abs(found - truth).sum(axis=1).mean() / 2
    assert distance < (0.06 if k < 10 else 0.15)


def test_calibration_at_thousands_of_rare_classes():
    (X, y), (X_new, y_new) = texts(3000, 9000), texts(3000, 6000, seed=2)
    errors = []
    for seed in range(3):  # the rows that a seed holds out move the error by about 0.005
        fitted = MirrorDescentClassifier(probability=True, random_state=seed).fit(X, y)
        right = fitted.predict(X_new) == y_new
        assert 0.3 < right.mean() < 0.8
        errors.append(calibration_error(fitted.predict_proba(X_new).max(axis=1), right))
    assert np.mean(errors) < 0.04


def test_probabilities_leave_the_weights_alone_and_are_there_only_if_asked_for():
    plain, calibrated = model().fit(X, Y), model(probability=True).fit(X, Y)
    assert_array_equal(plain.coef_, calibrated.coef_)
    assert not hasattr(plain, "predict_proba")
    assert_allclose(np.exp(calibrated.predict_log_proba(X)), calibrated.predict_proba(X))


@given(st.integers(2, 30), st.integers(0, 1000), st.floats(0.01, 100))
def test_any_calibration_gives_a_distribution_in_the_order_of_the_scores(k, seed, sharpness):
    rng = np.random.default_rng(seed)
    scores, slopes = rng.normal(size=(20, k)), rng.uniform(0.01, 3, len(probabilities.KNOTS) - 1)
    numbers = np.r_[sharpness, 3 * rng.normal(size=2), slopes, rng.exponential()]
    found = probabilities.of_all(scores, np.eye(k), np.zeros(k), numbers)
    ranked = np.take_along_axis(found, np.argsort(-scores, axis=1), axis=1)
    assert_allclose(found.sum(axis=1), 1)
    assert (found > 0).all() and (np.diff(ranked) <= 0).all()
    assert_array_equal(found.argmax(axis=1), scores.argmax(axis=1))
    best = probabilities.of_best(scores, np.eye(k), np.zeros(k), numbers, 2)[1]
    assert_allclose(best, ranked[:, :2])


def test_without_a_correction_they_are_a_softmax():
    scores = np.random.default_rng(0).normal(size=(50, 7))
    found = probabilities.of_all(scores, np.eye(7), np.zeros(7), np.r_[2, calibration.UNCHANGED])
    assert_allclose(found, softmax(2 * scores, axis=1), atol=1e-5)


def test_one_row_a_class_cannot_be_calibrated():
    with pytest.warns(UserWarning, match="not calibrated"):
        model(probability=True).fit(np.eye(4), range(4))


@given(st.integers(0, 1000), st.sampled_from([np.array, sp.csr_array]))
def test_no_hold_out_parts_copies_or_takes_a_description_or_a_last_row(seed, kind):
    rng = np.random.RandomState(seed)
    X, y = rng.randint(-1, 2, (40, 3)).astype(float), rng.randint(8, size=40)
    hold_out = splits.HoldOut(Task(kind(X), y, np.ones(40), np.arange(40), True, None, 3), rng)
    assert len(hold_out.new) == len(np.unique(X[:37], axis=0)) == 37 - len(hold_out.repeats)
    held = hold_out.spare()
    kept = hold_out.without(held).kept
    assert set(y[kept]) == set(y) and kept[-3:].tolist() == [37, 38, 39]
    assert not {*map(tuple, X[held])} & {*map(tuple, X[kept[:-3]])}


@pytest.mark.parametrize("times", [1, 2], ids=["as it is", "a file that was joined to itself"])
def test_only_the_rarest_rows_stand_for_new_ones(times):
    values = np.tile(np.r_[np.arange(10), 7, 8, 8, 9, 9, 9], times)
    task = Task(
        values[:, None] + 1.0, values % 2, np.ones(len(values)), np.arange(len(values)), True, None
    )
    hold_out = splits.HoldOut(task, np.random.RandomState(0))
    assert sorted(values[hold_out.rare(hold_out.new)]) == list(range(7))


def test_copies_do_not_hide_wrong_labels_from_the_rehearsal():
    (X, y), (X_new, y_new) = texts(40, 2000), texts(40, 2000, seed=2)
    rng, thrice = np.random.default_rng(0), np.tile(np.arange(2000), 3)
    y = np.where(rng.random(2000) < 0.4, rng.integers(40, size=2000), y)
    once, copied = model().fit(X, y), model().fit(X[thrice], y[thrice])
    to_the_end = model(epochs=20).fit(X[thrice], y[thrice]).score(X_new, y_new)
    assert to_the_end + 0.02 < copied.score(X_new, y_new) > once.score(X_new, y_new) - 0.02


@pytest.mark.parametrize(
    ("leads", "folds", "passes"), [([12, -12], 2, 3), ([12] * 5, 3, 1), ([40], 1, 1), ([0], 1, 3)]
)
def test_a_narrow_lead_has_to_last_through_more_folds(monkeypatch, leads, folds, passes):
    tried = set()

    def run(trials, options, fold):
        """One pass and the whole run disagree on 100 rows, and one pass is right on `lead` more."""
        tried.add(fold)
        place, split = np.arange(len(trials.folds[fold][1])), 50 + leads[fold] // 2
        for made, is_right in {1: place < split, None: (place >= split) & (place < 100)}.items():
            point = rehearsal.Choice(options.solver, options.ceiling, made)
            trials.scores[point] = np.r_[trials.scores.get(point, []), is_right]
        return 0.0

    monkeypatch.setattr(rehearsal._Trials, "run", run)
    monkeypatch.setattr(auto, "SPARSE_STEPS", 0)
    assert model().fit(*texts(100, 8000)).n_iter_ == passes
    assert len(tried) == folds


def test_probabilities_hold_for_new_and_for_repeated_rows(tmp_path):
    (X, y), (X_new, y_new) = texts(1000, 3000), texts(1000, 3000, seed=2)
    rows = np.r_[np.arange(3000), np.random.default_rng(0).integers(1500, size=6000)]
    model(probability=True).fit(X[rows], y[rows]).save(tmp_path / "model")
    fitted = mdlib.load(tmp_path / "model")
    assert fitted.score(X_new, y_new) < 0.7 < 0.95 < fitted.score(X, y)
    for given_rows, labels in ((X_new, y_new), (X[:1500], y[:1500])):
        chances = fitted.predict_proba(given_rows).max(axis=1)
        assert calibration_error(chances, fitted.predict(given_rows) == labels) < 0.05
        assert_allclose(fitted._top_with_probability(given_rows, 1)[1][:, 0], chances, 1e-5)


def test_early_stopping_learns_the_repeated_rows_that_it_held_out():
    codes = np.arange(600) % 60
    X, y = np.eye(60)[codes], codes % 3
    assert model(early_stopping=True).fit(X, y).score(X, y) == 1


def test_descriptions_are_learned_and_stay_out_of_the_calibration():
    (X, y), (X_new, y_new) = texts(200, 2000), texts(200, 2000, seed=2)
    own = np.random.default_rng(1).integers(20_000, size=(200, 8))
    D = sp.csr_array((np.ones(1600), own.ravel(), 8 * np.arange(201)), (200, 20_000))
    has_rows = y >= 20
    fitted = model(probability=True).fit(X[has_rows], y[has_rows], descriptions=(D, range(200)))
    assert len(fitted.classes_) == 200 and len(fitted._held) == has_rows.sum()
    assert fitted.score(X_new[y_new < 20], y_new[y_new < 20]) > 0.7
    with pytest.raises(ValueError, match="both be text"):
        model().fit(X, y, descriptions=(D[:1], ["one"]))


def test_a_stream_is_calibrated_on_rows_before_it_learns_them():
    (X, y, _), (X_new, y_new, _) = gaussians(10, 8000), gaussians(10, 8000, seed=2)
    stream = model(probability=True)
    for part in np.split(np.arange(8000), 16):
        stream.partial_fit(X[part], y[part], classes=range(10))
    found = stream.predict_proba(X_new)
    assert calibration_error(found.max(axis=1), found.argmax(axis=1) == y_new) < 0.04


@pytest.mark.parametrize("options", [{}, {"potential": "adaptive"}, {"domain": "product"}], ids=str)
def test_early_stopping_follows_scikit_learns_rule(options):
    stopped = model(early_stopping=True, epochs=500, n_iter_no_change=3, **options)
    scores = stopped.fit(X[TRAIN], Y[TRAIN]).validation_scores_
    assert len(scores) == stopped.n_iter_ < 100
    gains = [score > max(scores[:i], default=0) + 1e-4 for i, score in enumerate(scores)]
    assert "".join("01"[gain] for gain in gains).find("000") == len(scores) - 3
    assert stopped.best_validation_score_ == max(scores)
    assert stopped.score(X[TEST], Y[TEST]) > 0.85


def test_early_stopping_keeps_the_best_pass():
    options = {"early_stopping": True, "tol": None, "step": 0.01, "average": None}
    long = model(epochs=30, **options).fit(X, Y)
    best = 30 - np.argmax(long.validation_scores_[::-1])
    assert long.n_iter_ == 30 > best
    assert_array_equal(long.coef_, model(epochs=best, **options).fit(X, Y).coef_)


def test_early_stopping_needs_a_row_to_spare():
    with pytest.raises(ValueError, match="no row to hold out"):
        model(early_stopping=True).fit(np.eye(4), range(4))


@pytest.mark.parametrize("begin", ["fit", "partial_fit"])
@pytest.mark.parametrize("options", [{}, {"margin": 1.0}, {"probability": True}], ids=str)
def test_later_classes_are_learned(begin, options):
    new, grown = np.isin(Y, [0, 4]), model(**options)
    first = X[TRAIN][~new[TRAIN]], Y[TRAIN][~new[TRAIN]]
    grown.fit(*first) if begin == "fit" else grown.partial_fit(*first, classes=first[1])
    grown = pickle.loads(pickle.dumps(grown))
    for _ in range(3):
        grown.partial_fit(X[TRAIN], Y[TRAIN], classes=range(10))
    right = grown.predict(X[TEST]) == Y[TEST]
    assert grown.classes_.tolist() == list(range(10))
    assert min(right[new[TEST]].mean(), right[~new[TEST]].mean()) > 0.85


def test_later_classes_with_sparse_weights():
    (X, y), (X_new, y_new) = texts(300, 6000), texts(300, 3000, seed=2)
    grown = model().fit(X[y % 10 > 0], y[y % 10 > 0]).partial_fit(X, y, classes=range(300))
    right, whole = (m.predict(X_new) == y_new for m in (grown, model().fit(X, y)))
    assert "coef_" not in vars(grown)  # no dense weights were made
    for rows in (y_new % 10 == 0, y_new % 10 > 0):
        assert right[rows].mean() > whole[rows].mean() - 0.05


def test_a_class_cannot_be_taken_away():
    with pytest.raises(ValueError, match=r"lacks \[9\]"):
        model().fit(X, Y).partial_fit(X[Y < 9], Y[Y < 9], classes=[*range(9), 10, 11])
