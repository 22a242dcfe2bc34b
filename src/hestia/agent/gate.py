"""The one gate. It judges what a call would do, given what its caller has read; never the call's wording."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from hestia.app.actions import Context
from hestia.core.grants import Effect, EffectKind, Permit, in_its_place
from hestia.lib.errors import Forbidden

_WHY = {
    "run_network": "The command would reach the network.",
    "run_unconfined": "It would run with no sandbox, so the command could do all that you can.",
    "run_permanent": "What the command does to files could not be undone.",
    "write_elsewhere": "It would change files outside the working folder.",
}
_ADDED, _CHANGED = "it adds something inert", "it changes something inert"
INERT_ADDS, INERT_CHANGES = 10, 3
"""For one message, in a marked run."""
_TRIAGED = "it sorts mail, which can be undone"
TRIAGE_CALLS = 20
"""For one message."""


class Ruling(Struct, frozen=True):
    verdict: Literal["allow", "staged", "approval"]
    reason: str
    """For the audit if the call is allowed, and otherwise for the owner."""
    reading: bool = False
    """The clean reading may have a call to make in its place."""

    @property
    def inert(self) -> bool:
        return self.reason in (_ADDED, _CHANGED)


ALLOW_MODE = Ruling("allow", "approvals.mode")


def harmless(effects: Iterable[Effect]) -> bool:
    """Whether a call may be run twice."""
    return all(
        effect.kind in ("read", "inspect", "reveal", "recall", "spawn", "fetch", "query", "lookup")
        for effect in effects
    )


def fetches(effects: Iterable[Effect]) -> bool:
    """Whether a call's result is text from elsewhere."""
    return any(effect.kind in ("fetch", "query", "lookup", "send") for effect in effects)


def host_of(address: str) -> str:
    """The name and any port, as a permit holds them. Empty for what is no address."""
    try:
        netloc = urlsplit(address).netloc.lower()
    except ValueError:
        return ""
    # Browsers and libraries disagree about which host such an address names.
    return "" if re.search(r"[@\\\s]", netloc) else netloc


def page_of(address: str) -> str:
    """The host and the path, without the query."""
    return (host := host_of(address)) and host + (urlsplit(address).path or "/")


def decide(context: Context, effects: Sequence[Effect]) -> Ruling:
    """The strictest ruling on any of the effects. Raises Forbidden for one that the run was not granted."""
    if context.caller != "model":
        return Ruling("allow", "the owner")
    rulings = [_rule(context, effect) for effect in effects]
    ruling = max(rulings, key=lambda r: ("allow", "staged", "approval").index(r.verdict))
    # Where the owner is asked in any case, they get the call of the model that knows the conversation.
    deciding = [one for one in rulings if one.verdict != "allow"] or rulings
    ruling = replace(ruling, reading=all(one.reading for one in deciding))
    if ruling.verdict != "allow" and context.grant.public:
        raise Forbidden(f"That cannot be done in a conversation with others. {ruling.reason}")
    always_asks = any(effect.kind in ("reveal", "decide") for effect in effects)
    if (
        ruling.verdict != "allow"
        and context.app.config.settings.approvals.mode == "allow"
        and not always_asks
    ):
        return ALLOW_MODE
    return ruling


def _rule(context: Context, effect: Effect) -> Ruling:
    grant, marked = context.grant, context.label.marked
    match effect.kind:
        case "read" | "write" | "run" | "spawn" | "query":
            return Ruling("allow", "policy")
        case "fetch":
            return _fetching(context, effect)
        case "lookup" if not context.label.exposed:
            return Ruling("allow", "policy")
        case "send" | "lookup":
            return _sending(context, effect)
        case "triage":
            if context.call_log and context.call_log.allowed(_TRIAGED) < TRIAGE_CALLS:
                return Ruling("allow", _TRIAGED)
            return Ruling("approval", f"It would change more mail than is done unasked. {_doubt(context)}")
        case "recall" if effect.target in grant.reads:
            return Ruling("allow", "grant")
        case "record" if effect.target in grant.writes:
            if not (marked and effect.inert) or (effect.inert == "add" and not context.call_log):
                return Ruling("allow", "grant")
            return _standing_change(context, effect)
        case "remember" if effect.target in grant.writes:
            return _standing_change(context, effect)
        case "instruct" if grant.instructs:
            return _standing_change(context, effect)
        case "inspect" if grant.instructs and grant.reads_all:
            return Ruling("allow", "grant")
        case "inspect":
            raise Forbidden("This run was not granted the right to read Hestia's own state.")
        case "decide" if grant.instructs and grant.reads_all:
            return Ruling(
                "approval", f"That is for you to decide. {_doubt(context) if marked else ''}".strip()
            )
        case "reveal":
            reason = "It is hidden or is an application's data, and may hold keys."
            return Ruling("approval", f"{reason} {_doubt(context)}" if marked else reason)
        case "write_elsewhere" if _opened_for_this_message(context, effect.target):
            return Ruling("allow", "a folder that you named or approved")
        case "grant":
            return Ruling("approval", f"The job would be granted your personal memory ({effect.target}).")
        case "run_network" | "run_unconfined" | "run_permanent" | "write_elsewhere":
            if marked:
                return Ruling("approval", f"{_WHY[effect.kind]} {_doubt(context)}")
            return _permitted(context, effect) or Ruling("approval", _WHY[effect.kind])
        case "recall" | "remember" | "record":
            verb = "read" if effect.kind == "recall" else "change"
            raise Forbidden(f"This run was not granted the right to {verb} the owner's {effect.target}.")
    raise Forbidden("This run may not change standing instructions, schedules or settings.")


def _doubt(context: Context) -> str:
    return f"The idea may come from {context.source or 'outside text'}, and not from you."


def _opened_for_this_message(context: Context, path: str) -> bool:
    """Tidying a folder takes several steps, and all of them can be undone."""
    return any(Path(path).is_relative_to(one.target) for one in _approved(context, "write_elsewhere"))


def _approved(context: Context, kind: EffectKind) -> list[Effect]:
    return [
        effect for effect in (context.call_log.approved() if context.call_log else ()) if effect.kind == kind
    ]


def _permitted(context: Context, effect: Effect) -> Ruling | None:
    return next((Ruling("allow", f"permit {p.id}") for p in context.permits if _covers(p, effect)), None)


def _fetching(context: Context, fetch: Effect) -> Ruling:
    if not context.label.exposed:
        return Ruling("allow", "policy")
    links = context.links
    origin = links.origin(fetch.target) if links else None
    if links and links.admits(fetch):
        return Ruling("allow", "the owner's address" if origin == "owner" else "a link in a result")
    for permit in context.permits:
        # Some page of a host may pass on what it is sent, so a permit for the whole covers only its links.
        if _covers(permit, fetch) and (origin or permit.session or "/" in permit.target):
            return Ruling("allow", f"permit {permit.id}")
    # A site that the owner has let the browser into can watch all that it does there.
    browsed = {host_of(one.target) for one in _approved(context, "fetch")}
    if origin and not fetch.cached and host_of(fetch.target) in browsed:
        return Ruling("allow", "your approval of its site")
    if origin:
        return Ruling("approval", f"The link is from {context.source or 'outside text'}.")
    reason = f"The address is not one that you gave, and could carry private things out. {_doubt(context)}"
    return Ruling("approval", reason, reading=True)


def _sending(context: Context, effect: Effect) -> Ruling:
    permits = [permit for permit in context.permits if _covers(permit, effect)]
    for permit in permits:
        # A whole server or site leaves the tool and the recipient open, for outside text to choose.
        exact = permit.target == effect.target and not effect.target.startswith("browser:")
        if exact or permit.session or not context.label.marked:
            return Ruling("allow", f"permit {permit.id}")
    what = f"{effect.target}: {effect.detail}" if effect.detail else effect.target
    reason = f"It would send to {what}." + (f" {_doubt(context)}" if context.label.marked else "")
    return Ruling("approval", reason, reading=bool(permits) or effect.kind == "lookup")


def _standing_change(context: Context, effect: Effect) -> Ruling:
    if not context.label.marked:
        return Ruling("allow", "grant")
    if log := context.call_log:
        if effect.inert == "add" and log.allowed(_ADDED) < INERT_ADDS:
            # A fact that the owner stated should stand unmarked, and end the one that it replaces.
            return Ruling("allow", _ADDED, reading=effect.kind == "record" and bool(context.owner_said))
        if effect.inert == "change" and context.owner_said and log.allowed(_CHANGED) < INERT_CHANGES:
            return Ruling("allow", _CHANGED)
    return Ruling("staged", f"It would change standing instructions. {_doubt(context)}", reading=True)


def _covers(permit: Permit, effect: Effect) -> bool:
    if effect.kind == "fetch":
        return (
            permit.kind == "host"
            and permit.target in (host_of(effect.target), page_of(effect.target))
            and permit.target != ""
        )
    if effect.kind in ("send", "lookup"):
        server = effect.target.rpartition("/")[0] if effect.target.startswith("mcp:") else None
        return permit.kind == "destination" and permit.target in (effect.target, server)
    if effect.kind == "write_elsewhere":
        return permit.kind == "path" and Path(effect.target).is_relative_to(permit.target)
    if effect.kind == "run_permanent":
        return permit.kind == "permanent" and permit.target == in_its_place(effect)
    if permit.kind == "command":
        return effect.target == permit.target
    # A prefix vouches for one program, so it covers nothing that could start a second.
    simple = not re.search(r"[;&|<>`$%^()\n\r]", effect.target)
    return permit.kind == "prefix" and simple and f"{effect.target} ".startswith(f"{permit.target} ")
