"""Finds some words in every spelling that search takes for them, and says how sure each find is."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Collection
from functools import cache, lru_cache
from urllib.parse import unquote

from hestia.core.ports.erasure import Doubt
from hestia.store.erasing.passages import GONE, Passage, bounds, key_of, passage, without
from hestia.store.index.spelling import other_forms, plain
from hestia.store.index.words import COMMON, UNSPACED, tokens

Span = tuple[int, int, Doubt]
_SUREST_FIRST: tuple[Doubt, ...] = ("", "case", "form", "part")
_LONG = 5
"""From this length on, the words count inside a longer word, and a number in any spacing."""
_LOCAL_DIGITS = 8
"""The end of a telephone number, which is the same with or without the country's code."""
_ESCAPE = (
    r"\\+u[dD][89abAB][0-9a-fA-F]{2}\\+u[0-9a-fA-F]{4}|\\+u[0-9a-fA-F]{4}"
    r"|%[c-fC-F][0-9a-fA-F](?:%[89abAB][0-9a-fA-F])+|%[23][0-9a-fA-F]"
)
_ESCAPE_OF_A_LETTER = (re.compile(rb"\\u[0-9a-fA-F]{4}"), re.compile(rb"%[c-fC-F]\w(?:%[89abAB]\w)+"))
_ESCAPE_OF_A_SIGN = (re.compile(rb"%2[0-9a-fA-F]"),)
_ODD = re.compile(rf"{_ESCAPE}|\\+[ntr]|[^\x00-\x7f][\u0300-\u036f\u3099\u309a]*")
_LETTER = rf"(?![{UNSPACED}])[^\W\d_]|[\u0900-\u0dff]"
_IS_LETTER = re.compile(_LETTER).match
_WORD = re.compile(rf"(?:{_LETTER})+")
_PART = re.compile(rf"(?:{_LETTER})+|\d+|[{UNSPACED}]|[^\w\s.,'\-/()]")
_ASCII = bytes(range(128))
_NOT_DIGITS = bytes(code for code in range(256) if not chr(code).isdecimal())


@cache
def _folded(sign: str) -> str:
    """One character or escape as the index spells it, in its own letter case."""
    if sign[0] == "%":
        sign = unquote(sign)
    elif sign[0] == "\\":
        units = re.findall(r"u(\w{4})", sign)
        sign = bytes.fromhex("".join(units)).decode("utf-16-be", "replace") if units else " "
    sign = plain(sign).replace("’", "'").replace("–", "-").replace("‐", "-")
    apart = unicodedata.normalize("NFD", sign)
    return plain(re.sub("[\u0300-\u036f]", "", apart)) if apart[:1].isascii() else sign


@cache
def _lower(sign: str) -> str:
    return _folded(sign).lower().replace("ς", "σ")


@lru_cache(256)
def _in_one_pass(changes: frozenset[tuple[str, str]]) -> tuple[bytes, bytes] | None:
    """A table that gives small ASCII letters alone, if the second of each sign's two bytes tells it from the others."""
    by_byte = {sign.encode()[-1]: new for sign, new in changes if len(sign.encode()) == 2 and len(new) == 1}
    if len(by_byte) < len(changes):
        return None
    table = bytes(ord(by_byte[code]) if code in by_byte else code for code in range(256)).lower()
    return table, bytes(code for code in range(128, 256) if code not in by_byte)


def _unescaped(data: bytes, escapes: tuple[re.Pattern[bytes], ...]) -> bytes:
    for escape in escapes:
        if escape.search(data):
            data = escape.sub(lambda found: _lower(found[0].decode()).encode(), data).replace(b"\\", b"")
    return data


class _Folded:
    """A text in plain spelling, with the way back to its own positions."""

    def __init__(self, original: str) -> None:
        self._at, self._shift = [0], [0]
        self.text = _ODD.sub(self._replace, original)
        self.lower = self.text.lower().replace("ς", "σ")

    def _replace(self, found: re.Match[str]) -> str:
        new = _folded(found[0])
        if shorter := len(found[0]) - len(new):
            self._shift.append(self._shift[-1] + shorter)
            self._at.append(found.end() - self._shift[-1])
        return new

    def original(self, at: int) -> int:
        return at + self._shift[bisect_right(self._at, at) - 1]


@lru_cache(4096)
def _stem(word: str) -> str:
    return " ".join(stem for _, stem in tokens(word))


class _Word:
    """One word, with the other forms that search finds for it."""

    def __init__(self, word: str) -> None:
        self._word = word
        self._stem, self._forms = _stem(word), {word, *other_forms(word)}
        if len(self._forms) > 1:
            self.root = min(self._forms, key=len)
        elif self._stem == word and not word.endswith(("e", "y")):
            self.root = word
        else:  # An ending may change the stem's last letter.
            self.root = self._stem.removesuffix("e").removesuffix("y")
            while not word.startswith(self.root):
                self.root = self.root[:-1]
        if len(self.root) < 3:
            self.root = word

    def spans(self, lower: str) -> list[tuple[int, int]]:
        found, at = [], lower.find(self.root)
        while at >= 0:
            start, rest = at, _WORD.match(lower, at)
            end = rest.end() if rest else at + len(self.root)
            while start and _IS_LETTER(lower[start - 1]):
                start -= 1
            word = lower[start:end]
            if word in self._forms or _stem(word) == self._stem or self._word in other_forms(word):
                found.append((start, end))
            at = lower.find(self.root, end)
        return found


class Words:
    def __init__(self, text: str) -> None:
        typed = _Folded(text)
        parts = _PART.findall(typed.lower) or [typed.lower]
        self.key = key_of(typed.text)
        self._typed = "".join(_PART.findall(typed.text))
        digits = "".join(part for part in parts if part.isdecimal())
        self._phrase = re.compile(_pattern(parts, any_spacing=len(digits) >= _LONG))
        self._number = digits.lstrip("0")[-_LOCAL_DIGITS:] if digits == "".join(parts) else ""
        self._local = re.compile(_pattern([self._number], True)) if len(self._number) >= 7 else None
        telling = [part for part in parts if part not in COMMON] or parts
        spaced = not re.search(f"[{UNSPACED}]", typed.text) and not digits and all(map(_WORD.match, parts))
        self._words = [_Word(part) for part in telling] if spaced else []
        if len(digits) >= _LONG:
            self._clue, self._by_digits = self._number or digits, True
        else:
            self._clue = max([word.root for word in self._words] or parts, key=len)
            self._by_digits = False
        self._clue_bytes, self._letters = self._clue.encode(), set(self._clue)
        self._request = re.compile(rf"(?i)\bforget {re.escape(self.key)}(?: (?:yes|only|dry|json)\b.*)?$")

    def may_hold(self, data: bytes) -> bool:
        if self._by_digits:
            return self._has_clue(_unescaped(data, _ESCAPE_OF_A_LETTER + _ESCAPE_OF_A_SIGN))
        data = _unescaped(data, _ESCAPE_OF_A_LETTER)
        if data.isascii():
            return self._clue_bytes in data.lower()
        return self._has_clue(data)

    def _has_clue(self, data: bytes) -> bool:
        odd = ((sign, _lower(sign)) for sign in set(data.translate(None, _ASCII).decode(errors="ignore")))
        changes = [
            (sign, new) for sign, new in odd if new != sign and not (new and self._letters.isdisjoint(new))
        ]
        if (
            changes
            and self._clue.isascii()
            and not self._by_digits
            and (table := _in_one_pass(frozenset(changes)))
        ):
            return self._clue_bytes in data.translate(*table)
        for sign, new in changes:
            data = data.replace(sign.encode(), new.encode())
        return self._clue_bytes in (data.translate(None, _NOT_DIGITS) if self._by_digits else data.lower())

    def passages(self, text: str) -> list[Passage]:
        if not (spans := self.spans(text)):
            return []
        found, at = [], 0
        for start, end in bounds(text):
            while at < len(spans) and spans[at][1] <= start:
                at += 1
            if at == len(spans):
                break
            last = at
            while last < len(spans) and spans[last][0] < end:
                last += 1
            if last > at:
                doubt = min((span[2] for span in spans[at:last]), key=_SUREST_FIRST.index)
                found.append(passage(text, start, end, doubt))
        return found

    def spans(self, text: str) -> list[Span]:
        if not self.may_hold(text.encode(errors="replace")):
            return []
        folded, found = _Folded(text), dict[int, Span]()
        for start, end in self._other_forms(text, folded):
            found[start] = (start, end, "form")
        for one in self._local.finditer(folded.lower) if self._local else ():
            if not folded.lower[one.end() : one.end() + 1].isdecimal():
                found[one.start()] = (*one.span(), "form")
        for one in self._phrase.finditer(folded.lower):
            doubt = self._doubt(folded.text, *one.span())
            if doubt is not None and not (doubt == "part" and one.start() in found):
                found[one.start()] = (*one.span(), doubt)
        return [(folded.original(a), folded.original(b), doubt) for a, b, doubt in sorted(found.values())]

    def masked(self, text: str, mark: str = GONE, doubts: Collection[Doubt] = _SUREST_FIRST) -> str:
        return without(text, (span[:2] for span in self.spans(text) if span[2] in doubts), mark)

    def only_asks(self, found: Passage) -> bool:
        """Whether a passage is the words alone, or the command to forget them."""
        key = key_of(_Folded(found.text).text)
        return key == self.key or bool(self._request.search(key))

    def _doubt(self, text: str, start: int, end: int) -> Doubt | None:
        edges = [text[at - 1 : at + 1] for at in (start, end) if 0 < at < len(text)]
        joined = [pair for pair in edges if pair.isdecimal() or all(map(_IS_LETTER, pair))]
        if joined:
            in_camel_case = all(pair[0].islower() and pair[1].isupper() for pair in joined)
            return "part" if in_camel_case or len(self._typed) >= _LONG else None
        found = "".join(_PART.findall(text[start:end]))
        if self._by_digits and re.search(r"\d[.,]\d\d?$", text[start:end]) and self._typed == self.key:
            return "" if len(self._typed) > _LOCAL_DIGITS else "form"  # It may be an amount.
        return "" if found == self._typed else "case"

    def _other_forms(self, text: str, folded: _Folded) -> list[tuple[int, int]]:
        """Of several words, only where one line holds them all."""
        each = [word.spans(folded.lower) for word in self._words]
        if len(each) < 2 or not all(each):
            return each[0] if len(each) == 1 else []
        starts = [start for start, _ in bounds(text)]
        lines = [{bisect_right(starts, folded.original(at)): (at, to) for at, to in one} for one in each]
        shared = set.intersection(*map(set, lines))
        return [one[line] for one in lines for line in shared]


def _pattern(parts: list[str], any_spacing: bool) -> str:
    between_digits = r"[ .,'\-/()]{0,3}" if any_spacing else ""
    pattern = ""
    for before, part in zip(["", *parts], parts, strict=False):
        if before.isdecimal() and part.isdecimal():
            pattern += between_digits or r"[ .,'\-/()]{1,3}"
        elif before:
            pattern += r"[\s.,'\-/()_]{0,8}"
        pattern += between_digits.join(part) if part.isdecimal() else re.escape(part)
    return pattern


def spellings(letter: str) -> list[str]:
    """A Latin letter with each accent and with none."""
    bare = _folded(letter).lower()
    signs = map(chr, (*range(0xC0, 0x250), *range(0x1E00, 0x1F00)))
    return [bare, *(sign for sign in signs if _folded(sign).lower() == bare)]
