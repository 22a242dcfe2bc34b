"""Read and search the manual."""

import asyncio
from typing import Annotated

from hestia.app.actions import Context, about, action
from hestia.core.grants import READ
from hestia.lib.errors import Refused
from hestia.manual.pages import Section, contents, page, search

MAX_QUERY_CHARS = 500


def _show(sections: list[Section]) -> str:
    if not sections:
        return "The manual has nothing on those words. It is in English. `hestia manual` lists its pages."
    if not any(one.text for one in sections):
        return "\n".join(f"{one.page:22}{one.heading}" for one in sections)
    return "\n\n".join(f"## {one.heading} ({one.page})\n{one.text}" for one in sections)


@action("manual", [READ], show=_show)
async def manual(
    context: Context,
    query: Annotated[str, about("Words to look for.")] = "",
    *,
    limit: Annotated[int, about("How many sections.", ge=1, le=50)] = 4,
    whole: Annotated[bool, about("QUERY names a page: show all of it.")] = False,
) -> list[Section]:
    """Search the manual, in English words. Alone, it lists the pages."""
    if len(query) > MAX_QUERY_CHARS:
        raise Refused(f"A search holds at most {MAX_QUERY_CHARS} characters.")
    if not query.strip():
        return await asyncio.to_thread(contents)
    return await asyncio.to_thread(page, query) if whole else await asyncio.to_thread(search, query, limit)
