"""Excel's workbooks, new and old, as rows with the values that the sheet shows."""

import io
import warnings
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from typing import Any, BinaryIO

from hestia.tools.documents.markup import table_row


def excel(file: BinaryIO) -> Iterator[str | None]:
    from openpyxl import load_workbook

    warnings.simplefilter("ignore")
    written, computed = (load_workbook(file, read_only=True, data_only=last) for last in (False, True))
    yield "Sheets: " + ", ".join(sheet.title for sheet in written.worksheets)
    for sheet, results in zip(written.worksheets, computed.worksheets, strict=True):
        yield f"## {sheet.title}" + (" (hidden)" if sheet.sheet_state != "visible" else "")
        # Many programs state a sheet's size wrongly.
        sheet.reset_dimensions()
        results.reset_dimensions()
        values = enumerate(results.iter_rows(values_only=True), 1)
        for number, row in enumerate(sheet.iter_rows(), 1):
            shown = [cell.value for cell in row]
            if any(cell.data_type == "f" for cell in row):
                # A file that no spreadsheet has opened holds formulas without results.
                last = next(found for at, found in values if at == number)
                shown = [own if new is None else new for own, new in zip(shown, last, strict=True)]
            cells = [_value(value, cell.number_format) for value, cell in zip(shown, row, strict=True)]
            yield _numbered(number, cells)


def old_excel(file: BinaryIO) -> Iterator[str | None]:
    import xlrd

    book = xlrd.open_workbook(
        file_contents=file.read(), formatting_info=True, ragged_rows=True, logfile=io.StringIO()
    )

    def shown(cell: Any) -> str:
        if cell.ctype == xlrd.XL_CELL_DATE:
            moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return _value(moment.time() if cell.value < 1 else moment, None)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return str(xlrd.error_text_from_code[cell.value])
        value = bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value
        form = book.format_map.get(book.xf_list[cell.xf_index].format_key)
        return _value(
            int(value) if isinstance(value, float) and value.is_integer() else value, form and form.format_str
        )

    yield "Sheets: " + ", ".join(book.sheet_names())
    for sheet in book.sheets():
        yield f"## {sheet.name}" + (" (hidden)" if sheet.visibility else "")
        for number, row in enumerate(sheet.get_rows(), 1):
            yield _numbered(number, list(map(shown, row)))


def _numbered(number: int, cells: list[str]) -> str | None:
    while cells and not cells[-1]:
        cells.pop()
    return f"row {number} {table_row(_without_gaps(cells))}" if cells else None


def _without_gaps(cells: list[str]) -> Iterator[str]:
    for text, run in groupby(cells):
        count = len(list(run))
        yield from [f"[{count} empty cells]"] if not text and count > 50 else [text] * count


def _value(value: Any, form: str | None) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() if value >= 0 and form and not form.strip("0"):
            return str(value).zfill(len(form))  # A postal code or an account number.
        case float() | int():
            return f"{value * 100:.15g}%" if (form or "").endswith("%") else f"{value:.15g}"
        case datetime():
            return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    return str(getattr(value, "text", value))
