"""A note as the dashboard shows and saves it."""

import json
import mimetypes
import re

from msgspec import Struct

from hestia.app.actions import Context, action
from hestia.core.grants import Effect
from hestia.core.messages import Image
from hestia.lib.errors import NotFound, Refused
from hestia.lib.markdown import links_and_tags
from hestia.lib.merge import merged
from hestia.lib.properties import read_properties
from hestia.lib.text import clean, plain_ends, split_lines
from hestia.memory.pages import read_pages
from hestia.memory.vault.edit import Receipt, checked_path, create, revise, write_effects
from hestia.memory.vault.find import find, shown
from hestia.memory.vault.graph import look
from hestia.memory.vault.links import Resolver

_READS = (Effect("recall", "vault"),)
_STAND_INS = str.maketrans(':\\|"[]', "---'()", "*?<>#^")


@action("vault.new", write_effects, callers=("api",))
async def new(context: Context, note: str, text: str = "") -> Receipt:
    """Make a note from a title as people write one. If no file can have that name, it stays as an alias."""
    parts = [re.sub(r"\s*:\s+", " - ", part).translate(_STAND_INS) for part in note.split("/")]
    path = "/".join(" ".join(part.split()).rstrip(". ") for part in parts)
    if "" in path.split("/"):
        return await create(context, note, text)  # Nothing is left of a name, and that says what would do.
    if (title := note.rpartition("/")[2].strip()) != path.rpartition("/")[2] and not text.startswith("---"):
        text = f"---\naliases: [{json.dumps(title, ensure_ascii=False)}]\n---\n{text or f'# {title}'}"
    return await create(context, path, text)


@action("vault.save", write_effects, callers=("api",))
async def save(context: Context, note: str, base: str, text: str) -> Receipt:
    """Save TEXT, an edit that began from BASE. What has changed in the note since then stays."""
    text = plain_ends(clean(text))
    try:
        name = (await find(context, note))[0]
    except NotFound:
        name = f"vault/{checked_path(note)}.md"
    gone = set(split_lines(base)) - set(split_lines(text))
    # What is left of a marked line is still outside text.
    for line, label in await context.app.store.notes.lines(name):
        if line in gone:
            context.mark(label)
    return await revise(
        context=context,
        asked=note,
        name=name,
        write=lambda now: merged(base, text, now),
        why="edit",
        done="Saved",
    )


@action("vault.targets", _READS, callers=("api",))
async def targets(context: Context, note: str) -> dict[str, str]:
    """The file that each of a note's links leads to, by the link as it is written."""
    name = (await find(context, note))[0]
    shelf, _, path = name.partition("/")
    text, label = await context.app.store.notes.read(name)
    context.mark(label)
    resolver = Resolver(await look(context, shelf, parse=False))
    found = {link: resolver.resolve(link, path) for link in links_and_tags(text, read_properties(text))[0]}
    return {link: shown(f"{shelf}/{target}") for link, target in found.items() if target}


@action("vault.picture", _READS, callers=("api",))
async def picture(context: Context, path: str) -> Image:
    """Give a picture that is in the vault."""
    name = (await find(context, path))[0]
    if not (kind := mimetypes.guess_type(name)[0] or "").startswith("image/"):
        raise Refused(f"{shown(name)} is not a picture.")
    return Image(kind, await context.app.store.notes.attachment(name))


class MemoryPage(Struct, frozen=True):
    path: str
    lines: list[str]
    """What it now holds true, without the citations."""


@action("vault.pages", _READS, callers=("api",))
async def pages(context: Context) -> list[MemoryPage]:
    """List the pages that Hestia keeps on people, projects and decisions."""
    return [
        MemoryPage(shown(page.name), [line.text for line in page.lines if line.current])
        for page in await read_pages(context.app)
    ]
