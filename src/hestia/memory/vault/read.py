"""Notes on people, projects and decisions, in a folder that Obsidian opens as it is."""

import asyncio
from collections import Counter
from typing import Annotated

from msgspec import Struct

from hestia.app.actions import Context, about, action
from hestia.core.grants import Effect
from hestia.core.stream import Notice
from hestia.lib.errors import Refused
from hestia.lib.markdown import fold
from hestia.memory.facts import entity_graph
from hestia.memory.vault.find import find, shown, span
from hestia.memory.vault.graph import Graph, Node, around, graph_of, look, whole_graph, with_entities

_READS = (Effect("recall", "vault"),)


class Note(Struct, frozen=True):
    path: str
    text: str
    source: str
    guess: str = ""
    """Names its encoding, if that was guessed."""


class Links(Struct, frozen=True):
    path: str
    links: list[str]
    backlinks: list[str]
    unresolved: list[str]


class Tag(Struct, frozen=True):
    tag: str
    notes: int


def show_notes(notes: list[Node]) -> str:
    lines = [note.path + (f" ({', '.join(note.aliases)})" if note.aliases else "") for note in notes]
    return "\n".join(lines) or "No notes. `hestia vault create NAME TEXT` makes one."


def show_links(found: Links) -> str:
    parts = {"Links to": found.links, "Linked from": found.backlinks, "Leads nowhere": found.unresolved}
    lists = ["\n- ".join([f"{heading}:", *paths]) for heading, paths in parts.items() if paths]
    return "\n".join([found.path, *(lists or ["It has no links, and none lead to it."])])


def _show_graph(graph: Graph) -> str:
    lines = [f"{edge.source} -> {edge.target}" for edge in graph.edges]
    for link in graph.unresolved:
        lines.append(
            f"{link.source} -> {link.target} (no such file{f'; an alias of {link.alias_of}' if link.alias_of else ''})"
        )
    lines += [f"Skipped {skip.path}: {skip.reason}" for skip in graph.skipped]
    counts = (f"{part}: {len(getattr(graph, part)):,}" for part in graph.__struct_fields__)
    return "\n".join([*lines, ", ".join(counts)])


def _with_parents(tags: tuple[str, ...]) -> dict[str, str]:
    """Each tag and those that it is nested under, by their folded names."""
    paths = [tag.strip("/").split("/") for tag in tags]
    every = ["/".join(parts[: depth + 1]) for parts in paths for depth in range(min(len(parts), 20))]
    return {fold(tag): tag for tag in reversed(every)}


async def _notes(context: Context) -> list[Node]:
    survey = await look(context)
    if count := len(survey.skipped):
        context.emit(Notice(f"{count} could not be read in full. `hestia vault graph` says why.", "warning"))
    return [Node(file.path, "note", file.aliases, file.tags) for file in survey.files if file.is_note]


@action("vault.list", _READS, show=show_notes)
async def list_notes(
    context: Context,
    folder: str = "",
    *,
    tag: Annotated[str, about("Only notes with this tag, or one nested under it.")] = "",
) -> list[Node]:
    """List the notes, or those in one folder."""
    prefix, tag = fold(f"{folder.strip('/')}/".lstrip("/")), fold(tag.lstrip("#"))
    found = [note for note in await _notes(context) if fold(note.path).startswith(prefix)]
    found = [note for note in found if not tag or tag in _with_parents(note.tags)]
    context.mark(await context.app.store.notes.label([f"vault/{note.path}" for note in found]))
    return found


@action("vault.read", _READS, show=lambda note: note.text.rstrip("\n"))
async def read(context: Context, note: str) -> Note:
    """Show a note, given its title, an alias or its path. NOTE#Heading and NOTE#^block show a part."""
    name, part = await find(context, note)
    if name.lower().endswith(".pdf"):
        raise Refused(f"{shown(name)} is a PDF. A search gives its passages.")
    lines = await context.app.store.notes.lines(name)
    if part:
        lines = lines[slice(*span("".join(line for line, _ in lines), part))]
    for _, label in lines:
        context.mark(label)
    marked = any(label.marked for _, label in lines)
    text, guess = "".join(line for line, _ in lines), await context.app.store.notes.guess(name)
    return Note(shown(name), text, "outside" if marked else "owner", guess)


@action("vault.links", _READS, show=show_links)
async def links(context: Context, note: str) -> Links:
    """List a note's links, the notes that link to it, and its links that lead nowhere."""
    shelf, _, path = (await find(context, note))[0].partition("/")
    found = graph_of(around(await look(context, shelf), path), attachments=True)
    out = [f"{shelf}/{edge.target}" for edge in found.edges if edge.source == path]
    back = [f"{shelf}/{edge.source}" for edge in found.edges if edge.target == path]
    context.mark(await context.app.store.notes.label([f"{shelf}/{path}", *back]))
    missing = [link.target for link in found.unresolved if link.source == path]
    return Links(shown(f"{shelf}/{path}"), list(map(shown, out)), list(map(shown, back)), missing)


@action(
    "vault.tags", _READS, show=lambda tags: "\n".join(f"{t.notes:5}  #{t.tag}" for t in tags) or "No tags."
)
async def tags(context: Context) -> list[Tag]:
    """Count the notes that have each tag. A nested tag also counts for its parents."""
    counts: Counter[str] = Counter()
    spelled: dict[str, str] = {}
    for note in await _notes(context):
        for key, tag in _with_parents(note.tags).items():
            counts[spelled.setdefault(key, tag)] += 1
    context.mark(await context.app.store.notes.label(["vault"]))
    return [Tag(tag, counts[tag]) for _, tag in sorted(spelled.items())]


def _graph_effects(context: Context, *, facts: bool) -> tuple[Effect, ...]:
    return (*_READS, Effect("recall", "facts")) if facts else _READS


@action("vault.graph", _graph_effects, show=_show_graph)
async def graph(
    context: Context,
    *,
    facts: Annotated[bool, about("Add this profile's entities, as nodes that are no files.")] = False,
    attachments: Annotated[bool, about("Add the files that are not notes.")] = False,
) -> Graph:
    """Show the notes and the links between them, as Obsidian's graph does."""
    survey = await look(context)
    context.mark(await context.app.store.notes.label(["vault"]))
    graph = await asyncio.to_thread(whole_graph, survey, attachments)
    return with_entities(graph, survey, await entity_graph(context)) if facts else graph
