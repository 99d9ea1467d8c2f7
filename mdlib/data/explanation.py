"""Say which words or columns of a row speak for its predicted class."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from mdlib.data import terms
from mdlib.data.prepare import Preparation, Prepared
from mdlib.data.words import is_unspaced


def reasons(
    preparation: Preparation, classifier: Any, rows: Prepared, labels: NDArray, n: int
) -> list[dict[str, float]]:
    """Return for each row its `n` strongest parts, with what they add to its label's score."""
    if n < 1:
        raise ValueError(f"n must be at least 1, not {n}")
    X, w = sp.csr_array(rows.matrix), classifier._by_feature()
    chosen = np.repeat(np.searchsorted(classifier.classes_, labels), np.diff(X.indptr))
    encoders, numbers = preparation.encoders(), preparation.number_names()
    usual = w.mean(axis=1)
    # By the mean, a number that decides one class would be the first reason for every other.
    usual[: len(numbers)] = np.median(sp.csr_array(w[: len(numbers)]).toarray(), axis=1)
    effects = X.data * (w[X.indices, chosen] - usual[X.indices]) if X.nnz else X.data
    names = {c: e.names() for c, e in encoders.items() if not isinstance(e, terms.Vocabulary)}
    result = []
    for i, (first, end) in enumerate(zip(X.indptr[:-1], X.indptr[1:], strict=True)):
        places, values, start = X.indices[first:end], effects[first:end], len(numbers)
        parts: dict[str, float] = defaultdict(float)
        parts.update((numbers[j], x) for j, x in _between(places, values, 0, start).items())
        for column, encoder in encoders.items():
            own = _between(places, values, start, start + encoder.width)
            start += encoder.width
            if column in numbers:  # a code
                parts[column] += sum(own.values())
            elif column in names:
                parts.update((f"{column}: {names[column][j]}", x) for j, x in own.items())
            else:
                for word, effect in _by_word(encoder, rows.cells[column][i], own).items():
                    parts[f"{column}: {word}"] += effect
        best = sorted(parts, key=parts.__getitem__, reverse=True)[: 0 if rows.blank[i] else n]
        result.append({part: parts[part] for part in best if parts[part] > 0})
    return result


def _between(places: NDArray, values: NDArray, start: int, end: int) -> dict[int, float]:
    inside = (start <= places) & (places < end)
    return dict(zip((places[inside] - start).tolist(), values[inside].tolist(), strict=True))


def _by_word(
    vocabulary: terms.Vocabulary, cell: str, effects: dict[int, float]
) -> dict[str, float]:
    """Share out each feature's effect among the words that its terms come from."""
    words, others = terms.of_cell(vocabulary.spell(cell))
    # A script without spaces has no words to name, so its pieces stand for themselves.
    owned = [
        (term, term.strip("[]") if is_unspaced(word) else word)
        for word in words
        for term in terms.of_word(word)
    ]
    for term in others:
        is_whole = len(term) > 1 and term[0] == '"'
        owned += [(term, word) for word in ((words or [term]) if is_whole else term.split())]
    found = [(vocabulary.index[term], word) for term, word in owned if term in vocabulary.index]
    sharing = Counter(vocabulary.places[at] for at, _ in found)
    result: dict[str, float] = defaultdict(float)
    for at, word in found:
        # A term that every row has acts as an intercept, and decides nothing about this row.
        rarity, place = 1 - vocabulary.counts[at] / vocabulary.rows, vocabulary.places[at]
        result[word] += float(rarity * effects.get(place, 0.0) / sharing[place])
    return result
