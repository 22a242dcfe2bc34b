"""The requests of a conversation: which of them a plain yes or no answers, and telling the model the outcome."""

import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Protocol

from hestia.agent.calls import abandon_calls
from hestia.agent.invoke import invoke
from hestia.agent.own_words import own_words
from hestia.agent.run import Run
from hestia.agent.turn import Finished, Outcome
from hestia.app.actions import App, Context
from hestia.core.answers import Answer, answer_in, near_answer
from hestia.core.events import Aside, Event, Noted, Session
from hestia.core.grants import ApprovalRequest
from hestia.core.labels import PRIVATE
from hestia.core.messages import Reply, UserMessage
from hestia.core.stream import Notice
from hestia.core.tasks import MOVES
from hestia.lib.errors import Conflict, HestiaError
from hestia.lib.text import shorten

ASK_AGAIN = "Is that your answer to this? Say yes or no once more, or write out what you mean."
SAY_YES_OR_NO = "Nothing is decided yet. Say yes or no to this. If you meant a new message, send it again."
REFUSED = "Not done, because a new message came in place of a yes:"
_TOLD, _SHOWN_AGAIN, _NEAR_ANSWER = "outcome told", "shown again", "near answer"


class Chat(Protocol):
    """See `Dialogue`."""

    app: App
    session: Session
    origin: str

    @property
    def busy(self) -> bool: ...

    async def context(self) -> Context: ...

    async def history(self) -> list[Event]: ...

    async def waiting(self) -> list[ApprovalRequest]: ...

    async def note(self, noted: Noted) -> None: ...

    async def proceed(self) -> Outcome: ...


def plain_answer(message: UserMessage) -> Answer | None:
    """Only what the owner typed or said can answer."""
    return answer_in(message.text) if message.by == "owner" and own_words(message).whole else None


async def of_this_turn(chat: Chat) -> list[ApprovalRequest]:
    """What holds the turn up, and what it staged. A change that an earlier turn staged needs its own command."""
    if not (asks := await chat.waiting()) or any(ask.kind == "question" for ask in asks):
        return [ask for ask in asks if ask.kind == "approval"]
    said = [e for e in await chat.history() if isinstance(e.body, UserMessage) and e.body.by != "hestia"]

    def is_fresh(ask: ApprovalRequest) -> bool:
        own = ask.session == chat.session.id
        return not said or (_reply_of(ask) > said[-1].seq if own else ask.created >= said[-1].time)

    return [ask for ask in asks if ask.kind == "approval" or is_fresh(ask)]


async def model_has_asked(chat: Chat) -> bool:
    """Whether the last reply holds a question, which a plain yes could be meant for."""
    last = [event.body for event in (await chat.history())[-1:]]
    return any(
        isinstance(one, Reply) and not one.calls and re.search(r"[?？؟](?!\w)", one.text) for one in last
    )


async def left_waiting(chat: Chat) -> list[ApprovalRequest]:
    """All that the owner could mean: this conversation's requests, those of tasks, and those sent to a chat."""
    store, own = chat.app.store, await chat.waiting()
    if any(ask.kind == "question" for ask in own):
        return []
    return [
        ask
        for ask in await store.approvals.waiting()
        if ask.kind != "question"
        and (
            ask in own
            or await store.outbox.request_keys(ask.id)
            or await store.tasks.find(tuple(MOVES), session=ask.session)
        )
    ]


async def take_answer(chat: Chat, answer: Answer, seen: Sequence[str] | None) -> Outcome | None:
    """None if this turn has no request for it. In doubt they are shown once more, and nothing is decided."""
    noted = await noted_since_the_last_message(chat)
    if not (asks := await of_this_turn(chat)):
        shown = [note.value.split() for note in noted if note.what == _SHOWN_AGAIN][:1]
        asks = [ask for ids in shown for ask in await left_waiting(chat) if ask.id in ids]
        # On a platform, the order of the chat's own messages says what was shown last.
        if not asks or chat.origin:
            return None
    elif answer != "details" and _shown_again(asks) not in noted:
        unseen = seen is not None and any(ask.id not in seen for ask in asks)
        if unseen or await model_has_asked(chat):
            return await show_again(chat, asks, ASK_AGAIN)
    if answer == "details":
        from hestia.tasks.approvals import details_of

        text = await details_of(await chat.context(), asks)
        await chat.note(_shown_again(asks))
        return Finished(text, streamed=False)
    scope = {"scope": "always"} if answer == "always" else {}
    return await decide(chat, "deny" if answer == "no" else "approve", [ask.id for ask in asks], scope)


async def take_stray_answer(chat: Chat) -> Outcome | None:
    """Shows what waits from before. None if the word is for the model, because it asked or nothing waits."""
    if not (asks := await left_waiting(chat)):
        return None
    if not await model_has_asked(chat):
        return await show_again(chat, asks, ASK_AGAIN)
    from hestia.tasks.request_wording import listing_for

    waits = await listing_for(chat.app, asks, chat.session.id)
    how = f"/approve {asks[0].id} or /deny {asks[0].id}" if len(asks) == 1 else "/approvals"
    (await chat.context()).emit(
        Notice(f"I took that as your answer to my question. This still waits ({how}):\n{waits}", "warning")
    )
    return None


async def nearly_answered(chat: Chat, text: str) -> list[ApprovalRequest]:
    """The requests that a line such as "yes please" may be meant for. Sent a second time, it is a message."""
    if not (words := near_answer(text)):
        return []
    asks = await of_this_turn(chat)
    if asks and answer_in(words.split()[0]) == "no" and all(ask.kind == "approval" for ask in asks):
        return []  # As a message it refuses them, and the model learns what is wanted in their place.
    if not asks:
        said = [event.time for event in await chat.history() if isinstance(event.body, UserMessage)]
        asks = [ask for ask in await left_waiting(chat) if not said or ask.created >= said[-1]]
    note = Noted(_NEAR_ANSWER, f"{zlib.crc32(words.encode()):08x} {_shown_again(asks).value}")
    if not asks or note in await noted_since_the_last_message(chat):
        return []
    await chat.note(note)
    return asks


async def show_again(chat: Chat, asks: Sequence[ApprovalRequest], lead: str) -> Outcome:
    """The next plain answer is for these."""
    from hestia.tasks.request_wording import listing_for

    await chat.note(_shown_again(asks))
    return Finished(f"{lead}\n{await listing_for(chat.app, asks, chat.session.id)}", streamed=False)


async def refuse_for_a_message(run: Run, waiting: Sequence[ApprovalRequest]) -> None:
    """A new message refuses what holds the turn up. Both the owner and the model are told."""
    if run.log.pending() and (asks := [ask for ask in waiting if ask.kind == "approval"]):
        from hestia.tasks.request_wording import deed_in_short

        await abandon_calls(run, for_a_message=True)
        run.emit(Notice(f"{REFUSED} {'; '.join(map(deed_in_short, asks))}.", "warning"))


def _shown_again(asks: Sequence[ApprovalRequest]) -> Noted:
    return Noted(_SHOWN_AGAIN, " ".join(ask.id for ask in asks))


async def noted_since_the_last_message(chat: Chat) -> list[Noted]:
    """The latest first."""
    bodies = (event.body for event in reversed(await chat.app.store.log.events(chat.session.id)))
    since = takewhile(lambda body: not isinstance(body, UserMessage), bodies)
    return [body for body in since if isinstance(body, Noted)]


async def decide(chat: Chat, verb: str, ids: Sequence[str], more: dict[str, str]) -> Outcome:
    """Answers these requests. The turn goes on once none holds it up."""
    held = [ask.id for ask in await chat.waiting() if ask.kind == "approval"]
    action, lines = chat.app.actions.get(f"approvals.{verb}"), []
    for id in ids:
        try:
            lines.append(action.show(await invoke(await chat.context(), action.name, {"id": id, **more})))
        except HestiaError as error:
            if len(ids) == 1:
                raise
            lines.append(str(error))
    still = [ask for ask in await chat.waiting() if ask.kind == "approval"]
    if not (chat.busy or still) and set(held) & set(ids):
        with suppress(Conflict):  # Another process that waited for the answer has gone on already.
            return await chat.proceed()
    return Finished("\n".join(lines), streamed=False)


async def tell_outcomes(run: Run) -> None:
    """The model was only told that its staged changes wait. It learns the rest with the next message."""
    if not (asks := await run.app.store.approvals.decided(run.session.id)):
        return
    events = await run.log.whole()
    standing = {event.seq for event in events}
    told = {e.body.value for e in events if isinstance(e.body, Noted) and e.body.what == _TOLD}
    for ask in asks:
        if ask.id not in told and _reply_of(ask) in standing:
            outcome = (
                "approved it, and it is done" if ask.state == "approved" else "said no, so it was not done"
            )
            reason = f" Their reason: {shorten(ask.answer, 500)}" if ask.answer else ""
            text = f"[Request {ask.id} ({ask.action}): the owner {outcome}.{reason}]"
            await run.log.append(Aside(text), Noted(_TOLD, ask.id), label=PRIVATE, sync=False)


def _reply_of(ask: ApprovalRequest) -> int:
    """A call's name begins with the number of its reply."""
    reply = ask.call.partition("/")[0]
    return int(reply) if reply.isdecimal() else 0
