"""Set Hestia up in a few questions."""

from hestia.app.actions import Context, action
from hestia.chat.welcome.greeting import STEP
from hestia.chat.welcome.steps import first_step
from hestia.core.grants import CONTROL


@action("welcome", [CONTROL], callers=("chat",))
async def welcome(context: Context) -> str:
    """Go through the first set-up: name, time zone, an import, calendar, phone and the morning brief."""
    assert context.call_log, "The slash command does not come this way."
    step, question = await first_step(context)
    await context.call_log.note(STEP, step, context.label)
    return f"Ask the owner exactly this, and nothing more. Hestia itself takes their answers.\n{question}"
