"""What a task's worker is told beside the task itself: its parents' results, and comments as they come."""

from hestia.agent.run import Run
from hestia.agent.turn import say
from hestia.core.events import Aside, Noted
from hestia.core.labels import OWNER, PRIVATE, Label
from hestia.core.messages import UserMessage
from hestia.core.ports.store import derived_id
from hestia.core.tasks import origin_of
from hestia.lib.text import clip

Items = dict[str, tuple[str, Label]]
"""Texts and their labels, by the keys under which the log notes that they were seen."""


async def follow_news(run: Run, id: str, blackboard: str | None = None) -> None:
    """What there is already goes with the first message. The rest comes at the turn's next step."""
    results = await _results(run, id)
    seen = {event.body.value for event in await run.log.whole() if isinstance(event.body, Noted)}

    async def unseen() -> Items:
        found = results | await _comments(run, id, blackboard)
        new = {key: item for key, item in found.items() if key not in seen}
        seen.update(new)
        return new

    async def tell() -> bool:
        if not (new := await unseen()):
            return False
        label = OWNER
        for _, own in new.values():
            label |= own
        context = "\n\n".join(text for text, _ in new.values())
        message = UserMessage(
            "There is news on your task. Go on with it in mind.", by="hestia", context=context
        )
        await say(run, message, label, tuple(Noted("seen", key) for key in new))
        return True

    if not run.log.since(UserMessage):
        for key, (text, label) in (await unseen()).items():
            await run.log.append(Aside(text), Noted("seen", key), label=label, sync=False)
    run.news = tell


async def _results(run: Run, id: str) -> Items:
    store, found = run.app.store, {}
    parents = (await store.board.relatives(id))[0]
    for parent in (parent for parent in parents if parent.outcome == "succeeded"):
        share = max(1000, min(40_000, (await run.model()).context_length) // len(parents))
        text = f"<result of={parent.id!r} title={parent.title!r}>\n{clip(parent.result, share)}\n</result>"
        label = await store.log.label(parent.session)
        if run.session.grant.aired and origin_of(parent.spec) != run.origin:
            label |= PRIVATE  # It was written for other readers.
        found[derived_id(parent.id, parent.result)] = text, label
    return found


async def _comments(run: Run, id: str, blackboard: str | None) -> Items:
    posts = await run.app.store.board.thread(id)
    if blackboard:
        # A fellow's note is no reason to take up a finished part again.
        working = run.log.answer() is None
        posts += [
            post for post in await run.app.store.board.thread(blackboard) if working or post.author == "owner"
        ]
    return {
        post.id: (
            f"[Comment by {post.author}] {post.text}" + (f" ({post.attachment})" if post.attachment else ""),
            post.label,
        )
        for post in posts
        if not post.id.startswith(f"{run.session.id}/")
    }
