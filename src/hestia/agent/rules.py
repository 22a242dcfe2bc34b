"""The owner's own words stay word for word when a conversation is summarised, and with them any standing rule.

Once they no longer fit, those that the summariser chose as rules are the last to go.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from hestia.agent.own_words import own_words, without_quotations
from hestia.agent.size import size
from hestia.core.messages import PASTED, UserMessage

Sentences = dict[str, bool]
"""In the order in which they were last said, and whether each was chosen as a rule."""

_QUOTATION = (
    r"`[^`\n]+`|(?<!\w)\"[^\"]{1,4000}\"|“[^“”]{1,4000}”|«[^«»]{1,4000}»|(?<!\w)['‘][^\n]{1,400}?['’](?!\w)"
)


def revised(kept: Mapping[str, bool], messages: Iterable[UserMessage], quoted: Sequence[str]) -> Sentences:
    """Adds these messages of the owner's. What a summariser has `quoted` counts only where the owner wrote it.

    It reads outside text too, so it can end no rule. The words that withdraw one are kept beside it.
    """
    found = dict(kept)
    for sentence, typed in (one for message in messages for one in _sentences(message)):
        if typed or _is_among(sentence, quoted):
            found[sentence] = found.pop(sentence, False)
    return {sentence: chosen or _is_among(sentence, quoted) for sentence, chosen in found.items()}


def _sentences(message: UserMessage) -> Iterator[tuple[str, bool]]:
    """Each that may be the owner's, and whether it surely was typed. A quotation is never taken out of its sentence."""
    own = own_words(message)
    text = (
        (own.text if own.certain else without_quotations(message.text))[:20_000].replace(PASTED, "\n").strip()
    )
    bare = re.sub(_QUOTATION, lambda quoted: "\0" * len(quoted[0]), text)
    for found in re.finditer(r"\S[^\n]*?(?:[.!?](?=\s)|[。！？]|(?=\n)|\Z)", bare):
        if found[0].strip("\0 "):
            yield text[found.start() : found.end()].strip(), own.certain or found.start() < len(own.text)


def fitting(sentences: Mapping[str, bool], room: int) -> Sentences:
    """As many as there is room for. Among equals, the first and the latest stay longest."""
    kept: set[str] = set()
    for chosen in (True, False):
        equals = [sentence for sentence in sentences if sentences[sentence] == chosen]
        for sentence in (one for pair in zip(equals, reversed(equals), strict=True) for one in pair):
            if sentence not in kept and size(sentence) + 3 <= room:
                kept.add(sentence)
                room -= size(sentence) + 3
    return {sentence: chosen for sentence, chosen in sentences.items() if sentence in kept}


def _is_among(sentence: str, quoted: Sequence[str]) -> bool:
    return any(
        min(len(quote), len(sentence)) > 3 and (quote in sentence or sentence in quote) for quote in quoted
    )
