"""Sign in with ChatGPT, by OpenAI's route for open-source apps that run locally.

It is OAuth's authorization-code flow with PKCE. The first sign-in registers a client for the owner's account,
so Hestia carries no client id. See https://developers.openai.com/siwc/token-sharing-open-source.
"""

import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hestia.lib.errors import ModelError
from hestia.lib.home import Home
from hestia.lib.http_response import origin
from hestia.lib.text import replace_file
from hestia.models.oauth import Issuer, SignIn, Tokens, claims_of, error_code
from hestia.models.redirect import Redirect, listening

AUTH_URL = "https://auth.openai.com"
USAGE_URL = "https://chatgpt.com/settings/usage"
_RESOURCE = "https://api.openai.com/v1"
_REGISTER = "dynamic_agent_client"
_PLAN_SCOPE = "chatgpt.tokens.use.direct"
_CALLBACK = "/auth/callback"
_SKEW_SECONDS = 60


class Registration(Struct, frozen=True):
    """It outlasts a sign-in, so that signing in again does not add another app to the account."""

    host_id: str
    client_id: str = ""
    subject: str = ""
    declined: bool = False
    """The owner did not allow the use of the plan, and has to be asked again."""


class _Claims(Struct, frozen=True):
    iss: str
    aud: str | list[str]
    sub: str
    exp: float
    nonce: str


async def _post(who: SignIn, path: str, form: dict[str, str]) -> dict[str, Any]:
    return await CHATGPT.post(f"{who.portal}/api/accounts/oauth/{path}", form | {"client_id": who.client_id})


async def _renew(kept: SignIn) -> dict[str, Any]:
    form = {"grant_type": "refresh_token", "refresh_token": kept.refresh_token, "resource": _RESOURCE}
    return await _post(kept, "token", form)


CHATGPT: Issuer = Issuer(
    name="chatgpt",
    label="ChatGPT",
    again="Run `hestia setup` and choose ChatGPT.",
    renew=_renew,
    final_errors=(
        "invalid_grant",
        "invalid_refresh_token",
        "token_expired",
        "refresh_token_expired",
        "refresh_token_invalidated",
        "refresh_token_reused",
    ),
)


def registration(home: Home) -> Registration:
    try:
        return msgspec.json.decode(_path(home).read_bytes(), type=Registration)
    except (OSError, ValueError):
        return _register(home, Registration(host_id=uuid.uuid4().urn))


async def sign_out(home: Home) -> bool:
    """Forgets the tokens. False if OpenAI did not confirm that it has revoked them."""
    kept, confirmed = CHATGPT.read(home), False
    if kept is None:
        return True
    with suppress(ModelError):
        answer = await _post(
            kept, "revoke", {"token": kept.refresh_token, "token_type_hint": "refresh_token"}
        )
        confirmed = "error" not in answer
    CHATGPT.forget(home)
    return confirmed


class Attempt:
    """One visit to the browser. `signing_in` makes it."""

    def __init__(
        self, home: Home, auth_url: str, api_url: str, known: Registration, redirect: Redirect
    ) -> None:
        self._home = home
        self._draft = SignIn(auth_url.rstrip("/"), known.client_id, origin(api_url))
        self._known = known
        self.redirect = redirect
        self.redirect_uri = redirect.uri

    @property
    def address(self) -> str:
        """The page where the owner approves."""
        query = self.redirect.request() | {
            "client_id": self._known.client_id or _REGISTER,
            "ext_agent_host_id": self._known.host_id,
            "scope": f"openid profile email offline_access resource.invoke {_PLAN_SCOPE}",
            "resource": _RESOURCE,
        }
        if not self._known.client_id:
            query["agent_name_hint"] = "Hestia"
        if self._known.declined:
            query["prompt"] = "consent"
        return f"{self._draft.portal}/api/accounts/authorize?{urlencode(query)}"

    async def returned(self) -> str:
        """The address that the browser comes back with."""
        try:
            return await self.redirect.returned()
        except TimeoutError:
            raise ModelError("auth", f"The browser did not come back in time. {CHATGPT.again}") from None

    async def finish(self, address: str) -> None:
        """Exchanges the code in that address for tokens, and keeps them."""
        if (query := self.redirect.own_query(address)) is None:
            raise ModelError("auth", f"That address does not come from this sign-in. {CHATGPT.again}")
        if "code" not in query or "error" in query:
            raise CHATGPT.refusal(query.get("error_description") or query.get("error") or "it gave no code")
        client_id = query.get("client_id") or self._known.client_id
        if client_id in ("", _REGISTER) or self._known.client_id not in ("", client_id):
            raise CHATGPT.refusal("it did not name the client that belongs to this sign-in")
        known = _register(self._home, replace(self._known, client_id=client_id))
        draft = replace(self._draft, client_id=client_id)
        form = self.redirect.exchange(query["code"]) | {"resource": _RESOURCE}
        answer = await _post(draft, "token", form)
        if error_code(answer) == "invalid_grant":
            raise CHATGPT.refusal("the code has expired, or the account has neither Plus nor Pro")
        tokens = CHATGPT.shaped(answer, Tokens)
        subject = self._subject(tokens, draft)
        declined = _PLAN_SCOPE not in (tokens.scope or "").split()
        _register(self._home, replace(known, subject=subject, declined=declined))
        if declined:
            raise ModelError("auth", f"Hestia was not allowed to use your ChatGPT plan. {CHATGPT.again}")
        CHATGPT.keep(self._home, draft, tokens)

    def _subject(self, tokens: Tokens, draft: SignIn) -> str:
        if not (claims := claims_of(tokens, _Claims)):
            raise CHATGPT.refusal("its identity token cannot be read")
        audience = [claims.aud] if isinstance(claims.aud, str) else claims.aud
        if (
            claims.iss != draft.portal
            or draft.client_id not in audience
            or claims.nonce != self.redirect.nonce
        ):
            raise CHATGPT.refusal("its identity token belongs to another sign-in")
        if claims.exp + _SKEW_SECONDS < time.time():
            raise CHATGPT.refusal("its identity token has expired; check this machine's clock")
        if self._known.subject not in ("", claims.sub):
            raise CHATGPT.refusal("this is not the account that signed in before")
        return claims.sub


@asynccontextmanager
async def signing_in(
    home: Home, auth_url: str, api_url: str, new_account: bool = False
) -> AsyncIterator[Attempt]:
    """Listens for the browser on a port of this machine while the body runs."""
    known = registration(home)
    async with listening(_CALLBACK) as redirect:
        yield Attempt(
            home, auth_url, api_url, Registration(known.host_id) if new_account else known, redirect
        )


def _register(home: Home, known: Registration) -> Registration:
    replace_file(_path(home), msgspec.json.encode(known), 0o600)
    return known


def _path(home: Home) -> Path:
    return home.root / "chatgpt-client.json"
