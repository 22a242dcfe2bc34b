"""Turns Markdown, as it streams, into sentences that are fit to be said."""

import re
import unicodedata
from functools import cache

from markdown_it import MarkdownIt

LONGEST = 300
"""A sentence that runs on past this is cut at the next space, and at twice this anywhere."""
TABLE_ROWS = 9
"""So many rows of a table are said, with its heading."""
_BLOCK = re.compile(r"(?:\s*(?:>|(?:#{1,6}|[-*+•]|\d{1,3}[.)]|\[[ xX]\])(?=\s|$)))*\s*")
_FENCE = re.compile(r"(`{3,}|~{3,})([^`]*)$")
_END = re.compile(r"[.!?…؟।][\"'”’)*_]*$")
_NO_END = re.compile(r"(?i)(?:^|[\s(.])(?:[^\W\d]|mrs?|ms|dr|prof|st|vs|approx|ca|no|\d\d?)\.$")


class Sentences:
    """It decides character by character, so the sentences are the same however the text was cut up."""

    def __init__(self) -> None:
        self._held = self._fence = ""
        self._begins_line = self._after_blank = True
        self._in_list = self._silent = False
        self._rows = 0

    def feed(self, text: str) -> list[str]:
        return [sentence for character in text if (sentence := self._take(character))]

    def end(self) -> list[str]:
        return self.feed("\n")

    def _take(self, character: str) -> str:
        if character == "\n":
            return self._end_line()
        self._held += character
        size, space = len(self._held), character.isspace()
        if size > 2 * LONGEST or (space and size > LONGEST):
            return self._release()
        if not (space or character in "。！？") or self._is_code():
            return ""
        text = self._body().rstrip()
        ended = not space or (_END.search(text[-12:]) and not _NO_END.search(text[-12:]))
        enclosed = text.count("`") % 2 or text.count("[") > text.count("]")
        return self._release() if ended and not enclosed else ""

    def _body(self) -> str:
        return _BLOCK.sub("", self._held, count=1) if self._begins_line else self._held

    def _is_code(self) -> bool:
        """Whether this line is code, a table's row or a link's definition."""
        if self._fence or not self._begins_line:
            return bool(self._fence) or self._silent
        indented = self._after_blank and not self._in_list and self._held.startswith(("    ", "\t"))
        return indented or bool(re.match(r"```|~~~|\||\[[^]]+\]: ", self._body()))

    def _release(self) -> str:
        self._silent, text = self._is_code(), self._body()
        if self._begins_line and text.strip() and not self._held[0].isspace():
            self._in_list = bool(re.match(r"([-*+]|\d+[.)])\s", self._held))
        self._held, self._begins_line = "", False
        return "" if self._silent else _spoken(text)

    def _end_line(self) -> str:
        blank = self._begins_line and not self._held.strip()
        marks = self._begins_line and _FENCE.match(self._body())
        row = self._body() if self._begins_line and not self._fence and self._body().startswith("|") else ""
        sentence = self._release() or self._said_row(row)
        if marks and not self._fence:
            self._fence = marks[1]
        elif marks and marks[1].startswith(self._fence) and not marks[2].strip():
            self._fence = ""
        self._begins_line, self._after_blank = True, blank or (self._silent and self._after_blank)
        return sentence

    def _said_row(self, row: str) -> str:
        if not row:
            self._rows = 0
        if not (cells := [said for cell in re.split(r"(?<!\\)\|", row) if (said := _spoken(cell))]):
            return ""
        self._rows += 1
        if self._rows > TABLE_ROWS:
            return "The rest of the table is in writing." if self._rows == TABLE_ROWS + 1 else ""
        return ", ".join(cells)[: 2 * LONGEST].rstrip(".") + "."


def sentences_of(text: str) -> list[str]:
    return Sentences().feed(f"{text}\n")


@cache
def _markdown() -> MarkdownIt:
    return MarkdownIt().enable("strikethrough")


def _spoken(markdown: str) -> str:
    """Code within a sentence is said only if it is plain words or a sum, and an address only by its host."""
    for written, sign in _SIGNS:
        markdown = re.sub(written, sign, markdown)
    tokens = _markdown().parseInline(re.sub(r"\[secret:[^]]*\]", "a secret", markdown))[0].children or ()
    text = "".join(
        token.content
        for token in tokens
        if token.type == "text"
        or (token.type == "code_inline" and re.fullmatch(_SAYABLE_CODE, token.content))
    )
    text = re.sub(r"https?://(?:[^\s/@]*@)?(?:www\.)?([\w.-]*\w)(?:\S*[^\s.,;!?)])?", r"\1", text)
    text = re.sub(r"[*`~\[\]\ufe0f]|(?<!\S)#+", "", re.sub(r"[_|\s]", " ", text))
    text = " ".join(
        "".join(c for c in text if c in "°℃℉№^\u200c" or unicodedata.category(c) not in _MUTE).split()
    )
    return text if any(map(str.isalnum, text)) else ""


_SIGNS = (
    (r"(?<=[\d)])( ?)\*\*\1(?=[\d(])", "^"),
    (r"(?<=[\d)])( ?)\*\1(?=[\d(-])", " × "),
    (r"(?<=\d) ?[~～] ?(?=\d)", "–"),
    (r"(?<!~)~(?=[$€£]?\d[^~]*$)", "≈"),
)
"""Between numbers, Markdown's marks are signs."""
_SAYABLE_CODE = r"[\w .:]{1,30}|(?=.*\d)[\w .,:%$€£()<=>+×^/–≈−-]{1,30}"
_MUTE = ("So", "Sk", "Cc", "Cf", "Cs", "Co")
"""Emoji, and what cannot be seen."""
