"""The owner's own app at Google or Microsoft: how to make one, and reading what identifies it."""

import re
from pathlib import Path

import msgspec
from msgspec import Struct

from hestia.accounts.providers import Kind
from hestia.app.actions import Context
from hestia.app.forms import ask_secret, filled
from hestia.core.forms import Form, FormField
from hestia.lib.errors import Refused, explain
from hestia.lib.text import read_text

_GOOGLE_ID = r"[\w-]+\.apps\.googleusercontent\.com"
_MICROSOFT_ID = r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
STEPS: dict[Kind, str] = {
    "google": """Hestia signs in through an app of your own at Google. Making it is free, and is done once.
  1. Make a project: https://console.cloud.google.com/projectcreate
  2. Enable the Calendar and People APIs in it:
     https://console.cloud.google.com/flows/enableapi?apiid=calendar-json.googleapis.com,people.googleapis.com
  3. At https://console.cloud.google.com/auth/overview choose Get started, and the audience External.
  4. Under Audience, choose Publish app. While an app is in Testing, Google ends its sign-ins after 7 days.
  5. Under Clients, create a client of the type Desktop app, and download its JSON file.
Google will say that it has not verified the app. It is yours, so go on under Advanced.""",
    "microsoft": """Hestia signs in through an app of your own at Microsoft. Making it is free, and is done once.
  1. At https://entra.microsoft.com open App registrations, and choose New registration.
  2. Allow accounts in any organizational directory and personal Microsoft accounts.
  3. For the redirect URI, choose Public client/native, and enter http://localhost
  4. Register it, and copy its Application (client) ID. It needs no secret.""",
}
_QUESTIONS: dict[Kind, str] = {
    "google": "The path of that file, or the client id",
    "microsoft": "The Application (client) ID",
}


class Client(Struct, frozen=True):
    client_id: str
    client_secret: str = ""


class _Download(Struct, frozen=True):
    installed: Client


async def ask(context: Context, kind: Kind) -> Client:
    guide, field = STEPS[kind], FormField("client", _QUESTIONS[kind], hidden=False)
    while True:
        given = await filled(context, Form(f"Register an app with {kind.title()}", (field,), guide))
        try:
            return await read(context, kind, given["client"])
        except Refused as error:
            if not given["client"] or context.caller == "api":
                raise
            guide = str(error)


async def read(context: Context, kind: Kind, given: str) -> Client:
    """From an id, or from Google's file. A terminal quotes or escapes a path that is dropped on it."""
    given = given.strip().strip("'\"")
    if kind == "microsoft":
        if not re.fullmatch(_MICROSOFT_ID, given):
            raise Refused("An Application (client) ID looks like 00000000-0000-0000-0000-000000000000.")
        return Client(given)
    if re.fullmatch(_GOOGLE_ID, given):
        if not (secret := await ask_secret(context, "The client secret", "Connect Google")):
            raise Refused(
                "Google wants the client's secret too. Type it when asked, or give the client's file."
            )
        return Client(given, secret)
    path = context.folder / Path(given.replace("\\ ", " ")).expanduser()
    try:
        return msgspec.json.decode(read_text(path, 2**16)[0], type=_Download).installed
    except OSError as error:
        raise Refused(f"That is neither a client id nor a file that can be read. {explain(error)}") from None
    except msgspec.DecodeError:
        raise Refused(
            f"{path} is not the file of a Desktop app. At Google, create a client of that type, and download it."
        ) from None
