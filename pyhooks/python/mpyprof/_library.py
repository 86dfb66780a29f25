"""The module that libmpyprof.so supplies."""

from __future__ import annotations

from typing import Any

native: Any
try:
    native = __import__("_mpyprof")
except ImportError:
    native = None

active: bool = native is not None
"""Whether this process runs under the profiler."""
