"""The numbers under which the owner has seen the day's priorities. No text is kept, to outlast a `forget`."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from datetime import date

from hestia.app.actions import App
from hestia.day.cache import scratch
from hestia.lib.text import replace_file

_FILE = "numbering"
STRUCK = "-"
"""Before the digest of a proposed priority that the owner has rejected."""


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def shown_on(app: App, day: date) -> list[str]:
    """The digests, in the order of their numbers."""
    kept: list[str] = []
    with suppress(OSError, UnicodeError):
        kept = scratch(app, _FILE).read_text(encoding="ascii").split()
    return kept[1:] if kept[:1] == [str(day)] else []


def keep_shown(app: App, day: date, digests: Sequence[str]) -> None:
    try:
        replace_file(scratch(app, _FILE), " ".join([str(day), *digests]).encode(), 0o600)
    except OSError:  # On a full disk the day is still shown, and a yes must not confirm an older proposal.
        scratch(app, _FILE).unlink(missing_ok=True)


def numbered(app: App, day: date, texts: Sequence[str]) -> list[str]:
    """What was shown, and after it those of these texts that were not. A wholly new list begins at 1."""
    shown, digests = shown_on(app, day), [digest(text) for text in texts]
    return list(dict.fromkeys([*(shown if set(shown) & set(digests) else ()), *digests]))


def strike(app: App, day: date, text: str, number: int = 0) -> None:
    """The others keep their numbers. Without one, it is a leftover that was not proposed."""
    shown = shown_on(app, day)
    place = number - 1 if number else len(shown)
    keep_shown(app, day, [*shown[:place], STRUCK + digest(text), *shown[place + 1 :]])


def struck_among(app: App, day: date, texts: Sequence[str]) -> set[str]:
    shown = shown_on(app, day)
    return {text for text in texts if STRUCK + digest(text) in shown}
