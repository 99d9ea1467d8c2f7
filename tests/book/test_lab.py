"""A chapter as a reader sees it in a real JupyterLab."""

import json
import os
import subprocess
import sys
import time

import pytest
from playwright.sync_api import expect

CELL = """
import matplotlib.pyplot as plt
from bokeh.models import Slider
from mdlib.report.lab import page
page.quote(error=f"{k / 8:.1%}")
as_published = False
page.claim(holds_a=True)
page.claim(holds_b=False)
page.show(plt.subplots()[0], name="fig-a", caption="Still {glue:text}`error`.", alt="Empty axes")
page.interactive(Slider(start=0, end=9, value=k), name="fig-b", caption="Play.", alt="A slider")
"""


@pytest.fixture
def lab(toy, tmp_path):
    """The address of the toy book's chapter in a JupyterLab of the test's own."""
    pytest.importorskip("jupyterlab_myst", reason="JupyterLab is absent: install the lab extra")
    text = "The error is {glue:text}`error`.{glue:text}`holds_a` It is zero.{glue:text}`holds_b`"
    text += "\n\n```{prf:theorem}\nIt is small.\n```"
    toy.chapter("one", CELL, text=text)
    folders = {
        f"JUPYTER_{name}_DIR": str(tmp_path / name) for name in ("CONFIG", "DATA", "RUNTIME")
    }
    command = [sys.executable, "-m", "jupyterlab", toy.root, "--no-browser", "--allow-root"]
    command += ["--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"]
    # These three would ask outside hosts for news.
    command += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    with subprocess.Popen(command, env=os.environ | folders) as server:
        try:
            while not list(tmp_path.glob("RUNTIME/jpserver-*-open.html")):
                assert server.poll() is None
                time.sleep(0.2)
            about = json.loads(next(tmp_path.glob("RUNTIME/jpserver-*.json")).read_text())
            yield f"{about['url']}lab/tree/book/one.ipynb?token={about['token']}"
        finally:
            server.terminate()


def test_numbers_theorems_and_figures_show(browser, lab):
    tab = browser.new_page(viewport={"width": 1200, "height": 2000})
    tab.set_default_timeout(120_000)
    tab.goto(lab)
    tab.wait_for_selector("text=| Idle")
    tab.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")

    prose = tab.locator(".jp-MarkdownCell .myst")
    expect(prose).to_contain_text("The error is 25.0%. It is zero. [not supported", timeout=60_000)
    expect(prose.get_by_text("[not supported").last).to_have_css("color", "rgb(255, 255, 255)")
    expect(prose).to_contain_text("Theorem 1")
    outputs = tab.locator(".jp-OutputArea").last
    expect(outputs).to_contain_text("fig-a. Still 25.0%.", timeout=60_000)
    expect(outputs).not_to_contain_text("holds_a", use_inner_text=True)
    expect(outputs.locator("img")).to_be_visible()
    expect(outputs.get_by_role("slider")).to_be_visible(timeout=60_000)
