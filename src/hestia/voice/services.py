"""The wire formats of the remote engines. A failure that surely cost nothing is Refused."""

import json
from functools import cache
from typing import Any
from urllib.parse import quote
from uuid import uuid4

from msgspec.structs import replace

from hestia.lib.errors import HestiaError, Refused
from hestia.lib.http_client import Client
from hestia.lib.http_response import HttpFailure, Unreachable, Unsendable, WholeResponse, fetch
from hestia.lib.text import shorten
from hestia.lib.timeouts import time_limit
from hestia.voice.engines import REALTIME, Engine

_SECONDS = 120
_client = cache(Client)


class _BadRequest(Refused):
    """The service does not take what was asked for, such as the model."""


async def _post(engine: Engine, path: str, **request: Any) -> WholeResponse:
    header, scheme = ("xi-api-key", "") if engine.format == "elevenlabs" else ("authorization", "Bearer ")
    headers = {header: scheme + engine.key} if engine.key else {}
    if engine.portal:
        headers["x-idempotency-key"] = str(uuid4())
    try:
        answer = await fetch(
            _client().request("POST", engine.url + path, headers=headers, **request), seconds=_SECONDS
        )
    except Unsendable:
        raise Refused(f"The key for {engine.label} holds a character that HTTP cannot carry.") from None
    except Unreachable as error:
        raise Refused(f"{error.about(engine.label)} Check the network, and any base_url.") from None
    except HttpFailure as error:
        raise HestiaError(f"{error.about(engine.label)} Try again.") from None
    if answer.status in (401, 403):
        if engine.portal:
            raise Refused(f"{engine.label} does not accept the sign-in. Speech needs a paid subscription.")
        raise engine.wrong_key()
    if not answer.ok:
        kind = _BadRequest if answer.status in (400, 404, 422) else Refused
        said = answer.body.decode(errors="replace")
        said = said.replace(engine.key, "[key]") if engine.key else said
        raise (HestiaError if answer.status >= 500 else kind)(
            f"{engine.label} answered {answer.status}: {shorten(said, 300)}"
        )
    return answer


def unexpected(engine: Engine) -> HestiaError:
    return HestiaError(f"{engine.label} sent an answer that Hestia does not understand. Check any base_url.")


async def transcript(engine: Engine, wav: bytes) -> str:
    try:
        return await _transcript(engine, wav)
    except _BadRequest:
        if not engine.older:
            raise
    return await _transcript(replace(engine, model=engine.older), wav)


async def _transcript(engine: Engine, wav: bytes) -> str:
    hint = "languages[]" if engine.model.startswith("gpt-transcribe") else "language"
    fields = {name: value for name, value in (("model", engine.model), (hint, engine.language)) if value}
    # xAI wants the file last, which is where it goes.
    path = "/stt" if engine.format == "xai" else "/audio/transcriptions"
    answer = await _post(engine, path, data=fields, files={"file": ("speech.wav", wav, "audio/wav")})
    try:
        return str.strip(json.loads(answer.body)["text"])
    except (ValueError, KeyError, TypeError):
        raise unexpected(engine) from None


async def _realtime(engine: Engine, text: str) -> bytes:
    import aiohttp

    from hestia.voice.realtime import read_aloud

    try:
        async with time_limit(_SECONDS):
            return await read_aloud(engine, text)
    except (aiohttp.ClientError, TimeoutError):
        raise HestiaError(f"{engine.label} did not finish speaking. Try again.") from None
    except (ValueError, KeyError, TypeError):
        raise unexpected(engine) from None


async def openai(engine: Engine, text: str) -> bytes:
    if engine.model.startswith(REALTIME):
        return await _realtime(engine, text)
    body = {"model": engine.model, "voice": engine.voice, "input": text, "response_format": "mp3"}
    return (await _post(engine, "/audio/speech", json=body)).body


async def elevenlabs(engine: Engine, text: str) -> bytes:
    body = {"text": text, "model_id": engine.model} | (
        {"language_code": engine.language} if engine.language else {}
    )
    path = f"/text-to-speech/{quote(engine.voice, safe='')}"
    return (await _post(engine, path, params={"output_format": "mp3_44100_128"}, json=body)).body


async def minimax(engine: Engine, text: str) -> bytes:
    body = {"model": engine.model, "text": text, "stream": False}
    body |= {"voice_setting": {"voice_id": engine.voice}, "audio_setting": {"format": "mp3"}}
    answer = await _post(engine, "/t2a_v2", json=body)
    try:
        if (status := (said := json.loads(answer.body))["base_resp"])[
            "status_code"
        ]:  # Its refusals come as 200.
            raise Refused(f"MiniMax answered {status['status_code']}: {shorten(status['status_msg'], 300)}")
        return bytes.fromhex(said["data"]["audio"])
    except (ValueError, KeyError, TypeError):
        raise unexpected(engine) from None


async def edge(engine: Engine, text: str) -> bytes:
    import aiohttp
    import edge_tts

    from hestia.lib.aiohttp_connector import Connector

    try:
        pieces = edge_tts.Communicate(text, engine.voice, connector=Connector()).stream()
        return b"".join([piece["data"] async for piece in pieces if piece["type"] == "audio"])
    except (aiohttp.ClientError, edge_tts.exceptions.EdgeTTSException, TimeoutError, ValueError) as error:
        raise HestiaError(
            f"Edge did not speak ({type(error).__name__}). Check the network and voice.tts.voice."
        ) from None


SPEAKERS = {function.__name__: function for function in (openai, elevenlabs, minimax, edge)}
