"""Reads the servers in other apps' JSON, and takes the keys out of them."""

import json
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from hestia.config.settings import McpSettings
from hestia.lib.errors import Refused
from hestia.tools.mcp.names import slug

MAX_BYTES = 2**20
MAX_SERVERS = 100
_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_URLS = ("url", "serverUrl", "httpUrl")
_TOOL_LISTS = {
    **dict.fromkeys(("includeTools", "enabled_tools"), "include"),
    **dict.fromkeys(("excludeTools", "disabledTools", "disabled_tools"), "exclude"),
}
_READ = (
    *_URLS,
    *_TOOL_LISTS,
    *("name", "command", "args", "env", "environment", "cwd", "type", "transport", "disabled", "enabled"),
    *("headers", "http_headers", "requestInit"),
)
_SECRET = r"(?i)key|token|secret|passw|authorization|credential"
_SECRET_ADDRESS = r"://[^/\s]*@|://\S*\?\S*=|://[^/\s]+/\S*?(?=[\w-]*\d)[\w-]{24}"


def servers_in(
    text: str, name: str, folder: Path, tell: Callable[[str], None] = lambda _: None
) -> dict[str, dict[str, Any]]:
    """Each server's settings, by name. `name` is for a server that comes without one."""
    data = _parsed(text)
    for wrapper in ("mcp", "mcpServers", "mcp_servers", "mcp.servers", "servers", "context_servers"):
        if isinstance(inner := data.get(wrapper), dict) and not _is_server(inner):
            data = inner
    if _is_server(data):
        if not (name := name or str(data.get("name") or "")):
            raise Refused("That server has no name. Give one first: hestia mcp add NAME '{…}'")
        data = {name: data}
    entries = {key: entry for key, entry in data.items() if isinstance(entry, dict)}
    if not any(map(_is_server, entries.values())):
        raise Refused('That holds no server. It should look like {"mcpServers": {"NAME": {"command": …}}}.')
    if len(entries) > MAX_SERVERS:
        raise Refused(f"That holds more than {MAX_SERVERS} servers. Add fewer at a time.")
    if name and name in entries:
        entries = {name: entries[name]}
    elif name and len(entries) > 1:
        raise Refused(f"That holds no server {name!r}. It holds: {', '.join(entries)}.")
    found = {slug(name or key): settings_of(key, entry, folder) for key, entry in entries.items()}
    if len(found) < len(entries):
        raise Refused("Two of those servers differ only in their punctuation. Rename one.")
    for key, entry in entries.items():
        _name_the_rest(key, entry, tell)
    return found


def _parsed(text: str) -> dict[str, Any]:
    """JSON as it is copied: with comments, last commas, a code fence, curly quotes or no outer braces."""
    text = re.sub(r"(?m)^[ \t]*```\w*[ \t\r]*$", "", text.lstrip("\ufeff"))
    if '"' not in text:
        text = re.sub("[“”]", '"', text)
    noise = rf"({_STRING}|\"[^\n]*)|//[^\n]*|/\*.*?(?:\*/|\Z)|\u00a0"
    text = re.sub(noise, lambda found: found[1] or " " + "\n" * found[0].count("\n"), text, flags=re.S)
    text = f"{{{text}}}" if text.lstrip().startswith('"') else text
    text = re.sub(rf"({_STRING}|\"[^\n]*)|,(?=\s*+[}}\]])", lambda found: found[1] or "", text)
    try:
        data = json.loads(text)
        json.dumps(data, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise Refused(f"That is not valid JSON (line {error.lineno}: {error.msg}). Copy it whole.") from None
    except (RecursionError, ValueError):
        raise Refused("That JSON is nested too deeply, or holds broken characters.") from None
    return data if isinstance(data, dict) else {}


def _is_server(entry: dict[str, Any]) -> bool:
    return any(isinstance(entry.get(key), str | list) for key in ("command", *_URLS))


def settings_of(name: str, entry: dict[str, Any], folder: Path) -> dict[str, Any]:
    """One entry in Hestia's terms, checked. Paths that are relative to `folder` become whole."""
    entry = _with_our_variables(entry, folder, 6)
    command, args = entry.get("command") or [], entry.get("args") or []
    words = _split(name, command, folder) + (_split(name, args, folder) if isinstance(args, str) else [])
    if not isinstance(args, str | list):
        raise Refused(f"{name}: args must be a list.")
    words += args if isinstance(args, list) else []
    url = next((entry[key] for key in _URLS if entry.get(key)), None)
    if bool(command and words) == bool(url):
        raise Refused(f"{name} needs either a command or a url.")
    if url and not re.match(r"https?://[^/\s]|\$\{", str(url)):
        raise Refused(f"{name}: the url must begin with https:// or http://.")
    if entry.get("envFile"):
        raise Refused(f"{name} has an envFile, which Hestia does not read. Put its values under env.")
    if isinstance(cwd := entry.get("cwd") or None, str) and not cwd.startswith(("~", "$")):
        cwd = str(folder / cwd)
    elif not cwd:
        words = [_whole(word, folder, first=not at) for at, word in enumerate(words)]
    sse = "sse" in (entry.get("type"), entry.get("transport"))
    found = {
        "command": None if url else words[0],
        "args": words[1:],
        "env": entry.get("env") or entry.get("environment"),
        "cwd": cwd,
        "url": url,
        "headers": entry.get("headers")
        or entry.get("http_headers")
        or _inner(entry, "requestInit", "headers"),
        "transport": "sse" if sse else None,
        "tools": {ours: entry[key] for key, ours in _TOOL_LISTS.items() if entry.get(key)},
    }
    found = {key: value for key, value in found.items() if value}
    if entry.get("disabled") is True or entry.get("enabled") is False:
        found["enabled"] = False
    try:
        msgspec.convert(found, McpSettings)
    except msgspec.ValidationError as error:
        key = re.sub(r"\W.*", "", str(error).rpartition("$.")[2])
        raise Refused(f"{name}: {key} has the wrong form ({str(error).partition(' - ')[0]}).") from None
    return found


def _inner(entry: dict[str, Any], outer: str, key: str) -> Any:
    return entry[outer].get(key) if isinstance(entry.get(outer), dict) else None


def _name_the_rest(name: str, entry: dict[str, Any], tell: Callable[[str], None]) -> None:
    given = entry.get("requestInit")
    inner = [f"requestInit.{key}" for key in (given if isinstance(given, dict) else ()) if key != "headers"]
    if (
        rest := [key for key, value in entry.items() if key not in _READ and value not in ("", [], {})]
        + inner
    ):
        tell(f"{name}: left out, since Hestia has no such setting or sets it otherwise: {', '.join(rest)}.")


def _split(name: str, command: Any, folder: Path) -> list[Any]:
    if not isinstance(command, str):
        return list(command) if isinstance(command, list) else [command]
    if "\\" in command or _exists(folder / command):
        return [command]
    try:
        return shlex.split(command)
    except ValueError:
        raise Refused(f"{name}: a quote in its command is not closed.") from None


def _whole(word: Any, folder: Path, first: bool) -> Any:
    pathlike = isinstance(word, str) and ("/" in word or (not first and "." in word))
    return str(folder / word) if pathlike and word[0] != "/" and _exists(folder / word) else word


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except (OSError, ValueError):
        return False


def _with_our_variables(value: Any, folder: Path, depth: int) -> Any:
    """Cursor's and VS Code's `${env:NAME}` is `${NAME}`, and an `${input:id}` becomes a key to supply."""
    if isinstance(value, dict) and depth:
        return {k: _with_our_variables(v, folder, depth - 1) for k, v in value.items() if v is not None}
    if isinstance(value, list) and depth:
        return [_with_our_variables(item, folder, depth - 1) for item in value]
    if not isinstance(value, str):
        return value
    for name, known in (("workspaceFolder", folder), ("userHome", Path.home()), ("pathSeparator", "/")):
        value = value.replace(f"${{{name}}}", str(known))
    value = re.sub(r"\$\{input:([^}]{1,200})\}", lambda found: f"${{{variable(found[1], 'KEY')}}}", value)
    return value.replace("${env:", "${")


def variable(*parts: str) -> str:
    return re.sub(r"[^A-Z0-9]+", "_", "_".join(("MCP", *parts)).upper())


def without_keys(name: str, server: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The settings with `${NAME}` in place of whatever may be a key, and those values to be stored."""
    keys: dict[str, str] = {}

    def moved(value: Any, *parts: str) -> Any:
        if (
            not isinstance(value, str)
            or not value
            or "${" in value
            or value.startswith("~/")
            or parts == ("PATH",)
        ):
            return value
        if not value.isprintable():
            raise Refused(
                f"{name}: {parts[0]} has several lines or a control character, which no variable or header should hold."
            )
        scheme = "Bearer " if value.startswith("Bearer ") else ""
        key = variable(name, *parts)
        while key in keys:
            key += "_"
        keys[key] = value.removeprefix(scheme)
        return f"{scheme}${{{key}}}"

    def argument(at: int, before: str, word: Any) -> Any:
        pair = re.fullmatch(r"([\w-]+(?:=|: ?)(?!//))(.+)", str(word))
        if pair and re.search(_SECRET, pair[1]):
            return pair[1] + moved(pair[2], f"argument {at}", "KEY")
        flagged = re.fullmatch(r"--?[\w-]+", before) and re.search(_SECRET, before) and str(word)[:1] != "-"
        secret = flagged or re.search(_SECRET_ADDRESS, str(word)[:2000])
        return moved(word, f"argument {at}", "KEY") if secret else word

    kept, args = dict(server), server.get("args", [])
    kept["args"] = [argument(at + 1, str(args[at - 1]) if at else "", word) for at, word in enumerate(args)]
    kept["env"] = {key: moved(value, key) for key, value in server.get("env", {}).items()}
    kept["headers"] = {key: moved(value, key, "KEY") for key, value in server.get("headers", {}).items()}
    if re.search(_SECRET_ADDRESS, server.get("url", "")[:2000]):
        kept["url"] = moved(server["url"], "url", "KEY")
    return {key: value for key, value in kept.items() if value not in ([], {})}, keys
