"""From a table to its label and its typed features."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from mdlib._wording import count, listing, quoted
from mdlib.data._formats import cells
from mdlib.data._formats.kinds import kind
from mdlib.data._formats.names import LABELS, find
from mdlib.data._formats.table import FEATURES, Table
from mdlib.data._formats.values import Column, Converter

_FATES = {
    "number": "Read as numbers",
    "date": "Read as dates, in days since 1970",
    "category": "Read as categories, whatever the letter case",
    "text": "Read as free text",
    "id": "Left out as identifiers or row indices",
    "ignore": "Left out as requested",
    "empty": "Left out as empty",
}
#: What a user may declare a column to be.
TYPES = (*FEATURES, "id", "ignore")


def _columns(table: Table, but: str | None = None) -> list[Column]:
    return [Column.of(name, table, series) for name, series in table.cells.items() if name != but]


def _named_or_numbered(name: str, names: Sequence[str]) -> list[str]:
    found = find([name], names)[name]
    if not found and name.isdecimal() and 1 <= int(name) <= len(names):
        found = [int(name) - 1]
    return [names[j] for j in found]


def find_label(table: Table, label: str | None) -> tuple[str, str]:
    """Return the name of the label column and the reason for choosing it."""
    names, problem = table.names, "cannot tell which column is the label"
    if label is not None:
        found, reason = _named_or_numbered(label, names), "as requested"
        problem = f"{'more than one' if found else 'no'} column is named {quoted(label)}"
    else:
        found, reason = [n for n in names if cells.fold(n) in LABELS], "because of its name"
        if not found and "x" not in map(cells.fold, names):  # beside an x, a y is a coordinate
            found = [name for name in names if cells.fold(name) == "y"]
    if label is None and not found:
        kinds = [kind(column) for column in _columns(table._replace(cells=table.cells[:2000]))]
        if table.types.get(names[-1]) == "category":
            found, reason = names[-1:], "as the last column, which is declared as categories"
        elif kinds[-1] == "category" and kinds.count("category") == 1:
            found, reason = names[-1:], "as the last column and the only one of categories"
    if len(found) != 1 or f"{found[0]} (2)" in names:
        raise ValueError(
            f"{table.file}: {problem}; give its name or number with --label (label= in Python). "
            f"The columns are {listing(names, 40)}"
        )
    return found[0], reason


def align(test: Table, train: Table, label: str, notes: list[str]) -> Table:
    """Give the test table the training table's columns. One that it lacks is left empty."""
    found = {name: js[0] for name, js in find(train.names, test.names).items() if js}
    absent = [name for name in train.names if name not in found]
    if label in absent or 2 * len(absent) > len(train.names) - 1:
        raise ValueError(f"{test.file} lacks these columns of {train.file}: {listing(absent)}")
    if absent:
        notes.append(f"Absent from the test file, and padded with empty cells: {listing(absent)}.")
    if extra := test.cells.columns.delete(list(found.values())).tolist():
        notes.append(
            f"Ignored, as {count(len(extra), 'column')} unseen in training: {listing(extra)}."
        )
    matched = test.select(list(found.values()), list(found)).cells
    return test._replace(cells=matched.reindex(columns=train.names))


def _kinds(table: Table, columns: list[Column], types: Mapping[Any, str]) -> dict[str, str]:
    """Return each column's type: the user's, or else the file's own, or else what it looks like."""
    declared, names, others = dict(table.types), table.names, [column.name for column in columns]
    for name, given in types.items():
        if given not in TYPES:
            raise ValueError(f"a column's type is one of {listing(TYPES)}, not {quoted(given)}")
        found = _named_or_numbered(str(name), names)
        if len(found) != 1 or found[0] not in others:
            raise ValueError(
                f"{table.file}: a type is given for {quoted(name)}, which is not one of the "
                f"columns beside the label: {listing(others, 40)}"
            )
        declared[found[0]] = given
    nameless = [names[j] for i, j in enumerate(table.blank_names) if i == j]
    return {
        c.name: declared.get(c.name) or kind(c, c.name == names[0], c.name in nameless)
        for c in columns
    }


def _spellings(column: Column) -> dict[str, str]:
    """Return the values of the cells that would otherwise be emptied, or merged by their case."""
    own = {gap.lower(): cells.category(gap) for gap in column.gaps if gap}
    if column.table.cased and column.name in column.table.types:
        sizes = Counter(map(cells.category, column.texts))
        alike = sorted(text for text in column.texts if sizes[cells.category(text)] > 1)
        own |= {text: f"{cells.category(text)} ({i})" for i, text in enumerate(alike, 1)}
    return own


def frames(
    tables: list[Table], notes: list[str], types: Mapping[Any, str] | None, layout: dict[str, Any]
) -> list[pd.DataFrame]:
    """Return the features of each table, and add to `layout` how to convert other rows alike.

    The training table alone decides each column's type.
    """
    train, columns = tables[0], [_columns(table, but=layout["label"]) for table in tables]
    kinds = _kinds(train, columns[0], types or {})
    if not set(kinds.values()) & set(FEATURES):
        raise ValueError(
            f"{train.file} has no usable feature: beside the label, it has only identifiers "
            f"and empty columns ({listing(kinds)}); --type (types= in Python) sets a column's type"
        )
    layout.update(types=kinds, habits={}, separator=train.separator)
    words = [column for column in columns[0] if kinds[column.name] in ("category", "text")]
    layout["spellings"] = {c.name: own for c in words if (own := _spellings(c))}
    # pandas reads "NA" as a null. That can be undone where nothing else would be one.
    single = [c for c in words if len(c.gaps) == 1 and c.gaps[0] and c.codes.min() >= 0]
    layout["nulls"] = {column.name: column.gaps[0] for column in single}
    dtypes = {name: "category" for name in kinds if kinds[name] == "category"}
    result = []
    for table, each in zip(tables, columns, strict=True):
        converter = Converter(layout, notes)
        values = converter.convert([column for column in each if kinds[column.name] in FEATURES])
        series = {n: pd.Series(v, dtype=dtypes.get(n, v.dtype)) for n, v in values.items()}
        result.append(pd.DataFrame(series))
        if table is train:
            layout["habits"] = converter.habits
        if "," in converter.habits.values():
            notes.append(f"{table.file} has decimal commas, so 1,234 is between 1 and 2.")
    for name, fate in _FATES.items():
        if chosen := [column for column in kinds if kinds[column] == name]:
            notes.append(f"{fate} ({count(len(chosen), 'column')}): {listing(chosen)}.")
    return result
