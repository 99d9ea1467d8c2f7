"""The words, tables and code of the study on a user's data. The user's text stays text."""

import html
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import display
from scipy import sparse
from scipy.stats import binomtest
from sklearn.datasets import load_digits

from mdlib.data._formats.text import count
from mdlib.report.lab.tuning import paired
from mdlib.report.study.comparison import Choice, Outcome, best
from mdlib.report.study.splitting import Split

#: For each baseline, the scikit-learn estimator that predicts the same, and its constant's name.
EQUIVALENTS = {
    "Gaussian naive Bayes": ("naive_bayes", "GaussianNB", "var_smoothing"),
    "multinomial naive Bayes": ("naive_bayes", "MultinomialNB", "alpha"),
    "linear regression": ("linear_model", "RidgeClassifier", "alpha"),
}
# These classes keep MathJax from reading a label such as "$x$" as a formula.
_LITERAL = 'class="tex2jax_ignore mathjax_ignore" style="overflow-wrap: anywhere; margin-top: 1em"'


def save_digits(folder: Path) -> Path:
    """Write scikit-learn's digits as a CSV file, which stands in for the reader's own."""
    path = folder / "digits.csv"
    load_digits(as_frame=True).frame.to_csv(path, index=False)
    return path


def say(*sentences: str) -> None:
    """Show one sentence as a paragraph, or several as a list."""
    items = [html.escape(sentence) for sentence in sentences]
    body = f"<ul><li>{'</li><li>'.join(items)}</li></ul>" if items[1:] else f"<p>{items[0]}</p>"
    shown = {"text/html": f"<div {_LITERAL}>{body}</div>", "text/plain": "\n".join(sentences)}
    display(shown, raw=True)


def show_code(code: str) -> None:
    """Show lines of Python, ready to copy."""
    block = f'<div class="highlight"><pre>{html.escape(code)}</pre></div>'
    display({"text/html": f"<div {_LITERAL}>{block}</div>", "text/plain": code}, raw=True)


def preparation(split: Split) -> list[str]:
    """Say how the rows were divided and what is done to the features."""
    sizes, X = np.bincount(split.train.y), split.data.X_train
    source = "about a fifth of each class" if split.data.y_test is None else "as given"
    sentences = [
        f"There are {count(len(sizes), 'class')}, with {sizes.min():,} to {sizes.max():,} training "
        f"rows each, and {count(split.width, 'feature')} after preparation.",
        f"The test set has {count(len(split.test.y), 'row')} ({source}). Of the "
        f"{len(split.train.y):,} training rows, {len(split.validation.y):,} serve for validation "
        "while the methods are tuned.",
    ]
    if single := int((sizes == 1).sum()):
        sentences.append(
            f"Kept for training, and not held out: {count(single, 'class')} of one row."
        )
    kinds = {str(dtype) for dtype in X.dtypes} if isinstance(X, pd.DataFrame) else set()
    if not sparse.issparse(X) and np.any(pd.isna(X)):
        sentences.append(
            "A missing number is replaced by its column's median in the training rows."
        )
    if "category" in kinds:
        sentences.append(
            "Each category becomes a feature that is 0 or 1. An empty cell is a category of its "
            "own, and a category unseen in training is all zeros."
        )
    if "object" in kinds:
        sentences.append("Free text becomes the TF-IDF weights of its words.")
    return sentences


def results(outcomes: list[Outcome]) -> pd.DataFrame:
    """Return one row for each method that ran. It holds none of the user's text."""
    rows = []
    for outcome in outcomes:
        choice, wrong = outcome.choice, outcome.ranks > 0
        low, high = binomtest(int(wrong.sum()), len(wrong)).proportion_ci(method="wilson")
        rows.append(
            {
                "method": choice.method,
                "test_error": wrong.mean(),
                "test_error_low": low,
                "test_error_high": high,
                "validation_error": choice.validation_error,
                "top_5_accuracy": np.mean(outcome.ranks < 5),
                "best": outcome is best(outcomes),
                "trials": choice.trials,
                **choice.preparation,
                "parameters": ", ".join(_keywords(outcome.arguments)),
            }
        )
    return pd.DataFrame(rows)


def errors(frame: pd.DataFrame) -> pd.DataFrame:
    """Format the errors of `results`."""
    percent = frame.filter(like="error").map("{:.1%}".format)
    return pd.DataFrame(
        {
            "method": frame["method"],
            "validation error": percent["validation_error"],
            "test error": percent["test_error"],
            "95% interval": percent["test_error_low"] + " to " + percent["test_error_high"],
        }
    )


def constants(outcomes: list[Outcome]) -> pd.DataFrame:
    """Format what tuning chose."""
    words = {"standardize": "standardised", "unit_rows": "unit rows"}
    tuned = ("margin", "step", "epochs", "fit_intercept", "smoothing")
    return pd.DataFrame(
        {
            "method": o.choice.method,
            "features": ", ".join(words[k] for k in words if o.choice.preparation[k]) or "as read",
            "constants": ", ".join(_keywords({k: v for k, v in o.arguments.items() if k in tuned}))
            or "none set",
            "trials": o.choice.trials,
        }
        for o in outcomes
    )


def verdict(split: Split, choices: list[Choice], outcomes: list[Outcome]) -> list[str]:
    """Name the best method, say if the test rows can tell it from the next, and who is left out."""
    winner = best(outcomes)
    rival = min((o for o in outcomes if o is not winner), key=lambda o: np.mean(o.ranks > 0))
    p = paired(winner.ranks > 0, rival.ranks > 0)
    passes = max(o.arguments.get("epochs", 0) for o in outcomes)
    commonest = np.bincount(split.train.y).argmax()
    return [
        f"The best on the validation rows is “{winner.choice.method}”, and its test error is "
        f"{np.mean(winner.ranks > 0):.1%}. Always guessing the commonest class would give "
        f"an error of {np.mean(split.test.y != commonest):.1%}.",
        f"Of the others, “{rival.choice.method}” has the lowest test error, "
        f"{np.mean(rival.ranks > 0):.1%}. The test rows {'do' if p < 0.05 else 'do not'} tell the "
        f"two apart (sign test on the rows that only one gets right, "
        f"p {'< 0.001' if p < 0.001 else f'= {p:.2g}'}).",
        f"The three settings stop after at most {count(passes, 'pass')}, settled or not. So this "
        "compares them at that budget, and longer runs may do better.",
        *(f"Left out: {c.method}, because {c.reason}." for c in choices if c.reason),
    ]


def certificate(gaps: pd.DataFrame) -> pd.DataFrame:
    """Format each setup's longest run."""
    last = gaps.groupby("method", sort=False).tail(1)
    numbers = last[["loss", "gap", "bound"]].clip(lower=0).map("{:#.3g}".format)
    return pd.concat([last["method"], last["steps"].map("{:,}".format), numbers], axis=1)


def recipe(outcome: Outcome, train: str, test: str | None, label: str | None, split: Split) -> str:
    """Return a script that trains this outcome's model from the user's files."""
    imports, estimator = (
        ["from sklearn.pipeline import make_pipeline"],
        "mdlib.MirrorDescentClassifier",
    )
    keywords = _keywords(outcome.arguments)
    if outcome.choice.method in EQUIVALENTS:
        module, estimator, constant = EQUIVALENTS[outcome.choice.method]
        imports.insert(0, f"from sklearn.{module} import {estimator}")
        keywords = _keywords({constant: outcome.arguments["smoothing"]})
    files = [repr(path) for path in (train, test) if path is not None]
    files += _keywords({} if label is None else {"label": label})
    inside = "".join(f"\n    {k}," for k in keywords) + "\n" if keywords[1:] else keywords[0]
    lines = [
        "import mdlib",
        *imports,
        "",
        f"data = mdlib.read_data({', '.join(files)})",
        f"prepare = data.preparation({', '.join(_keywords(outcome.choice.preparation))})",
        f"classifier = {estimator}({inside})",
        "model = make_pipeline(prepare, classifier).fit(data.X_train, data.y_train)",
    ]
    if split.data.y_test is not None:
        lines.append('print("test error:", 1 - model.score(data.X_test, data.y_test))')
    return "\n".join(lines)


def _keywords(arguments: dict[str, Any]) -> list[str]:
    return [f"{name}={value!r}" for name, value in arguments.items()]
