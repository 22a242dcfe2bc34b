"""Word documents. Mammoth converts them, after what it would drop has been written out as plain text."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO

from hestia.tools.documents.formulas import MATH, formula
from hestia.tools.documents.markup import markdown_of
from hestia.tools.documents.numbering import Numbering

_STYLES = """
p[style-name='Title'] => h1:fresh
comment-reference => sup
"""


def word(file: BinaryIO) -> Iterator[str]:
    import docx
    import mammoth
    from docx.oxml.ns import qn

    document = docx.Document(file)
    body, numbering = document.element.body, Numbering(document)
    for paragraph in body.iter(qn("w:p")):
        if label := numbering.take(paragraph):
            paragraph.insert(1, _run(f"{label} "))
    for math in [*body.iter(f"{MATH}oMathPara"), *body.iter(f"{MATH}oMath")]:
        if (parent := math.getparent()) is not None:
            parent.replace(math, _run(formula(math)))
    for cell in body.iter(qn("w:vMerge")):
        cell.attrib.clear()
        cell.set(qn("w:val"), "restart")  # Each row keeps its cell, so that the columns stay in line.
    for chart in body.xpath(".//w:drawing[not(.//pic:pic) and not(.//w:txbxContent)]"):
        chart.getparent().replace(chart, _run("[A chart or a drawing, not read]")[0])
    document.save(prepared := io.BytesIO())
    without_bytes = mammoth.images.img_element(lambda image: {})
    yield from markdown_of(
        mammoth.convert_to_html(prepared, style_map=_STYLES, convert_image=without_bytes).value
    )
    for kind in ("header", "footer"):
        links = (link for link in document.part.rels.values() if link.reltype.endswith(f"/{kind}"))
        paragraphs = (one for link in links for one in link.target_part.element.iter(qn("w:p")))
        if lines := list(dict.fromkeys(text for one in paragraphs if (text := one.text.strip()))):
            yield from (f"## [{kind.capitalize()}]", *lines)


def _run(text: str) -> Any:
    from docx.oxml import OxmlElement

    run: Any = OxmlElement("w:r")
    run.add_t(text)
    return run
