"""Writes what the ranks of a made-up run have recorded as a trace file."""

import re
import runpy

import h5py
import numpy as np
from harness import TOP

_FORMAT = runpy.run_path(TOP / "pyhooks/python/mpyprof/_format.py")
TABLES = _FORMAT["TABLES"]
TEXT_COLUMNS = {
    (table.lower(), column)
    for table, columns in re.findall(
        r"(?s)#define (\w+)_COLUMNS(.*?)(?=#define)", _FORMAT["_TABLES"]
    )
    for column in re.findall(r"X\(T, (\w+), TEXT", columns)
}
FUNCTION_KINDS = {name: number for number, name in _FORMAT["FUNCTION_KINDS"].items()}
OPERATION_KINDS = {name: number for number, name in _FORMAT["OPERATION_KINDS"].items()}

# The values of a column that nothing sets, where they are neither 0 nor those of an older trace.
DEFAULTS = {
    "ranks": {
        "cpu_count": 1,
        "peak_memory_bytes": 50 << 20,
        "peak_flops_per_s": -1,
        "peak_bytes_per_s": -1,
        "blas_threads": -1,
        "lost_calls": 0,
        "lost_threads": 0,
        "lost_children": 0,
        "lost_device_records": 0,
        "device_wait_ns": 0,
        "io_skipped": 0,
    },
}


def finish_rows(rank, recorders, ranks_per_host):
    """Adds the tables that are known only when the rank has ended."""
    run = rank.run
    rows = rank.rows
    number = run.numbers[rank.number]
    pid = 1000 + number
    for recorder in recorders:
        rows["timeline"] += recorder.timeline
        rows["operations"] += recorder.operations
        rows["threads"].append(
            {
                "pid": pid,
                "thread_id": pid + 100_000 * recorder.index,
                "main": recorder.index == 0,
                "events": len(recorder.timeline),
                "operations": len(recorder.operations),
                **(recorder.activity if rank.sees_activity else {}),
            }
        )
    rows["totals"] = [{"function": f, **sums} for f, sums in sorted(rank.totals.items())]
    rows["messages"] = [{"to": to, **sums} for to, sums in sorted(rank.messages.items())]
    for (function, line, source), sums in sorted(rank.lines.items()):
        rows["lines"].append({"function": function, "line": line, "source": source, **sums})
    for comm in rank.communicators:
        rows["communicators"].append(
            {
                "id": comm.id,
                "name": comm.name,
                "size": len(comm.members),
                "rank": number if comm is rank.world else comm.members.index(rank.number),
                "collectives": rank.counts[comm],
            }
        )
    for envelope in rank.envelopes:
        rows["envelopes"].append(
            {
                "kind": OPERATION_KINDS[envelope.kind],
                "communicator": rank.communicators.get(envelope.communicator, -1),
                "peer": run.numbers[envelope.peer] if envelope.peer >= 0 else envelope.peer,
                "tag": envelope.tag,
                "bytes": envelope.bytes,
            }
        )
    span_ns = recorders[0].span_end_ns
    end_ns = max(recorder.now_ns for recorder in recorders)
    row = {
        "host": f"node{rank.number // ranks_per_host}",
        "pid": pid,
        "cpus": str(rank.number % ranks_per_host),
        "span_end_ns": span_ns,
        "end_ns": end_ns,
        "timeline_end_ns": end_ns,
        "io_ns": rank.io_ns,
        "useful_ns": span_ns - rank.columns["mpi_ns"],
    }
    rows["ranks"] = [row | rank.columns]


def write_table(file, name, rows):
    """It uses h5py's lower level, which makes the hundreds of columns several times as fast."""
    group = file.create_group(name)
    space = h5py.h5s.create_simple((len(rows),))
    for column, absent in TABLES[name].items():
        is_text = (name, column) in TEXT_COLUMNS
        default = DEFAULTS.get(name, {}).get(column, "" if is_text else absent or 0)
        values = [row.get(column, default) for row in rows]
        if is_text:
            encoded = [value.encode() for value in values]
            width = max(map(len, encoded), default=0) + 1
            array = np.array(encoded, h5py.string_dtype("utf-8", width))
            stored_as = h5py.h5t.py_create(array.dtype, logical=True)
        else:
            array = np.array(values, "i8")
            stored_as = h5py.h5t.NATIVE_INT64
        dataset = h5py.h5d.create(group.id, column.encode(), stored_as, space)
        if rows:
            dataset.write(space, space, array, stored_as)


def write_attributes(file, rank_rows):
    useful_ns = [row["useful_ns"] for row in rank_rows]
    runtime_ns = max(row["span_end_ns"] for row in rank_rows)
    mean_ns = sum(useful_ns) / len(useful_ns)
    attributes = {
        "format": "mpyprof trace",
        "format_version": 1,
        "producer": "made up",
        "writer": "serial",
        "ranks": len(rank_rows),
        "complete": 1,
        "start_unix_ns": 1_700_000_000 * 10**9,
        "run": "000000000000",
        "job_id": "",
        "command": "python app.py",
        "mpi_library": "MPICH 4.0.2",
        "python": "3.11.2",
        "mode": 1,
        "runtime_s": runtime_ns / 1e9,
        "load_balance": mean_ns / max(useful_ns) if mean_ns else np.nan,
        "communication_efficiency": max(useful_ns) / runtime_ns if runtime_ns else np.nan,
        "parallel_efficiency": mean_ns / runtime_ns if runtime_ns else np.nan,
    }
    for name, value in attributes.items():
        if isinstance(value, str):
            file.attrs.create(name, value, dtype=h5py.string_dtype("utf-8", len(value) + 1))
        else:
            file.attrs[name] = value


def write_file(path, run, recorders, ranks_per_host):
    """`recorders` holds each rank's list of them."""
    tables = {name: [] for name in TABLES}
    for rank in sorted(recorders, key=lambda rank: run.numbers[rank.number]):
        tables["index"].append({name: len(tables[name]) for name in TABLES["index"]})
        finish_rows(rank, recorders[rank], ranks_per_host)
        for name, rows in rank.rows.items():
            tables[name] += rows
    tables["index"].append({name: len(tables[name]) for name in TABLES["index"]})
    for function in run.functions:
        tables["functions"].append(function._asdict() | {"kind": FUNCTION_KINDS[function.kind]})
    with h5py.File(path, "w") as file:
        write_attributes(file, tables["ranks"])
        for name, rows in tables.items():
            write_table(file, name, rows)
