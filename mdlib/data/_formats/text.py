"""From a path to text: decompression within a limit, and the encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import unicodedata
import zipfile
import zlib
from pathlib import Path
from typing import Any

MAX_BYTES = 2**31
#: Real data never expands this much, so such an archive is refused long before `MAX_BYTES`.
MAX_RATIO = 1000
RATIO_APPLIES_FROM = 2**27
ZIP = b"PK\x03\x04"
DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)

_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ\x00": lzma.open} | {
    b"BZh%d" % level: bz2.open for level in range(1, 10)
}
_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32",
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
}


def quoted(text: object) -> str:
    """Quote a user's text for a one-line message."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def count(number: int, noun: str) -> str:
    """Return "1 row" or "2 rows"."""
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def listing(items: Any, most: int = 12) -> str:
    """Quote the first and the last of a user's names for a one-line message."""
    names = [quoted(item) for item in items]
    if len(names) > most:
        names[most - 3 : -3] = [f"... ({len(names) - most:,} more)"]
    return ", ".join(names)


def too_large(name: str) -> ValueError:
    """Return the error for a file beyond `MAX_BYTES`."""
    return ValueError(f"{name} holds more than the limit of {MAX_BYTES:,} bytes; use fewer rows")


def read_bytes(path: Path) -> bytes:
    """Return a file's content, decompressed according to its first bytes and not its name."""
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file")
    if not path.is_file():
        raise ValueError(f"{path} is a folder or a stream, not a file")
    if path.stat().st_size > MAX_BYTES:
        raise too_large(path.name)
    raw = path.read_bytes()
    opener = _open_zip if raw.startswith(ZIP) else None
    opener = next((o for magic, o in _OPENERS.items() if raw.startswith(magic)), opener)
    if opener is None:
        return raw
    content = io.BytesIO()
    try:
        with opener(io.BytesIO(raw)) as stream:
            while block := stream.read1(2**20):
                content.write(block)
                if content.tell() > MAX_BYTES:
                    raise too_large(path.name)
                if content.tell() > max(RATIO_APPLIES_FROM, MAX_RATIO * len(raw)):
                    raise ValueError(
                        f"{path.name} expands to more than the limit of {MAX_RATIO:,} times its "
                        "size; if it is really data, decompress it first"
                    )
    except DAMAGE as error:
        whole = content.getvalue()
        line, tail = whole.count(b"\n") + 1, whole[-40:].split()
        after = f", after {quoted(tail[-1].decode(errors='replace'))}" if tail else ""
        raise ValueError(
            f"{path.name}, line {line}{after}: the archive is truncated or damaged ({error})"
        ) from None
    except LookupError as error:
        raise ValueError(f"{path.name} {error}") from None
    return content.getvalue()


def _open_zip(raw: io.BytesIO) -> Any:
    """Open the one file in a zip archive. An archive of arrays is passed on as it is."""
    archive = zipfile.ZipFile(raw)
    names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
    if any(name.endswith(".npy") for name in names):
        return io.BytesIO(raw.getvalue())
    if "[Content_Types].xml" in names or "mimetype" in names:
        raise LookupError("is a workbook or a document; save the sheet as CSV")
    if len(names) != 1:
        raise LookupError(f"holds {count(len(names), 'file')}; unpack it and name one of them")
    return archive.open(names[0])


def decode(content: bytes, name: str, given: str | None = None) -> tuple[str, str]:
    """Return the text, with plain line ends and composed accents, and the encoding's name."""
    head = content[:2000]
    encodings = [codec for mark, codec in _MARKS.items() if head.startswith(mark)][:1]
    encodings = encodings or ([given] if given else [])
    if not encodings:
        # Without a mark, UTF-16 shows in the zero halves of its digits and separators.
        halves = {"UTF-16LE": head[1::2], "UTF-16BE": head[::2]}
        encodings = [codec for codec, half in halves.items() if half.count(0) > 0.6 * len(half)]
    for encoding in encodings or ["UTF-8", "Windows-1252"]:
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError:
            continue
        text = text.replace("\ufeff", "").rstrip("\x1a")
        # Fixed-width exports pad text with NUL; other control codes mean a binary file.
        if not re.search(r"^\x00|[\x01-\x06\x0e-\x19]", text[:2000]):
            text = text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
            return unicodedata.normalize("NFC", text), encoding
    raise ValueError(
        f"{name} is neither an .npz file nor text in UTF-8, UTF-16 or Windows-1252; "
        "save it as CSV in UTF-8"
    )
