"""What earlier releases stored, and programs written against them, keep working."""

import json
import math
import pickle
import re
import runpy
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import mdlib
from mdlab import paths, records, run, store
from mdlab.build import notebook, outcomes
from mdlib import cli

HERE = Path(__file__).parent
PROGRAM = runpy.run_path(str(HERE / "program.py"))
WRITER = runpy.run_path(str(HERE / "write_runs.py"))


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("runs-*/*.pickle")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_a_pickled_run_predicts_the_same_and_continues(path):
    if path == HERE / "runs-1/pipeline.pickle" and pd.__version__.startswith("2."):
        pytest.xfail("the fixture holds a table of pandas 3, which pandas 2 cannot unpickle")
    case = pickle.loads(path.read_bytes())
    model, X = pickle.loads(case["model"]), WRITER["rows"](case["X"])
    close = {"atol": 1e-5 * abs(case["scores"]).max(), "rtol": 0}
    assert_array_equal(model.predict(X), case["labels"])
    assert_allclose(model.decision_function(X)[:5], case["scores"], **close)
    assert model.get_params() and repr(model)
    if "probabilities" in case:
        assert_allclose(model.predict_proba(X), case["probabilities"], atol=1e-5)
    expected = case["later"]
    if path == HERE / "runs-2/stream-early.pickle":  # it begins afresh, as a stream does today
        early, labels, _ = model._run["early"]
        both = np.r_[early.toarray(), X], np.r_[labels, case["y"]]
        fresh = mdlib.MirrorDescentClassifier().partial_fit(*both, classes=model.classes_)
        expected = fresh.decision_function(X)[:5]
        assert_array_equal(expected.argmax(axis=1), case["later"].argmax(axis=1))
    model = WRITER["continued"](pickle.loads(pickle.dumps(model)), X, case["y"])
    assert_allclose(model.decision_function(X)[:5], expected, **close)
    if "probabilities" in case:  # a further chunk calibrates afresh, with one more number
        assert_allclose(model.predict_proba(X), case["later probabilities"], atol=0.01)


@pytest.mark.parametrize("path", sorted(HERE.glob("runs-12b7b0e/*.pickle")), ids=lambda p: p.stem)
def test_a_pickled_run_keeps_every_argument_and_fitted_attribute(path):
    case = pickle.loads(path.read_bytes())
    model = pickle.loads(case["model"])
    classifier = model[-1] if hasattr(model, "steps") else model
    assert classifier.get_params() == case["parameters"] | {"rules": None}
    assert_equal({name: getattr(classifier, name) for name in case["fitted"]}, case["fitted"])
    assert classifier.class_steps_.shape == classifier.classes_.shape


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("models-*/*.mdlib")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_a_model_file_is_saved_again_with_all_that_it_held(path, tmp_path):
    def content(path):
        with zipfile.ZipFile(path) as archive:
            entries = {name: archive.read(name) for name in archive.namelist()}
        about = json.loads(entries.pop("mdlib-model.json"))
        return entries, about["classifier"], about.get("preparation"), about.get("names")

    mdlib.save(mdlib.load(path), tmp_path / "again.mdlib")
    assert content(tmp_path / "again.mdlib") == content(path)


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("models-*/*.mdlib")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_a_model_file_predicts_the_same(path, tmp_path):
    (rows,) = path.parent.glob(f"{path.stem}-rows.*")
    mdlib.save(mdlib.load(path), again := tmp_path / "again.mdlib")
    expected = pd.read_csv(path.with_name(f"{path.stem}-predictions.csv"))
    for model in (path, again):
        out = tmp_path / "out.csv"
        assert cli.main(["predict", str(model), str(rows), "--top", "2", "--out", str(out)]) == 0
        pd.testing.assert_frame_equal(pd.read_csv(out), expected, atol=1e-4)


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("records-*/*.csv")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_a_record_opens_whole(path):
    written, read = pd.read_csv(path), store.read(path)
    assert len(written) and list(read)[: written.shape[1]] == list(written)
    numbers = written.select_dtypes("number")
    pd.testing.assert_frame_equal(read[list(numbers)], numbers)


@pytest.mark.parametrize("folder", ["records-1", "records-12b7b0e", "records-3"])
def test_an_earlier_record_still_checks_the_same_jobs(load_chapter, folder, tmp_path, monkeypatch):
    audit = load_chapter("setups", until="audit").audit
    shutil.copytree(HERE / folder, tmp_path / "data" / "results")
    monkeypatch.setattr(paths, "ROOT", tmp_path)
    monkeypatch.setattr(run, "current", run.Run(scratch=str(tmp_path)))
    job = {"setting": "setting 1", "k": 16, "n": 2000, "margin": 1.0, "seed": 0}
    records.measure("sharp-audit", audit, [job], tolerance={"cost": (0.01, 0)}, timed=True)
    (outcome,) = outcomes.collect(tmp_path)
    assert (outcome.agreed, outcome.differences) == (1, [])


EDITED = HERE / "copies-12b7b0e" / "guarantees.ipynb"


def test_a_readers_edited_copy_is_kept_whole(tmp_path, capsys):
    shutil.copy(EDITED, tmp_path)
    assert cli.main(["notebooks", str(tmp_path)]) == 0
    assert (tmp_path / EDITED.name).read_bytes() == EDITED.read_bytes()
    assert "Kept your guarantees.ipynb" in capsys.readouterr().out


@pytest.mark.slow
def test_the_upgrade_step_of_the_changelog_makes_an_edited_copy_run(tmp_path):
    steps = re.search(r"```python\n(.*?)```", (paths.ROOT / "CHANGELOG.md").read_text(), re.S)[1]
    (tmp_path / "upgrade.py").write_text(steps)
    shutil.copy(EDITED, tmp_path)
    subprocess.run([sys.executable, "upgrade.py", EDITED.name], cwd=tmp_path, check=True)
    done = notebook.execute(tmp_path / "guarantees-upgraded.ipynb", None, cwd=tmp_path)
    assert "my median: 0." in nbformat.writes(done)
    assert (tmp_path / EDITED.name).read_bytes() == EDITED.read_bytes()


def test_a_program_of_the_first_release_gets_the_same_numbers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = json.loads((HERE / "program.json").read_text())
    found = PROGRAM["results"]()
    assert list(found) == list(expected)
    # As the changelog says, a category's indicator is now spread over its terms.
    size, *colour = found["files"]
    found["files"] = [size, 0, math.hypot(*colour)]
    for name, values in expected.items():
        assert_allclose(found[name], values, rtol=1e-6, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("command", PROGRAM["COMMANDS"], ids=" ".join)
def test_every_flag_is_still_taken(command, capsys):
    # The unknown flag stops the command before it runs, and must be all that it objects to.
    with pytest.raises(SystemExit):
        cli.main([*command, "--unknown"])
    assert capsys.readouterr().err.endswith("unrecognized arguments: --unknown\n")


@pytest.mark.parametrize(("name", "parameters"), PROGRAM["PARAMETERS"].items())
def test_every_notebook_parameter_is_declared_or_has_an_upgrade_step(name, parameters):
    declared = notebook.defaults(paths.ROOT / "book" / f"{name}.ipynb")
    changelog = (paths.ROOT / "CHANGELOG.md").read_text()
    assert "profile" in declared
    assert all(f"`{gone}`" in changelog for gone in set(parameters) - set(declared))
