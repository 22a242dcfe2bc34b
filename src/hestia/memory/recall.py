"""One search over every layer of memory that the caller may read."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from msgspec.structs import replace

from hestia.agent.encoder import want_encoder
from hestia.app.actions import MODEL, Context, about, action
from hestia.app.arguments import example
from hestia.core.grants import PERSONAL_LAYERS, READ
from hestia.core.labels import OWNER
from hestia.core.ports.search import LAYERS, Hit, Layer, NoteEntry, Query, SkippedFile
from hestia.core.stream import Notice
from hestia.lib.clock import local
from hestia.lib.errors import ModelError, Refused
from hestia.memory.hits import Answer, Found, Hits, show
from hestia.memory.notes import enabled, list_entries
from hestia.memory.notices import notices_about
from hestia.memory.summary import sum_up
from hestia.tools.queries import read_queries

MAX_QUERY = 4000


@action("recall", [READ], show=show)
async def recall(
    context: Context,
    query: str | None = None,
    *,
    limit: Annotated[int, about("How many hits.", ge=1, le=1000)] = 10,
    since: Annotated[str | None, about("From this time: 2027-03-15, 7d, 'last month'.")] = None,
    until: Annotated[str | None, about("Up to the end of this time.")] = None,
    layer: Annotated[Layer | None, about("Search this layer alone.")] = None,
    answer: Annotated[bool, about("Have a model sum up the hits, with citations.")] = False,
    queries: Annotated[str | None, about("A file with one query a line.")] = None,
    rebuild: Annotated[bool, about("Make the index again from nothing.")] = False,
) -> Hits | list[Hits] | Answer | str:
    """Search conversations, notes, facts, the vault, lessons and job output, best first."""
    if queries is not None and (query is not None or answer):
        raise Refused("--queries goes with neither a query nor --answer. Give one or the other.")
    if query is None and queries is None and not rebuild:
        raise Refused('Say what to look for, as in: hestia recall "the boiler last month"')
    start, end = _bounds(context, since, until)
    like = Query("", limit, (layer,) if layer else LAYERS, start, end)
    if rebuild:
        await context.app.store.search.refresh(True, context.emit)
    complete = context.caller != "model"  # A turn does not wait for all the vectors.
    if queries is not None:
        return await search(context, read_queries(context, queries), like, complete)
    if query is None:
        return "The index is rebuilt."
    [hits] = await search(context, [query], like, complete)
    if not answer:
        return hits
    return await sum_up(context, query, hits)


def _bounds(
    context: Context, since: str | None, until: str | None
) -> tuple[datetime | None, datetime | None]:
    from hestia.memory.periods import bound

    now, prefix = (
        local(context.app.clock.now(), context.app.config.zone),
        "" if context.caller == "model" else "--",
    )
    start, end = (
        bound(name, text, now, prefix) if text else None
        for name, text in (("since", since), ("until", until))
    )
    if start and end and start >= end:
        raise Refused(f"{prefix}since {since} is later than {prefix}until {until}. Swap them.")
    return start, end


@action("session_search", [READ], callers=MODEL, show=show)
async def session_search(
    context: Context,
    query: str,
    limit: Annotated[int, about("", ge=1)] = 8,
    summary: Annotated[bool, about("Sum up, with citations.")] = False,
    since: str = "",
    until: str = "",
) -> Hits | Answer:
    """Search past conversations, notes, facts, the vault and job output. Days are YYYY-MM-DD."""
    start, end = _bounds(context, since, until)
    if start and not query.strip():
        query = f"since {start.date()}"  # A time alone lists what was said in it.
    if not any(map(str.isalnum, query)):
        works = " or ".join(example("session_search", query=words) for words in ("dentist", "yesterday"))
        raise Refused(f"query needs words or a time, as in {works}.")
    limit = min(limit, 30)
    # The model has its own session in front of it, and its question would be the best hit.
    [hits] = await search(
        context,
        [query],
        Query("", max(limit, (20 if summary else 0)), since=start, until=end, skip=context.session),
    )
    hits[:0] = await notices_about(context, query, hits)
    if not hits and (closed := [layer for layer in PERSONAL_LAYERS if layer not in context.grant.reads]):
        hits.skipped = f"{hits.skipped} This run may not search the owner's {', '.join(closed)}.".strip()
    if not summary:
        return hits
    try:
        answer = await sum_up(context, query, hits)
    except ModelError as error:
        context.emit(Notice(f"The hits could not be summed up. {error}", "warning"))
        del hits[limit:]
        return hits
    return replace(answer, answer=f"{answer.answer}\n{hits.skipped}".strip())


async def search(
    context: Context, questions: Sequence[str], like: Query, complete: bool = False
) -> list[Hits]:
    """Asks each question as typed, with the other fields of `like`. The context takes on the hits' labels."""
    from hestia.memory.periods import periods_in
    from hestia.memory.staleness import vetted

    now = local(context.app.clock.now(), context.app.config.zone)
    if any(len(question) > MAX_QUERY for question in questions):
        raise Refused(f"A query may have {MAX_QUERY:,} characters at most. Shorten it.")
    texts = [" ".join(question.split()) for question in questions]
    queries = [replace(like, text=text, periods=periods_in(text, now)) for text in texts]
    notes, unread = await note_entries(context) if "notes" in like.layers else ([], [])
    want_encoder(context)
    results = await context.app.store.search.find(queries, context.grant, notes, context.emit, complete)
    skipped = _name_skipped([*unread, *results.skipped])
    if results.advice:
        context.emit(Notice(results.advice))
    if skipped and context.caller != "model":
        context.emit(Notice(skipped, "warning"))
    found = [Hits(_take(context, hit) for hit in hits) for hits in await vetted(context, results.hits)]
    for text, hits in zip(texts, found, strict=True):
        hits.query = text
        if skipped and context.caller == "model":
            # A file's name is text that nobody has labelled, so the model gets only the count.
            hits.skipped = (
                f"{len(unread) + len(results.skipped)} file(s) could not be read and were not searched."
            )
            if any(file.name == "vault" for file in results.skipped):
                hits.skipped = "The vault is missing, so none of its notes were searched. Tell the owner."
    return found


async def note_entries(context: Context) -> tuple[list[NoteEntry], list[SkippedFile]]:
    """The entries that the caller may search, and the notes that cannot be read."""
    entries, unread = [], []
    for target in enabled(context.app) if "notes" in context.grant.reads else ():
        reader = replace(context, label=OWNER)  # Only an entry that is a hit marks the caller.
        try:
            saved = await list_entries(reader, target=target)
        except (Refused, OSError) as error:
            unread.append(SkippedFile(f"memories/{target.upper()}.md", str(error)))
        else:
            entries += [NoteEntry(f"{target}:{entry.id}", entry.text, reader.label) for entry in saved]
    return entries, unread


def _take(context: Context, hit: Hit) -> Found:
    context.mark(hit.label)
    time = local(hit.time, context.app.config.zone) if hit.time else None
    return Found(
        layer=hit.layer,
        text=hit.text,
        time=time,
        session=hit.session,
        ref=hit.ref,
        seq=hit.seq,
        source=hit.label.source,
        role=hit.role,
        name=hit.name,
        outdated=hit.outdated,
    )


def _name_skipped(files: list[SkippedFile]) -> str:
    lines = [f"{file.name} was not searched: {file.reason}" for file in files[:5]]
    more = [f"{len(files) - 5} more files were not searched. `hestia memory audit` lists them."]
    return "\n".join(lines + (more if len(files) > 5 else []))
