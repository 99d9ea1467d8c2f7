"""What a chapter puts on its page: numbers, figures, tables and notices.

Each function displays what JupyterLab can show. It adds, under the key ``mdlib`` of the output's
metadata, what `mdlab.build.staging` needs to make the site's version of the same thing.
In a reader's copy, numbers and captions go through `mdlab.reading`.
"""

import ast
import base64
import html
import inspect
import io
import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure
from myst_nb import glue

from mdlab import export, provenance, reading, run
from mdlab.reading import UNSUPPORTED
from mdlib import _wording
from mdlib.cli.spreadsheet import to_csv

# These classes keep MathJax from reading text such as "$5 to $9" as a formula.
_NOT_MATHS = "tex2jax_ignore mathjax_ignore"
#: In place of a number that tiny parameters leave without a value, as the spread of one seed.
UNDEFINED = "[undefined in this run]"
_NAN = re.compile(r"\A[-+±]?nan[%×]?\Z")


class ClaimError(AssertionError):
    """The results at the published parameters contradict a sentence."""


def quote(**numbers: str) -> None:
    """Glue formatted numbers, for the prose to cite with the role ``glue:text``."""
    texts = {key: _NAN.sub(UNDEFINED, str(text)) for key, text in numbers.items()}
    if reading.current:
        reading.update(texts)
        return
    for key, text in texts.items():
        glue(key, text, display=False)
    # Only Sphinx knows that role, so a chapter's source lists the numbers where they are computed.
    pairs = (f"<code>{html.escape(k)}</code> = {html.escape(v)}" for k, v in texts.items() if v)
    listing = f'<small class="{_NOT_MATHS}">{" &emsp; ".join(pairs)}</small>'
    _display({"text/html": listing}, kind="notebook-only", quoted=texts)


def count(number: int, noun: str) -> str:
    """Return words such as "1 pass" or "2 passes"."""
    return _wording.count(number, noun)


def claim(**conditions: Any) -> None:
    """Check the sentences that end in the role ``glue:text`` with these keys.

    The role shows nothing while its condition holds. One that fails is an error at the published
    parameters. At others, and in a reader's copy, the role marks its sentence.
    """
    failed = [key for key, holds in conditions.items() if not holds]
    if failed and not reading.current and run.current.published:
        error = ClaimError(
            f"the results contradict the sentence marked {', '.join(failed)}. Rewrite it or, to "
            "explore, add strict=False to the chapter's call of parameters.check"
        )
        if not (run.current.profile == "full" and run.current.scratch):
            raise error
        # The build fails once the chapter has made its other jobs, which the next run resumes.
        with Path(run.current.scratch, run.CONTRADICTIONS).open("a", encoding="utf-8") as file:
            print(error, file=file)
    quote(**{key: UNSUPPORTED if key in failed else "" for key in conditions})


def as_printed(words: str) -> str:
    """Return the part of a figure's description that is known only for the published run."""
    return f" {words}" if run.current.published else ""


def show(
    figure: Figure,
    *,
    name: str,
    caption: str,
    alt: str,
    data: pd.DataFrame | None = None,
    records: Sequence[str] | None = None,
) -> None:
    """Show a numbered figure that the role ``numref`` can cite by `name`. The caption is MyST.

    The site links it to `data` as a CSV file, or else to the coordinates of what it draws.
    Below it, the site says where the results of the experiments named in `records` come from.
    None names all that the chapter has measured or read so far.
    """
    png = io.BytesIO()
    # An opaque ground keeps the figure legible on a dark page.
    figure.savefig(png, format="png", facecolor="white", bbox_inches="tight", pad_inches=0.08)
    plt.close(figure)
    image = {"image/png": base64.b64encode(png.getvalue()).decode(), "text/plain": alt}
    about = _exhibit("figure", name, export.drawn(figure) if data is None else data, records)
    about |= {"caption": caption, "alt": alt}
    _anchor(name)
    display(image, raw=True, metadata={"mdlib": about, "image/png": {"alt": alt}})
    _caption(name, caption)


def interactive(
    layout: Any,
    *,
    name: str,
    caption: str,
    alt: str,
    data: pd.DataFrame | None = None,
    records: Sequence[str] | None = None,
) -> None:
    """Show a bokeh layout whose widgets work without a kernel, as a numbered figure.

    The site links it to `data` as a CSV file, or else to its data sources. `records` is as
    in `show`.
    """
    from bokeh.embed import components
    from bokeh.embed.bundle import bundle_for_objs_and_resources
    from bokeh.resources import Resources

    bundle = bundle_for_objs_and_resources([layout], Resources(mode="absolute"))
    files = [Path(str(file)) for file in bundle.js_files]
    library = "".join(f"<script>{file.read_text('utf-8')}</script>" for file in files)
    _display({"text/html": library}, kind="notebook-only")

    script, target = components(layout)
    box = (
        f'<div class="interactive" role="group" aria-label="{html.escape(alt)}" '
        f'style="background: white; color: black">{target}</div>{script}'
    )
    numbers = export.sources(layout) if data is None else data
    about = _exhibit("interactive", name, numbers, records)
    _anchor(name)
    _display({"text/html": box}, **about, caption=caption, scripts=[file.name for file in files])
    _caption(name, caption, interactive=True)


def table(
    frame: pd.DataFrame,
    *,
    name: str | None = None,
    data: pd.DataFrame | None = None,
    records: Sequence[str] | None = None,
) -> None:
    """Show a frame whose cells are already formatted, as text and without its index.

    The site links it to `data`, or else to its own cells, as the file ``<name>.csv``. `records` is
    as in `show`.
    """
    with pd.option_context("display.max_colwidth", None):
        cells = frame.to_html(index=False, border=0, na_rep="", justify="left")
    box = f'<div class="table-box {_NOT_MATHS}" tabindex="0">'
    shown = {"text/html": f"{box}{cells}</div>", "text/plain": frame.to_string(index=False)}
    about = _exhibit("table", name, frame.reset_index(drop=True) if data is None else data, records)
    _display(shown, **about)


def source(*functions: Any) -> None:
    """Print functions from a module's source, without their docstrings."""
    texts = []
    for function in functions:
        text = textwrap.dedent(inspect.getsource(function))
        lines = text.splitlines()
        node = ast.parse(text).body[0]
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
            del lines[node.body[0].lineno - 1 : node.body[0].end_lineno]
        texts.append("\n".join(lines))
    _display({"text/markdown": "\n".join(["```python", "\n\n\n".join(texts), "```"])})


def recorded_notice(outcome: provenance.Outcome, about: Mapping[str, Any]) -> None:
    """Say which jobs come from the record that `about` describes, and how it was tested."""
    name, read, total = outcome.name, outcome.read, outcome.read + outcome.fresh
    made = html.escape(f"made on {about['date']} at commit {about['commit'][:7]}")
    file = f"<code>data/results/{html.escape(name)}.csv</code>, {made}"
    if outcome.missing:
        names = html.escape(" and ".join(outcome.missing))
        notice = (
            '<div class="admonition warning alert alert-warning no-data">'
            f'<p class="admonition-title"><b>Recorded results: {names} is missing</b></p>'
            f"<p>{names} was not available to this run, so these results are read from {file}, and "
            "were not recomputed.</p></div>"
        )
        _display({"text/html": notice}, kind="notice")
        return
    share = f"{read:,} of {total:,} runs are" if read < total else "these results are"
    test = "This run did not test them."
    if tested := outcome.tested:
        test = f"This run repeated {tested:,} of {read:,}, whole or in part, and they agreed."
    notice = f'<p class="recorded"><small>Recorded: {share} read from {file}. {test}</small></p>'
    _display({"text/html": notice}, kind="notice", record=name, origin=provenance.line([name]))


def left_out_notice(count: int, needs: Sequence[str]) -> None:
    """Say that `count` jobs have no record and cannot run without these packages."""
    words = f"Left out: {count:,} runs that have no record and need {' or '.join(needs)}."
    notice = f'<p class="recorded"><small>{html.escape(words)}</small></p>'
    _display({"text/html": notice}, kind="notice")


def _exhibit(
    kind: str, name: str | None, data: pd.DataFrame, records: Sequence[str] | None
) -> dict[str, Any]:
    """Describe a figure or a table, and tell the build to expect it."""
    if name is not None and not re.fullmatch(r"\w[\w.-]*", name):
        raise ValueError(f"the name of a {kind} must be letters, digits and hyphens, not {name!r}")
    about: dict[str, Any] = {"kind": kind, "name": name, "csv": to_csv(pd.DataFrame(data))}
    if run.current.scratch:  # a site is being built
        names = list(provenance.used if records is None else records)
        about |= {"records": names, "origin": provenance.line(names)}
    if run.current.ledger:
        with open(run.current.ledger, "a", encoding="utf-8") as file:
            print(name or kind, file=file)
    return about


def _anchor(name: str) -> None:
    """In a copy, put the target of a figure's links above the figure."""
    if reading.current:
        _display({"text/markdown": reading.anchor(name)})


def _caption(name: str, caption: str, interactive: bool = False) -> None:
    if reading.current:
        reading.text(reading.current.caption(name, caption, interactive))
    else:  # a chapter's source has no figure numbers
        _display({"text/markdown": f"**{name}.** {caption}"}, kind="notebook-only")


def _display(data: dict[str, str], **about: Any) -> None:
    display(data, raw=True, metadata={"mdlib": about} if about else {})
