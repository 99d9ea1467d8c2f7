"""Writing a file whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary name, which becomes `path` if the block ends without an error."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise OSError(f"cannot write {path}: it is a folder or a stream, not a file")
    try:
        folder = tempfile.TemporaryDirectory(prefix=".mdlib-", dir=target.parent)
    except OSError as error:
        raise type(error)(f"cannot write {path}: {error.strerror} ({target.parent})") from None
    with folder:
        yield (partial := Path(folder.name, "partial"))
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            partial.chmod(target.stat().st_mode)
        partial.replace(target)
