"""What `page` displays in a notebook, and what `staging` makes of it for the site."""

import nbformat
import pandas as pd
import pytest
from bokeh.layouts import column
from bokeh.models import Slider
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_notebook, new_output

from mdlib.report.build import staging
from mdlib.report.lab import page


@pytest.fixture
def outputs(monkeypatch):
    def display(data, raw, metadata):
        shown.append(new_output("display_data", data, metadata=metadata))

    shown = []
    monkeypatch.setattr(page, "display", display)
    monkeypatch.setattr(page, "glue", lambda *arguments, **options: None)
    return shown


def soup(output):
    return BeautifulSoup(output.data["text/html"], "html.parser")


def test_table_cells_stay_whole_text(outputs):
    cells = ["<script>alert(1)</script>", "$x$", "long " * 40 + "end"]
    page.table(pd.DataFrame({"<b>": cells}))
    assert [cell.text for cell in soup(outputs[0]).select("th, td")] == ["<b>", *cells]


def test_a_quoted_value_stays_text(outputs):
    page.quote(best="</script><b>")
    html = soup(outputs[0])
    assert html.small.text == "best = </script><b>"
    assert not html.select("b")


def test_source_is_the_function_without_its_docstring(outputs):
    def double(x):
        """Return
        twice x."""
        return 2 * x  # exactly

    page.source(double)
    code = "def double(x):\n    return 2 * x  # exactly"
    assert outputs[0].data["text/markdown"] == f"```python\n{code}\n```"


def test_a_hidden_cell_cannot_hide_that_results_are_recorded(outputs, tmp_path):
    page.recorded_notice("line", 2, 3, no_aloi=False)
    cell = new_code_cell(outputs=outputs, metadata={"tags": ["remove-cell"]})
    staging.stage(new_notebook(cells=[cell]), tmp_path / "page.ipynb")
    hidden, notice = nbformat.read(tmp_path / "page.ipynb", 4).cells
    assert not hidden.outputs and notice.metadata.tags == ["remove-input"]
    assert "2 of 3 runs are read from data/results/line.csv" in soup(notice.outputs[0]).text


def test_a_page_loads_bokeh_once_from_the_site(outputs, tmp_path):
    for name in ("fig-a", "fig-b"):
        page.interactive(column(Slider(start=0, end=1, value=0)), name=name, caption="A.", alt="a")
    scripts = staging.stage(
        new_notebook(cells=[new_code_cell(outputs=outputs)]), tmp_path / "page.ipynb"
    )
    first, second = (path.read_text() for path in sorted(tmp_path.glob("figures/*")))
    assert scripts == {"bokeh.min.js", "bokeh-widgets.min.js"}
    assert first.count('src="../_static/bokeh/') == 2 and "src=" not in second
    assert (tmp_path / "page.ipynb").stat().st_size < 5000
