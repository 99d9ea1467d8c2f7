"""A user's table of classes, whose names and descriptions become rows to learn from."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mdlib._wording import count, listing, quoted
from mdlib.data._formats import cells, detect, table, values
from mdlib.data.terms import meaning


def add(
    X: Any, y: NDArray, layout: Mapping[str, Any], classes: Any, notes: list[str]
) -> tuple[pd.DataFrame, NDArray, dict[Any, str]]:
    """Return X and y with one more row for each cell that describes a class, and the names.

    They go into the column whose cells have the most words. `classes` is a path or a DataFrame.
    """
    kinds = table.features(layout) if "types" in layout else {}
    texts = [name for name, kind in kinds.items() if kind in ("text", "category")]
    if not texts:
        raise ValueError("descriptions of classes need a column of text in the training data")
    column = max(texts, key=lambda name: np.mean([*map(cells.word_count, X[name].unique())]))
    known = np.unique(y)
    if hasattr(classes, "to_pandas"):
        classes = classes.to_pandas()
    if not isinstance(classes, pd.DataFrame):
        classes = _read(Path(classes).expanduser(), known, layout, notes)
    if classes.shape[1] < 2 or not len(classes):
        raise ValueError("the table of classes needs a column of labels, and one that names them")
    written = [values.written(classes.iloc[:, j]) for j in range(classes.shape[1])]
    labels, present = _labels(written[0], known)
    described = np.array([[cells.clean(cell) for cell in each[present]] for each in written[1:]])
    is_filled = described != ""
    more = np.broadcast_to(labels, described.shape)[is_filled]
    if not np.isin(known, more).any():
        raise ValueError(
            f"the table of classes describes none of the labels, such as {quoted(known[0])}: its "
            f"first column must hold them, and has {listing(labels, 6)}"
        )
    notes.append(
        f"Described, in {count(len(more), 'more row')} of {quoted(column)}: "
        f"{count(len(set(more)), 'class')}, of which {len(np.setdiff1d(more, known)):,} have no "
        f"row. Not described: {len(np.setdiff1d(known, more)):,}."
    )
    rows = pd.DataFrame(dict.fromkeys(texts, "") | {column: described[is_filled].astype(object)})
    X = pd.concat([X.astype(dict.fromkeys(texts, object)), rows], ignore_index=True)
    named = zip(labels[::-1].tolist(), described[0, ::-1].tolist(), strict=True)
    return X, np.r_[y, more], {label: name for label, name in named if name}


def _read(path: Path, known: NDArray, layout: Mapping[str, Any], notes: list[str]) -> pd.DataFrame:
    """Every column is text, so the first row is the header unless it begins with a label."""

    def parse(header: bool) -> tuple[table.Table, list[str]]:
        request = table.Request([], "1", header, layout.get("encoding"))
        with detect.reading(path, request) as (kind, batches):
            if kind != "table":
                raise ValueError(f"{path.name} is {detect.KINDS[kind]}, and must be a table")
            return table.named(table.join(batches, path.name, request))[0], request.notes

    found, said = parse(False)
    first = _loosely(cells.spell(found.cells.iat[0, 0]))
    labels = {_loosely(str(label)) for label in known}
    are_numbers = all(map(cells.is_number, [first, *labels]))
    if not (found.has_header or first in labels or are_numbers):
        found, said = parse(True)
    notes += said + ([f"Its header is {listing(found.names)}."] if found.has_header else [])
    return found.cells


def _labels(written: NDArray, known: NDArray) -> tuple[NDArray, NDArray]:
    """Return the labels that are present, spelled as in training, and which rows have one."""
    own, alike = {str(label): label for label in known.tolist()}, defaultdict(list)
    for text, label in own.items():
        alike[_loosely(text)].append(label)

    def match(text: str) -> Any:
        same = [own[text]] if text in own else alike[_loosely(text)]
        if same[1:]:
            raise ValueError(f"the class {quoted(text)} may be any of the labels {listing(same)}")
        if same or known.dtype.kind != "i":
            return same[0] if same else text
        if not text.removeprefix("-").isdecimal():
            raise ValueError(f"the labels are whole numbers, and a class is {quoted(text)}")
        return int(text)

    texts = np.array([cells.clean(cell) for cell in written])
    return np.array([*map(match, texts[texts != ""].tolist())]), texts != ""


def _loosely(label: str) -> str:
    """Return what is left of a label when a spreadsheet or another hand has rewritten it."""
    return meaning(label) or cells.category(label)
