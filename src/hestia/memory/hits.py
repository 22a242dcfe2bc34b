"""Hits as people and models are shown them."""

import re
from datetime import datetime

from msgspec import Struct

from hestia.core.labels import Source
from hestia.core.ports.search import Layer
from hestia.lib.clock import spell

_EXCERPT = 500


class Found(Struct, frozen=True):
    layer: Layer
    text: str
    time: datetime | None
    session: str | None
    ref: str
    source: Source
    role: str = ""
    name: str = ""
    outdated: bool = False
    seq: int = 0
    """Of a message, its place in its session."""

    @property
    def place(self) -> str:
        when = "" if not self.time else spell(self.time.replace(second=0))
        when = when if self.role else when.rpartition(" ")[0]
        session = self.session if self.role and self.session and not self.ref.startswith(self.session) else ""
        marks = (
            "outside text" if self.source == "outside" else "",
            ("no longer current" if self.outdated else ""),
        )
        return ", ".join(filter(None, (self.layer, when, self.name or self.role, session, self.ref, *marks)))


class Hits(list[Found]):
    """A plain list in JSON. For display it also knows what was asked, and what could not be searched."""

    query = ""
    skipped = ""


class Answer(Struct, frozen=True):
    answer: str
    cited: list[int]
    """The hits that the answer cites, counted from 1."""
    hits: list[Found]


def show(result: object) -> str:
    match result:
        case Answer(answer, cited, hits):
            sources = [f"[{n}] {hits[n - 1].place}" for n in cited or range(1, len(hits) + 1)]
            heading = ["The answer cites nothing. It was made from:"] if hits and not cited else []
            return "\n".join([answer, "", *heading, *sources]).strip()
        case Hits():
            lines = [f"[{hit.place}] {excerpt(hit.text, result.query, _EXCERPT)}" for hit in result]
            return "\n".join(filter(None, [*(lines or ["Nothing matches."]), result.skipped]))
        case list():
            return "\n\n".join(f"? {hits.query}\n{show(hits)}" for hits in result)
    return str(result)


def excerpt(text: str, query: str, width: int) -> str:
    """The part of a long text that holds most of the query, on one line so that it cannot pass for a hit."""
    text = " ".join(text.split())
    if len(text) <= width:
        return text
    stems = {word[:6] for word in re.findall(r"[\u0e00-\ud7af]{1,2}|\w{3,}", query.lower())}
    lower = text[:200_000].lower()
    starts = sorted({max(0, lower.find(stem) - width // 4) for stem in stems}) or [0]
    start = max(starts, key=lambda at: sum(len(stem) for stem in stems if stem in lower[at : at + width]))
    start = min(start, len(text) - width)
    return (
        ("…" if start > 0 else "") + text[start : start + width] + ("…" if start + width < len(text) else "")
    )
