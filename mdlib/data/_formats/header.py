"""Where a table starts, and whether its first row names the columns."""

import itertools
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from mdlib.data._formats.cells import MISSING, clean, fold, is_date, is_number, number, word_count
from mdlib.data._formats.values import FEATURES

#: Names that mark the label column, the surest first.
LABEL_NAMES = (("label", "labels", "class", "target", "classlabel"), ("y",))


class Start(NamedTuple):
    """The position of a table's first row, whether it is a header, and whether that is sure."""

    position: int
    headed: bool
    sure: bool = True


def filled(row: list[str]) -> int:
    """Return the number of cells that are not blank."""
    return sum(bool(cell.strip()) for cell in row)


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a date."""
    return is_number(cell) or is_date(cell)


def known_header(rows: list[list[str]], layout: Mapping[str, Any]) -> int | None:
    """Return the position of the row that has the training file's column names, if one does."""
    if not layout.get("has_header"):
        return None
    types = layout.get("types") or dict.fromkeys(layout["names"], "number")
    needed = {fold(name) for name, kind in types.items() if kind in FEATURES}
    words = {fold(name) for name in layout["names"] if not is_number(name)} - {""}
    found = [set(map(fold, row)) for row in rows[:30]]
    scores = [(needed <= names, len(words & names)) for names in found]
    best = max(range(len(found)), key=scores.__getitem__, default=None)
    if best is None or not any(scores[best]):
        return None
    # Further down, a cell that equals one name is a coincidence, unless only titles are above.
    titles = all(filled(row) < filled(rows[best]) for row in rows[:best])
    return best if titles or scores[best][1] > 1 else None


def start(rows: list[list[str]], width: int, label: str | None, headed: bool | None) -> Start:
    """Tell the start from the rows alone. `headed` is the user's word on the header."""
    sample = [[clean(cell) for cell in row] for row in rows[:60]]
    wanted = {fold(label)} if label and not label.isdigit() else set(LABEL_NAMES[0])
    usual = np.median([filled(row) for row in sample[len(sample) // 2 :]])

    def names_label(row: list[str]) -> bool:
        return bool(wanted & set(map(fold, row)))

    def is_full(row: list[str]) -> bool:
        # pandas leaves a name blank for each level of its index.
        after_index = all(row[-filled(row) :])
        enough = filled(row) > usual / 2 or after_index or names_label(row)
        return len(row) >= width - 1 and filled(row) >= min(width, 2) and enough

    full = [i for i, row in enumerate(sample) if is_full(row)] or [0]
    later = [sample[i] for i in full[len(full) // 2 :] if len(sample[i]) >= width]
    numeric = [
        j for j in range(min(width, 50)) if 2 * sum(is_value(r[j]) for r in later) > len(later)
    ]

    def like_data(row: list[str]) -> bool:
        cells = [row[j] for j in numeric if j < len(row) and row[j].lower() not in MISSING]
        return len(row) >= width and 2 * sum(map(is_value, cells)) > len(cells)

    above = list(itertools.takewhile(lambda i: not like_data(sample[i]), full))[:20]
    if headed is False:
        whole = (i for i in full if len(sample[i]) >= width and not sample[i][0].startswith("# "))
        return Start(next(whole, full[0]), False)
    if above and numeric:
        ranks = {i: (sample[i][0][:1] != "#", names_label(sample[i])) for i in above}
        best = max(above, key=lambda i: (ranks[i], filled(sample[i])))
        # Words above numbers are names. Only gaps above them may also be a row.
        cells = [cell.lower() for j, cell in enumerate(sample[best]) if j in numeric]
        if headed or ranks[best][1] or not MISSING.issuperset(cells):
            return Start(best, True)
        return _judge_words(rows, best)
    if numeric:
        told = headed or names_label(sample[full[0]])
        return Start(full[0], True) if told else _judge_numbers(rows, full[0], numeric)
    fullest = max(above or full, key=lambda i: (names_label(sample[i]), filled(sample[i])))
    first = next(i for i in full if len(sample[i]) >= width or i == fullest)
    if names_label(sample[fullest]):
        # Among rows of words, "class" or "target" may be a word like any other.
        alone = not any(filled(sample[i]) >= filled(sample[fullest]) for i in full if i < fullest)
        if alone or sum(filled(sample[i]) == width for i in full if i < fullest) < 3:
            return Start(fullest, True)
    return Start(first, True) if headed else _judge_words(rows, first)


def _below(rows: list[list[str]], first: int, j: int) -> list[str]:
    return [clean(row[j]) for row in rows[first + 1 :] if j < len(row) and row != rows[first]]


def _judge_words(rows: list[list[str]], first: int) -> Start:
    """Judge a row of words: a name is short, and does not come again in its column."""
    row = [clean(cell) for cell in rows[first]]
    columns = [_below(rows, first, j) for j in range(min(len(row), 50))]
    if any(cell and cell in column for cell, column in zip(row, columns, strict=False)):
        return Start(first, False)
    for cell, column in zip(row, columns, strict=False):
        lengths = [word_count(other) for other in column[:200] if other] or [0]
        if (
            word_count(cell) >= max(3, np.quantile(lengths, 0.1, method="lower"))
            and max(lengths) > 2
        ):
            return Start(first, False, False)
    usual = re.compile(r"(?i)text|title|name|category|sentence|description|id|y")
    return Start(first, True, any(map(usual.fullmatch, row)))


def _judge_numbers(rows: list[list[str]], first: int, numeric: list[int]) -> Start:
    """Judge a row of numbers: it may be pandas' 0, 1, 2, ..., or years, or wavelengths."""
    row = [clean(cell) for cell in rows[first]]
    digits = [cell for cell in row if cell.isdigit()]
    if len(digits) >= max(3, len(row) - 2) and digits == list(map(str, range(len(digits)))):
        return Start(first, True, len(digits) > 5)

    def ordered(cells: list[str]) -> bool:
        values = [number(cells[j].replace(",", "."), ".") for j in numeric if j < len(cells)]
        steps = np.diff(values)
        return len(values) >= 3 and bool((steps > 0).all() or (steps < 0).all())

    stands_out = ordered(row) and not all(map(ordered, rows[first + 1 : first + 6]))
    strangers: list[bool] = []
    for j, cell in enumerate(row):
        if cell.lower() not in MISSING and not is_value(cell) and len(strangers) < 50:
            sizes = Counter(_below(rows, first, j))
            if cell in sizes:
                return Start(first, False)
            # A word that never comes again is odd only where the others do.
            strangers.append(2 * sum(size == 1 for size in sizes.values()) < sizes.total())
    stranger = any(strangers)
    return Start(first, stranger and stands_out, not (stranger or stands_out))
