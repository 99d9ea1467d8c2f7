"""Every page of the real book, in headless Chromium.

The site is the folder MDLIB_SITE, or else a quick build with no ALOI and no network.
"""

import contextlib
import functools
import io
import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from mdlab import paths, provenance, store
from mdlab.build import notebook, site
from mdlab.build.readers.outline import Outline

pytestmark = pytest.mark.slow

PAGES = [f"book/{name}.html" for name in site.pages(paths.ROOT)]
PHONE = {"width": 390, "height": 844}
PAPER = {"width": 680, "height": 1000}  # A4, within its margins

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
    while (document.querySelector(".interactive:not(.ready)")) {
        if (performance.now() > 60000) throw new Error("an interactive figure was never drawn");
        await new Promise(resolve => setTimeout(resolve, 50));
    }
}"""
REDRAWN = "() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


@pytest.fixture(scope="module")
def folder(chromium, tmp_path_factory):
    if folder := os.environ.get("MDLIB_SITE"):
        return Path(folder).resolve()
    scratch = tmp_path_factory.mktemp("book")
    command = [sys.executable, "-m", "mdlib", "book", "--profile", "quick"]
    env = os.environ | {"MDLIB_DATA": str(scratch / "no-data"), "MDLIB_OFFLINE": "1"}
    result = subprocess.run(command, cwd=scratch, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "ALOI is missing, so these are drawn from the records" in result.stderr
    return scratch / "_build" / "html"


@pytest.fixture(scope="module")
def address(folder, serve):
    return serve(folder)


@contextlib.contextmanager
def dark_phone(browser):
    with browser.new_context(viewport=PHONE, color_scheme="dark") as context:
        context.add_init_script(path=Path(__file__).with_name("probes.js"))
        yield context.new_page()


@pytest.fixture
def tab(browser):
    with dark_phone(browser) as page:
        yield page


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


@pytest.fixture(scope="module", params=[*PAGES, "search.html", "genindex.html"])
def visit(request, browser, address, folder):
    """An open page and its faults. Typesetting is slow, so the tests of a page share one visit."""
    with dark_phone(browser) as page:
        yield page, faults(page, address, folder, request.param)


@pytest.fixture
def opened(visit):
    visit[0].evaluate(REDRAWN)
    return visit[0]


def test_page_is_sound(visit):
    assert visit[1] == []


def test_every_label_and_control_is_legible_in_the_dark(opened):
    assert opened.locator("html").get_attribute("data-theme") == "dark"
    assert opened.evaluate("probes.illegible()") == []


def test_what_is_wider_than_a_phone_scrolls_and_says_so(opened):
    assert opened.evaluate("probes.cutOnScreen()") == []


def test_every_picture_enlarges_on_a_phone(opened):
    press = "buttons => buttons.forEach(button => button.click())"
    widths = "images => images.map(image => image.width)"
    buttons, images = opened.locator("figure button.enlarge:visible"), opened.locator("figure img")
    buttons.evaluate_all(press)
    opened.evaluate(REDRAWN)
    enlarged, cut = images.evaluate_all(widths), opened.evaluate("probes.cutOnScreen()")
    buttons.evaluate_all(press)
    assert all(width >= 700 for width in enlarged) and cut == []
    assert all(width <= PHONE["width"] for width in images.evaluate_all(widths))


def test_a_few_keys_reach_each_figure_with_visible_focus(opened):
    assert opened.evaluate("probes.idleTabStops()") == []
    for place, figure in enumerate(opened.locator("figure:has(.interactive)").all()):
        opened.locator("#pst-skip-link a").focus()  # the first stop of a page
        for key in [*["Tab"] * (place + 1), "Enter"]:
            opened.keyboard.press(key)
        stops = 0
        while (focus := opened.evaluate("probes.focused()"))["figure"]:
            assert focus == {"figure": figure.get_attribute("id"), "visible": True}
            opened.keyboard.press("Tab")
            stops += 1
        assert stops == figure.locator("button, select, input, [role=slider]").count() > 0


def test_a_printed_page_is_a_clean_handout(opened):
    fold = "(all, open) => all.forEach(details => details.open = open)"
    opened.locator("article details").evaluate_all(fold, False)
    opened.evaluate("dispatchEvent(new Event('beforeprint'))")
    opened.emulate_media(media="print")
    opened.set_viewport_size(PAPER)
    found = opened.evaluate("probes.unfitForPaper()")
    theme = opened.locator("html").get_attribute("data-theme")

    opened.set_viewport_size(PHONE)
    opened.emulate_media(media="screen")
    opened.evaluate("dispatchEvent(new Event('afterprint'))")
    opened.locator("article details").evaluate_all(fold, True)
    assert found == [] and theme == "light"
    assert opened.locator("html").get_attribute("data-theme") == "dark"


def test_each_probe_notices_its_faults(tab):
    tab.goto("about:blank")
    tab.set_content("""<article style="background: white"><p style="color: #ddd">pale</p>
        <input type="checkbox" style="color-scheme: dark"><p tabindex="0">formula</p>
        <p style="overflow: hidden; width: 20px">unbreakable</p>
        <p style="break-inside: avoid; height: 900px"></p><span class="scroll-hint">hint</span>
        <div class="cell"><details><summary>Show</summary></details></div></article>""")
    found = tab.evaluate("""["illegible", "cutOnScreen", "idleTabStops", "unfitForPaper"].map(
        probe => [...new Set(probes[probe]().map(fault => fault.split(":")[0]))].sort())""")
    assert found == [
        ["control of the other scheme", "faint"],
        ["cut", "idle hint"],
        ["tab stop"],
        ["cut", "dead control", "empty", "gap"],
    ]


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


@pytest.mark.parametrize("name", PAGES)
def test_every_figure_and_computed_table_says_where_it_comes_from(folder, name):
    page = parse(folder / name)
    tables = [table.find_parent(class_="output") for table in page.select(".cell_output table")]
    for exhibit in [*page.select("article figure"), *tables]:
        (origin,) = exhibit.select(".recorded")
        assert re.match(r"(Recorded|Computed in this build,) on \d{4}-\d\d-\d\d", origin.text)
        assert origin.select("a.record") or not origin.text.startswith("Recorded")
    for link in page.select("a.record"):
        assert not store.read((folder / name).parent / link["href"]).empty


def test_the_front_page_names_the_published_run_and_this_build(folder):
    text = " ".join(parse(folder / "book" / "intro.html").article.text.split())
    assert provenance.published_run() in text
    assert re.search(r"It reran [\d,]+ of the [\d,]+ jobs of \d+ experiments", text)


def test_the_readers_copies_have_the_numbers_of_the_site(folder):
    numbered = 0
    for label, target in Outline(paths.ROOT).targets.items():
        if number := re.fullmatch(r"(?:[A-Z][a-z.]+ |\()(\d+\.\d+)\)?", target.words):
            page = parse(folder / "book" / f"{target.page}.html")
            element = page.find(id=[label.lower(), f"equation-{label}"])
            shown = element.select_one(".caption-number, .eqno").text
            assert re.search(r"\d+\.\d+", shown)[0] == number[1], label
            numbered += 1
    assert numbered > 100


def test_a_download_is_a_chapter_with_its_outputs(folder):
    for name in (name for name, path in site.pages(paths.ROOT).items() if path.suffix == ".ipynb"):
        link = parse(folder / "book" / f"{name}.html").select_one("a.btn-download-source-button")
        cells = notebook.read(folder / "book" / link["href"]).cells
        shown = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
        text = "\n".join(data.get("text/markdown", "") for data in shown)
        assert any("text/html" in data or "image/png" in data for data in shown), name
        assert not re.findall(r"run to see|⟦|\{[\w:]+\}`", text), name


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
    assert kinds == {*STRAY, *IN_RESULTS, *UNRENDERED} | {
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
            switches = figure.locator("input[type=checkbox], .bk-btn:not(.bk-active)").all()[:1]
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


def test_the_figure_of_the_setups_moves_to_the_proved_values(tab, address, folder):
    tab.goto(address + "book/setups.html")
    tab.evaluate(SETTLED)
    figure = tab.locator("#fig-setup-explorer")
    numbers = pd.read_csv(folder / "book" / figure.locator("a.csv").get_attribute("href"))
    drawn = (
        "name => Object.values(Bokeh.documents[0].get_model_by_name(name).data).map(v => [...v])"
    )
    for name, potential, domain, key, k in [
        ("setting 1", "Euclidean potential", "product domain", "ArrowRight", 16),
        ("setting 3", "ℓ1/ℓ2 potential", "product domain", "End", 1024),
        ("setting 2", "ℓ1/ℓ2 potential", "ℓ1/ℓ2 ball", "ArrowLeft", 512),
        ("control", "Euclidean potential", "ℓ1/ℓ2 ball", "Home", 2),
    ]:
        figure.get_by_role("slider").press(key)
        for label in (potential, domain):
            figure.get_by_role("button", name=label).click()
        # The chapter's formulas, and not the library's.
        c, p = (0.5, 2) if "Euclid" in potential else (2 * np.e * np.log(k), 1 + 1 / np.log(2 * k))
        product = "product" in domain
        omega = np.sqrt(c * (k if product else 1))
        bound = np.sqrt((4 * k if product else 2**p) / (p * (p - 1)))
        expect(figure).to_contain_text(f"Ω = {omega:.2f}, and the bound is {bound:.2f}/√n.")
        row = numbers.set_index(["setup", "k"]).loc[name, k]
        for key, value in (("omega", omega), ("bound", bound)):
            assert np.allclose([*np.ravel(tab.evaluate(drawn, key)), row[key]], [k, value, value])
        height = np.sqrt(k - 1) ** (1 if product else -1)
        assert np.allclose(np.max(tab.evaluate(drawn, "domain"), axis=1), [1, height], atol=1e-4)
        x, y = np.abs(tab.evaluate(drawn, "level"))
        assert np.allclose(c * (x**p + (k - 1) * (y / np.sqrt(k - 1)) ** p), omega**2, rtol=0.01)


def test_a_slider_tells_a_screen_reader_its_value_and_not_its_index(tab, address):
    tab.goto(address + "book/setups.html")
    tab.evaluate(SETTLED)
    slider = tab.locator("#fig-setup-explorer").get_by_role("slider", name="classes k")
    expect(slider).to_have_attribute("aria-valuetext", "8")
    for key, k in (("ArrowRight", "16"), ("End", "1024")):
        slider.press(key)
        expect(slider).to_have_attribute("aria-valuetext", k, timeout=60_000)


def test_the_plots_of_the_setups_keep_their_shape_on_a_tablet(tab, address):
    tab.set_viewport_size({"width": 600, "height": 900})
    tab.goto(address + "book/setups.html")
    tab.evaluate(SETTLED)
    boxes = [plot.bounding_box() for plot in tab.locator("#fig-setup-explorer .bk-Figure").all()]
    assert len(boxes) == 2 and all(box["width"] < 1.2 * box["height"] for box in boxes)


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


def test_a_click_anywhere_on_its_bar_opens_that_solution_alone(tab, address):
    errors = []
    tab.on("pageerror", lambda error: errors.append(error))
    tab.goto(address + "book/loss.html")
    tab.evaluate(SETTLED)
    solutions = tab.locator(".solution.dropdown")
    unfolded = tab.locator(".solution.dropdown:not(.toggle-hidden)")
    for solution in (solutions.first, solutions.last):
        bar = solution.locator("> .admonition-title")
        for share in (0.2, 0.5, 0.7):
            box = bar.bounding_box()
            bar.click(position={"x": share * box["width"], "y": box["height"] / 2})
            assert unfolded.count() == 1
            assert unfolded.get_attribute("id") == solution.get_attribute("id")
            bar.locator(".toggle-button").press("Enter")
            assert unfolded.count() == 0
    assert errors == []


def test_the_reference_spells_fitted_attributes_in_full(folder):
    names = {name.text for name in parse(folder / "book/api.html").select("li strong")}
    assert {"coef_", "risk_lower_bound_"} <= names


@pytest.mark.parametrize("word", ["Bregman", "modulus", "entropy"])
def test_search_gives_sentences_with_the_word_and_typeset_formulas(tab, address, word):
    tab.goto(f"{address}search.html?q={word}")
    tab.get_by_text("Search finished").wait_for()
    results = tab.locator("#search-results li")
    tab.wait_for_function("""!document.querySelector(
        "#search-results :is(li:not(:has(.context, span)), .math:not(:has(mjx-container)))")""")
    assert results.locator("mjx-container").count() and results.locator("a[href*='book/']").count()
    assert not re.findall(r"\\|\$|[\ue000-\uf8ff]", "".join(results.all_inner_texts()))
    snippets = results.locator(".context").all_inner_texts()
    assert sum(word.lower() in text.lower() for text in snippets) >= 0.7 * len(snippets)
    assert all(re.search(r"[.?!…][)”]?$", text.strip()) for text in snippets), snippets


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("Theorem 3.2", r"setups\.html#thm-"),
        ("exercise 1.1", r"loss\.html#ex-"),
        ("Fig. 1.1", r"loss\.html#fig-"),
        ("l1/l2", r"(setups|tightness)\.html"),
        ("Nystrom", r"speed\.html"),
    ],
)
def test_search_finds_a_number_or_a_plain_spelling_first(tab, address, query, first):
    tab.goto(f"{address}search.html?q={query}")
    tab.get_by_text("Search finished").wait_for()
    assert re.search(first, tab.locator("#search-results li > a").first.get_attribute("href"))


def test_a_copied_command_is_the_command_alone(tab, address, folder):
    tab.context.grant_permissions(["clipboard-read", "clipboard-write"])
    copied = []
    for name in (name for name in PAGES if parse(folder / name).select(".highlight-console")):
        tab.goto(address + name)
        for block in tab.locator(".highlight-console").all():
            block.locator(".copybtn").click()
            copied.append(tab.evaluate("navigator.clipboard.readText()"))
    assert 'pip install ./core\npip install "./core[data]"' in copied
    assert "make book\nmake full\nmake pdf\nmake lab" in copied
    assert all(text and not re.search(r"^\$| #", text, re.MULTILINE) for text in copied), copied
