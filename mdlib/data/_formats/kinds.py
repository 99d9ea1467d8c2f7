"""What a column holds: numbers, dates, categories, text, identifiers or nothing."""

import re

import numpy as np

from mdlib.data._formats import cells
from mdlib.data._formats.values import Column

#: The names under which pandas and R write the index of their rows.
_ROW_INDEX = re.compile(r"(?i:unnamed: ?\d+(\.\d+)?|row[._ ]?names?|__index_level_\d__)|\.\.\.1")
# "Glycemic index" and "front row" are measurements, and "row index" is not.
_WHOSE = "row|record|sample|example|item|line|entry|data|df|orig|original|old|source"
_ID = re.compile(
    rf"(?i:(^|[\W_])(id|uuid|no|nr|key)\.?$|^(({_WHOSE})[\W_]?)?(index|idx|row)$|^level_0$"
    r"|^unnamed|^#$)|[a-z]I[dD]$"
)
_MAYBE_ID = re.compile(r"(?i)[\W_](index|idx|row)$")


def names_identifier(name: str) -> bool:
    """Whether a column's name is one that identifiers have."""
    return bool(_ID.search(name) or _ROW_INDEX.fullmatch(name))


def kind(column: Column, first: bool = False, nameless: bool = False) -> str:
    """Return "number", "date", "category", "text", "id" or "empty".

    `first` says that the column opens the table, and `nameless` that it stands before every
    name of a header, where pandas and R put the index of their rows.
    """
    if not column.values:
        return "empty"
    if cells.fold(column.name) == "id":
        return "id"
    content = _content(column)
    # An index may repeat itself, after two tables were joined, or hold a real category.
    if (nameless or _ROW_INDEX.fullmatch(column.name)) and content == "number":
        return "id"
    return "id" if content != "text" and _identifies(column, first, nameless) else content


def _identifies(column: Column, first: bool, nameless: bool) -> bool:
    name, values = column.name, column.values
    if len(values) < (column.codes >= 0).sum() or any("." in v or "," in v for v in values):
        return False
    if nameless or names_identifier(name):
        return True
    if len(values) < 20 or not all(v.isascii() and v.isdigit() and len(v) < 16 for v in values):
        return False
    numbers = np.array(values, dtype=np.int64)
    if first and name in ("X", "X.1") and numbers.min() > 0:
        # R's read.csv gives the row names this name. A coordinate would hardly be so dense.
        return bool(numbers.max() <= 3 * len(numbers))
    counts = numbers.min() <= 1 and np.ptp(numbers) == len(numbers) - 1
    return bool(counts and (first or _MAYBE_ID.search(name) or (np.diff(numbers) > 0).all()))


def _content(column: Column) -> str:
    values, present = column.values, column.codes[column.codes >= 0]
    sample = [values[code] for code in present[:: max(1, len(present) // 200)]]
    for found, test in (("number", cells.is_number), ("date", cells.is_date)):
        passed = {value for value in set(sample) if test(value)}
        share = np.mean([value in passed for value in sample])
        # A few words among many numbers are mistakes, but 1, 2, "3 or more" are categories.
        if len(values) <= 12 and all(v.isdigit() or not test(v) for v in values):
            if all(map(test, values)):
                return found
        elif share >= 0.8:
            return found
    length, varied = np.mean([*map(cells.word_count, sample)]), len(values) > len(present) / 2
    if length >= 3 and (varied or len(values) > 50):
        return "text"
    if len(present) >= 20 and varied and length > 1.2:
        # Short titles differ in their words, and "Order 1234" only in its number.
        words = {word for value in sample for word in cells.words(value) if word[0].isalpha()}
        if sum(not re.search(r"\d", word) for word in words) > 3:
            return "text"
    # A name that occurs once tells nothing about another row.
    return "id" if len(present) >= 20 and len(values) > 0.9 * len(present) else "category"
