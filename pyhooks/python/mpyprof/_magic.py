"""
%%mpyprof. The magic does not run the cell. Its line becomes %mpyprof, which starts a recording that
lasts until the cell ends, so IPython runs the rest exactly as it runs any other cell.
"""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import sys
import textwrap
from pathlib import Path
from typing import Any

from IPython.core.error import UsageError
from IPython.display import display

from . import _annotations, _engines, _library, _summary
from ._episode import CannotRecord, Episode

RESULT_VARIABLE = "_profile"


def _output_path(line: str) -> Path | None:
    try:
        words = shlex.split(line, comments=True)
    except ValueError as error:
        raise UsageError(f"%%mpyprof: {error}") from None
    if not words:
        return None
    if len(words) != 2 or words[0] not in ("-o", "--output"):
        raise UsageError(f"%%mpyprof takes only -o FILE, and not: {line}")
    path = Path(words[1]).expanduser().absolute()
    if path.is_dir():
        path /= "trace.h5"
    if not os.access(path.parent, os.W_OK):
        raise UsageError(f"%%mpyprof cannot write to the folder {path.parent}")
    if path.is_file() and not _is_trace(path):
        raise UsageError(f"%%mpyprof will not replace {path}, which is not a trace")
    return path


def _is_trace(path: Path) -> bool:
    try:
        _summary.run("mpyprof-summary", "--csv", "--top=1", "--", str(path))
    except ValueError:
        return False
    return True


class Magic:
    """The magic of one shell, and the recording that it has under way."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._episode: Episode | None = None
        self._output: Path | None = None
        self._inner_cells = 0  # Such as %%capture runs, within the profiled one.
        self._hooks = contextlib.ExitStack()

    def rewrite(self, lines: list[str]) -> list[str]:
        """Keeps every line's number."""
        blanks = next((i for i, line in enumerate(lines) if line.strip()), 0)
        if not lines or not re.match(r"%%mpyprof(\s|$)", lines[blanks].lstrip()):
            return lines
        cell = textwrap.dedent("".join(lines[blanks:])).splitlines(keepends=True)
        first, *rest = _engines.put_px_first(self._shell, cell)
        if first.startswith("%%px"):
            return [first, *rest]
        body = textwrap.dedent("".join(rest)) if "".join(rest[:1])[:1] in " \t" else "".join(rest)
        if body.lstrip().startswith("%%"):
            body = self._shell.transform_cell(body)
        return [first.lstrip()[1:], *["\n"] * blanks, *body.splitlines(keepends=True)]

    # A terminal then still takes the line for a cell magic's, and asks for more lines.
    rewrite.has_side_effects = True  # type: ignore[attr-defined]

    def call(self, line: str, cell: str | None = None) -> None:
        """
        Profile this cell, with its threads, pools and MPI ranks, and show the result beneath it.

            %%mpyprof [-o FILE]

        The result is also left in the variable `_profile`, and -o writes the trace to a file.
        As a line magic, it profiles the rest of the cell.
        """
        if cell is not None:
            self._shell.run_cell(f"%%mpyprof {line}\n{cell}")
        elif not self._episode:
            self._begin(_output_path(line))

    def _begin(self, output: Path | None) -> None:
        self._output = output
        self._inner_cells = 0
        self._follow("pre_execute", self._before_inner_cell)
        self._follow("post_execute", self._after_cell)
        self._stop_before_tracebacks()
        self._stop_before_result()
        try:
            self._episode = Episode(self._shell)
        except (CannotRecord, OSError) as error:
            raise UsageError(f"%%mpyprof: {error}") from None

    def _follow(self, event: str, callback: Any) -> None:
        """Ours comes first, so that the work of other extensions is not taken for the cell's."""
        self._shell.events.callbacks[event].insert(0, callback)
        self._hooks.callback(self._shell.events.unregister, event, callback)

    def _stop_before_tracebacks(self) -> None:
        """IPython may take longer to format a traceback than the cell took to run."""
        show = self._shell.showtraceback

        def stop_and_show(*arguments: Any, **keywords: Any) -> Any:
            ends_cell = sys._getframe(1).f_code.co_name == "run_code" and not self._inner_cells
            if self._episode and ends_cell:
                self._episode.stop()
            return show(*arguments, **keywords)

        self._shell.showtraceback = stop_and_show
        self._hooks.callback(setattr, self._shell, "showtraceback", show)

    def _stop_before_result(self) -> None:
        """Likewise for the last expression. IPython puts the usual hook back as the cell ends."""
        show = sys.displayhook

        def stop_and_show(value: object) -> Any:
            runner = sys._getframe(1).f_back
            ends_cell = runner and runner.f_code.co_name == "run_code" and not self._inner_cells
            if self._episode and ends_cell:
                self._episode.stop()
            return show(value)

        if self._shell.ast_node_interactivity.startswith("last_expr"):
            sys.displayhook = stop_and_show

    def _before_inner_cell(self) -> None:
        self._inner_cells += 1

    def _after_cell(self) -> None:
        if self._inner_cells:
            self._inner_cells -= 1
            return
        episode = self._episode
        self._episode = None
        if episode and episode.pid != os.getpid():
            return
        if episode:
            episode.stop()
        self._hooks.close()
        if episode:
            with contextlib.closing(episode):
                self._show(episode)

    def _show(self, episode: Episode) -> None:
        try:
            profile = episode.collect()
            self._shell.user_ns[RESULT_VARIABLE] = profile
            if profile:
                display(profile)
            if profile and self._output:
                profile.save(self._output)
        except (OSError, ValueError) as error:
            print(f"mpyprof: {error}", file=sys.stderr)

    def before_any_cell(self, info: Any) -> None:
        if "%%px" in info.raw_cell:
            _engines.prepare_from_client(self._shell, info.raw_cell)


def install(shell: Any) -> None:
    if "mpyprof" in shell.magics_manager.magics["cell"]:
        return
    magic = Magic(shell)
    shell.input_transformers_cleanup.insert(0, magic.rewrite)
    shell.register_magic_function(magic.call, "line_cell", "mpyprof")
    shell.events.register("pre_run_cell", magic.before_any_cell)
    _annotations.expect_episodes()
    # The library needs room that others may take later. A failure is reported at the first use.
    _library.for_counting()
