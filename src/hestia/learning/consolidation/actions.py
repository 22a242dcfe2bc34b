"""`hestia memory consolidate` and `hestia memory report`. Every memory command loads this, so it imports late."""

import asyncio
from typing import Annotated

from hestia.app.actions import Context, about, action
from hestia.core.grants import CONTROL, PERSONAL_LAYERS, Effect
from hestia.core.labels import PRIVATE
from hestia.lib.text import read_text


@action("memory.consolidate", [CONTROL])
async def consolidate(
    context: Context,
    *,
    days: Annotated[
        int, about("Read the messages of so many days, also imported or read ones.", ge=0, le=36500)
    ] = 0,
    calls: Annotated[int, about("The most model calls, in place of consolidation.max_calls.", ge=0)] = 0,
) -> str:
    """Bring the pages of people, projects and decisions up to date now, as happens each night."""
    from hestia.learning.consolidation import run

    return run.show(await run.consolidate(context, days=days, calls=calls))


@action("memory.report", [Effect("recall", layer) for layer in PERSONAL_LAYERS])
async def report(context: Context) -> str:
    """Show what the last consolidation did, with the command that undoes each change."""
    from hestia.learning.consolidation.run import report_file

    context.mark(PRIVATE)
    try:
        return (await asyncio.to_thread(read_text, report_file(context.app)))[0].rstrip()
    except FileNotFoundError:
        return "Nothing has been consolidated yet. `hestia memory consolidate` does it now."
