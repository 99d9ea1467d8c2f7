"""What a reader of tables is asked, and what it gives."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mdlib._wording import listing
from mdlib.data._formats.cells import fold, spell
from mdlib.data._formats.names import LABELS, names_identifier, unique
from mdlib.data._formats.text import check_memory

MAX_CELLS = 10**8
#: A batch has at most this many rows, and about this many cells.
BATCH_ROWS, BATCH_CELLS = 20_000, 10**6
#: The kinds of column that become features.
FEATURES = ("number", "date", "category", "text")


class Table(NamedTuple):
    """Rows of a file. A cell is text, or has the type that the format gave it."""

    file: str
    #: Its index is the line on which each row starts.
    cells: pd.DataFrame
    has_header: bool = True
    #: None if the cells are typed.
    separator: str | None = None
    #: The decimal mark of text, if the format fixes it.
    mark: str | None = "."
    #: The types that the file itself declares, by column name.
    types: Mapping[str, str] = MappingProxyType({})
    #: The file declares its categories, so that those which differ in case are different.
    cased: bool = False
    #: The positions of the columns that a header leaves unnamed, as it does a row index.
    blank_names: tuple[int, ...] = ()

    @property
    def names(self) -> list[str]:
        """The names of the columns."""
        return self.cells.columns.tolist()

    def select(self, places: Sequence[int], names: Sequence[str]) -> "Table":
        """Return the columns at these positions, under these names."""
        return self._replace(cells=self.cells.iloc[:, list(places)].set_axis(names, axis=1))


class Request(NamedTuple):
    """What a reader is told beside the file."""

    notes: list[str]
    label: str | None = None
    header: bool | None = None
    encoding: str | None = None
    #: How the training file was read, if this is another file.
    layout: Mapping[str, Any] = MappingProxyType({})
    #: The rows are to be labelled, so every one counts and none needs a label.
    predicting: bool = False
    #: The columns that the user has left out.
    ignored: tuple[str, ...] = ()

    @property
    def lone(self) -> str | None:
        """The name of the model's column, if it uses only one."""
        used = list(features(self.layout))
        return used[0] if len(used) == 1 else None

    def one_label(self, labels: Iterable[str], place: str = "") -> str:
        """Return the label of a row that may have none, and must not have several."""
        first, *others = dict.fromkeys(labels) or [""]
        if others and not self.predicting:
            raise ValueError(f"{place}several labels ({listing([first, *others])}) in one row")
        return first

    def unused(self, names: Sequence[str]) -> set[str]:
        """Return those of a file's columns whose cells will not be needed."""
        if not (self.predicting and self.layout.get("has_header") and names[1:]):
            ignored = set(map(fold, self.ignored))
            return {name for name in names if fold(name) in ignored}
        needed = [name for name, kind in self.layout["types"].items() if kind in (*FEATURES, "id")]
        # The columns "vector[0]", "vector[1]", ... come from one, of lists.
        wanted = {fold(part) for name in needed for part in (name, name.rpartition("[")[0])}
        return {name for name in names if fold(name) not in wanted and not names_identifier(name)}


def features(layout: Mapping[str, Any]) -> dict[str, str]:
    """Return the type of each column that the model uses."""
    return {name: kind for name, kind in layout.get("types", {}).items() if kind in FEATURES}


def check_cells(name: str, cells: int) -> None:
    """Refuse a table that is too large to be held whole."""
    if cells > MAX_CELLS:
        raise ValueError(f"{name} has more than the limit of {MAX_CELLS:,} cells; use fewer rows")
    check_memory(name, 32 * cells)


def batch_size(width: int) -> int:
    """Return the number of rows in a batch."""
    return max(1, min(BATCH_ROWS, BATCH_CELLS // max(width, 1)))


def batches(rows: Iterator[tuple[int, Any]], names: list[str] | None) -> Iterator[pd.DataFrame]:
    """Collect rows, each given with its line. Without `names`, a row is a dictionary."""
    size = batch_size(len(names or ()))
    while batch := dict(islice(rows, size)):
        yield pd.DataFrame(list(batch.values()), list(batch), names, dtype=object)


def join(tables: Iterable[Table], file: str, request: Request) -> Table:
    """Return the whole of a table, with its names as they are written."""
    parts, cells = [], 0
    for part in tables:
        parts.append(part.cells)
        check_cells(file, cells := cells + part.cells.size)
    if not cells:
        raise ValueError(f"{file} has no rows below its header")
    return flat(part._replace(cells=pd.concat(parts)), request)


def named(table: Table) -> tuple[Table, list[int]]:
    """Give its own name to each column that is not nameless and empty. Return their places too."""
    header = table.names
    used = [j for j, name in enumerate(header) if name or filled(table.cells.iloc[:, j])]
    names = unique(header[j] or f"column {i}" for i, j in enumerate(used, 1))
    blank = tuple(i for i, j in enumerate(used) if table.has_header and not header[j])
    return table.select(used, names)._replace(blank_names=blank), used


def filled(cells: Iterable[Any]) -> int:
    """Return the number of cells that are not blank."""
    return sum(bool(spell(cell).strip()) for cell in cells)


def flat(table: Table, request: Request) -> Table:
    """Give each entry of an embedding a column, and leave out other lists and records."""
    if table.separator is not None:
        return table
    label = request.label or request.layout.get("label")
    parts, nested = [], list | dict | np.ndarray
    for name, column in table.cells.items():
        if column.dtype != object or not any(isinstance(cell, nested) for cell in column):
            parts.append(column)
            continue
        lists = column.dropna().map(lambda c: list(c) if isinstance(c, list | np.ndarray) else [c])
        if fold(name) in ([fold(label)] if label else LABELS):
            parts.append(lists.map(lambda c: request.one_label(map(spell, c), f"{table.file}: ")))
            continue
        lists = lists[lists.map(len) > 0]
        entries = pd.DataFrame(lists.tolist() if lists.map(len).nunique() == 1 else [], lists.index)
        if {dtype.kind for dtype in entries.dtypes} in ({"f"}, {"f", "i"}):
            titles = [f"{name}[{j}]" for j in entries] if entries.shape[1] > 1 else [name]
            parts.append(entries.set_axis(titles, axis=1))
        elif not request.predicting:
            request.notes.append(f"Left out as lists or records: {listing([name])}.")
    return table._replace(cells=pd.concat([table.cells.iloc[:, :0], *parts], axis=1))
