"""The scikit-learn estimator."""

import numbers
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from mdlib import _checks as checks
from mdlib._solvers import training
from mdlib._solvers.auto import Rules
from mdlib._solvers.threads import for_blocks, single_threaded_blas

FLOATS = [np.float64, np.float32]


class MirrorDescentClassifier(ClassifierMixin, BaseEstimator):
    """A many-class linear SVM, trained by stochastic mirror descent on the Crammer-Singer hinge.

    The defaults need no tuning and no scaling. A number that you give means what the book's
    mathematics says, on X as given; only ``"auto"`` values adapt to the data.

    Parameters
    ----------
    potential : {"auto", "euclidean", "l1l2", "adaptive"}
        ``"adaptive"`` is diagonal AdaGrad, and needs ``domain=None``. ``"auto"`` is Euclidean
        if a domain, a margin or a step is given. Otherwise `fit` whitens dense data by its
        covariance within classes, and a run that `partial_fit` begins is adaptive.
    domain : {"product", "l1l2", None}
        Bound the norm of each class's weights, the sum of those norms, or nothing.
    radius : float
        That bound, R.
    margin : float or "auto"
        The margin of the hinge. ``"auto"`` is 1, on rows scaled to unit norm unless a domain or
        a step is given.
    step : float, "theory" or "auto"
        The constant step size. ``"theory"`` is the sharp step for this data and for
        ``epochs × rows`` steps, and needs a domain. ``"auto"`` is the same on a domain, and
        without one follows from the distance between the classes.
    average : {"weighted", "uniform", None}
        Return the mean of iterates 0 to n - 1, with weight t or equal weights, or iterate n.
    epochs : int or "auto"
        The number of passes. ``"auto"`` is from 20, for large data, to 100.
    rivals : int, "auto" or None
        On whitened data, score only this many cached rival classes in a step. ``"auto"`` does
        so from 128 classes on, and None never does. Rows far ahead of their cached rivals also
        sit out some passes. Every other setup scores all classes, for every row.
    shuffle : bool
        Whether each pass of `fit` takes a new random order.
    fit_intercept : bool
        Add a constant feature. On a domain it is 1, and its weight counts in the class's norm.
    class_weight : dict, "balanced" or None
        Factors on the sample weights. ``"balanced"`` makes them inverse to the row counts.
    random_state : int, RandomState or None
        Seeds the shuffling.
    verbose : int
        Show a progress bar, if not 0.

    Attributes
    ----------
    coef_ : ndarray of shape (k, d)
        One row for each class, also when there are two. It has the precision of X.
    intercept_ : ndarray of shape (k,)
    classes_ : ndarray of shape (k,)
    step_ : float
        The step size that was used.
    history_ : list of dict
        For each pass: ``epoch``; ``loss`` and ``error``, weighted means over its steps, each
        taken before the update and against the classes that were scored, so 0 for a row that
        sat out; and ``seconds``.
    risk_lower_bound_ : float or None
        After `fit` on a domain, a lower bound on the least weighted mean training loss of any
        model in that domain. None without a domain, and after `partial_fit`.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        Only if X had column names.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> MirrorDescentClassifier(random_state=0).fit(X, y).predict(X[:3])
    array([0, 1, 2])
    """

    _rules = Rules()
    _run: training.Run

    def __init__(
        self,
        potential: str = "auto",
        *,
        domain: str | None = None,
        radius: float = 1.0,
        margin: float | str = "auto",
        step: float | str = "auto",
        average: str | None = "weighted",
        epochs: int | str = "auto",
        rivals: int | str | None = "auto",
        shuffle: bool = True,
        fit_intercept: bool = True,
        class_weight: Any = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.potential = potential
        self.domain = domain
        self.radius = radius
        self.margin = margin
        self.step = step
        self.average = average
        self.epochs = epochs
        self.rivals = rivals
        self.shuffle = shuffle
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train afresh. If this fails or is interrupted, an earlier model is kept.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)
        y : array-like of shape (m,)
        sample_weight : array-like of shape (m,), optional
            Factors on the examples' losses. A row of weight 0 is as good as absent.

        Returns
        -------
        self
        """
        with self._all_or_nothing():
            X, y, weights = self._training_data(X, y, sample_weight, first=True)
            self.classes_ = checks.check_classes(y[weights > 0])
            self._train(X, y, weights, first=True, whole=True)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Make one pass over the rows in their order, continuing the run and its average.

        The first chunk settles the "auto" values and the theory's step.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)
        y : array-like of shape (m,)
        classes : array-like of shape (k,)
            All labels that will ever occur. Needed in the first call.
        sample_weight : array-like of shape (m,), optional

        Returns
        -------
        self
        """
        first = not hasattr(self, "coef_")
        with self._all_or_nothing():
            X, y, weights = self._training_data(X, y, sample_weight, first)
            if self.class_weight == "balanced":
                raise ValueError("partial_fit cannot count classes: give class_weight as a dict")
            classes = None if classes is None else np.unique(list(classes))  # it may be a set
            if first:
                if classes is None:
                    raise ValueError("the first call of partial_fit needs classes, all the labels")
                self.classes_ = checks.check_classes(classes)
            else:
                if classes is not None and not np.array_equal(classes, self.classes_):
                    raise ValueError(f"classes differs from this run's classes, {self.classes_}")
                self._run = training.resume(self._run, self.get_params())
            self._train(X, y, weights, first, whole=False)
        return self

    def decision_function(self, X: Any) -> NDArray:
        """Return the score of each class.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)

        Returns
        -------
        ndarray of shape (m, k)
            For two classes, shape (m,): the second's score minus the first's.
        """
        X = self._data_to_score(X)
        result = np.empty((X.shape[0], len(self.classes_)), np.result_type(X.dtype, self.coef_))
        self._score(X, result.__setitem__)
        return result[:, 1] - result[:, 0] if len(self.classes_) == 2 else result

    def predict(self, X: Any) -> NDArray:
        """Return the best class of each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)

        Returns
        -------
        ndarray of shape (m,)
        """
        return self.predict_top_k(X, 1)[:, 0]

    def predict_top_k(self, X: Any, k: int = 5) -> NDArray:
        """Return the `k` best classes of each row, best first.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)
        k : int
            How many. If there are fewer classes, all are returned.

        Returns
        -------
        ndarray of shape (m, k)
            Labels. Of two classes with equal scores, the earlier in `classes_` comes first.
        """
        if not isinstance(k, numbers.Integral) or k < 1:
            raise ValueError(f"k must be a positive integer, not {k!r}")
        X = self._data_to_score(X)
        top = np.empty((X.shape[0], min(k, len(self.classes_))), np.intp)

        def keep_best(block: slice, scores: NDArray) -> None:
            for place in range(top.shape[1]):
                top[block, place] = best = scores.argmax(axis=1)
                scores[np.arange(len(best)), best] = -np.inf

        self._score(X, keep_best)
        return self.classes_[top]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        before = dict(vars(self))
        try:
            with single_threaded_blas():
                yield
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    def _training_data(self, X: Any, y: Any, sample_weight: Any, first: bool) -> tuple[Any, ...]:
        checks.check_options(self.get_params())
        if hasattr(y, "isna") and np.any(y.isna()):  # scikit-learn trips over pandas' NA
            raise ValueError("y has missing labels (NaN, None or NA)")
        dtype = FLOATS if first else self.coef_.dtype
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=dtype, order="C", reset=first)
        checks.check_labels(y)
        return checks.canonical(X), y, checks.check_weights(sample_weight, len(y))

    def _train(self, X: Any, y: NDArray, weights: NDArray, first: bool, whole: bool) -> None:
        options = self.get_params() | {"rules": self._rules}
        kept = np.flatnonzero(weights)
        labels = np.zeros(len(y), np.int64)
        labels[kept] = checks.class_indices(y[kept], self.classes_)
        weights *= checks.class_factors(self.class_weight, self.classes_, labels, kept)[labels]
        kept = np.flatnonzero(weights)
        if not len(kept):
            if first:
                raise ValueError("every sample weight or class weight is zero")
            return
        if first:
            self._run = training.begin(options, X, labels, kept, len(self.classes_), whole)
            self.history_: list[dict[str, float]] = []
        rng = check_random_state(self.random_state) if whole and self.shuffle else None
        history = training.train(self._run, options, (X, labels, weights), kept, rng, whole)
        self.risk_lower_bound_ = training.take_certificate(self._run)
        with np.errstate(all="ignore"):
            self.coef_, self.intercept_ = training.model(self._run)
        if not np.isfinite([self.coef_.min(), self.coef_.max(), *self.intercept_]).all():
            raise ValueError("the weights overflowed: lower the step or scale X down")
        self.step_ = self._run["step"]
        for entry in history:
            self.history_.append({"epoch": len(self.history_) + 1, **entry})

    def _data_to_score(self, X: Any) -> Any:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=FLOATS, reset=False)
        checks.check_indices(X)
        return X

    def _score(self, X: Any, use: Callable[[slice, NDArray], None]) -> None:
        # Converted once: a product of mixed types or orders would copy the weights in each block.
        weights = np.ascontiguousarray(self.coef_.T, np.result_type(X.dtype, self.coef_))

        def work(block: slice) -> None:
            scores = X[block] @ weights
            scores += self.intercept_
            use(block, scores)

        # A block of X is itself copied if it is sparse, or of a lower precision than the weights.
        copied = X.size // X.shape[0] if sp.issparse(X) or X.dtype != weights.dtype else 0
        for_blocks(work, X.shape[0], max(len(self.classes_), copied))
