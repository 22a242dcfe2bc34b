"""Office's formulas on one line, as they would be typed."""

from typing import Any

from hestia.tools.documents.markup import raised

MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"


def formula(element: Any) -> str:
    tag = str(element.tag).rpartition("}")[2]

    def part(name: str) -> str:
        return "".join(map(formula, element.findall(f"{MATH}{name}")))

    def sign(name: str, usual: str) -> str:
        found = element.find(f"{MATH}{tag}Pr/{MATH}{name}")
        return usual if found is None else str(found.get(f"{MATH}val", usual))

    limits = raised(part("sub"), "_") + raised(part("sup"), "^")
    match tag:
        case "t":
            return element.text or ""
        case "del":
            return ""
        case "f":
            return f"({_grouped(part('num'))}{' over ' if sign('type', '') == 'noBar' else '/'}{_grouped(part('den'))})"
        case "sSup" | "sSub" | "sSubSup":
            return part("e") + limits
        case "sPre":
            return limits + part("e")
        case "rad":
            return f"{raised(part('deg'), '^')}√({part('e')})"
        case "d":
            inner = sign("sepChr", "|").join(map(formula, element.findall(f"{MATH}e")))
            return sign("begChr", "(") + inner + sign("endChr", ")")
        case "nary":
            return f"{sign('chr', '∫')}{limits} {part('e')}"
        case "func":
            return f"{part('fName')} {_grouped(part('e'))}"
        case "limLow" | "limUpp":
            return part("e") + raised(part("lim"), "_" if tag == "limLow" else "^")
        case "acc" | "bar":
            return _grouped(part("e")) + sign("chr", "\u0302" if tag == "acc" else "\u0305")
        case "mr":
            return ", ".join(map(formula, element.findall(f"{MATH}e")))
        case "m" | "eqArr":
            return "; ".join(formula(row) for row in element if not row.tag.endswith("Pr"))
    return "".join(map(formula, element))


def _grouped(text: str) -> str:
    return text if text.replace(".", "").isdecimal() or len(text) == 1 else f"({text})"
