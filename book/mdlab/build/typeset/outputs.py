"""What the PDF shows of a cell: the code that the site shows, and its HTML outputs as text."""

import re
from pathlib import Path

from bs4 import BeautifulSoup, Comment, Tag
from docutils import nodes

_INLINE: dict[str, type[nodes.TextElement]] = {"code": nodes.literal, "b": nodes.strong}
_INLINE |= {"strong": nodes.strong, "i": nodes.emphasis, "em": nodes.emphasis}
_BLOCKS = ("div", "p", "pre", "ul", "ol", "table")
_CSV_LINK = '<a class="csv"'
_ORIGIN = '<small class="recorded">'
STILL = " The site's version of this figure is interactive."


def drop_hidden(tree: nodes.Element) -> None:
    """Remove the code and the outputs that the site folds away."""
    for cell in list(tree.findall(nodes.container)):
        if mode := cell.get("hide_mode"):
            for part in list(cell.children):
                is_code = isinstance(part, nodes.Element) and "cell_input" in part["classes"]
                if mode == "all" or ("input" if is_code else "output") in mode:
                    cell.remove(part)


def convert_html(tree: nodes.Element, folder: Path) -> None:
    """Replace the HTML of a page, which LaTeX would skip. `folder` holds the staged figures."""
    for raw in list(tree.findall(nodes.raw)):
        parent, html = raw.parent, raw.astext()
        if "html" not in raw["format"].split() or raw not in parent.children:
            continue
        if isinstance(parent, nodes.figure):
            name = parent["names"][0]
            uri = next(p for p in folder.glob("*.png") if p.stem.lower() == name)
            path = f"book/figures/{uri.name}"
            raw.replace_self(nodes.image(uri=path, candidates={"*": path}))
            caption = next(parent.findall(nodes.caption))
            link = next(part for part in caption.children if part.astext().startswith(_CSV_LINK))
            caption.insert(caption.index(link), nodes.Text(STILL))
        elif html == _ORIGIN and isinstance(parent, nodes.caption):  # which it ends
            at = parent.index(raw)
            words = [part for part in parent[at:] if not isinstance(part, nodes.raw)]
            parent[at:] = [nodes.inline("", "", *words, classes=["small"])]
        elif html.startswith(_CSV_LINK):
            at = parent.index(raw)
            del parent[at : at + 3]  # the tag, its text and its end
        elif not isinstance(parent, nodes.TextElement):
            soup = BeautifulSoup(html, "html.parser")
            for unprinted in soup.select("script, style, a.csv"):
                unprinted.decompose()
            if picture := soup.select_one("img, svg, canvas, iframe, video"):
                raise ValueError(f"the PDF cannot show an output's <{picture.name}>: use page.show")
            parent.replace(raw, _blocks(soup))


def _blocks(tag: Tag) -> list[nodes.Node]:
    if tag.name == "table":
        return [_table(tag)]
    if tag.name == "pre":
        return [nodes.literal_block(tag.get_text(), tag.get_text(), language="none")]
    if tag.name in ("ul", "ol"):
        items = [nodes.list_item("", *_blocks(li)) for li in tag.find_all("li", recursive=False)]
        return [(nodes.bullet_list if tag.name == "ul" else nodes.enumerated_list)("", *items)]
    found: list[nodes.Node] = []
    line = nodes.paragraph()
    for child in [*tag.children, None]:
        if child is None or isinstance(child, Tag) and child.name in _BLOCKS:
            found += [line] if line.astext().strip() else []
            found += _blocks(child) if child else []
            line = nodes.paragraph()
        else:
            line += _inline(child)
    return found


def _inline(part: object) -> list[nodes.Node]:
    if not isinstance(part, Tag):
        return [] if isinstance(part, Comment) else [nodes.Text(re.sub(r"\s+", " ", str(part)))]
    children = [node for child in part.children for node in _inline(child)]
    if part.name in _INLINE:
        return [_INLINE[part.name]("", "", *children)]
    return [nodes.inline("", "", *children, classes=["small"] if part.name == "small" else [])]


def _table(tag: Tag) -> nodes.table:
    head, body = nodes.thead(), nodes.tbody()
    for line in tag.find_all("tr"):
        row = nodes.row()
        for cell in line.find_all(["th", "td"]):
            row += nodes.entry("", nodes.paragraph("", "", *_inline(cell)))
            row += [nodes.entry() for _ in range(1, int(str(cell.get("colspan", "1"))))]
        (head if line.find_parent("thead") else body).append(row)
    return nodes.table("", nodes.tgroup("", head, body))
