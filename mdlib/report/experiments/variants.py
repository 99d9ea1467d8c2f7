"""The steps from plain stochastic descent to the default, one device at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self
from unittest.mock import patch

from mdlib import MirrorDescentClassifier
from mdlib._solvers import auto as defaults


class FromZero(MirrorDescentClassifier):
    """The classifier without its start at the class means."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train from w = 0, on X of shape (m, d) and y of shape (m,)."""
        with patch.object(defaults, "START", 0.0):
            return super().fit(X, y, sample_weight)


class NoRests(MirrorDescentClassifier):
    """The classifier without its rests."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Score every row in every pass, on X of shape (m, d) and y of shape (m,)."""
        with patch.object(defaults, "drift", lambda loss: 0.0):
            return super().fit(X, y, sample_weight)


_euclidean = partial(MirrorDescentClassifier, "euclidean")
VARIANTS: dict[str, Callable[..., MirrorDescentClassifier]] = {
    "Euclidean, last iterate": partial(_euclidean, average=None),
    "Euclidean, uniform average": partial(_euclidean, average="uniform"),
    "Euclidean": _euclidean,
    "adaptive": partial(MirrorDescentClassifier, "adaptive"),
    "whitened, from zero": partial(FromZero, rivals=None),
    "whitened": partial(MirrorDescentClassifier, rivals=None),
    "default, no rests": NoRests,
    "default": MirrorDescentClassifier,
}
