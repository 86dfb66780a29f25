"""The module that libmpyprof.so supplies, and where that library is."""

from __future__ import annotations

import functools
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pathlib import Path

native: Any
try:
    native = __import__("_mpyprof")
except ImportError:
    native = None

active: bool = native is not None
"""Whether this process runs under the profiler."""


def find_command() -> Path | None:
    """The mpyprof-run that was installed with this package, or else the one on PATH."""
    import shutil
    from pathlib import Path

    # Both lib/python3.N/site-packages/mpyprof and lib/mpyprof/python/mpyprof are four deep.
    beside = [folder / "bin" for folder in list(Path(__file__).resolve().parents)[4:5]]
    found = shutil.which(
        "mpyprof-run", path=os.pathsep.join([*map(str, beside), *os.get_exec_path()])
    )
    return Path(found).resolve() if found else None


@functools.cache
def for_counting() -> Any:
    """The same module, from a library that is loaded now if it is not preloaded; or None."""
    if active:
        return native
    import ctypes
    from pathlib import Path

    command = find_command()
    folders = [Path(__file__).resolve().parent.parent.parent.parent]
    folders += command.parent.parent.glob("lib*") if command else []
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
