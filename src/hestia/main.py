"""The only place that wires the parts together."""

import gc
import sys
from collections import ChainMap
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from hestia.app.actions import Action, App, Context
from hestia.app.registry import Registry, Tool
from hestia.app.restore_swap import finish_swap
from hestia.config.config import Config
from hestia.core.forms import OpenForms
from hestia.core.grants import ApprovalRequest
from hestia.core.ports.store import Store
from hestia.core.stream import Listeners
from hestia.core.tasks import Task
from hestia.lib.children import Children
from hestia.lib.clock import Clock, SystemClock
from hestia.lib.disk import close_to_others, prepare_home
from hestia.lib.errors import NotFound
from hestia.lib.home import Home, is_profile_name, profile_names
from hestia.service.control import LocalDaemon

# Where each verb's actions live. A module is loaded only when its verb is used.
VERBS = {
    "accounts": "hestia.accounts.actions",
    "aims": "hestia.goals.long_term",
    "approvals": "hestia.tasks.approvals",
    "backup": "hestia.backup.actions hestia.backup.page",
    "browser": "hestia.tools.browser.actions",
    "audit": "hestia.admin.audit",
    "calendars": "hestia.day.calendar.connecting",
    "changes": "hestia.history.actions",
    "claw": "hestia.importers.actions",
    "config": "hestia.settings.actions",
    "contacts": "hestia.day.contacts.actions",
    "cron": "hestia.schedules.actions hestia.schedules.by_day hestia.schedules.snooze"
    " hestia.day.triggers.actions",
    "curator": "hestia.learning.curator.actions",
    "egress": "hestia.admin.egress",
    "doctor": "hestia.doctor.actions",
    "events": "hestia.day.calendar.actions",
    "export": "hestia.backup.export",
    "extras": "hestia.admin.extras",
    "facts": "hestia.memory.facts.actions",
    "files": "hestia.history.versions",
    "forget": "hestia.forget.actions",
    "gateway": "hestia.service.actions hestia.service.autostart hestia.gateway.actions hestia.gateway.held_results"
    " hestia.gateway.connecting hestia.service.downtime hestia.service.update",
    "goals": "hestia.goals.actions",
    "hooks": "hestia.tools.plugins.hooks",
    "import": "hestia.importers.actions",
    "inbox": "hestia.tasks.inbox hestia.tasks.inbox_page",
    "kanban": "hestia.team.kanban hestia.team.cards hestia.team.triage hestia.team.swarm"
    " hestia.profiles.activity",
    "learn": "hestia.learning.review.actions",
    "learned": "hestia.learning.actions",
    "lessons": "hestia.learning.lessons.actions",
    "mail": "hestia.tools.mail.actions",
    "memory": "hestia.memory.notes hestia.memory.why hestia.memory.audit hestia.memory.providers.actions"
    " hestia.memory.encoder hestia.learning.consolidation.actions",
    "manual": "hestia.manual.actions",
    "mcp": "hestia.tools.mcp.actions hestia.memory.mcp_notes",
    "models": "hestia.admin.models hestia.settings.model_choice hestia.settings.model_form"
    " hestia.settings.model_sign_in",
    "pairing": "hestia.gateway.pairing",
    "plugins": "hestia.tools.plugins.actions",
    "policy": "hestia.admin.policy",
    "priority": "hestia.day.priority_actions",
    "processes": "hestia.tools.processes",
    "profile": "hestia.profiles.actions hestia.profiles.sharing",
    "prompt": "hestia.admin.usage",
    "push": "hestia.push.actions",
    "recall": "hestia.memory.recall",
    "recipes": "hestia.day.recipes hestia.day.git_hygiene hestia.day.radar",
    "review": "hestia.day.review",
    "ritual": "hestia.day.ritual",
    "rollback": "hestia.history.rollback",
    "room": "hestia.team.rooms",
    "secrets": "hestia.settings.secrets",
    "send": "hestia.gateway.sending",
    "sessions": "hestia.chat.sessions",
    "skills": "hestia.skills.actions hestia.skills.page hestia.skills.registry.catalog hestia.skills.registry.install"
    " hestia.learning.actions",
    "talk": "hestia.chat.api hestia.chat.page hestia.chat.welcome.greeting",
    "today": "hestia.day.today",
    "todo": "hestia.day.todos.actions hestia.day.todos.handing",
    "token": "hestia.admin.tokens",
    "tools": "hestia.tools.actions",
    "trash": "hestia.history.trash",
    "undo": "hestia.history.actions",
    "usage": "hestia.admin.usage",
    "vault": "hestia.memory.vault.read hestia.memory.vault.edit hestia.memory.vault.page",
    "voice": "hestia.voice.actions",
    "web": "hestia.tools.web.search",
    "welcome": "hestia.chat.welcome.actions",
    "worker": "hestia.cluster.actions",
    "workspace": "hestia.chat.workspace",
    "webhook": "hestia.gateway.webhooks",
}
# Commands that hold the terminal, and so are not actions. Each is a function from the Shell to a command.
OWN_COMMANDS = {
    "chat": "hestia.interfaces.cli.chat",
    "completion": "hestia.interfaces.cli.completion",
    "dashboard": "hestia.interfaces.dashboard.command",
    "demo": "hestia.interfaces.dashboard.demo",
    "desktop": "hestia.interfaces.dashboard.desktop",
    "eval": "hestia.interfaces.cli.evaluate",
    "restore": "hestia.interfaces.cli.restore",
    "serve": "hestia.interfaces.cli.serve",
    "setup": "hestia.interfaces.cli.interactive",
    "tui": "hestia.interfaces.tui",
    "update": "hestia.interfaces.cli.update",
}
TOOLS = {
    "read_file": Tool("hestia.tools.files", "files"),
    "write_file": Tool("hestia.tools.files", "files"),
    "patch": Tool("hestia.tools.files", "files"),
    "search_files": Tool("hestia.tools.search", "files"),
    "terminal": Tool("hestia.tools.terminal", "terminal"),
    "web_search": Tool("hestia.tools.web.search", "web"),
    "web_extract": Tool("hestia.tools.web.pages", "web"),
    "browser": Tool("hestia.tools.browser.tool", "browser", rare=True),
    "vision_analyze": Tool("hestia.tools.media", "media", rare=True),
    "image_generate": Tool("hestia.tools.media", "media", rare=True),
    "text_to_speech": Tool("hestia.voice.tool", "media", rare=True),
    "process": Tool("hestia.tools.terminal", "terminal", rare=True),
    "execute_code": Tool("hestia.tools.code", "code", rare=True),
    "undo_changes": Tool("hestia.history.tool", "files", rare=True),
    "plan": Tool("hestia.tools.plan", "todo", rare=True),
    "mail": Tool("hestia.tools.mail.tool", "mail", rare=True),
    "contacts": Tool("hestia.day.contacts.tool", "mail", rare=True),
    "memory": Tool("hestia.memory.notes", "memory"),
    "fact_store": Tool("hestia.memory.facts.tool", "memory", rare=True),
    "session_search": Tool("hestia.memory.recall", "memory"),
    "vault": Tool("hestia.memory.vault.tool", "memory", rare=True),
    "history": Tool("hestia.tools.history", rare=True),
    "skill_view": Tool("hestia.skills.tool", "skills"),
    "skill_manage": Tool("hestia.skills.tool", "skills", rare=True),
    "remind": Tool("hestia.schedules.tool", "cron"),
    "cronjob": Tool("hestia.schedules.tool", "cron"),
    "watch": Tool("hestia.day.triggers.tool", "cron", rare=True),
    "daily_brief": Tool("hestia.day.brief_tool", "cron", rare=True),
    "set_timezone": Tool("hestia.settings.zone_tool", "cron", rare=True),
    "todo": Tool("hestia.day.todos.tool", "day"),
    "calendar": Tool("hestia.day.calendar.tool", "day"),
    "priorities": Tool("hestia.day.tool", "day", rare=True),
    "delegate_task": Tool("hestia.team.tools", "team", rare=True),
    "board": Tool("hestia.team.tools", "team", rare=True),
    "send_message": Tool("hestia.gateway.sending", "messaging", rare=True),
    "home_assistant": Tool("hestia.gateway.home_assistant", "home", rare=True),
    "hestia": Tool("hestia.commands.tool", "hestia"),
    "verdict": Tool("hestia.team.tools"),
    "clarify": Tool("hestia.tools.owner"),
    "stay_quiet": Tool("hestia.tools.owner"),
    "job_failed": Tool("hestia.tools.owner"),
    "tool_search": Tool("hestia.tools.tool_search"),
    "tool_describe": Tool("hestia.tools.tool_search"),
    "tool_call": Tool("hestia.tools.tool_search"),
}
BACKGROUND_JOBS = (
    "hestia.security.bitwarden:refresh",
    "hestia.memory.facts.extraction:extract_facts",
    "hestia.memory.facts.reconciling:reconcile_facts",
    "hestia.memory.facts.reconciling:read_notes",
    "hestia.memory.facts.review:offer_back",
    "hestia.memory.encoder:index_when_behind",
    "hestia.learning.review.background:review_work",
    "hestia.learning.lessons.upkeep:tend_lessons",
    "hestia.learning.curator.background:curate_when_due",
    "hestia.learning.consolidation.background:consolidate_when_due",
    "hestia.security.undo.bound:tend_daily",
    "hestia.schedules.travel:follow_the_machine",
    "hestia.day.triggers.background:watch_triggers",
    "hestia.day.todos.handed:tick_handed_over",
    "hestia.chat.titles:give_titles",
    "hestia.chat.retention:prune_old_sessions",
    "hestia.backup.automatic:back_up_when_due",
    "hestia.backup.automatic:tell_of_missing_folders",
)
ACTIONS = Registry(VERBS, TOOLS)
Supplier = Callable[[], Mapping[str, Action]]


def warn(text: str) -> None:
    print(f"Warning: {text}", file=sys.stderr)


def store_modules() -> dict[str, ModuleType]:
    """Each field of Store is implemented in the module of its name."""
    return {name: import_module(f"hestia.store.{name}") for name in Store.__struct_fields__}


def _reserved() -> set[str]:
    """The names that no plugin may take."""
    from hestia.chat.slash import CHAT_COMMANDS

    return {*VERBS, *TOOLS, *OWN_COMMANDS, *CHAT_COMMANDS}


def merged(suppliers: tuple[Supplier, ...]) -> Supplier:
    """One supplier of tools from several. It is called often, so it copies nothing. The first wins a name."""

    def supplied() -> Mapping[str, Action]:
        found: list[Any] = [tools for supplier in suppliers if (tools := supplier())]
        return found[0] if len(found) == 1 else ChainMap(*found)

    return supplied


def _mcp_tools(config: Config) -> Mapping[str, Action]:
    if not (settings := config.settings).mcp_servers:
        return {}
    from hestia.tools.mcp.supply import supplied

    return supplied(config.home, settings)


async def _discover(context: Context, name: str) -> list[str]:
    if not context.app.config.settings.mcp_servers or (name and not name.startswith("mcp__")):
        return []
    from hestia.tools.mcp.client import discover

    return await discover(context, name)


class _Runner:
    """The runner stands above the features that call it, and few commands need it loaded."""

    async def attend(self, app: App, task: str) -> Task | None:
        from hestia.agent.run import Watcher
        from hestia.runner.foreground import attend

        return await attend(app, task, Watcher())

    async def see_through(self, app: App, spawner: str) -> ApprovalRequest | Task | None:
        from hestia.agent.run import Watcher
        from hestia.runner.foreground import see_through

        return await see_through(app, spawner, Watcher())


def _has_usable_channel(app: App) -> bool:
    """The gateway stands above the settings, which ask this, and few commands need it loaded."""
    from hestia.gateway.channels.loader import has_usable_channel

    return has_usable_channel(app)


class Profiles:
    """Builds each profile's App when it is first wanted. They share the database and the daemon."""

    def __init__(self, root: Path, clock: Clock) -> None:
        from hestia.store.database import Database

        self._root = root
        self._clock = clock
        self._database = Database(Home(root), clock)
        self._children = Children(Home(root).logs)
        self._listeners = Listeners()
        self._forms = OpenForms()
        self._apps: dict[tuple[str, str], App] = {}

    def names(self) -> list[str]:
        return profile_names(self._root)

    def app(self, name: str) -> App:
        home = Home(self._root, name)
        if name != "default" and not (is_profile_name(name) and home.folder.is_dir()):
            raise NotFound(f"There is no profile {name!r}. The profiles are: {', '.join(self.names())}.")
        if (key := (name, home.birth_id())) not in self._apps:
            self._apps[key] = self._build(home)
        return self._apps[key]

    def _build(self, home: Home) -> App:
        from hestia.commands.prompt import moved, situation
        from hestia.learning.lessons.prompt import lessons, lessons_for
        from hestia.memory import sections
        from hestia.memory.facts.tool import facts_for
        from hestia.memory.offers import notes_for, passages_for
        from hestia.memory.provider import prefetch
        from hestia.memory.travel import travelling
        from hestia.models.catalog import Catalog
        from hestia.skills.prompt import invoked_skill, skills, skills_for
        from hestia.store.database import Scope
        from hestia.store.sqlite import sqlite_store
        from hestia.tools.mentions import attach
        from hestia.tools.plugins.lazy import LazyExtensions

        config = Config(home, warn)
        extensions = LazyExtensions(config, _reserved)
        store = sqlite_store(Scope(self._database, home), config, store_modules())
        daemon = LocalDaemon(Home(self._root))
        prompt = (
            sections.identity,
            sections.guidance,
            situation,
            sections.core,
            sections.project,
            sections.notes,
        )
        return App(
            home=home,
            config=config,
            clock=self._clock,
            store=store,
            models=Catalog(config),
            daemon=daemon,
            actions=Registry(
                VERBS, TOOLS, merged((partial(_mcp_tools, config), extensions.actions)), _discover
            ),
            profiles=self,
            extensions=extensions,
            runner=_Runner(),
            has_usable_channel=_has_usable_channel,
            sections=(*prompt, lessons, skills, extensions.plugins),
            context_providers=(
                sections.missing_folders,
                moved,
                attach,
                partial(travelling, (notes_for, facts_for, passages_for, lessons_for, skills_for)),
                invoked_skill,
                prefetch,
            ),
            background_jobs=BACKGROUND_JOBS,
            children=self._children,
            listeners=self._listeners,
            forms=self._forms,
        )

    async def close(self) -> None:
        for app in self._apps.values():
            await app.models.close()
            await app.store.search.close()
        await self._children.close()
        await self._database.close()


@asynccontextmanager
async def open_app(home: Home, clock: Clock | None = None) -> AsyncIterator[App]:
    from hestia.store.presence import recall_folders

    prepare_home(home.root)
    finish_swap(home.root)
    recall_folders(home)
    profiles = Profiles(home.root, clock or SystemClock())
    try:
        yield profiles.app(home.profile)
    finally:
        await profiles.close()
        close_to_others(home.root)


def main() -> None:
    from hestia.interfaces.cli.app import run_cli

    status = run_cli(ACTIONS, OWN_COMMANDS, open_app)
    gc.freeze()  # All is closed by now, so a last collection would only delay the exit.
    sys.exit(status)
