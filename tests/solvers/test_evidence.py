"""The evidence of a column is the quantity that its definition names."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from mdlib._solvers import columns, evidence

M = 60_000


def strength(X, y):
    return evidence.measure(X, np.arange(len(y)), y).strength


@pytest.mark.parametrize("k", [300, 20_000])
def test_of_an_indicator_it_is_the_log_of_the_odds_ratio_between_classmates(k):
    rng, y = np.random.default_rng(0), np.arange(M) % k
    chances = rng.beta([0.05, 0.5, 2], 2, size=(k, 3))
    p, both = chances.mean(axis=0), np.mean(chances**2, axis=0)
    expected = np.log(both / (p - both) * (1 - p) / p)
    assert_allclose(strength((rng.random((M, 3)) < chances[y]) * 1.0, y), expected, rtol=0.06)


def test_of_a_measurement_it_is_twice_the_mutual_information():
    rng, y = np.random.default_rng(0), np.arange(M) % 500
    means = rng.normal(size=(500, 3)) * [0.5, 1, 3]
    X = means[y] + rng.normal(size=(M, 3))
    assert_allclose(strength(X, y), np.log1p(means.var(axis=0)), rtol=0.05)


def test_a_random_category_has_next_to_none_even_where_most_classes_have_one_row():
    rng = np.random.default_rng(0)
    X, y = np.eye(10)[rng.integers(10, size=M)], rng.integers(M, size=M)
    assert strength(X, y).max() < 0.2


@pytest.mark.parametrize("k", [2, 5])
def test_among_few_classes_a_word_seen_once_has_no_more_than_one_that_decides(k):
    y = np.arange(2000) % k
    deciding = (y[:, None] == np.arange(100) % k) & (
        np.random.default_rng(0).random((2000, 100)) < 0.1
    )
    found = strength(np.c_[deciding, np.eye(2000)[:, :50]], y)
    assert_allclose(found[:100].mean(), np.log(k), rtol=0.1)
    assert found[100:].max() < found[:100].mean()


def test_neither_the_format_nor_the_units_nor_absent_rows_change_it():
    rng, y = np.random.default_rng(0), np.arange(600) % 20
    X = rng.random((600, 30)) * (rng.random((600, 30)) < rng.random((20, 30))[y] ** 4)
    expected = strength(X[:400], y[:400])
    for Z in (sp.csr_array(X), X * np.logspace(-6, 6, 30)):
        assert_allclose(evidence.measure(Z, np.arange(400), y).strength, expected)


def test_the_change_of_columns_is_undone_in_the_weights():
    rng, y = np.random.default_rng(0), np.arange(300) % 5
    X = np.c_[1e3 + rng.normal(y), np.eye(5)[y] * 40, rng.random((300, 50)) < 0.05]
    change = columns.estimate(X, np.arange(300), y, True)
    w, b = rng.normal(size=(56, 5)), rng.normal(size=5)
    expected = columns.apply(change, X) @ w + b
    w, b = columns.undo(change, w, b)
    assert change.shift.any()
    assert_allclose(X @ w + b, expected, atol=1e-8)
