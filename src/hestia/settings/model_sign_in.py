"""The dashboard's way to the providers that take a sign-in in place of a key."""

from typing import Annotated, Literal

from msgspec import Struct

from hestia.accounts.consent import Browser
from hestia.app.actions import Context, about, action
from hestia.app.forms import filled
from hestia.app.reach import require_owners_browser
from hestia.core.forms import Form, FormField
from hestia.core.grants import CONTROL
from hestia.core.stream import Notice
from hestia.lib.errors import Refused
from hestia.models import chatgpt, portal
from hestia.models.endpoints import endpoint
from hestia.models.offers import served
from hestia.models.references import resolve


class SignedIn(Struct, frozen=True):
    text: str
    models: list[str]
    """Those that the plan has, where it says."""


@action("models.login", [CONTROL], callers=("api",))
async def login(
    context: Context,
    provider: Literal["chatgpt", "nous"],
    *,
    new_account: Annotated[bool, about("Another ChatGPT account than the one before.")] = False,
) -> SignedIn:
    """Sign in to ChatGPT or to Nous Portal, for all profiles. It does not change the model."""
    require_owners_browser(context)
    wanted = resolve(f"{provider}:", context.app.config.settings)
    assert wanted is not None
    url = wanted.settings.base_url or wanted.provider.base_url or ""
    if provider == "nous":
        await _nous(context, url)
        return SignedIn("Signed in.", [])
    site = context.app.config.secret("CHATGPT_AUTH_URL") or chatgpt.AUTH_URL
    async with chatgpt.signing_in(context.app.home, site, url, new_account) as attempt:
        await attempt.finish(await Browser(context, may_open=False).visit(attempt.address, attempt.redirect))
    where = endpoint(wanted.provider, context.app.config, wanted.settings, wanted.section)
    text = f"Signed in. Hestia's requests count towards your plan. Limit them at {chatgpt.USAGE_URL}"
    return SignedIn(text, await served(where, context.app.home))


async def _nous(context: Context, url: str) -> None:
    config = context.app.config
    field = FormField("client", "The client id", hidden=False, default=config.secret("NOUS_CLIENT_ID") or "")
    form = Form(
        "Sign in to Nous Portal", (field,), "It takes an OAuth client id that Nous Research gave you."
    )
    if not (client := (await filled(context, form))["client"]):
        raise Refused("Give the client id, or use an API key.")

    def show(address: str, code: str) -> None:
        context.emit(Notice(f"Sign in, and approve the code {code}.", link=address))

    await portal.sign_in(
        context.app.home, config.secret("NOUS_PORTAL_URL") or portal.PORTAL, client, url, show
    )
