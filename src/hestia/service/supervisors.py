"""The user service that keeps the daemon running: systemd's, launchd's or the Windows Task Scheduler's.

Each restarts the daemon after a crash, and leaves it alone after a clean stop. So nothing ever unloads a service
to stop it, and a daemon cannot switch off what would bring it back. The Windows task does that by `watchdog`.

A Linux with no systemd user session has its desktop's autostart folder, or cron. Those only start it.
"""

import getpass
import hashlib
import os
import plistlib
import re
import shlex
import subprocess
import sys
from html import escape
from pathlib import Path

from msgspec import Struct

from hestia.lib.errors import HestiaError, Refused, explain
from hestia.lib.home import Home
from hestia.lib.installation import own_command
from hestia.lib.text import replace_file

Command = tuple[str, ...]
_CRON = "cron"


class Service(Struct, frozen=True):
    manager: str
    file: Path
    content: bytes
    enable: tuple[Command, ...] = ()
    start: Command = ()
    """Empty for one that does not watch over the daemon."""
    disable: Command = ()


def service_of(root: Path, platform: str = sys.platform) -> Service:
    """The platform's own kind. Each home has its own."""
    return {"darwin": _launchd, "win32": _task}.get(platform, _systemd)(*_name_and_command(root))


def services_for(root: Path) -> list[Service]:
    """Those worth trying here, the best first."""
    if sys.platform in ("darwin", "win32"):
        return [service_of(root)]
    desktop, cron = _fallbacks(root)
    return (
        [service_of(root), desktop, cron]
        if os.environ.get("XDG_CURRENT_DESKTOP")
        else [service_of(root), cron]
    )


def installed(root: Path) -> Service | None:
    return next((one for one in (service_of(root), *_fallbacks(root)) if one.file.exists()), None)


def enable(service: Service) -> None:
    """Leaves nothing behind if it fails."""
    try:
        service.file.parent.mkdir(parents=True, exist_ok=True)
        replace_file(service.file, service.content, 0o644)
    except OSError as error:
        raise HestiaError(explain(error)) from None
    try:
        for command in service.enable:
            tell(command)
        if service.manager == _CRON:
            _edit_crontab(service, add=True)
    except HestiaError:
        service.file.unlink()
        raise


def disable(service: Service) -> None:
    """Its file goes, even if its manager cannot be told."""
    try:
        if service.disable:
            tell(service.disable)
        if service.manager == _CRON:
            _edit_crontab(service, add=False)
    finally:
        service.file.unlink()


def tell(command: Command, input: bytes = b"") -> bytes:
    env = os.environ | {"LC_ALL": "C"}
    try:
        done = subprocess.run(command, input=input, env=env, capture_output=True, timeout=60, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise HestiaError(f"`{' '.join(command)}` could not be run: {error}.") from None
    if done.returncode:
        said = " ".join((done.stderr or done.stdout).decode(errors="replace").split())
        raise HestiaError(f"`{' '.join(command)}` failed: {said.rstrip('.')}.")
    return done.stdout


def _name_and_command(root: Path) -> tuple[str, list[str]]:
    usual = root == (Path.home() / ".hestia").resolve()
    name = "hestia" if usual else f"hestia-{hashlib.sha256(os.fsencode(root)).hexdigest()[:8]}"
    command = [*own_command(), "serve", "--log", "--home", str(root)]
    if any(character < " " for character in "".join(command)):
        raise Refused(f"A service cannot name a path with a line break or a tab in it: {root!r}")
    return name, command


def _fallbacks(root: Path) -> tuple[Service, Service]:
    name, command = _name_and_command(root)
    # Both run a script, so that its quoting is the shell's alone and a long PATH fits.
    script = f"PATH={shlex.quote(_path())} exec {shlex.join(command)}\n"
    # A desktop entry escapes once for its quotes, and once more as a string.
    quoted = re.sub(r'["`$\\]', r"\\\g<0>", script.strip()).replace("\\", "\\\\").replace("%", "%%")
    entry = f'[Desktop Entry]\nType=Application\nName=Hestia\nExec=/bin/sh -c "{quoted}"\nNoDisplay=true\n'
    return (
        Service("Your desktop", _config_folder() / "autostart" / f"{name}.desktop", os.fsencode(entry)),
        Service(_CRON, Home(root).run / "at-boot.sh", os.fsencode(script)),
    )


def _edit_crontab(service: Service, add: bool) -> None:
    """Every other line stays. A table that cannot be read is not replaced."""
    line = os.fsencode(f"@reboot /bin/sh {shlex.quote(str(service.file))}".replace("%", "\\%"))
    try:
        lines = tell(("crontab", "-l")).splitlines()
    except HestiaError as error:
        if "no crontab for" not in str(error) and "can't open" not in str(error):  # The second is BusyBox's.
            raise
        lines = []
    lines = [one for one in lines if one != line]
    if add:
        lines.append(line)
    tell(("crontab", "-"), b"".join(one + b"\n" for one in lines))


def _config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _systemd(name: str, command: list[str]) -> Service:
    def quoted(word: str) -> str:
        return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'

    # Variables are expanded in the arguments, and not in the program's own path.
    words = [quoted(command[0]), *(quoted(word).replace("$", "$$") for word in command[1:])]
    unit = (
        "[Unit]\nDescription=Hestia\nStartLimitIntervalSec=600\nStartLimitBurst=20\n\n"
        f"[Service]\nExecStart={' '.join(words)}\nEnvironment={quoted('PATH=' + _path())}\n"
        "Restart=on-failure\nRestartSec=5\nKillMode=mixed\nOOMPolicy=continue\n\n"
        "[Install]\nWantedBy=default.target\n"
    )
    folder = _config_folder() / "systemd" / "user"
    ctl, name = ("systemctl", "--user"), f"{name}.service"
    load = ((*ctl, "daemon-reload"), (*ctl, "enable", name))
    return Service(
        manager="systemd",
        file=folder / name,
        content=os.fsencode(unit),
        enable=load,
        start=(*ctl, "start", name),
        disable=(*ctl, "disable", name),
    )


def _launchd(name: str, command: list[str]) -> Service:
    label, domain = f"local.{name}", f"gui/{Path.home().stat().st_uid}"
    file = Path.home() / "Library" / "LaunchAgents" / f"{label}.plist"
    job = {
        "Label": label,
        "ProgramArguments": command,
        "EnvironmentVariables": {"PATH": _path()},
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ThrottleInterval": 10,
        "ProcessType": "Interactive",  # Or launchd throttles its CPU and disk, and so each answer.
    }
    load, target = ("launchctl", "bootstrap", domain, str(file)), f"{domain}/{label}"
    start, unload = ("launchctl", "kickstart", target), ("launchctl", "bootout", target)
    return Service(
        manager="launchd", file=file, content=plistlib.dumps(job), enable=(load,), start=start, disable=unload
    )


def _task(name: str, command: list[str]) -> Service:
    user = escape("\\".join(filter(None, (os.environ.get("USERDOMAIN"), getpass.getuser()))))
    # A console with no window, which the daemon's own children then share.
    arguments = escape(subprocess.list2cmdline(["--headless", *command, "--watch"]))
    task = f"""<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers><LogonTrigger><UserId>{user}</UserId></LogonTrigger></Triggers>
  <Principals>
    <Principal id="Owner"><UserId>{user}</UserId><LogonType>InteractiveToken</LogonType></Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <RestartOnFailure><Interval>PT1M</Interval><Count>20</Count></RestartOnFailure>
  </Settings>
  <Actions Context="Owner"><Exec><Command>conhost.exe</Command><Arguments>{arguments}</Arguments></Exec></Actions>
</Task>
"""
    file = Path(os.environ.get("LOCALAPPDATA") or Path.home()) / "hestia" / f"{name}.xml"
    create = ("schtasks", "/Create", "/F", "/TN", name, "/XML", str(file))
    run, delete = ("schtasks", "/Run", "/TN", name), ("schtasks", "/Delete", "/F", "/TN", name)
    return Service(
        manager="the Task Scheduler",
        file=file,
        content=task.encode("utf-16"),
        enable=(create,),
        start=run,
        disable=delete,
    )


def _path() -> str:
    """The PATH of this moment, so that the daemon finds the programs that the owner's shell does."""
    return os.pathsep.join(folder for folder in os.get_exec_path() if folder.isprintable())
