"""
ipyparallel's engines. Those that run one cell meet in a folder, and the last to end takes all their
spools. They send no MPI message, so a cell that fails on one rank, or that only some ranks run,
leaves no rank waiting.
"""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import re
import shutil
import time
from pathlib import Path
from typing import Any

_LATECOMERS_S = 3.0
_POLL_S = 0.02

client_numbers: dict[str, int] = {}
"""On an engine, the notebook's number for each text that came from a cell with %%px."""


def is_engine(shell: Any) -> bool:
    return type(getattr(shell, "kernel", None)).__module__.startswith("ipyparallel.")


def _parallel_magic(shell: Any, line: str) -> Any:
    """The object behind %%px, or a magic like it, if the line calls one. Otherwise None."""
    called = re.match(r"%%(px\S*)", line)
    magic = called and shell.magics_manager.magics["cell"].get(called[1])
    owner = getattr(magic, "__self__", None)
    return owner if hasattr(owner, "view") else None


def put_px_first(shell: Any, lines: list[str]) -> list[str]:
    """With %%mpyprof above %%px, it is still the engines that the user wants to see."""
    if len(lines) > 1 and lines[0].startswith("%%mpyprof") and _parallel_magic(shell, lines[1]):
        return [lines[1].rstrip("\n") + "\n", lines[0], *lines[2:]]
    return lines


def _lines_of(shell: Any, cell: str) -> list[str]:
    return put_px_first(shell, cell.lstrip().splitlines(keepends=True)) or [""]


def prepare_from_client(shell: Any, cell: str) -> None:
    """Before a cell that the engines will profile, gives them the magic and the cells' numbers."""
    first, *body = _lines_of(shell, cell)
    magic = _parallel_magic(shell, first)
    if not magic or not "".join(body).lstrip().startswith("%%mpyprof"):
        return
    numbers = {}
    for number, text in enumerate([*shell.history_manager.input_hist_raw, cell]):
        first, *body = _lines_of(shell, text)
        if first.startswith("%%px"):
            numbers["".join(body).strip()] = number
    code = (
        "get_ipython().extension_manager.load_extension('mpyprof')\n"
        f"__import__('sys').modules['mpyprof._engines'].client_numbers.update({numbers!r})"
    )
    # Each engine runs its requests in order, so there is no need to wait for one that is busy.
    magic.view.client[:].execute(code, silent=True, block=False)


class Meeting:
    """The place of one engine among those that run the same request."""

    def __init__(self, shell: Any) -> None:
        request = shell.kernel.get_parent()
        text = request["header"]["session"] + request["content"].get("code", "")
        digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:15]
        self.key = int(digest, 16) | 1
        self._engine = str(shell.kernel.engine_id)
        self._folder = self._enter(Path(shell.ipython_dir), f"mpyprof.meeting-{digest}-")

    def _enter(self, base: Path, prefix: str) -> Path:
        """An engine may be several runs of one cell ahead of the others, so each has a number."""
        while True:
            names = (path.name.removeprefix(prefix) for path in base.glob(f"{prefix}*"))
            numbers = sorted(int(name) for name in names if name.isdigit())
            for number in itertools.chain(numbers, [max(numbers, default=0) + 1]):
                folder = base / f"{prefix}{number}"
                if not any(folder.glob(f"{self._engine}.*")):
                    break
            if number not in numbers:
                folder.mkdir(mode=0o700, exist_ok=True)
            # The folder may just have been taken away by the last engine of an earlier run.
            with contextlib.suppress(FileNotFoundError):
                (folder / f"{self._engine}.running").touch()
                return folder

    def _count(self, state: str) -> int:
        return len(list(self._folder.glob(f"*.{state}")))

    def _is_last(self, ranks: int) -> bool:
        deadline = time.monotonic() + _LATECOMERS_S
        while self._folder.exists() and not self._count("running"):
            if self._count("ended") >= ranks or time.monotonic() > deadline:
                return True
            time.sleep(_POLL_S)
        return False

    def hand_in(self, spools: Path, ranks: int) -> bool:
        """Gives the spools away. The last engine gets all ranks' back, and is told so."""
        if not (self._folder / f"{self._engine}.running").exists():
            return True
        for spool in list(spools.iterdir()):
            shutil.move(str(spool), self._folder)
        (self._folder / f"{self._engine}.running").rename(self._folder / f"{self._engine}.ended")
        if not self._is_last(ranks):
            return False
        taken = self._folder.with_name(f"{self._folder.name}-taken-{self._engine}")
        try:
            self._folder.rename(taken)
        except FileNotFoundError:
            return False
        try:
            for spool in list(taken.glob("mpyprof-*")):
                shutil.move(str(spool), spools)
        finally:
            shutil.rmtree(taken, ignore_errors=True)
        return True

    def leave(self) -> None:
        """Comes last in every case. An engine without MPI has nothing to hand in."""
        with contextlib.suppress(OSError):
            (self._folder / f"{self._engine}.running").unlink()
            self._folder.rmdir()
