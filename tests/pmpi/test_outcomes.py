"""Calls that fail, or that move less than they were asked to."""

import re

import pytest
from harness import STACKS, compiled
from trace_reader import events

pytestmark = pytest.mark.untimed


@pytest.mark.parametrize("stack", ["debian", "mpich5", "openmpi4", "openmpi5", "abi"])
def test_errors_are_those_of_the_plain_run(job, stack):
    program = compiled("failing_receives.c", compiler=STACKS[stack].mpicc)
    plain = job.run(*STACKS[stack].mpirun, "-np", 2, program).stdout
    assert len(plain.splitlines()) == 32 and "handler" in plain
    recorded = job.mpirun(2, program, stack=stack).stdout
    # docs/recording.md says how a failing MPI_Waitall without statuses can differ on the others.
    exempt = "" if stack == "openmpi4" else r"way 3, persistent ., ignores 1.*"
    assert re.sub(exempt, "", recorded) == re.sub(exempt, "", plain)
    matching = job.summary("--waits")["matching"]
    assert (matching["messages"], matching["unmatched_messages"]) == (64, 0)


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
    moved = [(e.name, o) for e in events(job.trace, 0) for o in e.operations if o.bytes]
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
        [o.bytes for e in events(job.trace, rank) for o in e.operations if o.kind == "neighbour"]
        for rank in range(2)
    ] == [[8, 5, 0], [8, 3, 0]]
