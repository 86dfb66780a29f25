"""
The child processes of a profiled cell. A forked child has the library already, and one that runs a
new Python is given it through the environment.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from ._cells import LIST_VARIABLE


def _library_to_preload(folder: Path) -> str:
    """LD_PRELOAD splits at spaces and colons, so such a path needs a link."""
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        line = next(line for line in maps if "/libmpyprof.so" in line)
    library = line[line.index("/") :].rstrip("\n").removesuffix(" (deleted)")
    if " " not in library and ":" not in library:
        return library
    link = folder / "libmpyprof.so"
    link.symlink_to(library)
    return str(link)


@contextlib.contextmanager
def environment(changes: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in changes}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name, value in before.items():
            if os.environ.get(name) != changes[name]:
                continue  # The cell has set it for itself.
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def _retire_idle_helpers() -> None:
    """
    joblib's workers and multiprocessing's fork server are kept for later use, and are started anew
    when they are missing. Only those that begin within a cell are recorded for that cell.
    """
    for name in ("joblib.externals.loky.reusable_executor", "loky.reusable_executor"):
        executor = getattr(sys.modules.get(name), "_executor", None)
        if executor and not executor._pending_work_items and not _is_held_by_program(executor):
            executor.shutdown(wait=True)
    server = getattr(sys.modules.get("multiprocessing.forkserver"), "_forkserver", None)
    # The server ends only after all of its children.
    if server and hasattr(server, "_stop") and not running():
        server._stop()


def _is_held_by_program(executor: object) -> bool:
    """A variable, or a `with Parallel()` that is still open, would not get a new executor."""
    namespace = vars(sys.modules["__main__"])
    for value in list(namespace.values()):
        is_parallel = type(value).__module__ == "joblib.parallel"
        if value is executor or (is_parallel and getattr(value, "_managed_backend", False)):
            return True
    return False


def running() -> int:
    """The number of multiprocessing's and loky's workers that are alive."""
    process = sys.modules.get("multiprocessing.process")
    return len(process.active_children()) if process else 0


@contextlib.contextmanager
def followed(folder: Path, cell_list: Path) -> Iterator[None]:
    """Children that are started within this block join the episode."""
    preloaded = os.environ.get("LD_PRELOAD", "")
    if "libmpyprof" not in preloaded:
        preloaded = f"{preloaded}:{_library_to_preload(folder)}".lstrip(":")
    changes = {
        "LD_PRELOAD": preloaded,
        LIST_VARIABLE: str(cell_list),
        "MPYPROF_START": "on",
        # These are for a child that becomes a job of its own, as under mpirun.
        "MPYPROF_OUTPUT": os.devnull,
        "MPYPROF_CHECKPOINT": "0",
        "MPYPROF_QUIET": "1",
    }
    _retire_idle_helpers()
    try:
        with environment(changes):
            yield
    finally:
        _retire_idle_helpers()
