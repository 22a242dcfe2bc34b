"""The class of a command for the model, by its action and its arguments. `classes.toml` holds the table."""

import re
import tomllib
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache, reduce
from pathlib import Path
from typing import Any, Literal

from hestia.app.actions import Context
from hestia.lib.errors import Forbidden, Refused
from hestia.lib.masks import names_a_key
from hestia.models.references import resolve

ModelClass = Literal["read", "change", "decide", "never", "internal"]
CLASSES: tuple[ModelClass, ...] = ("read", "change", "decide", "never", "internal")
_APART = "The owner is asked for it apart from this chat. If they wrote it here, tell them to get a new one."


@cache
def table() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def listed(*path: str) -> list[str]:
    return str(reduce(lambda part, name: part.get(name, ""), path, table())).split()


def declared_class(action: str) -> ModelClass | None:
    return next((name for name in CLASSES if action in listed("classes", name)), None)


def class_of(context: Context, action: str, arguments: Mapping[str, Any]) -> ModelClass:
    """Raises Refused for a call that carries a secret."""
    found = declared_class(action) or "decide"
    _check_no_secret(action, arguments)
    if action in ("config.set", "config.unset"):
        return _of_a_setting(context, arguments["key"], arguments.get("value"))
    if action == "forget" and arguments.get("dry_run"):
        return "read"
    if action == "models.use" and _downloads(context, arguments["model"]):
        return "decide"
    free = {*listed("arguments", "free"), *listed("arguments", "also_free", action)}
    return "decide" if found in ("read", "change") and arguments.keys() - free else found


def _check_no_secret(action: str, arguments: Mapping[str, Any]) -> None:
    if any(arguments.get(name, "-") != "-" for name in listed("arguments", "secret", action)) or (
        action == "secrets.set" and "=" in arguments["name"]
    ):
        raise Refused(f"Write - in place of the secret. {_APART}")
    if action == "mcp.add":
        for name, value in (_pair(one) for one in (*arguments.get("env", ()), *arguments.get("header", ()))):
            if value and "${" not in value and (names_a_key(name) or name.lower() == "authorization"):
                raise Refused(f"Give {name} alone, with no value. {_APART}")
    if action == "gateway.setup":
        from hestia.gateway.channels import kinds

        kind = kinds().get(arguments["kind"].lower())
        given = {_pair(one)[0] for one in arguments.get("set", ())}
        if held := [
            field.name for field in (kind.fields if kind else ()) if field.secret and field.name in given
        ]:
            raise Refused(f"Leave out --set {held[0]}. {_APART}")


def _pair(text: str) -> tuple[str, str]:
    name, value = [*re.split("[=:]", text, maxsplit=1), ""][:2]
    return name.strip(), value.strip()


def _is(key: str, kind: str) -> bool:
    return any(fnmatchcase(key, pattern) for pattern in listed("settings", kind))


def _of_a_setting(context: Context, key: str, value: str | None) -> ModelClass:
    key = ".".join(part.strip() for part in key.lower().replace("-", "_").split("."))  # As the file is read.
    if _is(key, "never"):
        return "never"
    if _is(key, "connection"):
        raise Refused("A connection is tried before it is kept, so change it with: gateway setup PLATFORM")
    if _is(key, "secret"):
        if value is not None and not re.fullmatch(r"(\w+ )?\$\{\w+\}", value):
            raise Refused(f"Run `secrets set NAME`, and then set {key} to ${{NAME}}. {_APART}")
        return "decide"
    if "${" in (value or ""):
        raise Forbidden(f"{key} holds no secret, so it may not name one.")
    if _is(key, "limits"):
        return "change" if _lowers(context, key, value) else "decide"
    names_a_model = key == "fallback" or key.startswith("auxiliary.") or key == "model.default"
    if names_a_model and value and any(_downloads(context, one.strip(" '\"[]")) for one in value.split(",")):
        return "decide"
    return "change" if _is(key, "change") else "decide"


def _lowers(context: Context, key: str, value: str | None) -> bool:
    try:
        now = reduce(
            lambda part, name: part[name] if isinstance(part, dict) else getattr(part, name),
            key.split("."),
            context.app.config.settings,
        )
        return value is not None and (now is None or float(value) <= float(now))  # type: ignore[arg-type]
    except (AttributeError, KeyError, TypeError, ValueError):
        return False


def _downloads(context: Context, reference: str) -> bool:
    """An embedded model may be a path, or gigabytes to fetch."""
    wanted = resolve(reference, context.app.config.settings)
    return wanted is not None and wanted.provider.name == "local"
