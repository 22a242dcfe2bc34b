"""What passes between Hestia and the browser's process."""

from msgspec import Struct

from hestia.security.addresses import Ban

CLOSED = "The page has been closed, so nothing was done. Navigate to it again."
UNREACHABLE = "The browser at browser.cdp_url cannot be reached. Check it, or unset it."


class Setup(Struct, frozen=True):
    ban: Ban
    executable: str | None
    cdp_url: str | None
    sandbox: bool
    logins: str | None
    """The file, for a run that may use it."""


class Step(Struct, frozen=True):
    action: str
    url: str = ""
    ref: str = ""
    text: str = ""
    host: str = ""
    """Where the gate was told that the step sends to. It is taken nowhere else."""
    data: bytes = b""
    """Of a file to upload, which `text` names."""


class Element(Struct, frozen=True):
    words: str
    host: str
    """That of the frame which holds it."""
    link: str = ""
    """Where it leads, if it is a plain link."""


class View(Struct, frozen=True):
    """A page after a step."""

    host: str
    text: str
    elements: dict[str, Element] = {}
    focus: str = ""
    """The host of the frame that a key would go to, or that has a dialog open."""
    dialog: str = ""
    download: str = ""
    """The name of a file that waits to be saved."""
    data: bytes = b""
