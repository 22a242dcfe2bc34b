"""See what `policy.yaml` grants to a profile, a channel or a person."""

from pathlib import Path
from typing import Annotated

from msgspec import Struct
from msgspec.structs import replace

from hestia.agent.toolbox import check_toolsets
from hestia.app.actions import Context, about, action
from hestia.config.keys import MAX_BYTES
from hestia.config.policy import parse_policy
from hestia.core.grants import CONTROL, FULL, GUEST, READ, Permit
from hestia.lib.encoding import Form
from hestia.lib.errors import Forbidden, NotFound, Refused
from hestia.lib.merge import merged
from hestia.lib.splice import revise_file
from hestia.lib.text import plain_ends, read_text


class Standing(Struct, frozen=True):
    file: str
    rules: list[str]
    toolsets: tuple[str, ...] | None
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    permits: tuple[Permit, ...]


def _show(standing: Standing) -> str:
    toolsets = "all" if standing.toolsets is None else ", ".join(standing.toolsets) or "none"
    return "\n".join(
        [
            f"Rules that apply, from {standing.file}: {', '.join(standing.rules) or 'none'}",
            f"Toolsets: {toolsets}",
            f"Memory: reads {', '.join(standing.reads) or 'none'}; writes {', '.join(standing.writes) or 'none'}",
            *(
                f"Without asking: {p.kind} {p.target} ({p.id.removeprefix('policy ')})"
                for p in standing.permits
            ),
        ]
    )


@action("policy.get", [READ], show=_show)
async def get(
    context: Context,
    *,
    channel: Annotated[str, about("Such as cli, cron, card, telegram or telegram:CHAT.")] = "cli",
    person: Annotated[str, about("A guest, such as telegram:4711.")] = "",
    group: Annotated[bool, about("For a group chat.")] = False,
) -> Standing:
    """Show what a conversation of this profile's is granted."""
    home, policy = context.app.home, context.app.config.policy
    grant, permits, rules = (
        replace(GUEST, person=person) if person or group else FULL,
        tuple[Permit, ...](),
        [],
    )
    if policy:
        rules = [name for name, _ in policy.rules_for(home.profile, channel, person)]
        grant, permits = policy.applied(home.profile, channel, grant)
    return Standing(
        file=str(home.policy),
        rules=rules,
        toolsets=grant.toolsets,
        reads=grant.reads,
        writes=grant.writes,
        permits=permits,
    )


@action(
    "policy.check", [READ], show=lambda result: f"{result['file']} is in force, with {result['rules']} rules."
)
async def check(context: Context) -> dict[str, object]:
    """Say whether the file is in force as it stands, and whether the names in it exist."""
    app = context.app
    if not (policy := app.config.policy):
        raise NotFound(f"There is no policy. Write one in {app.home.policy}.")
    if problem := app.config.policy_problem:
        raise Refused(problem)
    for name in policy.profiles.keys() - {"all"}:
        app.profiles.app(name)
    rules = [*policy.profiles.values(), *policy.channels.values(), *policy.people.values()]
    for rule in rules:
        check_toolsets(context, tuple(name for name in rule.toolsets or () if "-" not in name))
    return {"file": str(app.home.policy), "rules": len(rules)}


@action("policy.read", [READ], callers=("api",))
async def read(context: Context) -> str:
    """Give the file's text."""
    path = _own_file(context)
    return read_text(path, MAX_BYTES)[0] if path.exists() else ""


@action("policy.write", [CONTROL], callers=("api",))
async def write(
    context: Context,
    text: str,
    *,
    base: Annotated[str | None, about("The text that the edit began from. Changes since are kept.")] = None,
) -> str:
    """Replace the file, if the text is a good policy. An empty text removes it."""
    path = _own_file(context)
    if base is not None:
        text = merged(*map(plain_ends, (base, text, await read(context))))
    if not text.strip():
        path.unlink(missing_ok=True)
        return ""
    try:
        parse_policy(text)
    except Refused as error:
        raise Refused(f"The policy was not saved: {error}") from None
    revise_file(path, read_text(path, MAX_BYTES)[1] if path.exists() else Form(), plain_ends(text), 0o600)
    return text


def _own_file(context: Context) -> Path:
    if context.app.home.profile != "default":
        raise Forbidden("The policy binds every profile, so it is the default profile's to read and change.")
    return context.app.home.policy
