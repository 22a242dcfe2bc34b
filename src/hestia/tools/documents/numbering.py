"""The numbers of Word's clauses and lists, which a file does not hold: they are counted as it is shown."""

import re
from typing import Any

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_ROMAN = tuple(
    zip(
        (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1),
        ["m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"],
        strict=True,
    )
)
_LARGEST_SPELLED = 4000


def _value(element: Any, path: str) -> str | None:
    found = None if element is None else element.find("/".join(f"{_W}{name}" for name in path.split("/")))
    return None if found is None else found.get(f"{_W}val")


def _spelled(number: int, form: str) -> str:
    if form == "decimalZero":
        return f"{number:02}"
    if not (form.endswith(("Letter", "Roman")) and 0 < number < _LARGEST_SPELLED):
        return str(number)
    text = chr(ord("a") + (number - 1) % 26) * ((number - 1) // 26 + 1)
    if form.endswith("Roman"):
        text = ""
        for value, letters in _ROMAN:
            times, number = divmod(number, value)
            text += letters * times
    return text.upper() if form.startswith("upper") else text


class Numbering:
    def __init__(self, document: Any) -> None:
        links = [link for link in document.part.rels.values() if link.reltype.endswith("/numbering")]
        defined = list(links[0].target_part.element) if links else []
        self._lists = {one.get(f"{_W}numId"): one for one in defined if one.tag == f"{_W}num"}
        self._forms = {one.get(f"{_W}abstractNumId"): one for one in defined if one.tag == f"{_W}abstractNum"}
        self._styles = {one.get(f"{_W}styleId"): one for one in document.styles.element}
        self._counts: dict[str | None, dict[int, int]] = {}
        self._begun: set[tuple[str, int]] = set()

    def take(self, paragraph: Any) -> str:
        """The paragraph's number or bullet, in the document's order. It is then in no list any more."""
        style, id, given = _value(paragraph, "pPr/pStyle"), None, None
        for source in (paragraph, *self._based_on(style)):
            id, given = id or _value(source, "pPr/numPr/numId"), given or _value(source, "pPr/numPr/ilvl")
        if id is None or id not in self._lists:
            return ""
        paragraph.get_or_add_pPr().get_or_add_numPr().get_or_add_numId().val = 0
        paragraph.pPr.numPr.get_or_add_ilvl().val = 0
        form, levels = self._levels(id)
        depth = int(
            given or next((n for n, one in levels.items() if style and _value(one, "pStyle") == style), 0)
        )
        if (level := levels.get(depth)) is None:
            return ""
        counts = self._counts.setdefault(form, {})
        anew = next((one for one in self._overrides(id) if one.get(f"{_W}ilvl") == str(depth)), None)
        if (start := _value(anew, "startOverride")) and (id, depth) not in self._begun:
            counts[depth] = int(start)
        else:
            counts[depth] = counts[depth] + 1 if depth in counts else int(_value(level, "start") or 0)
        self._begun.add((id, depth))
        for deeper in [one for one in counts if one > depth and _value(levels.get(one), "lvlRestart") != "0"]:
            del counts[deeper]
        if _value(level, "numFmt") == "bullet":
            return "-"

        def number(found: re.Match[str]) -> str:
            its = levels.get(at := int(found[1]) - 1)
            spelling = "decimal" if level.find(f"{_W}isLgl") is not None else _value(its, "numFmt") or ""
            return (
                ""
                if spelling == "none"
                else _spelled(counts.setdefault(at, int(_value(its, "start") or 1)), spelling)
            )

        return re.sub(r"%([1-9])", number, _value(level, "lvlText") or "")

    def _based_on(self, style: str | None) -> list[Any]:
        chain: list[Any] = []
        while (found := self._styles.get(style or "")) is not None and found not in chain:
            chain.append(found)
            style = _value(found, "basedOn")
        return chain

    def _overrides(self, id: str) -> list[Any]:
        return list(self._lists[id].findall(f"{_W}lvlOverride"))

    def _levels(self, id: str) -> tuple[str | None, dict[int, Any]]:
        """Lists of one form count on from each other."""
        form = _value(self._lists[id], "abstractNumId")
        linked = self._styles.get(_value(self._forms.get(form), "numStyleLink") or "")
        form = _value(self._lists.get(_value(linked, "pPr/numPr/numId")), "abstractNumId") or form
        holders = [self._forms[form], *self._overrides(id)] if form in self._forms else []
        return form, {
            int(one.get(f"{_W}ilvl")): one for holder in holders for one in holder.findall(f"{_W}lvl")
        }
