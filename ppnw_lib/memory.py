"""How much more memory this process can take, so that a dense method refuses instead of being killed."""

from contextlib import suppress
from pathlib import Path

import psutil

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def available_bytes() -> int:
    """The least of the machine's free memory and what is left under ``ulimit -v`` and any container's limit."""
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available, *(limit - used.rss for limit in _cgroup_limits())]
    if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        room.append(limit - used.vms)
    return max(0, int(min(room)))


def _cgroup_limits() -> list[int]:
    """The memory limits of this process's control groups and their ancestors, in version 1 or 2."""
    limits = []
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            # Most of these files do not exist, and an unlimited group's says "max".
            with suppress(OSError, ValueError):
                name = "memory.limit_in_bytes" if controllers else "memory.max"
                limits.append(int((_CGROUPS / controllers / folder / name).read_text()))
    return limits
