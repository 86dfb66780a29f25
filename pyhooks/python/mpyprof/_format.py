"""The trace's tables and kinds, read from the same two files that the C code includes."""

from __future__ import annotations

import re
from pathlib import Path

_KINDS, _TABLES = (
    Path(__file__).with_name(name).read_text() for name in ("kinds.def", "trace_tables.def")
)
_ADDED = r"(?:, ADDED\((-?\d+)\))?\)"


def _kind_names(macro: str) -> dict[int, str]:
    rows = re.findall(rf'^{macro}\(\w+, *(\d+), *"(\w+)"', _KINDS, re.MULTILINE)
    return {int(number): name for number, name in rows}


def _columns(macro: str) -> dict[str, int | str | None]:
    definition = _TABLES.replace("\\\n", "").split(f"#define {macro}(")[1].split("\n")[0]
    rows = re.findall(rf"X\(\w+, (\w+)(?:, (INTEGER|TIME|TEXT))?{_ADDED}", definition)
    return {
        name: None if not absent else "" if stored_as == "TEXT" else int(absent)
        for name, stored_as, absent in sorted(rows)
    }


FUNCTION_KINDS, OPERATION_KINDS = _kind_names("FUNCTION_KIND"), _kind_names("OPERATION_KIND")
TABLES = {
    name.lower(): _columns(f"{name}_COLUMNS")
    for name in re.findall(r"define (\w+)_COLUMNS", _TABLES)
} | {"index": _columns("RANK_TABLES")}
"""By table and column: what it reads as where a trace lacks it, or None if every trace has it."""
