"""Turns a page, a PDF, a feed or plain data into text. It loads heavy libraries, so it is for a child process."""

import io
import json
import re
from contextlib import suppress
from html.parser import HTMLParser
from importlib.util import find_spec
from urllib.parse import urljoin

from hestia.lib.encoding import Form, declared, form_of
from hestia.lib.errors import Refused
from hestia.lib.pdf import pdf_pages
from hestia.lib.text import clean, shorten
from hestia.tools.web.download import Download

MAX_MARKUP = 3_000_000
_HIDDEN = ("script", "style", "template", "svg", "title")
_BLOCK = re.compile(r"p|div|br|li|tr|h\d|pre|d[dt]|section|article|header|footer|nav|blockquote|form|table")
_FORWARD = re.compile(r"""(?i)\burl\s*=\s*["']?([^"']+)""")
_KEEP = "\0"
"""It begins a line whose indentation is to stay."""
_DECLARED = re.compile(rb"""(?i)<(?:meta[^>]{0,200}charset|\?xml[^>]{0,60}encoding)\s*=\s*["']?([\w-]+)""")


def to_text(got: Download) -> str:
    if got.data.lstrip()[:5] == b"%PDF-":
        if got.cut:
            raise Refused(f"{got.cut} A part of a PDF cannot be read.")
        pages = pdf_pages(io.BytesIO(got.data), "It")
        return "\n\n".join(f"[Page {number}]\n{text}" for number, text in enumerate(pages, 1))
    form = _form(got)
    text, cut = form.read(got.data), got.cut
    text = text.rstrip("\ufffd") if cut else text
    start = text[:2000].lstrip().lower()
    if start.startswith("<") and re.search(r"<(rss|feed|rdf:rdf)[\s>]", start) and "<html" not in start:
        text = _feed(text[:MAX_MARKUP], got.url) or text
    elif "html" in got.media_type or (not got.media_type and start.startswith(("<!doctype html", "<html"))):
        cut = cut or ("It is very long." if len(text) > MAX_MARKUP else "")
        text = f"{_page(text[:MAX_MARKUP], got.url)}\n\n{got.captions}"
    elif "json" in got.media_type:
        with suppress(ValueError, RecursionError):
            # This only spells out escaped letters. Parsing the whole would round its numbers.
            text = re.sub(r'"(?:[^"\\]|\\.)*+"?', _unescaped, text)
    text = re.sub(r"\r\n?|[\v\f\x85]", "\n", clean(text))
    text = re.sub(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\U000e0000-\U000e007f]", "", text).strip()
    if form.guessed:
        text += f"\n[{form.guess}]"
    return f"[{cut} This is only its start.]\n{text}" if cut else text or "[It is empty.]"


def _unescaped(string: re.Match[str]) -> str:
    return json.dumps(json.loads(string[0]), ensure_ascii=False) if "\\" in string[0] else string[0]


def _form(got: Download) -> Form:
    """Valid UTF-8 outranks what a server claims, since other text is almost never valid by chance."""
    meta = _DECLARED.search(got.data[:4096])
    claims = [name for name in (got.charset, meta and meta[1].decode()) if name]
    if b"\0" in got.data[:8192] and not got.media_type.startswith("text/"):
        claims = []
    for claim in (*claims, ""):
        with suppress(Refused):
            return form_of(got.data, "It", claim and declared(claim), more=bool(got.cut))
    kind = got.media_type if re.fullmatch(r"[\w.+/-]{1,80}", got.media_type) else "binary data"
    advice = "vision_analyze can look at it" if kind.startswith("image/") else "the browser can download it"
    raise Refused(f"It is {kind}, not text; {advice}.")


class _Plain(HTMLParser):
    """All of a page's text and links, for pages that are not articles."""

    def __init__(self, markup: str, url: str) -> None:
        super().__init__()
        self.base, self.title = url, ""
        self._parts: list[str] = []
        self._hidden = self._link = ""
        self._verbatim = False
        with suppress(AssertionError):  # How the parser refuses a malformed declaration.
            self.feed(markup)
            self.close()
        lines = (line.strip() for line in "".join(self._parts).split("\n") if line.replace("|", "").strip())
        self.text = "\n".join(lines).replace(_KEEP, "")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._hidden:
            return
        given = {name: value or "" for name, value in attrs}
        href = given.get("href") or "#"
        self._verbatim |= tag == "pre"
        if tag in _HIDDEN:
            self._hidden = tag
        elif tag == "img" and (words := shorten(given.get("alt", ""), 200)):
            self._parts.append(f" (image: {words}) ")
        elif tag == "meta" and given.get("http-equiv", "").lower() == "refresh":
            if (to := _FORWARD.search(given.get("content", ""))) and (url := _absolute(self.base, to[1])):
                self._parts.append(f"\n[The page forwards to {url} ]\n")
        elif tag == "base":
            self.base = _absolute(self.base, href) or self.base
        elif tag == "a" and href[0] != "#" and not self._link:
            self._link = _absolute(self.base, href)
            self._parts.append("[" if self._link else "")
        elif tag in ("td", "th") or _BLOCK.fullmatch(tag):
            self._parts.append(" | " if tag in ("td", "th") else " " if self._link else "\n")

    def handle_endtag(self, tag: str) -> None:
        self._verbatim &= tag != "pre"
        if tag == self._hidden:
            self._hidden = ""
        elif tag == "a" and self._link:
            self._parts.append(f"]({self._link}) ")
            self._link = ""
        elif _BLOCK.fullmatch(tag) and not self._link:
            self._parts.append("\n")

    def handle_data(self, data: str) -> None:
        if self._hidden == "title":
            self.title += data
        elif not self._hidden:
            self._parts.append(
                data.replace("\n", f"\n{_KEEP}") if self._verbatim else re.sub(r"\s+", " ", data)
            )


def _absolute(base: str, href: str) -> str:
    with suppress(ValueError):
        if re.match(r"(?i)https?://", url := urljoin(base, href.strip())):
            return url.replace(" ", "%20")
    return ""


def _page(markup: str, url: str) -> str:
    plain = _Plain(markup, url)
    text = plain.text
    if len(text) > 2000 and find_spec("trafilatura"):
        article = _article(markup, plain.base)
        # On an index or a listing, the extractor keeps a scrap and drops what the page is for.
        text = article if len(article) > min(1500, len(text) // 3) else text
    if len(text) < 200 and re.search(r"(?i)<script", markup):
        text += "\n[The page may need JavaScript to show more. The browser runs it.]"
    title = shorten(plain.title, 200)
    return f"# {title}\n\n{text}" if title and not text.startswith(f"# {title}") else text


def _article(markup: str, base: str) -> str:
    import trafilatura

    if (tree := trafilatura.load_html(markup)) is None:
        return ""
    for link in tree.iter("a"):
        link.set("href", _absolute(base, link.get("href", "")))
    return trafilatura.extract(tree, output_format="markdown", include_links=True, favor_recall=True) or ""


def _feed(text: str, url: str) -> str:
    import feedparser

    headers = {"content-type": "application/xml; charset=utf-8", "content-location": url}
    parsed = feedparser.parse(io.BytesIO(clean(text).encode()), response_headers=headers)
    parts = [f"# {_Plain(parsed.feed.get('title', 'Feed'), url).text}"]
    for entry in parsed.entries:
        title, summary = (_Plain(entry.get(key, ""), url).text for key in ("title", "summary"))
        dated = entry.get("published") or entry.get("updated")
        lines = (f"## {title}", _absolute(url, entry.get("link", "")), dated, shorten(summary, 1000))
        parts.append("\n".join(filter(None, lines)))
    return "\n\n".join(parts) if parsed.entries else ""
