"""What ``mdlib train`` says about its model: the accuracy, and which rows can be accepted."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest
from sklearn.base import clone

from mdlib._held_out.splits import HoldOut
from mdlib._solvers.interface import Task
from mdlib._solvers.rows import fingerprints
from mdlib._wording import count
from mdlib.model import Material, Model

HELD_OUT_SHARE, MOST_HELD_OUT = 0.2, 10_000
#: The accuracies for which a threshold is given, and the decimals of that threshold.
ACCURACIES, DECIMALS = (0.8, 0.9, 0.95), 3
TOP = 5
#: Fewer held-out copies than these are not worth a figure.
FEWEST_REPEATS = 5


class Outcome(NamedTuple):
    """The answers for m rows."""

    y: NDArray  # (m,), the right labels
    labels: NDArray  # (m, TOP), the best ones
    chances: NDArray  # (m, TOP)

    @property
    def right(self) -> NDArray:
        """Which rows have the right label first."""
        return self.labels[:, 0] == self.y


def on_test_rows(model: Model, material: Material, X: Any, y: NDArray) -> Iterator[str]:
    """Yield the sentences about a test set."""
    rows = model[0].prepare(X)
    outcome = Outcome(y, *model.answer(rows, TOP))  # type: ignore[arg-type]
    yield _accuracy(outcome, material.y, "test row")
    repeats = np.isin(fingerprints(rows.matrix), fingerprints(material.X))
    for part, noun in ((~repeats, "new row"), (repeats, "repeated row")):
        if repeats.any() and part.any():
            yield f"On its {count(int(part.sum()), noun)}: {outcome.right[part].mean():.1%}."
    yield from _acceptance(outcome, "rows")


def on_held_out_rows(model: Model, material: Material) -> Iterator[str]:
    """Train again without some rows, and yield the sentences about those."""
    X, y, final = material.X, material.y, model[-1]
    new, repeated, weights = _hold_out(X, y)
    trial = clone(final).set_params(probability=False)
    trial.fit(X, y, weights, material.descriptions)
    trial._calibration = final._calibration  # it was fitted to runs of about this size
    has_repeats = len(repeated) >= FEWEST_REPEATS
    if len(new):
        outcome = Outcome(y[new], *trial._top_with_probability(X[new], TOP))
        yield _accuracy(outcome, y, "held-out row")
        if has_repeats:
            yield "Those are new rows: training had no copy of them."
        yield from _acceptance(outcome, "new rows" if has_repeats else "rows")
    else:
        yield "No new row can be held out: each is needed, or a copy of one that is."
    if has_repeats:
        if "_repeats" in vars(final):
            trial._calibration = final._repeats[1]
        outcome = Outcome(y[repeated], *trial._top_with_probability(X[repeated], TOP))
        rows = count(len(repeated), "repeated row")
        yield f"On {rows}, of which training had a copy: {outcome.right.mean():.1%}."
        if not len(new):
            yield from _acceptance(outcome, "repeated rows")


def _hold_out(X: Any, y: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Return new rows, repeated rows, and the sample weights without either."""
    labels, rng = np.unique(y, return_inverse=True)[1], np.random.RandomState(0)
    hold_out = HoldOut(Task(X, labels, np.ones(len(y)), np.arange(len(y)), True, None), rng)
    spare = hold_out.spare()
    # A class's only row stands for the new rows of classes that the model lacks, and is an error.
    alone = hold_out.new[np.bincount(labels[hold_out.new])[labels[hold_out.new]] == 1]
    if len(set(labels[hold_out.new])) - len(alone) >= 2:
        spare = np.union1d(spare, alone)
    rare = rng.permutation(hold_out.rare(spare))
    new = np.sort(rare[: _share_of(hold_out.rare(hold_out.new))])
    others = hold_out.repeats_beside(new)
    repeated = others[: _share_of(others)]
    return new, repeated, hold_out.without(new, repeated).weights


def _share_of(rows: NDArray) -> int:
    return max(1, min(round(HELD_OUT_SHARE * len(rows)), MOST_HELD_OUT))


def _accuracy(outcome: Outcome, y_train: NDArray, noun: str) -> str:
    right, among_best = outcome.right, (outcome.labels == outcome.y[:, None]).any(axis=1)
    low, high = binomtest(int(right.sum()), len(right)).proportion_ci(method="wilson")
    classes, sizes = np.unique(y_train, return_counts=True)
    top = f"; {among_best.mean():.1%} in the top {TOP}" if len(classes) > TOP else ""
    return (
        f"Accuracy on {count(len(right), noun)}: {right.mean():.1%} (95% interval {low:.1%} to "
        f"{high:.1%}){top}. Always naming the commonest class gives "
        f"{np.mean(outcome.y == classes[sizes.argmax()]):.1%}."
    )


def _acceptance(outcome: Outcome, noun: str) -> Iterator[str]:
    """Yield for each accuracy the lowest threshold at which the accepted rows have it."""
    printed = np.floor(outcome.chances[:, 0] * 10**DECIMALS) / 10**DECIMALS
    thresholds, places = np.unique(printed, return_inverse=True)
    accepted = np.bincount(places)[::-1].cumsum()[::-1]
    right = np.bincount(places, outcome.right)[::-1].cumsum()[::-1]
    for accuracy in ACCURACIES:
        # Fewer rows than these could not show one error at that accuracy.
        enough = accepted >= min(round(1 / (1 - accuracy)), len(places))
        if len(good := np.flatnonzero(enough & (right / accepted >= accuracy))):
            yield (
                f"At {accuracy:.0%} accuracy, {accepted[good[0]] / len(places):.1%} of {noun} can "
                f"be accepted: those with a probability of at least {thresholds[good[0]]:.3f}."
            )
        else:
            yield f"At {accuracy:.0%} accuracy, no {noun} can be accepted."
