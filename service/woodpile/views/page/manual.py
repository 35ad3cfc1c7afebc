"""Pages of the manual, from Markdown to HTML that stands alone."""

import re
from collections.abc import Mapping

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from woodpile.views import page


def render(markdown: str, links: Mapping[str, str]) -> str:
    """Render a whole page, taking its title from the first line."""
    title, _, rest = markdown.partition("\n")
    return page.render("manual", title=title.removeprefix("# "), body=html(rest, links))


def html(markdown: str, links: Mapping[str, str]) -> Markup:
    """`links` says where each linked file now is. A link to any other becomes plain text."""
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens = parser.parse(markdown)
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            words = re.sub(r"[^\w\- ]", "", tokens[index + 1].content.lower())
            token.attrSet("id", words.replace(" ", "-"))
        # The page's security policy forbids a column's inline alignment.
        if token.attrs.pop("style", None) == "text-align:right":
            token.attrSet("class", "figure")
        if token.children:
            _relink(token.children, links)
    body: str = parser.renderer.render(tokens, parser.options, {})
    return Markup(
        body.replace("<table>", '<div class="wide"><table>').replace("</table>", "</table></div>")
    )


def _relink(tokens: list[Token], links: Mapping[str, str]) -> None:
    gone = False
    for token in tokens:
        if token.type == "image":
            token.type = "text"  # Its content is its description.
        elif token.type == "link_open":
            file, mark, anchor = str(token.attrs["href"]).partition("#")
            token.hidden = gone = file not in links
            token.attrSet("href", links.get(file, "") + mark + anchor)
        elif token.type == "link_close":
            token.hidden = gone
