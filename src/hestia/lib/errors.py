"""Failures that are explained to the owner. Each message says what happened and what to do next."""

import errno
from typing import Literal


class HestiaError(Exception):
    """An expected failure, shown without a traceback."""

    exit_code = 1


class Refused(HestiaError):
    """The input was not accepted, and nothing changed."""

    exit_code = 2


class NotFound(Refused):
    """The input names something that does not exist."""


class Forbidden(Refused):
    """The caller may not do this, and no approval changes that."""


class FolderMissing(Refused):
    """The vault, the workspace or the backup folder is not where it was."""


class DidYouMean(Refused):
    """A refusal that comes with other arguments, which an interface may offer the owner to confirm."""

    def __init__(
        self, message: str, arguments: dict[str, object], question: str = "Use that?", flags: str = ""
    ) -> None:
        """`flags` says how to go ahead where nobody can be asked, and `plan` is the message without it."""
        super().__init__(message + flags)
        self.plan = message
        self.question = question
        self.arguments = arguments


class Denied(HestiaError):
    """A server will not let us in, and trying again with the same password or token changes nothing."""


class Conflict(HestiaError):
    """Someone else changed or holds the thing first."""


class EditConflict(Conflict):
    """An edit changed lines that have changed elsewhere since it began."""

    def __init__(self, *, theirs: str, mine: str, both: str) -> None:
        super().__init__("The same lines were changed elsewhere meanwhile, so nothing was saved.")
        self.theirs = theirs
        """The text as it now stands."""
        self.mine = mine
        """The two joined, with the edit's lines where they clash."""
        self.both = both
        """The two joined, with the lines of both where they clash."""


class LeaseLost(Conflict):
    """Another worker has taken over this session, or its task was stopped."""


class LogRewritten(LeaseLost):
    """Something was forgotten that the run had read. It may go on, from the log as it now stands."""


class StorageError(HestiaError):
    """The disk or the database refused a read or a write."""


class DiskFull(StorageError):
    """The disk that holds the home has no room for a write."""


class DataMissing(StorageError):
    """The database was deleted or emptied, or its disk is away. Only the owner can put that right."""


class WrongFormat(StorageError):
    """The data is a newer Hestia's, or could not be upgraded. Starting again will not help."""


ModelFault = Literal[
    "unreachable",
    "auth",
    "no_credit",
    "rate_limit",
    "unknown_model",
    "too_long",
    "bad_request",
    "server",
    "incomplete",
    "setup",
]


class ModelError(HestiaError):
    """The model gave no complete reply."""

    def __init__(
        self, fault: ModelFault, message: str, retry_after: float | None = None, window: int | None = None
    ) -> None:
        super().__init__(message)
        self.fault = fault
        self.retry_after = retry_after
        self.window = window
        """With `too_long`, the real window in tokens, if the server named it."""
        self.tokens: tuple[int, int] | None = None
        """The input and output that it is known to have used. Both are 0 if the server turned it away."""
        self.status: int | None = None
        """The HTTP status of a refusal, or 0 for one inside a reply. None if the server refused nothing."""
        self.detail = ""
        """The refusal in the server's own words, fit to show."""

    @property
    def transient(self) -> bool:
        """Whether the same request may succeed later with nothing changed."""
        return self.fault in ("unreachable", "rate_limit", "server", "incomplete")


def explain(error: OSError) -> str:
    """The cause of an operating-system error, with its remedy where one is known."""
    remedy = {
        errno.ENOSPC: " Free some disk space and try again; what was saved before is intact.",
        errno.EROFS: " Move HESTIA_HOME to a disk that can be written.",
        errno.EACCES: " Check its permissions.",
    }.get(error.errno or 0, "")
    where = f"{error.filename}: " if error.filename else ""
    return f"{where}{error.strerror or error}.{remedy}"
