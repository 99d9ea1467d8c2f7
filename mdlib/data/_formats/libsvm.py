"""Lines of ``label index:value ...`` (LIBSVM) or ``label | index:value ...`` (Vowpal Wabbit)."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mdlib.data._formats.text import count, listing, quoted

#: The squared norm of a row must fit in float32.
MAX_VALUE = 1e15
#: Wider than this, and mostly unused, the indices are renumbered.
RENUMBER_FROM = 10_000

_PAIR = r"[0-9]{1,15}+:[-+]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?+[0-9]++)?+"
_PAIRS = re.compile(rf"(?:{_PAIR}(?:[ \t]++|$))*+")
_COMMENT = re.compile(r"(?:^|\s)#.*")
_LIBSVM = re.compile(r"[^\s|]+\s+(?:qid:\S+\s+)?-?\d+:\S*(?:\s+\S+:\S*|\s*$)")
_VOWPAL = re.compile(r"[^|,;]*\|\S*(?:\s+[^\s|]+)*?\s+[^\s|]+:[^|]*$|\S+\s*\|(?:\s+\d+){2,}\s*$")


class Entries(NamedTuple):
    """The labels of a file and its entries, with the indices as written."""

    labels: list[str]
    rows: NDArray
    indices: NDArray
    values: NDArray


def dialect(text: str) -> str | None:
    """Return the format's name if the text begins like LIBSVM or Vowpal Wabbit, else None."""
    lines = [_COMMENT.sub("", line[:2000]).strip() for line in text[:200_000].split("\n")]
    lines = [line for line in lines if len(line.split()) > 1 or "," in line or ";" in line][:50]
    for name, pattern in (("Vowpal Wabbit", _VOWPAL), ("LIBSVM", _LIBSVM)):
        # A table's row may end in a time of day, but then its "label" holds separators, or
        # there is a header.
        like = [s for s in lines if pattern.match(s) and not re.match(r"\S*(;|,\S*[^\d,\s])", s)]
        if like and 2 * len(like) >= len(lines) and re.search(r"[:\d]", lines[0]):
            return name
    return None


def parse(text: str, name: str, vowpal: bool) -> Entries:
    """Parse every line, or name the first token that is wrong."""
    labels, bodies, numbers = [], [], []
    for number, line in enumerate(text.split("\n"), 1):
        line = (_COMMENT.sub("", line) if "#" in line else line).strip()
        if not line:
            continue
        try:
            label, body = _split(line, vowpal)
        except ValueError as error:
            raise ValueError(f"{name}, line {number}: {error}") from None
        labels.append(label)
        bodies.append(body)
        numbers.append(number)
    rows = np.repeat(np.arange(len(bodies), dtype=np.int32), [b.count(":") for b in bodies])
    pairs = np.fromstring(" ".join(bodies).replace(":", " "), sep=" ").reshape(-1, 2)
    if (huge := np.flatnonzero(np.abs(pairs[:, 1]) > MAX_VALUE)).size:
        row = rows[huge[0]]
        token = bodies[row].split()[huge[0] - np.searchsorted(rows, row)]
        raise ValueError(
            f"{name}, line {numbers[row]}: {quoted(token)} is beyond the limit of {MAX_VALUE:g}"
        )
    return Entries(labels, rows, pairs[:, 0].astype(np.int64), pairs[:, 1].astype(np.float32))


def _split(line: str, vowpal: bool) -> tuple[str, str]:
    if vowpal:
        label, bar, body = line.partition("|")
        if not bar or len(label.split()) != 1:
            raise ValueError(
                f"expected one label and a bar, not {quoted(label)}; weights and tags are not read"
            )
    else:
        label, body = (*line.split(None, 1), "")[:2]
    label, body = label.strip(), body.strip()
    if re.fullmatch(r"(?:\d+|qid):\S*", label):
        raise ValueError(f"expected a label before {quoted(label)}")
    if re.fullmatch(r"\d+(?:,\d+)+", label):
        raise ValueError(f"{quoted(label)} is a list of labels, and a row must have just one")
    if _PAIRS.fullmatch(body):
        return label, body
    tokens = [token for token in body.split() if not token.startswith("qid:")]
    if vowpal:
        tokens = [token + ":1" if token.isdigit() else token for token in tokens]
    for token in tokens:
        if not _PAIRS.fullmatch(token):
            raise ValueError(
                f"{quoted(token)} is not index:value, with an index of 1 to 15 digits and a finite "
                "number" + ("; namespaces and named features are not read" if vowpal else "")
            )
    return label, " ".join(tokens)


def matrices(
    files: list[Entries], notes: list[str], layout: dict[str, Any]
) -> list[sparse.csr_matrix]:
    """Give the training file and the test file the same columns: those of the training file."""
    used = np.unique(files[0].indices)
    if not used.size:
        raise ValueError("the training file has labels but no features")
    base = 0 if any((file.indices == 0).any() for file in files) else 1
    notes.append(f"Feature indices start at {base}" + (" in both files." if files[1:] else "."))
    width = int(used[-1]) + 1 - base
    renumber = width > max(RENUMBER_FROM, 2 * len(used))
    if renumber:
        notes.append(
            f"Indices run up to {used[-1]:,}, but only {len(used):,} occur in the training file. "
            "They are renumbered in order."
        )
    layout.update(kind="pairs", base=base, indices=used, renumbered=renumber, features=[])
    layout.update(width=len(used) if renumber else width)
    result = []
    for file in files:
        seen = np.isin(file.indices, used)
        indices = file.indices[seen]
        columns = np.searchsorted(used, indices) if renumber else indices - base
        shape = len(file.labels), len(used) if renumber else width
        X = sparse.csr_matrix((file.values[seen], (file.rows[seen], columns)), shape=shape)
        if X.nnz < len(indices):
            repeats = count(len(indices) - X.nnz, "value")
            notes.append(f"Added to an earlier value at the same index of a line: {repeats}.")
        if (unseen := np.unique(file.indices[~seen])).size:
            notes.append(
                f"The test file has {count(len(unseen), 'feature')} unseen in the training file, "
                f"ignored: {listing(unseen)}."
            )
        if file.indices.max(initial=0) < used[-1]:
            notes.append("The test file is narrower than the training file, and padded with zeros.")
        result.append(X)
    return result
