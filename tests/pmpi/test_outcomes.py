"""Calls that fail, or that move less than they were asked to."""

import pytest
from harness import STACKS, compiled, usually
from trace_reader import mpi_calls


@pytest.mark.parametrize(
    "stack", usually(["debian", "openmpi4", "abi"], "conda", "mpich5", "openmpi5")
)
def test_errors_are_those_of_the_plain_run(job, stack):
    program = compiled("failing_receives.c", compiler=STACKS[stack].mpicc)
    plain = job.run(*STACKS[stack].mpirun, "-np", 2, program).stdout
    assert len(plain.splitlines()) == 96 and "handler" in plain
    assert job.mpirun(2, program, stack=stack).stdout == plain
    matching = job.summary("--waits")["matching"]
    assert (matching["messages"], matching["unmatched_messages"]) == (192, 0)


@pytest.mark.parametrize("stack", ["mpich5", "openmpi4", "openmpi5"])
def test_ignored_statuses_are_still_read(job, stack):
    script = job.script("""
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        if world.rank == 0:
            for size in [*range(40), *range(40)]:
                world.Send(bytearray(size), 1, tag=size)
        else:
            requests = [world.Recv_init(bytearray(64)) for _ in range(40)]
            for request in requests:
                request.Start()
            MPI.Request.Waitall(requests)
            for _ in range(20):
                requests[0].Start()
                pair = [requests[0], MPI.REQUEST_NULL, world.Irecv(bytearray(64))]
                while not MPI.Request.Testall(pair):
                    pass
    """)
    job.mpirun(2, script, stack=stack)
    operations = [o for e in mpi_calls(job.trace, 1) for o in e.operations if o.kind == "receive"]
    assert [(o.peer, o.tag, o.bytes) for o in operations] == 2 * [(0, i, i) for i in range(40)]


@pytest.mark.parametrize("stack", ["openmpi4", "openmpi5"])
def test_a_failure_ends_the_wait_for_a_message_that_is_yet_to_be_sent(job, stack):
    script = job.script("""
        import mpi4py
        mpi4py.rc.threads = False  # with threads, Open MPI 4.1 hangs here by itself
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        if world.rank == 0:
            world.Send(bytearray(64), 1, tag=0)
            world.Send(bytearray(3), 1, tag=1)
            world.Barrier()
            world.Barrier()
            world.Send(bytearray(5), 1, tag=2)
        else:
            requests = [world.Recv_init(bytearray(8), 0, tag) for tag in range(3)]
            MPI.Prequest.Startall(requests)
            world.Barrier()
            try:
                MPI.Request.Waitall(requests)
            except MPI.Exception:
                print("raised")
            world.Barrier()
            requests[2].Wait()
    """)
    assert job.mpirun(2, script, stack=stack).stdout == "raised\n"
    received = [
        (e.name, o.bytes)
        for e in mpi_calls(job.trace, 1)
        for o in e.operations
        if o.kind == "receive" and o.tag > 0
    ]
    assert received == [("MPI_Waitall", 3), ("MPI_Wait", 5)]


# Open MPI 4.1 hangs by itself in a non-blocking read past the end of a file.
@pytest.mark.parametrize("stack", ["conda", "debian"])
def test_reads_count_what_they_got(job, stack):
    script = job.script("""
        from mpi4py import MPI
        file = MPI.File.Open(MPI.COMM_SELF, "data.bin", MPI.MODE_CREATE | MPI.MODE_RDWR)
        file.Write_at(0, bytearray(100))
        room = bytearray(4096)
        file.Read_at(10, room)
        file.Iread_at(20, room).Wait()
        file.Read_at_all_begin(30, room)
        file.Read_at_all_end(room)
        file.Close()
    """)
    job.mpirun(1, script, stack=stack)
    moved = [(e.name, o) for e in mpi_calls(job.trace, 0) for o in e.operations if o.bytes]
    assert [(name, o.bytes) for name, o in moved if o.kind == "read"] == [
        ("MPI_File_read_at", 90),
        ("MPI_Wait", 80),
        ("MPI_File_read_at_all_end", 70),
    ]


@pytest.mark.parametrize("stack", ["conda", "openmpi4"])
def test_nothing_is_sent_past_the_edge_of_a_grid(job, stack):
    script = job.script("""
        from mpi4py import MPI
        line = MPI.COMM_WORLD.Create_cart([2], periods=[False])
        line.Neighbor_alltoall(bytearray(16), bytearray(16))
        line.Neighbor_alltoallv([bytearray(8), [3, 5]], [bytearray(8), [5, 3]])
        MPI.COMM_SELF.Create_cart([1], periods=[False]).Neighbor_allgather(bytearray(4), bytearray(8))
    """)
    job.mpirun(2, script, stack=stack)
    assert [
        [o.bytes for e in mpi_calls(job.trace, rank) for o in e.operations if o.kind == "neighbour"]
        for rank in range(2)
    ] == [[8, 5, 0], [8, 3, 0]]
