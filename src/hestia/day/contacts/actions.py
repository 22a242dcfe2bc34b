"""Find people among your contacts, and say where those are kept."""

import asyncio
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hestia.app.actions import Context, about, action
from hestia.app.forms import ask_secret
from hestia.config.secrets import check
from hestia.config.settings import ContactSettings
from hestia.core.grants import CONTROL, Effect
from hestia.core.labels import OUTSIDE, PRIVATE
from hestia.core.stream import Notice
from hestia.day.contacts import sources
from hestia.day.contacts.cards import Contact, matching
from hestia.day.contacts.copies import book_of, drop_unused
from hestia.day.views import count
from hestia.lib.errors import NotFound, Refused
from hestia.lib.text import shorten

_QUERY = [Effect("query", "contacts")]


class Source(Struct, frozen=True):
    name: str
    place: str
    contacts: int
    problem: str


class Found(Struct, frozen=True):
    contacts: list[Contact]
    warnings: list[str]


async def find(context: Context, text: str) -> Found:
    if not (known := sources.sources_of(context.app)):
        raise Refused("No contacts are connected. `hestia contacts add FILE` adds some.")
    if not 0 < len(text.strip()) <= 200:
        raise Refused("Give a few words to look for, such as a name or a trade.")
    context.mark(OUTSIDE | PRIVATE)
    every: list[Contact] = []
    warnings, own = [], set()
    for name, source in known.items():
        book = await book_of(context.app, source)
        if book.problem:
            used = (
                f"Its copy of {book.fetched:%Y-%m-%d} was searched, and may be stale."
                if book.fetched
                else "It was not searched."
            )
            warnings.append(f"The contacts in {name} cannot be read. {book.problem} {used}")
        every += book.contacts
        if await sources.is_own(context, source):
            own |= {address.lower() for one in book.contacts for address in one.emails}
    matches = await asyncio.to_thread(matching, every, text)
    # The same person is often in two address books.
    people = {(one.name, one.emails or one.phones): one for one in matches}.values()
    return Found([replace(one, own=own.issuperset(map(str.lower, one.emails))) for one in people], warnings)


def show_contacts(contacts: list[Contact]) -> str:
    lines = []
    for one in contacts:
        details = shorten(
            "; ".join([*([f"birthday {one.birthday}"] if one.birthday else []), *one.about]), 400
        )
        reached = ", ".join([*(one.emails or ["no mail address"]), *one.phones])
        lines.append(f"{one.name}: {reached}" + (f" ({details})" if details else ""))
    return "\n".join(lines) or "No contact matches."


@action("contacts.search", _QUERY, show=show_contacts)
async def search(
    context: Context, text: Annotated[str, about("A name, a trade, a firm, a relation or a number.")]
) -> list[Contact]:
    """Find people by name, nickname, organisation, title, role, relation or note."""
    found = await find(context, text)
    for warning in found.warnings:
        context.emit(Notice(warning))
    return found.contacts


def _show(listed: list[Source]) -> str:
    lines = [
        f"{one.name} ({one.place}): {count(one.contacts, 'contact')}. {one.problem}".strip() for one in listed
    ]
    return "\n".join(lines) or "No contacts. `hestia contacts add FILE`, or ADDRESS --user NAME, adds some."


@action("contacts.list", _QUERY, show=_show)
async def list_sources(context: Context) -> list[Source]:
    """List where contacts come from, and what is amiss with each."""
    found = []
    for name, source in sources.sources_of(context.app).items():
        book = await book_of(context.app, source)
        found.append(Source(name, source.place, len(book.contacts), book.problem))
    return found


@action("contacts.add", [CONTROL], show=_show)
async def add(
    context: Context,
    source: Annotated[str, about("A .vcf file, or a CardDAV server's address.")],
    *,
    user: Annotated[
        str, about("The CardDAV login. Its password is asked for, or read from standard input.")
    ] = "",
) -> list[Source]:
    """Add a vCard file or a CardDAV account. Nothing is saved unless it can be read."""
    config, password = context.app.config, ""
    if "://" not in source:
        new = ContactSettings(file=str((context.folder / Path(source).expanduser()).resolve()))
    elif not user:
        raise Refused("Give the login too: --user NAME")
    else:
        new = ContactSettings(url=source.strip(), user=user)
        password = await ask_secret(
            context, "The app password", f"Connect the contacts of {user} at {new.url}"
        )
        check("CARDDAV_PASSWORD", password)
    added = sources.added(context.app, new)
    try:
        await sources.fetch(context.app, added, password)
    except Refused as error:
        raise Refused(f"The contacts were not added. {error}") from None
    if isinstance(added, sources.Server) and password:
        await config.set_secret_async(added.secret, password)
    if new not in (known := config.settings.contacts).values():
        kind = "file" if new.file else "carddav"
        name = next(name for n in range(1, len(known) + 2) if (name := f"{kind}{n}") not in known)
        values = msgspec.to_builtins(new)
        await config.set_async({f"contacts.{name}.{key}": value for key, value in values.items()})
    return await list_sources(context)


@action("contacts.remove", [CONTROL], show=_show)
async def remove(
    context: Context, name: Annotated[str, about("As `contacts list` shows it.")]
) -> list[Source]:
    """Stop reading a source, and delete Hestia's copy of it. An account's calendar and mail stay."""
    app = context.app
    if not (source := sources.sources_of(app).get(name)):
        raise NotFound(f"There is no source {name!r}. `hestia contacts list` names them.")
    was_added = name in app.config.settings.contacts
    await app.config.set_async(
        {f"contacts.{name}": None} if was_added else {f"contacts.{name}.ignored": True}
    )
    if was_added and isinstance(source, sources.Server):
        await app.config.set_secret_async(source.secret, None)
    await asyncio.to_thread(drop_unused, app)
    return await list_sources(context)
