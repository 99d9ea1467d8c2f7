"""The book's Sphinx extension: it executes a bare checkout, and finishes what the pages show."""

import atexit
import json
import re
import tempfile
from html import escape, unescape
from pathlib import Path
from typing import Any

from docutils import nodes
from docutils.parsers.rst import directives
from sphinx.application import ENV_PICKLE_FILENAME, Sphinx
from sphinx.config import Config
from sphinx.transforms import SphinxTransform
from sphinx.util.docutils import SphinxDirective

from mdlab import paths
from mdlab.build import claims, search, site
from mdlib import cli


def _execute(app: Sphinx, config: Config) -> None:
    """Under a plain ``jupyter-book build``, run the chapters and have Sphinx read their copies."""
    if not config.mdlib_profile:
        return
    from mdlab.build import book, chapters

    root = paths.ROOT = Path(app.srcdir)
    temporary = tempfile.TemporaryDirectory(prefix="mdlib-book-")
    atexit.register(temporary.cleanup)
    scratch, pages, html = Path(temporary.name).resolve(), site.pages(root), Path(app.outdir)
    try:
        with book.needing_room(scratch.parent):
            run = book.describe(scratch, html, config.mdlib_profile)
            measured, scripts = chapters.execute(run, pages, {})
    except (ValueError, OSError, KeyboardInterrupt) as error:
        # Jupyter Book would bury any other exception under two tracebacks.
        raise SystemExit(cli.explain(error)) from None
    app.srcdir = type(app.srcdir)(scratch / "stage")
    config.html_theme_options |= site.buttons(root)
    # Results change with the library and the data, which Sphinx does not watch.
    Path(app.doctreedir, ENV_PICKLE_FILENAME).unlink(missing_ok=True)

    def finish(app: Sphinx, error: Exception | None) -> None:
        if app.builder.name == "html":
            if error is None:
                site.complete(root, scratch / "stage", html, pages, scripts)
                chapters.finish(run, measured)
            site.mark(html, before)

    before = site.foreign(html)
    app.connect("build-finished", finish, priority=900)


class _KeepGluedText(SphinxTransform):
    """Glued text may be a file's name: it has no typographic dashes or quotes, and no formula."""

    default_priority = 700  # before smart quotes, and before titles are copied to the contents

    def apply(self, **options: Any) -> None:
        for node in self.document.findall(nodes.inline):
            if "pasted-text" in node["classes"]:
                node["support_smartquotes"] = False
                node["classes"].append("mathjax_ignore")


class HtmlFigure(SphinxDirective):
    """A numbered figure whose body is a file of HTML. The content is its caption."""

    required_arguments = 1
    has_content = True
    option_spec = {"name": directives.unchanged}

    def run(self) -> list[nodes.Node]:
        _, path = self.env.relfn2path(self.arguments[0])
        caption, messages = self.state.inline_text(" ".join(self.content), self.lineno)
        body = nodes.raw("", Path(path).read_text("utf-8"), format="html")
        figure = nodes.figure("", body, nodes.caption("", "", *caption))
        self.add_name(figure)
        return [figure, *messages]


def _bind_punctuation(app: Sphinx, tree: nodes.document, page: str) -> None:
    """Browsers may break a line between a formula and the full stop after it. Forbid that."""
    for formula in list(tree.findall(nodes.math)):
        parent = formula.parent
        at = parent.index(formula)
        text = parent[at + 1] if at + 1 < len(parent) else None
        if isinstance(text, nodes.Text) and (marks := re.match(r"[.,;:?)]+", text)):
            bound = nodes.inline("", "", formula, nodes.Text(marks[0]), classes=["unbroken"])
            parent[at : at + 2] = [bound, nodes.Text(text[marks.end() :])]


def _escape_title(app: Sphinx, page: str, template: str, context: dict[str, Any], _: Any) -> None:
    """The theme and the search page both take a heading's plain text for HTML."""
    if page in app.env.titles:
        context["pagetitle"] = escape(app.env.titles[page].astext())
        titles = getattr(getattr(app.builder, "indexer", None), "_all_titles", {}).get(page, [])
        titles[:] = [(escape(unescape(title), quote=False), at) for title, at in titles]


def _improve_search(app: Sphinx, page: str, template: str, context: dict[str, Any], _: Any) -> None:
    """Give the search page our snippets, and MathJax for their formulas."""
    if page == "search":
        app.add_js_file(None, body=f"window.MathJax = {json.dumps(app.config.mathjax3_config)}")
        app.add_js_file(app.config.mathjax_path, loading_method="defer")
        app.add_js_file("snippets.js", loading_method="defer")


def _drop_thebe(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    """Jupyter Book always loads thebe, whose script throws and names an outside host."""

    def wanted(asset: Any) -> bool:
        return "thebe" not in f"{asset.filename} {asset.attributes.get('body', '')}".lower()

    for kind in ("script_files", "css_files"):
        context[kind][:] = filter(wanted, context[kind])


def setup(app: Sphinx) -> dict[str, bool]:
    """Register the extension."""
    app.add_directive("html-figure", HtmlFigure)
    app.add_config_value("mdlib_profile", "default", "env")
    app.add_transform(_KeepGluedText)
    app.add_search_language(search.TypedEnglish)
    app.connect("config-inited", _execute, priority=100)
    app.connect("doctree-resolved", lambda app, tree, page: claims.highlight(tree))
    app.connect("doctree-resolved", _bind_punctuation)
    app.connect("doctree-resolved", search.index_numbers)
    app.connect("html-page-context", _improve_search)
    app.connect("html-page-context", _escape_title, priority=900)
    app.connect("html-page-context", _drop_thebe, priority=900)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
