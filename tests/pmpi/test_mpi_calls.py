"""What the wrappers record."""

import sys
from collections import Counter

import pytest
from harness import PROGRAMS, STACKS, TOP, compiled
from trace_reader import ANY, NONE, matched_messages, mpi_calls, table


def operations(job, rank, name=None):
    chosen = (e for e in mpi_calls(job.trace, rank) if name in (None, e.name))
    return [operation for event in chosen for operation in event.operations]


def test_table_agrees_with_mpichs_own_prototypes(job):
    generate = [sys.executable, TOP / "pmpi/generate.py", TOP / "pmpi/functions.txt"]
    prototypes = job.run(*generate, "prototypes").stdout
    assert prototypes.count("int MPI_") > 300
    source = job.script(f"#include <mpi.h>\n{prototypes}", "check.c")
    job.run(STACKS["mpich5"].mpicc, "-fsyntax-only", "-Werror", source, env={"MPICH_CC": "cc"})


@pytest.mark.parametrize("stack", ["debian", "mpich5", "openmpi4", "openmpi5", "abi"])
def test_point_to_point(job, stack):
    job.mpirun(2, compiled("point_to_point.c", compiler=STACKS[stack].mpicc), stack=stack)
    back = [15, 15, 16]
    forth = [*range(1, 14), 14, 14, 14, *range(100, 140), *back]
    assert job.summary().messages() == {
        (0, 1): (len(forth), 4 * sum(forth)),
        (1, 0): (3, 4 * sum(back)),
    }
    pairs = matched_messages(job.trace)
    assert sorted(size for _, _, size in pairs) == sorted(4 * tag for tag in forth + back)
    assert all(send.start <= receive.end for send, receive, _ in pairs)
    completers = {size // 4: receive.name[4:] for _, receive, size in pairs}
    assert [completers[tag] for tag in range(5, 14)] == (
        ["Wait", "Waitany", "Waitsome", "Test", "Testany", "Testall", "Testsome", "Mrecv", "Wait"]
    )

    everything = operations(job, 1)
    arrived = [o for o in everything if o.kind == "receive"]
    assert {(o.peer, o.comm["name"]) for o in arrived} == {(0, "reversed")}
    assert all(o.bytes == 4 * o.tag for o in arrived)
    posted = {o.request: o for o in everything if o.kind == "post_receive"}
    ended = [o.request for o in everything if o.kind in ("receive", "cancelled") and o.request]
    assert sorted(ended) == sorted(posted)
    assert [posted[o.request][2:4] for o in arrived if o.tag == 5] == [(ANY, ANY)]
    assert [posted[o.request].tag for o in everything if o.kind == "cancelled"] == [99]
    assert [e.calls for e in mpi_calls(job.trace, 0) if e.name == "MPI_Iprobe"] == [1000]
    begun = Counter(o.request for o in operations(job, 0) if o.kind == "send" and o.request)
    assert begun and begun == Counter(o.request for o in operations(job, 0) if o.kind == "done")


COLLECTIVES = {
    "Barrier": ("barrier", [0, 0, 0]),
    "Bcast": ("one_to_all", [5, 5, 5]),
    "Reduce": ("all_to_one", [5, 5, 5]),
    "Allreduce": ("all_to_all", [5, 5, 5]),
    "Scan": ("prefix", [5, 5, 5]),
    "Exscan": ("prefix", [5, 5, 5]),
    "Reduce_scatter": ("all_to_all", [6, 6, 6]),
    "Reduce_scatter_block": ("all_to_all", [6, 6, 6]),
    "Gather": ("all_to_one", [2, 2, 2]),
    "Gatherv": ("all_to_one", [1, 2, 3]),
    "Scatter": ("one_to_all", [2, 6, 2]),
    "Scatterv": ("one_to_all", [1, 6, 3]),
    "Allgather": ("all_to_all", [2, 2, 2]),
    "Allgatherv": ("all_to_all", [1, 2, 3]),
    "Alltoall": ("all_to_all", [6, 6, 6]),
    "Alltoallv": ("all_to_all", [6, 6, 6]),
    "Alltoallw": ("all_to_all", [6, 6, 6]),
    "Neighbor_allgather": ("neighbour", [2, 2, 2]),
    "Neighbor_allgatherv": ("neighbour", [2, 2, 2]),
    "Neighbor_alltoall": ("neighbour", [4, 4, 4]),
    "Neighbor_alltoallv": ("neighbour", [4, 4, 4]),
    "Neighbor_alltoallw": ("neighbour", [4, 4, 4]),
}


@pytest.mark.parametrize("stack", ["conda", "openmpi5"])
def test_collectives_in_every_form(job, stack):
    job.mpirun(3, PROGRAMS / "collectives.py", stack=stack)
    for rank in range(3):
        recorded = mpi_calls(job.trace, rank)[2:-1]
        expected = []
        for name, (kind, counts) in COLLECTIVES.items():
            root = 1 if kind in ("one_to_all", "all_to_one") else NONE
            moved, done = [(kind, root, 8 * counts[rank])], [("done", NONE, 0)]
            expected += [(name, moved), ("I" + name.lower(), moved), ("Wait", done)]
            expected += [
                (name + "_init", [("init_order", NONE, 0)]),
                ("Start", moved),
                ("Wait", done),
                ("Request_free", []),
            ]
        assert [
            (e.name[4:], [(o.kind, o.peer, o.bytes) for o in e.operations]) for e in recorded
        ] == expected


@pytest.mark.parametrize("stack", ["debian", "openmpi4"])
def test_communicators_have_one_id_on_all_members(job, stack):
    script = job.script("""
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        def name(comm, text):
            if comm != MPI.COMM_NULL:
                comm.Set_name(text)
            return comm
        name(world.Dup(), "first").Free()
        name(world.Dup(), "second")
        third, request = world.Idup()
        request.Wait()
        name(third, "third")
        half = name(world.Split(world.rank % 2), f"half {world.rank % 2}")
        if world.rank != 1:
            shuffled = name(world.Create_group(world.group.Incl([3, 0, 2])), "shuffled")
            shuffled.Sendrecv_replace(bytearray(3), (shuffled.rank + 1) % 3, 0, MPI.ANY_SOURCE)
        inter = name(half.Create_intercomm(0, world, 1 - world.rank % 2), "inter")
        inter.Sendrecv_replace(bytearray(5), half.rank, 0, MPI.ANY_SOURCE)
        inter.Bcast(bytearray(7), root=[MPI.ROOT, 0, MPI.PROC_NULL, 0][world.rank])
        name(inter.Merge(world.rank % 2), "merged")
    """)
    job.mpirun(4, script, stack=stack)
    rows = [row for row in table(job.trace, "communicators") if row["name"] != "MPI_COMM_SELF"]
    members = Counter((row["name"], row["id"]) for row in rows)
    assert sorted((name, count) for (name, _), count in members.items()) == [
        ("MPI_COMM_WORLD", 4), ("first", 4), ("half 0", 2), ("half 1", 2), ("inter", 4),
        ("merged", 4), ("second", 4), ("shuffled", 3), ("third", 4),
    ]  # fmt: skip
    assert len({identity for _, identity in members}) == len(members)
    assert job.summary().messages() == {
        (3, 0): (1, 3), (0, 2): (1, 3), (2, 3): (2, 8), (0, 1): (1, 5), (1, 0): (1, 5), (3, 2): (1, 5),
    }  # fmt: skip
    assert len(matched_messages(job.trace)) == 7
    broadcasts = [operations(job, rank, "MPI_Bcast")[0] for rank in range(4)]
    assert [(o.peer, o.bytes) for o in broadcasts] == [(0, 7), (0, 7), (NONE, 0), (0, 7)]


def test_mpi_4_messages(job):
    script = job.script("""
        from mpi4py import MPI
        world, buffer = MPI.COMM_WORLD, bytearray(32)
        request = (world.Precv_init if world.rank else world.Psend_init)(buffer, 4, 1 - world.rank, 9)
        for _ in range(2):
            request.Start()
            if world.rank == 0:
                request.Pready_range(0, 3)
            request.Wait()
        request.Free()
        other = 1 - world.rank
        world.Isendrecv(bytearray(6), other, 3, buffer, other, 3).Wait()
    """)
    job.mpirun(2, script, stack="conda")
    assert job.summary().messages() == {(0, 1): (3, 70), (1, 0): (1, 6)}
    started = operations(job, 1, "MPI_Start")
    assert [(o.kind, o.peer, o.tag, o.bytes) for o in started] == [
        ("init_order", NONE, 0, 1), ("partitioned_receive", 0, 9, 32),
        ("init_order", NONE, 0, 2), ("partitioned_receive", 0, 9, 32),
    ]  # fmt: skip
    posted, sent = operations(job, 0, "MPI_Isendrecv")
    ended = operations(job, 0, "MPI_Wait")[-1]
    assert posted.request == sent.request == ended.request
    assert (ended.kind, ended.bytes) == ("done", 0), "MPICH's status for it is not to be trusted"


@pytest.mark.parametrize("stack", ["debian", "openmpi4"])
def test_one_sided_and_files(job, stack):
    script = job.script("""
        from mpi4py import MPI
        import numpy as np
        world = MPI.COMM_WORLD
        other = 1 - world.rank
        window = MPI.Win.Allocate(800, 8, comm=world)
        window.Set_name("field")
        window.Fence()
        window.Put(np.zeros(10), other)
        window.Fence()
        window.Lock(other)
        window.Rget(np.zeros(20), other).Wait()
        window.Accumulate(np.zeros(30), other)
        window.Fetch_and_op(np.zeros(1), np.zeros(1), other)
        window.Unlock(other)
        window.Free()
        file = MPI.File.Open(world, "data.bin", MPI.MODE_CREATE | MPI.MODE_RDWR)
        file.Write_at_all(100 * world.rank, bytearray(100))
        file.Sync()
        file.Iread_at(0, bytearray(50)).Wait()
        file.Read_at(150, bytearray(1000))
        file.Close()
    """)
    job.mpirun(2, script, stack=stack)
    moved = [(o.kind, o.comm["name"], o.peer, o.bytes) for o in operations(job, 0) if o.bytes]
    assert moved == [
        ("put", "field", 1, 80), ("get", "field", 1, 160), ("accumulate", "field", 1, 240),
        ("accumulate", "field", 1, 8), ("write", "data.bin", NONE, 100),
        ("read", "data.bin", NONE, 50), ("read", "data.bin", NONE, 50),
    ]  # fmt: skip
    summary = job.summary()
    assert summary.calls("MPI_Win_fence") == [2, 2]
    assert not {"MPI_Allreduce", "MPI_Bcast", "MPI_Comm_dup", "MPI_Barrier"} & summary.names()


@pytest.mark.parametrize("stack", ["conda", "openmpi4"])
def test_threads_share_requests_safely(job, stack):
    job.mpirun(1, compiled("threads.c", compiler=STACKS[stack].mpicc), stack=stack)
    assert job.summary().messages() == {(0, 0): (8004, 2000 * 40 + 16)}
    assert len(matched_messages(job.trace)) == 8004
    everything = operations(job, 0)
    posted = {o.request: o.tag for o in everything if o.kind == "post_receive"}
    assert {o.request: o.tag for o in everything if o.kind == "receive"} == posted
    assert len(posted) == 8004


def test_count_beyond_two_gigabytes(job):
    script = job.script("""
        from mpi4py import MPI
        import numpy as np
        size = 2**31 + 8
        MPI.COMM_SELF.Sendrecv(np.zeros(size, "u1"), 0, 0, np.empty(size, "u1"))
    """)
    job.mpirun(1, script, stack="conda")
    assert [o.bytes for o in operations(job, 0, "MPI_Sendrecv")] == [2**31 + 8] * 2
