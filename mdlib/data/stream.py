"""Read new rows, a few at a time, in the way that a training file was read."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mdlib._wording import count, listing
from mdlib.data._formats import detect, libsvm
from mdlib.data._formats.names import find, names_identifier, positions
from mdlib.data._formats.table import BATCH_ROWS, Request, Table, features, flat, named
from mdlib.data._formats.values import Column, Converter, written


def rows(
    path: str | os.PathLike[str],
    layout: Mapping[str, Any],
    notes: list[str],
    header: bool | None = None,
    encoding: str | None = None,
) -> Iterator[tuple[pd.DataFrame, Any]]:
    """Yield the identifiers, as written, and the features of each chunk of a file's rows.

    The features are what a preparation transforms: a converted DataFrame, or a matrix.
    """
    converter, copied = Converter(layout, notes), None
    request = Request(notes, None, header, encoding, layout, predicting=True)
    for chunk in _chunks(Path(path).expanduser(), request):
        if not isinstance(chunk, Table):
            yield pd.DataFrame(), chunk
            continue
        places = positions(list(features(layout)), chunk.names, chunk.file)
        used = [Column.of(name, chunk, chunk.cells.iloc[:, j]) for name, j in places.items()]
        if copied is None:
            copied = _identifiers(chunk, layout)
        cells = chunk.cells.reindex(columns=copied)
        identifiers = {name: written(column) for name, column in cells.items()}
        yield pd.DataFrame(identifiers, range(len(cells))), pd.DataFrame(converter.convert(used))


def _identifiers(table: Table, layout: Mapping[str, Any]) -> list[str]:
    """Return the columns that were identifiers in training, or are named or stored as one."""
    names = table.names

    def places(wanted: list[str]) -> set[int]:
        return {j for found in find(wanted, names).values() for j in found}

    known = [
        name for name, kind in (*layout["types"].items(), *table.types.items()) if kind == "id"
    ]
    chosen = places(known) | {j for j, name in enumerate(names) if names_identifier(name)}
    if 0 in table.blank_names:
        chosen.add(0)
    return [names[j] for j in sorted(chosen - places([layout["label"] or ""]))]


def _chunks(path: Path, request: Request) -> Iterator[Any]:
    """Yield every row of a file, a batch at a time. Only .xlsx and .npz files are read whole.

    After a table, the chunks are `Table`s whose names are comparable to the training file's.
    Otherwise they are matrices with its columns.
    """
    layout = request.layout
    with detect.reading(path, request) as (kind, batches):
        if kind == layout["kind"] == "table":
            yield from _tables(batches, request)
        elif kind == layout["kind"] == "pairs":
            yield from _matrices(batches, path.name, request)
        elif layout["kind"] == "arrays" and kind != "pairs":
            dtype = layout.get("dtype", "float32")
            stored = (X.astype(dtype, copy=False) for X, _ in batches)
            for X in _numbers(batches, request.notes) if kind == "table" else stored:
                if X.shape[1] != layout["width"]:
                    has = count(X.shape[1], "feature")
                    raise ValueError(
                        f"{path.name} has {has}, and the model has {layout['width']:,}"
                    )
                yield from np.split(X, range(BATCH_ROWS, len(X), BATCH_ROWS))
        else:
            raise ValueError(
                f"{path.name} is {detect.KINDS[kind]}, and the model was trained on "
                f"{detect.KINDS[layout['kind']]}; save it in that format"
            )


def _tables(batches: Iterable[Table], request: Request) -> Iterator[Table]:
    """Name the columns as the first rows suggest."""
    header = None
    for batch in batches:
        if len(batch.cells):
            batch = flat(batch, request)
            if batch.names != header:
                header, (first, kept) = batch.names, matched(batch, request)
            yield first._replace(cells=batch.select(kept, first.names).cells)


def matched(batch: Table, request: Request) -> tuple[Table, list[int]]:
    """Return training, test or new rows with their names, and their columns' places in the file."""
    layout, (found, kept) = request.layout, named(batch)
    lone = len(batch.names) == 1 and request.lone and request.header
    if not layout or (batch.has_header and layout["has_header"] and not lone):
        return found, kept
    # Without names on both sides, the columns must stand as they did in training.
    everything = list(layout["names"])
    for j in layout.get("dropped", ()):
        everything.insert(j, "")
    orders = [everything, layout["names"]]
    orders = [o for all_ in orders for o in (all_, [n for n in all_ if n != layout.get("label")])]
    orders.append(list(features(layout)) or layout["names"])
    for places in (list(range(len(batch.names))), kept):
        if order := next((order for order in orders if len(order) == len(places)), None):
            names = [name for name in order if name]
            if len(names) > 1:
                request.notes.append(f"Its columns are taken to be {listing(names)}.")
            places = [j for j, name in zip(places, order, strict=True) if name]
            return batch.select(places, names), places
    advice = "; if each line is one text, say --no-header" if request.lone else ""
    raise ValueError(
        f"{batch.file} has {count(len(kept), 'column')}, and the model needs "
        f"{listing(orders[-1])}. Unless this file and the training file both have a header, "
        f"they must have the same columns in the same order{advice}"
    )


def _matrices(batches: Iterable[libsvm.Entries], name: str, request: Request) -> Iterator[Any]:
    layout, notes, examples = request.layout, request.notes, list[Any]()
    for batch in batches:
        X, unseen = libsvm.matrix(batch, layout)
        if 0 in unseen and layout["base"] == 1:
            raise ValueError(
                f"{name} uses the index 0, but the training file's indices start at 1; number the "
                "features of both alike"
            )
        examples = list(dict.fromkeys(examples + unseen[:5]))[:5]
        yield X
    if examples:
        notes.append(f"Features unseen in training are ignored, such as {listing(examples)}.")


def _numbers(batches: Iterable[Table], notes: list[str]) -> Iterator[Any]:
    """Yield a table of numbers as matrices, for a model that knows no column names."""
    converter = Converter({"types": defaultdict(lambda: "number")}, notes)
    for part in _tables(batches, Request(notes)):
        columns = [Column.of(name, part, cells) for name, cells in part.cells.items()]
        yield pd.DataFrame(converter.convert(columns)).to_numpy(np.float64)
