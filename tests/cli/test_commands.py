"""``mdlib train`` and ``mdlib predict``, from a user's file to a file of labels."""

import csv
import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file

import mdlib
from mdlib import cli

TEAMS = {
    "Billing": "invoice refund charge",
    "007": "spy agent secret",
    "=SUM(A1)": "sheet cell sum",
}


def tickets(m, seed):
    rng = np.random.default_rng(seed)
    team = rng.choice(list(TEAMS), m)
    words = [[*rng.choice(TEAMS[t].split(), 2), f"w{rng.integers(99)}"] for t in team]
    return pd.DataFrame(
        {
            "Ticket ID": [f"{i:05}" for i in rng.choice(9999, m, replace=False)],
            "Subject": ["Help, my " + " ".join(w).title() for w in words],
            "Channel": rng.choice(["E-Mail", "Téléphone"], m),
            "Amount": rng.normal(2000, 500, m).round(2),
            "Opened": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, m), "D"),
            "team": team,
        }
    )


NEW = tickets(30, 1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    tickets(150, 0).to_csv(folder / "tickets.csv", index=False, date_format="%d/%m/%Y")
    assert cli.main(f"train {folder}/tickets.csv --label team --out {folder}/m.mdlib".split()) == 0
    return folder / "m.mdlib"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        code, said = cli.main([*map(str, words)]), capsys.readouterr()
        assert code == status, said.err
        return said.err if status else said.out

    return run


def written():
    with open("out.csv", encoding="utf-8", newline="") as file:
        return pd.DataFrame(csv.DictReader(file))


def test_train_says_what_it_read_and_how_well_it_did(run):
    tickets(150, 0).to_csv("t.csv", index=False)
    said = run("train", "t.csv", "--label", "team", "--out", "m")
    for words in ("free text (1 column): 'Subject'", "150 rows of 3 classes", "Wrote m"):
        assert words in said
    assert "Accuracy on 30 held-out rows: 100.0%" in said
    NEW.assign(team=NEW.team.where(NEW.index >= 15, "new team")).to_csv("test.csv", index=False)
    said = run("train", "t.csv", "--label", "team", "--test", "test.csv", "--out", "m")
    assert "Accuracy on 30 test rows: 50.0%" in said


def test_held_out_rows_are_not_trained_on(run):
    texts = [f"one word{i} only" for i in range(300)]
    labels = np.random.default_rng(0).integers(10, size=300)
    pd.DataFrame({"text": texts, "label": labels}).to_csv("t.csv", index=False)
    said = run("train", "t.csv", "--out", "m")
    assert float(said.split("held-out rows: ")[1].split("%")[0]) < 25
    assert mdlib.load("m").score(texts, labels) > 0.9


UNLABELLED = NEW.drop(columns="team")
SAVED = {
    "plain": lambda name: UNLABELLED.to_csv(name, index=False),
    "with its label": lambda name: NEW.to_csv(name, index=False),
    "in another order": lambda name: UNLABELLED.iloc[:, ::-1].assign(x=1).to_csv(name, index=False),
    "European": lambda name: UNLABELLED.to_csv(
        name, index=False, sep=";", decimal=",", date_format="%d.%m.%Y", encoding="cp1252"
    ),
    "American": lambda name: UNLABELLED.to_csv(name, index=False, date_format="%m/%d/%Y"),
    "UTF-16": lambda name: UNLABELLED.to_csv(name, index=False, sep="\t", encoding="utf-16"),
    "compressed": lambda name: UNLABELLED.to_csv(name, index=False, compression="gzip"),
    "no header": lambda name: UNLABELLED.to_csv(name, index=False, header=False),
    "Parquet": lambda name: UNLABELLED.to_parquet(name),
    "workbook": lambda name: UNLABELLED.to_excel(Path(name), index=False, engine="openpyxl"),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_predict_takes_the_rows_however_they_were_saved(run, model, save):
    save("new.xlsx")  # the content decides the format
    run("predict", model, "new.xlsx", "--out", "out.csv")
    out = written()
    assert list(out) == ["Ticket ID", "prediction", "probability"]
    assert out["Ticket ID"].tolist() == NEW["Ticket ID"].tolist()
    assert out.prediction.tolist() == NEW.team.replace("=SUM(A1)", "'=SUM(A1)").tolist()
    expected = mdlib.load(model).predict_proba(UNLABELLED).max(axis=1)
    assert_allclose(out.probability.astype(float), expected, atol=2e-6)


def test_chunks_change_nothing_and_every_row_gets_an_answer(run, model, monkeypatch):
    rows = UNLABELLED.astype(object).assign(**{"Ticket ID": "=cmd()"})
    rows.iloc[4], rows.iloc[7, 2] = None, "Pigeon"
    rows.to_csv("new.csv", index=False)
    said = run("predict", model, "new.csv", "--out", "out.csv", "--top", 5)
    assert "unseen in training" in said and "1 cell, in 'Channel'" in said
    whole = written()
    assert len(whole) == 30 and whole["Ticket ID"][0] == "'=cmd()"
    chances = whole[["probability", "probability_2", "probability_3"]].astype(float)
    assert_allclose(chances.sum(axis=1), 1, atol=1e-5)
    assert (whole.filter(like="prediction").nunique(axis=1) == 3).all()
    monkeypatch.setattr("mdlib.data._formats.table.BATCH_ROWS", 4)
    run("predict", model, "new.csv", "--out", "out.csv", "--top", 5)
    assert written().filter(regex="ID|prediction").equals(whole.filter(regex="ID|prediction"))
    assert_allclose(written().probability.astype(float), chances.probability, atol=2e-6)


def test_a_later_chunk_that_overturns_a_guess_is_an_error(run, model, monkeypatch):
    monkeypatch.setattr("mdlib.data._formats.table.BATCH_ROWS", 10)
    UNLABELLED.assign(Opened=["01/02/2024"] * 29 + ["01/25/2024"]).to_csv("new.csv", index=False)
    error = run("predict", model, "new.csv", "--out", "out.csv", status=1)
    assert "two orders of day and month" in error
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (UNLABELLED.drop(columns="Amount"), "lacks 1 column that the model needs: 'Amount'"),
        (UNLABELLED.assign(Amount=[1] * 29 + ["dear"]), "line 31, column 'Amount': 'dear' is not"),
        (UNLABELLED[:0], "no rows"),
    ],
)
def test_a_failure_is_one_line_and_keeps_the_earlier_output(run, model, rows, cause):
    rows.to_csv("new.csv", index=False)
    Path("out.csv").write_text("earlier")
    error = run("predict", model, "new.csv", "--out", "out.csv", status=1)
    assert cause in error and error.count("\n") == 1
    assert Path("out.csv").read_text() == "earlier" and len(list(Path().iterdir())) == 2


def test_neither_command_overwrites_an_input(run, model):
    NEW.to_csv("new.csv", index=False)
    assert "is an input" in run("predict", model, "new.csv", "--out", "new.csv", status=1)
    assert "is an input" in run("predict", model, "new.csv", "--out", model, status=1)
    assert "not an earlier model" in run("train", "new.csv", "--out", "new.csv", status=1)
    assert "not a model file" in run("predict", "new.csv", model, "--out", "out.csv", status=1)


@pytest.mark.parametrize(
    ("labels", "cause"), [(["a"] * 30, "two classes"), (np.arange(30) / 7, "not a measurement")]
)
def test_labels_that_are_no_classes_are_refused(run, labels, cause):
    UNLABELLED.assign(label=labels).to_csv("t.csv", index=False)
    assert cause in run("train", "t.csv", "--out", "m", status=1)


@pytest.mark.parametrize("kind", ["svm", "npz"])
def test_files_of_numbers(run, kind):
    y = np.arange(60) % 3
    X = np.eye(40)[y] + np.eye(40)[np.random.default_rng(0).integers(3, 40, 60)]
    dump_svmlight_file(X, y, "t.svm", zero_based=False)
    dump_svmlight_file(X[:5], 0 * y[:5], "new.svm", zero_based=False)
    np.savez("t.npz", X=X, y=y)
    np.savez("new.npz", X=X[:5])
    run("train", f"t.{kind}", "--out", "m")
    run("predict", "m", f"new.{kind}", "--out", "out.csv")
    assert written().prediction.tolist() == list("01201")


def test_fasttext_then_plain_lines(run):
    lines = "__label__" + NEW.team + " " + NEW.Subject
    Path("t.txt").write_text("\n".join(lines), "utf-8")
    Path("new.txt").write_text("help, my invoice refund\nhelp, my secret spy\n")
    run("train", "t.txt", "--out", "m")
    run("predict", "m", "new.txt", "--out", "out.csv")
    assert written().prediction.tolist() == ["Billing", "007"]


def test_a_classifier_that_was_saved_alone(run):
    X = pd.DataFrame({"a": [0.0, 1] * 5, "b": [1.0, 0] * 5})
    mdlib.MirrorDescentClassifier().fit(X, ["u", "v"] * 5).save("m")
    Path("new.csv").write_text("b,a\n0,1\n1,0\n")
    assert "no probability" in run("predict", "m", "new.csv", "--out", "out.csv")
    assert written().to_dict("list") == {"prediction": ["v", "u"]}


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_names_that_the_console_cannot_encode_are_escaped(tmp_path, monkeypatch, encoding):
    monkeypatch.chdir(tmp_path)
    table = tickets(150, 0).rename(columns={"Subject": "Тема"})
    table.to_csv("tickets.csv", index=False)
    for command, escaped in {
        "train tickets.csv --label team --out м.mdlib": rb"\u0422\u0435\u043c\u0430",
        "predict м.mdlib tickets.csv --out я.csv": rb"Wrote \u044f.csv",
    }.items():
        console = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", console)
            assert cli.main(command.split()) == 0
        assert escaped in console.buffer.getvalue()
    assert pd.read_csv("я.csv").shape[0] == len(table)
