"""Every page of the real book, in headless Chromium.

The site is the folder MDLIB_SITE, or else a quick build with no ALOI and no network.
"""

import functools
import io
import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import pandas as pd
import pytest
from bs4 import BeautifulSoup

from mdlib.report import paths
from mdlib.report.build import site

PAGES = [f"book/{name}.html" for name in site.pages(paths.ROOT)]
PHONE = {"width": 390, "height": 844}

LOCAL_PATH = r"(?<![\w.:/])/(?:home|Users|tmp|root|work|opt|usr|var|private)/|site-packages"
STRAY = {
    "local path": LOCAL_PATH,
    "progress bar": r"\d+%\|",
    "object's repr": r"<Figure size|<Axes|<matplotlib\.| at 0x[0-9a-f]+",
}
IN_RESULTS = {"NumPy scalar": r"np\.(?:float|int|bool_|str_)\d*\("}
UNRENDERED = {
    "unrendered formula": r"\$|\\[(\[]|\\[a-zA-Z]{2,}",
    "unrendered MyST": r"\{(?:glue:\w+|prf:\w+|cite(?::\w+)?|numref|ref|eq)\}|```|:::",
}
# The page's text, without the elements that a selector matches.
WITHOUT = """selector => {
    const copy = (document.querySelector("article") ?? document.body).cloneNode(true);
    copy.querySelectorAll(`script, style, ${selector}`).forEach(element => element.remove());
    return copy.textContent;
}"""
PIXELS = "canvases => canvases.map(canvas => canvas.toDataURL())"
SETTLED = """async () => {
    await window.MathJax?.startup?.promise;
    await document.fonts.ready;
    const figures = document.querySelectorAll(".interactive").length;
    while (figures && window.Bokeh?.documents.filter(d => d.is_idle).length !== figures) {
        if (performance.now() > 60000) throw new Error("an interactive figure was never drawn");
        await new Promise(resolve => setTimeout(resolve, 50));
    }
}"""


@pytest.fixture(scope="module")
def built(chromium, tmp_path_factory):
    """The folder of the site, and what the build wrote to stderr if it was made here."""
    if folder := os.environ.get("MDLIB_SITE"):
        return Path(folder).resolve(), None
    scratch = tmp_path_factory.mktemp("book")
    command = [sys.executable, "-m", "mdlib", "book", "--profile", "quick"]
    env = os.environ | {"MDLIB_DATA": str(scratch / "no-data"), "MDLIB_OFFLINE": "1"}
    result = subprocess.run(command, cwd=scratch, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return scratch / "_build" / "html", result.stderr


@pytest.fixture(scope="module")
def folder(built):
    return built[0]


@pytest.fixture(scope="module")
def address(folder, serve):
    return serve(folder)


@pytest.fixture
def tab(browser):
    with browser.new_context(viewport=PHONE, color_scheme="dark") as context:
        yield context.new_page()


@functools.cache
def parse(path):
    return BeautifulSoup(path.read_text("utf-8"), "html.parser")


def broken_links(path):
    for element in parse(path).select("a[href], link[href], [src]"):
        link = urlsplit(element.get("href", element.get("src")))
        if link.scheme or link.netloc:
            continue
        target = (path.parent / unquote(link.path)).resolve() if link.path else path
        if not target.is_file() or link.fragment and unquote(link.fragment) not in anchors(target):
            yield f"broken link: {link.geturl()}"


@functools.cache
def anchors(path):
    return {element["id"] for element in parse(path).select("[id]")}


def faults(tab, address, folder, name):
    """Visit a page at the width of a phone, with everything unfolded, and list what is wrong."""
    found = list(broken_links(folder / name))
    logged, requested = [], []
    tab.on("pageerror", lambda error: found.append(f"script error: {error}"))
    tab.on("console", lambda m: m.type == "error" and logged.append(m))
    tab.on("request", lambda request: requested.append(request.url))
    tab.goto(address + name)
    tab.evaluate(SETTLED)
    tab.evaluate("""() => {
        document.querySelectorAll("article details").forEach(element => element.open = true);
        for (const element of document.querySelectorAll(".toggle-hidden"))
            element.classList.remove("toggle-hidden");
    }""")

    own = (address, "data:", "blob:")
    found += [f"outside request: {url}" for url in requested if not url.startswith(own)]
    # The browser asks for a favicon of its own accord.
    found += [f"console: {m.text}" for m in logged if "favicon" not in m.location["url"]]
    text = tab.locator("body").inner_text()
    results = tab.evaluate(WITHOUT, ".cell_input")
    prose = tab.evaluate(WITHOUT, "pre, code, mjx-container, .table-box")
    for source, patterns in ((text, STRAY), (results, IN_RESULTS), (prose, UNRENDERED)):
        for fault, pattern in patterns.items():
            found += [
                f"{fault}: {m}" for m in re.findall(f".{{0,30}}(?:{pattern}).{{0,30}}", source)
            ]
    selectors = {
        "failed formula": "mjx-merror, mjx-assistive-mml mtext[mathcolor=red]",
        "stderr": ".output.stderr, .output.traceback",
        "no alt text": "article img:not([alt]), article img[alt=''], article img[alt*='_images/']",
    }
    for fault, selector in selectors.items():
        found += [f"{fault}: {text}" for text in tab.locator(selector).all_text_contents()]
    if (width := tab.evaluate("document.documentElement.scrollWidth")) > PHONE["width"]:
        found.append(f"sideways scrolling: {width} px")
    return found


@pytest.mark.parametrize("name", [*PAGES, "search.html", "genindex.html"])
def test_page_is_sound(tab, address, folder, name):
    assert faults(tab, address, folder, name) == []
    assert tab.locator("html").get_attribute("data-theme") == "dark"


@pytest.mark.parametrize("name", PAGES)
def test_every_figure_and_computed_table_links_to_its_numbers(tab, address, folder, name):
    page = parse(folder / name)
    tables = [table.find_parent(class_="output") for table in page.select(".cell_output table")]
    for exhibit in [*page.select("article figure"), *tables]:
        links = exhibit.select("a.csv")
        assert len(links) == 1, f"no numbers for {exhibit.get('id') or exhibit.text[:80]}"
        response = tab.request.get(urljoin(address + name, links[0]["href"]))
        assert response.ok and not pd.read_csv(io.BytesIO(response.body())).empty, links[0]["href"]
    assert all(image.find_parent("figure") for image in page.select(".cell_output img"))
    assert not page.select(".unsupported")


def test_each_kind_of_fault_is_noticed(tab, serve, folder, tmp_path):
    (tmp_path / "mathjax").symlink_to(folder / "_static" / "mathjax")
    # A second server of this test stands for an outside host.
    (tmp_path / "bad.html").write_text(rf"""
        <script src="mathjax/tex-chtml.js"></script>
        <script>new Image().src = "gone.png"; undefined.x</script>
        <article><img src="{serve(tmp_path)}absent.png"><a href="#nowhere">link</a>
        <p>\(\nosuchmacro\) $x$ {{numref}} np.float64(1) /home/me 50%|## &lt;Axes: &gt;</p>
        <div class="output stderr" style="width: 500px">warning</div></article>""")
    kinds = {fault.split(":")[0] for fault in faults(tab, serve(tmp_path), tmp_path, "bad.html")}
    assert kinds == {*STRAY, *UNRENDERED} | {
        *("broken link", "script error", "outside request", "console", "failed formula"),
        *("stderr", "no alt text", "sideways scrolling"),
    }


def test_every_control_changes_its_figure(tab, address, folder):
    figures = sliders = 0
    for name in (p.name for p in folder.glob("book/*.html") if parse(p).select(".interactive")):
        tab.goto(f"{address}book/{name}")
        tab.evaluate(SETTLED)
        for figure in tab.locator(".interactive").all():
            figures += 1
            assert figure.bounding_box()["width"] <= PHONE["width"]
            handles = figure.get_by_role("slider").all()
            switches = figure.locator("input[type=checkbox], .bk-btn").all()[:1]
            assert handles or switches, f"{name} has a figure with nothing to play with"
            sliders += len(handles)
            for control in handles + switches:
                before = figure.locator("canvas").evaluate_all(PIXELS)
                if control in switches:
                    control.click()
                else:
                    at_end = control.get_attribute("aria-valuenow") == control.get_attribute(
                        "aria-valuemax"
                    )
                    control.press("Home" if at_end else "End")
                assert redrawn(figure, before), f"{name}: a control changes nothing"
    assert figures >= 3 and sliders >= 2


def redrawn(figure, before):
    for _ in range(100):
        if figure.locator("canvas").evaluate_all(PIXELS) != before:
            return True
        figure.page.wait_for_timeout(100)
    return False


def test_the_front_page_opens_from_disk_with_its_formulas(tab, folder):
    tab.goto((folder / "index.html").as_uri())
    tab.wait_for_url(f"**/{PAGES[0]}")
    tab.wait_for_selector("article mjx-container")


def test_the_contents_and_a_solution_open_on_a_phone(tab, address):
    tab.goto(address + "book/mirror-descent.html")
    solution = tab.locator(".solution.dropdown").first
    folded = solution.bounding_box()["height"]
    solution.locator(".toggle-button").click()
    tab.wait_for_function(
        "([element, height]) => element.offsetHeight > height + 20",
        arg=[solution.element_handle(), folded],
    )
    tab.locator(".primary-toggle:visible").click()
    tab.locator(".bd-docs-nav a[href='setups.html']").click()
    tab.wait_for_url("**/setups.html")


def test_the_reference_spells_fitted_attributes_in_full(folder):
    names = {name.text for name in parse(folder / "book/api.html").select("li strong")}
    assert {"coef_", "risk_lower_bound_"} <= names


def test_search_finds_a_chapter(tab, address):
    tab.goto(address + "search.html?q=Bregman")
    tab.wait_for_selector("#search-results a[href*='book/setups.html']")


def test_missing_aloi_is_announced_in_plain_sight(built):
    folder, stderr = built
    notices = parse(folder / "book/aloi.html").select(".admonition.no-data")
    if stderr is not None:
        assert notices and "ALOI is missing, so these are drawn from the records" in stderr
    assert not [notice for notice in notices if notice.find_parent("details")]
