"""HTML as Markdown that keeps what changes a meaning: powers, indices, links and the places of pictures."""

from collections.abc import Iterable, Iterator
from typing import Any


def table_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"


def raised(text: str, sign: str) -> str:
    """With `^` a power, and with `_` an index."""
    return f"{sign}{{{text}}}" if text.strip() else text


def picture(description: str) -> str:
    described = " ".join(description.split())
    return f"[A picture, not read{f': {described}' if described else ''}]"


def markdown_of(html: str | bytes) -> Iterator[str]:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    class Converter(MarkdownConverter):
        def convert_sup(self, el: Any, text: str, parent_tags: Any) -> str:
            return text if el.find("a") else raised(text, "^")  # The mark of a footnote is no power.

        def convert_sub(self, el: Any, text: str, parent_tags: Any) -> str:
            return raised(text, "_")

        def convert_img(self, el: Any, text: str, parent_tags: Any) -> str:
            return picture(el.get("alt") or "")

        def convert_a(self, el: Any, text: str, parent_tags: Any) -> str:
            address = el.get("href") or ""
            if ":" not in address or address == text:  # It leads within the document.
                return "" if text == "↑" else text
            return f"[{text}]({address})"

        def convert_td(self, el: Any, text: str, parent_tags: Any) -> str:
            # A merged cell leaves empty ones, so that the columns stay in line.
            span = min(int(el["colspan"]), 64) if str(el.get("colspan")).isdecimal() else 1
            return table_row([text, *[""] * (span - 1)])[1:]

        convert_th = convert_td

        def convert_tr(self, el: Any, text: str, parent_tags: Any) -> str:
            return f"|{text}\n"

    soup = BeautifulSoup(html, "html.parser")
    options: dict[str, Any] = {
        "escape_asterisks": False,
        "escape_underscores": False,
        "heading_style": "atx",
        "bullets": "-",
    }
    converter = Converter(**options, strip=["b", "strong", "i", "em"])
    return (line.rstrip() for line in converter.convert_soup(soup.body or soup).split("\n") if line.strip())
