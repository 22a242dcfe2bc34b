"""Whom a message in a room calls on, by a profile's name or its display name."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from unicodedata import category, east_asian_width

from hestia.app.actions import App
from hestia.lib.errors import HestiaError
from hestia.lib.words import fold

ALL = "all"
_CODE = r"(?s)```.*?```|`[^`\n]*`"


def names_of(app: App, members: Sequence[str]) -> dict[str, str]:
    """The members by every folded name that they have. A profile's own name wins over another's display name."""
    shown = {"hestia": "default"} if "default" in members else {}
    for member in members:
        with suppress(HestiaError):
            if name := fold(app.profiles.app(member).config.settings.display_name or "").lstrip("@"):
                shown[name] = member
    return shown | {name: name for name in (*members, ALL, "owner")}


def mentions(text: str, names: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """Those who are named, in order, and the names that nobody has."""
    prose, known, unknown = fold(re.sub(_CODE, "", text)), list[str](), list[str]()
    for at in (found.start() for found in re.finditer("@", prose)):
        before, rest = prose[at - 1 : at], prose[at + 1 : at + 200]
        if before and (before in "@/." or _joins(before)):
            continue
        fitting = [name for name in names if rest.startswith(name) and _ends(name, rest[len(name) :])]
        if fitting:
            known.append(names[max(fitting, key=len)])
        elif stranger := re.match(r"[^\W\d_][\w-]*", rest):
            unknown.append(stranger[0].rstrip("-_"))
    return [name for place, name in enumerate(known) if known[place - 1 : place] != [name]], unknown


def _ends(name: str, rest: str) -> bool:
    following = re.sub(r"^[-_]+", "", rest)[:1]
    return not (following and _joins(following) and _joins(name[-1]))


def _joins(character: str) -> bool:
    """Whether it is part of a word, in a script that parts its words with spaces."""
    unspaced = east_asian_width(character) == "W" or "\u0e00" <= character <= "\u0eff"
    return category(character)[0] in "LNM" and not unspaced
