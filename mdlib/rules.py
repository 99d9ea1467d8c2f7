"""Switches for the devices of the default solvers, to measure what each of them contributes."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The devices of the default solvers, for ``MirrorDescentClassifier(rules=...)``.

    They are for ablations and for watching a run: no model needs them tuned. All but
    `dense_up_to` concern the solvers that the default `fit` chooses.

    Parameters
    ----------
    start : float
        A factor on the length of the first weights, which point to the means of their classes
        and hold any threshold that decides a class. 0 starts at zero.
    rests : bool
        Whether rows that are far ahead of their rivals sit out some passes.
    refresh : bool
        Whether the lists of rivals are rebuilt during the run.
    depth : int
        The number of classes that the sparse solver's inverted index keeps for each feature.
    dense_up_to : int
        An exact run on sparse rows stores all k × d weights if there are at most this many, and
        otherwise only those that are not zero.
    watch : callable or None
        ``watch(w, z, y, rivals)`` is called before some steps, with the iterate of shape
        (k, d + 1), the unit row of shape (d + 1,), the index of its class, and the indices of the
        classes that the step will score: none, if the row rests. `w` and `z` are in the solver's
        coordinates, and the sparse solver's `w` is a sparse matrix. Copy what you keep, and change
        nothing. A model file does not hold this function.
    stride : int
        The most steps between two calls of `watch`.

    Examples
    --------
    >>> from mdlib import MirrorDescentClassifier, Rules
    >>> from_zero = MirrorDescentClassifier(rules=Rules(start=0.0))
    """

    start: float = 1.0
    rests: bool = True
    refresh: bool = True
    depth: int = 32
    dense_up_to: int = 2**22
    watch: Callable[[Any, NDArray, int, NDArray], None] | None = None
    stride: int = 256

    def __post_init__(self) -> None:
        if not (isinstance(self.start, numbers.Real) and 0 <= float(self.start) < math.inf):
            raise ValueError(f"start must be a number that is not negative, not {self.start!r}")
        for name in ("rests", "refresh"):
            value = getattr(self, name)
            if not isinstance(value, bool | np.bool_):
                raise ValueError(f"{name} must be True or False, not {value!r}")
        for name, least in {"depth": 1, "dense_up_to": 0, "stride": 1}.items():
            value = getattr(self, name)
            if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
                raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}")
        if self.watch is not None and not callable(self.watch):
            raise ValueError(f"watch must be a function or None, not {self.watch!r}")
