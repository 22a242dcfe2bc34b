"""Forms over the API. A request cannot be prompted, so it is told the form and comes again with the answers."""

import asyncio
import secrets
from typing import Any

from hestia.agent.invoke import invoke
from hestia.app.actions import Context
from hestia.app.forms import PAGE_MINUTES
from hestia.core.forms import Form
from hestia.core.stream import Notice, StreamEvent
from hestia.lib.errors import NotFound, Refused

SIGN_INS = ("accounts.add", "accounts.login", "gateway.scan", "mcp.login", "models.login")
"""These wait for a browser or a phone elsewhere, so they cannot begin again with each request."""
_ENDED = "That sign-in has ended. Begin it again."


class Unanswered(Refused):
    def __init__(self, form: Form, ticket: str = "") -> None:
        names = ", ".join(one.name for one in form.fields)
        how = "visit its link, and call it again with `ticket`" if ticket else ""
        super().__init__(f"{form.title}: {how or f'call it again with `answers`, an object with {names}'}.")
        self.form, self.ticket = form, ticket


async def given_answers(answers: object, form: Form) -> dict[str, str]:
    if not isinstance(answers, dict) or not any(one.name in answers for one in form.fields):
        raise Unanswered(form)
    return {name: str(value) for name, value in answers.items()}


class _SignIn:
    """An action that goes on between requests."""

    def __init__(self, context: Context, name: str, arguments: dict[str, object], answers: object) -> None:
        self.id, self._answers, self._forms = secrets.token_urlsafe(18), answers, list[Form]()
        self._changed = asyncio.Event()
        self._pasted: asyncio.Future[dict[str, str]] | None = None
        context.fill_in, context.emit = self._fill_in, self._hear
        self.work = asyncio.create_task(invoke(context, name, arguments))
        self.work.add_done_callback(self._end)

    def _end(self, work: asyncio.Task[Any]) -> None:
        if not work.cancelled():
            work.exception()  # Nobody may come back for it, which is no fault to log.
        self._changed.set()

    def _show(self, form: Form) -> None:
        self._forms.append(form)
        self._changed.set()

    def _hear(self, event: StreamEvent) -> None:
        if isinstance(event, Notice) and event.link:
            self._show(Form("Sign in", (), event.text.replace(event.link, "").strip(), event.link))

    async def _fill_in(self, form: Form) -> dict[str, str]:
        if not (form.link or form.picture or self._forms):
            return await given_answers(self._answers, form)
        self._pasted = asyncio.get_running_loop().create_future()
        self._show(form)
        return await self._pasted

    def paste(self, answers: object) -> None:
        if isinstance(answers, dict) and self._pasted and not self._pasted.done():
            self._pasted.set_result({name: str(value) for name, value in answers.items()})

    async def outcome(self, seen: int) -> Any:
        """Its result, unless a form comes first that the caller has not seen."""
        while not self.work.done():
            if len(self._forms) > seen:
                raise Unanswered(self._forms[-1], f"{self.id}.{len(self._forms)}")
            self._changed.clear()
            await self._changed.wait()
        if self.work.cancelled():
            raise NotFound(_ENDED)
        return self.work.result()


class SignIns:
    """Each profile has at most one under way for each action. A new one ends the one before."""

    def __init__(self) -> None:
        self._begun: dict[tuple[str, str], _SignIn] = {}

    async def run(self, context: Context, name: str, arguments: dict[str, object], answers: object) -> Any:
        key = (context.app.home.profile, name)
        begun = self._begun.get(key)
        if ticket := arguments.pop("ticket", None):
            id, _, seen = str(ticket).partition(".")
            if not (begun and begun.id == id and seen.isdecimal()):
                raise NotFound(_ENDED)
            begun.paste(answers)
            return await begun.outcome(int(seen))
        if begun:
            begun.work.cancel()
        begun = self._begun[key] = _SignIn(context, name, arguments, answers)
        asyncio.get_running_loop().call_later(PAGE_MINUTES * 60, begun.work.cancel)
        return await begun.outcome(0)
