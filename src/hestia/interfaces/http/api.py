"""The action API. All of it needs a token, and nothing switches that off."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import msgspec
from starlette.applications import Starlette
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from hestia.admin.tokens import Holder, digest_of, sign_in
from hestia.agent.invoke import invoke
from hestia.app.actions import App, Context
from hestia.interfaces.dashboard.events import stream
from hestia.interfaces.dashboard.openapi import describe
from hestia.interfaces.http.access import Access, Refusal
from hestia.interfaces.http.forms import SIGN_INS, SignIns, Unanswered, given_answers
from hestia.interfaces.http.gateway import Messaging
from hestia.lib.errors import (
    Conflict,
    DidYouMean,
    EditConflict,
    Forbidden,
    HestiaError,
    ModelError,
    NotFound,
    Refused,
    StorageError,
)

MAX_BODY_BYTES = 4 * 2**20
MAX_CHANNEL_BYTES = 2**20
MAX_UPLOAD_BYTES = 32 * 2**20
_WITH_FILES = ("talk.send", "vault.save", "voice.transcribe", "workspace.upload")
_STATUS = ((NotFound, 404), (Forbidden, 403), (Refused, 400), (Conflict, 409), (ModelError, 502))
_NO_DATABASE = "Hestia's database is missing or damaged. On its machine, `hestia doctor` gives the way back."
"""No token can be checked then, so it names no path."""


def _json(value: object, status: int = 200) -> Response:
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    headers |= {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return Response(msgspec.json.encode(value), status, headers, "application/json")


def _error(status: int, message: str) -> Response:
    return _json({"error": message}, status)


def _status(error: HestiaError) -> int:
    return next((status for kind, status in _STATUS if isinstance(error, kind)), 500)


def api(app: App, wake: Callable[[], None], messaging: Messaging | None = None) -> ASGIApp:
    access, sign_ins = Access(app), SignIns()

    async def health(request: Request) -> Response:
        return _json({"ok": True})

    async def list_actions(request: Request) -> Response:
        await app.extensions.load()
        actions = (action for verb in app.actions.verbs for action in app.actions.under(verb).values())
        return _json(
            [
                {"name": a.name, "description": a.doc, "parameters": msgspec.json.schema(a.arguments)}
                for a in actions
                if "api" in a.callers
            ]
        )

    async def run_action(request: Request) -> Response:
        carries_files = request.path_params["name"] in _WITH_FILES
        arguments = await _arguments(request, MAX_UPLOAD_BYTES if carries_files else MAX_BODY_BYTES)
        if isinstance(arguments, Response):
            return arguments
        try:
            own: App = request.scope["profile"]
            await own.config.load_secrets()
            await own.extensions.load()
            holder: Holder = request.scope["holder"]
            context = Context(own, "api", own.config.workspace, at_screen=holder.in_browser)
            context.owners_browser = holder.in_browser and holder.is_default
            name, answers = request.path_params["name"], arguments.pop("answers", None)
            if name in SIGN_INS:
                return _json(await sign_ins.run(context, name, arguments, answers))
            context.fill_in = partial(given_answers, answers)
            return _json(await invoke(context, name, arguments))
        except Unanswered as needed:
            return _json({"error": str(needed), "form": needed.form, "ticket": needed.ticket}, 400)
        except DidYouMean as offer:
            offered = {"question": offer.question, "arguments": offer.arguments}
            return _json({"error": offer.plan, "offer": offered}, 400)
        except EditConflict as clash:
            texts = {"theirs": clash.theirs, "mine": clash.mine, "both": clash.both}
            return _json({"error": str(clash), "conflict": texts}, 409)
        except HestiaError as error:
            return _error(_status(error), str(error))
        except Exception:
            logging.getLogger(__name__).exception("An action failed")
            return _error(500, "An unexpected error. The daemon's log has the details.")
        finally:
            wake()

    async def swap_code(request: Request) -> Response:
        if isinstance(given := await _arguments(request, 1000), Response):
            return given
        with suppress(NotFound):  # Another request has just used it.
            if token := await sign_in(app, str(given.get("code")), str(given.get("device", ""))):
                return _json({"token": token})
        return _error(
            *access.failed(request, "That link has been used, or is too old. Run `hestia dashboard` again.")
        )

    async def live(request: Request) -> Response:
        async def still_allowed() -> bool:
            return isinstance(await access.holder(request), Holder)

        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        return StreamingResponse(
            stream(request.scope["profile"], still_allowed), 200, headers, "text/event-stream"
        )

    async def one_time_page(request: Request) -> Response:
        from hestia.app import form_page

        body = await _body(request, form_page.MAX_BODY_BYTES) if request.method == "POST" else None
        status, page = form_page.answer(app.forms, request.path_params["token"], body)
        return Response(page, status, form_page.HEADERS)

    async def openapi(request: Request) -> Response:
        await request.scope["profile"].extensions.load()
        return _json(describe(request.scope["profile"].actions))

    async def dashboard(request: Request) -> Response:
        from hestia.interfaces.dashboard.files import page

        return await asyncio.to_thread(page, request)

    async def as_a_model(request: Request) -> Response:
        from hestia.interfaces.http import completions

        if request.method == "GET":
            return _json(completions.models(request.scope["profile"]))
        if isinstance(body := await _arguments(request, MAX_UPLOAD_BYTES), Response):
            return body
        try:
            answer = await completions.complete(request.scope["profile"], body)
        except HestiaError as error:
            # OpenAI's clients would send the message again by themselves, and its tools would run twice.
            refusal = _json({"error": {"message": str(error), "type": "hestia_error"}}, _status(error))
            refusal.headers["X-Should-Retry"] = "false"
            return refusal
        return answer if isinstance(answer, Response) else _json(answer)

    async def to_channel(request: Request) -> Response:
        if not (messaging and messaging.gateway):
            return _error(404, "There is no such channel.")
        from hestia.gateway import channels

        if (body := await _body(request, MAX_CHANNEL_BYTES)) is None:
            return _error(413, f"The body may be at most {MAX_CHANNEL_BYTES // 2**20} MB.")
        name, _, path = request.path_params["path"].partition("/")
        asked = channels.Request(request.method, path, request.url.query, dict(request.headers), body)
        answer = await messaging.gateway.answer(name, asked)
        headers = answer.headers | {"X-Content-Type-Options": "nosniff"}
        return Response(answer.body, answer.status, headers, answer.media_type)

    async def from_a_worker(request: Request) -> Response:
        from hestia.cluster.coordinator import answer

        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        # Only a worker may have the hub hold a large body.
        large = not 0 < int(request.headers.get("content-length", 0)) <= 2**16
        known = large and (await app.store.workers.check(digest_of(token), None))[0]
        if (body := await _body(request, MAX_UPLOAD_BYTES if known else 2**16)) is None:
            return _error(413, "The call is too large.")
        return _json(await answer(app, token, body, wake))

    routes = Starlette(
        routes=[
            Route("/channels/{path:path}", to_channel, methods=["GET", "POST"]),
            Route("/cluster/call", from_a_worker, methods=["POST"]),
            Route("/v1/models", as_a_model),
            Route("/v1/chat/completions", as_a_model, methods=["POST"]),
            Route("/healthz", health),
            Route("/once/{token}", one_time_page, methods=["GET", "POST"]),
            Route("/api/actions", list_actions),
            Route("/api/actions/{name}", run_action, methods=["POST"]),
            Route("/api/sign-in", swap_code, methods=["POST"]),
            Route("/api/events", live),
            Route("/api/openapi.json", openapi),
            Route("/{path:path}", dashboard),
        ]
    )

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        path, request = scope["path"], HTTPConnection(scope)
        # A platform cannot hold a token of ours, so each channel checks its own signatures.
        checked: App | Refusal | None = (
            None if path == "/healthz" or path.startswith("/channels/") else access.foreign(request)
        )
        if path.startswith(("/api/", "/v1/")) and path != "/api/sign-in":
            try:
                holder = await access.holder(request)
            except StorageError:
                holder = 503, _NO_DATABASE
            if isinstance(holder, Holder):
                checked, scope["holder"] = checked or holder.app, holder
            else:
                checked = holder
        scope["profile"] = checked
        await (_error(*checked) if isinstance(checked, tuple) else routes)(scope, receive, send)

    return guarded


async def _body(request: Request, most: int) -> bytes | None:
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > most:
            return None
    return bytes(body)


async def _arguments(request: Request, most: int = MAX_BODY_BYTES) -> dict[str, object] | Response:
    if (body := await _body(request, most)) is None:
        return _error(413, f"The body may be at most {most // 2**20} MB.")
    if body and request.headers.get("content-type", "").lower().startswith(("text/", "multipart/")):
        return _error(415, "Send the arguments as application/json.")
    try:
        return msgspec.json.decode(body or b"{}", type=dict[str, object])
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        return _error(400, f"The body must be one JSON object of arguments: {error}")
