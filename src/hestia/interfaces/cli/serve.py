"""`hestia serve`: the daemon, which is the dispatcher and the HTTP API in one process."""

import asyncio
import gc
import logging
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import click

from hestia.app.actions import App
from hestia.core.tasks import Notification
from hestia.daemon.desktop_notifications import announce
from hestia.interfaces.cli.invocation import Shell
from hestia.interfaces.http.gateway import Messaging
from hestia.lib.disk import prepare_home
from hestia.lib.errors import DataMissing, HestiaError, WrongFormat
from hestia.lib.installation import own_command
from hestia.lib.logs import appending, rotate
from hestia.lib.masks import MaskingFormatter
from hestia.service import downtime, watchdog
from hestia.service.actions import confirm_restart
from hestia.service.control import LOG, AlreadyRunning, LocalDaemon


class _Log(logging.StreamHandler):  # type: ignore[type-arg]
    def __init__(self, file: Path) -> None:
        super().__init__()
        self._file = file
        self.setFormatter(MaskingFormatter())

    def emit(self, record: logging.LogRecord) -> None:
        rotate(self._file)
        super().emit(record)


def serve(shell: Shell) -> click.Command:
    @click.command("serve")
    @click.option("--host", help="The address to listen on, in place of server.host.")
    @click.option(
        "--home", type=click.Path(file_okay=False), help="The home folder, in place of HESTIA_HOME."
    )
    @click.option("--log", is_flag=True, help="Write to logs/daemon.log, and not to the terminal.")
    @click.option("--watch", is_flag=True, hidden=True, help="Run it as a child, and again after a crash.")
    def command(host: str | None, home: str | None, log: bool, watch: bool) -> None:
        """Run the daemon in the foreground: schedules, goals and the HTTP API."""
        if home:
            os.environ["HESTIA_HOME"] = home
        shell.profile = "default"  # It serves them all, whichever one started it.
        if watch:
            words = [*own_command(), *(word for word in sys.argv[1:] if word != "--watch")]
            sys.exit(watchdog.watch(words, LocalDaemon(shell.home).stopped_by_owner))
        prepare_home(shell.home.root)
        if log:
            with appending(shell.home.logs / LOG) as file:
                for stream in (1, 2):
                    os.dup2(file.fileno(), stream)
        logging.basicConfig(level=logging.INFO, handlers=[_Log(shell.home.logs / LOG)])
        logging.getLogger("httpx2").setLevel(logging.WARNING)
        daemon = LocalDaemon(shell.home)
        try:
            with daemon.only_one():
                again = shell.run(lambda app: _serve(app, daemon, host))
        except (AlreadyRunning, WrongFormat, DataMissing) as error:
            if not log:
                raise
            # A service is started again after any failure, and these would only repeat.
            logging.getLogger(__name__).error("%s", error)
            if isinstance(error, DataMissing):
                print(f"Error: {error}", file=sys.stderr)  # For `gateway start`, which reads the log.
                asyncio.run(announce(Notification("Hestia cannot start", str(error))))
            return
        if again and downtime.is_planned():
            shell.run(downtime.carry_out)
        if again:  # In place, so that whatever supervises this process goes on doing so.
            words = [*own_command(), *sys.argv[1:]]
            if sys.platform == "win32":
                sys.exit(subprocess.call(words))
            os.execv(words[0], words)

    return command


async def _serve(app: App, daemon: LocalDaemon, host: str | None = None) -> bool:
    """Returns whether it is to start again."""
    import uvicorn

    from hestia.daemon.dispatcher import Dispatcher, load_all_secrets
    from hestia.interfaces.http.api import api

    await app.store.jobs.all()  # A database that cannot be opened should stop the start, not fill the log.
    await load_all_secrets(app)
    messaging = Messaging(app)
    dispatcher = Dispatcher(app, messaging.wake)
    options = uvicorn.Config(
        api(app, dispatcher.wake, messaging),
        http="h11",
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_graceful_shutdown=3,
    )
    stopping, again = asyncio.Event(), asyncio.Event()

    def restart() -> None:
        again.set()
        stopping.set()

    def interrupt() -> None:
        daemon.keep_stopped()
        stopping.set()

    class Server(uvicorn.Server):
        async def main_loop(self) -> None:
            # Uvicorn's own loop wakes ten times a second, which an idle daemon should not.
            await stopping.wait()
            app.listeners.closed = True

        @contextmanager
        def capture_signals(self) -> Iterator[None]:
            loop = asyncio.get_running_loop()
            signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(interrupt))
            signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(stopping.set))
            yield

    host = host or app.config.settings.server.host
    listener = _listen(host, app.config.settings.server.port)
    url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    app.forms.served_at = url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
    with closing(await daemon.listen(url, app.clock.now(), dispatcher.wake, stopping.set, restart)):
        await confirm_restart(app)
        gc.set_threshold(20_000)  # It stays for months, so it lets less garbage gather than a command does.
        logging.getLogger(__name__).info("Hestia is serving at %s", url)
        dispatching = asyncio.create_task(dispatcher.run())
        try:
            await Server(options).serve([listener])
        finally:
            dispatching.cancel()
            await asyncio.wait([dispatching])
            await messaging.close()
    return again.is_set()


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise HestiaError(
            f"Cannot listen on {host}:{port}: {(error.strerror or '').partition(' (')[0]}. "
            f"Choose another port: hestia config set server.port {port % 65535 + 1}"
        ) from None
    # Connections inherit it. Without it, each answer on a kept connection waits 40 ms behind its own headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
