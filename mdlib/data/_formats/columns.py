"""From a table of text to typed columns: the label, numbers, dates, categories and words."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mdlib.data._formats import cells
from mdlib.data._formats.cells import MISSING, fold
from mdlib.data._formats.table import LABEL_NAMES, Table
from mdlib.data._formats.text import count, listing, quoted

MAX_NUMBER = 1e30
_ID = re.compile(r"(?i:(^|[\W_])(id|uuid|index|row|no|nr|key)\.?$|^unnamed|^#$)|[a-z]I[dD]$")
_FATES = {
    "number": "Read as numbers",
    "date": "Read as dates, in days since 1970",
    "category": "Read as categories, whatever the letter case",
    "words": "Read as free text",
    "id": "Left out as identifiers",
    "empty": "Left out as empty",
}


class Column(NamedTuple):
    """The distinct values of a column, and for each row the position of its value (-1: none)."""

    name: str
    table: Table
    values: list[str]
    codes: NDArray

    def error(self, position: int, problem: str) -> ValueError:
        """Return an error that names the first cell that has the value at this position."""
        line = self.table.lines[np.argmax(self.codes == position)]
        return ValueError(
            f"{self.table.file}, line {line}, column {quoted(self.name)}: "
            f"{quoted(self.values[position])} {problem}"
        )


def _column(table: Table, j: int) -> Column:
    codes, raw = pd.factorize(table.cells[:, j])
    # Long columns of plain numbers have nothing to clean.
    if not re.search(r"[^-+.,0-9eE]", "".join(raw)) and MISSING.isdisjoint(raw):
        return Column(table.names[j], table, raw.tolist(), codes)
    tidy = [None if (cell := cells.clean(text)).lower() in MISSING else cell for text in raw]
    merged, values = pd.factorize(np.array(tidy, dtype=object))
    return Column(table.names[j], table, list(values), merged[codes])


def _find(name: str, names: list[str]) -> list[int]:
    exact = [j for j, other in enumerate(names) if other == name]
    return exact or [j for j, other in enumerate(names) if fold(other) == fold(name)]


def find_label(table: Table, label: str | None) -> tuple[int, str]:
    """Return the position of the label column and the reason for choosing it."""
    names, folded = table.names, [fold(name) for name in table.names]
    problem = "cannot tell which column is the label"
    if label is not None:
        found, reason = _find(label, names), "as requested"
        if not found and label.isdecimal() and 1 <= int(label) <= len(names):
            found = [int(label) - 1]
        problem = f"{'more than one' if found else 'no'} column is named {quoted(label)}"
    else:
        # Beside an x, a y is a coordinate.
        tiers = LABEL_NAMES[:1] if "x" in folded else LABEL_NAMES
        matches = [[j for j, name in enumerate(folded) if name in tier] for tier in tiers]
        found, reason = next(filter(None, matches), []), "because of its name"
        if not found:
            sample = table._replace(cells=table.cells[:2000])
            kinds = [_kind(_column(sample, j)) for j in range(len(names))]
            if kinds[-1] == "category" and kinds.count("category") == 1:
                found, reason = (
                    [len(names) - 1],
                    "as the last column and the only one of categories",
                )
    if len(found) != 1 or f"{names[found[0]]} (2)" in names:
        raise ValueError(
            f"{table.file}: {problem}; give its name or number with --label (label= in Python). "
            f"The columns are {listing(names, 40)}"
        )
    return found[0], reason


def align(test: Table, train: Table, label: int, notes: list[str]) -> Table:
    """Give the test table the training table's columns. One that it lacks is left empty."""
    if not (test.has_header and train.has_header):
        if len(test.names) != len(train.names):
            raise ValueError(
                f"{test.file} has {len(test.names)} columns and {train.file} has "
                f"{len(train.names)}; give both a header, so that they can be matched by name"
            )
        return test._replace(names=train.names)
    found = [_find(name, test.names) for name in train.names]
    absent = [name for name, js in zip(train.names, found, strict=True) if not js]
    if not found[label] or 2 * len(absent) > len(found) - 1:
        raise ValueError(f"{test.file} lacks these columns of {train.file}: {listing(absent)}")
    if absent:
        notes.append(f"Absent from the test file, and padded with empty cells: {listing(absent)}.")
    matched = [js[0] if js else -1 for js in found]
    if extra := [name for j, name in enumerate(test.names) if j not in matched]:
        notes.append(
            f"The test file has {count(len(extra), 'column')} unseen in the training file, "
            f"ignored: {listing(extra)}."
        )
    padded = np.column_stack([test.cells, np.full(len(test.cells), "", dtype=object)])
    return test._replace(names=train.names, cells=padded[:, matched])


def _kind(column: Column) -> str:
    values, present = column.values, column.codes[column.codes >= 0]
    if not values:
        return "empty"
    distinct = len(values) == len(present)
    if fold(column.name) == "id" or (
        distinct and _ID.search(column.name) and not any("." in v or "," in v for v in values)
    ):
        return "id"
    if distinct and len(values) >= 20 and values[0] in ("0", "1"):
        first = int(values[0])
        if values == list(map(str, range(first, first + len(values)))):
            return "id"
    sample = [values[code] for code in present[:: max(1, len(present) // 200)]]
    for kind, test in (("number", cells.is_number), ("date", cells.is_date)):
        passed = {value for value in set(sample) if test(value)}
        share = np.mean([value in passed for value in sample])
        # A few words among many numbers are mistakes, but 1, 2, "3 or more" are categories.
        if len(values) <= 12 and all(v.isdigit() or not test(v) for v in values):
            if all(map(test, values)):
                return kind
        elif share >= 0.8:
            return kind
    if len(values) > len(present) / 2 and np.mean([len(value.split()) for value in sample]) >= 3:
        return "words"
    if len(present) >= 20 and len(values) > 0.9 * len(present):
        # A name that occurs once tells nothing about another row.
        return "id"
    return "category"


def _numbers(column: Column, file_marks: set[str], notes: list[str]) -> NDArray:
    values, marks = column.values, cells.decimal_marks(column.values)
    if len(marks) == 2:
        # Typed by several hands: each cell must speak for itself.
        point, comma = cells.numbers(values, "."), cells.numbers(values, ",")
        if (unclear := np.flatnonzero(np.abs(point - comma) > 0)).size:
            raise column.error(unclear[0], "is ambiguous among decimal points and decimal commas")
        result = np.where(np.isnan(point), comma, point)
    else:
        marks = marks or file_marks
        if len(marks) != 1:
            marks = {_likely_mark(column, notes)}
        result = cells.numbers(values, *marks)
    if (bad := np.flatnonzero(~(np.abs(result) <= MAX_NUMBER))).size:
        what = "a number" if np.isnan(result[bad[0]]) else f"finite and within {MAX_NUMBER:g}"
        raise column.error(bad[0], f"is not {what}, unlike most of its column; mend or empty it")
    return result


def _likely_mark(column: Column, notes: list[str]) -> str:
    """Choose a decimal mark when no cell of the file proves one."""
    separator = column.table.separator
    for position, value in enumerate(column.values):
        if ("," in value or ("." in value and separator == ";")) and cells.is_number(value):
            if separator not in ",;":
                raise column.error(
                    position, "may have a decimal comma or a thousands separator; write it plainly"
                )
            mark = "," if separator == ";" and "," in value else "."
            notes.append(
                f"In {quoted(column.name)}, {quoted(value)} is ambiguous, and read as "
                f"{cells.number(value, mark):g}."
            )
            return mark
    return "."


def _dates(column: Column, others: list[Column]) -> NDArray:
    try:
        dayfirst = cells.day_first([value for other in others for value in other.values])
    except ValueError as error:
        raise ValueError(f"{column.table.file}, column {quoted(column.name)}: {error}") from None
    result = cells.days(column.values, dayfirst)
    if (bad := np.flatnonzero(np.isnan(result))).size:
        raise column.error(bad[0], "is not a date, unlike most of its column; mend or empty it")
    return result


def frames(
    tables: list[Table], label: int, notes: list[str], types: Mapping[str, str] | None = None
) -> list[pd.DataFrame]:
    """Return the features of each table. The training table alone decides each column's type."""
    names = tables[0].names
    columns = [[_column(t, j) for t in tables] for j in range(len(names)) if j != label]
    kinds = {group[0].name: _kind(group[0]) for group in columns}
    typed = []
    for i, table in enumerate(tables):
        numeric = [group[i] for group in columns if kinds[group[0].name] == "number"]
        marks = set().union(*(cells.decimal_marks(column.values) for column in numeric))
        if "," in marks:
            notes.append(f"{table.file} has decimal commas, so 1,234 is between 1 and 2.")
        features, gaps = {}, {}
        for group in columns:
            column, kind = group[i], kinds[group[0].name]
            if kind in ("number", "date"):
                values = (
                    _numbers(column, marks, notes) if kind == "number" else _dates(column, group)
                )
                features[column.name] = pd.Series(np.append(values, np.nan)[column.codes])
            elif kind in ("category", "words"):
                text = np.array([*map(cells.category, column.values), ""], dtype=object)
                dtype = "category" if kind == "category" else object
                features[column.name] = pd.Series(text[column.codes], dtype=dtype)
            if column.name in features and (empty := int((column.codes < 0).sum())):
                gaps[column.name] = empty
        if gaps:
            notes.append(
                f"{table.file} has {count(sum(gaps.values()), 'empty cell')}, in {listing(gaps)}."
            )
        typed.append(pd.DataFrame(features))
    if typed[0].empty:
        raise ValueError(
            f"{tables[0].file} has no usable feature: beside the label, it has only identifiers "
            f"and empty columns ({listing(kinds)})"
        )
    for kind, fate in _FATES.items():
        if chosen := [name for name in kinds if kinds[name] == kind]:
            notes.append(f"{fate} ({count(len(chosen), 'column')}): {listing(chosen)}.")
    return typed
