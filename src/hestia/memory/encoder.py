"""The encoder, as the owner and the daemon meet it."""

from datetime import datetime, timedelta

from hestia.app.actions import App, Context, action
from hestia.core.grants import READ
from hestia.lib.errors import Refused
from hestia.lib.extras import require
from hestia.memory.offers import notes_for
from hestia.memory.recall import note_entries

_EVERY = timedelta(minutes=10)


@action("memory.index", [READ])
async def index(context: Context) -> str:
    """Download the encoder if it is missing, and index everything by meaning. Both also happen by themselves."""
    from hestia.models.embedded.encoder import obtain

    if not context.app.config.settings.memory.encoder:
        raise Refused("The encoder is switched off. `hestia config set memory.encoder true` switches it on.")
    require("recall", "Matching by meaning", "numpy", "onnx", "onnxruntime", "regex")
    folder, search = await obtain(context.emit), context.app.store.search
    await search.encode((await note_entries(context))[0], context.emit)
    await search.compare([], [one.text for one in (await notes_for(context, "")).memories])
    if not (await search.stats()).embeddings:
        raise Refused(f"The encoder does not load. Delete {folder}, and run this again.")
    return "Everything is indexed by meaning."


async def index_when_behind(app: App) -> datetime | None:
    """All profiles share the index, so one of them tends it."""
    if app.home.profile != "default":
        return None
    await app.store.search.encode_if_behind()
    return app.clock.now().replace(second=0, microsecond=0) + _EVERY
