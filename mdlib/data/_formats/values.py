"""From cells to values. A file and a DataFrame pass through the same conversions."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype

from mdlib._wording import quoted
from mdlib.data._formats import cells
from mdlib.data._formats.table import Table

MAX_NUMBER = 1e30
#: A spreadsheet writes these for 1 and 0.
_TRUTH = {"true": 1.0, "false": 0.0}
#: Models that store no first year were made in 2026, when two digits meant 1976 to 2075.
_EARLY_FIRST_YEAR = 1976


def written(column: pd.Series) -> NDArray:
    """Return a column's cells as text."""
    values = column.to_numpy(None if column.dtype.kind == "f" else object)
    return np.array([*map(cells.spell, values)], dtype=object)


class Column(NamedTuple):
    """The distinct cells of a column, and for each row the position of its cell among them."""

    name: str
    table: Table
    series: pd.Series
    #: Positions count through `texts`, `typed` and `gaps` in turn. A null has the position -1.
    codes: NDArray
    texts: list[str]
    typed: Any = ()
    #: Blanks, and words such as "NA".
    gaps: Sequence[str] = ()

    @classmethod
    def of(cls, name: str, table: Table, series: pd.Series) -> "Column":
        """Tidy and sort the cells of one of a table's columns."""
        if series.dtype.kind in "iuf":
            codes, found = pd.factorize(series.to_numpy())
            return cls(name, table, series, codes, [], found)
        codes, found = pd.factorize(series.to_numpy(object))
        # Long columns of plain numbers have nothing to clean.
        plain = infer_dtype(found) == "string" and not re.search(r"[^-+.,0-9eE]", "".join(found))
        if plain and cells.MISSING.isdisjoint(found):
            return cls(name, table, series, codes, found.tolist())
        texts, typed, gaps = groups = list[Any](), list[Any](), list[Any]()
        places = []
        for cell in found:
            if isinstance(cell, cells.TYPED):
                group = 1
            else:
                cell = cells.clean(str(cell))
                group = 2 if cell.lower() in cells.MISSING else 0
            groups[group].append(cell)
            places.append(group)
        if typed or gaps:
            codes = np.append(np.argsort(np.argsort(places, kind="stable")), -1)[codes]
        return cls(name, table, series, codes, texts, typed, gaps)

    @property
    def present(self) -> NDArray:
        """The positions for the rows that are not empty."""
        return self.codes[(self.codes >= 0) & (self.codes < len(self.texts) + len(self.typed))]

    def error(self, position: int, problem: str) -> ValueError:
        """Return an error that names the first cell that has the value at this position."""
        unit = "row" if self.table.separator is None else "line"
        line = self.series.index[np.argmax(self.codes == position)]
        cell = [*map(quoted, self.texts), *self.typed][position]
        return ValueError(
            f"{self.table.file}, {unit} {line}, column {quoted(self.name)}: {cell} {problem}"
        )


class Converter:
    """Converts the columns of one file, whole or a chunk at a time, by the rules in a layout.

    A *habit* is a column's decimal mark, or whether its dates begin with the day. The cells decide
    it if they can. Otherwise the file's earlier chunks do, and then the training file.
    """

    def __init__(self, layout: Mapping[str, Any], notes: list[str]):
        self.layout, self.kinds, self.notes = layout, layout.get("types", {}), notes
        self.habits: dict[str, str] = {}

    def convert(self, columns: Sequence[Column]) -> dict[str, NDArray]:
        """Return floats for numbers and dates, and text without its case for the rest."""
        numeric = [column for column in columns if self.kinds[column.name] == "number"]
        proved = {column.name: cells.decimal_marks(column.texts) for column in numeric}
        marks, result = set().union(*proved.values()), {}
        for column in columns:
            if (kind := self.kinds[column.name]) == "number":
                mark = self._mark(column, proved[column.name], marks)
                result[column.name] = self._floats(column, kind, cells.numbers(column.texts, mark))
            elif kind == "date":
                result[column.name] = self._floats(column, kind, self._dates(column))
            else:
                result[column.name] = self._words(column)
        return result

    def _words(self, column: Column) -> NDArray:
        if len(column.typed):  # 2.5 and 2.50 are one number, but two codes
            column = Column.of(column.name, column.table, pd.Series(written(column.series)))
        own = self.layout.get("spellings", {}).get(column.name, {})
        values = [own.get(text) or cells.category(text) for text in column.texts]
        values += [own.get(gap.lower(), "") for gap in column.gaps]
        return np.array([*values, ""], dtype=object)[column.codes]

    def _floats(self, column: Column, kind: str, parsed: NDArray) -> NDArray:
        """Join the values of the texts and of the typed cells, and refuse any that has none."""
        typed = column.typed
        if kind == "date" or not isinstance(typed, np.ndarray):
            typed = [cells.amount(cell, kind) for cell in typed]
        values = np.concatenate([parsed, typed])
        if kind == "number" and "revision" in self.layout and np.isnan(values).any():
            every = [*column.texts, *column.typed]
            others = [_TRUTH.get(str(cell).lower(), cells.seconds(cell)) for cell in every]
            values = np.where(np.isnan(values), others, values)
        if (bad := np.flatnonzero(~(np.abs(values) <= MAX_NUMBER))).size:
            what = f"a {kind}" if np.isnan(values[bad[0]]) else f"finite and within {MAX_NUMBER:g}"
            raise column.error(bad[0], f"is not {what}, as its column's type asks; mend it")
        return np.append(values, [np.nan] * (len(column.gaps) + 1))[column.codes]

    def _mark(self, column: Column, own: set[str], others: set[str]) -> str:
        """Return a column's decimal mark, given the marks that it and the others prove."""
        texts, separator = column.texts, column.table.separator
        if not re.search("[.,]", "".join(texts)):
            return "."
        # The training file's marks say nothing about a file with another separator.
        alike = separator in (None, self.layout.get("separator"))
        usual = self.layout.get("habits", {}) if alike else {}
        witnesses: list[set[Any]] = [{column.table.mark}, {self.habits.get(column.name)}, others]
        witnesses += [set(self.habits.values()), {usual.get(column.name)}]
        witnesses += [{"."} if separator is None else set(usual.values())]
        sure = (found for each in witnesses if len(found := each & {".", ","}) == 1)
        if marks := own or next(sure, set[str]()):
            return self._keep(column, marks)
        for position, value in enumerate(texts):
            if ("," in value or ("." in value and separator == ";")) and cells.is_number(value):
                if separator not in (",", ";"):
                    problem = "may have a decimal comma or a thousands separator; write it plainly"
                    raise column.error(position, problem)
                mark = "," if separator == ";" and "," in value else "."
                read = f"{quoted(value)} is ambiguous, and read as {cells.number(value, mark):g}"
                self.notes.append(f"In {quoted(column.name)}, {read}.")
                return self._keep(column, {mark})
        return self._keep(column, {"."})

    def _dates(self, column: Column) -> NDArray:
        orders, unclear = cells.date_orders(column.texts)
        if unclear and not orders:
            known = self.habits.get(column.name) or self.layout.get("habits", {}).get(column.name)
            if not known:
                problem = "does not tell the day from the month; write dates as YYYY-MM-DD"
                raise column.error(column.texts.index(unclear[0]), problem)
            orders = {known}
        dayfirst = bool(orders) and self._keep(column, orders) == "day"
        return cells.days(column.texts, dayfirst, self.layout.get("first_year", _EARLY_FIRST_YEAR))

    def _keep(self, column: Column, habits: set[str]) -> str:
        """Remember a column's habit. With two, some rows would be misread."""
        habits = habits | {self.habits.setdefault(column.name, min(habits))}
        if len(habits) > 1:
            two = "decimal marks" if "." in habits else "orders of day and month"
            raise ValueError(
                f"{column.table.file}, column {quoted(column.name)}: its cells need two {two}; "
                "write all of them as 1234.5 or YYYY-MM-DD"
            )
        return min(habits)
