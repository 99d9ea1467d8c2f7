"""What a cell means: nothing, a number, a date or words."""

import re
import unicodedata
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

MISSING = frozenset(
    ["", "na", "n/a", "n.a.", "nan", "null", "none", "nil", "missing", "<na>", "nat", "\\n"]
    + ["?", ".", "-", "--", "\u2013", "\u2014", "#n/a", "#na", "#div/0!", "#value!", "#num!"]
    + ["#ref!", "#name?", "#null!"]
)
#: A year of two digits is this one or one of the next 99, as on Windows.
FIRST_YEAR = 1950
_NUMERIC = (int, float, Decimal, np.integer, np.floating, np.bool_)
#: The cells that are more than text.
TYPED = (*_NUMERIC, date, time, timedelta)

_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\u200b\u200e\u200f\u2060]")
_UNIT = re.compile(r"[$€£¥₹%]|\b(?:USD|EUR|GBP|CHF)\b")
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?|[-+]?inf(?:inity)?",
        re.IGNORECASE,
    )
    for mark, group in (".,", ",.")
}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY_AND_MONTH = re.compile(r"^(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?![\d.])")
_DATE = re.compile(
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d(?:\d\d)?|\d\d?\.\d\d?\.\d{{4}}"
    rf"|\d\d\.\d\d\.\d\d|\d\d?[- ]{_MONTH}[- ,]+\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}})"
    r"(?:,?[ T]\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
_SHORT_YEAR = re.compile(rf"(?i)^(\d\d?[-/. ](?:\d\d?[-/.]|{_MONTH}[- ,]+))(\d\d)(?!\d)")
_DURATION = re.compile(r"(?:(\d+) days?,? )?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)")
# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between their words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_RUN = re.compile(f"[{_UNSPACED}]+")
# To Python a vowel sign, as in Hindi or Arabic, is not a letter.
_WORD = re.compile(r"[\w\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0dff]+|[^\w\s]")


def spell(cell: Any) -> str:
    """Return a cell as text."""
    if isinstance(cell, str):
        return cell
    if pd.isna(cell):
        return ""
    # pandas turns whole numbers into floats beside a gap.
    return str(cell).removesuffix(".0") if isinstance(cell, float | np.floating) else str(cell)


def clean(cell: str) -> str:
    """Drop surrounding and repeated spaces, invisible marks, and a spreadsheet's ``="..."``."""
    cell = " ".join((cell if cell.isprintable() else _INVISIBLE.sub("", cell)).split())
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell


def fold(name: str) -> str:
    """Return a name without its case, accents and word separators."""
    letters = unicodedata.normalize("NFKD", clean(name).casefold())
    return re.sub(r"[\s_\-\u0300-\u036f]", "", letters)


def category(cell: str) -> str:
    """Return a word without its case, its letters' width, or a final full stop."""
    return unicodedata.normalize("NFKC", cell).casefold().removesuffix(".")


def words(cell: str) -> list[str]:
    """Return a text's words and signs. Where a script has no spaces: its letters and their pairs.

    A saved model's vocabulary was made by this function, so its results must not change.
    """
    if cell.isascii():
        return _WORD.findall(cell)
    runs = _RUN.findall(cell)
    pieces = [run[i : i + n] for run in runs for n in (1, 2) for i in range(len(run) + 1 - n)]
    return _WORD.findall(_RUN.sub(" ", cell)) + pieces


def word_count(cell: str) -> float:
    """Return the number of words, taking two letters for one where a script has no spaces."""
    return len(_RUN.sub(" ", cell).split()) + sum(map(len, _RUN.findall(cell))) / 2


def number(cell: str, mark: str) -> float:
    """Return the number that a cell spells with this decimal mark, or NaN."""
    cell = unicodedata.normalize("NFKC", cell).replace("\u2212", "-").replace("\u2013", "-")
    scale = 100 if "%" in cell else 1
    cell = re.sub(r"^([-+]) ", r"\1", _UNIT.sub("", cell).removeprefix("'").strip())
    if cell.startswith("(") and cell.endswith(")"):
        cell = "-" + cell[1:-1].strip()
    elif cell.endswith("-"):
        cell = "-" + cell[:-1]
    if not _NUMBERS[mark].fullmatch(cell):
        return np.nan
    groups = "[ '’,]" if mark == "." else "[ '’.]"
    return float(re.sub(groups, "", cell).replace(",", ".")) / scale


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return not (np.isnan(number(cell, ".")) and np.isnan(number(cell, ",")))


def seconds(cell: Any) -> float:
    """Return a duration or a time of day in seconds, or NaN."""
    if isinstance(cell, timedelta):
        return cell / timedelta(seconds=1)
    if not isinstance(cell, str | time) or not (match := _DURATION.fullmatch(str(cell))):
        return np.nan
    return float(np.dot([float(part) for part in match.groups("0")], [86400, 3600, 60, 1]))


def amount(cell: Any, kind: str) -> float:
    """Return a typed number, or a typed date as days since 1970. NaN if it is of another kind."""
    if kind == "date":
        return pd.Timestamp(cell).timestamp() / 86400 if isinstance(cell, date) else np.nan
    return float(cell) if isinstance(cell, _NUMERIC) else np.nan


def kind(cell: Any) -> str | None:
    """Return "number" or "date" if a cell is one. A duration is a number, and a truth is not."""
    if isinstance(cell, bool | np.bool_):
        return None
    if not isinstance(cell, str):
        return "date" if isinstance(cell, date) else "number"
    if is_number(cell) or _DURATION.fullmatch(cell):
        return "number"
    return "date" if _DATE.fullmatch(cell) else None


def numbers(cells: Sequence[str], mark: str) -> NDArray:
    """Apply `number` to each cell, quickly if all are plain."""
    joined = "\n".join(cells)
    if not re.search(rf"[^-+0-9eE\n{mark}]", joined):
        with suppress(ValueError):
            return np.array(joined.replace(",", ".").split("\n"), dtype=float)
    return np.array([number(cell, mark) for cell in cells])


def decimal_marks(cells: Sequence[str]) -> set[str]:
    """Return the marks that some cell proves: 1,5 proves the comma, and 1,500 proves nothing."""
    marked = [cell for mark in ".," for cell in islice((c for c in cells if mark in c), 200)]
    point, comma = np.isnan(numbers(marked, ".")), np.isnan(numbers(marked, ","))
    return {mark for mark, only in ((".", comma & ~point), (",", point & ~comma)) if only.any()}


def date_orders(cells: Sequence[str]) -> tuple[set[str], list[str]]:
    """Return the orders that dates prove, as 25/03/2024 does "day", and the dates that need one."""
    found = [m for m in map(_DAY_AND_MONTH.match, cells) if m]
    orders = {"day" for m in found if int(m[1]) > 12 or m[2] == "."}
    orders |= {"month" for m in found if int(m[3]) > 12}
    return orders, [m.string for m in found if int(m[1]) != int(m[3])]


def full_year(year: int, first: int) -> int:
    """Return the year from `first` on that ends in the same two digits."""
    return first + (year - first) % 100


def days(cells: Sequence[str], dayfirst: bool, first_year: int) -> NDArray:
    """Return each date as days since 1970, or NaN."""

    def plain(cell: str) -> str | None:
        # Left to itself, pandas would choose the century by today's date.
        cell = _SHORT_YEAR.sub(lambda m: f"{m[1]}{full_year(int(m[2]), first_year)}", cell)
        # Told that the day is first, it would also swap it in a date that starts with the year.
        cell = _DAY_AND_MONTH.sub(r"\4-\3-\1" if dayfirst else r"\4-\1-\3", cell)
        return cell if _DATE.fullmatch(cell) else None

    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(list(map(plain, cells)), format="mixed", errors="coerce", utc=True)
    return np.asarray((dates - pd.Timestamp(0, tz="UTC").as_unit("s")) / pd.Timedelta(days=1))
