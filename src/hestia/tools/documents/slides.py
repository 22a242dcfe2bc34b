"""PowerPoint's slides: their text in reading order, with tables, charts' figures and the speaker's notes."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

from hestia.tools.documents.formulas import MATH, formula
from hestia.tools.documents.markup import picture, raised, table_row

_DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"


def slides(file: BinaryIO) -> Iterator[str]:
    from pptx import Presentation

    for number, slide in enumerate(Presentation(file).slides, 1):
        yield f"## Slide {number}" + (" (hidden)" if slide.element.get("show") == "0" else "")
        yield from _shapes(slide.shapes, slide)
        yield from map(formula, slide.element.iter(f"{MATH}oMath"))
        if slide.has_notes_slide and (frame := slide.notes_slide.notes_text_frame) and frame.text.strip():
            yield from ("Notes:", *_lines(frame._txBody, slide.notes_slide))


def _shapes(shapes: Any, slide: Any) -> Iterator[str]:
    title = slide.shapes.title
    for shape in sorted(shapes, key=lambda one: (one != title, one.top or 0, one.left or 0)):
        if hasattr(shape, "shapes"):
            yield from _shapes(shape.shapes, slide)
        elif getattr(shape, "has_table", False):
            for row in shape.table.rows:
                yield table_row(" ".join(_lines(cell._tc, slide)) for cell in row.cells)
        elif getattr(shape, "has_chart", False):
            yield from _chart(shape.chart)
        elif shape.has_text_frame:
            yield from _lines(shape.element, slide)
        elif shape.element.tag.endswith("}pic"):
            yield picture("".join(shape.element.xpath(".//p:cNvPr/@descr")))
        elif shape.element.tag.endswith("}graphicFrame"):
            yield "[A diagram or an embedded file, not read]"
    # What only newer versions show, such as a text with a formula, stands outside the shapes.
    for newer in shapes._spTree.iterfind("{*}AlternateContent/{*}Choice"):
        yield from _lines(newer, slide)


def _lines(element: Any, slide: Any) -> Iterator[str]:
    for paragraph in element.iter(f"{_DRAWING}p"):
        text = "".join(" " if run.tag == f"{_DRAWING}br" else _run(run, slide) for run in paragraph)
        if text.strip():
            yield text


def _run(run: Any, slide: Any) -> str:
    text, form = run.findtext(f"{_DRAWING}t") or "", run.find(f"{_DRAWING}rPr")
    if form is None:
        return text
    if (baseline := form.get("baseline", "0")).strip("0%"):
        text = raised(text, "_" if baseline.startswith("-") else "^")
    for id in form.xpath("*[local-name()='hlinkClick']/@*[local-name()='id']"):
        if (link := slide.part.rels.get(id)) and link.is_external:
            text = f"[{text}]({link.target_ref})"
    return str(text)


def _chart(chart: Any) -> Iterator[str]:
    yield "Chart: " + (chart.chart_title.text_frame.text if chart.has_title else "")
    with suppress(ValueError, NotImplementedError):
        for plot in chart.plots:
            yield table_row(["", *map(str, plot.categories)])
            for series in plot.series:
                yield table_row(
                    [series.name, *("" if one is None else f"{one:.15g}" for one in series.values)]
                )
        return
    yield "[Its figures could not be read.]"
