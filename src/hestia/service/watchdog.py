"""Starts the daemon again after a crash, for the Windows Task Scheduler, which may only retry a failed launch."""

import subprocess
import time
from collections import deque
from collections.abc import Callable, Sequence

PAUSE_SECONDS = 5.0
_MOST_CRASHES, _WITHIN_SECONDS = 20, 600


def watch(command: Sequence[str], stopped: Callable[[], bool]) -> int:
    """As the systemd unit does: a clean end is final, and so are too many crashes. Returns the last exit code."""
    crashes = deque[float](maxlen=_MOST_CRASHES)
    while code := subprocess.call(command):
        crashes.append(time.monotonic())
        if len(crashes) == _MOST_CRASHES and crashes[-1] - crashes[0] < _WITHIN_SECONDS:
            break
        time.sleep(PAUSE_SECONDS)
        if stopped():
            return 0
    return code
