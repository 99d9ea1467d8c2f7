"""Check the estimator's options and data, with errors that name the cause."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets

from mdlib._memory import memory_limit
from mdlib._wording import amounts
from mdlib.loss import LOSSES
from mdlib.rules import Rules
from mdlib.setups import DOMAINS, POTENTIALS, Potential

# For each option: the words that it accepts, and the kind of positive number, if any.
OPTIONS: dict[str, tuple[tuple[Any, ...], type | None]] = {
    "domain": (DOMAINS, None),
    "radius": ((), numbers.Real),
    "margin": (("auto",), numbers.Real),
    "step": (("auto", "theory"), numbers.Real),
    "average": (("uniform", "weighted", None), None),
    "epochs": (("auto",), numbers.Integral),
    "rivals": (("auto", None), numbers.Integral),
    "n_iter_no_change": ((), numbers.Integral),
}


def check_options(options: Mapping[str, Any]) -> None:
    """Raise ValueError if an option of the estimator, or a combination, is not valid."""
    if not callable(options["loss"]):
        _check_name("loss", options["loss"], list(LOSSES), "a function")
    if not isinstance(options["potential"], Potential):
        names = ["auto", *POTENTIALS, "adaptive"]
        _check_name("potential", options["potential"], names, "a Potential")
    for name, (words, kind) in OPTIONS.items():
        value = options[name]
        if isinstance(value, str | None) and value in words:
            continue
        if kind and isinstance(value, kind) and value is not True and 0 < value < math.inf:  # type: ignore[operator]
            continue
        allowed = [repr(word) for word in words]
        if kind is numbers.Integral:
            allowed.append("a positive integer")
        elif kind is numbers.Real:
            allowed.append("a positive number")
        raise ValueError(f"{name} must be {' or '.join(allowed)}, not {value!r}")
    for name in ("shuffle", "fit_intercept", "probability", "early_stopping"):
        if not isinstance(options[name], bool | np.bool_):
            raise ValueError(f"{name} must be True or False, not {options[name]!r}")
    if not isinstance(options["verbose"], numbers.Integral | np.bool_):
        raise ValueError(f"verbose must be an integer, not {options['verbose']!r}")
    if not isinstance(options["rules"], Rules | None):
        raise ValueError(f"rules must be an mdlib.Rules or None, not {options['rules']!r}")
    share, tol = options["validation_fraction"], options["tol"]
    if not (isinstance(share, numbers.Real) and 0 < float(share) < 1):
        raise ValueError(f"validation_fraction must be above 0 and below 1, not {share!r}")
    if not (tol is None or isinstance(tol, numbers.Real) and 0 <= float(tol) < math.inf):
        raise ValueError(f"tol must be None or a number that is not negative, not {tol!r}")
    weights = options["class_weight"]
    if not (isinstance(weights, Mapping | str | None)) or (
        isinstance(weights, str) and weights != "balanced"
    ):
        raise ValueError(f"class_weight must be a dict, 'balanced' or None, not {weights!r}")
    if options["step"] == "theory" and options["domain"] is None:
        raise ValueError("step='theory' needs a bounded domain, such as domain='product'")
    if options["potential"] == "adaptive" and options["domain"] is not None:
        raise ValueError("potential='adaptive' has no projection: set domain=None")
    automatic = all(options[name] == "auto" for name in ("potential", "margin", "step"))
    if options["rivals"] not in ("auto", None) and not (automatic and options["domain"] is None):
        raise ValueError(
            "an explicit setup takes exact steps: a number of rivals needs domain=None, and "
            "potential, margin and step left at 'auto'"
        )


def _check_name(option: str, value: Any, names: list[str], alternative: str) -> None:
    if not (isinstance(value, str) and value in names):
        allowed = " or ".join([*map(repr, names), alternative])
        raise ValueError(f"{option} must be {allowed}, not {value!r}")


def check_weights(sample_weight: Any, m: int) -> NDArray:
    """Return the sample weights as a new float64 array of shape (m,)."""
    if sample_weight is None or isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(m, 1.0 if sample_weight is None else sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=float, copy=True, input_name="sample_weight"
    )
    if weights.shape != (m,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {m} rows")
    if (weights < 0).any():
        raise ValueError("sample_weight must not be negative")
    return weights


def class_factors(class_weight: Any, classes: NDArray, labels: NDArray, kept: NDArray) -> NDArray:
    """Return the weight of each class, shape (k,), from the class indices of the `kept` rows."""
    if class_weight == "balanced":
        return len(kept) / (len(classes) * np.bincount(labels[kept], minlength=len(classes)))
    given, names = dict(class_weight or {}), classes.tolist()
    known = set(names)
    # A fold may lack a class, so unknown keys are an error only if a class went without.
    if (unknown := [key for key in given if key not in known]) and known - set(given):
        raise ValueError(f"class_weight names labels that are not in y: {unknown}")
    if not given:
        return np.ones(len(classes))
    factors = [given.get(name, 1.0) for name in names]
    if not all(isinstance(f, numbers.Real) and 0 <= float(f) < math.inf for f in factors):
        raise ValueError("class_weight must hold finite numbers that are not negative")
    return np.array(factors, dtype=float)


def check_indices(X: Any) -> None:
    """Raise ValueError if X is a CSR matrix with a column index out of range."""
    # The kernels do not check indices, and SciPy does not when a matrix is made from arrays.
    if sp.issparse(X) and X.nnz:
        indices = X.indices[: X.nnz]
        if indices.min() < 0 or indices.max() >= X.shape[1]:
            raise ValueError(f"X has a column index outside its {X.shape[1]} columns")


def canonical(X: Any) -> Any:
    """Return X, or a copy of it if it is a CSR matrix with unsorted or repeated indices."""
    check_indices(X)
    if sp.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def check_memory(k: int, d: int, bytes_per_weight: float, advice: str = "") -> None:
    """Raise MemoryError if the weights of `k` classes and `d` features do not fit here."""
    needed, room = k * (d + 1) * bytes_per_weight, memory_limit()
    if needed > room or d >= 2**31 - 1:
        need, have = amounts(needed, room)
        raise MemoryError(
            f"{k:,} classes × {d:,} features need {need}, and there is room for {have}. "
            + (advice or "Drop or hash features, or pass float32 data.")
        )


def check_labels(y: NDArray) -> None:
    """Raise ValueError if `y`, of shape (m,), is not a vector of class labels."""
    try:
        names = np.unique(y)
    except TypeError:
        kinds = sorted({type(label).__name__ for label in y})
        raise ValueError(f"y has missing labels, or labels of mixed types: {kinds}") from None
    # Repeated, or scikit-learn warns that there are many classes for so few rows.
    check_classification_targets(np.tile(names, 3))


def check_classes(labels: Any) -> NDArray:
    """Return the distinct labels, sorted, of which there must be at least two."""
    classes = np.unique(labels)
    if len(classes) == 0:
        raise ValueError("there is no class to learn: every sample weight is zero")
    if len(classes) == 1:
        raise ValueError(f"training needs 2 classes, and there is one class: {classes.tolist()}")
    return classes


def check_more_classes(known: NDArray, classes: NDArray) -> NDArray:
    """Return the sorted `classes`, which must hold all that are `known`, or else just those."""
    if missing := sorted(set(known.tolist()) - set(classes.tolist())):
        raise ValueError(
            f"classes differs from this run's classes: it may add labels, but lacks {missing[:10]}"
        )
    if len(classes) == len(known):
        return known
    check_labels(classes)
    return classes


def class_indices(y: NDArray, classes: NDArray) -> NDArray:
    """Return the position in `classes` of each label in `y`, naming any that is not there."""
    names, inverse = np.unique(y, return_inverse=True)
    position = {name: i for i, name in enumerate(classes.tolist())}
    if unknown := [name for name in names.tolist() if name not in position]:
        raise ValueError(f"y has labels that are not in classes: {unknown[:10]}")
    return np.array([position[name] for name in names.tolist()], dtype=np.int64)[inverse]
