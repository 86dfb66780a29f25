"""Reads a trace into pandas. It needs h5py, but neither MPI nor the profiler's library."""

from __future__ import annotations

import bisect
import functools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar, cast

from . import _damage

if TYPE_CHECKING:
    import pandas as pd

    Columns = dict[str, Any]

_Method = TypeVar("_Method", bound="Callable[..., Any]")
_SLAB_ROWS = 1 << 18
_COLLECTIVES = "barrier one_to_all all_to_one all_to_all prefix neighbour manage".split()
_STATES = {0: "complete", 1: "incomplete", 2: "missing"}
# In these columns of `ranks`, a negative value is real; in the others it stands for unknown.
_SIGNED = {"clock_offset_ns", "clock_drift_ppb", "start_ns", "span_start_ns", "timeline_end_ns"}


def _follows_references(method: _Method) -> _Method:
    """For a method that looks up one table's rows by the numbers in another."""

    @functools.wraps(method)
    def checked(self: Trace, *arguments: Any, **options: Any) -> Any:
        cause = f"a row needed for {method.__name__} refers to one that does not exist"
        with _damage.blamed_on(self._filename, cause, KeyError, IndexError):
            return method(self, *arguments, **options)

    return cast("_Method", checked)


class Trace:
    """A trace, of which each table is read when it is first used. Times are in seconds."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        try:
            import h5py  # type: ignore[import-untyped]
            import pandas  # noqa: F401
        except ImportError as error:
            raise ImportError(
                "mpyprof.open needs h5py and pandas: pip install h5py pandas"
            ) from error
        # Not at the top, since every profiled program imports this module and that one reads files.
        from . import _devices, _format, _summary

        self._format, self._filename = _format, path
        self._summary, self._absolute_path = _summary, os.path.realpath(path)
        self._indexes: dict[str, list[int]] = {}
        self._datasets: dict[str, Any] = {}
        with open(path, "rb") as file:
            if file.read(4) != b"\x89HDF":
                raise ValueError(f"{path} is not an mpyprof trace: it is not an HDF5 file")
        try:
            self._file = h5py.File(path, "r")
        except OSError as error:
            raise ValueError(f"{path} is truncated or damaged: HDF5 cannot open it") from error
        try:
            with _damage.blamed_on(path, "HDF5 cannot read its layout"):
                self.facts: dict[str, Any] = {k: _plain(v) for k, v in self._file.attrs.items()}
                """The run as a whole: its command, runtime, efficiencies and so on."""
                _damage.check(path, self._file, self.facts)
            if self.facts["format_version"] in _devices.WITH_DEVICES:
                self._go_on_with(_devices.open_derived(path))
        except ValueError:
            self.close()
            raise
        self._is_underived = self.facts["format_version"] in _devices.WITH_DEVICES

    def _go_on_with(self, derived: Any) -> None:
        if derived is not None:
            self.close()
            self._file = derived
            self.facts = {key: _plain(value) for key, value in derived.attrs.items()}

    def close(self) -> None:
        self._file.close()

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        from . import _display

        printer.text(_display.text_of(self._absolute_path))

    def _repr_html_(self) -> str:
        from . import _display

        return _display.html_of(self._absolute_path)

    def __enter__(self) -> Trace:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @functools.cached_property
    def ranks(self) -> pd.DataFrame:
        """A row for each rank."""
        ranks = _frame({"rank": range(self.facts["ranks"]), **self._read("ranks")})
        ranks["state"] = _named(ranks["state"], _STATES)
        if self._is_underived:
            ranks["useful_ns"] = ranks["mpi_ns"] = -1  # They leave out the waits for NCCL.
        ranks["wall_ns"] = ranks["span_end_ns"] - ranks["span_start_ns"] - ranks["paused_ns"]
        for column in ranks.select_dtypes("integer").columns.drop(["rank", "shortfalls"]):
            known = (ranks["state"] != "missing") & ((ranks[column] >= 0) | (column in _SIGNED))
            ranks[column] = ranks[column].astype("Int64").where(known)
        return _in_seconds(ranks)

    @functools.cached_property
    def functions(self) -> pd.DataFrame:
        """A row for each function on each rank that called it."""
        return self.totals()

    @functools.cached_property
    def findings(self) -> pd.DataFrame:
        """A row for each finding, with the keys of the summary's JSON as its columns."""
        import pandas as pd

        findings = self._summary.read(self._absolute_path)["findings"]
        return pd.DataFrame(findings, columns=None if findings else self._summary.FINDING_COLUMNS)

    @functools.cached_property
    def ledger(self) -> pd.DataFrame:
        """Where every second went: a row for each rank, thread, phase, line and class."""
        import pandas as pd

        rows = self._summary.read(self._absolute_path, "--ledger")["ledger"]
        ledger = pd.DataFrame(rows, columns=self._summary.LEDGER_COLUMNS)
        return ledger.astype(
            {"line": "Int64", "time_s": float, "weight": float, "in_runtime_s": float}
        )

    @functools.cached_property
    def pools(self) -> pd.DataFrame:
        """A row for each pool that ran tasks, the largest first."""
        import pandas as pd

        return pd.DataFrame(self._pools, columns=self._summary.POOL_COLUMNS)

    @functools.cached_property
    def tasks(self) -> pd.DataFrame:
        """A row for each task, or for `count` short ones. `pool` is a row of `pools`."""
        import pandas as pd

        rows = [
            {"pool": number, **task}
            for number, pool in enumerate(self._pools)
            for task in pool["tasks"]
        ]
        return pd.DataFrame(rows, columns=self._summary.TASK_COLUMNS).astype({"line": "Int64"})

    @functools.cached_property
    def _pools(self) -> list[dict[str, Any]]:
        return list(self._summary.read(self._absolute_path, "--tasks").get("pools", []))

    def what_if(self, *changes: str) -> pd.DataFrame:
        """One row, with the runtime that is predicted after all the changes together."""
        import pandas as pd

        if not changes:
            raise ValueError("what_if needs a change, such as 'relax=0.5'")
        options = [f"--what-if={change}" for change in changes]
        answer = self._summary.read(self._absolute_path, *options)["what_if"] or {}
        times = {key: answer.get(key) for key in ("runtime_s", "predicted_s", "saving_s")}
        return pd.DataFrame([times], index=[" ".join(changes)], dtype=float)

    @functools.cached_property
    def messages(self) -> pd.DataFrame:
        """A row for each pair of ranks, with the count and bytes of its point-to-point messages."""
        return _frame(self._read_ranks("messages", None)).rename(columns={"rank": "from"})

    @functools.cached_property
    @_follows_references
    def files(self) -> pd.DataFrame:
        """A row for each rank, file and line, with what was done there."""
        files = self._by_line("files")
        files["within_mpi"] = files["within_mpi"].astype(bool)
        files["time_ns"] = files["data_ns"] + files["sync_ns"] + files["metadata_ns"]
        return _in_seconds(files)

    @functools.cached_property
    def memory(self) -> pd.DataFrame:
        """Each rank's resident memory over time, alone and with its children."""
        curves = _frame(self._read_ranks("memory", None))
        curves["with_children_bytes"] = _known(curves["with_children_bytes"])
        return _in_seconds(curves)

    @functools.cached_property
    @_follows_references
    def memory_lines(self) -> pd.DataFrame:
        """A row for each rank, call path and line that holds memory. All are estimates."""
        return _in_seconds(self._by_line("memory_lines"))

    @functools.cached_property
    @_follows_references
    def tracks(self) -> pd.DataFrame:
        """A row for each function at the top of a named track, by the call path that issued it."""
        rows = []
        for rank in self._chosen(None):
            tracks = self._read("threads", self._rows("threads", rank), ["name"])["name"]
            if not any(tracks):
                continue
            nodes = self._read("nodes", self._rows("nodes", rank))
            keys = "thread parent function origin site calls inclusive_ns".split()
            for thread, parent, function, origin, site, *figures in zip(
                *(nodes[key] for key in keys)
            ):
                if tracks[thread] and parent < 0:
                    called = self._names.loc[function, ["name", "kind"]]
                    issued = (self._path(nodes, origin), *self._place(site))
                    rows.append((rank, thread, tracks[thread], *called, *issued, *figures))
        columns = "rank thread track name kind origin file line calls inclusive_ns"
        return _in_seconds(_table(rows, columns))

    @functools.cached_property
    @_follows_references
    def collectives(self) -> pd.DataFrame:
        """A row for each collective of each rank, with its group and its number there, from 1."""
        groups = _frame(self._read_ranks("communicators", None, ["id", "name"]))
        members = groups[groups["id"] != 0].groupby("id")["rank"].agg(tuple)
        groups["communicator"] = groups.groupby("rank").cumcount()
        groups["members"] = groups.pop("id").map(members)
        groups = groups.rename(columns={"name": "group"})
        rows = self.operations().sort_values(["rank", "start_s"], kind="stable")
        rows["end_s"] = rows["start_s"] + rows["duration_s"]
        ends = rows[rows["operation"] == "done"].drop_duplicates(["rank", "request"])
        counts = rows["operation"].isin(_COLLECTIVES).astype("int64")
        counts += rows["bytes"].where(rows["operation"] == "skipped_collectives", 0).astype("int64")
        rows["sequence"] = counts.groupby([rows["rank"], rows["communicator"]]).cumsum()
        rows = rows[rows["operation"].isin(_COLLECTIVES)].merge(groups, how="left")
        ends = ends[["rank", "request", "end_s"]].rename(columns={"end_s": "done_s"})
        rows = rows.merge(ends, how="left")
        rows["done_s"] = rows["done_s"].where(rows["request"] != 0, rows["end_s"])
        return rows["rank name group members sequence bytes start_s done_s".split()]

    @_follows_references
    def totals(self, rank: int | Iterable[int] | None = None) -> pd.DataFrame:
        """The rows of `functions` for some ranks alone."""
        totals = self._described(self._read_ranks("totals", rank))
        totals["estimated"] = totals["estimated"].astype(bool)
        for column in ("calls", "primitive_calls"):
            totals[column] = totals[column].astype("Int64").mask(totals["estimated"])
        totals["bytes"] = _known(totals["bytes"])
        for column in ("calls_estimated", "flops_estimated"):
            totals[column] = totals[column].astype(bool)
        totals["estimated"] |= (totals["counted_calls"] > 0) | totals["calls_estimated"]
        return _in_seconds(totals)

    @_follows_references
    def events(
        self,
        rank: int | Iterable[int] | None = None,
        start: float | None = None,
        end: float | None = None,
    ) -> pd.DataFrame:
        """The calls that touch a window of time, whole, by rank, thread and start."""
        parts = [part for each in self._chosen(rank) for part in self._events(each, start, end)]
        keys = "rank thread depth function start_ns duration_ns calls".split()
        events = self._described(_joined(parts, keys))
        events.insert(len(events.columns) - 2, "end_ns", events["start_ns"] + events["duration_ns"])
        order = ["rank", "thread", "start_ns", "depth"]
        return _in_seconds(events.sort_values(order, ignore_index=True))

    @_follows_references
    def operations(
        self,
        rank: int | Iterable[int] | None = None,
        start: float | None = None,
        end: float | None = None,
    ) -> pd.DataFrame:
        """What those calls did: each send, receive, collective or kernel, with its call's times."""
        parts = [
            self._operations(each, events)
            for each in self._chosen(rank)
            for events in self._events(each, start, end, with_operations=True)
        ]
        keys = "rank thread function start_ns duration_ns operation peer tag bytes request flops"
        keys += " communicator"
        operations = self._described(_joined(parts, keys.split()))
        operations["operation"] = _named(operations["operation"], self._format.OPERATION_KINDS)
        operations["flops"] = _known(operations["flops"])
        operations["bytes"] = _known(operations["bytes"])
        return _in_seconds(operations)

    def _chosen(self, rank: int | Iterable[int] | None) -> list[int]:
        count = self.facts["ranks"]
        ranks = range(count) if rank is None else rank if isinstance(rank, Iterable) else [rank]
        chosen = list(ranks)
        for each in chosen:
            if not 0 <= each < count:
                raise _damage.NoSuchRankError(
                    f"there is no rank {each}: the trace has ranks 0 to {count - 1}"
                )
        return chosen

    def _rows(self, table: str, rank: int) -> slice:
        return slice(*self._index(table)[rank : rank + 2])

    def _index(self, table: str) -> list[int]:
        """Where each rank's rows start, and the last one's end."""
        if table not in self._indexes:
            starts = self._read("index", keys=[table])[table]
            with _damage.blamed_on(self._filename, f"HDF5 cannot read index/{table}"):
                _damage.check_index(self._filename, self._file, table)
            self._indexes[table] = starts.tolist()
        return self._indexes[table]

    def _dataset(self, table: str, key: str) -> Any:
        """None if the trace lacks it. It stays open, so that HDF5 keeps its chunks unpacked."""
        name = f"{table}/{key}"
        if name not in self._datasets:
            group = self._file.get(table, {})
            self._datasets[name] = group[key] if key in group else None  # noqa: SIM401
        return self._datasets[name]

    def _read(self, table: str, rows: slice = slice(None), keys: Iterable[str] = ()) -> Columns:
        """Only columns that this version knows; those that the trace is too old for are filled."""
        import numpy as np

        if not self._file:
            raise _damage.MissingError(f"{self._filename} has been closed")
        columns = self._format.TABLES[table]
        read: Columns = {}
        for key in keys or columns:
            with _damage.blamed_on(self._filename, f"HDF5 cannot read {table}/{key}"):
                dataset = self._dataset(table, key)
                if dataset is not None:
                    values = dataset[rows]
                    is_text = values.dtype.kind == "S"
                    read[key] = list(map(_plain, values)) if is_text else values.astype("i8")
                else:
                    others = (self._dataset(table, other) for other in columns)
                    length = next((len(other) for other in others if other is not None), 0)
                    read[key] = np.full(len(range(length)[rows]), columns[key] or 0)
                    if columns[key] == "":
                        read[key] = [""] * len(read[key])
        return read

    def _read_ranks(
        self, table: str, rank: int | Iterable[int] | None, keys: Iterable[str] = ()
    ) -> Columns:
        import numpy as np

        if rank is None:
            counts = np.diff(self._index(table))
            return {
                "rank": np.repeat(np.arange(len(counts)), counts),
                **self._read(table, keys=keys),
            }
        parts = []
        for each in self._chosen(rank):
            rows = self._rows(table, each)
            parts.append({"rank": np.full(rows.stop - rows.start, each), **self._read(table, rows)})
        return _joined(parts, ["rank", *self._format.TABLES[table]])

    def _by_line(self, table: str) -> pd.DataFrame:
        """With a call path, file and line in place of a node and a site."""
        rows = _frame(self._read_ranks(table, None))

        @functools.lru_cache(1)
        def read(rank: int) -> Columns:
            return self._read("nodes", self._rows("nodes", rank), ["function", "parent"])

        places = [
            (self._path(read(rank), node), *self._place(site))
            for rank, node, site in zip(rows["rank"], rows.pop("node"), rows.pop("site"))
        ]
        for column in rows.columns[rows.columns.str.endswith("_bytes")]:
            rows[column] = _known(rows[column])
        return rows.join(_table(places, "call_path file line"))

    def _path(self, nodes: Columns, node: int) -> tuple[str, ...]:
        """The names on a node's call path, outermost first."""
        names = []
        while node >= 0:
            names.append(self._name_lists["name"][nodes["function"][node]])
            node = nodes["parent"][node] if nodes["parent"][node] < node else -1
        return tuple(reversed(names))

    def _place(self, site: int) -> tuple[str | None, int | None]:
        names = self._name_lists
        return (names["file"][site], names["line"][site]) if site >= 0 else (None, None)

    @functools.cached_property
    def _name_lists(self) -> dict[str, list[Any]]:
        """For single rows, which pandas takes microseconds to look up."""
        return {key: self._names[key].tolist() for key in ("name", "file", "line")}

    @functools.cached_property
    def _names(self) -> pd.DataFrame:
        names = _frame(self._read("functions", keys="name kind module file line".split()))
        names["kind"] = _named(names["kind"], self._format.FUNCTION_KINDS)
        return names

    def _described(self, columns: Columns) -> pd.DataFrame:
        names = self._names.take(columns["function"]).reset_index(drop=True)
        rank = columns.pop("rank")
        return _frame({"rank": rank, **{key: names[key] for key in names.columns}, **columns})

    def _events(
        self, rank: int, start: float | None, end: float | None, with_operations: bool = False
    ) -> Iterator[Columns]:
        """In slabs. A thread's events are stored as they end, so early ones are skipped unread."""
        import numpy as np

        nodes = self._read("nodes", self._rows("nodes", rank), ["parent", "function", "thread"])
        depths: list[int] = []
        for parent in nodes.pop("parent").tolist():
            depths.append(0 if parent < 0 else depths[parent] + 1)
        nodes["depth"] = np.array(depths, dtype="i8")
        from_ns, to_ns = (
            s * 1e9 if s is not None else d for s, d in [(start, -np.inf), (end, np.inf)]
        )
        stop, operation = self._rows("timeline", rank).start, self._rows("operations", rank).start
        for count in self._read("threads", self._rows("threads", rank), ["events"])["events"]:
            first, stop = stop, stop + int(count)
            if start is not None and not with_operations:
                with _damage.blamed_on(self._filename, "HDF5 cannot read timeline"):
                    first = bisect.bisect_left(_Ends(self._file["timeline"]), from_ns, first, stop)
            for row in range(first, stop, _SLAB_ROWS):
                slab = self._read("timeline", slice(row, min(row + _SLAB_ROWS, stop)))
                slab["operation_row"] = operation + slab["operations"].cumsum() - slab["operations"]
                operation += int(slab["operations"].sum())
                begun = slab["start_ns"]
                touches = (begun <= to_ns) & (begun + slab["duration_ns"] >= from_ns)
                kept = {key: values[touches] for key, values in slab.items()}
                kept.update({key: values[kept["node"]] for key, values in nodes.items()})
                yield {"rank": np.full(touches.sum(), rank), **kept}

    def _operations(self, rank: int, events: Columns) -> Columns:
        import numpy as np

        counts = events["operations"]
        calls = {key: np.repeat(values, counts) for key, values in events.items()}
        rows = (
            calls["operation_row"]
            + np.arange(counts.sum())
            - np.repeat(counts.cumsum() - counts, counts)
        )
        operations = self._picked("operations", rows)
        envelopes = self._picked(
            "envelopes", operations["envelope"] + self._rows("envelopes", rank).start
        )
        return {**calls, **operations, **envelopes, "operation": envelopes["kind"]}

    def _picked(self, table: str, rows: Any) -> Columns:
        low, high = (int(rows.min()), int(rows.max()) + 1) if len(rows) else (0, 0)
        return {
            key: values[rows - low] for key, values in self._read(table, slice(low, high)).items()
        }


class _Ends:
    """The ends of the timeline's events, read one at a time."""

    def __init__(self, timeline: Any) -> None:
        self._starts, self._durations = timeline["start_ns"], timeline["duration_ns"]

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, row: int) -> int:
        return int(self._starts[row]) + int(self._durations[row])


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value.item() if getattr(value, "size", 0) == 1 else value


def _frame(columns: Columns) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(columns)


def _table(rows: Iterable[tuple[Any, ...]], columns: str) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(list(rows), columns=columns.split()).astype({"line": "Int64"})


def _joined(parts: list[Columns], keys: list[str]) -> Columns:
    import numpy as np

    return {
        key: np.concatenate([np.empty(0, "i8"), *(part[key] for part in parts)]) for key in keys
    }


def _known(numbers: pd.Series[Any]) -> pd.Series[Any]:
    """With NA where the trace has -1 for unknown."""
    return numbers.astype("Int64").mask(numbers < 0)


def _named(numbers: pd.Series[Any], names: dict[int, str]) -> pd.Series[Any]:
    return numbers.map(dict.fromkeys(numbers.unique(), "unknown") | names)


def _in_seconds(frame: pd.DataFrame) -> pd.DataFrame:
    times = {column: f"{column[:-2]}s" for column in frame.columns if column.endswith("_ns")}
    for column in times:
        frame[column] = frame[column].astype("float64") / 1e9
    return frame.rename(columns=times)
