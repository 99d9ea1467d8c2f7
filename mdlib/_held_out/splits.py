"""Choose rows to hold out. In a task they get the weight 0, so X is never copied."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlib._solvers.interface import Task
from mdlib._solvers.rows import fingerprints


def copies(X: Any) -> NDArray:
    """Return for each row of an array or CSR matrix the number of the first that equals it."""
    _, firsts, places = np.unique(fingerprints(X), return_index=True, return_inverse=True)
    return firsts[places]


class HoldOut:
    """The rows of a task that can stand for new ones. A row's copies leave with it.

    Attributes
    ----------
    new : ndarray
        One copy of each example, class by class, and otherwise in a random order. Every n-th of
        them is a stratified sample in which each, even a class's only one, is as likely as another.
    repeats : ndarray
        The other copies, in a random order.
    """

    def __init__(self, task: Task, rng: np.random.RandomState):
        self.task, self.firsts = task, copies(task.X)
        self._examples = len(task.labels) - task.descriptions
        rows, ranks = rng.permutation(task.kept), rng.permutation(task.labels.max() + 1)
        self._rows = rows = rows[rows < self._examples]
        is_new = np.zeros(len(rows), bool)
        is_new[np.unique(self.firsts[rows], return_index=True)[1]] = True
        self.new, self.repeats = rows[is_new], rows[~is_new]
        self.new = self.new[np.argsort(ranks[task.labels[self.new]], kind="stable")]

    def spare(self) -> NDArray:
        """Return those of `new` without which every class still has a row or a description."""
        kept, labels = self.task.kept, self.task.labels
        order = np.r_[kept[kept >= self._examples], self._rows]
        needed = order[np.unique(labels[order], return_index=True)[1]]
        needed = needed[needed < self._examples]
        return self.new[~np.isin(self.firsts[self.new], self.firsts[needed])]

    def repeats_beside(self, rows: NDArray) -> NDArray:
        """Return the `repeats` that are no copies of these rows."""
        return self.repeats[~np.isin(self.firsts[self.repeats], self.firsts[rows])]

    def rare(self, rows: NDArray) -> NDArray:
        """Return those of the rows that occur no more often than most of them, as a rule once.

        Only such a row would be new if it were left out, so those stand for the next new row.
        """
        counts = np.bincount(self.firsts[self._rows])[self.firsts[rows]]
        return rows[counts <= np.median(counts)] if len(rows) else rows

    def without(self, rows: NDArray, repeats: NDArray | None = None) -> Task:
        """Return the task that lacks these `rows` with all their copies, and these `repeats`."""
        weights = self.task.weights.copy()
        weights[self._rows[np.isin(self.firsts[self._rows], self.firsts[rows])]] = 0
        if repeats is not None:
            weights[repeats] = 0
        return self.task._replace(weights=weights, kept=np.flatnonzero(weights))


def spare_rows(y: NDArray, order: NDArray) -> NDArray:
    """Return the rows that can be held out so that no class loses its last.

    Parameters
    ----------
    y : ndarray of shape (m,)
        Labels.
    order : ndarray of shape (n,)
        Numbers of rows.

    Returns
    -------
    ndarray
        `order` without the first row of each class.
    """
    _, firsts = np.unique(y[order], return_index=True)
    return np.delete(order, firsts)
