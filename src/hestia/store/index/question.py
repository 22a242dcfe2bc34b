"""Reads a question as typed: the terms to look for, whom it is about, and what kind of answer it wants."""

import re
from collections.abc import Iterable

from msgspec import Struct

from hestia.core.ports.search import Query
from hestia.store.index import spelling, words

MAX_TERMS = 48
_UNSPACED = re.compile(f"[{words.UNSPACED}]")
_WHEN = re.compile(
    r"\b(?:when|how long|(?:what|which) (?:date|day|month|year)|how many (?:days|weeks|months|years))\b"
)
_WHO = re.compile(r"\b(?:who|where|which|names?|called)\b")
_TALK = re.compile(r"\b(?:discuss|talk|chat|conversation|spoke|said|say|mention|told|tell you|ask)")
_OWNER = re.compile(r"\b(?:i|my|me|mine)\b")
_ASSISTANT = re.compile(
    r"\b(?:did you|you (?:said|told|gave|wrote|found|made|\w+ed)|your (?:answer|advice|suggestion|recommend))"
)


class Term(Struct, frozen=True):
    typed: str
    forms: tuple[str, ...]
    """Words and phrases that count as it, the typed one first."""
    name: bool = False
    """Whether it is a speaker's name."""
    subject: bool = True
    """False for a speaker's name and for a time, which are no part of the question's meaning."""


class Question(Struct, frozen=True):
    terms: list[Term]
    speakers: frozenset[str]
    role: str
    """Whose words it asks for, if it says."""
    wants: int
    """The traits that an answer would have."""
    about_talk: bool
    gist: str
    """What its vector is made from: its words as typed, without the time and the speakers."""


def read(query: Query, speakers: Iterable[str]) -> Question:
    whole, gist = query.text.lower(), query.text
    for period in query.periods:
        gist = re.sub(re.escape(period.phrase), "", gist, flags=re.I)
    typed = words.tokens(gist.lower())
    if query.periods and words.only_asks(typed):
        typed = []
    said = {word for word, _ in typed} - words.COMMON
    names = {speaker: said & {word for word, _ in words.tokens(speaker)[:1]} for speaker in speakers}
    named = set().union(*names.values())
    terms = _terms(typed, named)
    telling = [term for term in terms if term.typed not in words.COMMON]
    terms = (telling if telling or query.periods else terms)[:MAX_TERMS]
    # A message may name the very time that the question does: "the lease ends in May 2028".
    terms += [Term(period.phrase, (period.phrase,), subject=False) for period in query.periods]
    role = "assistant" if _ASSISTANT.search(whole) else "user" if _OWNER.search(whole) else ""
    about = frozenset(speaker for speaker, found in names.items() if found)
    for name in named:  # The speaker is a signal of its own, and a name would outweigh the subject.
        gist = re.sub(rf"\b{re.escape(name)}\b", "X", gist, flags=re.I)
    wants = (words.DATED if _WHEN.search(whole) else 0) | (words.NAMES if _WHO.search(whole) else 0)
    return Question(terms, about, role, wants, bool(_TALK.search(whole)), gist)


def _terms(typed: list[tuple[str, str]], names: set[str]) -> list[Term]:
    found: dict[str, Term] = {}
    unspaced = [bool(_UNSPACED.match(word)) for word, _ in typed] + [False]
    for at, (word, stem) in enumerate(typed):
        if unspaced[at]:
            if unspaced[at + 1]:
                word = f"{word} {typed[at + 1][0]}"
            if unspaced[at + 1] or not unspaced[at - 1]:
                found[word] = Term(word, (word,))
            continue
        others = () if word in words.COMMON else words.synonyms().get(stem, ())
        others += spelling.other_forms(word)
        for width in (2, 3):
            others += words.synonyms().get(" ".join(stem for _, stem in typed[at : at + width]), ())
        if stem not in found or found[stem].typed in words.COMMON:
            found[stem] = Term(word, tuple(dict.fromkeys((word, *others))), word in names, word not in names)
    return list(found.values())
