"""The desktop window itself, by pywebview. Its browser is a private one, so the token never reaches the disk."""

import json
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from hestia.lib.errors import HestiaError
from hestia.lib.text import replace_file

_KEEP_SECONDS = 2
# Runs in each page that the window loads. Only the daemon's own gets the token.
_ON_LOAD = """((home, token, kept) => {
  const origin = new URL(home).origin;
  if (location.origin !== origin) return location.replace(home);
  if (localStorage.getItem("hestia.token") !== token) {
    if (!localStorage.getItem("hestia.window"))
      for (const [key, value] of Object.entries(kept)) localStorage.setItem(key, value);
    localStorage.setItem("hestia.window", "true");
    localStorage.setItem("hestia.token", token);
    return location.reload();
  }
  addEventListener("click", (event) => {
    const link = event.target.closest?.("a[href]");
    if (!link || link.origin === origin) return;
    if (/^(https?|mailto):$/.test(link.protocol)) link.target = "_blank";
    else event.preventDefault();
  }, true);
})"""
_STORED = """((home) => location.origin === new URL(home).origin && localStorage.getItem("hestia.window")
  ? JSON.stringify(Object.entries(localStorage).filter(([key]) => key !== "hestia.token").sort())
  : "")"""


class _Storage:
    """Keeps what the page stores, such as drafts and the theme, from one window to the next."""

    def __init__(self, window: Any, home: str, file: Path) -> None:
        self._window, self._home, self._file = window, home, file
        self._written, self._closing, self._saved = "", threading.Event(), threading.Event()

    def read(self) -> dict[str, str]:
        try:
            return dict(json.loads(self._file.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def follow(self) -> None:
        self._window.events.loaded.wait()
        while not self._closing.wait(_KEEP_SECONDS):
            self._save()
        self._save()
        self._saved.set()

    def may_close(self) -> bool:
        """The page cannot be asked from the window's own thread, so the window closes once that is done."""
        if self._closing.is_set():
            return True
        self._closing.set()
        threading.Thread(target=self._close, daemon=True).start()
        return False

    def _close(self) -> None:
        self._saved.wait(_KEEP_SECONDS)
        self._window.destroy()

    def _save(self) -> None:
        stored = self._window.run_js(f"{_STORED}({json.dumps(self._home)})")
        if stored and stored != self._written:
            with suppress(OSError):
                replace_file(self._file, stored.encode(), 0o600)
                self._written = stored


def _save_as(download: Any) -> None:
    """In place of pywebview's handler, which calls what Qt 6 no longer has."""
    from qtpy.QtWidgets import QFileDialog

    offered = Path(download.downloadDirectory(), download.downloadFileName())
    if chosen := QFileDialog.getSaveFileName(None, "Save the file", str(offered))[0]:
        download.setDownloadDirectory(str(Path(chosen).parent))
        download.setDownloadFileName(Path(chosen).name)
        download.accept()


def open_window(url: str, token: str, storage_file: Path) -> None:
    """Returns when it is closed."""
    import webview

    def loaded(platform: str, window: Any) -> None:
        window.events.before_load.set()
        window.events.loaded.set()
        given = ", ".join(map(json.dumps, (home, json.dumps(token), storage.read())))
        threading.Thread(target=window.run_js, args=(f"{_ON_LOAD}({given})",), daemon=True).start()

    def take_downloads() -> None:
        window.native.profile.downloadRequested.connect(_save_as)

    # Even with no API given, pywebview answers a page's calls by looking up Python attributes. Its
    # backends import these two when it starts, so the page gets neither its script nor an answer.
    webview.util.inject_pywebview, webview.util.js_bridge_call = loaded, lambda *call: None
    home, linux = f"{url}/", sys.platform == "linux"
    webview.settings.update(
        ALLOW_FILE_URLS=False, OPEN_EXTERNAL_LINKS_IN_BROWSER=True, ALLOW_DOWNLOADS=not linux
    )
    window = webview.create_window("Hestia", home, width=1280, height=820, min_size=(380, 480))
    storage = _Storage(window, home, storage_file)
    window.events.closing += storage.may_close
    if linux:
        window.events.before_show += take_downloads
    threading.Thread(target=storage.follow, daemon=True).start()
    try:
        webview.start(gui="qt" if linux else None, private_mode=True)
    except webview.WebViewException as error:
        raise HestiaError(f"The window cannot open: {error} `hestia dashboard` uses your browser.") from None
