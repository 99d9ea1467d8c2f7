"""Tell a file's format from its content, and hand it to its reader."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from mdlib.data._formats import arff, fasttext, libsvm, npz, parquet, table, text, workbook
from mdlib.data._formats.table import Request

#: The kinds of file, as messages call them.
KINDS = {"table": "a table", "pairs": "a list of index:value pairs", "arrays": "an .npz file"}
_UNREAD = {
    b"\xd0\xcf\x11\xe0": "an .xls workbook, or one with a password",
    b"ARROW1": "a Feather file",
    b"\x93NUMPY": "a single NumPy array",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"%PDF": "a PDF",
}


@contextmanager
def reading(path: Path, request: Request) -> Iterator[tuple[str, Iterable[Any]]]:
    """Open a file. Give its kind, and its batches of rows: `Table`, `Entries` or arrays."""
    with text.opened(path, whole=not request.predicting) as file:
        yield _read(file, path.name, request)


def _read(file: IO[bytes], name: str, request: Request) -> tuple[str, Iterable[Any]]:
    start = file.read(8)
    if start.startswith(text.ZIP):
        archive = text.members(file, name)
        if "xl/workbook.xml" in archive.namelist():
            return "table", workbook.read(archive, file, name, request)
        return "arrays", npz.read(archive, name, request)
    if start.startswith(b"PAR1") and not start[4:].isascii() or start.startswith(b"PAR1\x15"):
        return "table", parquet.read(file, name, request)
    for magic, what in _UNREAD.items():
        if start.startswith(magic):
            raise ValueError(f"{name} is {what}, which is not read; save it as CSV")
    source = text.Text(file, name, request.encoding, request.layout.get("encoding"))
    if not (head := source.head.lstrip()):
        raise ValueError(f"{name} is empty")
    if not (source.is_unicode or request.encoding):
        request.notes.append(source.doubt())
    markup = head[:20].lower().startswith(("<!doctype", "<html", "<?xml"))
    if markup or (head.startswith(("{", "[{", "[\n")) and '":' in head[:500]):
        raise ValueError(f"{name} is JSON, HTML or XML, which is not read; save it as CSV")
    for reader in (arff, fasttext):
        if reader.recognises(head):
            return "table", reader.read(source, request)
    # For a model of text, "10:30" is a line like any other.
    plain = request.predicting and request.lone_text
    if not plain and (dialect := libsvm.dialect(source.head, request)):
        return "pairs", libsvm.read(source, dialect, request)
    return "table", table.read(source, request)
