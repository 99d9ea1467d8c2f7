"""The scikit-learn estimator: its arguments and its training. `_linear` makes its predictions."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from mdlib import _checks as checks
from mdlib import _migrations
from mdlib._held_out import calibration, rehearsal, stopping
from mdlib._linear import FLOATS, LinearClassifier
from mdlib._solvers.interface import Options, Task
from mdlib._solvers.rows import fingerprints
from mdlib._solvers.threads import single_threaded_blas
from mdlib._solvers.training import Run
from mdlib.loss import Loss
from mdlib.rules import Rules
from mdlib.setups import Potential


class MirrorDescentClassifier(LinearClassifier):
    """A many-class linear SVM, trained by stochastic mirror descent on the Crammer-Singer hinge.

    The defaults need no tuning and no scaling. A number that you give means what the book's
    mathematics says, on X as given; only ``"auto"`` values adapt to the data.

    Parameters
    ----------
    potential : {"auto", "euclidean", "l1l2", "adaptive"} or Potential
        ``"adaptive"`` is diagonal AdaGrad, and needs ``domain=None``. ``"auto"`` is Euclidean
        if a domain, a margin or a step is given. Otherwise `fit` whitens dense data by its
        covariance within classes and keeps sparse weights for wide sparse data, and a run that
        `partial_fit` begins is adaptive.
    loss : {"hinge", "softmax"} or callable
        ``"softmax"`` is ``log sum_j exp(s_j / margin) - s_y / margin`` for the scores s. Your own
        is a function ``loss(scores, y, margin)`` that returns its value and its derivative in
        each score, of shape (k,). It is compiled with numba.
    domain : {"product", "l1l2", "l2l2", None}
        Bound the norm of each class's weights, the sum of those norms, the root of the sum of
        their squares, or nothing. ``"l2l2"`` takes only the Euclidean potential.
    radius : float
        That bound, R.
    margin : float or "auto"
        The margin of the loss. ``"auto"`` is 1, on rows scaled to unit norm unless a domain or
        a step is given.
    step : float, "theory" or "auto"
        The constant step size. ``"theory"`` is the hinge's sharp step for this data and for
        ``epochs × rows`` steps, and needs a domain. ``"auto"`` is the same on a domain, and
        without one follows from the distance between the classes.
    average : {"weighted", "uniform", None}
        Return the mean of iterates 0 to n - 1, with weight t or equal weights, or iterate n.
    epochs : int or "auto"
        The number of passes. ``"auto"`` is from 20, for large data, to 100; for the default's
        whitened rows at least 32, and for its sparse weights from 3 to 20. The default makes fewer
        if a rehearsal on held-out rows shows that the rest would do harm.
    rivals : int, "auto" or None
        Score only this many cached rival classes in a step of the default. ``"auto"`` is 8, on
        whitened and on wide sparse data; None scores all. Rows far ahead of their rivals also sit
        out some passes. Every other setup scores all classes.
    shuffle : bool
        Whether each pass of `fit` takes a new random order.
    fit_intercept : bool
        Add a constant feature. On a domain it is 1, and its weight counts in the class's norm.
    class_weight : dict, "balanced" or None
        Factors on the sample weights. ``"balanced"`` makes them inverse to the row counts.
    probability : bool
        Provide `predict_proba`, calibrated on rows that are held out of further runs: one run on
        large data, and up to ten on small. The weights are the same as without it. Where many
        training rows are copies, a row that training had is calibrated apart from a new one.
    early_stopping : bool
        Let `fit` hold out some rows, stop when its accuracy on them no longer rises, and keep the
        best pass. `epochs` is then the most passes. It has no effect on `partial_fit`.
    validation_fraction : float
        The share of each class that `early_stopping` holds out. No class loses its last row.
    n_iter_no_change : int
        Stop after this many passes in a row that do not beat the best accuracy by `tol`.
    tol : float or None
        None never stops, and still keeps the best pass.
    random_state : int, RandomState or None
        Seeds the shuffling, and the choice of the rows to hold out.
    verbose : int
        Show a progress bar, if not 0.
    rules : Rules or None
        Switch off a device of the default solvers, or watch their steps. None is ``Rules()``.

    Attributes
    ----------
    coef_ : ndarray of shape (k, d)
        One row for each class, also when there are two. It has the precision of X. A model with
        sparse weights makes it when it is first read, or raises MemoryError.
    sparse_coef_ : CSR matrix of shape (k, d)
        A copy of the same weights, without their zeros.
    intercept_ : ndarray of shape (k,)
    classes_ : ndarray of shape (k,)
    step_ : float
        The step size that was used.
    class_steps_ : ndarray of shape (k,)
        Each class's factor on `step_`. It is above 1 only where the default solvers lengthen the
        steps of a rare class. It belongs to the training run, which a model file does not hold.
    history_ : list of dict
        For each pass: ``epoch``; ``loss`` and ``error``, weighted means over its steps, each
        taken before the update and against the classes that were scored, so 0 for a row that
        sat out; and ``seconds``.
    n_iter_ : int
        The number of passes since the run began, which is the length of `history_`. It is 0 if the
        default found nothing better than the class means, or than a vote of the features.
    loss_ceiling_ : float or None
        1.5 if the rehearsal of the default's `fit` preferred the ramp loss, as it does where many
        labels are wrong: a row whose hinge loss had reached this value caused no step. Otherwise
        None. A later `partial_fit` uses the whole hinge.
    validation_scores_ : list of float or None
        After `fit` with `early_stopping`, the accuracy on the held-out rows after each pass.
    best_validation_score_ : float or None
        The largest of those.
    risk_lower_bound_ : float or None
        After `fit` on a domain, a lower bound on the least weighted mean training loss of any
        model in that domain, on the rows that were not held out. None without a domain, for a
        loss of your own, and after `partial_fit`.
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

    _run: dict[str, Any]

    def __init__(
        self,
        potential: str | Potential = "auto",
        *,
        loss: str | Loss = "hinge",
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
        probability: bool = False,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        tol: float | None = 1e-4,
        random_state: Any = None,
        verbose: int = 0,
        rules: Rules | None = None,
    ) -> None:
        self.potential = potential
        self.loss = loss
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
        self.probability = probability
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose
        self.rules = rules

    def fit(self, X: Any, y: Any, sample_weight: Any = None, descriptions: Any = None) -> Self:
        """Train afresh. If this fails or is interrupted, an earlier model is kept.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)
        y : array-like of shape (m,)
        sample_weight : array-like of shape (m,), optional
            Factors on the examples' losses. A row of weight 0 is as good as absent.
        descriptions : tuple of a matrix of shape (n, d) and labels of shape (n,), optional
            Rows that describe classes, such as the features of their names. Each is learned as one
            more example of the median weight, and none is ever held out. Their labels need not
            occur in y.

        Returns
        -------
        self
        """
        with self._all_or_nothing():
            X, y, weights = self._training_data(X, y, sample_weight, first=True)
            examples = len(y)
            if descriptions is not None:
                X, y, weights = self._with_descriptions(X, y, weights, *descriptions)
            self.classes_ = checks.check_classes(y[weights > 0])
            self._begin(X, y, weights, whole=True, descriptions=len(y) - examples)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Make one pass over the rows in their order, continuing the run and its average.

        The first chunk settles the "auto" values and the theory's step. Rows that seem to be
        sorted by label bring a warning, and a default stream then predicts the nearest class mean.
        With `probability`, each later chunk is scored before it is learned, and the latest of
        those scores calibrate the model.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)
        y : array-like of shape (m,)
        classes : array-like of shape (k,)
            The labels that may occur. Needed in the first call. A later call, or one after `fit`,
            may add to them.
        sample_weight : array-like of shape (m,), optional

        Returns
        -------
        self
        """
        first = not self.__sklearn_is_fitted__()
        if not first and "_run" not in vars(self):
            raise ValueError(
                "this model holds its weights but not its training run, so partial_fit cannot "
                "continue it: call fit, or keep a model that is to learn more with pickle"
            )
        with self._all_or_nothing():
            X, y, weights = self._training_data(X, y, sample_weight, first)
            if self.class_weight == "balanced":
                raise ValueError("partial_fit cannot count classes: give class_weight as a dict")
            classes = None if classes is None else np.unique(list(classes))  # it may be a set
            if first:
                if classes is None:
                    raise ValueError("the first call of partial_fit needs classes, all the labels")
                self.classes_ = checks.check_classes(classes)
                self._begin(X, y, weights, whole=False)
            else:
                self._continue(X, y, weights, self.classes_ if classes is None else classes)
        return self

    @property
    def class_steps_(self) -> NDArray:
        """Each class's factor on `step_`, of shape (k,)."""
        check_is_fitted(self)
        if "_run" not in vars(self):
            raise AttributeError("class_steps_ needs the training run, which a model file lacks")
        return np.array(self._run["state"].get("pace", np.ones(len(self.classes_))))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(_migrations.upgrade_classifier(state))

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
        dtype = FLOATS if first else self._by_feature().dtype
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=dtype, order="C", reset=first)
        checks.check_labels(y)
        return checks.canonical(X), y, checks.check_weights(sample_weight, len(y))

    def _with_descriptions(
        self, X: Any, y: NDArray, weights: NDArray, D: Any, labels: Any
    ) -> tuple[Any, NDArray, NDArray]:
        D, labels = validate_data(self, D, labels, accept_sparse="csr", dtype=X.dtype, reset=False)
        if (y.dtype.kind in "OUS") != (labels.dtype.kind in "OUS"):
            raise ValueError("the labels of descriptions and y must both be text, or both numbers")
        if sp.issparse(X):
            X = checks.canonical(sp.vstack([X, sp.csr_array(D)], format="csr"))
        else:
            X = np.vstack([X, D.toarray() if sp.issparse(D) else D])
        usual = np.median(weights[weights > 0]) if weights.any() else 0.0
        return X, np.r_[y, labels], np.r_[weights, np.full(len(labels), usual)]

    def _options(self) -> Options:
        return Options(
            loss=self.loss,
            potential=self.potential,
            domain=self.domain,
            radius=self.radius,
            margin=self.margin,
            step=self.step,
            average=self.average,
            epochs=self.epochs,
            rivals=self.rivals,
            fit_intercept=self.fit_intercept,
            verbose=self.verbose,
            rules=self.rules or Rules(),
        )

    def _task(self, X: Any, y: NDArray, sample_weights: NDArray, whole: bool) -> Task:
        kept = np.flatnonzero(sample_weights)
        labels = np.zeros(len(y), np.int64)
        labels[kept] = checks.class_indices(y[kept], self.classes_)
        # Calibration needs the sample weights alone, and nothing else does.
        weights = sample_weights.copy() if self.probability else sample_weights
        weights *= checks.class_factors(self.class_weight, self.classes_, labels, kept)[labels]
        rng = check_random_state(self.random_state) if whole and self.shuffle else None
        return Task(X, labels, weights, np.flatnonzero(weights), whole, rng)

    def _begin(
        self, X: Any, y: NDArray, weights: NDArray, whole: bool, descriptions: int = 0
    ) -> None:
        options = self._options()
        task = self._task(X, y, weights, whole)._replace(descriptions=descriptions)
        k = len(self.classes_)
        if not len(task.kept):
            raise ValueError("every sample weight or class weight is zero")
        self.history_: list[dict[str, float]] = []
        scores = passes = None
        if self.early_stopping and whole:
            rule = stopping.Rule(self.validation_fraction, self.n_iter_no_change, self.tol)
            rng = check_random_state(self.random_state)
            run, history, scores, passes = stopping.train(options, task, k, rule, rng)
            options = options._replace(epochs=run.plan.epochs)
        else:
            options, run, prepared, passes = rehearsal.begin(options, task, k)
            history = run.train(options, prepared, passes)
            del prepared  # it may hold a copy of X
        self.loss_ceiling_ = options.ceiling if options.ceiling < np.inf else None
        self.validation_scores_ = scores
        self.best_validation_score_ = max(scores) if scores else None
        self._adopt(run, X.dtype)
        del run
        held, repeated = None, np.empty(0)
        if self.probability:  # last, so that the model has drawn the same random numbers
            rng = check_random_state(self.random_state)
            held, repeated = calibration.cross_validate(options, task, weights, k, passes, rng)
        self._calibrate(X, held)
        if len(repeated) >= calibration.FEWEST_REPEATS:
            numbers = calibration.fit(repeated, X, self._by_feature(), self.intercept_)
            self._repeats = [np.unique(fingerprints(X)[task.kept]), numbers]
        self._log(history)

    def _continue(self, X: Any, y: NDArray, weights: NDArray, classes: NDArray) -> None:
        known = self.classes_
        self.classes_ = checks.check_more_classes(known, classes)
        k = len(self.classes_)
        places = np.arange(k) if k == len(known) else checks.class_indices(known, self.classes_)
        options = self._options()
        task = self._task(X, y, weights, whole=False)
        run, prepared = Run.resume(self._run, options, task, places, k)
        if not len(prepared.kept) and k == len(known):
            return
        held = None
        if self.probability:
            earlier = vars(self).get("_held")
            learned = np.delete(places, list(self._run["waiting"]))
            held = calibration.extend(
                earlier, task, weights, self._by_feature(), self.intercept_, places, learned
            )
        history = run.train(options, prepared) if len(prepared.kept) else []
        self._adopt(run, X.dtype)
        self._calibrate(X, held)
        self._log(history)  # last: a failure would not undo an append

    def _adopt(self, run: Run, dtype: Any) -> None:
        self.risk_lower_bound_ = run.solver.certificate(run.plan, self._options())
        w, intercept = run.model()
        self._keep(w.astype(dtype, copy=False))
        self.intercept_ = intercept.astype(dtype, copy=False)
        self.step_ = run.plan.step
        self._run = run.store()

    def _log(self, history: list[dict[str, float]]) -> None:
        for entry in history:
            self.history_.append({"epoch": len(self.history_) + 1, **entry})
        self.n_iter_ = len(self.history_)

    def _calibrate(self, X: Any, held: NDArray | None) -> None:
        for name in ("_calibration", "_held", "_repeats"):
            self.__dict__.pop(name, None)
        if held is not None:
            self._calibration = calibration.fit(held, X, self._by_feature(), self.intercept_)
            self._held = held[-calibration.ENOUGH :].copy()  # for `partial_fit` to add to
