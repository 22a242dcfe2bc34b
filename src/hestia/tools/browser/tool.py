"""The model's browser. What a step amounts to is judged from the page as the model last saw it."""

import asyncio
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Struct, field

from hestia.app.actions import MODEL, Context, about, action
from hestia.core.grants import PERSONAL_LAYERS, READ, Effect
from hestia.core.images import image_of
from hestia.core.labels import OUTSIDE, PRIVATE
from hestia.lib import child_modules
from hestia.lib.errors import HestiaError, Refused
from hestia.lib.extras import require
from hestia.security.addresses import ban_of, web_address
from hestia.security.instructions import write_effects
from hestia.security.opening import open_file
from hestia.security.paths import label_of, readable
from hestia.tools.browser import logins
from hestia.tools.browser.wire import UNREACHABLE, Setup, Step, View
from hestia.tools.saving import free_path, save
from hestia.tools.web.pages import paged, room_in, unlinked

Verb = Literal[
    "navigate",
    "snapshot",
    "click",
    "type",
    "select",
    "press",
    "scroll",
    "back",
    "accept",
    "dismiss",
    "console",
    "screenshot",
    "download",
    "upload",
]
IDLE_SECONDS = 900
MAX_UPLOAD_BYTES = 25 * 2**20
_SESSIONS_KEPT = 16


class _Plan(Struct, frozen=True):
    step: Step
    effects: tuple[Effect, ...]
    path: str = ""


class _Seen(Struct):
    view: View | None = None
    plans: dict[tuple[str, ...], _Plan] = field(default_factory=dict)
    """As the gate judged them. Another call may change the view before one runs."""
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


_seen: dict[tuple[Path, str | None], _Seen] = {}


def _seen_by(context: Context) -> _Seen:
    key = (context.app.home.folder, context.session)
    _seen[key] = _seen.pop(key, _Seen())
    if len(_seen) > _SESSIONS_KEPT:
        del _seen[next(iter(_seen))]
    return _seen[key]


def _effects(context: Context, *, action: Verb, url: str, ref: str, text: str) -> tuple[Effect, ...]:
    require("browser", "The browser", "playwright")
    seen, asked = _seen_by(context), (action, url, ref, text)
    if context.links and seen.view:
        context.links.showing(seen.view.text)
    seen.plans[asked] = _plan(context, seen.view, *asked)
    return seen.plans[asked].effects


def _plan(context: Context, view: View | None, verb: str, url: str, ref: str, text: str) -> _Plan:
    if verb == "navigate" or (verb == "download" and url):
        step = Step(verb, url := web_address(url))
        if verb == "navigate":
            return _Plan(step, (Effect("fetch", url),))
        path = free_path(context, "downloads", text or url.partition("?")[0].rpartition("/")[2])
        return _Plan(step, (Effect("fetch", url), *write_effects(context, path)), path)
    if view is None:
        raise Refused("No page is open. Navigate to one first.")
    ref = ref.strip("[]@ ").removeprefix("ref=")
    if (element := view.elements.get(ref)) is None and (ref or verb in ("click", "type", "select", "upload")):
        raise Refused("Give a ref from the latest snapshot, such as e5.")
    if verb == "click" and element and element.link:
        # It is opened and not clicked, so none of the page's handlers runs.
        return _Plan(Step("navigate", link := web_address(element.link)), (Effect("fetch", link),))
    if verb == "upload" and element and element.host:
        if not (real := readable(context, text)).is_file() or real.stat().st_size > MAX_UPLOAD_BYTES:
            raise Refused(f"text must be the path of a file of at most {MAX_UPLOAD_BYTES // 2**20} MB.")
        # A yes to typing on a site is no yes to handing it files, so this is a destination of its own.
        effect = Effect("send", f"browser:{element.host}/upload", detail=f"upload the file {real}")
        return _Plan(Step(verb, ref=ref, text=real.name, host=element.host), (effect,), str(real))
    if verb in ("click", "type", "select", "press", "accept", "upload"):
        if verb == "accept" and not view.dialog:
            raise Refused("No dialog is open.")
        if not (host := element.host if element else view.focus):
            raise Refused("That is not a part of a web page. Navigate to one.")
        what = f"{verb} {element.words if element else view.dialog}"
        effect = Effect("send", f"browser:{host}", detail="".join(filter(str.isprintable, what)).strip())
        return _Plan(Step(verb, ref=ref, text=text, host=host), (effect,))
    if verb == "download" or (verb == "screenshot" and not text):
        path = free_path(context, f"{verb}s", text or view.download if verb == "download" else "page.png")
        return _Plan(Step(verb), write_effects(context, path), path)
    return _Plan(
        Step(verb, ref=ref, text=text), (READ if verb == "screenshot" else Effect("query", "browser"),)
    )


@action("browser", _effects, callers=MODEL)
async def browser(
    context: Context,
    action: Verb,
    url: str = "",
    ref: Annotated[str, about("From the snapshot")] = "",
    text: Annotated[
        str, about("Text, option, key, up/down, a file to upload, or a question about the screenshot")
    ] = "",
    offset: Annotated[int, about("", ge=0)] = 0,
) -> str:
    """Use a real browser, for forms, logins and JavaScript. accept and dismiss answer a dialog."""
    seen = _seen_by(context)
    if (plan := seen.plans.pop((action, url, ref, text), None)) is None:
        raise Refused("The same step is already under way.")
    if action == "scroll" and context.links and context.label.exposed:
        context.links.scrolled(down=not ref and text != "up")
    setup = setup_for(context)
    context.mark(OUTSIDE | PRIVATE if setup.logins else OUTSIDE)
    step = await _with_its_file(context, plan) if action == "upload" else plan.step
    async with seen.turn:
        if not (action == "snapshot" and offset and seen.view):
            view = msgspec.convert(await _take(context, setup, step), View)
            seen.view = msgspec.structs.replace(view, data=b"")
            if action in ("download", "screenshot") and not view.dialog:
                return await _deliver(context, plan, view.data)
            offset = offset if action == "console" else 0
        shown = paged(seen.view.text[offset:], offset, len(seen.view.text), room_in(context))
    return (
        shown if action == "console" else shown.replace("Go on with offset=", "Go on with snapshot, offset=")
    )


async def _with_its_file(context: Context, plan: _Plan) -> Step:
    context.mark(await label_of(context, [real := Path(plan.path)]))
    with open_file(real)[0] as file:
        return msgspec.structs.replace(plan.step, data=await asyncio.to_thread(file.read, MAX_UPLOAD_BYTES))


async def _take(context: Context, setup: Setup, step: Step) -> Any:
    take = partial(ask, context, "step", 150, session=context.session or "", step=step)
    if setup.cdp_url or not context.app.config.settings.browser.cloud.provider:
        return await take(setup=setup)
    from hestia.tools.browser import cloud

    address = await cloud.address(context, bool(step.url))
    try:
        return await take(setup=msgspec.structs.replace(setup, cdp_url=address))
    except HestiaError as error:
        if str(error) != UNREACHABLE:
            raise
        cloud.give_up(context, address)
        raise HestiaError("The rented browser cannot be reached. Navigating again rents another.") from None


async def _deliver(context: Context, plan: _Plan, data: bytes) -> str:
    if plan.path:
        return await save(context, plan.path, data)
    from hestia.tools.vision import look_at

    return unlinked(await look_at(context, image_of(data, "The screenshot"), plan.step.text))


def setup_for(context: Context) -> Setup:
    settings = context.app.config.settings.browser
    personal = set(context.grant.reads) >= set(PERSONAL_LAYERS)
    # Someone else runs a browser that is elsewhere, and would be handed every cookie.
    elsewhere = settings.cdp_url or settings.cloud.provider
    allowed = settings.logins == "always" or (settings.logins == "personal" and personal and not elsewhere)
    path = str(logins.path_in(context.app.home)) if allowed else None
    return Setup(ban_of(context.app), settings.executable, settings.cdp_url, settings.sandbox, path)


async def ask(context: Context, function: str, seconds: float, **arguments: Any) -> Any:
    child = context.app.children.get(child_modules.BROWSER, idle_seconds=IDLE_SECONDS)
    try:
        return await child.ask(function, seconds, **arguments)
    except TimeoutError:
        raise HestiaError(f"The browser did not answer within {seconds:g} seconds.") from None
