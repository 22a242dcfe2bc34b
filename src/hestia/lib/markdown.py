"""Headings, links and tags in a note, as Obsidian reads them."""

import re
import unicodedata
from collections.abc import Iterator
from urllib.parse import unquote

from msgspec import Struct

from hestia.lib.properties import Properties

_LEAD = re.compile(r"((?:[ \t]*>[ ]?)*)([ \t]*)((?:(?:[-*+]|\d{1,9}[.)])(?:[ \t]+|$))*)")
_FENCE = re.compile(r"(`{3,})[^`]*$|(~{3,})|(\$\$)(?!.*\$\$)")
_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(.*)")
_WIKI = r"\[\[(?!\[)(?P<wiki>(?:(?!\[\[|\]\]).){1,1000}+)\]\]"
_ADDRESS = (
    r"\]\([ \t]*+(?:<(?P<angled>[^<>\n]{1,1000}+)>|(?P<bare>(?:\\.|[^\s()\\]|\([^\s()]{0,200}+\)){1,2000}+))"
    r"""(?:[ \t]++(?:"[^"\n]{0,500}+"|'[^'\n]{0,500}+'))?[ \t]*+\)"""
)
_WHOLE_LINK = re.compile(rf"{_WIKI}|\[[^\]]*{_ADDRESS}")
_INLINE = re.compile(
    r"(?=[\\`$<\[\]#])(?:\\[!-/:-@\[-`{-~]"
    r"|(?P<ticks>`++)(?:(?:[^`]++|`++){1,200}?(?P=ticks)(?!`))?"
    r"|\$\$[^$]++\$\$|\$(?![\s$])(?:\\.|[^$\\\n]){1,1000}+(?<!\s)\$(?!\d)"
    r"|<!--(?:(?!-->|<!--)[\s\S])*+-->|</?[a-zA-Z][a-zA-Z0-9-]*+(?:\s[^<>]*+)?>"
    rf"|{_WIKI}|(?P<open>\[)|{_ADDRESS}|(?P<close>\])"
    r"|(?<![^\s*_~=>])#(?P<tag>[^\s!-,.:-@\[-^`{-~\u2000-\u200c\u200e-\u206f\u2e00-\u2e7f\u3001\u3002\uff0c]++))"
)
_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:|//")


class Heading(Struct, frozen=True):
    line: int
    level: int
    text: str


def fold(name: str) -> str:
    """One spelling for names that differ only in letter case, or in how accents and spaces are encoded."""
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFC", name).lower().replace("\xa0", " ").replace("\u202f", " ")


def prose(body: str) -> list[str]:
    """The lines of a note's body, with those of code, math and HTML comment blocks made empty."""
    lines = body.split("\n")
    closer, depth, margin, in_list, after_gap = "", 0, 0, False, True
    for place, line in enumerate(lines):
        lead = _LEAD.match(line)
        assert lead
        quotes, indent, rest = lead[1].count(">"), len(lead[2].expandtabs(4)), line[lead.end() :].rstrip()
        # A block also ends with the quote or the list item that holds it.
        if closer and quotes >= depth and not (margin and rest and not indent and not quotes):
            fence = quotes == depth and not lead[3] and indent < margin + 4 and not rest.strip(closer[0])
            if closer in rest and (fence or closer in ("$$", "-->")):
                lines[place] = rest.partition(closer)[2] if closer == "-->" else ""
                closer, after_gap = "", True
            else:
                lines[place] = ""
            continue
        closer = ""
        if not rest and not lead[3]:
            lines[place], after_gap = "", True
        elif indent >= 4 and after_gap and not in_list:
            lines[place] = ""
        else:
            fence_mark = _FENCE.match(rest)
            heading = rest.startswith("#") and bool(_HEADING.match(rest))
            ends_list = not indent and (after_gap or heading or bool(fence_mark))
            in_list = bool(lead[3]) or rest.startswith("[^") or (in_list and not ends_list)
            after_gap = heading
            if fence_mark or (rest.startswith("<!--") and "-->" not in rest):
                closer = "".join(fence_mark.groups("")) if fence_mark else "-->"
                lines[place], depth, margin = "", quotes, indent + len(lead[3]) if in_list else 0
    return lines


def headings(body: str) -> list[Heading]:
    found = ((place, _HEADING.match(line)) for place, line in enumerate(prose(body)) if "#" in line[:4])
    return [Heading(place, len(m[1]), re.sub(r"\s#+$", "", m[2].strip()).strip()) for place, m in found if m]


def links_and_tags(note: str, properties: Properties) -> tuple[list[str], list[str]]:
    """Each once, in order. A link is the path as written, without its heading, block or display text."""
    values = (value for values in properties.values.values() for value in values if value.startswith("["))
    links = [_target(match) for match in map(_WHOLE_LINK.fullmatch, values) if match]
    tags = properties.tags
    for block in _blocks(prose(note[properties.end :])):
        opened = 0
        for match in _INLINE.finditer(block):
            match match.lastgroup:
                case "open":
                    opened += 1
                case "wiki":
                    links.append(_target(match))
                case "angled" | "bare" | "close" if opened:
                    opened -= 1
                    links.append(_target(match))
                case "tag" if not match["tag"].isdigit():
                    tags.append(match["tag"])
    return list(dict.fromkeys(filter(None, links))), list(dict.fromkeys(tags))


def _blocks(lines: list[str]) -> Iterator[str]:
    """Paragraphs, list items, headings and table rows: a stray backtick reaches no further than its own."""
    ends = r"\n(?:\n+|(?=[ \t>]*+(?:[-*+] |\d+[.)] |\||#+ )))"
    for block in re.split(ends, "\n".join(lines)):
        if "[" in block or "#" in block:
            yield from block.split("\n", 1) if _HEADING.match(block) else (block,)


def _target(match: re.Match[str]) -> str:
    if match["wiki"]:
        # In a table the bar is written with a backslash before it.
        return match["wiki"].partition("|")[0].removesuffix("\\").partition("#")[0].strip()
    address = re.sub(r"\\([!-/:-@\[-`{-~])", r"\1", match["angled"] or match["bare"] or "")
    return "" if _SCHEME.match(address) else unquote(address.partition("#")[0]).strip()
