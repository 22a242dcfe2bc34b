"""Joins two edits of one text, line by line."""

from collections.abc import Iterator
from difflib import SequenceMatcher

from msgspec import Struct

from hestia.lib.errors import EditConflict
from hestia.lib.text import split_lines


class _Edit(Struct, frozen=True, order=True):
    start: int
    end: int
    """The lines of the base that it replaces."""
    is_mine: bool
    lines: list[str]


def merged(base: str, mine: str, theirs: str) -> str:
    """`mine` and `theirs` both began as `base`. Raises EditConflict if they changed the same lines differently."""
    if theirs in (base, mine) or mine == base:
        return theirs if mine == base else mine
    old = _lines(base)
    edits = sorted([*_edits(old, _lines(mine), True), *_edits(old, _lines(theirs), False)])
    with_mine, with_both, done, clash = list[str](), list[str](), 0, False
    for group in _overlapping(edits):
        start, end = group[0].start, max(edit.end for edit in group)
        own, other = ([edit for edit in group if edit.is_mine == side] for side in (True, False))
        chosen, rival = _applied(old, start, end, own or other), _applied(old, start, end, other or own)
        clash = clash or chosen != rival
        with_mine += old[done:start] + chosen
        with_both += old[done:start] + (chosen if chosen == rival else rival + chosen)
        done = end
    last = theirs if mine.endswith("\n") == base.endswith("\n") else mine
    text, both = ("".join(lines + old[done:]) for lines in (with_mine, with_both))
    if last and not last.endswith("\n"):
        text, both = text.removesuffix("\n"), both.removesuffix("\n")
    if clash:
        raise EditConflict(theirs=theirs, mine=text, both=both)
    return text


def _lines(text: str) -> list[str]:
    """The last gets an end too, or adding a line after it would count as changing it."""
    return split_lines(text if text.endswith("\n") or not text else f"{text}\n")


def _edits(old: list[str], new: list[str], is_mine: bool) -> Iterator[_Edit]:
    for kind, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            yield _Edit(start, end, is_mine, new[first:last])


def _overlapping(edits: list[_Edit]) -> Iterator[list[_Edit]]:
    """Edits that only touch are apart, unless both add lines at one place."""
    group, end = list[_Edit](), 0
    for edit in edits:
        if group and edit.start >= end and not group[-1].start == edit.start == edit.end:
            yield group
            group = []
        group.append(edit)
        end = max(end, edit.end)
    if group:
        yield group


def _applied(old: list[str], start: int, end: int, edits: list[_Edit]) -> list[str]:
    lines = []
    for edit in edits:
        lines += old[start : edit.start] + edit.lines
        start = edit.end
    return lines + old[start:end]
