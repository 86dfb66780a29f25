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


def library_names() -> list[str]:
    """Where libmpyprof.so may be, the likeliest place first."""
    from pathlib import Path

    command = find_command()
    folders = [Path(__file__).resolve().parent.parent.parent.parent]
    folders += command.parent.parent.glob("lib*") if command else []
    found = [folder / "libmpyprof.so.0" for folder in folders]
    return [*(str(path) for path in found if path.exists()), "libmpyprof.so.0"]


@functools.cache
def load() -> Any:
    """The module, from a library that is loaded now if it is not preloaded. Raises OSError."""
    if native is not None:
        return native
    import ctypes

    errors = []
    os.environ["MPYPROF_ONLY_TO_COUNT"] = "1"
    try:
        for library in library_names():
            try:
                make = ctypes.PyDLL(library).mpyprof_native_module
            except OSError as error:
                errors.append(error)
                continue
            make.restype = ctypes.py_object
            return make()
    finally:
        del os.environ["MPYPROF_ONLY_TO_COUNT"]
    raise errors[0]


@functools.cache
def for_counting() -> Any:
    """The same module, or None."""
    try:
        return load()
    except OSError:
        return None
