"""Hold rows out of a task. They get the weight 0, so X is never copied."""

import numpy as np
from numpy.typing import NDArray

from mdlib._solvers.interface import Task


def by_class(task: Task, rng: np.random.RandomState) -> NDArray:
    """Return the kept rows class by class, and otherwise in a random order.

    Every n-th of them is a stratified sample in which each row, even a class's only one, is as
    likely as any other.
    """
    rows, order = rng.permutation(task.kept), rng.permutation(task.labels.max() + 1)
    return rows[np.argsort(order[task.labels[rows]], kind="stable")]


def without(task: Task, rows: NDArray) -> Task:
    """Return the task that lacks these rows."""
    weights = task.weights.copy()
    weights[rows] = 0
    return task._replace(weights=weights, kept=np.flatnonzero(weights))
