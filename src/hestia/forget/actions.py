"""Erasing something from every layer of memory."""

import asyncio
from typing import Annotated

from msgspec.structs import replace

from hestia.app.actions import Context, about, action
from hestia.backup.cleaning import clean_backups, no_backup_meanwhile, own_backups
from hestia.core.citations import pages_of
from hestia.core.grants import CONTROL
from hestia.core.ports.erasure import DOUBTS, Doubt, Findings, Match, Trace
from hestia.forget.picking import apart, ask_at_terminal, chosen_by
from hestia.forget.provider import PROVIDER, foreseen, pass_on
from hestia.forget.senses import with_senses
from hestia.forget.view import Forgetting, show
from hestia.lib.errors import DidYouMean, Refused
from hestia.lib.words import words
from hestia.security.undo.recording import recover_all

_PROVIDER_ID = "provider"


@action("forget", [CONTROL], show=show)
async def forget(
    context: Context,
    text: str,
    *,
    only: Annotated[tuple[str, ...], about("The ids to erase. Also a layer, `certain` or `all`.")] = (),
    yes: Annotated[bool, about("Erase with no question: those in --only, or else the certain ones.")] = False,
    dry_run: Annotated[bool, about("Only list the matches, with their ids.")] = False,
    all: Annotated[bool, about("List every match, however many there are.")] = False,
) -> Forgetting:
    """Show the entries that hold these words, and erase those that you pick with their copies. There is no undo."""
    text, picks = apart(text, only)
    is_name = any(map(str.isupper, text))  # Will and May are, although search passes over them.
    if not (words(text) or is_name) or not (3 if text.isascii() else 2) <= len(text) <= 500:
        raise Refused("Give the words to forget: 3 to 500 characters, and not only a word such as “the”.")
    found = replace(await _find(context, text, picks), every=all)
    if dry_run or not (yes or (found.matches and context.at_terminal)):
        return found
    if not yes and context.caller == "cli":
        found = replace(found, chosen=ask_at_terminal(found))
    elif not yes and found.chosen:
        plan = "\n".join(line for line in show(found).splitlines() if not line.startswith("Nothing has been"))
        raise DidYouMean(plan, {"yes": True, "text": text, "only": found.chosen}, "Erase it for good?")
    elif not yes:
        return found
    return await _erase(context, text, found)


async def _find(context: Context, text: str, picks: list[str]) -> Forgetting:
    app = context.app
    await recover_all(app)
    findings = await app.store.erasure.find(text)
    matches, told = findings.matches, ""
    if not words(text):
        matches = [
            replace(one, certain=False, doubt="sense", why=DOUBTS["sense"]) if one.certain else one
            for one in matches
        ]
    elif not picks or "certain" in picks:
        matches = await with_senses(context, text, matches)
    if name := app.config.settings.memory.outside:
        told = await foreseen(app, name, text)
        # It takes all that holds the words, so it is in doubt when anything else of that kind is.
        doubt: Doubt = "sense" if any(one.doubt in ("case", "sense") for one in matches) else ""
        held = "All that it holds with these words"
        matches = [
            *matches,
            Match(
                id=_PROVIDER_ID,
                layer=PROVIDER,
                place=name,
                text=held,
                certain=not doubt,
                doubt=doubt,
                why=DOUBTS[doubt],
            ),
        ]
    chosen = chosen_by(matches, picks)
    return Forgetting(
        erased=False,
        matches=matches,
        chosen=chosen,
        whole_phrase=sum(word.istitle() for word in text.split()) > 1,
        remaining=_remaining(context, findings),
        provider=told if _PROVIDER_ID in chosen else "",
        pages=(app.config.vault / pages_of(app.home.profile)).is_dir(),
        backups=len(await asyncio.to_thread(own_backups, app)),
    )


async def _erase(context: Context, text: str, found: Forgetting) -> Forgetting:
    app, chosen = context.app, set(found.chosen)
    async with no_backup_meanwhile(app):
        turn = context.call_log
        left = await app.store.erasure.erase(text, found.chosen, (context.session or "") if turn else "")
        if turn:
            picked = (one.doubt for one in found.matches if one.id in chosen)
            await turn.forget(app.store.erasure.mask(text, {"", *picked}))
        in_backups = await clean_backups(app, text)
    told, elsewhere = await pass_on(context, text, _PROVIDER_ID in chosen)
    shown = {one.id: one for one in found.matches}
    unasked = [one for one in found.matches if one.id == _PROVIDER_ID and one.id not in chosen]
    return replace(
        found,
        erased=True,
        matches=[one for one in found.matches if one.id in chosen],
        kept=[shown.get(one.id, one) for one in left.matches] + unasked,
        remaining=_remaining(context, left) + in_backups + elsewhere,
        provider=told,
    )


def _remaining(context: Context, findings: Findings) -> list[Trace]:
    if not (name := context.app.config.settings.memory.outside):
        return findings.remaining
    own = str(context.app.home.folder.resolve() / "providers" / name)  # It erases its own files.
    return [trace for trace in findings.remaining if not trace.place.startswith(own)]
