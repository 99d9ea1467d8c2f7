"""A Sphinx extension for the book: numbered interactive figures, tidy line breaks, no thebe."""

import re
from pathlib import Path
from typing import Any

from docutils import nodes
from docutils.parsers.rst import directives
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective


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
        if isinstance(text, nodes.Text) and (marks := re.match(r"[.,;:)]+", text)):
            bound = nodes.inline("", "", formula, nodes.Text(marks[0]), classes=["unbroken"])
            parent[at : at + 2] = [bound, nodes.Text(text[marks.end() :])]


def _drop_thebe(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    """Jupyter Book always loads thebe, whose script throws and names an outside host."""

    def wanted(asset: Any) -> bool:
        return "thebe" not in f"{asset.filename} {asset.attributes.get('body', '')}".lower()

    for kind in ("script_files", "css_files"):
        context[kind][:] = filter(wanted, context[kind])


def setup(app: Sphinx) -> dict[str, bool]:
    """Register the extension."""
    app.add_directive("html-figure", HtmlFigure)
    app.connect("doctree-resolved", _bind_punctuation)
    app.connect("html-page-context", _drop_thebe, priority=900)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
