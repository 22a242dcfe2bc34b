"""Your calendars: CalDAV accounts, iCalendar files, folders and feeds."""

import asyncio
import re
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hestia.app.actions import Context, about, action
from hestia.app.forms import ask_secret, filled
from hestia.config.secrets import check
from hestia.config.settings import CalDavSettings
from hestia.core.forms import Form, FormField
from hestia.core.grants import CONTROL, READ
from hestia.day.calendar.backend import Backend, new_name
from hestia.day.calendar.caldav import CalDav, password_name
from hestia.day.calendar.dav import Dav
from hestia.day.calendar.discovery import discover
from hestia.day.calendar.files import FileOrFeed, digest
from hestia.day.calendar.local import Local
from hestia.day.calendar.reading import backends, read, read_all
from hestia.day.contacts.copies import drop_unused
from hestia.day.read_in_child import is_feed
from hestia.day.views import count, midnight
from hestia.goals.wording import current_day
from hestia.lib.errors import NotFound, Refused
from hestia.lib.extras import require

_SECRET = re.compile(r"\$\{(CALENDAR_[0-9A-F]{8})\}")
_ACCOUNTS = {"google": "google", "gmail": "google", "microsoft": "microsoft", "outlook": "microsoft"}
_SERVICES = {
    "icloud": ("https://caldav.icloud.com/", "account.apple.com, under Sign-In and Security"),
    "fastmail": ("https://caldav.fastmail.com/", "Fastmail's settings, under Privacy & Security"),
}
_TRIES = 3


class _LoginFailed(Refused):
    pass


class Calendar(Struct, frozen=True):
    number: int
    name: str
    """Its name, its path, or a feed's host."""
    events: int
    """Today and tomorrow."""
    warnings: list[str]
    writable: bool
    shared: bool


def _show(calendars: list[Calendar]) -> str:
    def show(one: Calendar) -> str:
        kind = " (shared)" if one.shared else "" if one.writable else " (read-only)"
        line = f"{one.number}. {one.name}{kind}: {count(one.events, 'event')} today and tomorrow"
        return "\n   ".join([line, *one.warnings])

    return "\n".join(map(show, calendars)) or (
        "No calendars. `hestia calendars add` connects one. Until then, new events go to a local one."
    )


@action("calendars.list", [READ], show=_show)
async def list_calendars(context: Context) -> list[Calendar]:
    """List the calendars, and what is amiss with each."""
    day = current_day(context)
    return [
        Calendar(
            number=number,
            name=one.backend.name,
            events=len(one.events),
            warnings=one.warnings,
            writable=bool(one.copy and not one.copy.read_only),
            shared=bool(one.copy and one.copy.shared),
        )
        for number, one in enumerate(
            await read_all(context.app, midnight(context, day), midnight(context, day, 2)), 1
        )
    ]


@action("calendars.add", [CONTROL], show=_show)
async def add(
    context: Context,
    source: str = "",
    *,
    user: Annotated[
        str, about("The CalDAV login. Its password is asked for, or read from standard input.")
    ] = "",
    shared: Annotated[
        bool, about("Others read these CalDAV calendars, although the server does not say so.")
    ] = False,
    guided: Annotated[
        bool, about("Ask for the login and the password, although an address is given.")
    ] = False,
) -> list[Calendar]:
    """Connect a CalDAV account, or add an .ics file, a folder of them or a feed. Alone, it guides you."""
    require("calendar", "A calendar", "icalendar", "recurring_ical_events")
    source, user = source.strip(), user.strip()
    _check_no_account(source)
    lacks_some = guided or not source or (source.lower() in _SERVICES and not user)
    if lacks_some and (context.caller != "cli" or context.in_person):
        await _guided(context, source, user, shared)
    else:
        await _add(context, source, user, "", shared)
    return await list_calendars(context)


async def _add(context: Context, source: str, user: str, password: str, shared: bool) -> None:
    if not source or (source.lower() in _SERVICES and not user):
        raise Refused("Give a file, a folder or a feed, or a CalDAV address with --user NAME.")
    if user:
        await _connect(context, source, user, password, shared)
    else:
        await _add_read_only(context, source)


def _check_no_account(source: str) -> None:
    if kind := _ACCOUNTS.get(source.lower()):
        raise Refused(f"Those calendars come with the account. To sign in: hestia accounts add {kind}")


def _password_guide(source: str) -> str:
    _, where = _SERVICES.get(source.lower(), ("", "your account's security settings"))
    return f"Hestia needs an app password, and not your usual one. Make it in {where}."


async def _guided(context: Context, source: str, user: str, shared: bool) -> None:
    """After a login that failed, it asks again with all but the password filled in."""
    form = _form(source, user)
    # The dashboard keeps its own form open, and its answers would only be the same again.
    for left in reversed(range(1 if context.caller == "api" else _TRIES)):
        given = await filled(context, form)
        _check_no_account(where := source or given["source"])
        try:
            await _add(context, where, given["user"], given["secret"], shared)
            return
        except _LoginFailed as error:
            if not left:
                raise
            fields = (one if one.hidden else replace(one, default=given[one.name]) for one in form.fields)
            guide = f"{error}\n{_password_guide(where)}"
            form = Form("That login failed. Connect a calendar", tuple(fields), guide)


def _form(source: str, user: str) -> Form:
    where = "icloud, fastmail, google or outlook, or the address of your CalDAV server or of a feed"
    fields = (
        *([] if source else [FormField("source", f"Type {where}", hidden=False)]),
        FormField("user", "Your login, often your mail address. A feed has none", False, user),
        FormField("secret", "The app password"),
    )
    return Form("Connect a calendar", fields, _password_guide(source))


async def _connect(context: Context, source: str, user: str, password: str, shared: bool) -> None:
    config = context.app.config
    url, _ = _SERVICES.get(source.lower(), (source if is_feed(source) else f"https://{source}", ""))
    title = f"Connect the calendars of {user} at {url}"
    if not (
        password := password or await ask_secret(context, "The app password", title, _password_guide(source))
    ):
        raise Refused("The calendar was not added. Type its password when asked, or pipe it in.")
    check("CALENDAR_PASSWORD", password)
    try:
        account = await discover(Dav(url, user, password))
    except Refused as error:
        raise _LoginFailed(f"The calendar was not added. {error}") from None
    known, changes = config.settings.caldav, dict[str, object]()
    taken = {Local.name, *known}
    for address, title in account.calendars.items():
        name = next((name for name, one in known.items() if (one.url, one.user) == (address, user)), "")
        settings = CalDavSettings(
            url=address,
            user=user,
            addresses=account.addresses or (known[name].addresses if name else ()),
            shared=shared or bool(name and known[name].shared),
            sends_invitations=account.sends_invitations,
        )
        taken.add(name := name or new_name(title, taken))
        values = msgspec.json.decode(msgspec.json.encode(settings))
        changes |= {f"caldav.{name}.{key}": value for key, value in values.items()}
        await config.set_secret_async(password_name(settings), password)
    await config.set_async(changes)


async def _add_read_only(context: Context, source: str) -> None:
    config, today = context.app.config, midnight(context, current_day(context))
    if not (is_feed(source) or source.startswith("${")):
        source = str((context.folder / Path(source).expanduser()).resolve())
    if not (found := await read(context.app, FileOrFeed(context.app, source), today, today)).copy:
        advice = " For CalDAV, add --user NAME." if is_feed(source) else ""
        raise Refused(f"The calendar was not added. {found.warnings[0]}{advice}")
    if is_feed(source):
        await config.set_secret_async(name := f"CALENDAR_{digest(source)[:8].upper()}", source)
        source = f"${{{name}}}"
    await config.set_async({"calendars": list(dict.fromkeys([*config.settings.calendars, source]))})


@action("calendars.remove", [CONTROL], show=_show)
async def remove(context: Context, number: int) -> list[Calendar]:
    """Stop using the calendar with this number, and delete Hestia's copy of it. The calendar itself stays."""
    config, every = context.app.config, await backends(context.app)
    if not 1 <= number <= len(every):
        raise NotFound(f"There is no calendar {number}. `hestia calendars` numbers them.")
    if isinstance(backend := every[number - 1], Local):
        raise Refused(
            f"The local calendar is the only copy of its events. To be rid of it, delete {backend.path}."
        )
    if number <= len(sources := list(config.settings.calendars)):
        found = _SECRET.fullmatch(sources.pop(number - 1))
        secret = found[1] if found else ""
        await config.set_async({"calendars": sources or None})
    elif not isinstance(backend, CalDav):
        if backend.key.startswith("account:"):
            raise Refused(f"The calendars of {backend.name} are not known yet. `hestia calendars` says why.")
        secret = ""
        await config.set_async({"hidden_calendars": [*config.settings.hidden_calendars, backend.key]})
    else:
        secret = password_name(config.settings.caldav[backend.name])
        await config.set_async({f"caldav.{backend.name}": None})
    if secret and secret not in map(password_name, config.settings.caldav.values()):
        await config.set_secret_async(secret, "")
    await asyncio.to_thread(_drop_copies, context, backend)
    return await list_calendars(context)


def _drop_copies(context: Context, backend: Backend) -> None:
    for kind in ("ics", "mirror", "entries", "state", "index"):
        backend.cached(kind).unlink(missing_ok=True)
    drop_unused(context.app)  # A CalDAV login's address book goes with its last calendar.
