"""The module that libmpyprof.so supplies."""

from __future__ import annotations

import functools
import os
from typing import Any

native: Any
try:
    native = __import__("_mpyprof")
except ImportError:
    native = None

active: bool = native is not None
"""Whether this process runs under the profiler."""


@functools.cache
def for_counting() -> Any:
    """The same module, from a library that is loaded now if it is not preloaded; or None."""
    if active:
        return native
    import ctypes
    import shutil
    from pathlib import Path

    command = shutil.which("mpyprof-run")
    folders = [Path(__file__).resolve().parent.parent.parent.parent]
    folders += Path(command).resolve().parent.parent.glob("lib*") if command else []
    os.environ["MPYPROF_ONLY_TO_COUNT"] = "1"
    try:
        for library in [*(folder / "libmpyprof.so.0" for folder in folders), "libmpyprof.so.0"]:
            try:
                make = ctypes.PyDLL(str(library)).mpyprof_native_module
            except OSError:
                continue
            make.restype = ctypes.py_object
            return make()
    finally:
        del os.environ["MPYPROF_ONLY_TO_COUNT"]
    return None
