"""The methods that several chapters compare, by name."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlib.bounds import sharp_step
from mdlib.classifier import MirrorDescentClassifier
from mdlib.setups import SETTINGS, Setup


def setting(
    name: str, k: int, n: int, margin: float = 1.0, multiple: float = 1.0, **options: Any
) -> MirrorDescentClassifier:
    """Return the poster's estimator: radius 1, the uniform average and no intercept.

    Parameters
    ----------
    name : str
        A key of `mdlib.setups.SETTINGS`.
    k, n : int
        The numbers of classes and of steps.
    margin : float
    multiple : float
        The step, as a multiple of the sharp step for rows of norm 1.
    **options
        Further arguments of the classifier, which take precedence.
    """
    if name not in SETTINGS:
        raise ValueError(f"no setting is named {name!r}; choose from {', '.join(SETTINGS)}")
    potential, domain = SETTINGS[name]
    step = multiple * sharp_step(Setup(potential, domain, k), n, margin)
    poster = {"potential": potential, "domain": domain, "radius": 1.0, "margin": margin}
    poster |= {"step": step, "average": "uniform", "fit_intercept": False}
    return MirrorDescentClassifier(**poster | options)  # type: ignore[arg-type]


def error(model: Any, X: Any, y: NDArray) -> float:
    """Return the share of the rows of X, of shape (m, d), that `model` does not give label y."""
    return float(np.mean(model.predict(X) != y))
