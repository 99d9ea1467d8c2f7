"""The features of the text data sets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: A text and its label.
Rows = Sequence[Sequence[str]]


def arrays(train: Rows, test: Rows, text: bool) -> tuple[Any, NDArray, Any, NDArray]:
    """Return ``X, y, X_test, y_test``: the texts, or their TF-IDF fitted on the training rows."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    # An array of fixed-width strings would pad every text to the longest.
    X, X_test = (np.array([row[0] for row in rows], dtype=object) for rows in (train, test))
    y, y_test = (np.array([row[1] for row in rows], dtype=str) for rows in (train, test))
    if not text:
        words = TfidfVectorizer(sublinear_tf=True, dtype=np.float32)
        X, X_test = words.fit_transform(X).sorted_indices(), words.transform(X_test)
    return X, y, X_test, y_test
