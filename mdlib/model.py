"""A preparation and a classifier, which together take raw rows, and their training."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.metrics import accuracy_score
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from mdlib import _model_file
from mdlib.classifier import MirrorDescentClassifier
from mdlib.data.files import Data

#: Beyond this many weights of terms, `train` rounds them, which makes the file a third as large.
ROUNDED_FROM = 2_000_000


def _has_probabilities(model: "Model") -> bool:
    return hasattr(model[-1], "predict_proba")


class Model(Pipeline):
    """A preparation and a classifier, which together take raw rows. `train` and `load` return it.

    It is a scikit-learn pipeline, and ``model[-1]`` is the classifier. A row with nothing in it
    that training had gets the frequencies of the classes.

    Attributes
    ----------
    classes_ : ndarray of shape (k,)
    class_names_ : ndarray of shape (k,)
        Only if the classes were described. A class without a name has an empty one.
    """

    class_names_: NDArray

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Train afresh on m rows and their labels, without descriptions or names of classes."""
        super().fit(X, y, **params)
        self.__dict__.pop("class_names_", None)
        return self

    def predict(self, X: Any) -> NDArray:
        """Return the best label of each of the m rows of X, in shape (m,)."""
        return self.predict_top_k(X, 1)[:, 0]

    def predict_top_k(self, X: Any, k: int = 5) -> NDArray:
        """Return the `k` best labels of each of the m rows of X, best first, in shape (m, k)."""
        return self.answer(self[0].prepare(X), k, chances=False)[0]

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> NDArray:
        """Return the probability of each of the k classes for the m rows of X, in shape (m, k)."""
        rows = self[0].prepare(X)
        result = self[-1].predict_proba(rows.matrix)
        if rows.blank.any():
            result[rows.blank] = self._frequencies()
        return result

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> NDArray:
        """Return the logarithm of `predict_proba`, in shape (m, k)."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the accuracy on the m rows of X, whose labels y have the shape (m,)."""
        return accuracy_score(y, self.predict(X), sample_weight=sample_weight)

    def explain(self, X: Any, n: int = 3) -> list[dict[str, float]]:
        """Return the words or columns that speak most for each row's prediction.

        Parameters
        ----------
        X : table or matrix of m rows
        n : int
            The most for one row.

        Returns
        -------
        list of m dicts
            From a word or a column to what it adds to the score of the predicted class, beyond the
            mean of all classes, or for a number their median. The largest comes first.
        """
        from mdlib.data.explanation import reasons  # late, since it needs pandas

        rows = self[0].prepare(X)
        return reasons(self[0], self[-1], rows, self[-1].predict(rows.matrix), n)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray:
        """Return the name of each column of the classifier's weights, in shape (d,)."""
        return self[0].get_feature_names_out()

    def answer(self, rows: Any, k: int, chances: bool = True) -> tuple[NDArray, NDArray | None]:
        """Return the `k` best labels of m prepared rows and their probabilities, each (m, k).

        There are no probabilities without `chances`, or if the classifier has none.
        """
        if chances and _has_probabilities(self):
            labels, found = self[-1]._top_with_probability(rows.matrix, k)
        else:
            labels, found = self[-1].predict_top_k(rows.matrix, k), None
        if rows.blank.any():
            frequencies = self._frequencies()
            commonest = np.argsort(-frequencies, kind="stable")[:k]
            labels[rows.blank] = self.classes_[commonest]
            if found is not None:
                found[rows.blank] = frequencies[commonest]
        return labels, found

    def save(self, path: Any) -> None:
        """Write the model to one file, which `mdlib.load` reads."""
        _model_file.write(path, self[-1], self[0], vars(self).get("class_names_"))

    def _frequencies(self) -> NDArray:
        labels, shares = self[0].frequencies_
        result, has = np.zeros(len(self.classes_)), np.isin(labels, self.classes_)
        result[np.searchsorted(self.classes_, labels[has])] = shares[has]
        return result / result.sum()


class Material(NamedTuple):
    """A fitted preparation, and what it makes of the data for the classifier's `fit`."""

    preparation: Any
    X: Any
    y: NDArray
    descriptions: tuple[Any, NDArray] | None
    names: dict[Any, str]


def train(data: Data, classes: Any = None, classifier: Any = None) -> Model:
    """Train a model on all training rows, as ``mdlib train`` does.

    Parameters
    ----------
    data : Data
        What `read_data` returned.
    classes : path or DataFrame, optional
        A table whose first column is the label, whose second is the class's name, and whose others
        describe it further. A class that is described needs no row.
    classifier : MirrorDescentClassifier, optional
        Its options are used. By default it has probabilities and a fixed seed.

    Returns
    -------
    Model

    Examples
    --------
    >>> model = train(read_data("tickets.csv", label="team"), "teams.csv")  # doctest: +SKIP
    """
    if not isinstance(data, Data):
        raise TypeError(f"data must be what read_data returns, not a {type(data).__name__}")
    return fit(prepare(data, classes, []), classifier)


def prepare(data: Data, classes: Any, notes: list[str]) -> Material:
    """Fit the preparation to the rows and the descriptions of their classes."""
    from mdlib.data import descriptions  # late, since it needs pandas

    X, y, m, names = data.X_train, data.y_train, len(data.y_train), dict[Any, str]()
    # A table's columns have units of their own, and a matrix is taken as it is.
    preparation = data.preparation(standardize=hasattr(X, "columns"))[0]
    if classes is not None:
        X, y, names = descriptions.add(X, y, preparation.layout, classes, notes)
    rows = preparation.fit_transform(X, y, descriptions=len(y) - m)
    if not abs(rows.max(axis=0) - rows.min(axis=0)).max():
        raise ValueError("every feature is constant over the training rows")
    if classes is None:
        return Material(preparation, rows, y, None, names)
    return Material(preparation, rows[:m], y[:m], (rows[m:], y[m:]), names)


def fit(material: Material, classifier: Any = None) -> Model:
    """Return the model that a copy of `classifier` learns from the material."""
    if classifier is None:
        classifier = MirrorDescentClassifier(probability=True, random_state=0)
    classifier = clone(classifier).fit(material.X, material.y, descriptions=material.descriptions)
    if (w := classifier._sparse) is not None:
        _round(w, material.preparation.n_numbers_)
    model = Model([("preparation", material.preparation), ("classifier", classifier)])
    if material.names:
        names = [material.names.get(label, "") for label in classifier.classes_.tolist()]
        model.class_names_ = np.array(names, dtype=object)
    return model


def _round(w: Any, numbers: int) -> None:
    """Round the weights of terms, the rows of `w` after `numbers`, to half their median size."""
    of_terms = w.data[w.indptr[numbers] :]
    if len(of_terms) >= ROUNDED_FROM:
        unit = 2.0 ** np.floor(np.log2(np.median(abs(of_terms)) / 2))
        of_terms[:] = np.rint(of_terms / unit) * unit
        w.eliminate_zeros()
        w.sort_indices()  # which compresses better
