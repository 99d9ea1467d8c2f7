"""Rehearse the default on a part of the rows, to see how far from the class means it should go.

The hinge has no penalty here, so a run on few or noisy rows ends by learning their noise. The plan
stands unless another point is ahead on held-out rows, by more than chance is likely to give. The
others are earlier ones, back to the class means; those of a run on the ramp loss, which passes over
the rows that are far behind; and the solver's closed form.
"""

import dataclasses
import itertools
import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from mdlib._held_out import splits
from mdlib._solvers import auto, class_means, plugins, scoring
from mdlib._solvers.interface import Options, Task
from mdlib._solvers.training import CLOSED_FORM, PLAIN_MEANS, Run
from mdlib._solvers.whitened import whitening

#: A rehearsal takes at most so many rows, which bounds its cost: whole classes, but at least ten.
MOST_ROWS, FEWEST_CLASSES = 8000, 10
#: A run lacks one part in FOLDS. Fewer rows get more runs, to hold out as many as `MOST_ROWS` do.
FOLDS = 5
#: The least gain in accuracy that is worth it. A smaller one may come from giving up a rare class.
LEAST_GAIN = 0.005
#: The standard errors by which a point must lead the plan. A wrong stop costs about as much as a
#: missed one, so this is low.
DOUBT = 0.5
#: The same for a clear lead. It needs no more folds, and it decides where repeated rows, as a table
#: of codes has them, and new rows disagree.
STRONG_DOUBT = 2.0
#: The same for a point against the nearest class mean: in general, and for round classes of one
#: size, for which that is the best rule if they are Gaussian.
CENTROID_DOUBT, ROUND_DOUBT = 1.0, 3.0
#: Other solvers are tried where measurements carry this share of a row, which idle ones do not.
LEAST_MEASURED = 0.02
#: The most cells that are made dense for the sake of such measurements.
MOST_CELLS = 10**8
#: A run is scored at its start, after 1 pass, and whenever its passes have grown so many times.
SPACING = 3
#: The ramp loss is the hinge up to this value, which a row has when it is half a margin behind.
CEILING = 1.5


class Choice(NamedTuple):
    """A point of a run."""

    solver: str | None
    ceiling: float
    passes: int | None  # None is all of them


def begin(options: Options, task: Task, k: int) -> tuple[Options, Run, Task, int | None]:
    """Begin a run as `Run.begin` does, after a rehearsal if nothing about it was specified.

    Returns
    -------
    options, run, task
        After a rehearsal the options name the solver and the ceiling of the loss.
    passes : int or None
        The number to make, or None for those of the plan.
    """
    run, prepared = Run.begin(options, task, k)
    if not (task.whole and run.plan.unit_rows and options.potential == options.epochs == "auto"):
        return options, run, prepared, None
    solvers = [run.name, *_other_solvers(options, run, prepared)]
    size = len(task.kept), run.plan.non_zeros
    plans = [options._replace(solver=name, epochs=auto.passes(name, *size)) for name in solvers]
    solver, ceiling, passes = _choose(plans, task)
    options = options._replace(solver=solver, ceiling=ceiling)
    if solver != run.name or (solver == "sparse" and ceiling < math.inf):  # it has its own start
        del run, prepared
        run, prepared = Run.begin(options, task, k)
    return options, run, prepared, passes


def _other_solvers(options: Options, run: Run, task: Task) -> list[str]:
    """Return the solvers that are worth a try, where rows are neither plainly dense nor text."""
    (m, d), k, non_zeros = task.X.shape, run.plan.k, run.plan.non_zeros
    if options.rivals != "auto" or not plugins.ignores_far_classes(options.loss, k):
        return []
    if run.name == "whitened":
        is_mixed = d > auto.ALWAYS_WHITENED and non_zeros < auto.SPARSE_BELOW * d
    else:
        squares = sp.csr_array(task.X[auto.spaced(task.kept, auto.QUERIES)], dtype=float) ** 2
        is_mixed = squares[:, task.measured].sum() > LEAST_MEASURED * squares.sum()
    worth = {
        "sparse": is_mixed or run.name == "exact",
        "exact": is_mixed and m * k * non_zeros <= auto.MOST_EXACT_PRODUCTS,
        "whitened": is_mixed and d <= whitening.FULL_RANK_UP_TO and m * d <= MOST_CELLS,
    }
    return [name for name in worth if worth[name] and name != run.name]


def _choose(plans: list[Options], task: Task) -> Choice:
    """Return the best point of any of the plans, if it beats the end of the first."""
    planned = Choice(plans[0].solver, math.inf, None)
    rng = np.random.RandomState(0)  # of its own, so that the real run draws what it would have
    part = _part(task, rng)
    hold_out = splits.HoldOut(part, rng)
    m, spare = len(hold_out.new), hold_out.spare()
    if not part.labels.any() or not len(spare):
        return planned
    trials, unfitted, folds = _Trials(part), 0.0, min(FOLDS, len(spare))

    def try_fold(fold: int, tried: list[Options]) -> float:
        new = spare[fold::FOLDS]
        again = hold_out.repeats_beside(new)[fold::FOLDS]
        trials.add_fold(hold_out.without(new, again), new, again)
        return min(trials.run(options, fold) for options in tried)

    for fold in range(min(folds, round(MOST_ROWS / m))):
        unfitted = try_fold(fold, plans)
        if trials.is_best(planned) and trials.is_new.sum() >= 1 / LEAST_GAIN:
            break
    # Wrong labels show as rows that cannot be fitted, or that it harms to fit.
    if plans[0].loss == "hinge" and (unfitted > LEAST_GAIN or not trials.is_best(planned)):
        ramps = [each._replace(ceiling=CEILING) for each in plans if each.solver != "exact"]
        for options, fold in itertools.product(ramps, range(len(trials.folds))):
            trials.run(options, fold)
        plans = plans + ramps
    chosen = trials.winner(planned)
    # One of so many points often leads by luck, so a narrow lead has to last through more folds.
    for fold in range(len(trials.folds), folds):
        if chosen == planned or not trials.may_be_as_good(planned, chosen, STRONG_DOUBT):
            break
        finalists = planned[:2], chosen[:2]
        try_fold(fold, [each for each in plans if (each.solver, each.ceiling) in finalists])
        trials.forget_unfinished()
        chosen = trials.winner(planned)
    centroids = Choice("whitened", math.inf, CLOSED_FORM)
    is_close = trials.may_be_as_good(centroids, chosen, ROUND_DOUBT)
    if is_close and whitening.are_round(part.X, part.labels):
        plain = trials.add_plain_means()
        if all(trials.may_be_as_good(plain, other, ROUND_DOUBT) for other in (chosen, centroids)):
            return plain
    # A part of the classes is easier than all of them, so there even a small lead counts.
    doubt = CENTROID_DOUBT if len(part.kept) == len(task.kept) else 0.0
    return centroids if trials.may_be_as_good(centroids, chosen, doubt) else chosen


class _Trials:
    """Runs that each lack a fold of a task, and which held-out rows each of their points gets."""

    def __init__(self, task: Task):
        self.task = task
        self.folds: list[tuple[Task, NDArray]] = []
        self.held, self.is_new = np.empty(0, int), np.empty(0, bool)
        #: For each of the `held` rows, its weight if the point gets it right, and otherwise 0.
        self.scores: dict[Choice, NDArray] = {}

    def add_fold(self, rest: Task, new: NDArray, again: NDArray) -> None:
        """Hold out rows that are `new` to the `rest`, and rows of which it has a copy."""
        self.folds.append((rest, np.r_[new, again]))
        self.held = np.r_[self.held, new, again]
        self.is_new = np.r_[self.is_new, np.ones(len(new), bool), np.zeros(len(again), bool)]

    def run(self, options: Options, fold: int) -> float:
        """Train and score on a fold, in their order. Return the training error of the last pass."""
        rules = dataclasses.replace(options.rules, watch=None)
        options, (rest, held) = options._replace(verbose=0, rules=rules), self.folds[fold]
        run, rest = Run.begin(options, rest, self.task.labels.max() + 1)
        X, labels, weights = self.task.X[held], self.task.labels[held], self.task.weights[held]
        early = [SPACING**j for j in range(options.epochs) if 2 * SPACING**j <= options.epochs]
        is_ramp = options.ceiling < math.inf

        def score(passes: int | None, ceiling: float = options.ceiling) -> None:
            choice = Choice(options.solver, ceiling, passes)
            is_right = scoring.top(X, *run.model(), 1)[:, 0] == labels
            self.scores[choice] = np.r_[self.scores.get(choice, []), weights * is_right]

        def after(made: int) -> bool:
            if made in early or not (made or is_ramp):  # the ramp has the same start
                score(made)
            return False

        history = run.train(options, rest, stop=after)
        score(None)
        # Like the ramp, the sparse solver's vote is only for rows that the hinge could not fit.
        has_closed_form = run.name == ("sparse" if is_ramp else "whitened")
        if has_closed_form and options.fit_intercept and rules.start:
            run.to_closed_form(rest)
            score(CLOSED_FORM, math.inf)
        return history[-1]["error"]

    def add_plain_means(self) -> Choice:
        """Score the nearest class mean, in the units of X, on all folds. Return its point."""
        task, found = self.task, []
        for rest, held in self.folds:
            model = class_means.nearest(class_means.sums(rest, task.labels.max() + 1), dense=True)
            found.append(scoring.top(task.X[held], *model, 1)[:, 0] == task.labels[held])
        plain = Choice("whitened", math.inf, PLAIN_MEANS)
        self.scores[plain] = task.weights[self.held] * np.concatenate(found)
        return plain

    def forget_unfinished(self) -> None:
        """Drop the points that were not scored on the last fold."""
        self.scores = {point: s for point, s in self.scores.items() if len(s) == len(self.held)}

    def is_best(self, choice: Choice) -> bool:
        """Return whether no point does better on new rows."""
        return max(map(self._on_new, self.scores)) <= self._on_new(choice)

    def winner(self, planned: Choice) -> Choice:
        """Return the best of the points that lead the planned one, or else that one."""
        plan, labels = self.scores[planned], self.task.labels
        commonest = np.bincount(labels, self.task.weights).argmax()
        blind = self.task.weights[self.held] * (labels[self.held] == commonest)

        def is_better(choice: Choice) -> bool:
            score = self.scores[choice]
            if self._leads(score, plan, ~self.is_new, STRONG_DOUBT):  # as for one-word rows
                return not self._leads(plan, score, self.is_new, STRONG_DOUBT)
            if not self._leads(plan, score, ~self.is_new, DOUBT):
                return self._leads(score, plan, self.is_new, DOUBT)
            # What it forgets may be noise, if new rows can be told apart and it tells them better.
            return all(self._leads(score, of, self.is_new, STRONG_DOUBT) for of in (plan, blind))

        def merit(choice: Choice) -> float:  # `is_better` has judged a loss on repeated rows
            return self._on_new(choice) + max((self.scores[choice] - plan)[~self.is_new].sum(), 0)

        return max(filter(is_better, self.scores), key=merit, default=planned)

    def may_be_as_good(self, choice: Choice, other: Choice, doubt: float) -> bool:
        """Return whether the `other` point makes errors, and leads by no more than `doubt`."""
        score = self.scores[other]
        if choice not in self.scores or score.all():
            return False
        gains = score - self.scores[choice]
        return gains.sum() <= doubt * math.sqrt(gains @ gains)

    def _on_new(self, choice: Choice) -> float:
        return self.scores[choice][self.is_new].sum()

    def _leads(self, score: NDArray, other: NDArray, rows: NDArray, doubt: float) -> bool:
        gains, weights = (score - other)[rows], self.task.weights[self.held[rows]]
        return gains.sum() > max(doubt * math.sqrt(gains @ gains), LEAST_GAIN * weights.sum())


def _part(task: Task, rng: np.random.RandomState) -> Task:
    """Return a task of at most `MOST_ROWS` rows, whose classes are numbered afresh."""
    rows, ranks = rng.permutation(task.kept), rng.permutation(task.labels.max() + 1)
    rows = rows[np.argsort(ranks[task.labels[rows]], kind="stable")]
    firsts = np.flatnonzero(np.diff(task.labels[rows], prepend=-1))
    end = max(MOST_ROWS, firsts[FEWEST_CLASSES] if len(firsts) > FEWEST_CLASSES else len(rows))
    rows = auto.spaced(np.sort(rows[:end]), MOST_ROWS)
    _, labels = np.unique(task.labels[rows], return_inverse=True)
    weights = task.weights[rows] / task.weights[rows].max()
    descriptions = int(np.sum(rows >= len(task.labels) - task.descriptions))
    return Task(task.X[rows], labels, weights, np.arange(len(rows)), True, rng, descriptions)
