"""What keeps a turn finite, and its reply from fetching anything."""

import re

from msgspec.structs import replace

from hestia.agent.gate import decide
from hestia.agent.run import Run
from hestia.core.grants import Effect
from hestia.core.messages import Reply

MAX_REPEATS = 6


def reason_to_halt(run: Run) -> str | None:
    limit = run.app.config.settings.agent.max_turns
    steps, repeats = run.log.progress.steps, run.log.progress.repeats
    if repeats >= MAX_REPEATS:
        return f"Stopped: the last {repeats} tool calls only repeated earlier ones, with the same results."
    if steps >= limit:
        return f"Stopped after {steps} model calls for one message, the limit that agent.max_turns sets."
    return None


def without_remote_images(run: Run, reply: Reply) -> Reply:
    """Whatever shows the reply would fetch them, so they pass the gate as any fetch does."""
    if not run.log.label.exposed or not re.search(r"!\[|<", reply.text):
        return reply
    from hestia.lib.embeds import inert

    context = run.context()
    return replace(
        reply, text=inert(reply.text, lambda url: decide(context, [Effect("fetch", url)]).verdict == "allow")
    )
