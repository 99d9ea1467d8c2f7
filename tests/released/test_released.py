"""What earlier releases stored, and programs written against them, keep working."""

import json
import pickle
import runpy
from pathlib import Path

import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mdlib.report import cli, paths
from mdlib.report.build import notebook

HERE = Path(__file__).parent
PROGRAM = runpy.run_path(str(HERE / "program.py"))
continued = runpy.run_path(str(HERE / "write_runs.py"))["continued"]


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("runs-*/*.pickle")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_a_pickled_run_predicts_the_same_and_continues(path):
    case = pickle.loads(path.read_bytes())
    model, X = pickle.loads(case["model"]), case["X"]
    close = {"atol": 1e-5 * abs(case["scores"]).max(), "rtol": 0}
    assert_array_equal(model.predict(X), case["labels"])
    assert_allclose(model.decision_function(X)[:5], case["scores"], **close)
    assert model.get_params() and repr(model)
    model = continued(pickle.loads(pickle.dumps(model)), X, case["y"])
    assert_allclose(model.decision_function(X)[:5], case["later"], **close)


def test_a_program_of_the_first_release_gets_the_same_numbers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = json.loads((HERE / "program.json").read_text())
    found = PROGRAM["results"]()
    assert list(found) == list(expected)
    for name, values in expected.items():
        assert_allclose(found[name], values, rtol=1e-6, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("command", PROGRAM["COMMANDS"], ids=" ".join)
def test_every_flag_is_still_taken(command, monkeypatch):
    calls = []
    monkeypatch.setattr(cli, f"_{command[0]}", calls.append)
    assert cli.main(command) == 0 and len(calls) == 1


@pytest.mark.parametrize(("name", "parameters"), PROGRAM["PARAMETERS"].items())
def test_every_notebook_parameter_is_still_declared(name, parameters):
    declared = notebook.defaults(paths.ROOT / "book" / f"{name}.ipynb")
    assert {"profile", *parameters} <= set(declared)
