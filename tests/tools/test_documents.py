import zipfile
from datetime import datetime

import docx
import openpyxl
import pytest
from docx.oxml.parser import parse_xml

from hestia.lib.errors import Refused
from hestia.tools.documents import child as documents


def lines(text):
    return [line.partition("|")[2] for line in text.split("\n")]


def test_word_and_excel_files_read_as_text_and_are_not_overwritten_with_it(desk):
    letter = docx.Document()
    letter.add_heading("Lease", 2)
    space = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    rent = letter.add_paragraph("Rent is ")._p
    rent.append(parse_xml(f"<w:del {space}><w:r><w:delText>800</w:delText></w:r></w:del>"))
    rent.append(parse_xml(f"<w:ins {space}><w:r><w:t>900 €</w:t></w:r></w:ins>"))
    cells = letter.add_table(1, 3).rows[0].cells
    cells[0].merge(cells[1]).text, cells[2].text = "Keys", "a|b"
    letter.add_paragraph("Sign", "List Bullet")
    letter.sections[0].footer.paragraphs[0].text = "Draft"
    letter.save(desk.work / "Lease.DOCX")
    assert lines(desk.call("read_file", path="Lease.DOCX")) == [
        "## Lease",
        "Rent is 900 €",
        "| Keys |  | a\\|b |",
        "- Sign",
        "## [Footer]",
        "Draft",
    ]

    book = openpyxl.Workbook()
    book.active.append([datetime.fromisoformat("2027-03-10"), 0.1 + 0.2, None, True, "=B1*2", 0.07, 2134])
    book.active["G1"].number_format = "00000"
    book.active["F1"].number_format, book.active["XFD900"] = "0%", "far"
    book.create_sheet("Old").sheet_state = "hidden"
    book.save(desk.work / "sums.xlsx")
    assert lines(desk.call("read_file", path="sums.xlsx")) == [
        "Sheets: Sheet, Old",
        "## Sheet",
        "row 1 | 2027-03-10 | 0.3 |  | TRUE | =B1*2 | 7% | 02134 |",
        "row 900 | [16383 empty cells] | far |",
        "## Old (hidden)",
    ]
    with zipfile.ZipFile(desk.work / "sums.xlsx") as old:
        parts = {name: old.read(name) for name in old.namelist()}
    with zipfile.ZipFile(desk.work / "sums.xlsx", "w") as new:
        for name, part in parts.items():
            new.writestr(
                name, part.replace(b"</f><v></v>", b"</f><v>0.6</v>").replace(b"</f><v/>", b"</f><v>0.6</v>")
            )
    assert "| TRUE | 0.6 |" in desk.call("read_file", path="sums.xlsx", offset=3, limit=1)
    with pytest.raises(Refused, match="would ruin"):
        desk.call("write_file", path="sums.xlsx", content="a,b")


def test_a_pdf_is_read_and_damaged_locked_or_swollen_files_are_refused_with_the_cause(desk):
    from pypdf import PdfWriter
    from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

    writer, drawing = PdfWriter(), DecodedStreamObject()
    drawing.set_data(b"BT /F 12 Tf (Boiler manual) Tj ET")
    font = DictionaryObject(
        {NameObject("/Subtype"): NameObject("/Type1"), NameObject("/BaseFont"): NameObject("/Helvetica")}
    )
    page = writer.add_blank_page(200, 200)
    page[NameObject("/Resources")] = DictionaryObject(
        {NameObject("/Font"): DictionaryObject({NameObject("/F"): font})}
    )
    page.replace_contents(drawing)
    writer.write(desk.work / "manual.pdf")
    assert lines(desk.call("read_file", path="manual.pdf")) == ["## Page 1", "Boiler manual"]

    with zipfile.ZipFile(desk.work / "bomb.docx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bomb:
        for number in range(21):
            bomb.writestr(f"{number}.xml", bytes(10 * 2**20))
    desk.put("cut.xlsx", b"PK\x03\x04 and no more")
    desk.put("old.doc", b"\xd0\xcf\x11\xe0" + bytes(600))
    desk.put("cut.pdf", b"%PDF-1.7\n")
    causes = {
        "bomb.docx": "unpacks to 210 MB",
        "cut.xlsx": "save it again",
        "old.doc": "as .docx",
        "cut.pdf": "damaged",
    }
    for name, cause in causes.items():
        with pytest.raises(Refused, match=cause):
            desk.call("read_file", path=name)


def test_an_endless_sheet_is_cut_and_says_so(monkeypatch):
    from itertools import repeat

    assert "goes on" in list(documents._bounded(repeat("x" * 1000)))[-1]
    monkeypatch.setattr(documents, "SECONDS", 0.01)
    assert "goes on" in list(documents._bounded(repeat(None)))[-1]


@pytest.mark.parametrize(
    ("text", "encoding", "remark"),
    [
        ("item,price\r\ncafé,1.5\r\ntea,2\r\n", "utf-8-sig", "2 columns, parted by commas.]"),
        (
            "item;price\r\ncafé;1,5\r\ntea;2,25\r\n;\r\n",
            "cp1252",
            "semicolons. Numbers have decimal commas.]",
        ),
        ("item\tprice\rcafé\t1.5\r", "utf-16", "2 columns, parted by tabs.]"),
        (
            'sep=;\nitem;note\ncafé;"a,\nb"\n',
            "utf-8",
            "2 columns, parted by semicolons. Some cells span lines.]",
        ),
        ("Prices, May\n\na;b;c\ncafé;1;2\n", "utf-8", "3 columns, parted by semicolons.]"),
    ],
)
def test_csv_reads_as_spreadsheets_save_it(desk, text, encoding, remark):
    desk.put("prices.csv", text.encode(encoding))
    shown = desk.call("read_file", path="prices.csv")
    guessed = encoding == "cp1252"
    assert ("a guess" in shown) == guessed
    assert lines(shown)[: -2 if guessed else -1] == text.splitlines() and shown.endswith(remark)


W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
M = 'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"'


def test_word_keeps_powers_formulas_links_and_the_numbers_of_clauses(desk):
    deed = docx.Document()
    forms = (("decimal", "%1."), ("decimal", "%1.%2"), ("lowerRoman", "(%3)"))
    levels = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{form}"/><w:lvlText w:val="{text}"/></w:lvl>'
        for depth, (form, text) in enumerate(forms)
    )
    defined = deed.part.numbering_part.element
    defined.insert(0, parse_xml(f'<w:abstractNum {W} w:abstractNumId="90">{levels}</w:abstractNum>'))
    clauses, annex = defined.add_num(90), defined.add_num(90)
    annex.add_lvlOverride(0).add_startOverride(7)

    def clause(text, depth, list=clauses, style=None):
        numbers = deed.add_paragraph(text, style)._p.get_or_add_pPr().get_or_add_numPr()
        numbers.get_or_add_numId().val, numbers.get_or_add_ilvl().val = list.numId, depth

    clause("Rent", 0, style="Heading 1"), clause("Monthly", 1)
    area = deed.add_paragraph("For 40 m")
    area.add_run("2").font.superscript = True
    area.add_run(" with CO")
    area.add_run("2").font.subscript = True
    clause("In advance", 1), *(clause("or", 2) for _ in range(4)), clause("Pets", 0), clause("None", 1)
    clause("Annex", 0, annex)
    over = "<m:f><m:num><m:r><m:t>a+b</m:t></m:r></m:num><m:den><m:r><m:t>4</m:t></m:r></m:den></m:f>"
    deed.add_paragraph("Dose 3")._p.append(parse_xml(f"<m:oMath {M}>{over}</m:oMath>"))
    id = deed.part.relate_to("https://example.org/a_b", docx.opc.constants.RELATIONSHIP_TYPE.HYPERLINK, True)
    link = parse_xml(f"<w:hyperlink {W}><w:r><w:t>form</w:t></w:r></w:hyperlink>")
    link.set(docx.oxml.ns.qn("r:id"), id)
    deed.add_paragraph()._p.append(link)
    table = deed.add_table(2, 2)
    table.cell(0, 0).merge(table.cell(1, 0)).text = "Both"
    table.cell(0, 1).text, table.cell(1, 1).text = "in", "out"
    deed.save(desk.work / "deed.docx")
    assert lines(desk.call("read_file", path="deed.docx")) == [
        "# 1. Rent",
        "1.1 Monthly",
        "For 40 m^{2} with CO_{2}",
        "1.2 In advance",
        *(f"({number}) or" for number in ("i", "ii", "iii", "iv")),
        "2. Pets",
        "2.1 None",
        "7. Annex",
        "Dose 3((a+b)/4)",
        "[form](https://example.org/a_b)",
        "| Both | in |",
        "|  | out |",
    ]


def test_a_statements_amounts_stay_under_their_headings(desk):
    from pypdf import PdfWriter
    from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

    long = "Card payment to the corner shop", "Reference of five words or more"
    rows = [("What", "Why", "Out", "In"), (*long, "12.50", ""), (*long, "", "12.50")]
    places = [
        (x, 700 - 20 * n, cell)
        for n, row in enumerate(rows)
        for x, cell in zip((20, 220, 420, 500), row, strict=True)
    ]
    writer, drawing = PdfWriter(), DecodedStreamObject()
    drawing.set_data(
        "".join(f"BT /F 9 Tf {x} {y} Td ({cell}) Tj ET\n" for x, y, cell in places if cell).encode()
    )
    font = {NameObject("/Subtype"): NameObject("/Type1"), NameObject("/BaseFont"): NameObject("/Helvetica")}
    page = writer.add_blank_page(595, 842)
    fonts = DictionaryObject({NameObject("/F"): DictionaryObject(font)})
    page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
    page.replace_contents(drawing)
    writer.write(desk.work / "statement.pdf")
    _, head, paid, got = lines(desk.call("read_file", path="statement.pdf"))
    assert abs(paid.index("12.50") - head.index("Out")) < 3 > abs(got.index("12.50") - head.index("In"))


def test_a_scan_goes_to_the_vision_model_a_few_pages_at_a_time(world, model):
    from PIL import Image

    from tests.homes import results_of
    from tests.scripted import call, fail

    first, *rest = (Image.new("RGB", (200, 280), "white") for _ in range(6))
    first.save(world.work / "scan.pdf", save_all=True, append_images=rest)

    def read(seeing, **more):
        model.respond = lambda request: seeing if "image_url" in str(request) else "ok"
        model.script(call("read_file", path="scan.pdf", **more))
        world.chat().tell("Read it")
        return results_of(model.requests[-1])[0]

    assert (text := read("Total 48.20")).count("Total 48.20") == 4 and text.endswith("Go on with offset=10.]")
    assert read("Total 48.20", offset=10).count("Total 48.20") == 2
    assert "from page 1 on were not read" in read(fail(401, "No key for images"))


def test_slides_a_book_and_a_saved_mail(desk):
    from email.message import EmailMessage

    from pptx import Presentation
    from pptx.chart.data import CategoryChartData
    from pptx.enum.chart import XL_CHART_TYPE

    deck, figures = Presentation(), CategoryChartData()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Kiln: 10"
    (power := slide.shapes.title.text_frame.paragraphs[0].add_run()).text = "3"
    power.font._rPr.set("baseline", "30000")
    figures.categories = ["May", "June"]
    figures.add_series("Mugs", (40, 52.5))
    slide.shapes.add_chart(XL_CHART_TYPE.COLUMN_CLUSTERED, 0, 10**6, 10**6, 10**6, figures)
    slide.notes_slide.notes_text_frame.text = "Pause here"
    deck.save(desk.work / "talk.pptx")
    assert lines(desk.call("read_file", path="talk.pptx")) == [
        *(
            "## Slide 1",
            "Kiln: 10^{3}",
            "Chart: ",
            "|  | May | June |",
            "| Mugs | 40 | 52.5 |",
            "Notes:",
            "Pause here",
        )
    ]

    with zipfile.ZipFile(desk.work / "book.epub", "w") as book:
        book.writestr("META-INF/container.xml", '<container><rootfile full-path="text/all.opf"/></container>')
        items = '<item id="a" href="a%20z.xhtml"/><item id="b" href="b.xhtml"/><item id="c" href="c.xhtml"/>'
        order = '<itemref idref="b"/><itemref idref="a"/><itemref idref="c"/>'
        book.writestr("text/all.opf", f"<package><title>Glazes</title>{items}{order}</package>")
        book.writestr(
            "text/a z.xhtml", "<?xml version='1.0'?><html><body><p>SiO<sub>2</sub></p></body></html>"
        )
        book.writestr("text/b.xhtml", "<html><head><title>x</title></head><body><h1>Früh</h1></body></html>")
    missing = "[The chapter text/c.xhtml is missing from the file.]"
    assert lines(desk.call("read_file", path="book.epub")) == ["Title: Glazes", "# Früh", "SiO_{2}", missing]

    mail = EmailMessage()
    mail["From"], mail["Subject"] = "shop@example.org", "Заказ"
    mail.set_content("Готов к пятнице", charset="koi8-r", cte="base64")
    mail.add_attachment(b"%PDF-", "application", "pdf", filename="bill.pdf")
    desk.put("order.eml", bytes(mail))
    assert lines(desk.call("read_file", path="order.eml")) == [
        *("From: shop@example.org", "Subject: Заказ", "", "Готов к пятнице", "[Attached, not read: bill.pdf]")
    ]
