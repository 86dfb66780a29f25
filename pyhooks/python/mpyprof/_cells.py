"""The cells that IPython has compiled, under the names that the notebook shows."""

from __future__ import annotations

import linecache
from typing import Any

from . import _engines

LIST_VARIABLE = "_MPYPROF_CELLS"


def _name(number: int) -> str:
    return f"Cell In[{number}]"


def _numbers_by_file(shell: Any) -> dict[str, int]:
    """IPython has kept this table since 8.0, for its tracebacks."""
    return dict(getattr(shell.compile, "_filename_map", {}))


def _raw_text(shell: Any, number: int) -> str:
    history = shell.history_manager.input_hist_raw if shell.history_manager else []
    return str(history[number]) if number < len(history) else ""


def _shown_number(shell: Any, number: int) -> int:
    """An engine counts the cells that it runs, and the notebook has other numbers for them."""
    return _engines.client_numbers.get(_raw_text(shell, number).strip(), number)


def _lines_above(shell: Any, number: int, lines: list[str]) -> int:
    """IPython drops the blank lines at a cell's top, and an engine never gets the line of %%px."""
    raw = _raw_text(shell, number)
    blank_lines = raw[: len(raw) - len(raw.lstrip())].count("\n")
    if raw.lstrip().startswith("%%mpyprof") or not lines[0].strip():
        blank_lines = 0
    return blank_lines + _engines.is_engine(shell)


def running_name(shell: Any) -> str:
    number = shell.execution_count
    if shell.history_manager:
        number = len(shell.history_manager.input_hist_raw) - 1
    return _name(_shown_number(shell, number))


def listing(shell: Any) -> bytes:
    """The list that the library reads, as common/cell_list.h describes it."""
    texts = []
    for file, number in sorted(_numbers_by_file(shell).items(), key=lambda pair: pair[1]):
        lines = linecache.getlines(file)
        if lines:
            name = _name(_shown_number(shell, number))
            texts += [file, name, str(_lines_above(shell, number, lines)), "".join(lines)]
    return b"".join(text.replace("\0", " ").encode(errors="replace") + b"\0" for text in texts)
