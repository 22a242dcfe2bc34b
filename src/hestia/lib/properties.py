"""A note's properties: the YAML between two lines of dashes at its top."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct

from hestia.lib.yaml_text import untab, yaml_reader

MAX_CHARS = 50_000
_BLOCK = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_ITEMS = r"\[( *\w[\w /.-]*(?:, *\w[\w /.-]*)*)?\]"
_VALUE = rf"""(?:"([^"\\\t]*)"|'([^'\t]*)'|(\w(?:[^:#\t]|:(?=\w))*)|{_ITEMS})"""
_SIMPLE = re.compile(rf"(?:(\w[\w -]*(?<! )):|( *)-)(?: +{_VALUE}?)? *")
_NOTHING = ("", "~", "null")


class Properties(Struct, frozen=True):
    values: dict[str, list[str]] = {}
    """Every value as the text that was typed, by its key in lower case."""
    end: int = 0
    """Where the note's body begins."""
    problem: str = ""
    """Why the properties could not be read."""

    @property
    def aliases(self) -> list[str]:
        return self.values.get("aliases", []) + self.values.get("alias", [])

    @property
    def tags(self) -> list[str]:
        written = self.values.get("tags", []) + self.values.get("tag", [])
        return [tag for value in written for tag in re.findall(r"[^\s,#]+", value) if not tag.isdigit()]


def read_properties(note: str) -> Properties:
    if not (block := _BLOCK.match(note)):
        return Properties()
    if len(block[1]) > MAX_CHARS:
        return Properties({}, block.end(), f"they pass {MAX_CHARS:,} characters")
    if (values := simple_values(block[1])) is not None:
        return Properties(values, block.end())
    from ruamel.yaml.error import YAMLError

    try:
        return Properties(yaml_values(block[1]), block.end())
    except (YAMLError, RecursionError) as error:
        mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
        return Properties({}, block.end(), f"{f'line {mark.line + 2}' if mark else 'it'} is not valid YAML")
    except ValueError as error:
        return Properties({}, block.end(), str(error))


def simple_values(text: str) -> dict[str, list[str]] | None:
    """Reads what Obsidian writes, and `[a, b]`, far faster than a YAML parser. None for any other form."""
    values: dict[str, list[str]] = {}
    current, listing, indent = list[str](), False, None
    for line in filter(None, text.split("\n")):
        if not line.isprintable() or not (match := _SIMPLE.fullmatch(line)):
            return None
        key, dash, double, single, plain, items = match.groups()
        if key:
            current = values[key.lower()] = []
            listing, indent = line.rstrip() == f"{key}:", None
        elif listing and indent in (None, dash):
            indent = dash
        else:
            return None
        written = items.split(",") if items else [double or single or plain or ""]
        current += [value for value in map(str.strip, written) if value not in _NOTHING]
    return values


def yaml_values(text: str) -> dict[str, list[str]]:
    # Nodes keep `007` and `no` as typed, and accept a template's `{{date}}`.
    top = yaml_reader("base").compose(untab(text))
    if top is None:
        return {}
    if top.id != "mapping":
        raise ValueError("they are not `key: value` lines")
    room = iter(range(10_000))
    return {key.value.lower(): list(_texts(node, room)) for key, node in top.value if key.id == "scalar"}


def _texts(node: Any, room: Iterator[int]) -> Iterator[str]:
    """`room` bounds what YAML's aliases can multiply."""
    if next(room, None) is None:
        raise ValueError("they hold more than 10,000 values")
    if node.id != "scalar":
        for item in node.value:
            yield from _texts(item[1] if node.id == "mapping" else item, room)
    elif (text := node.value.strip()) not in _NOTHING:
        # Escapes can spell a character in two halves, or half of one.
        with suppress(UnicodeError):
            yield text.encode("utf-16", "surrogatepass").decode("utf-16")
