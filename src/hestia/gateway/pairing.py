"""Let people in to your messaging channels, as yourself or as guests."""

from contextlib import suppress
from typing import Annotated

import msgspec
from msgspec import Struct

from hestia.app.actions import App, Context, about, action
from hestia.app.destinations import channels_of
from hestia.core.channels import Post
from hestia.core.grants import CONTROL, READ
from hestia.core.labels import OUTSIDE
from hestia.core.ports.outbox import OutboxMessage
from hestia.gateway.intake import PAIRING_LASTS
from hestia.lib.errors import NotFound
from hestia.lib.text import replace_file

_NAMES = "paired.json"


class Person(Struct, frozen=True):
    channel: str
    sender: str
    role: str
    """owner, guest, group, or waiting."""
    name: str = ""
    code: str = ""


def _names(app: App) -> dict[str, str]:
    """What those who were let in called themselves. It is outside text, so the settings do not hold it."""
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode((app.home.root / _NAMES).read_bytes(), type=dict[str, str])
    return {}


def _keep_name(app: App, who: str, name: str) -> None:
    names = {key: value for key, value in (_names(app) | {who: name}).items() if value}
    replace_file(app.home.root / _NAMES, msgspec.json.encode(names))


def _show(people: list[Person]) -> str:
    lines = [
        f"{p.role:8} {p.channel}:{p.sender}  {p.name}{f'  code {p.code}' if p.code else ''}".rstrip()
        for p in people
    ]
    return "\n".join(lines) or "Nobody is paired. Write to your bot, and it answers with a code."


@action("pairing.list", [READ], show=_show)
async def list_people(context: Context) -> list[Person]:
    """List who is let in, and who waits with a code."""
    app, channels = context.app, dict(channels_of(context.app))
    names = _names(app)
    people = [
        Person(name, sender, role, names.get(f"{name}:{sender}", ""))
        for name, settings in channels.items()
        for role, senders in (
            ("owner", settings.owners),
            ("guest", settings.guests),
            ("group", settings.groups),
        )
        for sender in senders
    ]
    if any(person.name for person in people):
        context.mark(OUTSIDE)
    for offer in await app.store.outbox.pairings(app.clock.now() - PAIRING_LASTS):
        context.mark(OUTSIDE)
        people.append(Person(offer.address.channel, offer.sender, "waiting", offer.name, offer.code))
    return people


@action("pairing.approve", [CONTROL], show=_show)
async def approve(
    context: Context,
    code: str,
    *,
    owner: Annotated[bool, about("It is you. Otherwise they are a guest.")] = False,
) -> list[Person]:
    """Let in whoever was given this code."""
    outbox, code = context.app.store.outbox, code.split()[-1].upper() if code.strip() else ""
    offer = next(
        (one for one in await outbox.pairings(context.app.clock.now() - PAIRING_LASTS) if one.code == code),
        None,
    )
    name, _, profile = offer.address.channel.partition("@") if offer else ("", "", "")
    app = context.app.profiles.app(profile or "default")
    if offer is None or (settings := dict(channels_of(app)).get(offer.address.channel)) is None:
        raise NotFound(
            f"Nobody waits with the code {code}. A code lasts an hour; `hestia pairing` lists them."
        )
    changes: dict[str, object] = {"guests": [*settings.guests, offer.sender]}
    if owner:
        changes = {"owners": [*settings.owners, offer.sender], "home": settings.home or offer.address.chat}
        changes |= (
            {"private": [*settings.private, offer.address.chat]} if offer.address.chat != offer.sender else {}
        )
    await app.config.set_async({f"channels.{name}.{key}": value for key, value in changes.items()})
    _keep_name(app, f"{offer.address.channel}:{offer.sender}", offer.name)
    await outbox.withdraw(code)
    welcome = "We are paired. Say anything, or /help." if owner else "My owner has let you in as a guest."
    await outbox.queue([OutboxMessage(f"pairing:{code}:welcome", offer.address, Post(welcome, False))])
    app.daemon.wake()
    return [Person(offer.address.channel, offer.sender, "owner" if owner else "guest", offer.name)]


@action("pairing.revoke", [CONTROL], show=lambda people: f"Shut out:\n{_show(people)}")
async def revoke(context: Context, who: str) -> list[Person]:
    """Shut a person or a group out again. WHO is CHANNEL:ID, as the list shows it."""
    people = await list_people(context)
    if not (
        found := [
            p for p in people if p.role != "waiting" and who.strip() in (p.sender, f"{p.channel}:{p.sender}")
        ]
    ):
        raise NotFound(f"{who} is not let in. `hestia pairing` lists those who are.")
    for person in found:
        name, _, profile = person.channel.partition("@")
        app = context.app.profiles.app(profile or "default")
        settings, key = dict(channels_of(app))[person.channel], f"{person.role}s"
        changes: dict[str, object] = {key: [one for one in getattr(settings, key) if one != person.sender]}
        # Which chats were this owner's is not known, so each other owner's next message names theirs again.
        changes |= {"private": [], "home": None} if person.role == "owner" else {}
        await app.config.set_async({f"channels.{name}.{key}": value for key, value in changes.items()})
        _keep_name(app, f"{person.channel}:{person.sender}", "")
    return found
