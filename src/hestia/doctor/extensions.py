"""What the owner has added: accounts, plugins, hooks, MCP servers, skills and extras."""

from collections.abc import AsyncIterator
from importlib.util import find_spec

from msgspec.structs import astuple

from hestia.accounts import tokens
from hestia.admin.extras import list_extras
from hestia.app.actions import Context
from hestia.core.labels import OUTSIDE
from hestia.doctor.findings import Finding, Step
from hestia.lib.errors import HestiaError
from hestia.memory.provider import kind_of, lacking, place_of
from hestia.memory.providers import sending
from hestia.memory.providers.actions import choices
from hestia.tools.mcp import cache
from hestia.tools.plugins.actions import list_plugins

_UNCONFINED = "These run outside the sandbox, with all your rights"


async def plugins(context: Context) -> AsyncIterator[Finding]:
    running = [plugin for plugin in await list_plugins(context) if plugin.enabled]
    hooks = [hook for event in astuple(context.app.config.settings.hooks) for hook in event]
    names = [*(f"the plugin {p.name}" for p in running), *(f"the hook `{hook.command}`" for hook in hooks)]
    if names:
        yield Finding("note", f"{_UNCONFINED}: {', '.join(names)}.", "Keep only those that you have read.")
    else:
        yield Finding("ok", "No plugin or hook runs.")
    for plugin in running:
        for problem in plugin.problems:
            remedy = f"Fix it, or: hestia plugins disable {plugin.name}"
            step = Step(
                "Switch it off", "Fix it, or do without it.", "plugins.disable", {"name": plugin.name}
            )
            yield Finding("warning", f"{plugin.name}: {problem}", remedy, step=step)


async def mcp(context: Context) -> AsyncIterator[Finding]:
    """From what was last seen. Starting a server could download it."""
    home = context.app.home
    servers = {name: one for name, one in context.app.config.settings.mcp_servers.items() if one.enabled}
    if not servers:
        yield Finding("ok", "No server is switched on.")
    for name, server in servers.items():
        remedy = f"hestia mcp test {name}"
        if outage := cache.outage_of(home, name, server):
            context.mark(OUTSIDE)
            yield Finding("warning", f"{name} was down when it was last tried. {outage.reason}", remedy)
        elif not (listing := cache.listing_of(home, name, server)):
            yield Finding("note", f"{name} has not been tried.", remedy)
        elif listing.broken:
            yield Finding("warning", f"{len(listing.broken)} of {name}'s tools cannot be used.", remedy)
        else:
            yield Finding("ok", f"{name} answered when it was last tried.")
    if programs := [name for name, server in servers.items() if server.command]:
        yield Finding("note", f"{_UNCONFINED}: {', '.join(programs)}.")


async def accounts(context: Context) -> AsyncIterator[Finding]:
    config = context.app.config
    if not config.settings.accounts:
        yield Finding("ok", "No Google or Microsoft account is connected.")
    for name, account in config.settings.accounts.items():
        try:
            await tokens.check(config, name)
            yield Finding("ok", f"{account.address} is signed in.")
        except tokens.SignInExpired as error:
            yield Finding("failed", str(error))
        except HestiaError as error:
            yield Finding("warning", f"The sign-in of {account.address} could not be checked. {error}")


async def memory(context: Context) -> AsyncIterator[Finding]:
    """From what was last seen. A round trip may cost money."""
    app = context.app
    if not (name := app.config.settings.memory.outside):
        yield Finding("ok", "No outside memory is set up.")
        return
    waiting, kind = len(await sending.waiting(app)), await kind_of(app, name)
    if name not in await choices(app):
        text = f"memory.provider is {name}, which nothing supplies."
        step = Step("Stop using it", "What it holds stays there.", "memory.off")
        yield Finding("failed", text, "hestia memory off", step=step)
    elif kind and (lack := lacking(place_of(app, kind))):
        yield Finding("failed", f"{name} cannot be used. {lack}")
    elif waiting and await sending.is_failing(app):
        yield Finding(
            "warning",
            f"{name} failed when it was last tried. Turns that wait: {waiting}.",
            "hestia memory sync",
            step=Step("Try again", f"The turns that wait are sent to {name}.", "memory.sync"),
        )
    else:
        text = f"{name} is set up. Turns that wait: {waiting}."
        yield Finding("ok", text, "`hestia memory status` tries it.")


async def skills(context: Context) -> AsyncIterator[Finding]:
    found = await context.app.store.skills.all()
    yield Finding("ok", f"Usable: {sum(not skill.problem for skill in found)}.")
    for skill in found:
        if skill.problem:
            context.mark(OUTSIDE)  # The problem may quote the skill.
            yield Finding("warning", f"{skill.path} cannot be used. {skill.problem}", "Fix it or remove it.")


async def extras(context: Context) -> AsyncIterator[Finding]:
    settings = context.app.config.settings
    installed = [extra.name for extra in await list_extras(context) if extra.installed]
    yield Finding("ok", f"Installed: {', '.join(installed) or 'none'}.")
    for extra, module, setting, used in (
        ("mcp", "mcp", "mcp_servers", settings.mcp_servers),
        ("mail", "imapclient", "mail.imap", settings.mail.imap),
        ("mail", "imapclient", "An account for mail", tokens.mail_account(settings)),
        ("calendar", "icalendar", "calendars", settings.calendars),
        ("calendar", "icalendar", "caldav", settings.caldav),
    ):
        if used and not find_spec(module):
            step = Step("Install it", "It downloads its packages.", "extras.install", {"names": extra})
            text = f"{setting} is set, and needs `{extra}`."
            yield Finding("failed", text, f"hestia extras install {extra}", step=step)
