"""The steps from plain stochastic descent to the default, one device at a time."""

from collections.abc import Callable
from functools import partial

from mdlib import MirrorDescentClassifier
from mdlib._solvers.auto import Rules


class FromZero(MirrorDescentClassifier):
    """The classifier without its start at the class means."""

    _rules = Rules(start=0.0)


class NoRests(MirrorDescentClassifier):
    """The classifier without its rests."""

    _rules = Rules(rests=False)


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
