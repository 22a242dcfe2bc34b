"""A page's accessibility tree as the model reads it, and what each of its refs stands for."""

import json
import re
from contextlib import suppress
from urllib.parse import urljoin

from playwright.async_api import Error, Frame, Page

from hestia.agent.gate import host_of
from hestia.lib.text import clean, shorten
from hestia.tools.browser.wire import Element
from hestia.tools.web.pages import unlinked

MAX_LINES = 20_000
_MOST_FIELDS = 200
# A name is quoted and may hold what looks like a ref, so it is matched whole before the real one.
_NODE = re.compile(r"""\s*- '?(\w+(?: "(?:[^"\\]|\\.)*")?)(?: \[[^\]]*\])*? \[ref=((f\d+)?e\d+)\]""")
_URL = re.compile(r"(\s*- /url: )(.*)")
_WRAPPER = re.compile(r"\s*- generic( \[active\])? \[ref=\w+\]:?")


def host_in(frame: Frame) -> str:
    """A frame with no address of its own, such as about:srcdoc, belongs to the one that holds it."""
    return host_of(frame.url) or (host_in(frame.parent_frame) if frame.parent_frame else "")


async def frame_of(page: Page, ref: str) -> Frame | None:
    handles = await page.locator(f"aria-ref={ref}").element_handles()
    return await handles[0].owner_frame() if handles else None


async def focused(page: Page) -> Frame:
    """The innermost frame that has the focus."""
    frame = page.main_frame
    while frame.child_frames:
        handle = (await frame.evaluate_handle(_ACTIVE)).as_element()
        if not (inner := handle and await handle.content_frame()):
            break
        frame = inner
    return frame


_ACTIVE = """() => {
    let at = document.activeElement;
    while (at?.shadowRoot?.activeElement) at = at.shadowRoot.activeElement;
    return at;
}"""


_NAME_EDITORS = """() => document.querySelectorAll('[contenteditable]:not([role], body)')
    .forEach(one => one.isContentEditable && one.setAttribute('role', 'textbox'))"""
"""An empty editor with no role would be left out of the tree."""


async def snapshot(page: Page, typed: set[str]) -> tuple[str, dict[str, Element]]:
    with suppress(Error):
        await page.evaluate(_NAME_EDITORS)
    tree = clean(await _tree(page)).split("\n")
    frames: dict[str | None, tuple[str, str]] = {}
    elements: dict[str, Element] = {}
    lines, ref, base = [], "", page.url
    for line in await _with_rich_text(page, await _without_passwords(page, tree[:MAX_LINES])):
        if node := _NODE.match(line):
            words, ref, frame = node.groups()
            if frame not in frames:
                frames[frame] = await _place(page, ref)
            host, base = frames[frame]
            elements[ref] = Element(shorten(words, 100), host)
        elif re.match(r"\s*- '?link\b", line):
            ref = ""
        if url := _URL.fullmatch(line):
            link = _link(base, url[2])
            if link and ref and elements[ref].words.startswith("link"):
                elements[ref] = Element(elements[ref].words, elements[ref].host, link)
            # A page may make a link of what the model typed.
            shown = unlinked(link) if any(link.rstrip("/") in text for text in typed) else link
            if link:
                lines.append(url[1] + shown)
        elif not _WRAPPER.fullmatch(line):
            lines.append(unlinked(line.replace(" [cursor=pointer]", "")))
    text = "\n".join(" " * ((len(line) - len(bare := line.lstrip())) // 2) + bare for line in lines)
    return text + ("\n[The page is longer than a snapshot holds.]" if len(tree) > MAX_LINES else ""), elements


async def _with_rich_text(page: Page, tree: list[str]) -> list[str]:
    """The tree gives the value of an input, and none for an editor."""
    empty = [(at, node) for at, line in enumerate(tree) if "textbox" in line and (node := _NODE.match(line))]
    for at, node in [(at, node) for at, node in empty if ":" not in tree[at][node.end() :]][:_MOST_FIELDS]:
        with suppress(Error):
            box = page.locator(f"aria-ref={node[2]}")
            if text := await box.evaluate(
                "box => box.isContentEditable ? box.innerText.trim() : ''", timeout=500
            ):
                tree[at] += f": {json.dumps(clean(str(text))[:5000], ensure_ascii=False)}"
    return tree


async def _without_passwords(page: Page, tree: list[str]) -> list[str]:
    """The tree spells out what the page shows as dots. The value follows the field, or its placeholder."""
    filled = [
        (at, node)
        for at, line in enumerate(tree)
        if "textbox" in line and (node := _NODE.match(line)) and ":" in line[node.end() :]
    ]
    for at, node in filled[:_MOST_FIELDS]:
        with suppress(Error):
            kind = await page.locator(f"aria-ref={node[2]}").get_attribute("type", timeout=500)
            if (kind or "").lower() == "password":
                tree[at] = node[0] + re.sub(r": .+", ": (hidden)", tree[at][node.end() :])
                if tree[at].endswith(":") and at + 2 < len(tree):
                    inner = tree[at].partition("-")[0]
                    tree[at + 2] = re.sub(rf"^({inner} +- text: ).+", r"\1(hidden)", tree[at + 2])
    return tree


async def _tree(page: Page) -> str:
    if not all(frame.url for frame in page.frames):
        # Playwright waits out all of its time for a frame that never loads, such as a lazy one far down.
        with suppress(Error):
            return await page.aria_snapshot(mode="ai", timeout=1200)
    return await page.aria_snapshot(mode="ai", timeout=10_000)


async def _place(page: Page, ref: str) -> tuple[str, str]:
    with suppress(Error):
        if frame := await frame_of(page, ref):
            return host_in(frame), str(await frame.evaluate("document.baseURI"))
    return "", ""


def _link(base: str, href: str) -> str:
    with suppress(ValueError):
        href = json.loads(href) if href.startswith('"') else href
        # One that stays in the page is often a tab, which only a real click opens.
        if (
            href.strip("! ")
            and not href.lstrip().startswith("#")
            and re.match(r"https?://", url := urljoin(base, href))
        ):
            return url.replace(" ", "%20")
    return ""
