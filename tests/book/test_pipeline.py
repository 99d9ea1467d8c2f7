"""`mdlib book`, end to end on toy books."""

import json
import os
import signal
import socket
import subprocess
import sys

import nbformat
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from mdlib.report import paths
from mdlib.report.build import book, site

FIGURE = """
import sys
import matplotlib.pyplot as plt
from mdlib.report.lab import page
print("progress", "bar", file=sys.stderr)
page.quote(twice=f"{2 * k} ({profile})")
figure, axes = plt.subplots()
page.show(figure, name="fig-line", caption="The curve $x^2$.", alt="It's empty: # no curve")
"""


def experiment(toy, slope=1, **options):
    return f"""
from pathlib import Path
from joblib import parallel_config
from mdlib.report.lab import records
records.RESULTS = Path({str(toy.results)!r})
with parallel_config(backend="sequential"):
    rows = records.measure(
        "line", lambda x: dict(y={slope} * x), [dict(x=x) for x in (1, 2, 3)],
        profile=profile, tolerance=dict(y=(0.25, 0)), **{options!r},
    )
print("total", rows.y.sum())
"""


@pytest.fixture
def earlier(toy, snapshot):
    """An earlier site, which must be whole at the end of the test."""
    toy.out.mkdir()
    (toy.out / site.MARKER).write_text("index.html\n")
    (toy.out / "index.html").write_text("earlier")
    before = snapshot(toy.out)
    yield
    assert snapshot(toy.out) == before
    assert not list(toy.out.parent.glob(".site-*"))


def test_a_book_is_executed_and_rendered(toy, capfd, snapshot, monkeypatch):
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://github.com")
    monkeypatch.setenv("GITHUB_REPOSITORY", "owner/name")
    monkeypatch.setenv("GITHUB_REF_NAME", "trunk")
    monkeypatch.delenv("GITHUB_HEAD_REF", raising=False)
    ask = f"if False:\n    repository = {site.ASK_ADDRESS}"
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
    assert "https://mybinder.org/v2/gh/owner/name/trunk?urlpath=lab/tree/book/one.ipynb" in links
    assert "https://colab.research.google.com/github/owner/name/blob/trunk/book/one.ipynb" in links
    assert "../_sources/book/one.ipynb" in links
    download = nbformat.read(toy.out / "_sources/book/one.ipynb", 4)
    assert download.cells[2].source.endswith('repository = "https://github.com/owner/name"')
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
        (["--check"], "--check needs ALOI"),
    ],
)
def test_bad_arguments_fail_before_any_chapter_runs(toy, earlier, capfd, arguments, cause):
    toy.chapter("one", "aloi = True")
    assert toy.build(*arguments) == 1
    out, err = capfd.readouterr()
    assert cause in err and not out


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


def test_chapters_learn_the_scheduler_and_that_aloi_was_tried(toy, capfd, monkeypatch):
    def fail():
        attempts.append(1)
        raise book.AloiMissingError("The download failed.")

    attempts = []
    monkeypatch.delenv("MDLIB_OFFLINE")
    monkeypatch.setattr(book, "fetch_aloi", fail)
    monkeypatch.setattr(book.sweep, "check_scheduler", lambda address: None)
    code = "raise RuntimeError(os.environ['MDLIB_SCHEDULER'], os.environ['MDLIB_OFFLINE'])"
    toy.chapter("one", "import os  # for ALOI", code)
    assert toy.build("--scheduler", "somewhere") == 1
    assert "RuntimeError: ('somewhere', '1')" in capfd.readouterr().err
    assert attempts == [1]


def test_records_are_written_checked_and_read(toy, capfd, snapshot):
    toy.chapter("one", experiment(toy), "1 / 0")
    assert toy.build("--record") == 1
    assert not toy.results.exists()

    toy.chapter("one", experiment(toy))
    assert toy.build("--record") == 0
    assert pd.read_csv(toy.results / "line.csv").y.tolist() == [1, 2, 3]
    assert json.loads((toy.results / "line.json").read_text())["parameters"] == ["x"]
    records = snapshot(toy.results)

    toy.chapter("one", experiment(toy, slope=1.01))
    assert toy.build("--check") == 0
    assert "3 values agreed with the records, and 0 differed" in capfd.readouterr().out
    assert "total 6.06" in toy.html("one") and "Recorded" not in toy.html("one")

    toy.chapter("one", experiment(toy, slope=1.1))
    assert toy.build("--check") == 1
    out, err = capfd.readouterr()
    assert "2 values agreed" in out
    assert "one, experiment line: {'x': 3}: y is 3.3, recorded 3" in err
    assert "total 6.06" in toy.html("one")

    toy.chapter("one", experiment(toy, slope=5, aloi=True))
    assert toy.build("--record") == 0
    assert "drawn from the records: line" in capfd.readouterr().err
    assert "total 6\n" in toy.html("one") and "ALOI is missing" in toy.html("one")
    assert snapshot(toy.results) == records


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_build_leaves_no_kernel(toy, earlier, how):
    toy.chapter(
        "one", "import os, sys, time\nprint('pid', os.getpid(), file=sys.stderr)\ntime.sleep(600)"
    )
    script = (
        "import pathlib, signal, sys; from mdlib.report import cli, paths;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "paths.ROOT = pathlib.Path(sys.argv[1]); sys.exit(cli.main(sys.argv[2:]))"
    )
    command = [sys.executable, "-c", script, toy.root, "book", "--out", toy.out]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            kernel = next(int(line[4:]) for line in process.stderr if line.startswith("pid "))
            process.send_signal(how)
            assert process.wait(60) == 130
        finally:
            process.kill()
        assert process.stderr.read() == "mdlib: interrupted\n"
    with pytest.raises(ProcessLookupError):
        os.kill(kernel, 0)
