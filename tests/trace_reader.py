"""Reads a trace with plain h5py, as docs/trace-format.md tells a user to."""

from collections import defaultdict, namedtuple

import h5py

KINDS = (
    "- send receive post_receive probe done cancelled released barrier one_to_all all_to_one "
    "all_to_all prefix neighbour manage put get accumulate window_sync read write "
    "partitioned_send partitioned_receive kernel skipped_sends skipped_receives "
    "skipped_collectives cancel init_order partitions_ready remote_group"
).split()
NONE, ANY, OUTSIDE = -1, -2, -3

Event = namedtuple("Event", "name start end thread calls operations")
Operation = namedtuple("Operation", "kind comm peer tag bytes request")


def table(trace, name, rank=None):
    """A list of dictionaries, one a row."""
    with h5py.File(trace) as file:
        rows = (
            slice(None) if rank is None else slice(*map(int, file["index"][name][rank : rank + 2]))
        )
        columns = {key: column[rows].tolist() for key, column in file[name].items()}
    return [
        {
            key: v.decode(errors="replace") if isinstance(v, bytes) else v
            for key, v in zip(columns, row)
        }
        for row in zip(*columns.values())
    ]


def facts(trace):
    with h5py.File(trace) as file:
        return {k: v.decode() if isinstance(v, bytes) else v for k, v in file.attrs.items()}


def events(trace, rank):
    functions, nodes = table(trace, "functions"), table(trace, "nodes", rank)
    envelopes, comms = table(trace, "envelopes", rank), table(trace, "communicators", rank)
    operations = iter(table(trace, "operations", rank))

    def next_operation():
        row = next(operations)
        e = envelopes[row["envelope"]]
        comm = comms[e["communicator"]] if e["communicator"] >= 0 else None
        return Operation(KINDS[e["kind"]], comm, e["peer"], e["tag"], e["bytes"], row["request"])

    return [
        Event(
            functions[nodes[row["node"]]["function"]]["name"],
            row["start_ns"],
            row["start_ns"] + row["duration_ns"],
            nodes[row["node"]]["thread"],
            row["calls"],
            [next_operation() for _ in range(row["operations"])],
        )
        for row in table(trace, "timeline", rank)
    ]


def mpi_calls(trace, rank):
    """Any other call may be on the timeline by chance, if it happened to be slow."""
    return [event for event in events(trace, rank) if event.name.startswith("MPI_")]


def kernel_calls(trace, rank=0):
    """Each as (name, shape, flops)."""
    envelopes, rows = table(trace, "envelopes", rank), iter(table(trace, "operations", rank))
    found = [
        (e.name, envelopes[next(rows)["envelope"]])
        for e in events(trace, rank)
        for _ in e.operations
    ]
    return [
        (name, (e["m"], e["n"], e["k"]), e["flops"])
        for name, e in found
        if KINDS[e["kind"]] == "kernel"
    ]


def matched_messages(trace):
    """Pairs each send with its receive from the file alone: (send event, receive event, bytes)."""
    sent, received = defaultdict(list), defaultdict(list)
    for rank in range(facts(trace)["ranks"]):
        everything = [
            (e, o) for e in sorted(events(trace, rank), key=lambda e: e.start) for o in e.operations
        ]
        cancelled = {o.request for _, o in everything if o.kind == "cancelled"}
        for event, o in everything:
            if o.kind == "send" and o.request not in cancelled:
                sent[o.comm["id"], rank, o.peer, o.tag].append((event, o.bytes))
            elif o.kind == "receive":
                received[o.comm["id"], o.peer, rank, o.tag].append((event, o.bytes))
    sizes = [{key: [size for _, size in side[key]] for key in side} for side in (sent, received)]
    assert sizes[0] == sizes[1]
    return [(s, r, size) for key in sent for (s, size), (r, _) in zip(sent[key], received[key])]
