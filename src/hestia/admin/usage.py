"""What has been spent, and what each part of the prompt costs."""

from calendar import monthrange
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Annotated

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hestia.agent.prompt import compose
from hestia.agent.size import message_size, size, tokens
from hestia.agent.transcript import messages_of, standing
from hestia.app.actions import Context, about, action
from hestia.config.settings import ModelSettings
from hestia.core.events import Opened
from hestia.core.grants import READ
from hestia.core.labels import OUTSIDE
from hestia.core.messages import ToolSpec
from hestia.core.ports.services import CAUTIOUS
from hestia.core.spending import Grouping, Sum
from hestia.core.stream import discard
from hestia.lib.errors import HestiaError, ModelError
from hestia.models.embedded.tiers import LADDER
from hestia.models.references import resolve

_FEES = {
    "search": "web.price_usd",
    "image": "image_gen.price_usd",
    "voice": "voice.stt.price_usd, voice.tts.price_usd",
    "browser": "browser.cloud.price_usd",
    "message": "channels.NAME.price_usd",
    "memory": "memory.price_usd",
}


class Unpriced(Struct, frozen=True):
    model: str
    guess: tuple[float, float] | None
    """The dollars for a million tokens in and out that it counts at. With None, it counts only in tokens."""


class Spent(Struct, frozen=True):
    session: Sum | None
    today: Sum
    month: Sum
    forecast_usd: float
    """For the whole month, if the rest of it goes like the last seven days."""
    caps: dict[str, float]
    by_day: list[Sum]
    by_profile: list[Sum]
    by_job: list[Sum]
    by_model: list[Sum]
    by_purpose: list[Sum]
    unpriced: list[Unpriced]
    """Those of the models used that still have no real price."""


class Part(Struct, frozen=True):
    name: str
    characters: int
    tokens: int
    share: float
    usd: float | None
    """For one request, with nothing cached."""


class Prompt(Struct, frozen=True):
    parts: list[Part]
    characters: int
    tokens: int
    system: str
    tools: tuple[ToolSpec, ...]


def _total(key: str, sums: list[Sum]) -> Sum:
    calls, input, output, cached, usd, unpriced = (
        sum(row[n] for row in map(msgspec.structs.astuple, sums)) for n in range(1, 7)
    )
    return Sum(
        key=key,
        calls=calls,
        input=input,
        output=output,
        cached=cached,
        usd=round(usd, 6),
        unpriced_tokens=unpriced,
    )


def _line(row: Sum) -> str:
    hits = f"{row.cached / row.input:.0%}" if row.input else "-"
    cost = f"${row.usd:,.4f}" + ("+" if row.unpriced_tokens else "")
    return f"{row.key[:34]:34}{row.calls:7,}{row.input:13,}{hits:>8}{row.output:11,}{cost:>12}"


def _show(spent: Spent) -> str:
    lines = [f"{'':34}{'Calls':>7}{'Tokens in':>13}{'Cached':>8}{'Out':>11}{'Cost':>12}"]
    lines += map(_line, filter(None, (spent.session, spent.today, spent.month)))
    for name in ("day", "profile", "job", "model", "purpose"):
        if rows := getattr(spent, f"by_{name}"):
            lines += [f"\nBy {name}", *map(_line, rows if name == "purpose" else rows[:10])]
    caps = ", ".join(f"budget.{name} {value:,.10g}" for name, value in spent.caps.items())
    lines.append(f"\nForecast for the month: ${spent.forecast_usd:,.2f}. Caps: {caps}.")
    if spent.month.unpriced_tokens:
        lines.append(
            "+ means that a server of your own named no cost. If it has one: hestia models price MODEL IN OUT"
        )
    used = {row.key for row in spent.by_purpose}
    if settings := [setting for purpose, setting in _FEES.items() if purpose in used]:
        lines.append(
            f"Fees that a service does not report are estimates. To correct them: {', '.join(settings)}"
        )
    return "\n".join(lines)


@action("usage", [READ], show=_show)
async def usage(
    context: Context,
    *,
    days: Annotated[int, about("How many days the breakdowns cover.", ge=1, le=3660)] = 30,
) -> Spent:
    """Show spending by day, profile, job and model, with cache hits and a forecast."""
    app, zone = context.app, context.app.config.zone
    now = app.clock.now().astimezone(zone)
    today = now.date()

    async def sums(first: date, last: date, by: Grouping, session: str | None = None) -> list[Sum]:
        start, end = (datetime.combine(day, time(), zone) for day in (first, last + timedelta(days=1)))
        return await app.store.spending.sums(start, end, by, session)

    first = today - timedelta(days=days - 1)
    every = (today - timedelta(days=back) for back in range(max(days, 7)))
    daily = [_total(str(day), await sums(day, day, "profile")) for day in every]
    month = _total("This month", await sums(today.replace(day=1), today, "profile"))
    # Days before the first call say nothing about the pace.
    week = daily[: max((n + 1 for n, day in enumerate(daily[:7]) if day.calls), default=1)]
    forecast = month.usd + sum(day.usd for day in week) / len(week) * (
        monthrange(today.year, today.month)[1] - today.day
    )
    known = {state.job.id: state.job for state in await app.store.jobs.all()}
    names = {id: job.name for id, job in known.items()}
    jobs = []
    for row in await sums(first, today, "job"):
        if row.key and row.key not in names:
            for last in await app.store.jobs.occurrences(row.key, 1):
                names[row.key] = f"{last.name} (removed)"
                context.mark(OUTSIDE)  # Its label went with it.
        if row.key:
            jobs.append(replace(row, key=f"{row.key} {names.get(row.key, '')}".strip()))
    for id in known.keys() & {row.key.partition(" ")[0] for row in jobs}:
        context.mark(known[id].label)
    own = await sums(date(1970, 1, 2), today, "session", context.session) if context.session else None
    caps = {
        name: value
        for name, value in msgspec.structs.asdict(app.config.settings.budget).items()
        if value is not None
    }
    models = await sums(first, today, "model")
    return Spent(
        session=None if own is None else _total("This conversation", own),
        today=replace(daily[0], key="Today"),
        month=month,
        forecast_usd=round(forecast, 2),
        caps=caps,
        by_day=[day for day in daily[:days] if day.calls],
        by_profile=await sums(first, today, "profile"),
        by_job=jobs,
        by_model=models,
        by_purpose=await sums(first, today, "purpose"),
        unpriced=[one for used in models if (one := await _unpriced(context, used))],
    )


async def _unpriced(context: Context, used: Sum) -> Unpriced | None:
    from hestia.models.offers import price_of

    app, wanted = context.app, None
    with suppress(HestiaError):  # Its server may have left the settings since.
        wanted = resolve(used.key, app.config.settings)
    if not (wanted and used.key == f"{wanted.prefix}:{wanted.model}" and (used.usd or used.unpriced_tokens)):
        return None
    price = await price_of(app.config, wanted, wanted.model or "")
    if (price and not price.guessed) or await app.store.spending.reported(used.key) or not used.input:
        return None
    guessed = price is not None or not used.unpriced_tokens
    return Unpriced(used.key, (CAUTIOUS.input, CAUTIOUS.output) if guessed else None)


def _show_prompt(prompt: Prompt) -> str:
    lines = [prompt.system, "", f"{'Part':22}{'Characters':>11}{'Tokens':>8}{'Share':>7}{'A request':>11}"]
    for part in prompt.parts:
        cost = "" if part.usd is None else f"${part.usd:.5f}"
        lines.append(
            f"{part.name:22}{part.characters:11,}{part.tokens:8,}{part.share:7.0%}{cost:>11}".rstrip()
        )
    return "\n".join([*lines, f"{'All':22}{prompt.characters:11,}{prompt.tokens:8,}  (tokens are estimated)"])


@action("prompt", [READ], show=_show_prompt)
async def prompt(
    context: Context, *, session: Annotated[str | None, about("Count this session's history too.")] = None
) -> Prompt:
    """Show the system prompt that a chat in this folder gets, and what each part of a request costs."""
    app, chosen = context.app, context.app.config.settings.model
    id = (await app.store.log.get(session)).id if session else context.session
    model = None
    # Looking must not set off a first run's choice, or a download.
    if (chosen.provider or chosen.base_url) and chosen.provider != "local":
        with suppress(ModelError):
            model = await app.models.get((await app.store.log.get(id)).model if id else None, discard)
    reader = replace(context, caller="model", window=model.context_length if model else context.window)
    small, tiny = (model.small, model.tiny) if model else _embedded_size(chosen)
    opened: Opened = await compose(reader, small, tiny)
    sizes = {
        section.__name__: size(await section(replace(reader, emit=discard), small))
        for section in app.sections
    }
    system = opened.system
    if opened.small:
        from hestia.agent.small.request import fixed_prompt

        fixed = fixed_prompt(opened.tools)
        system = f"{fixed.system}\n\n{system}".rstrip()
        sizes |= {
            "guidance and tools": size(fixed.system),
            "examples": sum(map(message_size, fixed.messages)),
        }
    else:
        sizes |= {f"tool {tool.name}": len(msgspec.json.encode(tool)) for tool in opened.tools}
    events = standing(await app.store.log.window(id)) if id else []
    sizes["history"] = sum(map(message_size, messages_of(events)))
    total, price = sum(sizes.values()), model.price if model else None
    parts = [
        Part(
            name,
            count,
            tokens(count) if count else 0,
            round(count / total, 3),
            (tokens(count) * price.input / 1e6 if count else 0) if price else None,
        )
        for name, count in sizes.items()
    ]
    return Prompt(parts, total, tokens(total), system, opened.tools)


def _embedded_size(chosen: ModelSettings) -> tuple[bool, bool]:
    """Whether it is small, and whether tiny."""
    if chosen.small is not None:
        return chosen.small, False
    tier = LADDER.get((chosen.default or "").lower()) if chosen.provider == "local" else None
    return (tier.small, tier.tiny) if tier else (False, False)
