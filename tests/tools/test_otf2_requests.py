"""OTF2 gets the messages and collectives of MPI 4, and intercommunicators."""

import json
import re

READ_EVENTS = """
import json, otf2
with otf2.reader.open("out/traces.otf2") as trace:
    print(json.dumps([
        [type(event).__name__, {key: str(value) for key, value in vars(event).items()}]
        for place, event in trace.events if place.group.name == "MPI Rank 1"
    ]))
"""


def export(job, ranks, text):
    job.mpirun(ranks, job.script(text), stack="conda")
    job.run("mpyprof-export", "--to", "otf2", "trace.h5", "-o", "out")
    printed = job.run("otf2-print", "-Werror", "--show-all", "out/traces.otf2")
    assert printed.stderr == ""
    return printed.stdout


def test_persistent_partitioned_and_exchanged(job):
    script = """
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        other = 1 - world.rank
        gather = world.Allgather_init(bytearray(3), bytearray(6))
        scatter = world.Scatter_init(bytearray(10), bytearray(5), 0)
        parts = (world.Precv_init if world.rank else world.Psend_init)(bytearray(32), 4, other, 9)
        for request in scatter, gather, parts:
            request.Start()
            if request is parts and world.rank == 0:
                parts.Pready_range(0, 3)
            request.Wait()
            request.Free()
        world.Isendrecv(bytearray(6 + world.rank), other, 3, bytearray(64)).Wait()
    """
    printed = export(job, 2, script)
    assert "CANCELLED" not in printed
    assert printed.count("MPI_ISEND ") == printed.count("MPI_ISEND_COMPLETE ") == 3
    rows = json.loads(job.run("/usr/bin/python3", "-c", READ_EVENTS).stdout)

    def columns(kind, *keys):
        return [tuple(fields[key] for key in keys) for name, fields in rows if name == kind]

    assert columns("MpiIrecv", "sender", "msg_tag", "msg_length") == [
        ("0", "9", "32"),
        ("0", "3", "6"),
    ]
    assert columns("NonBlockingCollectiveComplete", "collective_op", "size_received") == [
        ("CollectiveOp.SCATTER", "5"),
        ("CollectiveOp.ALLGATHER", "0"),
    ]


def test_intercommunicator(job):
    script = """
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        rank = world.rank
        both = world.Split(rank == 1, -rank).Create_intercomm(0, world, 2 if rank == 1 else 1).Dup()
        both.Set_name("bridge")
        both.Bcast(bytearray(7), [MPI.ROOT, 1, MPI.PROC_NULL][rank])
        if rank:
            both.Sendrecv_replace(bytearray(5), 0)
    """
    printed = export(job, 3, script)
    sides = re.search(r'INTER_COMM .*"bridge".* A: "" <(\d+)>.* B: "" <(\d+)>', printed).groups()
    members = [re.search(rf"\nGROUP +{side} .*Members?: (.*)", printed)[1] for side in sides]
    assert sorted(re.findall(r"(\d+) \(", text) for text in members) == [["1"], ["2", "0"]]
    assert sorted(re.findall(r"Operation: BCAST.*Root: (\w+)", printed)) == [
        "0",
        "SELF",
        "THIS_GROUP",
    ]
    assert sorted(re.findall(r'MPI_RECV .*Sender: (\d).*"bridge"', printed)) == ["1", "2"]
