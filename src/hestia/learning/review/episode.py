"""A stretch of a conversation, as the review sees it."""

from itertools import dropwhile

from msgspec import Struct

from hestia.agent.toolbox import unwrapped
from hestia.agent.transcript import standing
from hestia.core.events import Event
from hestia.core.messages import Reply, ToolResult, UserMessage
from hestia.learning.lessons.failures import Attempt, attempts
from hestia.lib.text import clip
from hestia.skills.uses import corrects


class Stretch(Struct, frozen=True):
    events: list[Event]
    corrections: list[str]
    steps: int
    """Tool calls for its longest request."""
    turns: int
    tokens: int
    """What its longest request took, with the corrections that followed."""

    @property
    def asked(self) -> str:
        return "\n".join(
            event.body.text[:1000] for event in self.events if isinstance(event.body, UserMessage)
        )

    @property
    def failed(self) -> list[Attempt]:
        return [attempt for attempt in attempts(self.events) if attempt.failed]

    def called(self, tool: str) -> bool:
        return any(a.tool.partition(" ")[0] == tool and not a.failed for a in attempts(self.events))

    def answers(self) -> list[str]:
        """What the owner said after a reply, in whatever words. A correction has to come from there."""
        bodies = dropwhile(lambda body: not isinstance(body, Reply), (event.body for event in self.events))
        return [body.text for body in bodies if isinstance(body, UserMessage) and body.by == "owner"]

    def transcript(self, room: int) -> str:
        """Without what was recalled for each message, so that a lesson is not learned from itself."""
        share, lines = max(120, room // max(1, len(self.events))), []
        for event in self.events:
            match event.body:
                case UserMessage(text=text, by=by):
                    lines.append(f"{'OWNER' if by == 'owner' else 'TASK'}: {clip(text, max(share, 1000))}")
                case Reply(text=text, calls=calls):
                    if text:
                        lines.append(f"ASSISTANT: {clip(text, share)}")
                    lines += [f"CALL {c.name} {clip(c.arguments, share)}" for c in map(unwrapped, calls)]
                case ToolResult(text=text, status=status):
                    lines.append(f"RESULT ({status}): {clip(text, min(share, 600))}")
        return clip("\n".join(lines), room)


def stretch_after(events: list[Event], seq: int) -> Stretch:
    """The requests after this event. If the first corrects an earlier one, that comes with it."""
    requests: list[list[Event]] = []
    corrections, steps = [], [0]
    for event in standing(events):
        match event.body:
            case UserMessage(text=text, by=by) if requests and (by != "owner" or corrects(text)):
                if by == "owner" and event.seq > seq:
                    corrections.append(text)
            case UserMessage():
                requests.append([])
                steps.append(0)
            case ToolResult():
                steps[-1] += event.seq > seq
        if requests and isinstance(event.body, UserMessage | Reply | ToolResult):
            requests[-1].append(event)
    new = [request for request in requests if request[-1].seq > seq]
    replies = [event.body for event in max(new, key=len, default=[]) if isinstance(event.body, Reply)]
    tokens = sum(reply.usage.input + reply.usage.output for reply in replies)
    return Stretch(
        [event for request in new for event in request], corrections, max(steps), len(replies), tokens
    )
