"""At MPI_Finalize a rank waits for the others only while they are sure to come."""

import pytest
from harness import PROGRAMS, STACKS, TWO_NODES, compiled, python, resting, said, usually
from trace_reader import facts


@pytest.mark.parametrize(
    "stack", usually(["debian", "openmpi4", "abi"], "conda", "mpich5", "openmpi5")
)
def test_delete_callbacks_communicate_once_and_in_their_order(job, stack):
    script = job.script("""
        from mpi4py import MPI
        world, alone = MPI.COMM_WORLD, MPI.COMM_SELF
        def send(comm, keyval, number):
            world.Send(bytes([number]), 1)
        def meet(*unused):
            world.Barrier()
        if world.rank == 0:
            keys = [MPI.Comm.Create_keyval(delete_fn=each) for each in (meet, send, send, send)]
            for number, key in enumerate(keys):
                alone.Set_attr(key, number)
            alone.Delete_attr(keys[2])
        else:
            received = [bytearray(1) for _ in range(3)]
            for buffer in received:
                world.Recv(buffer, 0)
            world.Barrier()
            print(*(buffer[0] for buffer in received))
        MPI.Finalize()
    """)
    done = job.mpirun(2, script, stack=stack, timeout=30, FINALIZE_WAIT=0)
    assert (done.stdout, said(done)) == ("2 3 1\n", [f"wrote {job.trace}"])
    assert facts(job.trace)["writer"] == STACKS[stack].writer
    assert job.summary().messages() == {(0, 1): (3, 3)}


@pytest.mark.parametrize("stack", usually(["mpich5", "openmpi5", "abi"], "debian", "openmpi4"))
def test_a_callback_runs_though_its_keyval_was_freed(job, stack):
    program = compiled("sends_at_finalize.c", compiler=STACKS[stack].mpicc)
    assert job.mpirun(2, program, stack=stack, timeout=30, FINALIZE_WAIT=0).stdout == "7\n"
    assert job.summary().messages() == {(0, 1): (1, 4)}


@pytest.mark.parametrize("launcher", [["mpirun.mpich"], TWO_NODES])
def test_a_callback_from_fortran_ends_with_a_whole_trace(job, launcher):
    program = compiled("sends_at_finalize.f90", compiler="mpifort.mpich")
    done = job.run(*launcher, "-np", 2, *job.preload(FINALIZE_WAIT="1s"), program, timeout=30)
    assert "7" in done.stdout.splitlines()
    summary = job.summary()
    assert (summary["complete"], summary.calls("MPI_Recv")) == (True, [0, 1])
    assert not job.checkpoints()


FAR_APART = """
    import time
    from mpi4py import MPI
    def late():
        time.sleep(5)
    if MPI.COMM_WORLD.rank == 1:
        late()
"""


def test_ranks_far_apart_on_two_nodes_end_together(job):
    preload = job.preload(resting(), FINALIZE_WAIT="3s")
    done = job.run(*TWO_NODES, "-np", 2, *preload, python("py3.11"), job.script(FAR_APART))
    assert said(done) == [f"wrote {job.trace}"]
    summary = job.summary()
    assert (summary["complete"], summary.calls("late")) == (True, [0, 1])
    assert summary.seconds("MPI_Finalize") > 4
    assert (job.files(), job.spools()) == (["trace.h5"], [])


def test_without_keepers_the_last_node_writes_the_whole_trace(job):
    preload = job.preload(resting(), FINALIZE_WAIT="100ms", CHECKPOINT=0)
    script = job.script(FAR_APART.replace("(5)", "(1.5)"))
    job.run(*TWO_NODES, "-np", 2, *preload, python("py3.11"), script)
    summary = job.summary()
    assert (summary["complete"], summary.calls("late"), job.files()) == (True, [0, 1], ["trace.h5"])


@pytest.mark.long
def test_by_default_a_rank_without_the_preload_costs_under_30_s(job):
    program = [python("py3.11"), PROGRAMS / "imbalance.py"]
    job.run(*TWO_NODES, "-np", 1, *job.preload(), *program, ":", "-np", 1, *program, timeout=30)
    job.run("mpyprof-recover", *job.checkpoints())
    assert job.summary().calls("work") == [1, None]
