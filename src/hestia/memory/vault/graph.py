"""The vault as a graph of notes and links, and what is amiss in it."""

import asyncio
from hashlib import blake2b
from typing import Literal

from msgspec import Struct, msgpack
from msgspec.structs import replace

from hestia.app.actions import Context
from hestia.core.citations import may_read_pages, whose_page
from hestia.core.labels import PRIVATE
from hestia.core.ports.notes import Survey
from hestia.lib.errors import Refused
from hestia.lib.markdown import fold
from hestia.memory.vault.links import Resolver, names_of


class Node(Struct, frozen=True, gc=False):
    path: str
    kind: Literal["note", "attachment", "entity"]
    aliases: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()


class Edge(Struct, frozen=True, order=True, gc=False):
    source: str
    target: str


class Unresolved(Struct, frozen=True):
    source: str
    target: str
    alias_of: str | None = None


class Skip(Struct, frozen=True):
    path: str
    reason: str


class Graph(Struct, frozen=True):
    nodes: list[Node]
    edges: list[Edge]
    unresolved: list[Unresolved]
    skipped: list[Skip]


class Health(Struct, frozen=True):
    notes: int
    bytes: int
    unresolved: list[Unresolved]
    skipped: list[Skip]


async def look(context: Context, shelf: str = "vault", parse: bool = True) -> Survey:
    """What the vault or a read-only folder holds. One that cannot be read is an error, never empty."""
    context.mark(PRIVATE)
    config = context.app.config
    survey = await context.app.store.notes.survey(shelf, parse)
    own = shelf == "vault" and not config.settings.vault.path
    if reason := survey.skipped.get(".") or ("It does not exist." if survey.missing and not own else ""):
        setting = "vault.path" if shelf == "vault" else "vault.folders"
        raise Refused(f"{config.shelves[shelf]}: {reason} Check {setting}.")
    if shelf == "vault" and not may_read_pages(context.grant.reads):
        return replace(survey, files=[file for file in survey.files if not whose_page(file.path)])
    return survey


def graph_of(survey: Survey, attachments: bool = False) -> Graph:
    resolver = Resolver(survey)
    nodes = [
        Node(file.path, "note" if file.is_note else "attachment", file.aliases, file.tags)
        for file in survey.files
        if file.is_note or attachments
    ]
    shown, edges, unresolved = {node.path for node in nodes}, [], []
    for file in survey.files:
        targets = set()
        for link in file.links:
            if (target := resolver.resolve(link, file.path)) is None:
                unresolved.append(Unresolved(file.path, link, resolver.alias_of(link)))
            elif target in shown and target != file.path:
                targets.add(target)
        edges += [Edge(file.path, target) for target in sorted(targets)]
    return Graph(nodes, edges, unresolved, [Skip(*skip) for skip in sorted(survey.skipped.items())])


_latest: dict[bytes, Graph] = {}


def whole_graph(survey: Survey, attachments: bool = False) -> Graph:
    """An open galaxy asks again after any change to the home, and few of those touch a link."""
    key = blake2b(msgpack.encode((survey, attachments))).digest()
    if (graph := _latest.get(key)) is None:
        graph = graph_of(survey, attachments)
        _latest.clear()
        _latest[key] = graph
    return graph


def around(survey: Survey, path: str) -> Survey:
    """Only the files and the links that bear on one note's links. Any link ends in its target's name."""

    def name(link: str) -> str:
        return fold(link.rpartition("/")[2]).removesuffix(".md")

    own = name(path)
    near = {own, *(name(link) for file in survey.files if file.path == path for link in file.links)}
    files = []
    for file in survey.files:
        links = file.links if file.path == path else tuple(link for link in file.links if name(link) == own)
        if links or name(file.path) in near:
            files.append(replace(file, links=links))
    return replace(survey, files=files)


def with_entities(
    graph: Graph, survey: Survey, entities: list[tuple[str, tuple[str, ...], tuple[str, ...]]]
) -> Graph:
    """Adds a node for each entity, joined to those related to it and to the notes that share a name with it."""
    notes: dict[str, list[str]] = {}
    for file in survey.files if entities else ():
        for name in names_of(file) if file.is_note else ():
            notes.setdefault(name, []).append(file.path)
    nodes = {name: Node(f"entity:{name}", "entity", aliases) for name, aliases, _ in entities}
    edges = set()
    for name, aliases, related in entities:
        here = nodes[name].path
        edges |= {
            Edge(*sorted((here, nodes[other].path))) for other in related if other in nodes and other != name
        }
        edges |= {Edge(here, path) for known in (name, *aliases) for path in notes.get(fold(known), ())}
    return Graph(
        [*graph.nodes, *nodes.values()], graph.edges + sorted(edges), graph.unresolved, graph.skipped
    )


async def vault_health(context: Context) -> Health:
    """Of the vault and the read-only folders together. Paths in the latter begin with `@` and their name."""
    sizes: list[int] = []
    unresolved, skipped = [], []
    for shelf in context.app.config.shelves:
        prefix = "" if shelf == "vault" else f"{shelf}/"
        try:
            survey = await look(context, shelf)
        except Refused as error:
            skipped.append(Skip(prefix or ".", str(error)))
            continue
        context.mark(await context.app.store.notes.label([shelf]))
        graph = await asyncio.to_thread(whole_graph, survey)
        sizes += [file.size for file in survey.files if file.is_note]
        unresolved += [Unresolved(prefix + u.source, u.target, u.alias_of) for u in graph.unresolved]
        skipped += [Skip(prefix + skip.path, skip.reason) for skip in graph.skipped]
    return Health(len(sizes), sum(sizes), unresolved, skipped)
