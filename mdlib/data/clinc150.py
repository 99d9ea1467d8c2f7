"""CLINC150: short requests to an assistant, each with one of 150 intents."""

import json
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from mdlib.data.download import fetch
from mdlib.data.text import arrays

ADDRESS = (
    "https://raw.githubusercontent.com/clinc/oos-eval/"
    "828f8093932c8fe6ca7936c3d2e52903b1c523de/data/"
)
CHECKSUMS = {
    "clinc150/data_full.json": "36923c3705a59e08fe9c3883d8bc2dd966ef93e22cb78ac41171782a698d56e0"
}


def load_clinc150(*, text: bool = False) -> tuple[Any, NDArray, Any, NDArray]:
    """Return the published training and test sentences of CLINC150 that are in scope.

    The file is found or downloaded as by `load_aloi`, which raises the same errors.

    Parameters
    ----------
    text : bool
        Return arrays of sentences in place of their TF-IDF.

    Returns
    -------
    X_train : CSR matrix of shape (15000, d), float32
    y_train : ndarray of shape (15000,)
        The names of the intents, such as "translate".
    X_test : CSR matrix of shape (4500, d), float32
    y_test : ndarray of shape (4500,)
    """
    parts = json.loads(fetch_clinc150()[0].read_bytes())
    return arrays(parts["train"], parts["test"], text)


def fetch_clinc150() -> list[Path]:
    """Return the path of the verified file, in a list, downloading it if need be."""
    return fetch(CHECKSUMS, ADDRESS)
