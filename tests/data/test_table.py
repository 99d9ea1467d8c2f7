"""A table as people save it reads like the clean one, or fails with the cause."""

import unicodedata

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mdlib.data._formats import table

CLEAN = """\
length,price,town,label
1.5,1200.25,Zürich,rosé
-2.25,30,Oslo,blanc
3,4500,Oslo,rosé
0.5,7.5,Zürich,blanc
"""
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)
FORMS = {
    "semicolons and decimal commas": EUROPEAN,
    "thousands with points": EUROPEAN.replace("1200", "1.200").replace("4500", "4.500"),
    "thousands with spaces": EUROPEAN.replace("1200", "1\u202f200"),
    "thousands with commas": CLEAN.replace("1200.25", '"$1,200.25"').replace("4500", '"4,500"'),
    "other spellings": CLEAN.replace("-2.25", "\u22122.25")
    .replace("0.5", "50%")
    .replace("30", "3E1"),
    "accounting": CLEAN.replace("-2.25", "(2.25)"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "separator hint": "sep=;\n" + EUROPEAN,
    "title": "Wines, 2024\nExported on Monday\n\n" + CLEAN,
    "padded title": "Wines;;;\nYear;2024;;\n;;;\n" + EUROPEAN,
    "comments": "# a, b, c, d\n" + CLEAN.replace("\n3,", "\n# checked\n3,"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "spaces": CLEAN.replace(",", " , ").replace("\n", "\u00a0\n"),
    "quotes": "".join('"' + line.replace(",", '" , "') + '"\n' for line in CLEAN.splitlines()),
    "empty margins": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "separator after each row": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "footer": CLEAN + "Total,5737.75,,\nSource: the cellar book,,,\n",
    "repeated header": CLEAN.replace("\n3,", f"\n{HEADER}\n3,"),
    "case": CLEAN.replace("label", "LABEL").replace("Oslo,rosé", "OSLO,Rosé"),
    "typed by hand": CLEAN.replace("30,Oslo", "30,Oslo.").replace("0,Oslo,", "0,Ｏｓｌｏ\0,"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "everything": "Vins\n\n" + EUROPEAN.replace(";", " ; ").replace("\n", "\r\n;;;\r\n"),
}


def column(*cells, separator=";"):
    return f"a{separator}label\n" + "".join(f"{cell}{separator}x\n" for cell in cells)


def said(data, *words):
    return any(all(word in note for word in words) for note in data.notes)


@pytest.mark.parametrize("form", [CLEAN, *FORMS.values()], ids=["clean", *FORMS])
def test_the_same_result_as_the_clean_file(read, form):
    data = read(form)
    assert data.X_train.to_dict("list") == {
        "length": [1.5, -2.25, 3, 0.5],
        "price": [1200.25, 30, 4500, 7.5],
        "town": ["zürich", "oslo", "oslo", "zürich"],
    }
    assert data.y_train.tolist() == ["rosé", "blanc", "rosé", "blanc"]


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("index", [True, False])
def test_reads_what_pandas_writes(read, header, index):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 4))).assign(y=np.arange(30) % 3)
    data = read(frame.to_csv(header=header, index=index), label=str(5 + index))
    assert_allclose(data.X_train, frame.iloc[:, :4])
    assert data.y_train.tolist() == frame.y.tolist()


def test_row_names_as_r_writes_them(read):
    data = read('"a" "label"\n' + "".join(f'"{i + 1}" {i}.5 "c{i % 2}"\n' for i in range(25)))
    assert data.X_train.to_dict("list") == {"a": [i + 0.5 for i in range(25)]}


def test_a_table_of_words_with_and_without_a_header(read):
    body = "red,round,apple\nred,long,pepper\ngreen,round,apple\n"
    for top in ("", "colour,shape,fruit\n", ",shape,fruit\n", "2020,2021,fruit\n"):
        assert read(top + body, label="3").y_train.tolist() == ["apple", "pepper", "apple"]


def test_a_slip_in_the_first_row_does_not_make_it_a_header(read):
    with pytest.raises(ValueError, match="line 1, column 'column 1': 'about 1' is not a number"):
        read("about 1,2,3,p\n" + "4.5,5,6,p\n" * 9, label="4")


def test_times_of_day_do_not_make_a_table_libsvm(read):
    assert list(read("label\tat\n" + "a\t10:30\nb\t11:45\n" * 3).X_train) == ["at"]


@pytest.mark.parametrize(
    "dates",
    [
        ("2024-01-02", "2024-03-25"),
        ("02/01/2024", "25/03/2024"),
        ("1/2/24", "3/25/24"),
        ("02.01.2024", "2024-03-25"),
        ("2 Jan 2024", "March 25, 2024"),
        ("2024-01-02T01:00:00+01:00", "2024/03/25 00:00"),
    ],
)
def test_dates(read, dates):
    assert read(column(*dates)).X_train["a"].tolist() == [19724, 19807]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            column("01/02/2024", "03/04/2024"),
            "line 2, column 'a': '01/02/2024' does not tell the day",
        ),
        (column("2024-01-02", "2024-13-45"), "line 3, column 'a': '2024-13-45' is not a date"),
        (column("1,234", "12", separator="\t"), "line 2, column 'a': '1,234' may have a decimal"),
        (column("1,5", "2.5", "1,234"), "column 'a'.* two decimal marks"),
        (column("25/03/2024", "03/25/2024"), "column 'a'.* two orders of day and month"),
        (CLEAN + "Source: the cellar book", "line 6: 1 cell .* start a remark with #"),
        (column(*np.arange(9) / 2, "4.5kg"), "line 11, column 'a': '4.5kg' is not a number"),
        (column("1.5", "inf"), "line 3, column 'a': 'inf' is not finite"),
        (
            CLEAN.replace("-2.25", "-2,25"),
            "line 3: 5 cells where the table has 4: '-2', '25', '30'",
        ),
        (CLEAN + "1,2", "line 6: 2 cells"),
        (CLEAN.replace("Oslo,blanc", '"Oslo,blanc'), "line 3: a quotation mark"),
        (HEADER, "no rows"),
        ("id,label\n1,a\n2,b\n", "no usable feature"),
    ],
    ids=lambda value: value[-25:],
)
def test_doubt_is_an_error_that_names_the_cause(read, content, cause):
    with pytest.raises(ValueError, match=f"^train.dat.*{cause}.*$"):
        read(content)


def test_a_likely_decimal_mark_is_reported(read):
    data = read(column("1,234", "12"))
    assert data.X_train["a"].tolist() == [1.234, 12]
    assert said(data, "'1,234' is ambiguous", "1.234")


def test_empty_cells_text_and_identifiers(read):
    rows = ["7,1,red,a", "3,,blue,b", "9,n/a,,a", "4,5,red,b", "5,100,red,"]
    data = read("Sample ID,size,colour,label\n" + "\n".join(rows), "label,COLOUR,size\na,pink,\n")
    assert said(data, "identifiers", "'Sample ID'")
    assert said(data, "categories", "'colour'")
    assert said(data, "want of a label", "1 row")
    prepare = data.preparation(standardize=False).fit(data.X_train)
    assert prepare.transform(data.X_train)[:, 0].tolist() == [1, 3, 3, 5]
    assert prepare.transform(data.X_test)[0, 0] == 3
    assert data.X_train["colour"].tolist() == ["red", "blue", "", "red"]


def test_free_text_becomes_words(read):
    data = read("note,label\nthe cat sat down,a\nthe dog ran off,b\nthe cat ran off,a\n")
    assert said(data, "free text", "'note'")
    names = data.preparation().fit(data.X_train).get_feature_names_out()
    assert any("cat" in name and "down" not in name for name in names)


def test_preparation_fits_rows_in_which_a_column_is_wholly_empty(read):
    data = read("a,b,note,label\n1,,,u\n2,,,v\n3,4.5,seen late at night,u\n")
    assert np.isfinite(data.preparation().fit(data.X_train[:2]).transform(data.X_train)).all()


def test_test_columns_are_matched_by_name(read):
    data = read(CLEAN, "Label;extra;PRICE;length\nrouge;1;2,5;3\n")
    assert data.X_test.to_dict("list") == {"length": [3], "price": [2.5], "town": [""]}
    assert said(data, "1 column unseen", "'extra'") and said(data, "padded", "'town'")
    assert said(data, "absent from the training", "'rouge'")
    with pytest.raises(ValueError, match="test.dat lacks .*'label'"):
        read(CLEAN, "length,price,town\n1,2,Oslo\n")


def test_test_columns_without_a_header_stand_as_in_training(read):
    data = read("1,2,u\n3,4,v\n", "5,,u\n7,,v\n")
    assert data.X_test.fillna(-1).to_numpy().tolist() == [[5, -1], [7, -1]]
    with pytest.raises(ValueError, match="test.dat has 2 columns.* in the same order"):
        read("1,2,u\n3,4,v\n", "5,u\n7,v\n")


def test_finding_the_label(read):
    assert read("a,b,species\n1,2,u\n3,4,v\n").y_train.tolist() == ["u", "v"]
    assert read("Catégorie,b\n1,2\n3,4\n", label="categorie").y_train.tolist() == [1, 3]
    for header in ("a,b,c", "x,y,z", "class,target,c", "label,label,c"):
        with pytest.raises(ValueError, match=f"cannot tell.*--label.*'{header.split(',')[0]}', "):
            read(header + "\n1,2,3\n4,5,6\n")
    with pytest.raises(ValueError, match="no column is named 'kind'.*'length', 'price'"):
        read(CLEAN, label="kind")


@pytest.mark.parametrize(
    "labels",
    [
        ["2", "2.1", "2.10"],
        ["007", "7"],
        ["250", "250.0", "250.00"],
        ["250", "250.0", "345.1"],
        ["a", "A"],
        ["NA", "EU"],
        ["<script>", "$x$", "#1"],
    ],
)
def test_labels_keep_their_spelling(read, labels):
    data = read("label,a\n" + "".join(f"{label},1.5\n" for label in labels))
    assert data.y_train.tolist() == labels


def test_a_test_file_may_spell_a_whole_label_with_a_decimal(read):
    data = read("a,label\n1,1\n2,1.5\n", "a,label\n1,1.0\n1,1.0\n2,1.5\n")
    assert data.y_test.tolist() == ["1", "1", "1.5"]


def test_a_year_of_two_digits_has_a_fixed_century(read):
    data = read(column("25/03/75", "25/03/49", "25-Mar-50"))
    dates = pd.to_datetime(data.X_train["a"], unit="D")
    assert dates.dt.year.tolist() == [1975, 2049, 1950] and data.layout["first_year"] == 1950


def test_a_last_row_named_total_is_a_row_if_it_holds_more_than_sums(read):
    assert len(read("shop,paid,label\nCorner,3,food\nTotal,50,fuel\n").y_train) == 2
    assert len(read("label,paid\nfood,3\nfuel,50\nTotal,53\n").y_train) == 2


def test_the_limit_on_cells(read, monkeypatch):
    monkeypatch.setattr(table, "MAX_CELLS", 10)
    with pytest.raises(ValueError, match="limit of 10 cells"):
        read(CLEAN)
