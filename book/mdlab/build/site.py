"""Render staged chapters with Jupyter Book, strictly, and put the site in its place."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import yaml

from mdlab import provenance
from mdlab.build import reaper, repository
from mdlab.build.readers import downloads
from mdlib import _files

#: This file marks a folder as a site, and lists the entries that a later build may replace.
MARKER = ".mdlib-site"
ASK_ADDRESS = repository.ASK_ADDRESS

_UNRESOLVED = re.compile(
    r"undefined label: '(.+?)'|equation not found: (\S+)|label '(.+?)' not found"
    r"|target not found: '?([^'\s]+)|unknown document: '(.+?)'|Unknown source document '(.+?)'"
)
_GLUE_FROM = re.compile(r"\{glue:text\}`([\w-]+)\.ipynb::([^`:]+)(?::s)?`")


def pages(root: Path) -> dict[str, Path]:
    """Return the source of each page by its name, in the order of the table of contents."""
    toc = yaml.safe_load((root / "_toc.yml").read_text("utf-8"))
    files = [toc["root"], *(c["file"] for part in toc["parts"] for c in part["chapters"])]
    return {Path(file).stem: root / file for file in files}


def prepare(root: Path, stage: Path, chosen: Collection[str]) -> None:
    """Copy to `stage` all that the `chosen` pages need, except the notebooks themselves."""
    (stage / "book").mkdir(parents=True)
    sources = pages(root)
    for path in [*(root / "book").glob("*.bib"), *(sources[name] for name in chosen)]:
        if path.suffix != ".ipynb":
            shutil.copyfile(path, stage / "book" / path.name)
    shutil.copytree(root / "book/_static", stage / "book/_static", copy_function=shutil.copyfile)
    (stage / "book/_static").chmod(0o755)  # an installed package may be read-only

    config = yaml.safe_load((root / "_config.yml").read_text("utf-8"))
    settings = config["sphinx"]["config"]
    settings["mdlib_profile"] = ""  # the chapters of this copy are executed already
    settings["html_theme_options"] |= buttons(root)
    (stage / "_config.yml").write_text(yaml.safe_dump(config), "utf-8")

    toc = yaml.safe_load((root / "_toc.yml").read_text("utf-8"))
    for part in toc["parts"]:
        part["chapters"] = [c for c in part["chapters"] if Path(c["file"]).stem in chosen]
    toc["parts"] = [part for part in toc["parts"] if part["chapters"]]
    if not toc["parts"]:
        del toc["parts"]
    if Path(toc["root"]).stem not in chosen:
        toc["root"] = "book/contents.md"
        text = "# Part of the book\n\nOnly these pages were built.\n\n```{tableofcontents}\n```\n"
        (stage / toc["root"]).write_text(text, "utf-8")
    (stage / "_toc.yml").write_text(yaml.safe_dump(toc), "utf-8")


def link_glue(root: Path, stage: Path, chosen: Collection[str]) -> None:
    """Let the staged pages quote each other's numbers."""
    left_out = [path for name, path in pages(root).items() if name not in chosen]
    for path in [*stage.glob("book/*.md"), *stage.glob("book/*.ipynb")]:
        path.write_text(_glue_across_pages(path.read_text("utf-8"), left_out), "utf-8")


def render(root: Path, stage: Path, chosen: Collection[str]) -> Path:
    """Render `stage` and return the folder of HTML. A warning is an error.

    The one exception is a reference to a page that is not among the `chosen`.
    """
    left_out = [path for name, path in pages(root).items() if name not in chosen]
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build"]
    command += [str(stage), "-q", *([] if left_out else ["-W", "--keep-going"])]
    env = os.environ | {"NO_COLOR": "1", "PYTHONWARNINGS": "ignore", "PYTHONUTF8": "1"}
    env["TMPDIR"] = str(stage.parent)  # where Sphinx leaves the log of a crash
    streams: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with (
        subprocess.Popen(command, env=env, cwd=stage, start_new_session=True, **streams) as result,
        reaper.guard(result.pid),
    ):
        stderr = result.communicate()[1].decode(errors="replace")
    log = re.sub(r"\x1b\[[0-9;]*m", "", stderr).replace(f"{stage}{os.sep}", "")
    warnings = re.findall(r"^.*\b(?:WARNING|ERROR|CRITICAL|SEVERE): .*$", log, re.MULTILINE)
    if problems := [line for line in warnings if not _points_to(line, left_out)]:
        raise ValueError("Sphinx warned:\n  " + "\n  ".join(map(_locate, dict.fromkeys(problems))))
    if result.returncode < 0:
        raise ValueError("Jupyter Book was killed, perhaps out of memory")
    if result.returncode:
        raise ValueError(f"Jupyter Book failed:\n{log.strip()}")
    if warnings:
        print(f"{len(warnings)} references to pages outside this build are plain text.")
    return stage / "_build" / "html"


def complete(
    root: Path, stage: Path, html: Path, chosen: Collection[str], scripts: Collection[str]
) -> None:
    """Add to rendered pages the files that they link to, and that Sphinx does not know."""
    _add_bokeh(html, scripts)
    downloads.add(root, stage, html)
    for folder in (stage / "book" / "csv", stage.parent / provenance.FOLDER):
        shutil.rmtree(html / "book" / folder.name, ignore_errors=True)
        if folder.exists():
            shutil.copytree(folder, html / "book" / folder.name)
    (html / ".nojekyll").touch()


def check_destination(out: Path) -> None:
    """Refuse, before any work is done, a folder that is not ours to replace or cannot be made."""
    if out.exists() and not (out.is_dir() and ((out / MARKER).is_file() or not any(out.iterdir()))):
        raise FileExistsError(f"{out} exists and is not an earlier site: choose another --out")
    parent = next(folder for folder in out.parents if folder.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise PermissionError(f"cannot write in {parent}: choose another --out")


def foreign(out: Path) -> set[str]:
    """Return the entries at the top of a site that no build made."""
    ours = (out / MARKER).read_text().splitlines() if (out / MARKER).exists() else []
    return {path.name for path in out.glob("*")} - {MARKER, *ours}


def mark(html: Path, others: Collection[str] = ()) -> None:
    """Mark a folder as a site, all of whose entries but the `others` a later build may replace."""
    built = sorted({path.name for path in html.iterdir()} - {MARKER, *others})
    (html / MARKER).write_text("\n".join([MARKER, *built]) + "\n")


def publish(html: Path, out: Path) -> None:
    """Replace the site in `out` by renaming. What others added at its top, such as CNAME, stays."""
    check_destination(out)
    out.parent.mkdir(parents=True, exist_ok=True)
    kept = foreign(out) - {path.name for path in html.iterdir()}
    with _files.staging(out.parent) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        shutil.copytree(html, new)
        mark(new)
        if out.exists():
            shutil.copytree(
                out,
                new,
                symlinks=True,
                ignore=lambda folder, names: set(names) - kept if Path(folder) == out else (),
                dirs_exist_ok=True,
            )
        try:
            if out.exists():
                out.rename(old)
            new.rename(out)
        finally:
            if old.exists() and not out.exists():
                old.rename(out)


def _glue_across_pages(text: str, left_out: Sequence[Path]) -> str:
    def rewrite(match: re.Match[str]) -> str:
        if match[1] in (path.stem for path in left_out):
            return "…"
        # Without a format after it, MyST-NB takes the key of page::key for the format.
        return f"{{glue:text}}`{match[1]}.ipynb::{match[2]}:s`"

    return _GLUE_FROM.sub(rewrite, text)


def buttons(root: Path) -> dict[str, Any]:
    """Return the theme's options for the launch buttons, if the repository has a public address."""
    if not (public := repository.find(root)):
        return {}
    # Colab opens a notebook only from GitHub, where the main branch has no reader's copy.
    on_colab = "//github.com/" in public.url and downloads.colab_branch()
    return {
        "repository_url": public.url,
        "repository_branch": public.branch,
        "use_repository_button": True,
        "launch_buttons": {
            "notebook_interface": "jupyterlab",
            "binderhub_url": "https://mybinder.org",
            "colab_url": "https://colab.research.google.com" if on_colab else "",
        },
    }


def _add_bokeh(html: Path, scripts: Collection[str]) -> None:
    if scripts:
        from bokeh.util.paths import static_path

        (html / "_static" / "bokeh").mkdir(exist_ok=True)
        for script in scripts:
            shutil.copyfile(static_path() / "js" / script, html / "_static" / "bokeh" / script)


def _points_to(warning: str, left_out: Sequence[Path]) -> bool:
    """Whether a warning is about a reference whose target is in one of these pages."""
    if not (match := _UNRESOLVED.search(warning)):
        return False
    target = next(filter(None, match.groups())).split("#")[-1].split("/")[-1]
    label = re.escape(target)
    definition = re.compile(
        rf"\({label}\)=|\$\$ *\({label}\)|(:label:|:name:|name=)[ \\\"']*{label}(?![\w-])", re.I
    )
    return any(
        target in (path.name, path.stem)
        # A page that is listed and absent could define anything.
        or not path.exists()
        or definition.search(path.read_text("utf-8"))
        for path in left_out
    )


def _locate(warning: str) -> str:
    """MyST-NB reports line l of cell c as line 10000 c + l."""
    return re.sub(r"\.ipynb(?:\.rst)?:(\d+)\d{4}:", r".ipynb, cell \1:", warning)
