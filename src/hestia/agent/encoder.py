"""Whether a run can match by meaning, and the start of the encoder's download when it first could."""

from hestia.app.actions import Context
from hestia.encoder.files import place


def want_encoder(context: Context) -> bool:
    """Whether it is there. If not, and the owner is there to be told, it is fetched in the background."""
    folder = place() if context.app.config.settings.memory.encoder else None
    if folder is None or folder.is_dir():
        return folder is not None
    if context.grant.reads_core and not context.grant.job:
        from hestia.models.embedded.encoder import fetch_in_background

        fetch_in_background(context.emit)
    return False
