"""The words that carry a short text's meaning, for comparing claims and notes with no model."""

import re
import unicodedata
from functools import lru_cache

NEGATIONS = frozenset(("not", "no", "never", "without", "except", "unless"))
KIN = {
    "father": "dad daddy papa",
    "mother": "mum mom mummy mommy mama",
    "grandfather": "grandpa granddad grandad",
    "grandmother": "grandma granny",
    "brother": "",
    "sister": "",
    "son": "",
    "daughter": "",
    "wife": "",
    "husband": "hubby",
    "partner": "",
    "uncle": "",
    "aunt": "auntie",
    "cousin": "",
    "niece": "",
    "nephew": "",
    "boss": "",
    "girlfriend": "",
    "boyfriend": "",
}

_SAME = {informal: formal for formal, others in KIN.items() for informal in others.split()}
_GLUE = frozenset(
    """
    a about also am an and any are as at be been but by can could d did do does for from had has have he her
    here him his how i if in into is it its just ll m me mine my now of on or our owner please re s she
    should so than that the their them then there these they this to us user ve very was we were what when
    where which who whom whose why will with would you your
    """.split()  # noqa: SIM905
)
# Glue that says who does what to whom.
_ROLES = frozenset(
    ("from", "to", "by", "than", "me", "he", "him", "his", "she", "her", "they", "them", "their")
)
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_PUNCTUATION = r"\s\x00-/:-@\[-`{-¿\u2000-\u206f\u3000-\u303f\uff00-\uff20"


def fold(text: str) -> str:
    """The text without the differences that people do not mean: case, spacing and how accents are typed."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())


def words(text: str) -> frozenset[str]:
    return frozenset(_in_order(text, frozenset()))


def phrase(text: str) -> tuple[str, ...]:
    """The words in their order, which tells "from Paris to Rome" from the way back."""
    return tuple(_in_order(text, _ROLES))


def _in_order(text: str, kept: frozenset[str]) -> list[str]:
    text = re.sub(r"\b(?:birth ?date|date of birth|b-?day)\b", "birthday", fold(text))
    text = re.sub(r"\bcannot\b|\b\w+n't\b", "not", text)
    if not text.isascii():
        text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))
    found = []
    for word in re.findall(f"[{_UNSPACED}]+|[^{_PUNCTUATION}{_UNSPACED}]+", text):
        if not word.isascii() and re.match(f"[{_UNSPACED}]", word):
            found += [word[place : place + 2] for place in range(max(1, len(word) - 1))]
        elif word not in _GLUE or word in kept:
            found.append(_stem(word))
    return found


@lru_cache(2**14)
def _stem(word: str) -> str:
    word = _SAME.get(word) or _SAME.get(word.removesuffix("s")) or word
    if word in NEGATIONS or word in KIN:
        return word
    if found := re.fullmatch(r"(\d+)(?:st|nd|rd|th)", word):
        return found[1]
    stem = re.sub(r"(?<=.{3})(?:ing|ed|(?<!s)s)$", "", re.sub(r"(?<=..)ies$", "y", word))
    return stem if stem in KIN else re.sub(r"(?<=.{3})e$", "", stem)


def plain(text: str) -> str:
    """What two copies of one sentence share, in any script: all but case, spacing, stops, commas and quotes."""
    text = fold(text)

    def kept(sign: re.Match[str]) -> str:
        at = sign.start()
        in_a_number = text[at - 1 : at].isdigit() and text[at + 1 : at + 2].isdigit()
        return "" if _is_a_stop(sign[0]) and not in_a_number else sign[0]

    return " ".join(re.sub(r"[^\w\s]", kept, text).split())


@lru_cache(1024)
def _is_a_stop(character: str) -> bool:
    kinds = ("FULL STOP", "COMMA", "EXCLAMATION", "DANDA", "QUOTATION", "CORNER BRACKET")
    return unicodedata.category(character)[0] == "P" and any(
        kind in unicodedata.name(character, "") for kind in kinds
    )
