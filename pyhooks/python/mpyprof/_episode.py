"""Records the kernel for the length of one cell, and makes a trace of that."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

from . import _annotations, _cells, _children, _engines, _library, _summary
from ._display import CellProfile

_SHELL_PACKAGES = "IPython ipykernel ipyparallel jupyter_client debugpy pydevd _pydevd".split()


class CannotRecord(Exception):
    """Says why not, and what to do."""


def _load_library() -> Any:
    if not _library.find_command():
        raise CannotRecord("only the annotations are installed, and not the profiler itself")
    try:
        return _library.load()
    except OSError as error:
        advice = ""
        if "static TLS" in str(error):
            advice = ". Restart the kernel, and load this extension before other libraries"
        raise CannotRecord(f"cannot load the profiler's library: {error}{advice}") from None


def _is_of_shell(thread: threading.Thread) -> bool:
    owners = (type(thread), getattr(thread, "_target", None))
    modules = (str(getattr(owner, "__module__", "")) for owner in owners)
    return thread is threading.main_thread() or any(
        module.split(".")[0].removesuffix("_bundle") in _SHELL_PACKAGES for module in modules
    )


def _shell_thread_ids() -> list[int]:
    """The kernel's own threads, with ZeroMQ's. The thread that runs the cell is not among them."""
    ids = {thread.native_id for thread in threading.enumerate() if _is_of_shell(thread)}
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):
            if (task / "comm").read_bytes().startswith(b"ZMQbg/"):
                ids.add(int(task.name))
    return [each for each in ids if each and each != threading.get_native_id()]


def _remove(folder: Path) -> None:
    """A child that is still running may add a file meanwhile."""
    for _ in range(3):
        shutil.rmtree(folder, ignore_errors=True)


class Episode:
    """It records from its making until `stop`. `close` must follow, and removes all its files."""

    def __init__(self, shell: Any) -> None:
        self.pid = os.getpid()
        self._native = _load_library()
        self._ranks = 0
        self._is_recording = False
        self._files = contextlib.ExitStack()
        self._children = contextlib.ExitStack()
        try:
            self._begin(shell)
        except BaseException:
            self.close()
            raise

    def _begin(self, shell: Any) -> None:
        self._meeting = _engines.Meeting(shell) if _engines.is_engine(shell) else None
        if self._meeting:
            self._files.callback(self._meeting.leave)
        base = os.environ.get("MPYPROF_SPOOL") or None
        self._folder = Path(tempfile.mkdtemp(prefix="mpyprof.cell-", dir=base)).resolve()
        self._files.callback(_remove, self._folder)
        self._spools = self._folder / "spools"
        self._spools.mkdir()
        cells = self._folder / "cells"
        cells.write_bytes(_cells.listing(shell))
        self._children.enter_context(_children.followed(self._folder, cells))
        self._earlier_workers = _children.running()
        arguments = (
            os.fsencode(self._spools),
            self._meeting.key if self._meeting else 0,
            _cells.running_name(shell),
            _shell_thread_ids(),
        )
        self._is_recording = True
        failure = self._native.begin_episode(*arguments)
        if failure is not None:
            raise CannotRecord(failure.strip())
        _annotations.set_active(self._native, True)

    def stop(self) -> None:
        """It calls no library before the recording has ended, since that would be in the trace."""
        if self._is_recording:
            self._ranks = self._native.end_episode()
            self._is_recording = False
            _annotations.set_active(self._native, False)

    def collect(self) -> CellProfile | None:
        """Returns None on an engine that leaves the result to another."""
        self.stop()
        self._children.close()
        if self._earlier_workers:
            print(
                f"mpyprof: {self._earlier_workers} worker processes were started before this cell,"
                " and are not recorded; make their pool within the cell",
                file=sys.stderr,
            )
        meeting = self._meeting if self._ranks > 1 else None
        if meeting and not meeting.hand_in(self._spools, self._ranks):
            return None
        trace = self._folder / "trace.h5"
        with _children.environment({_cells.LIST_VARIABLE: str(self._folder / "cells")}):
            _summary.run("mpyprof-recover", "-o", str(trace), "--", str(self._spools))
        return CellProfile(trace.read_bytes())

    def close(self) -> None:
        self.stop()
        with self._files:
            self._children.close()
