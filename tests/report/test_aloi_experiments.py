from collections import Counter

import numpy as np
import pandas as pd
import pytest
from bokeh.models import CheckboxGroup
from sklearn.datasets import load_digits
from sklearn.preprocessing import normalize

from mdlib.loss import hinge
from mdlib.report.experiments import aloi as experiments
from mdlib.report.experiments import aloi_bounds
from mdlib.report.experiments.aloi_data import split, subset
from mdlib.report.figures import aloi as figures
from mdlib.report.lab.records import RESULTS
from mdlib.setups import SETTINGS


def record(name):
    return pd.read_csv(RESULTS / f"aloi-{name}.csv")


def examples(X, y):
    return Counter(zip(map(bytes, X), y.tolist(), strict=True))


@pytest.fixture
def digits(monkeypatch):
    """Run the experiments on the digits, in three disjoint parts."""
    X, y = load_digits(return_X_y=True)
    X = normalize(X)
    parts = {
        "validation": (X[:900], y[:900], X[900:1200], y[900:1200]),
        "test": (X[:1200], y[:1200], X[1200:], y[1200:]),
    }
    for module in (experiments, aloi_bounds):
        monkeypatch.setattr(module, "split", lambda part, unit_rows: parts[part])
    monkeypatch.setattr(experiments, "_unseen", lambda: np.arange(len(y) - 1200) % 2 == 0)
    return parts


def test_validation_is_a_stratified_tenth_of_the_training_file(aloi):
    X, y, X_eval, y_eval = split("validation", False)
    assert examples(X, y) + examples(X_eval, y_eval) == examples(aloi[0], aloi[1] - 1)
    assert np.abs(np.bincount(y_eval) - np.bincount(aloi[1] - 1) / 10).max() < 1


def test_unit_rows_are_the_published_rows_rescaled(aloi):
    X, _, X_test, y_test = split("test", True)
    assert X.dtype == np.float32 and not X.flags.writeable
    assert np.allclose(X_test * np.linalg.norm(aloi[2], axis=1)[:, None], aloi[2])
    assert np.array_equal(y_test + 1, aloi[3])


def test_subsets_are_nested_and_keep_rows_with_their_labels():
    y = np.arange(200) % 20
    X = np.c_[y, np.arange(200)]
    small, large = (subset((X, y, X, y), k, 3, rows) for k, rows in [(4, 2), (9, 5)])
    assert np.bincount(small[1]).tolist() == [2] * 4 and len(small[3]) == 40
    assert set(small[0][:, 1]) < set(large[0][:, 1])
    kept = np.unique(large[0][:, 0])
    assert np.array_equal(kept[large[1]], large[0][:, 0])
    assert np.array_equal(kept[large[3]], large[2][:, 0])
    assert not np.array_equal(subset((X, y, X, y), 4, 4, 2)[0], small[0])


def test_impossible_parts_are_refused():
    data = (np.eye(3), np.arange(3)) * 2
    with pytest.raises(ValueError, match="between 2 and 3"):
        subset(data, 4, 0)
    with pytest.raises(ValueError, match="per_class"):
        subset(data, 2, 0, 0)
    with pytest.raises(ValueError, match="'validation' or 'test'"):
        split("train", True)


def test_repeated_rows_must_match_in_every_feature():
    found = experiments.repeated(np.eye(3)[:2], np.array([[0.0, 1, 0], [0, 1, 1], [0, 0, 1]]))
    assert found.tolist() == [True, False, False]


def test_tuned_constants_are_the_recorded_optima_and_inside_their_grids():
    assert experiments.choose(record("tuning")) == experiments.TUNED
    for method, constants in experiments.TUNED.items():
        for value, tried in zip(constants, experiments.GRIDS[method], strict=True):
            assert min(tried) < value < max(tried)


def test_tuning_never_reads_the_test_rows(digits):
    del digits["test"]
    assert experiments.tune_setup("setting 1", 0.1, 1)["error"] < 0.15
    assert experiments.tune_baseline("linear regression", "unit", 1)["error"] < 0.15


def test_a_learning_curve_ends_where_one_uninterrupted_run_does(digits):
    X, y, X_test, y_test = digits["test"]
    rng = np.random.default_rng(5)
    order = np.concatenate([rng.permutation(len(y)) for _ in range(3)])
    whole = experiments.classifier("setting 3", 10, len(order), epochs=1, shuffle=False)
    whole.fit(X[order], y[order])
    curve = experiments.run_setup("setting 3", "poster", 3, 5)
    assert [point["passes"] for point in curve][-3:] == [1, 2, 3]
    assert curve[-1]["error"] == experiments.error(whole, X_test, y_test) < curve[0]["error"]


@pytest.mark.parametrize("method", SETTINGS)
def test_the_bracket_holds_the_excess_over_an_independent_solver(digits, method):
    import cvxpy as cp

    k, domain = 3, SETTINGS[method][1]
    X, y, _, _ = subset(digits["test"], k, 0)
    w, own = cp.Variable((k, X.shape[1])), np.eye(k)[y]
    losses = cp.max(X @ w.T + 1 - own, axis=1) - cp.sum(cp.multiply(own, X @ w.T), axis=1)
    norms = cp.norm(w, axis=1)
    size = cp.max(norms) if domain == "product" else cp.sum(norms)
    cp.Problem(cp.Minimize(cp.mean(losses)), [size <= 1]).solve()

    run = {"method": method, "k": k, "draw": 0, "n": 2000, "seed": 0}
    job = {"domain": domain, "k": k, "draw": 0, "passes": 300}
    (row,) = aloi_bounds.bracket(
        pd.DataFrame([run | aloi_bounds.descend(**run)]),
        pd.DataFrame([job | aloi_bounds.certify(**job)]),
    ).itertuples()
    excess = row.risk - hinge(w.value, X, y).mean()
    assert 0 < row.at_least <= excess <= row.at_most < row.sharp


def test_a_run_without_a_certificate_is_refused():
    with pytest.raises(ValueError, match="no certificate"):
        aloi_bounds.bracket(record("excess"), record("certificates").query("k != 100"))


@pytest.mark.parametrize("method", ["setting 2", "Gaussian naive Bayes"])
def test_generalize_chooses_its_constant_without_the_test_labels(digits, method):
    honest = aloi_bounds.generalize(method, 10, 5, 0)
    *rest, y_test = digits["test"]
    digits["test"] = (*rest, (y_test + 1) % 10)
    shifted = aloi_bounds.generalize(method, 10, 5, 0)
    assert honest["examples"] == 5 and honest["constant"] == shifted["constant"]
    assert honest["test_error"] < 0.4 and shifted["test_error"] > 0.9


def test_the_table_gives_a_student_interval_over_seeds():
    default = record("default").head(3).assign(error=[0.01, 0.02, 0.03])
    table = figures.table(figures.summarize(record("setups"), record("baselines"), default))
    errors = table.set_index("method")["test error, %"]
    assert errors["default"] == "2.0 ± 2.5"  # 4.303 / sqrt(3)
    assert "±" not in errors["linear regression"] and len(table) == 12


def test_each_checkbox_belongs_to_the_curve_that_it_names():
    summary = figures.summarize(record("setups"), record("baselines"), record("default"))
    boxes = figures.switchable_curves(summary).select_one({"type": CheckboxGroup})
    lines = boxes.js_property_callbacks["change:active"][0].args["lines"]
    assert [line.name for line in lines] == boxes.labels
    assert [i for i, line in enumerate(lines) if line.visible] == boxes.active
