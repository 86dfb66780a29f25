"""A call that repeats an earlier one takes a short path. Whatever differs must still show."""

import itertools

import pytest
from harness import wait_until
from trace_reader import KINDS, events, table

TIMES = 300
PROGRAM = f"""
    from mpi4py import MPI
    world, room = MPI.COMM_WORLD, bytearray(64)
    other = 1 - world.rank
    def exchange(comm, kind=MPI.BYTE, tag=1, to=other):
        for _ in range({TIMES}):
            comm.Sendrecv([bytes(64), 2, kind], to, tag, room, to)
    def one_way(tags):
        for tag in tags:
            if world.rank: world.Send([room, 3, MPI.BYTE], 0, tag)
            else: world.Recv(room, MPI.ANY_SOURCE)
    exchange(world)
    # A handle that is freed comes back with another meaning.
    for size in (4, 8):
        kind = MPI.BYTE.Create_contiguous(size).Commit()
        exchange(world, kind)
        kind.Free()
    for key in (world.rank, other):
        comm = world.Split(0, key)
        exchange(comm, to=0 if key else 1, tag=2)
        exchange(comm, to=comm.rank, tag=2)
        comm.Free()
    exchange(world, to=MPI.PROC_NULL)
    one_way([5] * {TIMES} + [6] * {TIMES})
    # Other envelopes take the places that the repeated ones had in the spool.
    one_way(tag for i in range(2000) for tag in (5, 100 + i))
"""


def expected_of_rank_0():
    def both(peer, tag, size):
        return [[("send", peer, tag, size), ("receive", peer, tag, size)]] * TIMES

    tags = [5] * TIMES + [6] * TIMES + [tag for i in range(2000) for tag in (5, 100 + i)]
    return [
        *itertools.chain(*(both(1, 1, size) for size in (2, 8, 16))),
        *(both(1, 2, 2) + both(0, 2, 2)) * 2,
        *[[]] * TIMES,
        *([("receive", 1, tag, 3)] for tag in tags),
    ]


def assert_totals(summary):
    exchanged = (5 * TIMES, TIMES * (2 + 8 + 16 + 2 + 2))
    one_way = 2 * TIMES + 4000
    assert summary.messages() == {
        (0, 0): (2 * TIMES, 4 * TIMES),
        (0, 1): exchanged,
        (1, 0): (exchanged[0] + one_way, exchanged[1] + 3 * one_way),
        (1, 1): (2 * TIMES, 4 * TIMES),
    }
    assert summary.calls("MPI_Sendrecv") == [8 * TIMES] * 2
    assert summary.function("MPI_Recv")["bytes"] == [3 * one_way, 0]


@pytest.mark.parametrize("stack", ["debian", "openmpi4"])
def test_each_call_has_its_own_operations(job, stack):
    job.mpirun(2, job.script(PROGRAM), stack=stack)
    assert [
        [(o.kind, o.peer, o.tag, o.bytes) for o in event.operations]
        for event in events(job.trace, 0)
        if event.name in ("MPI_Sendrecv", "MPI_Recv")
    ] == expected_of_rank_0()
    assert_totals(job.summary())


def test_totals_stay_exact_past_the_end_of_the_timeline(job):
    """A limit on the size of files, and more calls than can wait in memory, end the timeline."""
    ending = """
    import resource, signal
    from mpi4py import MPI
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    for _ in range(3_000_000): MPI.COMM_SELF.Barrier()
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    """
    job.mpirun(2, job.script(ending + PROGRAM))
    assert all(row["timeline_end_ns"] < row["end_ns"] for row in table(job.trace, "ranks"))
    assert_totals(job.summary())


def test_a_hang_in_a_repeated_call_names_its_peer(job):
    script = job.script("""
        import signal
        from mpi4py import MPI
        world, room = MPI.COMM_WORLD, bytearray(8)
        for i in range(200 - world.rank):
            if i == 199:
                open("last", "w").close()
            for tag in (3, 4):
                world.Sendrecv(b"", 1 - world.rank, tag, room, 1 - world.rank, tag)
        signal.pause()
    """)

    def is_stuck():
        return "MPI_Sendrecv" in job.run("mpyprof-top", "--once", job.spool).stdout

    with job.start(*job.launch(2, script)) as launcher:
        wait_until((job.folder / "last").exists)
        wait_until(is_stuck, step=0.1)
        launcher.terminate()
        launcher.wait(60)
    job.wait_for_keeper()
    job.run("mpyprof-recover", *job.checkpoints(), "-o", "trace.h5")
    waits = table(job.trace, "waits", 0)
    assert [(KINDS[w["kind"]], w["peer"], w["tag"]) for w in waits] == [
        ("receive", 1, 3),
        ("send", 1, 3),
    ]
