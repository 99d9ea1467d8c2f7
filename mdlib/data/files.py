"""Read a user's labelled data, whatever its format."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlib.data._formats import libsvm, npz, text
from mdlib.data._formats.text import count, quoted

# The modules that need pandas are imported on first use, to keep `import mdlib` quick.


@dataclass(frozen=True, eq=False)
class Data:
    """Labelled examples as `read_data` found them. Nothing has been fitted to them.

    Attributes
    ----------
    X_train : DataFrame, CSR matrix or ndarray of shape (m, d)
        From a table, from LIBSVM or Vowpal Wabbit, or from ``.npz``. A missing number is NaN.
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
    # An older pickle has no layout, and finds this default on the class.
    layout: dict[str, Any] | None = None

    def preparation(self, *, standardize: bool = True, unit_rows: bool = False) -> Any:
        """Return an unfitted transformer that turns these features into a float32 matrix.

        It fills a missing number with the column's median, and turns categories into
        indicators and free text into TF-IDF weights. After a table it also takes raw rows, such
        as those of ``pandas.read_csv``: it finds its columns by name, and converts their cells
        as `read_data` does.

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
    """Read labelled data from CSV, TSV, LIBSVM, plain Vowpal Wabbit or ``.npz`` files.

    The format, compression, encoding and separator are told from the content.

    Parameters
    ----------
    train : path
        The training file.
    test : path, optional
        A test file of the same kind. It is given the columns of the training file.
    label : str, optional
        The name of a table's label column, or its number from 1; or the name of an array in an
        ``.npz`` file. Not needed if it is named ``label``, ``class``, ``target`` or ``y``.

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
    label = None if label is None else str(label)
    notes: list[str] = []
    kinds, parsed = zip(
        *(_parse(path, label, notes, header, encoding) for path in paths), strict=True
    )
    if len(set(kinds)) > 1:
        raise ValueError(
            f"{paths[0].name} is {kinds[0]} and {paths[1].name} is {kinds[1]}; "
            "save both in one format"
        )
    names = [path.name for path in paths]
    layout: dict[str, Any] = {}
    if kinds[0] == "a table":
        sets = _tables(list(parsed), names, label, notes, types, layout)
    elif types:
        raise ValueError(f"{names[0]} is {kinds[0]}, and only a table's columns have types")
    else:
        assemble = _arrays if kinds[0] == "an .npz file" else _entries
        sets = assemble(list(parsed), names, notes, layout)
    (X, y), (X_test, y_test) = sets[0], sets[1] if sets[1:] else (None, None)
    if y_test is not None and (new := ~np.isin(y_test, y)).any():
        notes.append(
            f"The test set has {count(int(new.sum()), 'row')} of classes absent from the training "
            f"set, which no model can get right: {text.listing(np.unique(y_test[new]))}."
        )
    return Data(X, y, X_test, y_test, tuple(notes), layout)


def _parse(
    path: Path, label: str | None, notes: list[str], header: bool | None, encoding: str | None
) -> tuple[str, Any]:
    from mdlib.data._formats import table

    name, content = path.name, text.read_bytes(path)
    if content.startswith(text.ZIP):
        notes.append(f"{name} is a NumPy archive.")
        return "an .npz file", npz.parse(content, name, label)
    string, encoding = text.decode(content, name, encoding)
    del content
    if not string.strip():
        raise ValueError(f"{name} is empty")
    if string.lstrip()[:20].lower().startswith(("{", "[{", "[\n", "<!doctype", "<html", "<?xml")):
        first = string.lstrip().partition("\n")[0].strip()
        if '":' in string[:500] or first.startswith("<"):
            raise ValueError(f"{name} is JSON, HTML or XML, which is not read; save it as CSV")
    if dialect := libsvm.dialect(string):
        if label is not None:
            raise ValueError(
                f"{name} is in {dialect} format, where the label starts each line and there is "
                f"no column {quoted(label)}; leave out --label"
            )
        notes.append(f"{name} is in {dialect} format, in {encoding}.")
        return "a list of index:value pairs", libsvm.parse(string, name, dialect != "LIBSVM")
    position = len(notes)
    found = table.parse(string, name, label, notes, header)
    notes.insert(
        position,
        f"{name} is a table in {encoding}, {'with' if found.has_header else 'without'} a header, "
        f"separated by {table.SEPARATORS.get(found.separator, quoted(found.separator))}.",
    )
    return "a table", found


def _labelled(labels: list[Any], names: list[str], notes: list[str]) -> list[tuple[Any, Any]]:
    from mdlib.data._formats.labels import unify

    result = unify(labels, notes)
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
    from mdlib.data._formats import columns

    j, reason = columns.find_label(tables[0], label)
    notes.append(f"The label is {quoted(tables[0].names[j])}, {reason}.")
    layout.update(kind="table", names=tables[0].names, label=tables[0].names[j])
    layout.update(has_header=tables[0].has_header)
    tables[1:] = [columns.align(test, tables[0], j, notes) for test in tables[1:]]
    labels = _labelled([table.cells[:, j] for table in tables], names, notes)
    tables = [
        table._replace(cells=table.cells[present], lines=table.lines[present])
        for table, (_, present) in zip(tables, labels, strict=True)
    ]
    return [
        (X, y)
        for X, (y, _) in zip(columns.frames(tables, j, notes, types, layout), labels, strict=True)
    ]


def _entries(
    files: list[Any], names: list[str], notes: list[str], layout: dict[str, Any]
) -> list[Any]:
    labels = _labelled([file.labels for file in files], names, notes)
    matrices = libsvm.matrices(files, notes, layout)
    return [(X[present], y) for X, (y, present) in zip(matrices, labels, strict=True)]


def _arrays(
    files: list[Any], names: list[str], notes: list[str], layout: dict[str, Any]
) -> list[Any]:
    pairs = [files[0][0], files[1][-1]] if files[1:] else files[0]
    if len(pairs) > len(files):
        notes.append("Its own test arrays are the test set.")
        names = names * 2
    labels = _labelled([y for _, y in pairs], names, notes)
    width, sets = pairs[0][0].shape[1], []
    layout.update(kind="arrays", width=width)
    for name, (X, _), (y, present) in zip(names, pairs, labels, strict=True):
        if (extra := X.shape[1] - width) > 0:
            notes.append(f"The test set has {count(extra, 'feature')} unseen in training, ignored.")
        elif extra:
            notes.append(f"The test set lacks {count(-extra, 'feature')}, padded with zeros.")
        if gaps := int(np.isnan(X).sum()):
            notes.append(f"{name} has {count(gaps, 'missing value')} (NaN).")
        sets.append((np.pad(X[present, :width], ((0, 0), (0, max(0, -extra)))), y))
    return sets
