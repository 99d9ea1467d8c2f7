"""Find the table in delimited text: its separator, its header and its rows."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdlib.data._formats.cells import MISSING, clean, fold, is_date, is_number
from mdlib.data._formats.text import count, quoted

MAX_CELLS = 10**8
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
#: Names that mark the label column, the surest first.
LABEL_NAMES = (("label", "labels", "class", "target", "classlabel"), ("y",))

Row = tuple[int, list[str]]


class Table(NamedTuple):
    """The cells of a file as text, with the line on which each row starts."""

    file: str
    separator: str
    names: list[str]
    has_header: bool
    cells: NDArray
    lines: NDArray
    #: The positions of the columns that a header leaves unnamed, as it does a row index.
    blank_names: tuple[int, ...] = ()
    #: The types that the file itself declares, by column name.
    types: Mapping[str, str] = MappingProxyType({})
    #: The decimal mark, if the format fixes it.
    mark: str | None = None


def parse(
    text: str, file: str, label: str | None, notes: list[str], headed: bool | None = None
) -> Table:
    """Return the table, without the titles, comments and empty rows around it."""
    if hint := re.match(r'"?sep=(.)"?[,;\t]*(?=\n)', text, re.IGNORECASE):
        text = text[hint.end() :]
    separator = hint[1] if hint else _separator(text, file)
    if separator != " " and text.count(separator) > MAX_CELLS:
        raise ValueError(f"{file} has more than the limit of {MAX_CELLS:,} cells; use fewer rows")
    rows = list(_rows(text, separator, file))
    if not rows:
        raise ValueError(f"{file} has no rows")
    width = _usual_width(rows[:1000])
    start, has_header = _start(rows[:200], width, label)
    has_header = has_header if headed is None else headed
    skipped = [line for line, _ in rows[:start]]
    header = [clean(cell) for cell in rows[start][1]] if has_header else []
    if len(header) == width - 1 and any(row[-1].strip() for _, row in rows[start + 1 :]):
        header.insert(0, "")  # R writes no name above its row names.
    width = max(width, len(header))
    body = rows[start + has_header :]
    while body and _is_footer(body, width):
        skipped.append(body.pop()[0])
    kept = []
    for line, row in body:
        repeated = has_header and row == rows[start][1]
        if repeated or (row[0].startswith("#") and (len(row) != width or _filled(row) == 1)):
            skipped.append(line)
        elif (
            len(row) < width and any(header[len(row) :] or [not has_header]) or _filled(row[width:])
        ):
            raise ValueError(
                f"{file}, line {line}: {count(len(row), 'cell')} where the table has {width}, in "
                f"{quoted(separator.join(row))}; quote any cell that holds {quoted(separator)}"
            )
        else:
            kept.append((line, row if len(row) == width else (row + [""] * width)[:width]))
    if not kept:
        raise ValueError(f"{file} has no rows below its header")
    if skipped:
        lines = ", ".join(map(str, sorted(skipped)[:10])) + (", ..." if skipped[10:] else "")
        notes.append(f"Lines of {file} skipped as titles, comments or totals: {lines}.")
    cells = np.array([row for _, row in kept], dtype=object)
    header += [""] * (width - len(header))
    used = [j for j in range(width) if header[j] or any(cell.strip() for cell in cells[:, j])]
    names = _unique([header[j] or f"column {i}" for i, j in enumerate(used, 1)])
    blank = tuple(i for i, j in enumerate(used) if has_header and not header[j])
    numbers = np.array([n for n, _ in kept])
    return Table(file, separator, names, has_header, cells[:, used], numbers, blank)


def _rows(text: str, separator: str, file: str) -> Iterator[Row]:
    if separator == " ":
        text = re.sub(r"(?m)^ +| +$", "", text.replace("\t", " "))
    elif '" ' in text:
        # Strict parsing finds an unclosed quote, but would also reject a space after a closed one.
        text = re.sub(rf'(?m)" +(?={re.escape(separator)}|$)', '"', text)
    csv.field_size_limit(max(csv.field_size_limit(), 2**24))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if any(cell.strip() for cell in row):
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        begins = next(itertools.islice(io.StringIO(text), line - 1, None)).strip()
        raise ValueError(
            f"{file}, line {line}: a quotation mark is unclosed or misplaced in {quoted(begins)} "
            f"({error})"
        ) from None


def _separator(text: str, file: str) -> str:
    """Choose the separator that cuts the most lines into the same number of cells."""
    sample = [line for line in text[:2_000_000].split("\n")[:300] if line.strip()]
    bare = re.sub(r'"[^"]*"', "q", "\n".join(sample)).split("\n")
    bare = [line for line in bare if not line.startswith("#")] or bare
    shares = {}
    for separator in SEPARATORS:
        widths = Counter(len(line.split(separator.strip(" ") or None)) for line in bare)
        del widths[1]
        shares[separator] = max(widths.values(), default=0) / len(bare)
    # Commas and spaces also occur inside cells, so an earlier separator wins a near tie.
    if max(shares[separator] for separator in "\t;|,") >= 0.5:
        del shares[" "]
    if not (best := max(shares.values())):
        raise ValueError(
            f"{file} is not a table, LIBSVM or Vowpal Wabbit: found no separator in "
            f"{quoted(sample[0])}"
        )
    return next(separator for separator, share in shares.items() if share >= min(0.8 * best, best))


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row) for _, row in rows if len(row) > 1)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _start(rows: list[Row], width: int, label: str | None) -> tuple[int, bool]:
    """Return the position of the table's first row, and whether that row is a header."""
    sample = [[clean(cell) for cell in row] for _, row in rows[:60]]
    usual = np.median([_filled(row) for row in sample[len(sample) // 2 :]])
    full = [i for i, row in enumerate(sample) if len(row) >= width - 1 and _filled(row) > usual / 2]
    full = [i for i in full if _filled(sample[i]) > 1] or [0]
    later = [sample[i] for i in full[len(full) // 2 :] if len(sample[i]) >= width]
    numeric = [
        j for j in range(min(width, 50)) if 2 * sum(_is_value(r[j]) for r in later) > len(later)
    ]

    def like_data(row: list[str]) -> bool:
        cells = [row[j] for j in numeric if j < len(row) and row[j].lower() not in MISSING]
        return len(row) >= width and 2 * sum(map(_is_value, cells)) > len(cells)

    def names_label(row: list[str]) -> bool:
        wanted = {fold(label)} if label and not label.isdigit() else set(LABEL_NAMES[0])
        return bool(wanted & set(map(fold, row)))

    above = list(itertools.takewhile(lambda i: not like_data(sample[i]), full))[:20]
    if not numeric:
        fullest = max(above or full, key=lambda i: (names_label(sample[i]), _filled(sample[i])))
        first = next(i for i in full if len(sample[i]) >= width or i == fullest)
        named = names_label(sample[fullest])
        recurs = any(
            a and a == b
            for r in sample[first + 1 :]
            for a, b in zip(sample[first], r, strict=False)
        )
        return (fullest, True) if named else (first, not recurs)
    if above:
        comment = {i: sample[i][0].startswith("#") for i in above}
        return max(
            above, key=lambda i: (not comment[i], names_label(sample[i]), _filled(sample[i]))
        ), True
    # A header of numbers: pandas' 0, 1, 2, ..., or wavelengths beside a named label.
    row = sample[full[0]]
    digits = [cell for cell in row if cell.isdigit()]
    counts = len(digits) >= max(3, len(row) - 2) and digits == list(map(str, range(len(digits))))
    return full[0], counts or names_label(row)


def _is_footer(body: list[Row], width: int) -> bool:
    row = body[-1][1]
    first = next(clean(cell) for cell in row if cell.strip())
    if re.fullmatch(r"(?i)(grand )?(totals?|sum):?", first):
        return not any(first in other for _, other in body[:-1])
    return _filled(row) == 1 and (width > 2 or len(row) == 1) and not _is_value(first)


def _unique(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    result = []
    for name in names:
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return result
