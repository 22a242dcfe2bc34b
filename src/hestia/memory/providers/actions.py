"""Choose an outside memory, prove that it works, and turn it off."""

import asyncio
import random
import re
import shutil
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Struct

from hestia.app.actions import App, Context, about, action
from hestia.app.forms import ask_secret
from hestia.app.packages import install_packages
from hestia.config.settings import MEMORY_OPTIONS, OWN_MEMORY, SPACE
from hestia.core.events import Exchange
from hestia.core.grants import CONTROL
from hestia.core.labels import OUTSIDE
from hestia.core.ports.store import new_id
from hestia.core.stream import Notice
from hestia.lib.errors import HestiaError, NotFound, Refused
from hestia.lib.text import replace_file
from hestia.lib.words import words
from hestia.memory.provider import ask, end_rest, kind_of, place_of
from hestia.memory.providers import sending
from hestia.memory.providers.kinds import KINDS, Kind

_OWN = "Nothing goes to an outside memory. Hestia keeps its own notes and facts."
_CHECK = "check-"
"""In front, since `hestia-check` would be the space of a profile named check."""
TIMEOUT = 90


class Status(Struct, frozen=True):
    status: Literal["ok", "failed", "untried"]
    provider: str
    leaves: str
    detail: str = ""
    waiting: int = 0


def _show(status: Status) -> str:
    waits = f"Turns that wait to be sent: {status.waiting}." if status.waiting else ""
    return "\n".join(
        filter(None, (f"Memory provider: {status.provider}", status.leaves, status.detail, waits))
    )


async def choices(app: App) -> dict[str, str]:
    plugins = {name: f"{name}, from a plugin" for name in await app.extensions.supplies("memory_provider")}
    own = {OWN_MEMORY: "Holographic: Hestia's own fact store"}
    return {name: kind.label for name, kind in KINDS.items()} | own | plugins


def what_leaves(kind: Kind | None, url: str) -> str:
    if kind is None:
        return "Your messages and Hestia's answers go to the plugin, whose code decides what leaves this machine."
    return (
        f"{kind.leaves.format(url=url)} Stored secrets are masked. Notes, facts and earlier conversations are not"
        " sent, though an answer may quote them. Hestia sends no telemetry, and its budget does not count what the"
        " provider spends."
    )


async def leaves_now(app: App) -> str:
    if not (name := app.config.settings.memory.outside):
        return _OWN
    kind = await kind_of(app, name)
    return what_leaves(kind, place_of(app, kind).url if kind else "")


def require_no_other(app: App, name: str) -> None:
    if (now := app.config.settings.memory.outside) and now != name:
        raise Refused(
            f"{now} is the memory provider, and there can be only one. First: {app.home.command} memory off"
        )


@action("memory.setup", [CONTROL], callers=("cli", "api"), show=_show)
async def setup(
    context: Context,
    provider: str = "",
    *,
    url: Annotated[str, about("Its address. For mem0, that of an OpenAI-compatible model server.")] = "",
    key: Annotated[str, about("Its key, which is stored as a secret. With -, it is asked for.")] = "",
    space: Annotated[str, about("The name of your memories there: a user, a bank, a workspace.")] = "",
    model: Annotated[str, about("For mem0: the model that makes memories.")] = "",
    embedder: Annotated[str, about("For mem0: the embedding model.")] = "",
    no_check: Annotated[bool, about("Save it without a round trip.")] = False,
) -> Status:
    """Choose one outside memory, used beside Hestia's own. If the round trip fails, nothing is saved."""
    app, config, known = context.app, context.app.config, await choices(context.app)
    if (name := provider if provider in known else provider.strip().lower()) not in known:
        raise NotFound(f"Name a memory provider: {', '.join(known)}.")
    require_no_other(app, name)
    kind = await kind_of(app, name)
    given = dict(zip(MEMORY_OPTIONS, (url, space, model, embedder), strict=True))
    _check_options(name, kind, given | {"key": key})
    if key == "-":
        key = await ask_secret(context, "Its key", f"Connect {known[name]}")
    same = config.settings.memory.provider == name
    changes = {f"memory.{option}": value or None for option, value in given.items() if value or not same}
    if name == OWN_MEMORY:
        await config.set_async(changes | {"memory.provider": name, "facts.extract": None})
        return await status(context)
    if kind and not (space or same) and (taken := await app.store.cursors.get("provider.spaces")):
        # The usual space holds the memories of a deleted profile of this name.
        changes["memory.space"] = f"hestia-{taken + 1}-{app.home.profile}"
    if kind and name == "mem0":
        await _install_mem0(context)
    before = config.home.config.read_bytes() if config.home.config.exists() else b""
    secret = kind.key if kind and key.strip() else ""
    old_key = config.secret(secret) if secret in config.places() else None
    try:
        await config.set_async(changes | {"memory.provider": name})
        if secret:
            await config.set_secret_async(secret, key.strip())
        detail = "" if no_check else await _round_trip(context)
    except BaseException as error:
        replace_file(config.home.config, before, 0o600)
        if secret:
            await config.set_secret_async(secret, old_key)
        if isinstance(error, HestiaError):
            raise HestiaError(f"{known[name]} did not pass the check. {error} Nothing was saved.") from None
        raise
    await end_rest(app)
    return Status("untried" if no_check else "ok", name, await leaves_now(app), detail)


def _check_options(name: str, kind: Kind | None, given: dict[str, str]) -> None:
    taken = (["space"] if kind else []) + (["url", "key"] if kind and kind.url else [])
    if kind and name == "mem0":
        taken += ["model", "embedder"]
    if odd := [option for option, value in given.items() if value and option not in taken]:
        raise Refused(f"{name} takes no --{odd[0]}.")
    if given["space"] and not re.fullmatch(SPACE, given["space"]):
        raise Refused("--space takes up to 50 letters, digits, - and _.")
    try:
        address = urlsplit(given["url"])
        plain = address.hostname and address.port != 0 and not re.search(r"[@?#\s]", given["url"])
    except ValueError:
        address, plain = urlsplit(""), False
    if given["url"] and not (plain and address.scheme in ("http", "https")):
        raise Refused("--url takes an address such as http://127.0.0.1:8888. Give a key with --key.")


async def _install_mem0(context: Context) -> None:
    from hestia.memory.providers.mem0 import REQUIREMENT, library

    if not (folder := library()).exists():
        context.emit(Notice(f"Installing Mem0 (about 140 MB) in {folder}."))
        work = folder.with_name(f"{folder.name}.{new_id()}.partial")
        try:
            await install_packages(context, ["--target", str(work), REQUIREMENT], REQUIREMENT)
            work.rename(folder)
        finally:
            await asyncio.to_thread(shutil.rmtree, work, ignore_errors=True)


async def _round_trip(context: Context) -> str:
    """Stores a made-up fact beside the owner's memories, asks for it, and has it forgotten."""
    context.mark(OUTSIDE)  # A failure quotes the provider.
    word = _made_up()
    fact = f"Please remember that my sailing boat is named {word.title()}."
    turn = Exchange(
        place=0,
        session=f"check{new_id()}",
        seq=1,
        time=context.app.clock.now(),
        asked=fact,
        answer="I will remember that.",
    )
    await ask(context, "sync_turn", sending.SEND_SECONDS, turn, _CHECK)
    loop = asyncio.get_running_loop()
    end, pause, left = loop.time() + TIMEOUT, 0.25, ""
    try:
        while True:
            began = loop.time()
            if word in (await ask(context, "prefetch", 30, "What is my sailing boat named?", _CHECK)).lower():
                took = loop.time() - began
                break
            if loop.time() >= end:
                raise HestiaError(f"It took a fact, but had not given it back after {TIMEOUT} seconds.")
            await asyncio.sleep(pause := min(5, pause * 2))
    finally:
        try:
            await ask(context, "forget", 60, word, _CHECK)
        except HestiaError as error:
            left = f" It could not forget the fact, which is about a boat named {word.title()}. {error}"
    limit = context.app.config.settings.memory.prefetch_seconds
    slow = f" A turn waits only {limit:g}: raise memory.prefetch_seconds." if took > limit else ""
    return f"It stored a made-up fact and found it again, in {took:.1f} seconds.{slow}{left}"


async def _own_round_trip(context: Context) -> str:
    """The fact shares no word with a real one, so it replaces none."""
    from hestia.memory.facts.actions import add

    store, word = context.app.store, _made_up()
    await add(context, f"{word} {_made_up()}")
    try:
        if not await store.facts.keyed([f"w:{one}" for one in words(word)], 1):
            raise HestiaError("The fact store took a fact, and did not give it back.")
    finally:
        await store.erasure.erase(word, [one.id for one in (await store.erasure.find(word)).matches])
    return "It stored a made-up fact and found it again."


def _made_up() -> str:
    return "".join(random.choice("bdfgklmnprstvz") + random.choice("aiou") for _ in range(5))


@action("memory.status", [CONTROL], show=_show)
async def status(context: Context) -> Status:
    """Show the outside memory, and prove it: store a made-up fact, find it, and forget it."""
    app, settings = context.app, context.app.config.settings.memory
    if not (name := settings.outside):
        chooser = f"`{app.home.command} memory setup` chooses a provider."
        return Status(
            "ok",
            settings.provider or "none",
            _OWN,
            await _own_round_trip(context) if settings.provider else chooser,
        )
    leaves = await leaves_now(app)
    try:
        detail = await _round_trip(context)
    except HestiaError as error:
        return Status("failed", name, leaves, f"The check failed. {error}", len(await sending.waiting(app)))
    await end_rest(app)
    if (waiting := len(await sending.waiting(app))) and await sending.is_failing(app):
        detail += f" The last try to send a turn failed: `{app.home.command} memory sync` tries again."
    return Status("ok", name, leaves, detail, waiting)


@action("memory.sync", [CONTROL])
async def sync(
    context: Context, *, skip: Annotated[bool, about("Leave out the first turn that waits.")] = False
) -> str:
    """Send the turns that wait for the outside memory. This also happens by itself."""
    app = context.app
    if not app.config.settings.memory.outside:
        raise Refused(f"There is no outside memory. `{app.home.command} memory setup` chooses one.")
    for turn in await sending.waiting(app, 1) if skip else ():
        await sending.pass_over(app, turn.place)
    context.mark(OUTSIDE)
    sent, left = await sending.send(app), len(await sending.waiting(app))
    return f"Turns sent: {sent}." + (f" Another process is sending the other {left}." if left else "")


@action("memory.off", [CONTROL])
async def off(context: Context) -> str:
    """Stop using the outside memory. What it holds stays there."""
    app, dropped = context.app, 0
    name = app.config.settings.memory.outside
    while turns := await sending.waiting(app):
        await sending.pass_over(app, turns[-1].place)
        dropped += len(turns)
    await app.config.set_async({f"memory.{option}": None for option in ("provider", *MEMORY_OPTIONS)})
    if not name:
        return _OWN
    unsent = f" Turns that waited, and will not be sent: {dropped}." if dropped else ""
    return f"{name} is off. It keeps what it was sent, and `forget` no longer reaches it.{unsent}"
