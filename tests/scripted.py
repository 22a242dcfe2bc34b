"""A scripted model server over real HTTP, in all three formats, and as strict as their owners are.

    with ScriptedModel() as model:
        model.script(["Let me look.", call("read_file", path="todo.md")], "You need milk.")
        ...  # aim Hestia at model.url, then read model.requests

A step is a text, a `call`, a list of calls, texts and `think`s, one of `fail`, `stall`, `cut`, `slow`,
`finish`, `whole` and `raw`, or a function from the request's body to a step.
"""

import itertools
import json
import re
import select
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.scripted_formats import FORMATS, Thought

RITUAL = "from the facts that follow. Answer with JSON alone"
CLEAN_READING = "Make, all at once, the tool calls that their message asks for"
WELCOME = "You sort a person's reply to one question of a set-up"
TRANSLATING = "Translate the assistant's message into"
LINK_READER = "Open the web pages that are needed to answer this request"

COMPARING = "Does NEW make OLD false?"
CONFIRMING = "Could one person truthfully say both"
EVENT = "Does this note announce an event"
REMEMBERING = "Does this message ask the assistant to remember"


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str
    """JSON text. Make a `Call` directly to send malformed arguments."""


@dataclass(frozen=True)
class Failure:
    status: int
    error: dict
    headers: dict


@dataclass(frozen=True)
class Shaped:
    step: object
    delay: float = 0
    ending: str = "finish"
    reason: str | None = None
    streamed: bool = True


@dataclass(frozen=True)
class Raw:
    pieces: tuple
    headers: dict = field(default_factory=dict)


def call(name, /, **arguments):
    return Call(name, json.dumps(arguments))


def think(text):
    """Reasoning, in whatever form the request's format has for it."""
    return Thought(text)


def fail(status, message, headers=None, code=None):
    return Failure(status, {"message": message, "type": "error", "code": code}, headers or {})


def stall(text=""):
    """Streams the text, then hangs until the client leaves or the server closes."""
    return Shaped(text, ending="stall")


def cut(step, cleanly=True):
    """Streams the step and ends before its finish reason: with a proper end of body, or by hanging up."""
    return Shaped(step, ending="end" if cleanly else "drop")


def slow(seconds, step):
    """Says nothing for a while, then answers."""
    return Shaped(step, delay=seconds)


def finish(reason, step):
    """The step, with a finish reason such as `length`."""
    return Shaped(step, reason=reason)


def whole(step):
    """One JSON object, as from a server that ignores `stream`."""
    return Shaped(step, streamed=False)


def raw(*pieces, headers=None):
    """A stream of exactly these pieces: a dictionary is one event, and bytes go as they are."""
    return Raw(pieces, headers or {})


def delta(finish_reason=None, **fields):
    """One event for `raw`."""
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]}


def objection(body):
    """Why OpenAI would refuse this request, if it would."""
    if not isinstance(body, dict) or not body.get("model") or not body.get("messages"):
        return "A request needs 'model' and 'messages'."
    if body.get("tools") == []:
        return "'tools' is an empty array."
    if "stream_options" in body and not body.get("stream"):
        return "'stream_options' is only allowed when 'stream' is enabled."
    for tool in body.get("tools") or ():
        if not re.fullmatch(r"[\w-]{1,64}", tool["function"]["name"], re.ASCII):
            return f"Invalid tool name {tool['function']['name']!r}."
    unanswered = []
    for number, message in enumerate(body["messages"]):
        role = message.get("role")
        if role == "tool":
            if message.get("tool_call_id") not in unanswered:
                return f"messages[{number}] is a tool result that answers no preceding tool call."
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            break
        if role == "assistant":
            unanswered = [made["id"] for made in message.get("tool_calls") or ()]
            if message.get("tool_calls") == [] or not (unanswered or message.get("content")):
                return f"messages[{number}] is an empty assistant message."
            if len(set(unanswered)) < len(unanswered):
                return f"messages[{number}] has two tool calls with one id."
        elif role not in ("system", "developer", "user", "tool") or message.get("content") is None:
            return f"messages[{number}] needs a known role and content."
    return f"These tool calls have no result: {', '.join(unanswered)}." if unanswered else None


def is_aside(body):
    return any(
        opening in json.dumps(body)
        for opening in (
            CLEAN_READING,
            LINK_READER,
            WELCOME,
            TRANSLATING,
            RITUAL,
            COMPARING,
            CONFIRMING,
            EVENT,
            REMEMBERING,
        )
    )


class ScriptedModel:
    def __init__(self, port=0, models=("m",), key=None, tls=None, host="127.0.0.1"):
        self.requests = []
        """The parsed body of each chat request, refused ones too."""
        self.bodies = []
        """The same, as the bytes that came."""
        self.refusals = []
        self.hits = []
        """Every HTTP request, as (method, path, headers)."""
        self.connections = 0
        self.models = list(models)
        self.listing = None
        """What /models answers, where that is not the usual list."""
        self.key = key
        self.respond = lambda body: "ok"
        self.aside = "none"
        """The step for the clean reading, the link reader and the rituals, which take none from the script."""
        self.asides = []
        self.stalled = threading.Event()
        """Set when a `stall` has sent its text."""
        self.abandoned = threading.Event()
        """Set when a client leaves a `stall` or a `slow` step."""
        self._steps = deque()
        self._ids = itertools.count(1)
        self._open = set()
        self._server = _Server((host, port), _Handler)
        self._server.model = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_address[1]
        self.url = f"{'https' if tls else 'http'}://{host}:{self.port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        self.hang_up()

    def script(self, *steps):
        self._steps.extend(steps)

    def hang_up(self):
        """Closes every open connection, as a server does with idle ones."""
        for connection in list(self._open):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _next(self, body):
        if is_aside(body):
            self.asides.append(body)
            step = self.aside
            while callable(step):
                step = step(body)
            return step
        try:
            step = self._steps.popleft()
        except IndexError:
            step = self.respond
        while callable(step):
            step = step(body)
        return step


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def server_bind(self):
        # HTTPServer would look up the machine's name here, which can take seconds.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        self.model = self.server.model
        self.model.connections += 1
        self.model._open.add(self.connection)
        with suppress(OSError):
            super().handle()
        self.model._open.discard(self.connection)

    def do_GET(self):
        if self._admitted("/v1/models"):
            models = [{"id": name, "object": "model", "owned_by": "tests"} for name in self.model.models]
            self._json(200, self.model.listing or {"object": "list", "data": models})

    def do_POST(self):
        size = int(self.headers.get("Content-Length", 0))
        data = self.rfile.read(size)
        if len(data) < size or not self._admitted("/v1/chat/completions", *FORMATS):
            return
        try:
            body = json.loads(data)
        except ValueError:
            body = None
        self.model.requests.append(body)
        self.model.bodies.append(data)
        if reason := self.format.objection(body) if self.format and body else objection(body):
            self.model.refusals.append(reason)
            self._perform(fail(400, reason), body)
        else:
            self._perform(self.model._next(body), body, size)

    def _admitted(self, *paths):
        self.model.hits.append((self.command, self.path, self.headers))
        path = re.sub(r"^http://[^/]+|\?.*", "", self.path)
        self.format = FORMATS.get(path)
        if path not in paths:
            self._perform(fail(404, f"Unknown address {self.path}"), None)
        elif path == "/v1/messages" and not self.headers["anthropic-version"]:
            self._perform(fail(400, "anthropic-version: header is required"), None)
        elif self.model.key and (given := self.headers["Authorization"]) != f"Bearer {self.model.key}":
            self._perform(fail(401, f"Incorrect API key provided: {given}", code="invalid_api_key"), None)
        else:
            return True
        return False

    def _perform(self, step, body, size=0):
        shape = step if isinstance(step, Shaped) else Shaped(step)
        if shape.delay and self._client_left(shape.delay):
            return
        match shape.step:
            case Failure(status, error, headers):
                self._json(status, {"error": error}, headers)
            case Raw(pieces, headers):
                self._stream(pieces, "end", headers)
            case Shaped() as inner:
                self._perform(inner, body, size)
            case said:
                answer = self._answer_in_format if self.format else self._answer
                answer(said if isinstance(said, list | tuple) else [said], shape, body, size)

    def _answer_in_format(self, parts, shape, body, size):
        reason = shape.reason or ("tool_calls" if any(isinstance(part, Call) for part in parts) else "stop")
        parts = [
            (next(self.model._ids), p.name, p.arguments) if isinstance(p, Call) else p for p in parts if p
        ]
        written = sum(len(part) // 4 if isinstance(part, str) else 10 for part in parts) + 1
        entire, events, last = self.format.answer(body, parts, reason, size // 4, written)
        if body.get("stream") and shape.streamed:
            self._stream(events + last if shape.ending == "finish" else events, shape.ending)
        else:
            self._json(200, entire)

    def _answer(self, parts, shape, body, size):
        text = "".join(part for part in parts if isinstance(part, str))
        calls = [
            {"id": f"call_{next(self.model._ids)}", "type": "function", "function": vars(part)}
            for part in parts
            if isinstance(part, Call)
        ]
        thought = "".join(part.text for part in parts if isinstance(part, Thought))
        reason = shape.reason or ("tool_calls" if calls else "stop")
        sent, written = size // 4, len(text) // 4 + 10 * len(calls) + 1
        usage = {"prompt_tokens": sent, "completion_tokens": written, "total_tokens": sent + written}
        head = {"id": "chatcmpl-1", "created": int(time.time()), "model": body["model"]}
        if not (body.get("stream") and shape.streamed):
            message = {"role": "assistant", "content": text or None} | (
                {"tool_calls": calls} if calls else {}
            )
            message |= {"reasoning_content": thought} if thought else {}
            choices = [{"index": 0, "message": message, "finish_reason": reason}]
            self._json(200, head | {"object": "chat.completion", "choices": choices, "usage": usage})
            return
        events = list(_deltas(thought, text, calls))
        if shape.ending == "finish":
            events.append(delta(reason))
            if body.get("stream_options", {}).get("include_usage"):
                events.append({"choices": [], "usage": usage})
        pieces = [head | {"object": "chat.completion.chunk"} | event for event in events]
        self._stream([*pieces, b"data: [DONE]\n\n"] if shape.ending == "finish" else pieces, shape.ending)

    def _stream(self, pieces, ending, headers=None):
        data = (piece if isinstance(piece, bytes) else _event(piece) for piece in pieces)
        chunks = b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in data if piece)
        headers = {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"} | (headers or {})
        self._send(200, headers, chunks + (b"" if ending in ("stall", "drop") else b"0\r\n\r\n"))
        if ending == "stall":
            self.model.stalled.set()
            self._client_left(None)
        if ending == "drop":
            self.close_connection = True

    def _client_left(self, seconds):
        if select.select([self.connection], [], [], seconds)[0]:
            self.model.abandoned.set()
            self.close_connection = True
            return True
        return False

    def _json(self, status, value, headers=None):
        data = json.dumps(value).encode()
        self._send(
            status, {"Content-Type": "application/json", "Content-Length": len(data)} | (headers or {}), data
        )

    def _send(self, status, headers, data):
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self.wfile.write(f"HTTP/1.1 {status} Scripted\r\n{lines}\r\n".encode() + data)


def _event(fields):
    name = f"event: {fields['type']}\n" if "type" in fields else ""
    return f"{name}data: {json.dumps(fields)}\n\n".encode()


def _deltas(thought, text, calls):
    yield delta(role="assistant", content="")
    if thought:
        yield delta(reasoning_content=thought)
    for word in re.findall(r"\s*\S+|\s+", text):
        yield delta(content=word)
    for index, made in enumerate(calls):
        name, arguments = made["function"]["name"], made["function"]["arguments"]
        yield delta(tool_calls=[made | {"index": index, "function": {"name": name, "arguments": ""}}])
        half = len(arguments) // 2
        for piece in (arguments[:half], arguments[half:]):
            yield delta(tool_calls=[{"index": index, "function": {"arguments": piece}}])
