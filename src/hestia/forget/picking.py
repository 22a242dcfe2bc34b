"""Which of the matches the owner has picked."""

import re
from collections.abc import Sequence

import click

from hestia.core.ports.erasure import Match
from hestia.forget.view import Forgetting, listed, show
from hestia.lib.errors import Refused

_ID = re.compile(r"(?:m[0-9a-f]{8},?)+")


def apart(text: str, only: Sequence[str]) -> tuple[str, list[str]]:
    """A command line gives `--only` one word, and the ids after that to the text."""
    words, picks = text.split(), [pick for one in only for pick in re.split(r"[,\s]+", one) if pick]
    while picks and len(words) > 1 and _ID.fullmatch(words[-1]):
        picks += filter(None, words.pop().split(","))
    return " ".join(words), picks


def chosen_by(matches: list[Match], picks: Sequence[str]) -> list[str]:
    """A pick is an id, a layer, `certain` or `all`. What was derived from a picked entry goes with it."""
    ids = set[str]()
    for pick in picks or ["certain"]:
        named = {m.id for m in matches if pick in (m.id, m.layer, "all") or (pick == "certain" and m.certain)}
        if not named and pick not in ("certain", "all"):
            raise Refused(
                f"No match has the id {pick!r}; it may have changed since it was shown. Nothing was erased. "
                "The same words with --dry-run list the ids."
            )
        ids |= named
    sources = {one.id: one.doubt for one in matches if one.id in ids}
    return [m.id for m in matches if m.id in ids or sources.get(m.source) == m.doubt]


def ask_at_terminal(found: Forgetting) -> list[str]:
    going, staying = listed(found)
    click.echo(show(found, numbered=True), err=True)
    question = "Erase it for good? Type y, or the numbers to erase" if going else "Type the numbers to erase"
    while True:
        answer = click.prompt(f"{question} (1 3-5). Enter erases nothing", "", show_default=False, err=True)
        if answer.strip().lower() in ("", "n", "no"):
            raise Refused("Nothing was changed.")
        if ids := _picked(answer.lower(), going, going + staying):
            return chosen_by(found.matches, ids)
        click.echo(f"The numbers go from 1 to {len(found.matches)}.", err=True)


def _picked(answer: str, going: list[Match], numbered: list[Match]) -> list[str]:
    """Nothing, unless all of the answer can be read."""
    picked = []
    for word in answer.replace(",", " ").split():
        span = re.fullmatch(r"(\d{1,7})(?:-(\d{1,7}))?", word)
        if word in ("y", "yes"):
            picked += going
        elif span and 1 <= int(span[1]) <= int(span[2] or span[1]) <= len(numbered):
            picked += numbered[int(span[1]) - 1 : int(span[2] or span[1])]
        else:
            return []
    return [one.id for one in picked]
