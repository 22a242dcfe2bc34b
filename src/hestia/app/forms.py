"""Puts a form to the owner: by hidden prompts at a terminal, and elsewhere by a page that works once."""

import asyncio
import secrets
import sys
from contextlib import AsyncExitStack

from hestia.app.actions import Context
from hestia.config.secret_input import typed_secret
from hestia.core.channels import Address, Post
from hestia.core.forms import FillIn, Form, FormField
from hestia.core.ports.outbox import OutboxMessage
from hestia.core.stream import Notice
from hestia.lib.errors import Refused

PAGE_MINUTES = 15


async def ask_secret(context: Context, label: str, title: str, guide: str = "") -> str:
    return (await filled(context, Form(title, (FormField("secret", label),), guide)))["secret"]


async def filled(context: Context, form: Form) -> dict[str, str]:
    own = prompts_of(context)
    answers = await (own(form) if own else _by_a_page(context, form))
    return {one.name: answers.get(one.name, "").strip() or one.default for one in form.fields}


def prompts_of(context: Context) -> FillIn | None:
    """The way that this interface has of asking, if any."""
    return context.fill_in or (_typed if context.caller == "cli" and not context.at_screen else None)


async def _typed(form: Form) -> dict[str, str]:
    """With no terminal, standard input holds the first secret."""
    import click

    if not (sys.stdin and sys.stdin.isatty()):
        return {one.name: typed_secret(one.label) for one in [one for one in form.fields if one.hidden][:1]}
    if shown := "\n".join(filter(None, (form.guide, form.link))):
        click.echo(shown, err=True)
    return {
        one.name: typed_secret(one.label)
        if one.hidden
        else click.prompt(one.label, one.default, show_default=bool(one.default), err=True)
        for one in form.fields
    }


async def _by_a_page(context: Context, form: Form) -> dict[str, str]:
    from hestia.app.form_page import PATH, serving

    forms, token = context.app.forms, secrets.token_urlsafe(24)
    answers: asyncio.Future[dict[str, str]] = asyncio.get_running_loop().create_future()
    forms.waiting[token] = form, answers
    try:
        async with AsyncExitStack() as stack:
            here = forms.served_at or await stack.enter_async_context(serving(forms))
            names = context.app.config.settings.server.names if forms.served_at else ()
            link, beyond = f"{here}{PATH}{token}", [f"https://{name}{PATH}{token}" for name in names[:1]]
            lines = [f"{form.title}: open this page on the computer that Hestia runs on.", link]
            lines += ["Or from elsewhere:", *beyond] if beyond else []
            lines.append(
                f"It works once, for {PAGE_MINUTES} minutes, and keeps what you type out of this chat."
            )
            await tell_now(context, "\n".join(lines), link)
            return await asyncio.wait_for(answers, PAGE_MINUTES * 60)
    except TimeoutError:
        raise Refused(
            f"The page was not filled in within {PAGE_MINUTES} minutes, so nothing was saved."
        ) from None
    finally:
        del forms.waiting[token]


async def tell_now(context: Context, text: str, link: str = "") -> None:
    """For what the owner must act on while the call waits. A platform shows notices only with the reply."""
    context.emit(Notice(text, link=link))
    if context.origin and context.app.forms.served_at:
        message = OutboxMessage(f"page:{secrets.token_hex(8)}", Address.of(context.origin), Post(text, False))
        await context.app.store.outbox.queue([message])
        context.app.daemon.wake()
