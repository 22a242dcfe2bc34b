"""Set up your mailbox, and search, read and sort it."""

import sys
from pathlib import Path
from typing import Annotated

from msgspec.structs import asdict, replace

from hestia.app.actions import Context, about, action
from hestia.app.forms import ask_secret
from hestia.config.settings import MailSettings
from hestia.core.grants import CONTROL, Effect
from hestia.core.stream import Notice
from hestia.lib.errors import Refused
from hestia.lib.extras import require
from hestia.tools.mail import client, triage
from hestia.tools.mail.addresses import plain_address

_QUERY = [Effect("query", "mail")]
_TRIAGE = [Effect("triage", "mail")]
_Folder = Annotated[str, about("The folder that holds it. By default, INBOX.")]
_Id = Annotated[int, about("The message's id, from `mail search`.", ge=1)]
_Ids = Annotated[list[int], about("The messages' ids, from `mail search`.", min_length=1, max_length=500)]
_GMAIL = ("gmail.com", "googlemail.com")
_PROVIDERS = {
    _GMAIL: ("imaps://imap.gmail.com", "smtps://smtp.gmail.com"),
    ("icloud.com", "me.com", "mac.com"): ("imaps://imap.mail.me.com", "smtp://smtp.mail.me.com"),
    ("fastmail.com", "fastmail.fm"): ("imaps://imap.fastmail.com", "smtps://smtp.fastmail.com"),
    ("yahoo.com", "ymail.com"): ("imaps://imap.mail.yahoo.com", "smtps://smtp.mail.yahoo.com"),
}
_MICROSOFT = ("outlook", "hotmail", "live", "msn")
"""Its domains begin so in every country."""


def _show(checked: dict[str, str]) -> str:
    return "\n".join(f"{protocol.upper()}: {state}" for protocol, state in checked.items())


@action(
    "mail.setup", [CONTROL], callers=("cli", "api"), show=lambda done: f"{_show(done)}\nSaved, for new chats."
)
async def setup(
    context: Context,
    address: str,
    *,
    imap: Annotated[str, about("As imaps://HOST[:PORT], or imap://HOST for STARTTLS.")] = "",
    smtp: Annotated[
        str, about("As smtps://HOST[:PORT] or smtp://HOST. Without it, nothing can be sent.")
    ] = "",
    username: Annotated[str, about("If it is not the address.")] = "",
    name: Annotated[str, about("Yours, as recipients see it.")] = "",
    ca_file: Annotated[str, about("The certificate to trust, for a server of your own.")] = "",
    password_stdin: Annotated[bool, about("Read the password from standard input.")] = False,
) -> dict[str, str]:
    """Connect a mailbox. It asks for the password, and saves nothing unless it can log in."""
    require("mail", "Mail", "imapclient")
    config, address = context.app.config, plain_address(address.strip())
    ca_file = ca_file and str(context.folder / Path(ca_file).expanduser())
    if not ca_file and _keeps_certificate(context, address, imap):
        ca_file = config.settings.mail.ca_file or ""
    accounts = config.settings.accounts.values()
    if not imap and any(
        one.address.lower() == address.lower() and "mail" in one.services for one in accounts
    ):
        return await _use_account(context, address, name, ca_file)
    was = config.settings.mail
    is_new = was.address != address or not was.imap
    if is_new and not imap:
        _point_to_sign_in(context, address)
    known = next((pair for names, pair in _PROVIDERS.items() if address.rpartition("@")[2] in names), None)
    if is_new:
        was = was if was.address == address else MailSettings(address)
        was = replace(was, imap=known[0], smtp=known[1]) if known and not imap else was
    given = {"imap": imap, "smtp": smtp, "username": username, "name": name, "ca_file": ca_file}
    settings = replace(was, **{key: value for key, value in given.items() if value})
    if not settings.imap:
        raise Refused(
            "Name your provider's servers: --imap imaps://HOST --smtp smtps://HOST\n"
            "For Google Workspace or Microsoft 365, sign in: `hestia accounts add google` or `microsoft`."
        )
    # A saved password goes to no other account's servers.
    password = await _password(
        context, settings, password_stdin, reuse=config.settings.mail.address in (None, address)
    )
    checked = await _check(context, settings, password)
    if password:
        await config.set_secret_async(client.PASSWORD, password)
    await _save(context, settings)
    return checked


def _keeps_certificate(context: Context, address: str, imap: str) -> bool:
    """`mail.ca_file` holds for this set-up, unless it is that of another mailbox on another server."""
    was = context.app.config.settings.mail
    return not was.imap or was.address == address or was.imap == imap


async def _use_account(context: Context, address: str, name: str, ca_file: str) -> dict[str, str]:
    settings = MailSettings(address, name or context.app.config.settings.mail.name, ca_file=ca_file or None)
    checked = await _check(context, settings)
    await _save(context, settings)
    # A later set-up for this address must not send another mailbox's password.
    await context.app.config.set_secret_async(client.PASSWORD, None)
    return checked


def _point_to_sign_in(context: Context, address: str) -> None:
    domain, add = address.rpartition("@")[2].lower(), f"{context.app.home.command} accounts add"
    if domain.partition(".")[0] in _MICROSOFT:
        raise Refused(f"Microsoft takes no password for mail. Sign in with `{add} microsoft`.")
    if domain in _GMAIL:
        context.emit(Notice(f"Gmail takes an app password here. Or sign in, calendar too: `{add} google`."))


async def _save(context: Context, settings: MailSettings) -> None:
    config = context.app.config
    await config.set_async(
        {
            f"mail.{key}": value
            for key, value in asdict(settings).items()
            if value != getattr(config.settings.mail, key)
        }
    )


async def _password(context: Context, settings: MailSettings, from_stdin: bool, reuse: bool) -> str:
    saved, password = reuse and context.app.config.secret(client.PASSWORD), ""
    if from_stdin and context.caller == "cli":
        password = sys.stdin.readline(1000).rstrip("\r\n").removeprefix("\ufeff")
    elif context.in_person or context.caller != "cli":
        hint = " (Enter keeps the saved one)" if saved else ", or app password"
        title = f"Connect the mailbox of {settings.address} at {settings.imap}"
        password = await ask_secret(context, f"Password{hint}", title)
    if not password and not saved:
        raise Refused("A password is needed. Type it at a terminal, or pipe it in with --password-stdin.")
    return password


async def _check(context: Context, settings: MailSettings, password: str = "") -> dict[str, str]:
    config = context.app.config
    imap = client.server(config, "imap", settings, password)
    smtp = client.server(config, "smtp", settings, password) if settings.smtp or imap.account else None
    folders = await client.ask(context, "folders", imap=imap)
    if smtp:
        await client.ask(context, "log_in", smtp_server=smtp)
    sending = f"{smtp} is ready to send." if smtp else "not set up, so mail can be drafted but not sent."
    return {"imap": f"logged in to {imap}. Folders: {len(folders)}.", "smtp": sending}


@action("mail.test", _QUERY, show=_show)
async def test(context: Context) -> dict[str, str]:
    """Log in to both servers. Nothing is sent."""
    return await _check(context, context.app.config.settings.mail)


@action("mail.folders", _QUERY, show=client.show_folders)
async def folders(context: Context) -> dict[str, str]:
    """List the folders."""
    return dict(await client.in_mailbox(context, "folders"))


def _show_messages(messages: list[client.Message]) -> str:
    return client.show_found(client.Found(len(messages), 0, messages))


@action("mail.search", _QUERY, show=_show_messages)
async def search(
    context: Context,
    query: str = "",
    *,
    folder: Annotated[str, about("The folder to search. By default, INBOX.")] = "INBOX",
    limit: Annotated[int, about("The most to list.", ge=1, le=500)] = 20,
    offset: Annotated[int, about("How many to pass over.", ge=0)] = 0,
) -> list[client.Message]:
    """List messages, the latest first: by words, from:, to:, subject:, since:DAY, before:DAY or is:unread."""
    found = await client.search(context, folder, query, offset, limit)
    if (end := offset + len(found.messages)) < found.total:
        context.emit(Notice(f"{found.total:,} messages match. Go on with --offset {end}."))
    return list(found.messages)


@action("mail.read", _QUERY, show=client.show_message)
async def read(context: Context, id: int, *, folder: _Folder = "INBOX") -> client.Message:
    """Show a message. It stays unread."""
    return await client.read(context, folder, id)


@action("mail.thread", _QUERY, show=client.show_thread)
async def thread(context: Context, id: _Id, *, folder: _Folder = "INBOX") -> client.Found:
    """Show the conversation that a message is in, the oldest first, with your own replies."""
    return await client.thread(context, folder, id)


@action("mail.archive", _TRIAGE)
async def archive(context: Context, ids: _Ids, *, folder: _Folder = "INBOX") -> str:
    """Move messages to the archive."""
    return await triage.move(context, folder, ids)


@action("mail.move", _TRIAGE)
async def move(
    context: Context,
    ids: _Ids,
    *,
    to: Annotated[str, about("A folder that `mail folders` lists.", min_length=1)],
    folder: _Folder = "INBOX",
) -> str:
    """Move messages to another folder."""
    return await triage.move(context, folder, ids, to)


@action("mail.flag", _TRIAGE)
async def flag(
    context: Context,
    ids: _Ids,
    *,
    off: Annotated[bool, about("Take the flag off.")] = False,
    folder: _Folder = "INBOX",
) -> str:
    """Flag messages."""
    return await triage.mark(context, folder, ids, "unflag" if off else "flag")


@action("mail.mark", _TRIAGE)
async def mark(
    context: Context,
    ids: _Ids,
    *,
    unread: Annotated[bool, about("Mark them as unread.")] = False,
    folder: _Folder = "INBOX",
) -> str:
    """Mark messages as read."""
    return await triage.mark(context, folder, ids, "mark_unread" if unread else "mark_read")


@action("mail.draft", _TRIAGE)
async def draft(
    context: Context,
    id: _Id,
    text: Annotated[str, about("What the reply says.")],
    *,
    folder: _Folder = "INBOX",
) -> str:
    """Put a reply to a message in your Drafts folder. It joins the thread, and is not sent."""
    return await triage.draft(context, folder, id, to=(), body=text)
