"""The one-time page of a form. Its address is its only key, and looking at it does not use it up."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from html import escape
from urllib.parse import parse_qsl

from hestia.core.forms import Form, OpenForms

PATH = "/once/"
MAX_BODY_BYTES = 2**17
HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; "
    "frame-ancestors 'none'",
}
_STYLE = (
    ":root{color-scheme:light dark}body{font:17px/1.5 system-ui;max-width:30rem;margin:3rem auto;padding:0 1rem}"
    "p{white-space:pre-line;overflow-wrap:anywhere}label{display:block;margin:1rem 0}"
    "input,button{font:inherit;padding:.5rem;box-sizing:border-box;width:100%}"
)


def answer(forms: OpenForms, token: str, body: bytes | None) -> tuple[int, str]:
    """The status and the page. `body` is that of a POST."""
    form, answers = forms.waiting.get(token, (None, None))
    if not (form and answers) or answers.done():
        return 404, _page("This page has ended", "<p>It was used, or is too old. Ask Hestia again.</p>")
    if body is None:
        return 200, _page(form.title, _fields(form))
    answers.set_result(dict(parse_qsl(body.decode(errors="replace"))))
    return 200, _page(
        "Sent", "<p>Hestia is trying it, and answers in your conversation. Close this page.</p>"
    )


def _fields(form: Form) -> str:
    link = (
        f'<p><a href="{escape(form.link)}" target="_blank" rel="noreferrer">Sign in</a></p>'
        if form.link
        else ""
    )
    inputs = "".join(
        f'<label>{escape(one.label)}<input name="{escape(one.name)}" value="{escape(one.default)}" '
        f'type="{"password" if one.hidden else "text"}" autocomplete="off" autocapitalize="off"></label>'
        for one in form.fields
    )
    return (
        f'<p>{escape(form.guide)}</p>{link}<form method="post">{inputs}<button>Send to Hestia</button></form>'
    )


def _page(title: str, body: str) -> str:
    return (
        '<!doctype html><html lang="en"><meta name="viewport" content="width=device-width,initial-scale=1">'
        f"<title>Hestia</title><style>{_STYLE}</style><h1>{escape(title)}</h1>{body}</html>"
    )


@asynccontextmanager
async def serving(forms: OpenForms) -> AsyncIterator[str]:
    """Serves the pages on a loopback port while the body runs, and gives their address."""

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, ValueError, EOFError, asyncio.LimitOverrunError):
            async with asyncio.timeout(10):
                head = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1")
                method, target, _ = head.split(" ", 2)
                length = int(found[1]) if (found := re.search(r"(?im)^content-length: *(\d+)", head)) else 0
                posted = method == "POST" and length <= MAX_BODY_BYTES
                body = await reader.readexactly(length) if posted else None
            status, page = answer(forms, target.removeprefix(PATH), body)
            lines = [
                f"HTTP/1.0 {status} ",
                *(f"{name}: {value}" for name, value in HEADERS.items()),
                "",
                page,
            ]
            writer.write("\r\n".join(lines).encode())
        writer.close()

    listener = await asyncio.start_server(serve, "127.0.0.1", 0)
    try:
        yield f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
    finally:
        listener.close()
