"""`mdlib book`, end to end on toy books."""

import json
import os
import socket
import subprocess
import sys

import nbformat
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from joblib import cpu_count

from mdlab import cluster, page, paths
from mdlab.build import repository, site

pytestmark = pytest.mark.slow

FIGURE = """
import sys
import matplotlib.pyplot as plt
from mdlab import page
print("progress", "bar", file=sys.stderr)
page.quote(twice=f"{2 * k} ({profile})")
figure, axes = plt.subplots()
page.show(figure, name="fig-line", caption="The curve $x^2$.", alt="It's empty: # no curve")
"""


RANGES = """
from mdlab import datasets, parameters
parameters.check("one", globals(), k=parameters.whole(2, 50))
"""


def data_set(title, file):
    """A ranges cell whose data is here if `file` exists. Each attempt to get it is logged."""
    return f"""{RANGES}
def fetch():
    with open({f"{file}.attempts"!r}, "a") as log:
        log.write("x")
    open({str(file)!r}).close()
data = datasets.Dataset({title!r}, tuple, dict(file="checksum"), fetch)
"""


def experiment(slope=1, more=""):
    return f"""
from joblib import parallel_config
from mdlab import records
with parallel_config(backend="sequential"):
    rows = records.measure(
        "line", lambda x, **_: dict(y={slope} * x), [dict(x=x, {more}) for x in (1, 2, 3)],
        tolerance=dict(y=(0.25, 0)),
    )
print("total", rows.y.sum())
"""


def test_a_book_is_executed_and_rendered(toy, capfd, snapshot, monkeypatch):
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://github.com")
    monkeypatch.setenv("GITHUB_REPOSITORY", "owner/name")
    monkeypatch.setenv("GITHUB_REF_NAME", "trunk")
    monkeypatch.delenv("GITHUB_HEAD_REF", raising=False)
    monkeypatch.setenv("MDLIB_COLAB_BRANCH", "copies")
    ask = f"if False:\n    repository = {repository.ASK_ADDRESS}"
    toy.chapter("one", ask, FIGURE, text="Twice is {glue:text}`twice`, in {numref}`fig-line`.")
    toy.chapter("two", text="Again {glue:text}`one.ipynb::twice`.", parameters="other = 1")
    sources = snapshot(toy.root)

    assert toy.build("--profile", "quick", "-p", "k", "21") == 0

    out, err = capfd.readouterr()
    assert "[1/2] one" in out and out.endswith(f"Open {toy.out / 'index.html'}\n")
    assert "progress bar" in err and "progress bar" not in toy.html("one")
    one, two = (BeautifulSoup(toy.html(name), "html.parser") for name in ("one", "two"))
    assert "Twice is 42 (quick), in Fig. 1.1." in one.text and "Again 42 (quick)." in two.text
    assert "k = 21" in one.text and "k = 2\n" not in one.text
    assert one.select_one("figure#fig-line img")["alt"] == "It's empty: # no curve"
    assert one.select_one("figure#fig-line figcaption .math").text == r"\(x^2\)"
    assert one.text.count(r"The curve \(") == 1
    links = {link["href"] for link in one.select("a[href]")}
    assert (
        "https://mybinder.org/v2/gh/owner/name/trunk?urlpath=lab/tree/notebooks/one.ipynb" in links
    )
    assert "https://colab.research.google.com/github/owner/name/blob/copies/one.ipynb" in links
    assert "../_sources/book/one.ipynb" in links
    download = nbformat.read(toy.out / "_sources/book/one.ipynb", 4)
    assert "https://github.com/owner/name@trunk" in download.cells[1].source
    shown = [
        output.get("data", {}) for cell in download.cells for output in cell.get("outputs", [])
    ]
    assert any("image/png" in data for data in shown)
    assert any("42 (quick), in [Fig. 1.1]" in data.get("text/markdown", "") for data in shown)
    assert snapshot(toy.root) == sources
    leaks = (b"mdlib-book-", os.fsencode(toy.root))
    assert not [name for name, data in snapshot(toy.out).items() if any(x in data for x in leaks)]


def test_part_of_a_book_may_refer_to_the_rest_but_not_to_nothing(toy, capfd):
    labels = "```{prf:theorem}\n:label: thm-a\nTrue.\n```\n\n$$\na\n$$ (eq-a)"
    toy.chapter("one", FIGURE, "raise RuntimeError", text=labels)
    text = (
        "{numref}`fig-line` {prf:ref}`thm-a` {eq}`eq-a` {ref}`ch-one` {doc}`one` [a](one.ipynb) "
        "[b](ch-one) [c](#thm-a) {glue:text}`one.ipynb::twice`"
    )
    toy.chapter("two", text=text)
    assert toy.build("two") == 0
    assert not (toy.out / "book/one.html").exists()
    assert "mybinder" not in toy.html("two") and "github.com" not in toy.html("two")

    toy.chapter("two", text=text + " {numref}`fig-lin`")
    assert toy.build("two") == 1
    (warning,) = capfd.readouterr().err.splitlines()[1:]
    assert "two.ipynb" in warning and "'fig-lin'" in warning


@pytest.mark.parametrize(
    ("code", "text", "cause"),
    [
        ("1 / 0", "", "one.ipynb, cell 3: ZeroDivisionError: division by zero"),
        ("", "{ref}`nowhere`", "one.ipynb, cell 1: WARNING: undefined label: 'nowhere'"),
        ("", "{glue:text}`absent`", "one.ipynb, cell 1: WARNING: No key 'absent'"),
    ],
)
def test_a_broken_chapter_fails_with_its_cause(toy, earlier, capfd, code, text, cause):
    toy.chapter("one", code, text=text)
    assert toy.build() == 1
    assert cause in capfd.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-p", "kk", "3"], "unknown parameter kk:\n  one has profile, k"),
        (["-p", "profile", "full"], "--profile"),
        (["-p", "k", "3", "--record"], "--record cannot go with -p"),
        (["onne"], "no chapter is named onne; choose from intro, one"),
        (["--check"], "--check needs Moths"),
        (["-p", "k", "0"], "error: two.ipynb: the parameter k must be a whole number from 2 to 50"),
    ],
)
def test_bad_arguments_fail_before_any_chapter_runs(toy, earlier, capfd, arguments, cause):
    toy.chapter("one")
    toy.chapter("two", ranges=data_set("Moths", toy.root / "absent"))
    assert toy.build(*arguments) == 1
    out, err = capfd.readouterr()
    assert cause in err and "Traceback" not in err and not out


def test_a_listed_page_must_exist(toy, earlier, capfd):
    toy.chapter("one").unlink()
    assert toy.build() == 1
    assert "do not exist: one.ipynb" in capfd.readouterr().err


def test_an_installed_package_keeps_its_records(toy, earlier, capfd, monkeypatch):
    monkeypatch.setattr(paths, "INSTALLED", True)
    toy.chapter("one")
    assert toy.build("--record") == 1
    assert "needs a checkout" in capfd.readouterr().err


def test_a_folder_that_is_not_a_site_is_refused(toy, capfd, snapshot):
    toy.chapter("one")
    toy.out.mkdir()
    (toy.out / "index.html").write_text("my own page")
    assert toy.build() == 1
    assert "is not an earlier site" in capfd.readouterr().err
    assert snapshot(toy.out) == {"index.html": b"my own page"}


def test_an_unreachable_scheduler_is_one_clear_line(toy, earlier, capfd):
    toy.chapter("one")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert toy.build("--scheduler", address) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert f"cannot reach a Dask scheduler at {address}" in line


def test_chapters_learn_the_scheduler_and_that_a_download_was_tried(toy, capfd, monkeypatch):
    monkeypatch.delenv("MDLIB_OFFLINE")
    monkeypatch.setattr(cluster, "check_scheduler", lambda address: None)
    code = "raise RuntimeError(run.current.scheduler, os.environ['MDLIB_OFFLINE'])"
    (toy.root / "here").touch()
    toy.chapter(
        "one",
        "import os; from mdlab import run",
        code,
        ranges=data_set("Moths", toy.root / "absent"),
    )
    toy.chapter("two", ranges=data_set("Moths", toy.root / "absent"))
    toy.chapter("three", ranges=data_set("Beetles", toy.root / "here"))
    assert toy.build("--scheduler", "somewhere") == 1
    err = capfd.readouterr().err
    assert "RuntimeError: ('somewhere', '1')" in err
    assert "Notice: Moths is missing" in err and "Beetles" not in err
    assert [path.read_text() for path in toy.root.glob("*.attempts")] == ["x", "x"]


def test_records_are_written_checked_and_read(toy, capfd, snapshot):
    def write(slope, *more):
        ranges = data_set("Moths", toy.root / "moths")
        toy.chapter("one", experiment(slope, "data=data"), *more, ranges=ranges)

    (toy.root / "moths").touch()
    write(1, "1 / 0")
    commit = toy.commit()  # the jobs run now, and a later run only resumes
    assert toy.build("--record") == 1
    assert not toy.results.exists()

    write(1)
    assert toy.build("--record") == 1
    assert "needs committed code, since a record names its commit: book/one.ipynb" in (
        capfd.readouterr().err
    )
    toy.commit()
    assert toy.build("--record") == 0
    assert pd.read_csv(toy.results / "line.csv").y.tolist() == [1, 2, 3]
    assert json.loads((toy.results / "line.json").read_text())["commit"] == commit
    records = snapshot(toy.results)

    assert toy.build("--check") == 0
    assert "3 values agreed with the records, and 0 differed" in capfd.readouterr().out

    # An edit voids the record, which still shows what the edit changed.
    write(1.01)
    assert toy.build("--check") == 1
    out, err = capfd.readouterr()
    assert "3 values agreed" in out and "no record" in err and "line: 3 of 3 jobs" in err
    write(1.1)
    assert toy.build("--check") == 1
    out, err = capfd.readouterr()
    assert "2 values agreed" in out
    assert "line: {'x': 3, 'data': 'Moths'}: y is 3.3, recorded 3" in err
    assert "total 6\n" in toy.html("one") and "reran 3 of 3 jobs" in toy.html("one")

    (toy.root / "moths").unlink()
    write(1)
    toy.commit()
    assert toy.build("--record") == 0
    assert "Moths is missing, so these are drawn from the records: line" in capfd.readouterr().err
    assert "total 6\n" in toy.html("one") and "Moths is missing" in toy.html("one")
    assert snapshot(toy.results) == records


def test_each_exhibit_says_where_it_comes_from_and_its_record_ships(toy):
    def origins(*arguments):
        assert toy.build(*arguments) == 0
        page = BeautifulSoup(toy.html("one"), "html.parser")
        for link in page.select("a.record"):
            assert (toy.out / "book" / link["href"]).read_bytes() == (
                toy.results / "line.csv"
            ).read_bytes()
        return [line.text for line in page.select("article .recorded")]

    shown = """
import pandas as pd
from matplotlib.figure import Figure
from mdlab import page
page.show(Figure(), name="fig-line", caption="A line.", alt="A line.")
page.table(pd.DataFrame({"a": [1]}), records=[])
"""
    toy.chapter("one", experiment(1), shown)
    made = f"at commit {toy.commit()[:7]} ("
    figure, table = origins("--record")
    assert figure.startswith("Computed in this build") and figure.endswith("Recorded as line.")
    assert made in figure and table == figure.removesuffix(" Recorded as line.")

    later = f"at commit {toy.commit()[:7]} ("
    figure, table = origins()
    assert figure.startswith("Recorded on") and made in figure and later in table
    assert "line. This build reran 3 of 3 jobs" in figure
    assert (toy.out / "book" / "records" / "line.json").exists()


def test_a_full_run_makes_the_jobs_after_a_contradicted_sentence_and_then_fails(toy, capfd):
    log = toy.root / "calls"
    claim = "from mdlab import page\npage.claim(holds_it=False)"
    noted = experiment(f"open({str(log)!r}, 'a').write('x')")
    toy.chapter("one", claim, noted, text="The moon is cheese.{glue:text}`holds_it`")
    assert toy.build("--profile", "full") == 1
    assert 'holds_it: "The moon is cheese."' in capfd.readouterr().err
    assert log.read_text() == "xxx" and not toy.out.exists()


def test_a_full_run_goes_past_a_broken_chapter_and_resumes(toy, capfd):
    log = toy.root / "calls"
    noted = experiment(f"open({str(log)!r}, 'a').write('x')")
    toy.chapter("broken", "1 / 0")
    toy.chapter("one", noted)
    assert toy.build("--profile", "full") == 1
    assert "ZeroDivisionError" in capfd.readouterr().err and log.read_text() == "xxx"

    toy.chapter("broken")
    assert toy.build("--profile", "full") == 0
    assert "Resuming" in capfd.readouterr().out and log.read_text() == "xxx"
    assert "total 6\n" in toy.html("one") and not list(toy.out.parent.glob(".site*"))


def test_a_quick_build_gives_unrecorded_jobs_every_core_and_runs_the_front_page_last(toy, capfd):
    code = """
import os
from joblib import cpu_count
from mdlab import records
rows = records.measure(
    "pids", lambda x: dict(pid=os.getpid()), [dict(x=1), dict(x=2)], tolerance={}
)
raise RuntimeError(cpu_count(), os.getpid() in set(rows.pid))
"""
    toy.pages.clear()
    toy.chapter("intro", code, ranges=RANGES)
    toy.chapter("one")
    assert toy.build("--profile", "quick") == 1
    out, err = capfd.readouterr()
    assert "[1/2] one" in out and "[2/2] intro" in out
    assert err.endswith(f"RuntimeError: ({cpu_count()}, {cpu_count() == 1})\n")


CLAIMS = """
import matplotlib.pyplot as plt
from mdlab import page
page.quote(k=k)
page.claim(holds_always=True, holds_small=k < 3, holds_bold=k < 3, holds_caption=k < 3)
caption = "Empty. It is flat.{glue:text}`holds_caption` So.{glue:text}`holds_always`"
page.show(plt.subplots()[0], name="fig-a", caption=caption, alt="Axes")
"""
CLAIMED = (
    "True.{glue:text}`holds_always` With $x$, e.g. in {numref}`fig-a`, {glue:text}`k` is\n"
    "small.{glue:text}`holds_small` Plain. **It is two.**{glue:text}`holds_bold` The end."
)


def test_unsupported_sentences_are_marked_at_other_parameters(toy, capfd, browser):
    toy.chapter("one", CLAIMS, text=CLAIMED, ranges=RANGES)
    assert toy.build("-p", "k", "7") == 0
    assert "3 sentences of one are marked" in capfd.readouterr().out
    one = BeautifulSoup(toy.html("one"), "html.parser")
    marked = ["With \\(x\\), e.g. in Fig. 1.1, 7 is\nsmall.", "It is two.", "It is flat."]
    assert [s.text for s in one.select(".unsupported")] == [s + page.UNSUPPORTED for s in marked]
    assert all(span.text for span in one.select(".pasted-text"))
    assert "True. With" in one.text and "So. Numbers" in one.text

    grounds = set()
    for scheme in ("light", "dark"):
        with browser.new_context(color_scheme=scheme) as context:
            tab = context.new_page()
            tab.goto((toy.out / "book/one.html").as_uri())
            for selector in ("body", ".unsupported", ".unsupported-marker"):
                ground = "element => getComputedStyle(element).backgroundColor"
                grounds.add((scheme, tab.locator(selector).first.evaluate(ground)))
    assert len(grounds) == 6 and not any("rgba" in colour for _, colour in grounds)


def test_a_contradicted_sentence_is_quoted_at_the_published_parameters(toy, earlier, capfd):
    toy.chapter("one", CLAIMS.replace("k < 3", "k > 3"), text=CLAIMED, ranges=RANGES)
    assert toy.build() == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert line.startswith("mdlib: error: one.ipynb: the results contradict")
    assert '"With $x$, e.g. in {numref}`fig-a`, 2 is small."' in line
    assert '"It is two."' in line and '"It is flat."' in line and "True." not in line


def test_glued_text_stays_text_in_a_heading_and_wherever_that_shows(toy):
    name = r"""<blink>it's</blink> "a--b" *x* $y$ &amp; \n.csv"""
    code = f"from mdlab import page\npage.quote(name={name!r})"
    toy.chapter("one", code, title="On {glue:text}`name`")
    toy.chapter("two", text="{ref}`ch-one`\n\n{glue:text}`one.ipynb::name`")
    assert toy.build() == 0
    one, two = (BeautifulSoup(toy.html(each), "html.parser") for each in ("one", "two"))
    for place in (one.title, one.select_one("article h1"), two.select_one(".bd-docs-nav")):
        assert f"On {name}" in place.text
    assert [p.text for p in two.select("article section > p")] == [f"On {name}", name]
    assert not one.select("blink") and not two.select("blink")
    assert "<blink>" not in (toy.out / "searchindex.js").read_text()


EXHIBITS = """
import matplotlib.pyplot as plt, pandas as pd
from bokeh.plotting import figure
from mdlab import page
import library
page.quote(value=library.VALUE)
plt.plot([0, 1], [2, library.VALUE])
page.show(plt.gcf(), name="fig-a", caption="A line.", alt="A line")
plot = figure()
plot.line([0, 1], [2, library.VALUE])
page.interactive(plot, name="fig-b", caption="Again.", alt="A line")
page.table(pd.DataFrame({"y": ["big"]}), name="tab-c", data=pd.DataFrame({"y": [library.VALUE]}))
"""


def test_plain_jupyter_book_gives_the_whole_book_and_never_a_stale_one(toy, snapshot, tmp_path):
    def build():
        command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]
        env = os.environ | {"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.run(
            [*command, "build", "."], cwd=toy.root, env=env, capture_output=True, text=True
        )

    toy.out = toy.root / "_build" / "html"
    toy.chapter("one", EXHIBITS, text="See {numref}`fig-a` and {numref}`fig-b`.")
    toy.chapter("two", text="It is {glue:text}`one.ipynb::value`.")
    for stray in ("README.md", ".venv/lib/LICENSE.md", "tests/broken.ipynb"):
        (toy.root / stray).parent.mkdir(parents=True, exist_ok=True)
        (toy.root / stray).write_text("{ref}`nowhere`")
    sources, images = snapshot(toy.root), set()

    for value in (31, 42):
        (tmp_path / "library.py").write_text(f"VALUE = {value}")
        done = build()
        assert (done.returncode, done.stderr) == (0, "") and "build succeeded." in done.stdout
        assert f"It is {value}." in BeautifulSoup(toy.html("two"), "html.parser").text
        one = BeautifulSoup(toy.html("one"), "html.parser")
        links = [toy.out / "book" / link["href"] for link in one.select("a.csv")]
        assert [pd.read_csv(link).y.iloc[-1] for link in links] == [value] * 3
        images.add((toy.out / "book" / one.select_one("figure img")["src"]).read_bytes())
        scripts = [toy.out / "book" / tag["src"] for tag in one.select("figure script[src]")]
        assert scripts and all(script.is_file() for script in scripts)
        assert "_static/book.css" in toy.html("one") and (toy.out / "_static/book.css").is_file()
    assert len(images) == 2
    assert {k: v for k, v in snapshot(toy.root).items() if "_build/" not in k} == sources
    assert not site.foreign(toy.out)  # so `mdlib book` may replace it

    before = snapshot(toy.out)
    toy.chapter("one", parameters='profile = "default"\nk = 0', ranges=RANGES)
    done = build()
    assert done.returncode == 1 and done.stderr.startswith("mdlib: error: one.ipynb: the parameter")
    assert snapshot(toy.out) == before
