"""A profile's token reaches only that profile."""

from hestia.app.actions import Context
from hestia.lib.errors import Forbidden


def require_whole_home(context: Context) -> None:
    """For an action that reads or changes what all profiles share."""
    if context.caller == "api" and context.app.home.profile != "default":
        raise Forbidden("This concerns every profile, so only the default profile may do it.")
