"""Tells what is wrong with a file that should be a trace."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

FORMAT_VERSION = 4


class TraceError(ValueError):
    """The file is damaged, or is no trace. Subclasses are also what h5py or pandas would raise."""

    def __str__(self) -> str:
        return str(self.args[0])  # a KeyError would put it in quotes


class MissingError(TraceError, KeyError):
    pass


class RangeError(TraceError, IndexError):
    pass


class ReadError(TraceError, OSError):
    pass


class LayoutError(TraceError, TypeError):
    pass


class StructureError(TraceError, RuntimeError):
    pass


class NoSuchRankError(IndexError):
    """The caller's mistake, and not the file's."""


_ERRORS = {
    KeyError: MissingError,
    IndexError: RangeError,
    OSError: ReadError,
    TypeError: LayoutError,
    RuntimeError: StructureError,
    ValueError: TraceError,
}


@contextlib.contextmanager
def blamed_on(path: object, cause: str, *only: type[Exception]) -> Iterator[None]:
    """Makes the block's errors, or `only` some kinds, name the file and the cause."""
    caught = only or tuple(_ERRORS)
    try:
        yield
    except (TraceError, NoSuchRankError):
        raise
    except caught as error:
        kind = next(ours for theirs, ours in _ERRORS.items() if isinstance(error, theirs))
        raise kind(f"{path} is damaged: {cause} ({error})") from error


def check(path: object, file: Any, facts: dict[str, Any]) -> None:
    """Checks all that can be checked without reading a row."""
    from ._format import TABLES

    if str(facts.get("format")) != "mpyprof trace":
        raise TraceError(f"{path} is an HDF5 file, but not an mpyprof trace")
    for key in ("format_version", "ranks"):
        if key not in facts:
            raise MissingError(f"{path} is damaged: it lacks the attribute {key}")
        if not isinstance(facts[key], int):
            raise LayoutError(f"{path} is damaged: its attribute {key} is not a whole number")
        if key == "format_version" and facts[key] > FORMAT_VERSION:
            raise TraceError(
                f"{path} has trace format version {facts[key]}, "
                f"and this reads up to {FORMAT_VERSION}"
            )
    lengths = {
        table: _length(path, file, table, columns)
        for table, columns in TABLES.items()
        if table in file or TABLES["index"].get(table) is None
    }
    for table, rows in (("ranks", facts["ranks"]), ("index", facts["ranks"] + 1)):
        if lengths[table] != rows:
            raise RangeError(f"{path} is damaged: {table} has {lengths[table]} rows, not {rows}")
    for table in TABLES["index"]:
        if table in file["index"] and table not in lengths:
            raise MissingError(f"{path} is damaged: it lacks {table}")


def check_index(path: object, file: Any, table: str) -> None:
    """Checks where each rank's rows of a table are said to start."""
    from ._format import TABLES

    if table in file["index"]:
        starts, rows = file["index"][table][:], _length(path, file, table, TABLES[table])
        if starts[0] or starts[-1] != rows or (starts[1:] < starts[:-1]).any():
            raise RangeError(f"{path} is damaged: index/{table} does not match its table")


def _length(path: object, file: Any, table: str, columns: dict[str, int | str | None]) -> int:
    lengths = set()
    for key, absent in columns.items():
        name = f"{table}/{key}"
        if name in file:
            column = file[name]
            if getattr(column, "ndim", 0) != 1 or column.dtype.kind not in "iuS":
                raise LayoutError(f"{path} is damaged: {name} is not a column of integers or text")
            lengths.add(len(column))
        elif absent is None:
            raise MissingError(f"{path} is damaged: it lacks {name}")
    if len(lengths) > 1:
        raise RangeError(f"{path} is damaged: the columns of {table} differ in length")
    return max(lengths, default=0)
