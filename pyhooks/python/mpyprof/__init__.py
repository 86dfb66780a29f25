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
from ._library import active
from ._monitors import CommMonitor, CommRecord, MarkerMonitor, MarkerRecord

__all__ = [
    "CommMonitor",
    "CommRecord",
    "MarkerMonitor",
    "MarkerRecord",
    "Region",
    "active",
    "lines",
    "mark",
    "pause",
    "pop",
    "push",
    "region",
    "resume",
    "trace",
]
