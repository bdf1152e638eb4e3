"""Facts about the machine that the process runs on."""

import os


def usable_cores() -> int:
    """The cores that this process may use, which a scheduler can set below the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
