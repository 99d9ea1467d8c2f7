"""Read new rows, a few at a time, in the way that a training file was read."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mdlib.data.files import _parse


def chunks(
    path: str | os.PathLike[str],
    layout: Mapping[str, Any],
    *,
    header: bool | None = None,
    encoding: str | None = None,
    notes: list[str],
    rows: int = 20_000,
) -> Iterator[Any]:
    """Yield the rows of a file. So far it must be a table, and is read whole."""
    kind, table = _parse(Path(path).expanduser(), None, notes, header, encoding)
    if kind != "a table" or layout["kind"] != "table":
        raise NotImplementedError("only tables are read in parts")
    for start in range(0, len(table.cells), rows):
        part = slice(start, start + rows)
        yield table._replace(cells=table.cells[part], lines=table.lines[part])
