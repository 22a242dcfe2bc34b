"""`hestia doctor`: the table of checks, and their report."""

import logging
from textwrap import fill
from typing import Annotated, Literal

from msgspec import Struct

from hestia.app.actions import Context, about, action
from hestia.core.grants import CONTROL, READ, Effect
from hestia.doctor import data, extensions, machine, model, network, protection
from hestia.doctor.findings import Check, Finding, Status, Step
from hestia.lib.errors import HestiaError, NotFound, explain
from hestia.lib.masks import masked

CHECKS: dict[str, Check] = {
    "sandbox": protection.sandbox_in_use,
    "egress": protection.egress,
    "secrets": protection.secrets,
    "permissions": protection.permissions,
    "approvals": protection.approvals,
    "policy": protection.policy,
    "audit": protection.audit,
    "api": protection.api,
    "plugins": extensions.plugins,
    "network": network.settings,
    "model": model.reachable,
    "daemon": machine.daemon,
    "channels": machine.channels,
    "disk": machine.disk,
    "clock": machine.clock,
    "database": machine.database,
    "index": machine.index,
    "folders": data.folders,
    "backup": data.backup,
    "accounts": extensions.accounts,
    "mcp": extensions.mcp,
    "memory": extensions.memory,
    "skills": extensions.skills,
    "extras": extensions.extras,
}


class Line(Struct, frozen=True):
    check: str
    status: Status
    text: str
    remedy: str
    fixable: bool
    fixed: bool
    step: Step | None


class Report(Struct, frozen=True):
    status: Literal["ok", "warning", "failed"]
    """`failed` makes the command's exit status 1."""
    checks: list[Line]


def _show(report: Report) -> str:
    shown = []
    for line in report.checks:
        start = f"{'fixed' if line.fixed else line.status:9}{line.check:13}"
        remedy = "`hestia doctor --fix` fixes it." if line.fixable else line.remedy
        for text, first in ((line.text, start), (remedy, " " * 22)):
            wrapped = fill(
                text,
                110,
                initial_indent=first,
                subsequent_indent=" " * 22,
                break_long_words=False,
                break_on_hyphens=False,
            )
            if text:
                shown.append(wrapped)
    failed, warned = (
        sum(line.status == status for line in report.checks) for status in ("failed", "warning")
    )
    counts = f"{failed} failed, {warned} warning{'s' if warned != 1 else ''}."
    return "\n".join([*shown, "", counts if failed or warned else "Nothing is wrong."])


def _effects(context: Context, *, fix: bool) -> list[Effect]:
    return [CONTROL if fix else READ]


@action("doctor", _effects, show=_show)
async def doctor(
    context: Context,
    names: Annotated[str, about("Only these checks.")] = "",
    *,
    fix: Annotated[bool, about("Repair what is safe to repair: permissions and the search index.")] = False,
    strict: Annotated[bool, about("Count a warning as a failure.")] = False,
) -> Report:
    """Check the install, and say what protects this machine."""
    wanted = names.replace(",", " ").lower().split()
    if unknown := [name for name in wanted if name not in CHECKS]:
        raise NotFound(f"There is no check {unknown[0]!r}. The checks are: {', '.join(CHECKS)}.")
    lines = []
    for name in dict.fromkeys(wanted or CHECKS):
        found, fixed = await _findings(context, name, False), False
        if fix and any(finding.repair for finding in found):
            found, fixed = await _findings(context, name, True), True
        lines += [
            Line(
                check=name,
                status=f.status,
                text=masked(f.text),
                remedy=f.remedy,
                fixable=bool(f.repair) and not fix,
                fixed=fixed and f.status == "ok",
                step=f.step,
            )
            for f in found
        ]
    statuses = {line.status for line in lines}
    if "failed" in statuses or (strict and "warning" in statuses):
        return Report("failed", lines)
    return Report("warning" if "warning" in statuses else "ok", lines)


async def _findings(context: Context, name: str, repair: bool) -> list[Finding]:
    """The boundary of one check: whatever goes wrong in it, the others still run."""
    found = []
    try:
        if repair:
            for finding in [finding async for finding in CHECKS[name](context)]:
                if finding.repair:
                    await finding.repair()
        async for finding in CHECKS[name](context):
            found.append(finding)
    except (HestiaError, OSError) as error:
        found.append(Finding("failed", explain(error) if isinstance(error, OSError) else str(error)))
    except Exception as error:
        logging.getLogger(__name__).debug("The check %s broke", name, exc_info=True)
        found.append(Finding("failed", f"This check broke, which is a fault in Hestia: {error!r}"))
    return found
