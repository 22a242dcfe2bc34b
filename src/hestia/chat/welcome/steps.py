"""The questions of the first conversation, and what each answer brings about."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from hestia.agent.invoke import invoke
from hestia.app.actions import Context
from hestia.app.forms import tell_now
from hestia.chat.welcome.greeting import BEGUN, IMPORT_OFFERED
from hestia.lib.clock import local
from hestia.lib.errors import HestiaError, Refused
from hestia.lib.extras import Missing
from hestia.lib.timezones import zone_of

_SOURCES = {"hermes": "Hermes", "openclaw": "OpenClaw"}
_HOW = "Say skip to leave a question out, or ask me something else at any time."


class Step(Struct, frozen=True):
    question: Callable[[Context], Awaitable[str]]
    """Empty where there is nothing to ask."""
    take: Callable[[Context, str, str], Awaitable[str]]
    """Gets the value that was read, which is empty for a plain yes, and the owner's words. Says what it did."""
    value: str = "empty"
    samples: dict[str, str] = {}


async def _do(context: Context, action: str, /, **arguments: Any) -> Any:
    """As the owner's own command. Their yes covers an extra that it needs."""
    owner = replace(context, caller="cli", at_terminal=False, at_screen=True, call_log=None)
    try:
        return await invoke(replace(owner), action, arguments)
    except Missing as missing:
        await tell_now(context, f"Installing the extra {missing.extra}.")
        await invoke(replace(owner), "extras.install", {"names": missing.extra})
        return await invoke(owner, action, arguments)


async def _note(context: Context, text: str) -> None:
    target = "user" if context.app.config.settings.memory.user_profile_enabled else "memory"
    await _do(context, "memory.add", text=text, target=target)


async def _ask_name(context: Context) -> str:
    return "What should I call you?"


async def _take_name(context: Context, name: str, said: str) -> str:
    if not name or name.casefold() not in said.casefold():
        raise Refused("I did not catch the name.")
    await _note(context, f"My name is {name}")
    return f"Nice to meet you, {name}."


def _clock(context: Context) -> str:
    zone = context.app.config.zone
    return f"{local(context.app.clock.now(), zone):%H:%M} in {zone.key}"


async def _ask_zone(context: Context) -> str:
    return f"It is {_clock(context)}. Is that your time zone? If not, name your city."


async def _take_zone(context: Context, zone: str, said: str) -> str:
    if zone == "?":
        raise Refused("Then I need your city.")
    with suppress(Refused):  # The words themselves may be a zone or a city that has one.
        zone = zone_of(said).key
    await _do(
        context,
        "config.set",
        key="timezone",
        value=zone_of(zone).key if zone else context.app.config.zone.key,
    )
    return f"I go by your clock: {_clock(context)}."


async def _plans(context: Context) -> dict[str, Any]:
    plans = {}
    for source in () if await context.app.store.cursors.get(IMPORT_OFFERED) else _SOURCES:
        with suppress(HestiaError):
            if (plan := await _do(context, f"import.{source}", dry_run=True)).added:
                plans[source] = plan
    return plans


async def _ask_import(context: Context) -> str:
    found = [
        f"I found a home of {plan.source} at {plan.path}, with "
        + ", ".join(f"{kind}: {count:,}" for kind, count in plan.added.items())
        for plan in (await _plans(context)).values()
    ]
    return (
        f"{'. '.join(found)}. Shall I bring that over? It stays as it is, and its keys stay there."
        if found
        else ""
    )


async def _take_import(context: Context, value: str, said: str) -> str:
    show = context.app.actions.get("import.hermes").show
    done = [show(await _do(context, f"import.{source}", yes=True)) for source in await _plans(context)]
    return "\n\n".join(done)


async def _ask_calendar(context: Context) -> str:
    settings = context.app.config.settings
    if settings.calendars or settings.caldav or settings.accounts:
        return ""
    return (
        "Shall I connect your calendar? Name iCloud, Fastmail, Google or Outlook, or give your server's address. "
        "I ask for the password apart from this chat."
    )


def _address_in(said: str) -> str:
    return found[0].rstrip(".,;)") if (found := re.search(r"(https?|webcal)://\S+", said)) else ""


async def _take_calendar(context: Context, service: str, said: str) -> str:
    service, address = service.lower(), _address_in(said)
    if not address and service in ("google", "outlook"):
        return str(
            await _do(context, "accounts.add", provider="google" if service == "google" else "microsoft")
        )
    source = address or (service if service in ("icloud", "fastmail") else "")
    login = re.search(r"[\w.+-]+@[\w.-]*\w", said.replace(address, ""))
    calendars = await _do(
        context, "calendars.add", source=source, user=login[0] if login else "", guided=True
    )
    return f"Your calendar is connected:\n{context.app.actions.get('calendars.add').show(calendars)}"


async def _ask_phone(context: Context) -> str:
    if any(channel.enabled for channel in context.app.config.settings.channels.values()):
        return ""
    return "Do you want to reach me from your phone? Telegram is the quickest; or name another messenger."


async def _take_phone(context: Context, platform: str, said: str) -> str:
    server = [f"url={address}"] if (address := _address_in(said)) else []
    done = await _do(context, "gateway.setup", kind=platform or "telegram", set=server)
    return "\n".join(
        filter(None, (f"I am on {done.channel} as {done.account}.", done.directions, done.warning))
    )


async def _ask_code(context: Context) -> str:
    channels = context.app.config.settings.channels
    if not (
        unpaired := [name for name, one in channels.items() if one.enabled and not (one.owners or one.home)]
    ):
        return ""
    return f"Now write anything to me on {unpaired[0]}. I answer there with a code. What is it?"


async def _take_code(context: Context, value: str, said: str) -> str:
    waiting = await _do(context, "pairing.list")
    letters = "".join(filter(str.isalnum, said)).upper()
    if not (codes := [one.code for one in waiting if one.code and one.code in letters]):
        raise Refused("Nobody waits with that code.")
    [person] = await _do(context, "pairing.approve", code=codes[0], owner=True)
    return f"We are paired on {person.channel}. Reminders and results now reach you there."


async def _ask_brief(context: Context) -> str:
    if any(recipe.name == "morning" and recipe.on for recipe in await _do(context, "recipes.list")):
        return ""
    return "Shall I send you a brief of your day each morning? At 8:00, or name a time."


async def _take_brief(context: Context, time: str, said: str) -> str:
    job = await _do(context, "recipes.on", name="morning", at=time or "8:00")
    return " ".join(filter(None, (f"Your first brief comes on {job.next:%A at %H:%M}.", job.warning)))


async def _ask_wish(context: Context) -> str:
    return "Last one: what would you most like help with?"


async def _take_wish(context: Context, value: str, said: str) -> str:
    await _note(context, f"What I want help with: {' '.join(said.split())}")
    return "I have noted that."


STEPS = {
    "name": Step(_ask_name, _take_name, "the name alone, as they wrote it", {"I'm Sam": "Sam", "Kim": "Kim"}),
    "zone": Step(
        _ask_zone,
        _take_zone,
        "the IANA name of their time zone",
        {"no, I live in Boston": "America/New_York", "bin in Graz": "Europe/Vienna"},
    ),
    "import": Step(_ask_import, _take_import),
    "calendar": Step(
        _ask_calendar,
        _take_calendar,
        "icloud, fastmail, google, outlook or server",
        {"I use Apple's": "icloud", "it's on https://cloud.example.org/dav": "server"},
    ),
    "phone": Step(
        _ask_phone, _take_phone, "the messenger's name, in small letters", {"Signal please": "signal"}
    ),
    "code": Step(_ask_code, _take_code, "the code", {"it says K7M2QX9A": "K7M2QX9A"}),
    "brief": Step(
        _ask_brief,
        _take_brief,
        'the time, as "7:30" or "weekdays at 7:30"',
        {"make it half past six": "6:30", "7am, but only on workdays": "weekdays at 7:00"},
    ),
    "wish": Step(_ask_wish, _take_wish, "empty", {"keeping on top of my bills": "", "mostly work mail": ""}),
}


def _cursor(step: str) -> str:
    return IMPORT_OFFERED if step == "import" else f"welcome {step}"


async def close_step(context: Context, step: str) -> None:
    await context.app.store.cursors.set(_cursor(step), 1)


async def next_step(context: Context) -> tuple[str, str]:
    """The first that is neither answered nor skipped, with its question. Empty after the last."""
    for name, step in STEPS.items():
        if not await context.app.store.cursors.get(_cursor(name)) and (
            question := await step.question(context)
        ):
            return name, question
    return "", ""


async def first_step(context: Context) -> tuple[str, str]:
    """It goes on where it was left. After its end, it offers again what is still not set up."""
    cursors = context.app.store.cursors
    await cursors.set(BEGUN, 1)
    if await cursors.get(_cursor("wish")):
        for name in STEPS.keys() - {"name"}:
            await cursors.set(_cursor(name), 0)
    step, question = await next_step(context)
    return step, f"{question} ({_HOW})"
