"""OpenClaw's home, in the older layout of JSON files and in the current one of SQLite databases."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from hestia.importers import tokens
from hestia.importers.openclaw import channels, jobs, models, sessions, settings, tools, workspace
from hestia.importers.openclaw.home import Agent, Claw, find_home
from hestia.importers.records import LeftOut, Options, Profile, Record
from hestia.importers.source import guarded

_READ = ("agents", "cron", "credentials", "skills", "state", "openclaw.json", "clawdbot.json", "moltbot.json")
_OTHERS = {
    "exec-approvals.json": "Hestia has its own rules for commands, and asks",
    "credentials/oauth.json": "its sign-ins were granted to OpenClaw; use an API key",
    "extensions": "its plugins run only in OpenClaw",
    "hooks": "its hooks run only in OpenClaw",
    "media": "received files stay where they are",
    "memory": "it is a search index, and Hestia makes its own",
    "browser": "sign in again in Hestia's browser",
}


def read(path: Path, options: Options) -> Iterator[Record]:
    with ExitStack() as stack:
        claw = find_home(path, options, stack)
        for agent in claw.agents:
            yield Profile(agent.description, profile=agent.profile)
        yield from guarded("secrets", settings.secrets(claw))
        yield from guarded("settings", settings.general(claw))
        yield from guarded("models", models.read(claw))
        yield from guarded("the tools that were off", tools.read(claw))
        yield from guarded("MCP servers", settings.servers(claw))
        yield from guarded("channels", channels.read(claw))
        yield from tokens.in_files([claw.root / "credentials" / "oauth.json"])
        yield from guarded("keys that stay behind", tokens.among([claw.settings, claw.variables]))
        for agent in claw.agents:
            yield from _agent(claw, agent)
        yield from guarded("jobs", jobs.read(claw))
        yield from guarded("the rest of the home", _rest(claw))
        yield from claw.faults


def _agent(claw: Claw, agent: Agent) -> Iterator[Record]:
    # The sessions' database also holds logins, which must be known before a note quotes one.
    parts = {"sessions": sessions.read, "notes": workspace.notes, "skills": workspace.skills}
    for name, part in parts.items():
        yield from guarded(f"the {name} of {agent.id}", part(claw, agent), agent.profile)


def _rest(claw: Claw) -> Iterator[Record]:
    sources = [*claw.opened, *(agent.workspace for agent in claw.agents)]
    used = {place for source in sources for place in (source, *source.parents)}
    names = sorted(path.name for path in claw.root.iterdir() if path not in used)
    names = [name for name in names if name != ".env" and not name.startswith(_READ)]
    yield from (LeftOut(name, why) for name, why in _OTHERS.items() if (claw.root / name).exists())
    if claw.state:
        what = "approvals, paired devices, background tasks and plugins' data in state/openclaw.sqlite"
        yield LeftOut(what, "they belong to OpenClaw's own gateway")
    if unused := [name for name in names if name.startswith("workspace-")]:
        yield LeftOut(
            ", ".join(unused), "no agent in the settings has that workspace; add one, and import again"
        )
    if rest := [name for name in names if name not in (*_OTHERS, *unused)]:
        yield LeftOut(", ".join(rest), f"logs, caches and any files of your own stay in {claw.root}")
