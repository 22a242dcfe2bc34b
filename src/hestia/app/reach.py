"""What a token of the API reaches."""

from hestia.app.actions import Context
from hestia.lib.errors import Forbidden


def require_whole_home(context: Context) -> None:
    """For an action that reads or changes what all profiles share."""
    if context.caller == "api" and context.app.home.profile != "default":
        raise Forbidden("This concerns every profile, so only the default profile may do it.")


def require_owners_browser(context: Context) -> None:
    """For what otherwise takes a terminal on this machine. A script's token and another profile's may not."""
    if context.caller == "api" and not context.owners_browser:
        raise Forbidden("Only a browser that was signed in by the default profile's own link may do this.")
