"""See and empty the trash: the old content of files that the agent deleted or overwrote."""

import asyncio
import shutil
from datetime import datetime, timedelta
from typing import Annotated

from msgspec import Struct

from hestia.app.actions import Context, about, action
from hestia.core.grants import CONTROL, READ
from hestia.core.receipts import size_in_words
from hestia.history.actions import entry_of
from hestia.lib.clock import local, spell
from hestia.lib.errors import DidYouMean
from hestia.security.undo import snapshot
from hestia.security.undo.bound import drop
from hestia.security.undo.recording import recover_all
from hestia.settings import earlier


class Item(Struct, frozen=True):
    id: int
    time: datetime
    text: str
    bytes: int
    drop_after: datetime | None


def _show(items: list[Item]) -> str:
    if not items:
        return "The trash is empty."
    largest = {item.id for item in sorted(items, key=lambda item: -item.bytes)[:40]}
    lines = ["It holds what these changes deleted or overwrote:"]
    for item in (item for item in items if item.id in largest):
        goes = f"  (goes on {item.drop_after:%Y-%m-%d})" if item.drop_after else ""
        time = spell(item.time.replace(second=0))
        lines.append(f"{f'c{item.id}':<6} {time}  {size_in_words(item.bytes):>10}  {item.text}{goes}")
    if len(items) > len(largest):
        lines.append(f"and {len(items) - len(largest):,} smaller ones")
    return "\n".join([*lines, f"{size_in_words(sum(item.bytes for item in items))} in all."])


@action("trash.list", [READ], show=_show)
async def list_trash(context: Context) -> list[Item]:
    """List the changes whose old files are in the trash, the oldest first."""
    await recover_all(context.app)
    found, zone = [], context.app.config.zone
    for one in await context.app.store.trash.contents():
        entry, goes = entry_of(context, one.change), one.drop_after and local(one.drop_after, zone)
        found.append(Item(entry.id, entry.time, entry.text, one.change.size, goes))
    return found


@action("trash.empty", [CONTROL], show=lambda done: f"Deleted {size_in_words(done['bytes'])} for good.")
async def empty(
    context: Context,
    *,
    older_than: Annotated[int, about("Only what has been there for this many days.", ge=0)] = 0,
    yes: Annotated[bool, about("Do not ask.")] = False,
) -> dict[str, int]:
    """Delete what is in the trash for good. Those changes then have no undo."""
    app = context.app
    running = await recover_all(app)
    before = app.clock.now() - timedelta(days=min(older_than, 36_500))
    chosen = [
        one.change
        for one in await app.store.trash.contents()
        if one.change.time and one.change.time <= before
    ]
    size = sum(change.size for change in chosen)
    settings = earlier.kept_since(app, before)
    count = len(chosen) + len(settings)
    if count and not yes:
        told = f"This deletes {size_in_words(size)} for good, and {count:,} of the changes lose their undo."
        raise DidYouMean(told, {"yes": True}, "Empty the trash?", " To do it, add --yes.")
    await drop(app, chosen)
    await earlier.discard(app, settings)
    if not running:
        await asyncio.to_thread(shutil.rmtree, app.home.displaced / snapshot.COPIES, ignore_errors=True)
    return {"changes": count, "bytes": size}
