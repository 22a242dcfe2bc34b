"""One session's page, and the steps that can be taken on it."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from mimetypes import guess_type
from pathlib import Path
from typing import Any, cast

from playwright.async_api import (
    Browser,
    BrowserContext,
    Dialog,
    Download,
    ElementHandle,
    Error,
    Page,
    Request,
    Route,
)

from hestia.lib.errors import Forbidden, HestiaError, Refused
from hestia.lib.text import shorten
from hestia.tools.browser import logins
from hestia.tools.browser.downloads import receive
from hestia.tools.browser.guard import Guard, endpoint
from hestia.tools.browser.launch import first_line
from hestia.tools.browser.snapshot import focused, frame_of, host_in, snapshot
from hestia.tools.browser.wire import Setup, Step, View
from hestia.tools.web.pages import unlinked
from hestia.tools.web.route import route_to

LOAD_SECONDS = 25
ACT_SECONDS = 6
SETTLE_SECONDS = 3
_QUIET_SECONDS = 0.2
_MOST_PAGES = 5
_FORMATS = {
    "date": "2027-03-15",
    "time": "14:30",
    "datetime-local": "2027-03-15T14:30",
    "month": "2027-03",
    "week": "2027-W11",
}


class Tab:
    def __init__(self, setup: Setup, downloads: str) -> None:
        self.guard = Guard(setup.ban)
        self.used = time.monotonic()
        self._downloads = downloads
        self._logins = Path(setup.logins) if setup.logins else None
        self._epoch = logins.epoch(self._logins) if self._logins else ""
        self._saved = logins.load(self._logins) if self._logins else {"cookies": [], "origins": []}
        self._notes: deque[str] = deque(maxlen=10)
        self._console: deque[str] = deque(maxlen=60)
        self._typed: set[str] = set()
        self._loading: set[Request] = set()
        self._stirred = 0.0
        self._failed = ""
        self._dialog: Dialog | None = None
        self._asked = asyncio.Event()
        self._file: tuple[str, asyncio.Task[bytes | HestiaError]] | None = None

    async def open(self, browser: Browser, local: bool) -> None:
        """A browser that is not `local` cannot reach the guard, so its requests are judged one by one."""
        self._local = local
        proxy = {"server": await self.guard.open(), "bypass": "<-loopback>"}
        self.context: BrowserContext = await browser.new_context(
            proxy=cast(Any, proxy) if local else None,
            storage_state=cast(Any, self._saved),
            service_workers="allow" if local else "block",
        )
        if not local:
            await self.context.route("**/*", self._judge)
        self.context.set_default_timeout(ACT_SECONDS * 1000)
        self.context.set_default_navigation_timeout(LOAD_SECONDS * 1000)
        self.context.on("page", self._adopt)
        self.context.on("dialog", self._on_dialog)
        self.context.on(
            "console", lambda line: self._console.append(shorten(f"{line.type}: {line.text}", 300))
        )
        self.context.on("weberror", lambda fault: self._console.append(shorten(f"error: {fault.error}", 300)))
        self.context.on("request", lambda request: self._stir(request, True))
        self.context.on("requestfinished", lambda request: self._stir(request, False))
        self.context.on("requestfailed", self._on_failure)
        await self.context.new_page()

    async def close(self) -> None:
        self.guard.close()
        with suppress(Error, TimeoutError, AttributeError):  # It may never have opened.
            await asyncio.wait_for(self.context.close(), 3)

    @property
    def current(self) -> bool:
        """Whether it is still open, with the logins as the owner last left them."""
        return bool(self.context.pages) and not (self._logins and logins.epoch(self._logins) != self._epoch)

    @property
    def page(self) -> Page:
        """The newest, so that a link which opens a window is followed there."""
        if not self.context.pages:
            raise HestiaError("The page closed itself. Navigate again.")
        return self.context.pages[-1]

    async def take(self, step: Step) -> View:
        self.used, self._failed = time.monotonic(), ""
        self._loading.clear()
        await self._answer(step)
        # A dialog holds up whatever touches the page, until a later step answers it.
        work, asked = asyncio.create_task(self._work(step)), asyncio.create_task(self._asked.wait())
        try:
            await asyncio.wait([work, asked], return_when=asyncio.FIRST_COMPLETED)
            if work.done():
                return work.result()
        except Error as error:
            if "Timeout" in error.message or "crashed" in error.message:
                await self._check_alive()
            raise self.guard.failure_of(self._failed) or HestiaError(_explained(error)) from None
        finally:
            work.cancel()
            asked.cancel()
        assert self._dialog
        said, host = shorten(self._dialog.message, 500), host_in(self.page.main_frame)
        text = f"The page asks ({self._dialog.type}): {unlinked(said)}\nAnswer with accept or dismiss."
        return View(host, text, focus=host, dialog=said or self._dialog.type)

    async def _check_alive(self) -> None:
        """Raises TimeoutError for a page that crashed or is stuck in a script. It could not even be left."""
        try:
            await asyncio.wait_for(self.page.evaluate("0"), 2)
        except Error:
            raise TimeoutError from None

    async def _answer(self, step: Step) -> None:
        dialog, self._dialog = self._dialog, None
        self._asked.clear()
        if dialog:
            with suppress(Error):
                if step.action == "accept" and host_in(self.page.main_frame) == step.host:
                    return await dialog.accept(step.text or dialog.default_value)
                await dialog.dismiss()
        if step.action == "accept":
            raise Refused("That dialog is no longer open.")
        return None

    async def _work(self, step: Step) -> View:
        data, page = b"", self.page
        match step.action:
            case "navigate" | "download" if step.url:
                await self._go(step)
            case "back":
                if not await page.go_back(wait_until="domcontentloaded") and await page.opener():
                    await page.close()
            case "scroll" if step.ref:
                await page.locator(f"aria-ref={step.ref}").scroll_into_view_if_needed()
            case "scroll":
                await page.mouse.move(640, 360)
                await page.mouse.wheel(0, -640 if step.text == "up" else 640)
            case "screenshot":
                data = await page.screenshot(timeout=15_000)
            case "click" | "type" | "select" | "press" | "upload":
                await self._act(step)
        if step.action not in ("snapshot", "console", "screenshot"):
            await self._settle()
        if step.action == "download":
            data = await self._collect()
        await self._keep_logins(bool(step.host))
        return await self._view(step, data)

    async def _go(self, step: Step) -> None:
        if self._file:
            self._file[1].cancel()
        self._file = None
        try:
            response = await self.page.goto(step.url, wait_until="commit")
        except Error as error:
            if "Download is starting" in error.message:
                if not self._file:  # The error can come well before the download's own event.
                    await self.page.wait_for_event("download", timeout=LOAD_SECONDS * 1000)
                return
            with suppress(Error):  # Chromium's error page comes late, and would cut the next step short.
                await self.page.wait_for_event("domcontentloaded", timeout=1000)
            raise
        if response and response.status >= 400:
            self._notes.append(f"It answered with HTTP {response.status}.")
        with suppress(Error):
            await self.page.wait_for_load_state("domcontentloaded", timeout=LOAD_SECONDS * 400)
        if step.action == "download" and response and response.ok:
            # The browser shows an image or a PDF in place of downloading it.
            async with self.page.expect_download():
                await self.page.evaluate(_SAVE)

    async def _act(self, step: Step) -> None:
        page = self.page
        if not step.ref:
            _still_on(host_in(await focused(page)), step)
            return await page.keyboard.press(step.text)
        # A handle dies with its document, so the step cannot land on a page that came after the check.
        handles = await page.locator(f"aria-ref={step.ref}").element_handles()
        if not handles or not (frame := await frame_of(page, step.ref)):
            raise Refused("That element has gone, so nothing was done. Take a new snapshot.")
        _still_on(host_in(frame), step)
        if step.action == "click":
            return await handles[0].click()
        if step.action == "press":
            return await handles[0].press(step.text)
        if step.action == "upload":
            async with page.expect_file_chooser() as asked:
                await handles[0].click()
            chooser, kind = await asked.value, guess_type(step.text)[0] or "application/octet-stream"
            _still_on(host_in(await chooser.element.owner_frame() or frame), step)
            self._notes.clear()
            return await chooser.set_files({"name": step.text, "mimeType": kind, "buffer": step.data})
        if step.action == "select":
            await handles[0].select_option(step.text)
            return None
        self._typed.add(step.text)
        return await _fill(handles[0], step.text)

    async def _settle(self) -> None:
        """Waits until no request has begun or ended for a moment. Some pages never get there."""
        self._stirred = began = time.monotonic()
        while (now := time.monotonic()) - began < SETTLE_SECONDS:
            if not self._loading and now - self._stirred > _QUIET_SECONDS:
                break
            await asyncio.sleep(0.03)

    async def _collect(self) -> bytes:
        if not self._file:
            raise Refused("No download is waiting. Click what starts one, or give its url.")
        result, self._file = await asyncio.shield(self._file[1]), None
        if isinstance(result, HestiaError):
            raise result
        return result

    async def _view(self, step: Step, data: bytes) -> View:
        page = self.page
        if page.url.startswith("chrome-error:") and (failure := self.guard.failure_of(self._failed)):
            raise failure
        if not self._local and page.url.startswith("http"):  # Its redirects were not seen.
            await route_to(self.guard.ban, "https", *endpoint(page.url))
        text, elements = await snapshot(page, self._typed)
        if step.action == "console":
            text = unlinked("\n".join(self._console)) or "The console is empty."
        notes = [*dict.fromkeys(self._notes)]
        self._notes.clear()
        if self._file:
            notes.append(f"A file waits: {shorten(self._file[0], 100)}. Save it with download.")
        head = "\n".join(
            (f"{shorten(await page.title(), 200)} | {shorten(page.url.split('://', 1)[-1], 300)}", *notes)
        )
        host, focus = host_in(page.main_frame), host_in(await focused(page))
        name = self._file[0] if self._file else ""
        return View(host, f"{unlinked(head)}\n{text}", elements, focus, download=name, data=data)

    async def _keep_logins(self, acted: bool) -> None:
        if not (self._logins and self.current):
            return
        state = self._saved | {"cookies": [dict(cookie) for cookie in await self.context.cookies()]}
        origins = {entry["origin"]: entry for entry in state["origins"]}
        origin = "/".join(self.page.url.split("/")[:3])
        # Storage is kept for sites that were acted on or logged in to, not for each that was only read.
        if origin.startswith("http") and (acted or origin in origins):
            with suppress(Error, TypeError, ValueError):
                pairs = await self.page.evaluate("Object.entries(localStorage)")
                stored = [{"name": str(name), "value": str(value)} for name, value in sorted(pairs)]
                origins[origin] = origins.get(origin, {}) | {"origin": origin, "localStorage": stored}
        state["origins"] = list(origins.values())
        await logins.merge(self._logins, self._saved, state)
        self._saved = state

    async def _adopt(self, page: Page) -> None:
        page.on("download", self._on_download)
        page.on(
            "filechooser",
            lambda _: self._notes.append("The page asks for a file. Use upload, with that ref."),
        )
        if len(self.context.pages) > _MOST_PAGES:
            with suppress(Error):
                await self.context.pages[0].close()

    def _on_download(self, download: Download) -> None:
        if self._file:
            self._file[1].cancel()
        self._file = download.suggested_filename, asyncio.create_task(receive(download, self._downloads))

    async def _on_dialog(self, dialog: Dialog) -> None:
        if dialog.type in ("confirm", "prompt"):
            self._dialog = dialog
            return self._asked.set()
        if dialog.type == "alert":
            self._notes.append(f"The page said: {shorten(dialog.message, 300)}")
        with suppress(Error):
            await dialog.accept()
        return None

    def _stir(self, request: Request, began: bool) -> None:
        self._stirred = time.monotonic()
        (self._loading.add if began else self._loading.discard)(request)

    def _on_failure(self, request: Request) -> None:
        self._stir(request, False)
        if request.is_navigation_request():
            self._failed = request.url
        if self.guard.banned(request.url):
            self._notes.append(f"Not loaded: {self.guard.failure_of(request.url)}")

    async def _judge(self, route: Route) -> None:
        host, port = endpoint(route.request.url)
        try:
            await route_to(self.guard.ban, "https", host, port)
        except HestiaError as error:
            self.guard.failures[host, port] = error
            return await route.abort()
        return await route.continue_()


_SAVE = "Object.assign(document.createElement('a'), {href: location.href, download: ''}).click()"


async def _fill(field: ElementHandle, text: str) -> None:
    """A field for a date or a time drops any other text without a word."""
    example = _FORMATS.get((await field.get_attribute("type") or "").lower())
    await field.fill(text)
    if example and text and not await field.input_value():
        raise Refused(f"The field did not take that, and is empty. Write it as {example}.")


def _still_on(host: str, step: Step) -> None:
    if host != step.host:
        raise Forbidden(f"The page has left {step.host}, so nothing was done. Take a new snapshot.")


def _explained(error: Error) -> str:
    line = first_line(error)
    if "Timeout" in line:
        return "The page did not respond in time, or the element is hidden, covered or lacks that option."
    if "Invalid frame" in line or "not attached" in line:
        return "That element has gone. Take a new snapshot."
    return f"The browser failed: {line.partition(' at http')[0]}"
