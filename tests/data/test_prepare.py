"""A preparation gives raw rows the features that it gives the same rows of `read_data`."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mdlib import MirrorDescentClassifier, read_data
from mdlib.data import prepare
from mdlib.data.files import Data

TABLE = """\
ID,Town ,price,share,opened,code,paid,note,label
17,Zürich,"$1,200.50",12%,25/03/2024,007,TRUE,The Printer is JAMMED again..,a
4,OSLO.,30,7%,01/02/2024,2.50,false,No  paper in the tray,b
9, oslo,n/a,,02/01/2024,x1,true,,a
11,None,(4.25),100%,,007,FALSE,印表機卡紙了 it says,b
"""


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "rows.csv").write_text(content, "utf-8")
        data = read_data(tmp_path / "rows.csv", **options)
        step = data.preparation().fit(data.X_train)
        return data, step, step.transform(data.X_train)

    return read


def csv(content=TABLE, **options):
    return pd.read_csv(io.StringIO(content), **options)


FRAMES = {
    "as pandas reads it": csv,
    "as text": lambda: csv(dtype=str, keep_default_na=False),
    "with nullable types": lambda: csv(dtype_backend="numpy_nullable"),
    "with categories": lambda: csv().astype("category"),
    "with dates": lambda: csv(parse_dates=["opened"], dayfirst=True),
    "without label and identifier": lambda: csv().drop(columns=["ID", "label"]),
    "in another order": lambda: csv().iloc[:, ::-1].assign(extra=1),
    "with other names": lambda: csv().rename(columns=str.upper),
    "with an index": lambda: csv(index_col="ID"),
    "as an array": lambda: csv().drop(columns="label").to_numpy(),
}


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_raw_rows_get_the_same_features(read, make):
    _, step, expected = read(TABLE)
    assert_array_equal(step.transform(make()), expected)
    assert_array_equal(clone(step).fit_transform(make()), expected)


def test_a_row_alone_is_read_as_among_the_others(read):
    # Alone, 01/02/2024 is ambiguous, and pandas takes the codes 007 and 2.50 for numbers.
    _, step, expected = read(TABLE)
    header, *lines = TABLE.splitlines()
    for line, row in zip(lines, expected, strict=True):
        assert_array_equal(step.transform(csv(f"{header}\n{line}")), [row])


def test_a_doubtful_number_follows_the_training_file(read):
    _, step, expected = read("a;label\n1,5;u\n1,234;v\n")
    assert_array_equal(step.transform(pd.DataFrame({"a": ["1,234"]})), expected[1:])
    assert_array_equal(step.transform(pd.DataFrame({"a": ["1,5", 1.234]})), expected)


def test_columns_without_names_and_with_one_name_twice(read):
    body = "u,1.5,Red\nv,2.5,Blue\nu,4,Red\n"
    _, step, expected = read(body, label="1")
    whole = csv(body, header=None)
    for frame in (
        whole,
        whole.drop(columns=0),
        csv(body.replace("u,", "").replace("v,", ""), header=None),
    ):
        assert_array_equal(step.transform(frame), expected)
    for header in ("label,a,a\n", "label,,b\n"):
        _, step, expected = read(header + body)
        assert_array_equal(step.transform(csv(header + body)), expected)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda f: f.drop(columns="share"), "lacks 1 column that the model needs: 'share'"),
        (lambda f: f.assign(price=["1", "2", "dear", "4"]), "row 2, column 'price': 'dear' is not"),
        (lambda f: f.assign(price=np.inf), "row 0, column 'price': inf is not finite"),
        (lambda f: f.assign(opened="soon"), "row 0, column 'opened': 'soon' is not a date"),
        (lambda f: pd.concat([f, f["price"]], axis=1), "more than one column named 'price'"),
        (lambda f: f.to_numpy()[:, :3], "lacks 7 columns"),
    ],
)
def test_bad_rows_name_the_cause(read, change, cause):
    with pytest.raises(ValueError, match=cause):
        read(TABLE)[1].transform(change(csv()))


def test_capitalised_categories_score_as_in_the_report(read):
    content = "Colour,label\n" + "Red,a\nGreen,b\nBlue,c\n" * 10
    data = read(content)[0]
    model = make_pipeline(data.preparation(), MirrorDescentClassifier(random_state=0))
    assert cross_val_score(model, csv(content), data.y_train).min() == 1
    model = pickle.loads(pickle.dumps(model.fit(data.X_train, data.y_train)))
    assert model.score(csv(content), data.y_train) == model.score(data.X_train, data.y_train) == 1
    assert model.predict(["BLUE", "red"]).tolist() == ["c", "a"]


def test_text_is_sublinear_tf_idf(read):
    texts = ["the cat sat on the mat", "the dog ran off", "a cat ran and ran"]
    found = read("note,label\n" + "".join(f"{text},a\n" for text in texts))[2]
    words = TfidfVectorizer(sublinear_tf=True, token_pattern=r"\w+")
    assert_allclose(found, words.fit_transform(texts).toarray(), rtol=1e-6)


def test_the_rarest_categories_share_an_indicator(read, monkeypatch):
    monkeypatch.setattr(prepare, "MAX_CATEGORIES", 3)
    found = read("a,label\n" + "".join(f"{a},u\n" for a in "zzyyxw"))[2]
    assert found.argmax(axis=1).tolist() == [1, 1, 0, 0, 2, 2] and found.shape == (6, 3)


@pytest.mark.parametrize("density", [0.02, 0.5, None])
def test_a_matrix_is_scaled_as_scikit_learn_does_and_left_unchanged(density):
    X = sparse.random(200, 30, density or 1, format="csr", random_state=0)
    given = X.copy() if density else X.toarray()
    found = Data(given, np.zeros(200), None, None, ()).preparation().fit_transform(given)
    assert sparse.issparse(found) == (density == 0.02) and found.dtype == np.float32
    expected = StandardScaler(with_mean=density != 0.02).fit_transform(X.toarray())
    assert_allclose(sparse.csr_matrix(found).toarray(), expected, atol=1e-5)
    assert_array_equal(sparse.csr_matrix(given).toarray(), X.toarray())
