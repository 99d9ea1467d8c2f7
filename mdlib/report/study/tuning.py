"""Choose a method's scaling, constants and passes on the validation rows, in its share of time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mdlib.data._formats.libsvm import MAX_VALUE
from mdlib.data._formats.text import count
from mdlib.report.lab import methods
from mdlib.report.lab.tuning import TuningError, search, settled
from mdlib.report.study import models
from mdlib.report.study.budget import Budget, OutOfTime
from mdlib.report.study.models import SETUPS, Options
from mdlib.report.study.splitting import Prepared, Scaling, Split

SMOOTHINGS = {
    "Gaussian naive Bayes": [1e-9, 1e-6, 1e-4, 1e-3, 1e-2, 0.1, 1.0],
    "multinomial naive Bayes": [1e-6, 1e-4, 1e-2, 0.1, 1.0, 10.0],
    "linear regression": [1e-3, 0.1, 1.0, 10.0, 1e2, 1e3, 1e4, 1e5],
}
#: The nominal seconds of a setting's trial, of its usual run and of its longest.
TRIAL, RUN, LONGEST = 2, 10, 20
#: A run has settled if doubling its passes lowered the validation error by no more than this.
GAIN = 0.002
#: About how many trials the search for a setting's constants makes.
USUAL_TRIALS = 11
#: How a reason begins that a larger budget would remove.
BUDGET = "the time budget"


class Choice(NamedTuple):
    """What tuning chose for a method, and why that may not be its best, if it may not."""

    method: str
    scaling: Scaling
    options: Options
    validation_error: float
    trials: int
    unfinished: str = ""


class Unsuited(Exception):
    """A method cannot be fitted to this data. The message says why."""


def passes(split: Split, seconds: float = RUN, most: int = 30) -> int:
    """Return the passes over the rows to fit that cost so many nominal seconds."""
    return int(np.clip(round(seconds / models.pass_cost(split, len(split.fit.y))), 1, most))


def expected_work(method: str, split: Split) -> float:
    """Return the nominal seconds that a method is likely to need, its final fit included."""
    one = models.fit_cost(method, {"epochs": 1}, split, len(split.fit.y))
    if method in SETUPS:
        trials = USUAL_TRIALS + len(split.scalings)
        return one * (trials * passes(split, TRIAL) + 4 * passes(split))
    return one * (len(SMOOTHINGS.get(method, [])) * len(split.scalings) + 2)


class Tuner:
    """The trials of one method. They aim to leave time for its final fit within `seconds`.

    The first trial and the final fit may take longer than that, if the whole budget allows.
    """

    def __init__(
        self, method: str, split: Split, parts: Prepared, budget: Budget, seconds: float
    ) -> None:
        self.method, self.split, self.parts, self.budget = method, split, parts, budget
        self.seconds, self.began = seconds, budget.elapsed()
        self.tried: dict[tuple, float] = {}
        #: The seconds of the quickest trial, for each of its passes.
        self.pace = np.inf
        self.growth = len(split.train.y) / len(split.fit.y)

    def choose(self) -> Choice:
        """Return the best choice found. Raise Unsuited, or OutOfTime if no trial ended."""
        unfinished = ""
        try:
            self._search()
        except OutOfTime:
            if not self.tried:
                raise
            unfinished = f"{BUDGET} ended its tuning after {count(len(self.tried), 'trial')}"
        except TuningError:
            unfinished = "its error was still falling at the end of the widest grid"
        scaling, items = min(self.tried, key=self.tried.__getitem__)
        options = dict(items)
        if self.method in SETUPS:
            options, short = self._lengthen(scaling, options)
            unfinished = unfinished or short
        error = self._trial(scaling, options)
        return Choice(self.method, scaling, options, error, len(self.tried), unfinished)

    def final_seconds(self, options: Options) -> float:
        """Return the likely time of the fit to all the training rows."""
        return self.growth * self.pace * options.get("epochs", 1)

    def _search(self) -> None:
        self.budget.require()
        scalings = self._suitable()
        if self.method in SETUPS:
            k = len(self.split.classes)
            _climb(self._probe, scalings, _start(self.method, k, passes(self.split, TRIAL)))
            return
        # The middle of the grid comes first, in case there is time for no more.
        grid = SMOOTHINGS[self.method]
        for scaling in scalings:
            self._probe(scaling, {"smoothing": grid[len(grid) // 2]})
        search(lambda **o: {"error": min(self._probe(s, o) for s in scalings)}, smoothing=grid)

    def _suitable(self) -> list[Scaling]:
        reasons = {}
        for scaling in self.split.scalings:
            self.budget.require()
            rows, validation = self.parts[scaling]
            if abs(rows.X).max() <= MAX_VALUE:
                reasons[scaling] = models.obstacle(self.method, self.split, rows, validation)
        if all(reasons.values()):
            raise Unsuited(next(iter(reasons.values())))
        return [scaling for scaling, reason in reasons.items() if not reason]

    def _left(self) -> float:
        return min(self.began + self.seconds - self.budget.elapsed(), self.budget.left())

    def _probe(self, scaling: Scaling, options: Options) -> float:
        """Make a trial of the search, unless the time is needed for what comes after it."""
        if not self.tried:
            cost = models.fit_cost(self.method, options, self.split, len(self.split.fit.y))
            self.budget.require(cost * (1 + self.growth))
        elif (scaling, tuple(options.items())) not in self.tried:
            kept = self.final_seconds(options)
            if self.method in SETUPS:
                longer = (1.5 + self.growth) * self.pace * passes(self.split)
                kept = max(kept, min(longer, self.seconds / 2))
            if self.pace * options.get("epochs", 1) + kept > self._left():
                raise OutOfTime
        return self._trial(scaling, options)

    def _trial(self, scaling: Scaling, options: Options) -> float:
        if (key := (scaling, tuple(options.items()))) not in self.tried:
            (rows, validation), began = self.parts[scaling], self.budget.elapsed()
            model = models.fit(self.method, options, rows, self.split, self.budget, self.method)
            self.tried[key] = methods.error(model, *validation)
            self.pace = min(self.pace, (self.budget.elapsed() - began) / options.get("epochs", 1))
        return self.tried[key]

    def _lengthen(self, scaling: Scaling, options: Options) -> tuple[Options, str]:
        """Double the passes while that helps. Return the run to keep, and why it is too short."""

        def error(epochs: int) -> float:
            return self._trial(scaling, options | {"epochs": epochs})

        def affordable() -> float:
            return self._left() / ((1 + self.growth) * self.pace or 1e-9)

        kept, usual = options["epochs"], max(2, passes(self.split))
        try:
            if affordable() < 1.25 * usual:  # the run of half the length needs time too
                if (epochs := int(min(affordable(), usual))) > kept:
                    kept = min(epochs, kept, key=error)
                raise OutOfTime
            epochs = usual
            while True:
                done = settled([error(epochs // 2), error(epochs)], GAIN)
                kept = min(epochs, epochs // 2, kept, key=error)
                if done:
                    return options | {"epochs": kept}, ""
                if 2 * epochs > passes(self.split, LONGEST, 120):
                    reason = f"its error was still falling at {epochs} passes, the most allowed"
                    return options | {"epochs": kept}, reason
                if affordable() < (epochs := 2 * epochs):
                    raise OutOfTime
        except OutOfTime:
            longest = max(dict(items)["epochs"] for _, items in self.tried)
            reason = f"{BUDGET} held it to {count(longest, 'pass')}"
            return options | {"epochs": kept}, reason


def _start(method: str, k: int, epochs: int) -> Options:
    """Return a first guess. On the ball the k rows share one radius, so the margin is smaller."""
    guesses = {"setting 1": (0.02, 1), "setting 2": (0.02 / k, k**0.5), "setting 3": (0.01, 3)}
    margin, step = guesses[method]
    return {"margin": margin, "step": step, "intercept": True, "epochs": epochs}


def _climb(
    trial: Callable[[Scaling, Options], float], scalings: list[Scaling], options: Options
) -> None:
    """Try each scaling, then change one constant at a time for as long as the error falls."""
    scaling = min(scalings, key=lambda scaling: trial(scaling, options))
    moves = [("intercept", 0), ("step", 2), ("step", 1 / 2), ("margin", 8), ("margin", 1 / 8)]
    before = None
    while options != before:
        before = options
        for name, factor in moves:
            while True:
                value = not options[name] if name == "intercept" else options[name] * factor
                if trial(scaling, options | {name: value}) >= trial(scaling, options):
                    break
                options = options | {name: value}
