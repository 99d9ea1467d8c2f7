"""Read a user's labelled data, whatever its format."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlib._wording import count, listing, quoted

# The modules that need pandas are imported on first use, to keep `import mdlib` quick.

#: Of the rules by which files are read. A model's rows are always read by the rules of its layout.
#: Revision 2 has durations in seconds, a workbook's zeros, ARFF's dates and numeric namespaces.
REVISION = 2


@dataclass(frozen=True, eq=False)
class Data:
    """Labelled examples as `read_data` found them. Nothing has been fitted to them.

    Attributes
    ----------
    X_train : DataFrame, CSR matrix or ndarray of shape (m, d)
        From a table or fastText, from LIBSVM or Vowpal Wabbit, or from ``.npz``.
        A matrix is float32, or float64 if that keeps more of its values apart.
        A missing number is NaN.
    y_train : ndarray of shape (m,)
        Integers if every label is written as one, and strings otherwise.
    X_test : DataFrame, CSR matrix or ndarray of shape (m_test, d), or None
        The test set's features, with the columns of `X_train`.
    y_test : ndarray of shape (m_test,), or None
        Its labels.
    notes : tuple of str
        Sentences that say what was read, and every decision that was taken.
    layout : dict or None
        What is needed to read more rows in the same way. Its ``"kind"`` is ``"table"``,
        ``"pairs"`` or ``"arrays"``.
    """

    X_train: Any
    y_train: NDArray
    X_test: Any
    y_test: NDArray | None
    notes: tuple[str, ...]
    layout: dict[str, Any] | None = None

    def preparation(self, *, standardize: bool = True, unit_rows: bool = False) -> Any:
        """Return an unfitted transformer that turns these features into a matrix.

        It fills a missing number with the column's median. Categories and text become TF-IDF
        weights of their terms: words, pairs of words, runs of characters and short cells whole.
        So do numbers that the labels show to be codes, if `fit` is given y. The matrix is float32,
        or float64 where a column that is not centred lies far from 0, as timestamps do.

        After a table it also takes raw rows, such as those of ``pandas.read_csv``: it finds its
        columns by name, and converts their cells as `read_data` does.

        Parameters
        ----------
        standardize : bool
            Give each numeric feature variance 1 and, unless the matrix stays sparse, mean 0.
        unit_rows : bool
            Then divide each row by its norm.

        Returns
        -------
        sklearn.pipeline.Pipeline
        """
        from mdlib.data.prepare import preparation

        return preparation(self.X_train, self.layout or {}, standardize, unit_rows)


def read_data(
    train: str | os.PathLike[str],
    test: str | os.PathLike[str] | None = None,
    *,
    label: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    types: Mapping[str, str] | None = None,
) -> Data:
    """Read labelled data from a table, from lines of text or features, or from arrays.

    The formats are CSV, TSV, JSON Lines, Parquet, ``.xlsx``, ARFF, fastText, LIBSVM, XMC, Vowpal
    Wabbit and ``.npz``. The format, the compression and the separator are told from the content.

    Parameters
    ----------
    train : path
        The training file, or a folder of Parquet files.
    test : path, optional
        A test file of the same kind. It is given the columns of the training file.
    label : str, optional
        The name of a table's label column, or its number from 1; or the name of an array in an
        ``.npz`` file. Not needed if it is named ``label``, ``class``, ``target`` or ``y``.
    header : bool, optional
        Whether a table's first row names its columns. By default the content decides, and a
        doubt is noted.
    encoding : str, optional
        That of text without a byte-order mark, such as ``"cp1251"`` or ``"gbk"``. By default it
        is UTF-8, or else Windows-1252 with a note.
    types : mapping, optional
        From a column's name or number to ``"number"``, ``"date"``, ``"category"``, ``"text"``,
        ``"id"`` or ``"ignore"``. The other columns' types are told from their cells.

    Returns
    -------
    Data
        With ``X_train`` of shape (m, d), ``y_train`` of shape (m,), ``X_test`` and ``y_test``
        (None without a test set), ``notes`` that say how the files were read, and a method
        ``preparation()`` that returns the first step of a pipeline.

    Raises
    ------
    OSError
        If a file cannot be opened.
    ValueError
        If a file is malformed, ambiguous or too large. The message names the cause.

    Examples
    --------
    >>> data = read_data("plants.csv", label="species")  # doctest: +SKIP
    >>> model = make_pipeline(data.preparation(), MirrorDescentClassifier())  # doctest: +SKIP
    >>> model.fit(data.X_train, data.y_train)  # doctest: +SKIP
    """
    paths = [Path(path).expanduser() for path in (train, test) if path is not None]
    try:
        return _read(paths, None if label is None else str(label), header, encoding, types)
    except ModuleNotFoundError as error:  # which the small install lacks
        package = str(error.name).partition(".")[0].replace("bs4", "beautifulsoup4")
        advice = f"reading {paths[0].name} needs {package}: pip install {package}"
        raise ModuleNotFoundError(advice, name=error.name) from None
    except MemoryError:
        pass  # Leaving this block frees what was read.
    raise ValueError(f"{paths[0].name} needs more memory than is available; use fewer rows")


def _read(
    paths: list[Path],
    label: str | None,
    header: bool | None,
    encoding: str | None,
    types: Mapping[str, str] | None,
) -> Data:
    from mdlib.data._formats.detect import KINDS
    from mdlib.data._formats.table import Request

    notes, names = list[str](), [path.name for path in paths]
    ignored = tuple(str(name) for name, kind in (types or {}).items() if kind == "ignore")
    layout: dict[str, Any] = {}
    request = Request(notes, label, header, encoding, layout, ignored=ignored)
    parsed = [_parse(path, request) for path in paths]
    kind = layout["kind"]
    if kind == "table":
        sets = _tables(parsed, names, label, notes, types, layout)
    elif types:
        raise ValueError(f"{names[0]} is {KINDS[kind]}, and only a table's columns have types")
    else:
        sets = (_arrays if kind == "arrays" else _entries)(parsed, names, notes, layout)
    X, y = sets[0]
    X_test, y_test = sets[1] if len(sets) > 1 else (None, None)
    if y_test is not None and (new := ~np.isin(y_test, y)).any():
        notes.append(
            f"The test set has {count(int(new.sum()), 'row')} of classes absent from the training "
            f"set, which no model can get right: {listing(np.unique(y_test[new]))}."
        )
    return Data(X, y, X_test, y_test, tuple(dict.fromkeys(notes)), layout)


def _parse(path: Path, request: Any) -> Any:
    """Return the whole of a file. The first one fills the request's layout, for the second."""
    from mdlib.data import stream
    from mdlib.data._formats import cells, detect, libsvm, table

    with detect.reading(path, request) as (kind, batches):
        if kind != request.layout.get("kind", kind):
            raise ValueError(
                f"{path.name} is {detect.KINDS[kind]} and the training file is "
                f"{detect.KINDS[request.layout['kind']]}; save both in one format"
            )
        layout = {"kind": kind, "encoding": request.encoding, "revision": REVISION}
        found: Any = batches
        if kind == "table":
            whole = table.join(batches, path.name, request)
            found, kept = stream.matched(whole, request)
            layout.update(names=found.names, has_header=found.has_header)
            layout.update(dropped=sorted(set(range(len(whole.names))) - set(kept)))
            layout.update(first_year=cells.FIRST_YEAR)
        elif kind == "pairs":
            found = libsvm.join(batches)
            layout.update(features=found.names)
    if not request.layout:
        request.layout.update(layout)
    return found


def _labelled(
    labels: list[Any], names: list[str], notes: list[str], cased: bool = False
) -> list[tuple[Any, Any]]:
    from mdlib.data._formats.labels import unify

    result = unify(labels, notes, cased)
    for name, (y, present) in zip(names, result, strict=True):
        if not len(y):
            raise ValueError(f"{name} has no row with a label")
        if dropped := len(present) - len(y):
            notes.append(f"Left out of {name} for want of a label: {count(dropped, 'row')}.")
    return result


def _tables(
    tables: list[Any],
    names: list[str],
    label: str | None,
    notes: list[str],
    types: Mapping[str, str] | None,
    layout: dict[str, Any],
) -> list[Any]:
    from mdlib.data._formats import columns, values

    label, reason = columns.find_label(tables[0], label)
    notes.append(f"The label is {quoted(label)}, {reason}.")
    layout.update(label=label)
    tables[1:] = [columns.align(test, tables[0], label, notes) for test in tables[1:]]
    written = [values.written(table.cells[label]) for table in tables]
    labels = _labelled(written, names, notes, tables[0].cased and label in tables[0].types)
    for i, (_, present) in enumerate(labels):
        if not present.all():
            tables[i] = tables[i]._replace(cells=tables[i].cells[present])
    frames = columns.frames(tables, notes, types, layout)
    return [(X, y) for X, (y, _) in zip(frames, labels, strict=True)]


def _entries(
    files: list[Any], names: list[str], notes: list[str], layout: dict[str, Any]
) -> list[Any]:
    from mdlib.data._formats import libsvm

    labels = _labelled([file.labels for file in files], names, notes)
    matrices = libsvm.matrices(files, notes, layout)
    return [(X[present], y) for X, (y, present) in zip(matrices, labels, strict=True)]


def _arrays(
    files: list[Any], names: list[str], notes: list[str], layout: dict[str, Any]
) -> list[Any]:
    from mdlib.data._formats.libsvm import precision

    pairs = [files[0][0], files[1][0]] if files[1:] else files[0]
    if len(pairs) > len(files):
        notes.append("Its own test arrays are the test set.")
        names = names * 2
    labels = _labelled([y for _, y in pairs], names, notes)
    width, sets = pairs[0][0].shape[1], []
    layout.update(width=width, dtype=precision(pairs[0][0]))
    for (X, _), (y, present) in zip(pairs, labels, strict=True):
        if (extra := X.shape[1] - width) > 0:
            notes.append(f"The test set has {count(extra, 'feature')} unseen in training, ignored.")
        elif extra:
            notes.append(f"The test set lacks {count(-extra, 'feature')}, padded with zeros.")
        X = X[present, :width].astype(layout["dtype"], copy=False)
        sets.append((np.pad(X, ((0, 0), (0, -extra))) if extra < 0 else X, y))
    return sets
