"""A job's script that holds outside text runs only once the owner has seen all of it."""

import asyncio
from hashlib import sha256
from pathlib import Path

from hestia.agent.run import Run
from hestia.core.events import Noted
from hestia.core.grants import ApprovalRequest
from hestia.core.labels import OUTSIDE, PRIVATE
from hestia.core.ports.store import new_id
from hestia.lib.errors import HestiaError
from hestia.lib.masks import masked
from hestia.tasks.attachments import programs_in
from hestia.tasks.request_wording import UNREAD_SCRIPT

_MOST_BYTES = 3000
"""What a request can show whole, on a phone too."""


async def request_to_read(run: Run, script: str) -> ApprovalRequest | None:
    """None once it may run. A yes holds for the very text that was shown, so a later change asks again."""
    store = run.app.store
    for path in programs_in(script, Path(run.session.folder)):
        if not await store.files.marked([path]):
            continue
        text = await asyncio.to_thread(_whole, path)
        # The run's result and its notification quote the script.
        await run.log.append(Noted("unread script", path), label=OUTSIDE)
        ask = await store.approvals.open(
            ApprovalRequest(
                id=new_id(),
                kind="approval",
                session=run.session.id,
                call=f"script {sha256(f'{path} {text}'.encode(errors='replace')).hexdigest()}",
                action=UNREAD_SCRIPT,
                arguments={"path": path},
                reason="It is not yet your own text, and a script can do all that you can. Read it first:",
                created=run.app.clock.now(),
                label=OUTSIDE | PRIVATE,
                plan=masked(text),
            )
        )
        if ask.state == "open":
            return ask
        if ask.state != "approved":
            raise HestiaError(f"You did not let it run {path}.")
        await store.files.vouch(path)
    return None


def _whole(path: str) -> str:
    with Path(path).open("rb") as file:
        data = file.read(_MOST_BYTES + 1)
    if len(data) > _MOST_BYTES:
        raise HestiaError(
            f"{path} is not yet your own text, and is too long to show here. "
            f"Read it, then: hestia files vouch {path}"
        )
    return data.decode(errors="backslashreplace")
