"""Wait states and their causes, in live runs. test_wait_states.py has the exact answers."""

import os
import pty
import select
import sys

import pytest
from harness import STACKS, TOP, measured, needs_namespaces, resting, shared
from trace_reader import table

PRELUDE = """
import time
from mpi4py import MPI
world = MPI.COMM_WORLD
rank = world.rank
small = bytearray(8)
def delay(seconds):
    time.sleep(seconds)
def note(name):
    # The calendar is the one clock that no test shifts.
    print(f"{name}={time.time()}")
world.Barrier()
"""
CHAIN = """
def origin():
    time.sleep(0.6)
def relay():
    world.Recv(small, rank - 1)
if rank == 0:
    origin()
    note("sent")
else:
    note("asked")
    relay()
if rank < world.size - 1:
    world.Send(small, rank + 1)
world.Barrier()
"""


def run(job, ranks, body, **settings):
    """Returns the summary, and the sums of the moments that the program noted."""
    moments = measured(job.mpirun(ranks, job.script(PRELUDE + body), **settings))
    return job.summary("--waits", "--per-rank"), moments


def waited(summary, kind, name, rank):
    return sum(
        wait["time_s"][rank]
        for wait in summary["waits"]
        if (wait["kind"], wait["name"]) == (kind, name)
    )


def unmatched(summary):
    return summary["matching"]["unmatched_messages"], summary["matching"]["unmatched_collectives"]


@pytest.mark.parametrize(
    ("kind", "name", "waiter", "latecomer"),
    [
        ("late_sender", "MPI_Mprobe", "world.recv()", "world.send(1, 0)"),
        (
            "polling",
            "MPI_Iprobe",
            "while not world.Iprobe(): pass\n        world.Recv(small)",
            "world.Send(small, 0)",
        ),
    ],
)
def test_wait_state(job, kind, name, waiter, latecomer):
    summary, moments = run(
        job,
        2,
        f"""
for _ in range(2):
    if rank == 0:
        note("asked")
        {waiter}
    else:
        delay(0.3)
        note("sent")
        {latecomer}
    world.Barrier()
""",
    )
    late_s = moments["sent"] - moments["asked"]
    assert waited(summary, kind, name, 0) == pytest.approx(late_s, rel=0.05)
    assert unmatched(summary) == (0, 0)
    assert (summary["causes"][0]["name"], summary["causes"][0]["rank"]) == ("delay", 1)


def test_every_kind_of_message_is_matched(job):
    summary, _ = run(
        job,
        4,
        """
import threading
half = world.Split(rank % 2)
copy = world.Dup()
across = half.Create_intercomm(0, world, 1 - rank % 2, 9)
right, left = (rank + 1) % 4, (rank - 1) % 4
half.Sendrecv_replace(small, 1 - half.rank)
across.Sendrecv_replace(small, half.rank)
across.Barrier()
requests = [copy.Send_init(small, right, 1), copy.Recv_init(bytearray(8), left, 1)]
for _ in range(3):
    MPI.Prequest.Startall(requests)
    MPI.Request.Waitall(requests)
world.Ibarrier().Wait()
def exchange(tag):
    request = world.Isend(bytearray(1000), right, tag)
    world.Recv(bytearray(1000), MPI.ANY_SOURCE, tag)
    request.Wait()
threads = [threading.Thread(target=exchange, args=(tag,)) for tag in (5, 6)]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
""",
    )
    assert summary["matching"]["messages"] == 4 * (1 + 1 + 3 + 2)
    assert unmatched(summary) == (0, 0)
    sizes = {size["from_bytes"]: size["count"] for size in summary["message_sizes"]}
    assert sizes == {8: 20, 512: 8}
    assert "512 B" in job.text("--messages")


def test_messages_sent_in_a_pause_are_counted_and_not_guessed(job):
    summary, moments = run(
        job,
        2,
        """
for turn in range(5):
    if rank == 0:
        MPI.Pcontrol(turn not in (1, 2))
        delay(0.3 * (turn == 4))
        turn == 4 and note("sent")
        world.Send(small, 1)
    else:
        turn == 4 and note("asked")
        world.Recv(small, 0)
""",
    )
    assert summary["matching"]["messages"] == 3
    assert unmatched(summary) == (2, 0)
    late_s = moments["sent"] - moments["asked"]
    assert waited(summary, "late_sender", "MPI_Recv", 1) == pytest.approx(late_s, rel=0.1)


def test_sampled_chain_is_followed_to_its_origin(job):
    summary, moments = run(job, 4, CHAIN, MODE="sample")
    first, *others = summary["causes"]
    assert (first["name"], first["rank"]) == ("origin", 0)
    assert first["wait_s"] == pytest.approx(3 * moments["sent"] - moments["asked"], rel=0.1)
    assert sum(cause["wait_s"] for cause in others if cause["name"] == "relay") < 0.02
    longest = max(summary["critical_path"], key=lambda step: step["time_s"])
    assert (longest["name"], longest["rank"]) == ("origin", 0)
    assert summary.finding(name="origin")["evidence"].startswith("Ranks 1-3 waited ")


@needs_namespaces("--time")
@pytest.mark.parametrize("skew_ppm", [0, 800])
def test_other_clocks_give_the_same_answer(job, skew_ppm):
    stack = STACKS["debian"]
    script = job.script(PRELUDE + CHAIN)
    program = [
        *job.preload(shared("skewed_clock.c"), resting(), CLOCK="system"),
        stack.python,
        script,
    ]
    elsewhere = ["unshare", "--time", "--monotonic", 1000, "--fork", "env", f"SKEW_PPM={skew_ppm}"]
    result = job.run(*stack.mpirun, "-np", 1, *program, ":", "-np", 1, *elsewhere, *program)
    moments = measured(result)
    summary = job.summary("--waits", "--per-rank")
    late_s = moments["sent"] - moments["asked"]
    assert waited(summary, "late_sender", "MPI_Recv", 1) == pytest.approx(late_s, rel=0.05)
    assert (summary["causes"][0]["name"], summary["causes"][0]["rank"]) == ("origin", 0)
    error_ns = max(rank["clock_error_ns"] for rank in table(job.trace, "ranks"))
    assert summary["matching"]["largest_correction_s"] <= 2 * error_ns / 1e9


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        (
            "pickling",
            "import numpy\narray = numpy.ones(4_000_000)\n"
            "for _ in range(20): world.recv() if rank else world.send(array, 1)",
        ),
        ("slow_imports", "import heavy"),
    ],
)
def test_usual_mistake(job, kind, body):
    job.script("import time; time.sleep(1.2)", "heavy.py")
    summary, _ = run(job, 2, body)
    assert summary.finding(kind=kind)["saving_s"] > 0


@pytest.mark.long
def test_more_blas_threads_than_cores(job):
    """It needs two idle cores. test_machine.py has it on a made-up trace."""
    script = job.script("""
        import numpy
        from mpi4py import MPI
        matrix = numpy.ones((900, 900))
        for _ in range(20):
            matrix @ matrix
    """)
    stack = STACKS["wheels"]
    program = [*job.preload(), "OPENBLAS_NUM_THREADS=2", stack.python, script]
    job.run("taskset", "-c", "0,1", *stack.mpirun, "-np", 2, *program)
    findings = {finding["kind"]: finding for finding in job.summary()["findings"]}
    assert "4 BLAS threads on 2 cores" in findings["too_many_threads"]["evidence"]


@needs_namespaces("--uts")
def test_imbalance_between_nodes_stands_apart(job):
    stack = STACKS["debian"]
    script = job.script("""
        import time, mpi4py
        mpi4py.rc.initialize = False
        from mpi4py import MPI
        MPI.Init()
        rank, began = MPI.COMM_WORLD.rank, time.monotonic()
        time.sleep(0.2 if rank < 2 else 0.8)
        print(f"node{rank // 2}={(time.monotonic() - began) / 2}")
        MPI.Finalize()
    """)
    program = [*job.preload(resting()), stack.python, script]
    renamed = ["unshare", "--uts", "sh", "-c", 'hostname slow && exec "$@"', "sh"]
    means = measured(job.run(*stack.mpirun, "-np", 2, *program, ":", "-np", 2, *renamed, *program))
    nodes = job.summary()["nodes"]
    assert (nodes["count"], nodes["slowest"]) == (2, "slow")
    excess_s = (means["node1"] - means["node0"]) / 2
    assert nodes["imbalance_between_s"] == pytest.approx(excess_s, abs=0.06)
    assert nodes["imbalance_within_s"] < 0.06


def test_messages_of_a_missing_rank_are_unmatched(job):
    script = job.script(PRELUDE + "for _ in range(3): world.Sendrecv_replace(small, 1 - rank)")
    job.mpirun(2, script, COLLECT="later", CHECKPOINT=0)
    max(job.spool.glob("*/*.state")).unlink()
    job.run("mpyprof-recover", job.spool)
    summary = job.summary("--waits")
    assert (summary["matching"]["messages"], unmatched(summary)[0]) == (0, 6)
    assert summary["efficiency"]["serialisation"] is None


def test_progress_shows_on_a_terminal_past_a_second(job):
    script = job.script("""
        import ctypes, os, sys, time
        progress = ctypes.CDLL(sys.argv[1])
        step = b"working"
        progress.progress_begin(step)
        progress.progress_show(ctypes.c_double(0.25))
        time.sleep(0.2)
        progress.progress_show(ctypes.c_double(0.5))
        while not os.path.exists("seen"):
            time.sleep(0.01)
    """)
    command = [sys.executable, script, shared("../../tools/progress.c", f"-I{TOP}")]
    screen, terminal = pty.openpty()
    shown = b""
    with (
        job.start(*command) as on_pipe,
        job.start("sh", "-c", 'exec "$@" 2>"$0"', os.ttyname(terminal), *command),
    ):
        while b"50%" not in shown:
            assert select.select([screen], [], [], 60)[0], "nothing was drawn"
            shown += os.read(screen, 1000)
        (job.folder / "seen").touch()
        assert on_pipe.stderr.read() == ""
    os.close(screen)
    os.close(terminal)
    assert b"working" in shown and b"25%" not in shown
