"""Greets a new owner. It asks for nothing but a yes, so any other message is simply answered."""

from hestia.app.actions import App, Context, action
from hestia.core.grants import READ

BEGUN, ENDED = "welcome begun", "welcome wish"
"""Cursors. The second is that of the last question."""
IMPORT_OFFERED = "import offered"
STEP = "welcome"
"""The kind of `Noted` that names the question which is open."""
GREETING = (
    "Hello, I am Hestia. I can keep your reminders, to-dos and calendar, remember what matters to you, and work on "
    "things for you.\nShall I set myself up with a few short questions? Say yes, or just ask me anything."
)
FOR_THE_MODEL = (
    "[You have just greeted a new owner, and offered a short set-up. Only if this message accepts that or merely "
    "says hello, call `hestia` with the command welcome, and pass on its question. Otherwise do not mention it.]"
)


async def is_new(app: App) -> bool:
    """Nobody has talked to it yet. Imported history does not count."""
    if app.home.profile != "default" or app.config.settings.sample or await app.store.cursors.get(BEGUN):
        return False
    return not any(
        [await app.store.log.recent(1, source) for source in ("cli", "api", *app.config.settings.channels)]
    )


@action("talk.greeting", [READ], callers=("api",))
async def greeting(context: Context) -> str:
    """What a new owner is greeted with. Empty for any other."""
    return GREETING if await is_new(context.app) else ""
