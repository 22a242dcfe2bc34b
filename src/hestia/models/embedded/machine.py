"""How much this machine offers a model, within a container's limits."""

import math
import os
import sys
from pathlib import Path


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    match _limit("cpu.max") or _limit("cpu/cpu.cfs_quota_us") + _limit("cpu/cpu.cfs_period_us"):
        case [quota, period]:
            return min(count, math.ceil(quota / period))
    return count


def threads() -> int:
    """Beyond a few, half of the cores are second threads or slow ones, and they hold the others back."""
    return max(min(cores(), 4), min(cores() // 2, 16))


def has_metal() -> bool:
    """The engine's wheel uses the GPU of Apple silicon, and no other."""
    return sys.platform == "darwin" and os.uname().machine == "arm64"


def memory_gb() -> float:
    if sys.platform == "win32":
        import ctypes

        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX: its own size first, then the total.
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        total = int(status[1])
    else:
        total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([total, *_limit("memory.max"), *_limit("memory/memory.limit_in_bytes")]) / 2**30


def _limit(name: str) -> list[int]:
    try:
        numbers = [int(word) for word in (Path("/sys/fs/cgroup") / name).read_text().split()]
    except (OSError, ValueError):
        return []
    return [number for number in numbers if number > 0]
