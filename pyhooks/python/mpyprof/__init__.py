"""Aim the mpyprof profiler from Python. Without its library, the annotations do nothing."""

from __future__ import annotations

import os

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
from ._reading import Trace

# Without `open`, which would hide the builtin from a program that imports *.
__all__ = [
    "CommMonitor",
    "CommRecord",
    "Count",
    "KernelMonitor",
    "KernelRecord",
    "MarkerMonitor",
    "MarkerRecord",
    "Region",
    "Trace",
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


def open(path: str | os.PathLike[str]) -> Trace:
    """Opens a trace, to be read into pandas."""
    return Trace(path)


def load_ipython_extension(shell: object) -> None:
    """For `%load_ext mpyprof`, which adds `%%mpyprof`."""
    from . import _magic

    _magic.install(shell)
