"""Aim the mpyprof profiler from Python. Without its library, the annotations do nothing."""

from ._annotations import (
    Region,
    lines,
    mark,
    pause,
    pop,
    push,
    region,
    resume,
    trace,
)
from ._counting import Count, count
from ._library import active
from ._monitors import (
    CommMonitor,
    CommRecord,
    KernelMonitor,
    KernelRecord,
    MarkerMonitor,
    MarkerRecord,
)

__all__ = [
    "CommMonitor",
    "CommRecord",
    "Count",
    "KernelMonitor",
    "KernelRecord",
    "MarkerMonitor",
    "MarkerRecord",
    "Region",
    "active",
    "count",
    "lines",
    "mark",
    "pause",
    "pop",
    "push",
    "region",
    "resume",
    "trace",
]
