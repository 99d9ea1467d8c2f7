"""What `page` displays in a notebook, and what `staging` makes of it for the site."""

import csv
import io

import matplotlib.pyplot as plt
import nbformat
import pandas as pd
import pytest
from bokeh.layouts import column
from bokeh.models import Slider
from bokeh.plotting import figure
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_notebook, new_output

from mdlab import page, paths, provenance, records, run, store
from mdlab.build import staging


@pytest.fixture
def outputs(monkeypatch, tmp_path_factory):
    def display(data, raw, metadata):
        shown.append(new_output("display_data", data, metadata=metadata))

    shown = []
    monkeypatch.setattr(run, "current", run.Run(scratch=str(tmp_path_factory.mktemp("scratch"))))
    monkeypatch.setattr(provenance, "used", {})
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
    records.read("rates")
    page.recorded_notice(provenance.used["rates"], store.describe(paths.record("rates")))
    cell = new_code_cell(outputs=outputs, metadata={"tags": ["remove-cell"]})
    staging.stage(new_notebook(cells=[cell]), tmp_path / "page.ipynb")
    hidden, notice = nbformat.read(tmp_path / "page.ipynb", 4).cells
    assert not hidden.outputs and notice.metadata.tags == ["remove-input"]
    assert soup(notice.outputs[0]).select_one("a.record")["href"] == "records/rates.csv"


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


def numbers(output):
    return list(csv.reader(io.StringIO(output.metadata.mdlib.csv, newline="")))


def test_no_text_in_a_csv_is_a_formula(outputs):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "\r=1", "-1\n=2"]
    harmless = ["-2.5%", "+1e-3", "a=b", 'a,"b"\r=1']
    frame = pd.DataFrame({"=h": formulas + harmless, "x": -1.5})
    page.table(frame.astype({"=h": "category"}))
    expected = ["'=h", *(f"'{text}" for text in formulas), *harmless]
    assert [row[0] for row in numbers(outputs[0])] == expected
    assert {row[1] for row in numbers(outputs[0])[1:]} == {"-1.5"}


def test_a_table_gives_its_data_with_a_named_index(outputs):
    data = pd.DataFrame({"error": [0.12345]}, index=pd.Index(["=ours"], name="method"))
    page.table(pd.DataFrame({"error": ["12%"]}), name="tab-a", data=data)
    assert numbers(outputs[0]) == [["method", "error"], ["'=ours", "0.12345"]]


def test_a_figure_without_data_gives_what_it_draws(outputs):
    drawing, (left, right) = plt.subplots(1, 2)
    left.loglog([1, 10], [2, 20], label="line")
    left.scatter([3], [4], label="dot")
    left.bar([5], [7], label="bar")
    right.imshow([[8, 9]])
    page.show(drawing, name="fig-a", caption="", alt="")
    points = pd.read_csv(io.StringIO(outputs[0].metadata.mdlib.csv)).set_index("series")
    assert points.loc[["line", "dot"], ["x", "y"]].values.tolist() == [[1, 2], [10, 20], [3, 4]]
    assert points.query("panel == 1 and 4 < x < 6").y.max() == pytest.approx(7)
    assert points.query("panel == 2").value.tolist() == [8, 9]


def test_an_interactive_figure_without_data_gives_its_sources(outputs):
    plot = figure()
    plot.multi_line([[1, 2], [3]], [[4, 5], [6]])
    page.interactive(plot, name="fig-a", caption="", alt="")
    assert [row[:2] for row in numbers(outputs[1])[1:]] == [["1", "4"], ["2", "5"], ["3", "6"]]


def test_a_name_is_fit_for_a_file_and_used_once(outputs, tmp_path):
    frame = pd.DataFrame({"a": [1]})
    with pytest.raises(ValueError, match="name of a table"):
        page.table(frame, name="a/b")
    for name in (None, None, "tab-a", "tab-a"):
        page.table(frame, name=name)
    with pytest.raises(ValueError, match="page.ipynb: two figures or tables are named tab-a"):
        staging.stage(new_notebook(cells=[new_code_cell(outputs=outputs)]), tmp_path / "page.ipynb")
