"""Turn an executed chapter into the notebook that Jupyter Book renders."""

import base64
import itertools
from pathlib import Path
from urllib.parse import quote

import nbformat
from nbformat import NotebookNode

FENCE = "`" * 6


def stage(notebook: NotebookNode, path: Path) -> set[str]:
    """Write `notebook` to `path`, with its figures as MyST directives and their files beside it.

    The numbers of each figure and table go to ``csv/<chapter>/<name>.csv``, also beside it.
    Returns the names of the BokehJS files that the page needs.
    """
    scripts: list[str] = []
    cells = []
    _write_numbers(notebook, path)
    _link_notices(notebook)
    for cell in notebook.cells:
        cells.append(cell)
        if cell.cell_type != "code":
            continue
        kept = [output for output in cell.outputs if _kind(output) != "notebook-only"]
        cell.outputs = [_convert(output, path.parent / "figures", scripts) for output in kept]
        # A hidden cell must not hide that its results are recorded.
        if {"remove-cell", "remove-output", "hide-cell", "hide-output"} & set(
            cell.metadata.get("tags", [])
        ) and (notices := [output for output in cell.outputs if _kind(output) == "notice"]):
            cell.outputs = [output for output in cell.outputs if _kind(output) != "notice"]
            cells.append(
                nbformat.v4.new_code_cell(outputs=notices, metadata={"tags": ["remove-input"]})
            )
    notebook.cells = cells
    notebook.nbformat_minor = max(notebook.nbformat_minor, 5)
    nbformat.write(notebook, path)
    return set(scripts)


def _kind(output: NotebookNode) -> str | None:
    return output.get("metadata", {}).get("mdlib", {}).get("kind")


def _write_numbers(notebook: NotebookNode, path: Path) -> None:
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
    unnamed = (f"{path.stem}-table-{number}" for number in itertools.count(1))
    for output in outputs:
        if _kind(output) not in ("figure", "interactive", "table"):
            continue
        about = output.metadata.mdlib
        file = Path("csv", path.stem, f"{about.name or next(unnamed)}.csv")
        if (target := path.parent / file).exists():
            raise ValueError(f"{path.name}: two figures or tables are named {about.name}")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(about.pop("csv"), "utf-8", errors="replace", newline="")
        about.link = f'<a class="csv" href="{quote(file.as_posix())}" download>Numbers (CSV)</a>'


def _link_notices(notebook: NotebookNode) -> None:
    """Drop a record's notice if a figure or a table speaks for it, and otherwise give it a link."""
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    abouts = [output.get("metadata", {}).get("mdlib", {}) for output in outputs]
    spoken_for = {name for about in abouts for name in about.get("records", [])}
    for output, about in zip(outputs, abouts, strict=True):
        if about.get("record") in spoken_for:
            about["kind"] = "notebook-only"
        elif "record" in about:
            output.data["text/html"] = f'<p class="recorded"><small>{about["origin"]}</small></p>'


def _convert(output: NotebookNode, folder: Path, loaded: list[str]) -> NotebookNode:
    if _kind(output) == "table":
        about = output.metadata.mdlib
        origin = f'<small class="recorded">{about.origin}</small>'
        output.data["text/html"] += f'<p class="table-link">{about.link} {origin}</p>'
    if _kind(output) not in ("figure", "interactive"):
        return output
    about = output.metadata.mdlib
    folder.mkdir(exist_ok=True)
    if about.kind == "figure":
        file = folder / f"{about.name}.png"
        file.write_bytes(base64.b64decode(output.data["image/png"]))
        alt = " ".join(about.alt.split()).replace("'", "''")
        head = f"{{figure}} {folder.name}/{file.name}\n:alt: '{alt}'"
    else:
        file = folder / f"{about.name}.html"
        new = [script for script in about.scripts if script not in loaded]
        loaded += new
        tags = "".join(f'<script src="../_static/bokeh/{script}"></script>' for script in new)
        file.write_text(tags + output.data["text/html"], "utf-8")
        head = f"{{html-figure}} {folder.name}/{file.name}"
    caption = " ".join(about.caption.split())
    caption += f' {about.link} <small class="recorded">{about.origin}</small>'
    text = f"{FENCE}{head}\n:name: {about.name}\n\n{caption}\n{FENCE}"
    return nbformat.v4.new_output("display_data", {"text/markdown": text})
