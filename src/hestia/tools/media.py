"""Looking at images, and making them."""

import asyncio
import re
from base64 import b64decode
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from hestia.agent.meter import charged
from hestia.app.actions import MODEL, Context, about, action
from hestia.core.grants import Effect
from hestia.core.images import MAX_IMAGE_BYTES, image_of
from hestia.core.labels import OUTSIDE
from hestia.lib.errors import HestiaError, Refused
from hestia.lib.timeouts import time_limit
from hestia.security.addresses import web_address
from hestia.security.instructions import write_effects
from hestia.security.opening import open_file
from hestia.security.paths import label_of, readable
from hestia.tools.files import missing
from hestia.tools.saving import free_path, save
from hestia.tools.vision import look_at
from hestia.tools.web.backends import NOUS_REFUSAL
from hestia.tools.web.pages import read_bytes, unlinked
from hestia.tools.web.service import Service, TurnedAway, call, credentials, understood

SECONDS = 240
_SHAPES = {
    "square": ("1024x1024", "square_hd"),
    "landscape": ("1536x1024", "landscape_4_3"),
    "portrait": ("1024x1536", "portrait_4_3"),
}


class _Painter(Struct, frozen=True):
    service: Service
    model: str
    usd: float
    """A cautious guess for one image. No service says beforehand what it will charge."""


_FAL = Service("fal", "https://queue.fal.run", "FAL_KEY", scheme="Key ")
_NOUS = Service("Nous images", "https://fal-queue-gateway.nousresearch.com", scheme="Key ", portal=True)
_PAINTERS = {
    "fal": _Painter(_FAL, "fal-ai/flux-2/klein/9b", 0.1),
    "openai": _Painter(
        Service("OpenAI", "https://api.openai.com/v1", "OPENAI_API_KEY"), "gpt-image-2.6-flare", 0.25
    ),
    "nous": _Painter(replace(_NOUS, refusal=NOUS_REFUSAL), "fal-ai/flux-2/klein/9b", 0.1),
}


def _is_address(image: str) -> bool:
    return bool(re.match(r"(?i)\s*https?://", image))


def _looks(context: Context, *, image: str) -> tuple[Effect, ...]:
    if _is_address(image):
        return (Effect("fetch", web_address(image)),)
    return (Effect("read", str(readable(context, image))),)


@action("vision_analyze", _looks, callers=MODEL)
async def vision_analyze(
    context: Context, image: Annotated[str, about("A path or a URL")], question: str = "Describe it."
) -> str:
    """Look at an image, a photo or a screenshot, and answer a question about it."""
    if _is_address(image):
        return unlinked(await look_at(context, image_of(await read_bytes(context, image), "That"), question))
    real = readable(context, image)
    try:
        file, size = open_file(real)
    except FileNotFoundError:
        raise missing(context, image, real) from None
    with file:
        if size > MAX_IMAGE_BYTES:
            raise Refused(f"{image} is {size / 2**20:.0f} MB, and the limit for an image is 20 MB.")
        found = image_of(await asyncio.to_thread(file.read, MAX_IMAGE_BYTES), image)
    context.mark(await label_of(context, [real]))
    return await look_at(context, found, question)


def _paints(context: Context) -> tuple[Effect, ...]:
    # It is paid for, so it must not be run again after a crash: the write sees to that.
    return (Effect("query", "image_gen"), *write_effects(context, "images/image.png"))


@action("image_generate", _paints, callers=MODEL)
async def image_generate(
    context: Context,
    prompt: Annotated[str, about("", min_length=1, max_length=8000)],
    shape: Literal["square", "landscape", "portrait"] = "square",
) -> str:
    """Draw a picture or an illustration. It is made from a description, and saved in the working folder."""
    name, painter = _chosen(context)
    service = painter.service
    headers = await credentials(context, service, context.app.config.settings.image_gen.api_key)
    async with charged(context, "image", f"{name}:{painter.model}", painter.usd) as cost:
        size, named_size = _SHAPES[shape]
        path, body = f"/{painter.model}", {"prompt": prompt, "image_size": named_size}
        if name == "openai":
            path, body = "/images/generations", {"model": painter.model, "prompt": prompt, "size": size}
        try:
            answer = await call(
                context=context, service=service, path=path, headers=headers, body=body, seconds=SECONDS
            )
        except TurnedAway:
            cost(0)
            raise
    context.mark(OUTSIDE)
    with understood(service):
        made = answer["data"][0] if name == "openai" else await _queued(context, service, headers, answer)
        inline = made.get("b64_json") or (made["url"].startswith("data:") and made["url"].partition(",")[2])
        data = b64decode(inline) if inline else await read_bytes(context, made["url"])
    kind = image_of(data, f"What {service.label} sent").media_type.removeprefix("image/")
    words = "-".join(re.findall(r"\w+", prompt.lower())[:5])[:40] or "image"
    return await save(context, free_path(context, "images", f"{words}.{kind}"), data)


def _chosen(context: Context) -> tuple[str, _Painter]:
    config, settings = context.app.config, context.app.config.settings.image_gen
    keyed = (name for name, each in _PAINTERS.items() if config.secret(each.service.key_variable))
    name: str = settings.provider or ""
    if not (name := name or ("openai" if settings.base_url else next(keyed, ""))):
        raise Refused(
            "Making images needs FAL_KEY or OPENAI_API_KEY (see `hestia secrets set`), or image_gen.provider."
        )
    painter = _PAINTERS[name]
    service = painter.service
    if settings.base_url:
        # The key for OpenAI is not for any server that speaks its format.
        other = Service("The image server", "", refusal="Check image_gen.api_key.")
        service = replace(other if name == "openai" else service, base_url=settings.base_url)
    usd = painter.usd if settings.price_usd is None else settings.price_usd
    return name, _Painter(service, settings.model or painter.model, usd)


async def _queued(context: Context, service: Service, headers: dict[str, str], ticket: Any) -> Any:
    """Waits for a place in fal's queue. Only the paths are taken from it, so that the key goes nowhere else."""
    status, result = (urlsplit(ticket[name]).path for name in ("status_url", "response_url"))
    origin, pause = replace(service, base_url="/".join(service.base_url.split("/")[:3])), 0.05
    try:
        async with time_limit(SECONDS):
            while (
                await call(
                    context=context,
                    service=origin,
                    path=f"/{status[1:]}",
                    headers=headers,
                    body=None,
                    seconds=30,
                )
            )["status"] != "COMPLETED":
                await asyncio.sleep(pause := min(2, pause * 2))
    except TimeoutError:
        raise HestiaError(f"{service.label} had not finished after {SECONDS} seconds.") from None
    return (
        await call(
            context=context, service=origin, path=f"/{result[1:]}", headers=headers, body=None, seconds=60
        )
    )["images"][0]
