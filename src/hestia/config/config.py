"""Reads `config.yaml`, `.env` and the stored secrets, and notices when they change."""

import asyncio
import json
import os
import re
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args
from zoneinfo import ZoneInfo

import msgspec

from hestia.config.keys import ANY_NAME, MAX_BYTES, SHARED, entry_of, form_of, no_such_key
from hestia.config.secrets import Secrets
from hestia.config.settings import ModelSettings, Settings
from hestia.lib import masks
from hestia.lib.encoding import assume, codec, label
from hestia.lib.errors import Refused
from hestia.lib.home import Home
from hestia.lib.text import read_text, replace_file
from hestia.lib.timezones import find_zone, machine_zone
from hestia.lib.variables import expand
from hestia.lib.yaml_text import parse_yaml, untab

if TYPE_CHECKING:
    from hestia.config.policy import Policy, PolicyFile

_MODEL_KEY = (
    r"_API_KEY$|^(OLLAMA|LM_STUDIO)_HOST$|^(HESTIA_MODEL_KEY|FAL_KEY|HF_TOKEN|SEARXNG_URL|AZURE_OPENAI_ENDPOINT)$"
    r"|^AWS_((DEFAULT_)?REGION|BEARER_TOKEN_BEDROCK|ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|PROFILE)$"
)
"""The keys and addresses that inherited settings need: those of models, search, images and speech."""
_PERSONAL = (
    "description",
    "display_name",
    "channels",
    "webhooks",
    "mcp_servers",
    "calendars",
    "caldav",
    "accounts",
    "mail",
    "contacts",
    "bitwarden",
    "egress.keys",
    *(f"memory.{key}" for key in ("provider", "url", "space", "model", "embedder", "price_usd")),
)
"""Settings that a profile does not inherit."""
_PLAIN_HEADERS = ("accept", "content-type", "user-agent")


class Config:
    """The settings in force. After a broken edit those are the last good ones, and a warning says so."""

    def __init__(self, home: Home, warn: Callable[[str], None]) -> None:
        self.home = home
        self._parent = Config(Home(home.root), warn) if home.profile != "default" else None
        self._values: dict[str, Any] = {}
        self.warn = warn
        self._seen: tuple[object, ...] | None = None
        self._settings = Settings()
        self._dotenv: dict[str, str] = {}
        self.stored = Secrets(home, warn)
        self._files = (home.config, home.env, home.secrets)
        self._last_good = home.run / f"{home.profile}.settings.json"

    @property
    def settings(self) -> Settings:
        self.stored.retry()
        stamp = (*map(_stamp, self._files), self.stored.unlocked, self._parent and self._parent.settings)
        # Until a new secret has come from the keyring, the settings that may name it wait too.
        if stamp != self._seen and not (self._seen and self.stored.is_fetching_change()):
            self._read_keys()
            self._seen = ()
            self._settings, self._seen = self._load(), stamp
            masks.learn(self.home, self._to_mask)
            assume(self._settings.encoding)
        return self._settings

    @property
    def policy(self) -> "Policy | None":
        if not (stamp := _stamp(self.home.policy)):
            return None
        return self._policy_file.current(stamp)

    @property
    def policy_problem(self) -> str:
        """Why the file as it stands is not in force."""
        return self._policy_file.problem if self.policy else ""

    @cached_property
    def _policy_file(self) -> "PolicyFile":
        from hestia.config.policy import PolicyFile

        return PolicyFile(self.home, self.warn)

    @property
    def zone(self) -> ZoneInfo:
        name = self.settings.timezone
        return find_zone(name) if name else machine_zone()

    @property
    def workspace(self) -> Path:
        """Where unattended work runs."""
        return self._folder(self.settings.workspace or "workspace")

    @property
    def vault(self) -> Path:
        return self._folder(self.settings.vault.path or "vault")

    @property
    def backups(self) -> Path:
        return self._folder(self.settings.backup.folder)

    @property
    def shelves(self) -> dict[str, Path]:
        """The vault and the read-only folders, by the name that their notes' names begin with."""
        found = {"vault": self.vault}
        for folder in map(self._folder, self.settings.vault.folders):
            name = f"@{folder.name}"
            found[name if name not in found else f"{name}-{len(found)}"] = folder
        return found

    async def load_secrets(self) -> None:
        """Asks the keyring off the event loop. Otherwise the first use of a secret that it holds would wait for it."""
        if self._parent:
            await self._parent.load_secrets()
        await self.stored.fetch_ahead()

    async def load_changed_secrets(self) -> None:
        """Waits for those that were stored since the settings were read. Otherwise the keyring is left alone."""
        if self._parent:
            await self._parent.load_changed_secrets()
        if self._seen and _stamp(self.home.secrets) not in self._seen:
            await self.stored.fetch_ahead()

    def secret(self, name: str) -> str | None:
        """A value from the environment, or else from `.env` or the stored secrets, which never enter it."""
        _ = self.settings
        return self._variable(name) or None

    def places(self) -> dict[str, str]:
        """Where each of this profile's own secrets is taken from."""
        _ = self.settings
        found = {name: "keyring" if entry.item else "file" for name, entry in self.stored.entries.items()}
        found |= {name: ".env" for name, value in self._dotenv.items() if value}
        return found | {name: "environment" for name in found if os.environ.get(name) and not self._parent}

    def known_keys(self) -> set[str]:
        """The keys in force here, as far as they are long enough to be recognised in a text."""
        _ = self.settings
        own = {value for _, value in self._own_keys() if len(value) >= masks.SHORTEST}
        return own | (self._parent.known_keys() if self._parent else set())

    def model_keys(self, others: Container[str] = ()) -> dict[str, str]:
        """This profile's own model keys, and the other named values."""
        names = (name for name in self.places() if name in others or re.search(_MODEL_KEY, name))
        return {name: value for name in names if (value := self._own(name))}

    def inherits(self, model: ModelSettings) -> bool:
        """Whether this is the model that the profile would have without any settings of its own."""
        return self._parent is not None and self._parent.settings.model == model

    async def set_first_model(self, values: dict[str, Any]) -> None:
        """Saves a choice that nobody made. Unless a profile's own settings or keys led to it, all share it."""
        shared = self.inherits(self.settings.model) and not self.model_keys()
        await (self._parent if self._parent and shared else self).set_async(values)

    def set(self, values: dict[str, Any]) -> None:
        """Changes settings by dotted key, and nothing else in the file. None removes one."""
        from hestia.config.edit import edit_settings

        edit_settings(self.home, values, self.check, self.stored)
        self._seen = None

    async def set_async(self, values: dict[str, Any]) -> None:
        """For a coroutine: another process may hold the file's lock, and the keyring may be slow."""
        from hestia.config.edit import edit_settings_async

        await edit_settings_async(self.home, values, self.check, self.stored)
        self._seen = None

    def set_secret(self, name: str, value: str | None) -> None:
        """Stores it, in place of any line in `.env`. None removes it."""
        self._store_secret(name, value, self.settings.secrets.keyring)
        self._seen = None

    async def set_secret_async(self, name: str, value: str | None) -> None:
        """For an action: a locked keyring takes seconds to answer, and the daemon must go on meanwhile."""
        await asyncio.to_thread(self._store_secret, name, value, self.settings.secrets.keyring)
        self._seen = None

    def _store_secret(self, name: str, value: str | None, keyring: bool) -> None:
        from hestia.config.edit import set_in_dotenv

        self.stored.put({name: value}, keyring)
        set_in_dotenv(self.home, name, None)

    def check(self, data: dict[str, Any], warn: bool = False) -> Settings:
        """Turns the file's content into settings, or refuses it and names the key."""
        if self._seen is None:
            self._read_keys()
        known = dict(self._known(data, Settings, "", warn))
        if self._parent:
            _ = self._parent.settings
            known = _inherited(self._parent._values, {"egress": {}, "memory": {}} | known)
        try:
            settings = msgspec.convert(known, Settings, strict=False)
        except msgspec.ValidationError as error:
            key = str(error).rpartition("$.")[2].rstrip("`").replace("[...]", f".{ANY_NAME}", 1)
            raise Refused(f"{key} must be {form_of(key)}.") from None
        if settings.timezone:
            find_zone(settings.timezone)
        if settings.encoding:
            codec(settings.encoding)
        self._values = known
        return settings

    def _read_keys(self) -> None:
        self._dotenv = self._read_dotenv()
        self.stored.load()

    def _own(self, name: str) -> str | None:
        return self._dotenv.get(name) or self.stored.get(name)

    def _own_keys(self) -> Iterator[tuple[str, str]]:
        yield from masks.keys_among(self._dotenv.items())
        for name in self.stored.entries:
            pair = (name, self.stored.get(name) or "")
            # All of an MCP server's variables are stored, its folders and switches too.
            yield from masks.keys_among([pair]) if name.startswith("MCP_") else [pair]
        for name, server in {"model": self._settings.model, **self._settings.providers}.items():
            yield f"{name}_api_key", server.api_key or ""
            headers = (
                (key, value) for key, value in server.headers.items() if key.lower() not in _PLAIN_HEADERS
            )
            yield from masks.keys_among((f"{name}_{key}_key", value) for key, value in headers)
        for name, channel in self._settings.channels.items():
            yield from ((f"{name}_{key}", getattr(channel, key) or "") for key in ("token", "password"))

    def _to_mask(self) -> Iterator[tuple[str, str]]:
        yield from masks.keys_among(os.environ.items())
        yield from self._own_keys()
        for name in (line.partition("=")[0].strip() for line in self._settings.egress.keys):
            yield name, self._variable(name) or ""

    def _variable(self, name: str) -> str | None:
        if not self._parent:
            return os.environ.get(name) or self._own(name)
        own = self._own(name)
        # A profile's own key wins over the environment, which every profile of the daemon shares.
        return own or (self._parent.secret(name) if re.search(_MODEL_KEY, name) else os.environ.get(name))

    def _folder(self, name: str) -> Path:
        return (self.home.root / Path(name).expanduser()).resolve()

    def _load(self) -> Settings:
        try:
            text = read_text(self.home.config, MAX_BYTES)[0] if self.home.config.exists() else ""
            # The last good copy is also a cache: an unchanged file needs no YAML parser.
            kept = self._kept()
            data = kept["data"] if kept.get("text") == text else parse_yaml(text)
            settings = self.check(data, warn=True)
        except Refused as error:
            problem = f"{self.home.config}: {str(error).removeprefix(str(self.home.config)).strip()}"
            if not (kept := self._kept()).get("data"):
                raise Refused(f"{problem} Fix it with `hestia config edit`.") from None
            self.warn(f"{problem} The last good settings stay in force; fix it with `hestia config edit`.")
            return self.check(kept["data"])
        if kept.get("text", "") != text:
            with suppress(OSError):
                replace_file(self._last_good, json.dumps({"text": text, "data": data}).encode(), 0o600)
        return settings

    def _kept(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._last_good.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _known(self, data: dict[str, Any], shape: Any, path: str, warn: bool) -> Iterator[tuple[str, Any]]:
        """The known keys, with variables filled in. An unknown key only warns, so an old file still opens."""
        for written, value in data.items():
            name = written.strip().lower().replace("-", "_")
            kind = shape.__annotations__.get(name)
            if kind is None:
                if warn:
                    self.warn(f"{self.home.config}: {no_such_key(path + written)} It is ignored.")
            elif isinstance(value, dict) and hasattr(kind, "__struct_fields__"):
                yield name, dict(self._known(value, kind, f"{path}{name}.", warn))
            elif isinstance(value, dict) and (entry := entry_of(kind)):
                yield name, dict(self._entries(value, entry, f"{path}{name}.", warn))
            elif isinstance(value, str):
                if value := self._fill(value, path + name, warn).strip():
                    yield name, _typed(value, kind)
            elif isinstance(value, int | float) and kind in (str, str | None):
                yield name, str(value)
            elif (
                path.startswith("channels.") or (shape, name) == (ModelSettings, "headers")
            ) and value is not None:
                yield name, self._texts(value, kind, path + name, warn)
            elif value is not None:
                yield name, value

    def _texts(self, value: Any, kind: Any, key: str, warn: bool) -> Any:
        """A platform's ids are often numbers, and people write them so."""

        def text(item: Any) -> Any:
            return self._fill(str(item), key, warn) if isinstance(item, str | int | float) else item

        if isinstance(value, dict):
            return {name: text(item) for name, item in value.items()}
        return (
            list(map(text, value if isinstance(value, list) else [value]))
            if kind == tuple[str, ...]
            else value
        )

    def _entries(self, data: dict[str, Any], shape: Any, path: str, warn: bool) -> Iterator[tuple[str, Any]]:
        for name, value in data.items():
            if isinstance(value, dict):
                yield name, dict(self._known(value, shape, f"{path}{name}.", warn))
            elif value is not None:
                raise Refused(f"{path}{name} must be {form_of(path + ANY_NAME)}.")

    def _fill(self, value: str, key: str, warn: bool) -> str:
        def missing(name: str) -> str:
            if warn:
                self.warn(f"{key} uses ${{{name}}}, which is not set. See `hestia secrets set`.")
            return ""

        return expand(value, self._variable, missing)

    def _read_dotenv(self) -> dict[str, str]:
        if not self.home.env.exists():
            return {}
        from hestia.config.env_file import parse_dotenv, read_dotenv

        try:
            text, form = read_dotenv(self.home.env)
        except (Refused, OSError) as error:
            self.warn(f"{error} Until then, the keys in it are not read.")
            return self._dotenv
        values, odd = parse_dotenv(text)
        if not form.encoding.startswith("utf") and not "".join(values.values()).isascii():
            self.warn(
                f"{self.home.env} was read as {label(form.encoding)}. To be sure of it, save it as UTF-8."
            )
        for number in odd:
            self.warn(f"{self.home.env}, line {number}, is not of the form NAME=value. It is ignored.")
        return values


class Candidate(Config):
    """The settings as they would be after a change, to try them with. Nothing is written."""

    def __init__(self, config: Config, values: dict[str, Any]) -> None:
        from hestia.config.yaml_edit import with_value

        _ = config.settings
        vars(self).update(vars(config))
        text = read_text(self.home.config, MAX_BYTES)[0] if self.home.config.exists() else ""
        for key, value in values.items():
            text = with_value(untab(text), key.split("."), value)
        self._settings = self.check(parse_yaml(text))

    @property
    def settings(self) -> Settings:
        return self._settings


def _inherited(base: dict[str, Any], own: dict[str, Any], path: str = "") -> dict[str, Any]:
    """A profile's settings over the default profile's, apart from those that all profiles share."""
    merged = {name: value for name, value in base.items() if path + name not in _PERSONAL}
    for name, value in own.items():
        # A profile with a server of its own must not send it the default's key, or ask for the default's model.
        elsewhere = (
            path + name == "model" and isinstance(value, dict) and value.keys() & {"provider", "base_url"}
        )
        if path + name in SHARED:
            continue
        if isinstance(value, dict) and not elsewhere and path != "providers.":
            value = _inherited(base.get(name) or {}, value, f"{path}{name}.")
        merged[name] = value
    return merged


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        info = path.stat()
    except OSError:
        return None
    return info.st_mtime_ns, info.st_size, info.st_ino


def _typed(value: str, kind: Any) -> Any:
    if kind == tuple[str, ...]:
        return [part.strip() for part in value.split(",")]
    if kind is bool:
        return {"yes": True, "on": True, "no": False, "off": False}.get(value.lower(), value)
    words = (word for part in (kind, *get_args(kind)) for word in get_args(part))
    return value.lower() if value.lower() in words else value
