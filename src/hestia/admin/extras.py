"""List and install the optional parts, such as the browser or a messaging platform."""

from msgspec import Struct

from hestia.app.actions import Context, action
from hestia.app.packages import install_packages
from hestia.app.reach import require_whole_home
from hestia.core.grants import CONTROL, READ
from hestia.core.stream import Notice
from hestia.lib.errors import NotFound
from hestia.lib.extras import extras, is_installed, packages_of
from hestia.lib.text import shorten


class Extra(Struct, frozen=True):
    name: str
    installed: bool
    packages: list[str]


def _view(name: str) -> Extra:
    return Extra(name, is_installed(name), packages_of(name))


def _show(found: list[Extra]) -> str:
    width = max(len(extra.name) for extra in found) + 2
    return "\n".join(
        f"{e.name:{width}}{'installed' if e.installed else '':11}{shorten(', '.join(e.packages), 80)}"
        for e in found
    )


@action("extras.list", [READ], show=_show)
async def list_extras(context: Context) -> list[Extra]:
    """List the extras, and which are installed."""
    return list(map(_view, sorted(extras())))


@action("extras.install", [CONTROL], callers=("cli", "chat", "api"), show=_show)
async def install(context: Context, names: str) -> list[Extra]:
    """Install extras into the Python environment that Hestia runs in."""
    require_whole_home(context)
    wanted = names.replace(",", " ").lower().split()
    if not wanted or not set(wanted) <= extras().keys():
        raise NotFound(f"Name one of the extras: {', '.join(sorted(extras()))}.")
    context.emit(Notice(f"Installing {', '.join(wanted)}."))
    requirements = [requirement for name in wanted for requirement in extras()[name]]
    await install_packages(context, requirements, f"hestia-os[{','.join(wanted)}]")
    return list(map(_view, wanted))
