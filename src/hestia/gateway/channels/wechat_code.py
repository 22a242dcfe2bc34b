"""Signing in to WeChat: the owner scans a QR code with the phone, and the bot is given its token."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from hestia.core.channels import ChannelError
from hestia.gateway.channels.attachments import secured
from hestia.gateway.channels.http import Http

_MOST_CODES = 3
_CODE_SECONDS = 300


async def scanned(
    http: Http,
    api: str,
    polling: dict[str, str],
    posting: dict[str, str],
    show: Callable[[str, str], None],
    ask: Callable[[str], Awaitable[str]],
) -> dict[str, str]:
    """The channel's `token` and `url`. `polling` and `posting` are the headers for each kind of request."""
    for shown in range(_MOST_CODES):
        answer = await http.request(
            "POST", "ilink/bot/get_bot_qrcode?bot_type=3", {"local_token_list": []}, headers=posting
        )
        if "qrcode" not in (code := answer.json()):
            raise answer.failure(str(code.get("errmsg", "It gave no code to scan.")))
        link, expired = code["qrcode_img_content"], "The last code is no longer good. " if shown else ""
        show(link, f"{expired}Scan this with WeChat, or open {link}")
        with suppress(TimeoutError):
            async with asyncio.timeout(_CODE_SECONDS):
                if granted := await _outcome(http, api, polling, code["qrcode"], ask):
                    return {"token": granted["bot_token"], "url": secured(granted.get("baseurl") or api, api)}
    raise ChannelError("auth", f"None of {_MOST_CODES} codes was confirmed in WeChat.")


async def _outcome(
    http: Http, api: str, headers: dict[str, str], code: str, ask: Callable[[str], Awaitable[str]]
) -> dict[str, Any] | None:
    host, query = api.rstrip("/"), {"qrcode": code}
    while True:
        said: dict[str, Any] = {}
        with suppress(ChannelError):  # A poll that fails counts as one with no news.
            address = f"{host}/ilink/bot/get_qrcode_status"
            said = (await http.request("GET", address, query=query, headers=headers)).json()
        match status := said.get("status", ""):
            case "confirmed":
                return said
            case "expired" | "verify_code_blocked":
                return None
            case "binded_redirect":
                raise ChannelError("auth", "WeChat says that this bot is bound already, and gave no token.")
            case "scaned_but_redirect" if said.get("redirect_host"):
                host = secured(said["redirect_host"], api)
            case _ if "need_verifycode" in status:
                again = "That did not match. " if "verify_code" in query else ""
                query["verify_code"] = (await ask(f"{again}The number that WeChat shows")).strip()
            case _:
                if status == "scaned":
                    query.pop("verify_code", None)
                await asyncio.sleep(1)
