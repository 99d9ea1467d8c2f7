"""The methods that several chapters compare, by name."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlib.bounds import sharp_step
from mdlib.classifier import MirrorDescentClassifier
from mdlib.setups import SETTINGS, Setup

#: The poster's three settings, the control, and the Frobenius ball that its experiment names.
SETUPS = SETTINGS | {"ℓ2/ℓ2 ball": ("euclidean", "l2l2")}


def share(name: str, k: int) -> float:
    """Return the length that each of k classes can have at once, in a domain of radius 1."""
    return k ** {"product": 0.0, "l2l2": -0.5, "l1l2": -1.0}[SETUPS[name][1]]


def poster_multiple(name: str, k: int) -> float:
    """Return the poster's step Ω/(G√n), with G in the potential's norm, over the sharp step."""
    setup = Setup(*SETUPS[name], k)
    return (setup.omega2 / (2 if setup.potential == "euclidean" else 1)) ** 0.5 / sharp_step(
        setup, 1
    )


def setting(
    name: str, k: int, n: int, margin: float = 1.0, multiple: float = 1.0, **options: Any
) -> MirrorDescentClassifier:
    """Return the poster's estimator: radius 1, the uniform average and no intercept.

    Parameters
    ----------
    name : str
        A key of `SETUPS`.
    k, n : int
        The numbers of classes and of steps.
    margin : float
    multiple : float
        The step, as a multiple of the sharp step for rows of norm 1.
    **options
        Further arguments of the classifier, which take precedence.
    """
    if name not in SETUPS:
        raise ValueError(f"no setting is named {name!r}; choose from {', '.join(SETUPS)}")
    potential, domain = SETUPS[name]
    step = multiple * sharp_step(Setup(potential, domain, k), n, margin)
    poster = {"potential": potential, "domain": domain, "radius": 1.0, "margin": margin}
    poster |= {"step": step, "average": "uniform", "fit_intercept": False}
    return MirrorDescentClassifier(**poster | options)  # type: ignore[arg-type]


def error(model: Any, X: Any, y: NDArray) -> float:
    """Return the share of the rows of X, of shape (m, d), that `model` does not give label y."""
    return float(np.mean(model.predict(X) != y))
