"""Connect a Google or Microsoft account, for its mail, calendar and contacts."""

import asyncio
import re
import time
from contextlib import suppress
from itertools import count
from typing import Annotated

from msgspec import Struct
from msgspec.structs import asdict, replace

from hestia.accounts import client_id, consent, tokens
from hestia.accounts.copies import drop_copies
from hestia.accounts.providers import PROVIDERS, SERVICES, Kind, Service
from hestia.app.actions import App, Context, about, action
from hestia.app.forms import tell_now
from hestia.config.config import Config
from hestia.config.settings import AccountSettings
from hestia.core.grants import CONTROL, READ
from hestia.lib.errors import HestiaError, NotFound, Refused
from hestia.lib.extras import require

_Name = Annotated[str, about("As `accounts list` shows it, or its address.")]
_Services = Annotated[str, about("Some of mail, calendar and contacts, with commas between.")]
_NoBrowser = Annotated[bool, about("Only print the address to sign in at.")]
_DeviceCode = Annotated[bool, about("For Microsoft: sign in by typing a short code on another device.")]


class Listed(Struct, frozen=True):
    name: str
    kind: Kind
    address: str
    services: tuple[Service, ...]


def _show(accounts: list[Listed]) -> str:
    lines = [f"{one.name}: {one.address}, for {', '.join(one.services) or 'nothing'}" for one in accounts]
    return "\n".join(lines) or "No accounts. `hestia accounts add google` or `microsoft` connects one."


@action("accounts.list", [READ], show=_show)
async def list_accounts(context: Context) -> list[Listed]:
    """List the accounts, and what each is used for."""
    accounts = context.app.config.settings.accounts.items()
    return [Listed(name, one.kind, one.address, one.services) for name, one in accounts]


@action("accounts.add", [CONTROL], callers=("cli", "api"))
async def add(
    context: Context,
    provider: Annotated[str, about("`google` or `microsoft`.")],
    *,
    client: Annotated[str, about("Your app's client id, or the file that Google gave you for it.")] = "",
    services: _Services = "mail,calendar,contacts",
    name: Annotated[str, about("A name for the account. By default, the provider's.")] = "",
    tenant: Annotated[str, about("For a Microsoft app of one organization: the directory's id.")] = "",
    no_browser: _NoBrowser = False,
    device_code: _DeviceCode = False,
) -> str:
    """Sign in to an account. The first time, it guides you through registering an app of your own."""
    config, wanted = context.app.config, _services(services)
    known = config.settings.accounts
    if not (kind := next((one for one in PROVIDERS if one == provider.lower()), None)):
        raise Refused(
            "Name google or microsoft. For others, see `hestia mail setup` and `hestia calendars add`."
        )
    if not re.fullmatch(r"([a-z][a-z0-9-]{0,39})?", name):
        raise Refused("An account's name is lower-case letters, digits and -, as in work.")
    if name in known:
        raise Refused(
            f"There is an account {name} already. `hestia accounts login {name}` signs in to it again."
        )
    if not re.fullmatch(r"([A-Za-z0-9][A-Za-z0-9.-]*)?", tenant):
        raise Refused("--tenant is a directory's id, or its domain.")
    earlier = next((name for name, one in known.items() if one.kind == kind), "")
    like = known.get(earlier, AccountSettings(kind))
    if client:
        own = await client_id.read(context, kind, client)
    elif like.client_id:
        own, tenant = _saved_client(config, earlier), tenant or like.tenant
    elif context.in_person or context.caller != "cli":
        own = await client_id.ask(context, kind)
    else:
        raise Refused(f"{client_id.STEPS[kind]}\nThen give it with --client.")
    settings = AccountSettings(
        kind=kind,
        client_id=own.client_id,
        services=wanted,
        tenant=tenant or "common",
        base_url=config.secret("ACCOUNTS_BASE_URL"),
    )
    return await _sign_in(context, name, settings, own.client_secret, not no_browser, device_code)


@action("accounts.login", [CONTROL], callers=("cli", "api"))
async def login(
    context: Context,
    name: _Name = "",
    *,
    services: _Services = "",
    client: Annotated[str, about("Another client id or file, if your app has changed.")] = "",
    no_browser: _NoBrowser = False,
    device_code: _DeviceCode = False,
) -> str:
    """Sign in again, when a sign-in has expired or to change what the account is used for."""
    config = context.app.config
    name, was = _find(config, name)
    own = await client_id.read(context, was.kind, client) if client else _saved_client(config, name)
    wanted = _services(services) if services else was.services or SERVICES
    settings = replace(was, client_id=own.client_id, services=wanted)
    return await _sign_in(context, name, settings, own.client_secret, not no_browser, device_code)


async def _sign_in(
    context: Context, name: str, settings: AccountSettings, secret: str, may_open: bool, device_code: bool
) -> str:
    """Microsoft wants one consent for mail and one for the rest. The first stands if the second fails."""
    app, provider, browser = context.app, PROVIDERS[settings.kind], consent.Browser(context, may_open)
    if settings.kind == "google" and not secret:
        raise Refused("The client's secret is missing here. Give the client's id or file with --client.")
    if device_code and not provider.device:
        raise Refused(f"{provider.label} gives no mail or calendar by a device code. Use --no-browser.")
    resources = [*dict.fromkeys(provider.services[service].resource for service in settings.services)]
    given, notes = dict[str, consent.Consent](), []
    for resource in resources:
        if len(resources) > 1:
            asked = [one for one in settings.services if provider.services[one].resource == resource]
            await tell_now(
                context, f"Sign-in {len(given) + 1} of {len(resources)}, for {' and '.join(asked)}."
            )
        try:
            if device_code:
                found = await consent.by_device_code(context, settings, resource)
            else:
                found = await consent.in_browser(settings, secret, resource, browser)
            if settings.address.lower() not in ("", found.address):
                raise Refused(f"You signed in as {found.address}, but this account is {settings.address}.")
        except HestiaError as error:
            if not given:
                raise type(error)(f"{error} Nothing was changed.") from None
            notes.append(str(error))
        else:
            given[resource], settings = found, replace(settings, address=found.address)
    if not any(one.services for one in given.values()):
        raise HestiaError(
            "Hestia was allowed nothing, so nothing was changed. Tick the boxes when you sign in."
        )
    name, settings = name or _name_for(app.config, settings), replace(settings, signed_in=int(time.time()))
    services = await _save(app.config, name, settings, secret, given)
    if lacking := [service for service in settings.services if service not in services]:
        again = f"{app.home.command} accounts login {name} --services {','.join(settings.services)}"
        notes.append(f"Not allowed: {', '.join(lacking)}. To allow that too: {again}")
    head = f"Connected {settings.address} as {name}, for {', '.join(services)}."
    return "\n".join([head, *notes, *_next_steps(app, settings.address, services)])


async def _save(
    config: Config, name: str, settings: AccountSettings, secret: str, given: dict[str, consent.Consent]
) -> list[Service]:
    """Returns the services that the account now has. One whose consent failed keeps its earlier sign-in."""
    access, was = PROVIDERS[settings.kind].services, config.settings.accounts.get(name, AccountSettings())
    kept = [one for one in was.services if access[one].resource not in given]
    allowed = [*kept, *(service for one in given.values() for service in one.services)]
    services = [service for service in settings.services if service in allowed]
    if secret:
        await config.set_secret_async(tokens.secret_name(name, "client_secret"), secret)
    for resource in {one.resource for one in access.values()}:
        if not any(access[service].resource == resource for service in services):
            await tokens.keep(config, name, resource, None)
        elif resource in given:
            await tokens.keep(config, name, resource, given[resource].refresh_token)
    changed = {
        key: value for key, value in asdict(settings).items() if value not in (None, getattr(was, key))
    }
    changed |= {"kind": settings.kind, "services": services}
    await config.set_async({f"accounts.{name}.{key}": value for key, value in changed.items()})
    unused = [service for service in SERVICES if service not in services]
    await asyncio.to_thread(drop_copies, config.home, settings.kind, settings.address, unused)
    return services


def _next_steps(app: App, address: str, services: list[Service]) -> list[str]:
    steps, used = [], tokens.mail_account(app.config.settings)
    if "mail" in services and not (used and app.config.settings.accounts[used].address == address):
        steps.append(
            f"Mail stays as it was set up. To use this mailbox: {app.home.command} mail setup {address}"
        )
    for service, modules in (("mail", ["imapclient"]), ("calendar", ["icalendar", "recurring_ical_events"])):
        try:
            if service in services:
                require(service, f"Its {service}", *modules)
        except HestiaError as error:
            steps.append(str(error))
    return steps


@action("accounts.test", [READ])
async def test(context: Context, name: _Name = "") -> str:
    """Check that each sign-in still works."""
    config = context.app.config
    names = [_find(config, name)[0]] if name else list(config.settings.accounts)
    lines, failed = [], False
    for one in names:
        try:
            await tokens.check(config, one)
            lines.append(f"{one}: {config.settings.accounts[one].address} is signed in.")
        except HestiaError as error:
            lines.append(f"{one}: {error}")
            failed = True
    if failed:
        raise HestiaError("\n".join(lines))
    return "\n".join(lines) or _show([])


@action("accounts.remove", [CONTROL])
async def remove(
    context: Context, name: Annotated[str, about("Its name or its address.", min_length=1)]
) -> str:
    """Forget an account's sign-in, and Hestia's copies of its events and contacts. The provider keeps everything."""
    app, config = context.app, context.app.config
    name, settings = _find(config, name)
    provider = PROVIDERS[settings.kind]
    resources = {access.resource for access in provider.services.values()}
    held = [token for one in resources if (token := config.secret(tokens.token_name(name, one)))]
    await config.set_async({f"accounts.{name}": None})
    await config.set_secret_async(tokens.secret_name(name, "client_secret"), None)
    for resource in resources:
        await tokens.keep(config, name, resource, None)
    await asyncio.to_thread(drop_copies, app.home, settings.kind, settings.address, SERVICES)
    if _is_in_use(app, settings):  # Revoking one token would end them all.
        return f"Removed {settings.address}. Its other sign-in here stays."
    with suppress(HestiaError):
        if (
            provider.revoke
            and held
            and not await tokens.post(settings, "", {"token": held[0]}, provider.revoke)
        ):
            return f"Removed {settings.address}, and {provider.label} has ended the sign-in."
    return f"Removed {settings.address}. Withdraw your consent at {provider.consents}"


def _is_in_use(app: App, settings: AccountSettings) -> bool:
    return any(
        (one.kind, one.address) == (settings.kind, settings.address)
        for profile in app.profiles.names()
        for one in app.profiles.app(profile).config.settings.accounts.values()
    )


def _services(text: str) -> tuple[Service, ...]:
    words = set(text.lower().replace(",", " ").split())
    if not words or words - set(SERVICES):
        raise Refused("--services takes some of mail, calendar and contacts, as in calendar,contacts.")
    return tuple(service for service in SERVICES if service in words)


def _saved_client(config: Config, name: str) -> client_id.Client:
    secret = config.secret(tokens.secret_name(name, "client_secret"))
    return client_id.Client(config.settings.accounts[name].client_id, secret or "")


def _find(config: Config, given: str) -> tuple[str, AccountSettings]:
    """With nothing given, the only account."""
    accounts = config.settings.accounts
    for name, one in accounts.items():
        if given.lower() in (name.lower(), one.address.lower()) or (not given and len(accounts) == 1):
            return name, one
    raise NotFound(f"Name one of the accounts: {', '.join(accounts)}." if accounts else _show([]))


def _name_for(config: Config, settings: AccountSettings) -> str:
    """An account that is added again keeps its name."""
    known = config.settings.accounts
    same = (
        name for name, one in known.items() if (one.kind, one.address) == (settings.kind, settings.address)
    )
    numbered = (f"{settings.kind}-{number}" if number > 1 else settings.kind for number in count(1))
    return next(same, "") or next(name for name in numbered if name not in known)
