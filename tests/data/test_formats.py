"""The formats beside CSV and LIBSVM, and the doubts that a user's word settles."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

BIRDS = pd.DataFrame(
    {
        "wing": [7.5, 21.0, 8.25, None, 19.5, 7.0],
        "habitat": ["Hedge", "coast", "hedge", "Coast", "coast", "garden"],
        "seen": pd.to_datetime([f"2023-05-{day}" for day in range(13, 19)]),
        "class": ["wren", "tern", "wren", "tern", "tern", "wren"],
    }
)
ARFF = """% Birds
@RELATION 'six birds'
@attribute wing REAL
@attribute 'habitat' {Hedge,hedge,coast,Coast,garden}
@attribute seen date "yyyy-MM-dd"
@attribute class {wren,tern}

@DATA
""" + BIRDS.to_csv(index=False, header=False, na_rep="?")


def saved(write, **options):
    buffer = io.BytesIO()
    write(buffer, **options)
    return buffer.getvalue()


def npz(**arrays):
    return saved(np.savez, **arrays)


def notes(data):
    return " ".join(data.notes)


@pytest.mark.parametrize(
    "content",
    [
        ARFF,
        saved(BIRDS.to_parquet),
        saved(BIRDS.set_axis([9, 4, 70, 2, 11, 5]).to_parquet),
        saved(BIRDS.astype({"class": "category"}).to_parquet, compression="zstd"),
        saved(BIRDS.to_excel, index=False),
        saved(BIRDS.to_excel, startrow=2, startcol=1, index=False),
        saved(BIRDS.to_excel),
    ],
    ids=["arff", "parquet", "its index", "categories", "xlsx", "with margins", "with an index"],
)
def test_the_same_table_as_from_csv(read, content):
    data, expected = read(content), read(BIRDS.to_csv(index=False))
    assert_frame_equal(data.X_train, expected.X_train)
    assert_array_equal(data.y_train, BIRDS["class"])


def test_sparse_arff(read):
    head = (
        "@relation r\n@attribute a numeric\n@attribute b numeric\n@attribute class {p,q}\n@data\n"
    )
    data = read(head + "{0 1.5, 2 q}\n{1 4}\n")
    assert data.X_train.to_numpy().tolist() == [[1.5, 0], [0, 4]]
    assert data.y_train.tolist() == ["q", "p"]


def test_an_embedding_in_parquet_gives_a_column_for_each_entry(read):
    vectors = np.arange(12, dtype=np.float32).reshape(4, 3) / 4
    data = read(saved(pd.DataFrame({"vector": list(vectors), "label": list("abab")}).to_parquet))
    assert_array_equal(data.X_train, vectors)


def test_sheets_that_are_not_read_are_named(read):
    book = openpyxl.load_workbook(io.BytesIO(saved(BIRDS.to_excel, index=False)))
    book.create_sheet("Autumn").append(["wing"])
    assert "'Autumn'" in notes(read(saved(book.save)))


def test_fasttext(read):
    data = read("__label__rail the train, alas, was late\n\nno seats left __label__air\n")
    assert data.y_train.tolist() == ["rail", "air"]
    assert data.X_train["text"].tolist() == ["the train, alas, was late", "no seats left"]


def test_the_header_of_the_xmc_repository(read):
    data = read("2 3 9\n8 1:2 2:1\n4 2:0.5\n")
    assert data.y_train.tolist() == [8, 4]
    assert data.X_train.toarray().tolist() == [[0, 2, 1], [0, 0, 0.5]]


def test_a_libsvm_row_without_a_label_is_left_out(read):
    data = read("5 1:2\n 1:7 2:7\n2:9\n6 2:3\n")
    assert data.y_train.tolist() == [5, 6]
    assert data.X_train.toarray().tolist() == [[2, 0], [0, 3]]
    assert "want of a label: 2 rows" in notes(data)


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("1 | fur\n2 | scales\n1 | fur\n", [[1, 0], [0, 1], [1, 0]]),
        ("1 |a x:2 |b x\n2 |b x:3\n1 |a x\n", [[2, 1], [0, 3], [1, 0]]),
        ("1 'first |a:2 x:2 y\n2 'second |a y\n1 third|a x\n", [[4, 2], [0, 1], [1, 0]]),
        ("1 |words fur\n2 |words scales\n1 |words fur fur\n", [[1, 0], [0, 1], [2, 0]]),
    ],
    ids=["names", "namespaces", "tags and scales", "one namespace"],
)
def test_vowpal_wabbit(read, content, rows):
    data = read(content)
    assert "Vowpal Wabbit" in notes(data)
    assert data.y_train.tolist() == [1, 2, 1]
    assert data.X_train.toarray().tolist() == rows


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("2, 9 1:1 2:1\n9, 8 2:1 3:1\n", "several labels"),
        ("2,9 1:1 2:1\n9 2:1\n", "several labels"),
        ("2 9 1:1 2:1\n9 8 2:1 3:1\n", "several labels"),
        ("2 3 9\n2,8 1:1\n4 2:1\n", "several labels"),
        ("__label__a __label__b some words\n", "several labels"),
        ("1,2 |a x\n2 |a y\n", "several labels"),
        ("1 2.5 |a x\n2 |a y\n", "Vowpal Wabbit's weights"),
        (ARFF.replace("garden,", "moor,"), "line 14: invalid ARFF"),
        (saved(BIRDS.to_parquet)[:-30], "Parquet file is truncated or damaged"),
        (saved(BIRDS.to_excel)[:-30], "truncated or damaged"),
        (saved(BIRDS.to_feather), "Feather"),
    ],
    ids=range(11),
)
def test_a_refusal_names_the_true_cause(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


@pytest.mark.parametrize("repeats", [1, 12_000])
def test_a_stray_quotation_mark_in_tsv_swallows_no_row(read, repeats):
    texts = ['"never again by air', "the bus came early today", 'a wheel of 26"', "on foot"]
    rows = "".join(f"{i % 2}\t{text}\n" for i, text in enumerate(texts))
    data = read("label\ttext\n" + rows * repeats, types={"text": "text"})
    assert data.X_train["text"].tolist() == texts * repeats


def test_tsv_with_a_spreadsheets_quoting(read):
    frame = pd.DataFrame({"label": list("abc"), "text": ['he said "no"', "two\nlines", "a\ttab"]})
    data = read(frame.to_csv(sep="\t", index=False), types={"text": "text"})
    assert data.X_train["text"].tolist() == ['he said "no"', "two lines", "a tab"]


def test_numbers_as_column_names(read):
    content = "Grape,450,550,650\n" + "red,7,2,9\nwhite,6,8,1\n" * 3
    for options in ({}, {"header": True}):
        data = read(content, label="1", **options)
        assert data.X_train.columns.tolist() == ["450", "550", "650"]
        assert ("--no-header" in notes(data)) == (not options)
    assert len(read(content, label="1", header=False).y_train) == 7


def test_text_without_a_header_keeps_its_first_row(read):
    content = "sea,the ferry left at dawn\nair,we sat beside the wing\nair,my bag flew to Oslo\n"
    guessed, told = read(content, label="1"), read(content, label="1", header=False)
    assert guessed.y_train.tolist() == told.y_train.tolist() == ["sea", "air", "air"]
    assert "--header" in notes(guessed) and "--header" not in notes(told)


def test_other_labels_of_an_npz_file_have_their_own_test_labels(read):
    arrays = {"X": np.eye(2), "y": [0, 1], "coarse": [7, 8], "X_test": np.eye(2), "y_test": [1, 0]}
    assert read(npz(**arrays, coarse_test=[8, 7]), label="coarse").y_test.tolist() == [8, 7]
    with pytest.raises(ValueError, match="no test labels that match 'coarse'"):
        read(npz(**arrays), label="coarse")


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [("cp1251", ["берёза", "сосна"]), ("gbk", ["松树", "柳树"]), ("shift_jis", ["まつ", "すぎ"])],
)
def test_an_encoding_is_given_or_asked_for(read, encoding, labels):
    content = "height,label\n3,{}\n4,{}\n".format(*labels).encode(encoding)
    data = read(content, encoding=encoding)
    assert data.y_train.tolist() == labels and "--encoding" not in notes(data)
    try:
        said = notes(read(content))
    except ValueError as error:
        said = str(error)
    assert "--encoding" in said


def test_an_unknown_encoding(read):
    with pytest.raises(ValueError, match="'klingon' is not an encoding"):
        read("a,label\n1,p\n", encoding="klingon")
