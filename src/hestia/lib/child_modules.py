"""Every module that runs as a child process. They are named, not imported, so their libraries stay out of the parent.

`children.py` starts and calls them, and `child_server.py` is their side.
"""

import sys
from pathlib import Path

APPRISE = "hestia.gateway.channels.apprise_child"
BACKUP = "hestia.backup.pack"
BROWSER = "hestia.tools.browser.child"
CALENDAR_READER = "hestia.day.calendar.child"
DOCUMENTS = "hestia.tools.documents.child"
EGRESS_PROXY = "hestia.security.egress.engine"
EMAIL_CHANNEL = "hestia.gateway.channels.email_child"
ENCODER_CONVERTER = "hestia.encoder.convert"
ENCODER_FETCHER = "hestia.models.embedded.encoder"
ERASER = "hestia.store.erasing.child"
FEED_READER = "hestia.day.feed_reader"
FILE_SEARCH = "hestia.tools.scan"
KEYRING = "hestia.config.keyring_child"
MAIL = "hestia.tools.mail.child"
MATRIX = "hestia.gateway.channels.matrix_child"
MCP = "hestia.tools.mcp.child"
MEM0 = "hestia.memory.providers.mem0_child"
MODEL_CONVERTER = "hestia.models.embedded.convert"
MODEL_ENGINE = "hestia.models.embedded.engine"
PLUGIN_HOST = "hestia.tools.plugins.host"
PRICE_LIST = "hestia.models.price_list"
SEARCH_INDEX = "hestia.store.index.child"
VOICE = "hestia.voice.child"
VOICE_DEVICE = "hestia.voice.device"
VOICE_ENGINE = "hestia.voice.engine_child"
WEB = "hestia.tools.web.child"
WORKFLOW = "hestia.cluster.workflow"


def command(module: str, *arguments: str, python: str = "") -> list[str]:
    """`python` is that of another environment, with msgspec in it, for a library whose pins clash with ours."""
    if not python:
        # With -P, a file in the working folder cannot stand in for a module.
        return [sys.executable, "-P", "-m", module, *arguments]
    # Hestia's own folder comes last, so that the other environment's libraries win.
    script = (
        f"import runpy, sys; sys.path.append({str(Path(__file__).parents[2])!r}); "
        "runpy.run_module(sys.argv.pop(1), run_name='__main__')"
    )
    return [python, "-I", "-c", script, module, *arguments]
