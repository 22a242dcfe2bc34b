"""`hestia setup`: a few questions, a real try of the model, and only then any change to the settings."""

import asyncio
import os
import shutil
import signal
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from msgspec.structs import asdict, replace

from hestia.agent.consult import Metered
from hestia.agent.invoke import invoke
from hestia.app.actions import App, Context
from hestia.config.config import Config
from hestia.config.settings import ModelSettings, PriceSettings, Settings
from hestia.core.messages import Request, UserMessage
from hestia.core.ports.services import Choice
from hestia.interfaces.output import Reporter, safe
from hestia.lib.errors import HestiaError, ModelError, Refused
from hestia.lib.text import any_case, clean, shorten
from hestia.lib.timezones import find_zone
from hestia.models import chatgpt, portal
from hestia.models.catalog import Catalog
from hestia.models.embedded.tiers import LADDER
from hestia.models.embedded.weights import place, source_of, spell_size
from hestia.models.endpoints import endpoint
from hestia.models.offers import served
from hestia.models.providers import find_provider
from hestia.security import sandbox

CUSTOM_KEY = "HESTIA_MODEL_KEY"
_OF_THE_SERVER = dict.fromkeys(("base_url", "api_key", "format", "headers"))
_OF_THE_MODEL = dict.fromkeys(("context_length", "max_tokens", "price", "reasoning_effort"))
"""Settings that must not outlive what they were written for."""
_WORKSPACE = "anthropic-workspace-id"
_LISTED = 12
_WORDS = ("", "y", "yes", "n", "no")


class _Draft(Config):
    """The settings as they would be with a choice, which is written nowhere until `save`."""

    def __init__(self, real: Config) -> None:
        super().__init__(real.home, _say)
        self._real = real
        self.changes: dict[str, Any] = {}
        """By name within the section `model`."""
        self.secrets: dict[str, str] = {}
        self.headers: dict[str, str] = {}
        """To add to those that stay."""

    @property
    def settings(self) -> Settings:
        changes = dict(self.changes)
        if "price" in changes:
            changes["price"] = PriceSettings()
        changes["headers"] = (
            {} if "headers" in changes else self._real.settings.model.headers
        ) | self.headers
        if changes.get("api_key"):
            changes["api_key"] = self.secrets[CUSTOM_KEY]
        return replace(self._real.settings, model=replace(self._real.settings.model, **changes))

    def secret(self, name: str) -> str | None:
        return self.secrets.get(name) or self._real.secret(name)

    def save(self, others: dict[str, Any]) -> None:
        chosen = self.settings.model
        for name, value in self.secrets.items():
            self._real.set_secret(name, value)
        if self.home.profile != "default":
            self._real.set((self._in_full(chosen) if self.changes else {}) | others)
            return
        values = {f"model.{name}": value for name, value in self.changes.items() if name != "price"}
        if "price" in self.changes and self._real.settings.model.price != PriceSettings():
            values["model.price"] = None
        self._real.set(values | _header_settings(self.headers) | others)

    def _in_full(self, chosen: ModelSettings) -> dict[str, Any]:
        """A profile that names a server inherits nothing of the default's model, so it says all or nothing."""
        values = {f"model.{name}": value for name, value in asdict(chosen).items() if name != "price"}
        values |= {f"model.price.{name}": value for name, value in asdict(chosen.price).items()}
        values["model.headers"] = None
        if self._real.inherits(chosen):
            return dict.fromkeys(values)
        return values | _header_settings(chosen.headers)


def _header_settings(headers: dict[str, str]) -> dict[str, str]:
    return {f"model.headers.{name}": value for name, value in headers.items()}


async def setup(app: App, portal: bool = False) -> None:
    _say("Hestia setup. Enter takes what is in [brackets]. Ctrl-C changes nothing.")
    try:
        draft = await _model(app, portal)
        zone = _time_zone(app.config)
        _describe_the_machine(app)
        _heading("The day")
        _say("Hestia can send you the day's plan each morning and its review each evening.")
        ritual = _confirm("Schedule both? It starts the daemon in the background.", False)
    except (click.Abort, asyncio.CancelledError):
        _say("\nThe settings were not changed." if portal else "\nNothing was changed.")
        raise click.Abort from None
    draft.save(zone)
    app.daemon.wake()
    if ritual:
        context = Context(app, "cli", Path.cwd(), at_terminal=True, emit=Reporter())
        _say(app.actions.get("ritual").show(await invoke(context, "ritual", {})))
        _say(f"`{app.home.command} ritual --morning 7:30 --evening 22:00` changes the times.")
    _say(f"\nSaved in {app.home.config}. Run `{app.home.command}` to chat.")


async def _model(app: App, portal: bool) -> _Draft:
    while True:
        _heading("Model")
        draft = _Draft(app.config)
        choices = await app.models.choices()
        if portal:
            choice, portal = next(choice for choice in choices if choice.provider == "nous"), False
        else:
            choice = _provider(choices, app.config.settings.model)
        try:
            await _fill_in(draft, choice)
        except ModelError as error:
            _say(str(error))
            continue
        if await _works(app, draft):
            return draft
        if not _confirm("Choose again?", True):
            return draft if _confirm("Save this choice although it failed?", False) else _Draft(app.config)


def _provider(choices: list[Choice], now: ModelSettings) -> Choice:
    current = _in_use(now)
    for number, choice in enumerate(choices, 1):
        marks = ([choice.state] if choice.state else []) + (["in use"] if choice.provider == current else [])
        row = f"{number:3}. {choice.provider:12}{choice.label:30}"
        click.echo(f"{row}{click.style(', '.join(marks), bold=True)}".rstrip())
    names = [choice.provider for choice in choices]
    default = current or next(choice.provider for choice in choices if choice.ready)
    while True:
        typed = _numbered(_ask("Provider", str(names.index(default) + 1)), names)
        with suppress(ModelError):
            return choices[names.index(find_provider(typed).name)]
        _say(f"Type a number from 1 to {len(names)}, or a provider's name.")


def _in_use(now: ModelSettings) -> str | None:
    with suppress(ModelError):
        return find_provider(now.provider or "").name
    return "custom" if now.base_url else None


async def _fill_in(draft: _Draft, choice: Choice) -> None:
    now, changes = draft.settings.model, draft.changes
    same = _in_use(now) == choice.provider
    changes["provider"] = choice.provider
    if not same:
        changes |= _OF_THE_SERVER | _OF_THE_MODEL
    models = list(choice.models)
    if choice.provider == "nous":
        await _portal(draft, choice)
    elif find_provider(choice.provider).subscription:
        await _chatgpt(draft, choice)
        models = await served(endpoint(find_provider(choice.provider), draft), draft.home) or list(
            find_provider(choice.provider).models
        )
    elif find_provider(choice.provider).cloud:
        _cloud(draft, choice)
    elif choice.key_variable:
        _hosted_key(draft, choice.key_variable)
    elif choice.provider != "local":
        offered = (now.base_url if same else None) or choice.base_url
        question = "Address (base URL)" if offered else "Address (base URL, such as http://127.0.0.1:8080/v1)"
        address = _ask(question, offered)
        if not same or address != now.base_url:
            # A key is for one server, and must not follow the settings to another.
            changes |= _OF_THE_SERVER | _OF_THE_MODEL | {"base_url": address}
            same = False
        if not find_provider(choice.provider).host_variable:
            _own_key(draft, "for none")
        if address != choice.base_url or not models:
            models = await served(endpoint(find_provider(choice.provider), draft), draft.home)
    for number, name in enumerate(models[:_LISTED], 1):
        _say(f"{number:3}. {name}{await _size_of(name) if choice.provider == 'local' else ''}")
    usual = (now.default if same else None) or next(iter(models), None)
    changes["default"] = _numbered(_ask("Model (a number or any name)" if models else "Model", usual), models)
    if changes["default"] != now.default:
        changes |= _OF_THE_MODEL


async def _size_of(embedded: str) -> str:
    tier = LADDER[embedded]
    if place(tier).exists():
        return " (on this machine)"
    with suppress(ModelError):
        tier = await source_of(tier)
    return f" (a download of {spell_size(tier.size)})"


def _own_key(draft: _Draft, otherwise: str) -> None:
    kept = "keeps the present one" if draft.settings.model.api_key else otherwise
    if key := _ask(f"API key (hidden; Enter {kept})", "", hidden=True):
        draft.secrets[CUSTOM_KEY], draft.changes["api_key"] = key, f"${{{CUSTOM_KEY}}}"


def _cloud(draft: _Draft, choice: Choice) -> None:
    if choice.provider == "azure":
        before = draft.settings.model.base_url
        address = _ask("Endpoint", before or draft.secret("AZURE_OPENAI_ENDPOINT"))
        if address != before:
            draft.changes |= _OF_THE_SERVER | {"base_url": address}
    _own_key(draft, "uses the cloud's own credentials")


async def _portal(draft: _Draft, choice: Choice) -> None:
    variable, settings = choice.key_variable or "", draft.settings.model
    url = settings.base_url or choice.base_url or ""
    if settings.api_key or draft.secret(variable):
        _hosted_key(draft, variable)
        return
    if portal.signed_in(draft.home, url) and _confirm("Keep the present sign-in?", True):
        return
    site = draft.secret("NOUS_PORTAL_URL") or portal.PORTAL
    _say(f"Use an API key from {site}, or sign in with an OAuth client id that Nous Research gave you.")
    if key := _ask("API key (hidden; Enter signs in)", "", hidden=True):
        # The provider's variable goes only to the provider's own address.
        if settings.base_url:
            draft.secrets[CUSTOM_KEY], draft.changes["api_key"] = key, f"${{{CUSTOM_KEY}}}"
        else:
            draft.secrets[variable] = key
        return

    def show(address: str, code: str) -> None:
        _say(f"Open {address} and approve the code {code}. Waiting...")

    await portal.sign_in(draft.home, site, _ask("Client id", draft.secret("NOUS_CLIENT_ID")), url, show)
    _say("Signed in.")


async def _chatgpt(draft: _Draft, choice: Choice) -> None:
    from hestia.lib.browser import open_browser

    home, url = draft.home, draft.settings.model.base_url or choice.base_url or ""
    if chatgpt.CHATGPT.signed_in(home, url):
        if _confirm("Keep the present sign-in?", True):
            return
        confirmed = await chatgpt.sign_out(home)
        _say("Signed out." if confirmed else "Signed out here. Disconnect Hestia in ChatGPT's settings too.")
    new_account = bool(chatgpt.registration(home).client_id) and not _confirm(
        "The same account as before?", True
    )
    site = draft.secret("CHATGPT_AUTH_URL") or chatgpt.AUTH_URL
    async with chatgpt.signing_in(home, site, url, new_account) as attempt:
        _say(f"Continue with ChatGPT at this address:\n{attempt.address}")
        # A browser that BROWSER names may not return before its page has loaded, which needs this loop.
        if await asyncio.to_thread(open_browser, attempt.address):
            _say("Waiting for the browser...")
            address = await attempt.returned()
        else:
            _say("After you approve, the browser goes to a page on 127.0.0.1 that does not load.")
            address = _ask("Paste that page's address", None)
        await attempt.finish(address)
    _say(f"Signed in. Hestia's requests count towards your plan. Limit them at {chatgpt.USAGE_URL}")


def _hosted_key(draft: _Draft, variable: str) -> None:
    if os.environ.get(variable) and not draft.settings.model.api_key and draft.home.profile == "default":
        _say(f"Using the key in {variable}. To use another, change that variable in your environment.")
        return
    known = draft.settings.model.api_key or draft.secret(variable)
    question = "API key (hidden; Enter keeps the present one)" if known else "API key (hidden)"
    if key := _ask(question, "" if known else None, hidden=True):
        if os.environ.get(variable):
            draft.secrets[CUSTOM_KEY], draft.changes["api_key"] = key, f"${{{CUSTOM_KEY}}}"
        else:
            draft.secrets[variable], draft.changes["api_key"] = key, None


async def _works(app: App, draft: _Draft) -> bool:
    _say(f"Trying {draft.settings.model.default} with one short request...")
    reporter, catalog = Reporter(), Catalog(draft)
    try:
        model = Metered(Context(app, "cli", app.home.root), await catalog.get(None, reporter), "setup")
        reply = await model.reply(Request("Be brief.", (UserMessage("Say hello in three words."),)), reporter)
    except HestiaError as error:
        if _WORKSPACE in str(error) and not draft.headers:
            _say("This key can act in several workspaces. The Console lists them in Settings → Workspaces.")
            draft.headers[_WORKSPACE] = _ask("Workspace id (wrkspc_...)", None)
            return await _works(app, draft)
        _say(f"It failed. {error}")
        return False
    finally:
        await catalog.close()
    _say(f'It works, and said: "{shorten(reply.text, 60)}"')
    if model.tiny:
        _say("This model is given no tools, so it can only talk. Slash commands still work.")
    return True


def _time_zone(config: Config) -> dict[str, str]:
    """The setting to change. A zone that is only confirmed goes on following the machine."""
    _heading("Time zone")
    present = None
    with suppress(Refused):
        present = str(config.zone)
    while True:
        try:
            name = str(find_zone(_ask("Schedules use", present)))
        except Refused as error:
            _say(str(error))
        else:
            return {} if name == present else {"timezone": name}


def _describe_the_machine(app: App) -> None:
    _heading("Sandbox")
    if (backend := app.config.settings.terminal.backend) != "local":
        _say(f"Commands go to the {backend} backend. `hestia doctor sandbox` tries it.")
    elif sandbox.available():
        _say(
            "The sandbox works. Commands write only in the working folder, and ask before using the network."
        )
    else:
        _say(f"There is no working sandbox, so every command will ask first. {sandbox.remedy()}")
    _heading("Your files")
    _say(f"Identity  {any_case(app.home.folder, 'SOUL.md')} (write it to give Hestia its character)")
    _say(f"Notes     {any_case(app.home.folder, 'memories')} (USER.md and MEMORY.md)")
    _say(f"Vault     {app.config.vault}")


def _numbered(typed: str, names: Sequence[str]) -> str:
    return {str(number): name for number, name in enumerate(names, 1)}.get(typed, typed)


def _confirm(question: str, default: bool) -> bool:
    while (word := _ask(f"{question} [{'Y/n' if default else 'y/N'}]", "").lower()) not in _WORDS:
        _say("Type y or n.")
    return word.startswith("y") if word else default


def _ask(question: str, default: str | None, hidden: bool = False) -> str:
    # The event loop's handler would only note a Ctrl-C, and leave this waiting for a line.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        while True:
            label = safe(f"{question} [{default}]" if default else question)
            typed = clean(click.prompt(label, "", hide_input=hidden, show_default=False)).strip()
            if not typed.isprintable():
                _say("That holds a control character. Type it again.")
            elif typed or default is not None:
                return typed or default or ""
    finally:
        signal.signal(signal.SIGINT, handler)


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _say(text: str) -> None:
    width = max(shutil.get_terminal_size().columns - 1, 20)
    for line in safe(text).split("\n"):
        click.echo(textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False))
