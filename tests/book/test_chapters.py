"""What every chapter's source must have, to run in the book, in JupyterLab and on Colab."""

import importlib.util

import pytest
from IPython.core.inputtransformer2 import TransformerManager

from mdlib.report import paths
from mdlib.report.build import notebook, site

PAGES = site.pages(paths.ROOT)
CHAPTERS = [path for path in PAGES.values() if path.suffix == ".ipynb"]
each_chapter = pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.stem)


def code_cells(path):
    return [cell for cell in notebook.read(path).cells if cell.cell_type == "code"]


def test_the_contents_list_every_page():
    written = {path for path in (paths.ROOT / "book").iterdir() if path.suffix in (".md", ".ipynb")}
    assert written == set(PAGES.values())


@each_chapter
def test_a_chapter_is_clean_and_has_a_profile(path):
    assert notebook.defaults(path)["profile"] == "default"
    assert notebook.read(path).metadata.kernelspec.name == "python3"
    assert not any(cell.outputs for cell in code_cells(path))


@each_chapter
@pytest.mark.parametrize("installed", [True, False])
def test_the_first_cell_installs_mdlib_only_where_it_is_absent(path, installed, monkeypatch):
    class Shell:
        def run_line_magic(self, magic, line):
            commands.append(f"{magic} {line.format(**names)}")

    cell, commands = code_cells(path)[0], []
    assert site.ASK_ADDRESS in cell.source and "remove-cell" in cell.metadata.tags
    names = {"get_ipython": Shell, "input": lambda prompt: " file:///clone "}
    if not installed:
        monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    exec(TransformerManager().transform_cell(cell.source), names)
    assert commands == ([] if installed else ['pip install --quiet "git+file:///clone"'])
