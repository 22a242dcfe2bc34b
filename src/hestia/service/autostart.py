"""Starting the daemon with the owner's login, and again after a crash."""

import asyncio
import getpass
import os
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from hestia.app.actions import App, Context, action
from hestia.app.reach import require_owners_browser
from hestia.config.network_variables import keep_for_service, of_shell
from hestia.core.grants import CONTROL
from hestia.core.stream import Notice, discard
from hestia.core.tasks import Notification
from hestia.lib.encoding import any_text
from hestia.lib.errors import HestiaError, NotFound, Refused
from hestia.lib.masks import names_a_key
from hestia.lib.text import replace_file
from hestia.lib.variables import names_in
from hestia.models.providers import PROVIDERS
from hestia.service.supervisors import Service, disable, enable, installed, services_for, tell
from hestia.voice.engines import ENGINES


class Installed(Struct, frozen=True):
    manager: str
    file: str
    restarts: bool = True
    """Whether it also starts the daemon after a crash."""


def _decided(app: App) -> Path:
    """There once a service was installed or removed, so that none is installed unasked again."""
    return app.home.run / "service.decided"


def _failed(app: App) -> Path:
    """There once the owner was told that no service could be installed, so that not every reminder says so."""
    return app.home.run / "service.failed"


def _show(done: Installed) -> str:
    when = "when you log in, and again after a crash" if done.restarts else "after a reboot"
    return f"The daemon now starts {when}. {done.manager} runs it from {done.file}."


def _view(service: Service) -> Installed:
    return Installed(service.manager, str(service.file), restarts=bool(service.start))


@action("gateway.install", [CONTROL], callers=("cli", "api"), show=_show)
async def install(context: Context) -> Installed:
    """Run the daemon as a user service of systemd, launchd or Windows."""
    require_owners_browser(context)
    app = context.app
    if context.caller == "api":
        return await _install_from_within(context)
    was_running = app.daemon.running()
    await app.daemon.stop()
    if old := installed(app.home.root):
        with suppress(HestiaError):
            await asyncio.to_thread(disable, old)
    try:
        service, notices = await _install(app)
    except HestiaError as error:
        if was_running:
            await app.daemon.start()
        raise HestiaError(
            f"The service was not installed. {error} Have your own supervisor run `hestia serve`."
        ) from None
    for notice in notices:
        context.emit(notice)
    await app.daemon.start()
    return _view(service)


async def _install_from_within(context: Context) -> Installed:
    """The daemon that is asked goes on running, and the service takes over at the next login."""
    if service := installed(context.app.home.root):
        return _view(service)
    if context.app.config.settings.sample:
        raise Refused("The demo's home is thrown away, so it gets no service.")
    try:
        service, notices = await _install(context.app)
    except HestiaError as error:
        raise HestiaError(f"The service was not installed. {error}") from None
    await _report(context, notices)
    return _view(service)


@action(
    "gateway.uninstall", [CONTROL], callers=("cli",), show=lambda _: "The service is gone. Your data stays."
)
async def uninstall(context: Context) -> Installed:
    """Stop the daemon, and remove its service. It is not installed again unless you ask."""
    app = context.app
    replace_file(_decided(app), b"")
    if not (service := installed(app.home.root)):
        raise NotFound("No service is installed for this home, and now none will be unless you ask.")
    await app.daemon.stop()
    app.daemon.keep_stopped()
    try:
        await asyncio.to_thread(disable, service)
    except HestiaError as error:
        context.emit(Notice(str(error), "warning"))
    keep_for_service(app.home.root, {})
    return _view(service)


def warn_again(context: Context) -> None:
    """Has `install_once` repeat its warning, for something that the owner will count on every day."""
    if context.in_person:
        _failed(context.app).unlink(missing_ok=True)


async def install_once(context: Context) -> None:
    """For a job or a channel that the owner makes in person. A daemon that is running is left to run."""
    app, failed = context.app, _failed(context.app)
    if not context.in_person or app.config.settings.sample or _decided(app).exists():
        return
    try:
        if installed(app.home.root):
            return
        service, notices = await _install(app)
        text = f"Installed a user service. {_show(_view(service))} `hestia gateway uninstall` removes it."
        notices.insert(0, Notice(text))
    except HestiaError as error:
        if failed.exists():
            return
        replace_file(failed, b"")
        # What the service manager said means something only at a terminal.
        why = (
            error if context.at_terminal else f"At a terminal, `{app.home.command} gateway install` says why."
        )
        text = (
            f"No service could be installed, so after a reboot nothing fires until you open Hestia. {why} "
            "To start it at boot, have your own supervisor run `hestia serve`."
        )
        notices = [Notice(text, "warning")]
    await _report(context, notices)


async def _report(context: Context, notices: list[Notice]) -> None:
    if notices and context.emit is discard:  # A form in the dashboard.
        text = "\n".join(notice.text for notice in notices)
        await context.app.store.inbox.add(Notification("Starting Hestia after a reboot", text, to="inbox"))
    for notice in notices:
        context.emit(notice)


async def _install(app: App) -> tuple[Service, list[Notice]]:
    root, notices = app.home.root, []
    keep_for_service(root, network := of_shell())
    try:
        service = await asyncio.to_thread(_enable_one, services_for(root))
    except HestiaError:
        keep_for_service(root, {})
        raise
    replace_file(_decided(app), b"")
    if service.manager == "systemd":
        try:
            await asyncio.to_thread(tell, ("loginctl", "--no-ask-password", "enable-linger"))
        except HestiaError:
            remedy = f"sudo loginctl enable-linger {getpass.getuser()}"
            notices.append(Notice(f"It will stop when you log out. To keep it running: {remedy}", "warning"))
    if network:
        names = ", ".join(network)
        notices.append(Notice(f"The service keeps this shell's {names}. After a change, install it again."))
    return service, notices + [await _keep(app, name) for name in _shell_variables(app)]


def _enable_one(services: list[Service]) -> Service:
    errors = []
    for service in services:
        try:
            enable(service)
            return service
        except HestiaError as error:
            errors.append(error)
    raise errors[0]


async def _keep(app: App, name: str) -> Notice:
    """A key that only the shell has would be missing after a reboot, and each job would fail."""
    if names_a_key(name):
        with suppress(HestiaError, OSError):
            await app.config.set_secret_async(name, os.environ[name])
            return Notice(f"{name} was set only in this shell, so it is now among Hestia's secrets too.")
    text = f"{name} is set only in this shell, so the service lacks it. Put it in {app.home.env}."
    return Notice(text, "warning")


def _shell_variables(app: App) -> list[str]:
    """Those that the settings use, and that a service would not have."""
    from hestia.tools.web.backends import BACKENDS

    config, settings = app.config, app.config.settings
    text = any_text(app.home.config.read_bytes())[0] if app.home.config.exists() else ""
    used = set(names_in(text))
    references = (
        settings.model.provider,
        settings.web.backend,
        settings.auxiliary.default,
        *settings.fallback,
    )
    for reference in filter(None, (*references, *settings.providers)):
        if provider := PROVIDERS.get(reference.partition(":")[0]):
            used |= {*provider.keys, provider.host_variable}
    if backend := BACKENDS.get(settings.web.backend):
        used.add(backend.service.key_variable)
    engines = (
        ENGINES["stt"].get(settings.voice.stt.provider or ""),
        ENGINES["tts"].get(settings.voice.tts.provider or ""),
    )
    used |= {engine.key for engine in engines if engine}
    return sorted(name for name in used - {*config.places(), "HOME", "USER", "PATH"} if os.environ.get(name))
