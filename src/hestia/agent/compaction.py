"""Lossless context. Old turns fold into summaries, and summaries into higher ones; the log keeps everything.

A compaction appends one `Summarised` event that holds all that stands in for the past. A run loads only that and
what came after it, so a turn costs the same however long its session is.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from hestia.agent.consult import Metered
from hestia.agent.progress import Progress
from hestia.agent.rules import Sentences, fitting, revised
from hestia.agent.run import Run
from hestia.agent.size import BYTES_PER_TOKEN, fixed_size, message_size, size
from hestia.agent.summaries import Summariser, written
from hestia.core.events import TODO, Event, Noted, ScriptRan, Summarised, Summary
from hestia.core.messages import Reply, ToolResult, UserMessage
from hestia.core.stream import Notice
from hestia.lib.text import shorten

MOST_SUMMARIES = 5
_LONGEST_SUMMARY = 6000
_LEAST_LIMIT = 3000


def room_for_history(run: Run, model: Metered) -> int:
    """In bytes: the window, less the fixed prompt and the reply."""
    opened = run.log.opened
    window = (model.context_length - model.model.max_output) * BYTES_PER_TOKEN
    return int(window) - (fixed_size(opened.system, opened.tools) if opened else 0)


def history_limit(run: Run, model: Metered) -> int:
    room = room_for_history(run, model)
    return max(int(room * run.app.config.settings.compression.threshold), min(room, _LEAST_LIMIT), 500)


async def make_room(run: Run, model: Metered) -> None:
    limit, used = history_limit(run, model), sum(map(message_size, run.log.messages()))
    # The server's own count wins where it is the higher, as it is for dense text.
    assert run.log.opened
    counted = run.log.counted_tokens() * BYTES_PER_TOKEN - fixed_size(
        run.log.opened.system, run.log.opened.tools
    )
    if max(used, counted) > limit:
        await compact(run, int(limit * min(1, used / max(1, counted))))


async def squeeze(run: Run, model: Metered, too_much: int | None = None) -> bool:
    """Makes room after a request proved too long. False if there is none to be made.

    `too_much` is a size of history, in bytes, that a server refused without naming its window.
    """
    limit = min(history_limit(run, model), (too_much or sum(map(message_size, run.log.messages()))) // 2)
    piece = max(limit, _LEAST_LIMIT) if too_much else None
    return await compact(run, limit, piece=piece) or await compact(run, limit, tail=None, piece=piece)


async def compact(
    run: Run, limit: int, focus: str = "", tail: float | None = 0.3, piece: int | None = None
) -> bool:
    """Folds all but the latest messages, which fill at most `tail` of the limit. False if nothing can go.

    With no tail at all, even the tool calls that the model has yet to see the results of are summarised.
    `piece` is the most bytes to summarise at once, where that is less than the summariser's window suggests.
    """
    log, before = run.log, run.log.summarised or Summarised(0, ())
    withheld = log.withheld()  # What a server refuses must not come back in a summary.
    fresh = [
        replace(e, body=withheld.applied(e.seq, e.body))
        for e in log.events
        if e.seq > before.through and isinstance(e.body, UserMessage | Reply | ToolResult)
    ]
    if tail is None:
        cut = len(fresh) if fresh and isinstance(fresh[-1].body, ToolResult) else 0
    else:
        cut = _cut(fresh, int(limit * tail))
    if not cut:
        return False
    through = fresh[cut].seq - 1 if cut < len(fresh) else fresh[-1].seq
    kept = [seq for seq in _in_progress(log.events, limit) if seq <= through]
    if all(event.seq in kept for event in fresh[:cut]):
        return False

    summariser = await Summariser.open(run, min(_LONGEST_SUMMARY, limit // 14), focus)
    pieces = _pieces(fresh[:cut], min(summariser.piece, piece or summariser.piece))
    said = {sentence: place not in before.unchosen for place, sentence in enumerate(before.rules)}
    made, rules = await _summarise(pieces, said, summariser)
    summaries = [*before.summaries, *made]
    while len(summaries) > MOST_SUMMARIES or (
        len(summaries) > 1 and sum(size(s.text) for s in summaries) > limit * 0.4
    ):
        made.append(await _merge(summaries, summariser))

    pinned = fitting(rules, int(max(limit, history_limit(run, await run.model())) * 0.15))
    progress = Progress(before)
    for event in fresh[:cut]:
        progress.take(event.body)
    summarised = Summarised(
        through=through,
        summaries=tuple(summaries),
        rules=tuple(pinned),
        unchosen=tuple(place for place, chosen in enumerate(pinned.values()) if not chosen),
        kept=tuple(kept),
        steps=progress.steps,
        seen=progress.seen,
        repeats=progress.repeats,
        merged=tuple(summary for summary in made if summary not in summaries),
    )
    await log.append(summarised, label=log.label)
    run.emit(
        Notice(
            f"Summarised {cut} older message{'s' if cut != 1 else ''}. The originals stay stored and searchable."
        )
    )
    if evicted := [rule for rule in rules if rules[rule] and rule not in pinned]:
        told = (
            f"There is no room to keep every rule word for word, so the model may forget {_listed(evicted)}."
        )
        run.emit(Notice(f"{told} /remember TEXT keeps one for new conversations.", "warning"))
    return True


async def _summarise(
    pieces: Iterator[list[Event]], said: Sentences, summariser: Summariser
) -> tuple[list[Summary], Sentences]:
    """The summaries of these messages, and the owner's sentences up to their end."""
    summaries = []
    for piece in pieces:
        open_to_choice = [sentence for sentence, chosen in said.items() if not chosen]
        text = await summariser.shorten([written(event) for event in piece], open_to_choice)
        summaries.append(Summary(piece[0].seq, piece[-1].seq, text))
        own = [e.body for e in piece if isinstance(e.body, UserMessage) and e.body.by == "owner"]
        said = revised(said, own, summariser.quoted)
    return summaries, said


def _listed(rules: list[str]) -> str:
    more = f" and {len(rules) - 10} more" if len(rules) > 10 else ""
    return ", ".join(f"“{shorten(rule, 100)}”" for rule in rules[:10]) + more


def _cut(messages: list[Event], room: int) -> int:
    """The place of the first message that stays. It is never a result, so no call loses its own."""
    cut, used = 0, 0
    for place in range(len(messages) - 1, -1, -1):
        body = messages[place].body
        assert isinstance(body, UserMessage | Reply | ToolResult)
        used += message_size(body)
        if used > room and cut:
            break
        cut = cut if isinstance(body, ToolResult) else place
    else:
        return 0
    # Where it can, what stays begins with a message rather than with the answer to one that is gone.
    return next((p for p in range(cut, len(messages)) if isinstance(messages[p].body, UserMessage)), cut)


def _in_progress(events: list[Event], limit: int) -> list[int]:
    """What stays word for word: the messages of the latest turn, the plan, and that a job's script ran."""
    asked: list[tuple[int, int]] = []
    answered = False
    for event in events:
        if isinstance(event.body, UserMessage):
            # The request and the latest steering stay, unless one is what made the turn too long.
            earlier = [] if answered else [pair for pair in asked[:1] + asked[1:][-3:] if pair[1] <= limit]
            asked, answered = [*earlier, (event.seq, message_size(event.body))], False
        answered |= isinstance(event.body, Reply) and not event.body.calls
    todo = [event.seq for event in events if isinstance(event.body, Noted) and event.body.what == TODO][-1:]
    ran = [event.seq for event in events if isinstance(event.body, ScriptRan)]
    return ran + todo + [seq for seq, _ in asked]


def _pieces(events: list[Event], room: int) -> Iterator[list[Event]]:
    piece: list[Event] = []
    used = 0
    for event in events:
        if (used := used + size(written(event))) > room and piece:
            yield piece
            piece, used = [], size(written(event))
        piece.append(event)
    yield piece


async def _merge(summaries: list[Summary], summariser: Summariser) -> Summary:
    """Joins the neighbours that cover least, so that the distant past is summarised again only rarely."""
    count = min(3, len(summaries))
    start = min(
        range(len(summaries) - count + 1), key=lambda at: summaries[at + count - 1].last - summaries[at].first
    )
    group = summaries[start : start + count]
    text = await summariser.shorten([line for summary in group for line in summary.text.split("\n")])
    summaries[start : start + count] = [
        Summary(group[0].first, group[-1].last, text, max(s.level for s in group) + 1)
    ]
    return summaries[start]
