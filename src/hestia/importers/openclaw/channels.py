"""Messaging accounts, who may write to them, and which agent answers."""

import re
from collections.abc import Generator, Iterator
from functools import partial

from hestia.importers import accounts
from hestia.importers.openclaw.home import Claw, section
from hestia.importers.openclaw.settings import secret, unmatched, variable
from hestia.importers.records import LeftOut, Record
from hestia.importers.source import Row, guarded, json_file

SECRETS = {
    "telegram": {"botToken": ("token", "BOT_TOKEN")},
    "discord": {"token": ("token", "BOT_TOKEN")},
    "slack": {"botToken": ("token", "BOT_TOKEN"), "appToken": ("app_token", "APP_TOKEN")},
    "matrix": {"accessToken": ("token", "ACCESS_TOKEN"), "password": ("password", "PASSWORD")},
    "mattermost": {"botToken": ("token", "BOT_TOKEN")},
    "irc": {"password": ("token", "PASSWORD"), "nickserv": ("password", "NICKSERV_PASSWORD")},
    "line": {
        "channelAccessToken": ("token", "CHANNEL_ACCESS_TOKEN"),
        "channelSecret": ("secret", "CHANNEL_SECRET"),
    },
    "msteams": {"appPassword": ("password", "APP_PASSWORD")},
    "feishu": {"appSecret": ("token", "APP_SECRET")},
    "qqbot": {"clientSecret": ("token", "CLIENT_SECRET")},
    "sms": {"authToken": ("token", "AUTH_TOKEN")},
    "nextcloud-talk": {"botSecret": ("token", "BOT_SECRET")},
    "signal": {},
}
"""For each platform that Hestia has: OpenClaw's key, Hestia's, and the end of the variable's name."""
_OURS = {"msteams": "teams", "qqbot": "qq", "nextcloud-talk": "nextcloud"}
_PLAIN = {
    "homeserver": "url",
    "apiRoot": "url",
    "baseUrl": "url",
    "domain": "url",
    "userId": "user",
    "appId": "user",
    "account": "user",
    "accountSid": "user",
    "tenantId": "tenant",
    "fromNumber": "number",
    "nick": "nick",
}
_FROM_VARIABLES = {
    "irc": {
        "host": "IRC_HOST",
        "port": "IRC_PORT",
        "tls": "IRC_TLS",
        "nick": "IRC_NICK",
        "channels": "IRC_CHANNELS",
    },
    "msteams": {"appId": "MSTEAMS_APP_ID", "tenantId": "MSTEAMS_TENANT_ID"},
    "qqbot": {"appId": "QQBOT_APP_ID"},
    "sms": {
        "accountSid": "TWILIO_ACCOUNT_SID",
        "fromNumber": "TWILIO_PHONE_NUMBER",
        "authToken": "TWILIO_AUTH_TOKEN",
    },
}
"""What the default account takes from a variable, where its settings are silent."""
_FILES = {"tokenFile": "token", "secretFile": "secret"}
_CARRIED = "accounts allowFrom dm dmPolicy enabled name tokenFile secretFile host port tls channels"
_NOBODY = ("*", "openclaw:", "accessGroup:")


def read(claw: Claw) -> Iterator[Record]:
    for kind in section(claw.settings, "channels"):
        if kind not in SECRETS:
            yield LeftOut(
                f"the channel {kind}", "its settings are not read; `hestia gateway setup` lists the platforms"
            )
            continue
        for account, settings in _accounts(claw, kind).items():
            yield from guarded(f"the channel {named(kind, account)}", _channel(claw, kind, account, settings))


def named(kind: str, account: object) -> str:
    kind = _OURS.get(kind, kind)
    return kind if account in (None, "", "default") else f"{kind}-{account}"


def plain_id(kind: str, value: object) -> str:
    return re.sub(
        rf"(?i)^(?:(?:{re.escape(kind)}|tg|uuid|user|channel|group|room):)+", "", str(value).strip()
    )


def owners(claw: Claw) -> set[str]:
    """The owner's ids on all platforms."""
    found = (
        (kind, *pair) for kind in section(claw.settings, "channels") for pair in _accounts(claw, kind).items()
    )
    return {id for account in found for id in _people(claw, *account)[0]}


def _accounts(claw: Claw, kind: str) -> dict[str, Row]:
    shared = section(claw.settings, "channels", kind)
    tokens = {*SECRETS.get(kind, ()), *_FILES}
    common = {key: value for key, value in shared.items() if key not in tokens}
    found = {name: common | section(own) for name, own in section(shared, "accounts").items()}
    if not found or tokens & shared.keys():
        found["default"] = shared | found.get("default", {})
    return found


def _people(claw: Claw, kind: str, account: str, settings: Row) -> tuple[list[str], list[str]]:
    """Owners and guests. Being allowed to write makes an owner only of someone who is alone in that."""
    listed = settings.get("allowFrom") or section(settings, "dm").get("allowFrom") or []
    listed = [*listed] if isinstance(listed, list) else [listed]
    for name in [f"{kind}-{account}", *([kind] if account == "default" else [])]:
        file = claw.root / "credentials" / f"{name}-allowFrom.json"
        listed += section(claw.attempt(file.name, partial(json_file, file), None)).get("allowFrom") or ()
    paired = claw.table("channel_pairing_allow_entries")
    listed += [row["entry"] for row in paired if (row["channel_key"], row["account_id"]) == (kind, account)]
    listed = [claw.filled(id) for id in listed]
    allowed = list(dict.fromkeys(plain_id(kind, id) for id in listed if id and not id.startswith(_NOBODY)))
    declared = [claw.filled(id) for id in section(claw.settings, "commands").get("ownerAllowFrom") or ()]
    chosen = [plain_id(kind, id) for id in declared if id.startswith(f"{kind}:") or id in allowed]
    chosen = chosen or (allowed if len(allowed) == 1 else [])
    return chosen, [id for id in allowed if id not in chosen]


def _fields(claw: Claw, kind: str, account: str, settings: Row) -> Generator[Record, None, dict[str, str]]:
    if account == "default":
        named = _FROM_VARIABLES.get(kind, {}).items()
        settings = {key: f"${{{name}}}" for key, name in named if name in claw.variables} | settings
    fields = {ours: claw.filled(settings[theirs]) for theirs, ours in _PLAIN.items() if theirs in settings}
    if kind == "irc":
        host, port, tls = (claw.filled(settings.get(key)) or None for key in ("host", "port", "tls"))
        rooms = settings.get("channels") or ()
        fields["url"] = accounts.irc_address(host, port, tls) if host else ""
        fields["rooms"] = claw.filled(rooms if isinstance(rooms, str) else ",".join(rooms))
        settings = settings | {"nickserv": section(settings, "nickserv").get("password")}
    files = {ours: settings[theirs] for theirs, ours in _FILES.items() if settings.get(theirs)}
    for theirs, (ours, ending) in SECRETS[kind].items():
        usual = variable(kind, *([account] if account != "default" else []), ending)
        value = settings.get(theirs)
        if not value and ours in files:
            value = {"source": "file", "path": files[ours], "mode": "singleValue"}
        elif not value and (usual in claw.variables or kind not in ("matrix", "irc")):
            value = f"${{{usual}}}"
        if value:
            fields[ours] = yield from secret(claw, value, usual)
    return {key: value for key, value in fields.items() if value}


def _channel(claw: Claw, kind: str, account: str, settings: Row) -> Iterator[Record]:
    name, ours = named(kind, account), named(kind, "default")
    fields = yield from _fields(claw, kind, account, settings)
    chosen, guests = _people(claw, kind, account, settings)
    own: Row = {"kind": ours if name != ours else None, "owners": chosen, "guests": guests}
    own["routes"] = dict(_routes(claw, kind, account))
    if settings.get("dmPolicy") in ("allowlist", "disabled") and kind != "irc":
        own["pairing"] = False
    plugin = section(claw.settings, "plugins", "entries", kind)
    if any(
        one.get("enabled") is False for one in (settings, section(claw.settings, "channels", kind), plugin)
    ):
        own["enabled"] = False
    yield from accounts.channel(name, ours, fields, own)
    if guests and not chosen and kind != "irc":
        why = f"several people may write to it, so all arrive as guests; put yourself in `channels.{name}.owners`"
        yield LeftOut(f"the owner of the channel {name}", why)
    yield from unmatched(f"channels.{name}", settings, " ".join([_CARRIED, *_PLAIN, *SECRETS[kind]]))


def _routes(claw: Claw, kind: str, account: str) -> Iterator[tuple[str, str]]:
    # The first binding that fits wins, so it is given last.
    for binding in reversed(claw.settings.get("bindings") or ()):
        match = section(binding, "match")
        if match.get("channel") != kind or match.get("accountId", "default") not in (account, "*"):
            continue
        if wider := sorted(match.keys() - {"channel", "accountId", "peer"}):
            what = f"the binding of {binding.get('agentId')} by {', '.join(wider)}"
            claw.faults.append(LeftOut(what, "Hestia routes by chat and thread"))
            continue
        chat = plain_id(kind, section(match, "peer").get("id", "*")).replace(":topic:", "/")
        yield chat, claw.profile(binding.get("agentId"))
