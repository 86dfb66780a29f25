"""Jobs that are killed, crash or hang."""

import os
import random
import shutil
import signal
import struct
import time

import pytest
from harness import (
    FAILED,
    PROGRAMS,
    STACKS,
    TWO_NODES,
    compiled,
    python,
    said,
    shared,
    usually,
    wait_until,
)
from trace_reader import events, table

OPEN = 4
STATUSES = {"kill": 9, "term": 15, "segfault": 11, "abort": 5, "exception": 1, "_exit": 4}


@pytest.mark.parametrize("ending", STATUSES)
def test_every_finished_call_survives(job, ending):
    result = job.mpirun(2, "-m", "mpi4py", PROGRAMS / "doomed.py", ending, status=FAILED)
    # With or without the preload, the launcher sometimes reports the rank that it killed itself.
    assert result.returncode in (STATUSES[ending], signal.SIGKILL)
    if ending in ("term", "abort", "exception"):
        assert job.checkpoints(), "written before the rank ended"
    job.wait_for_keeper()
    shutil.rmtree(job.spools()[0])
    (line,) = said(job.run("mpyprof-summary", "trace.h5", status=1))
    assert (
        line
        == f"trace.h5 was never finished; build it with: mpyprof-recover {job.checkpoints()[0]}"
    )
    job.run("mpyprof-recover", job.checkpoints()[0])

    summary = job.summary()
    assert (summary["complete"], summary.calls("finished"), summary.calls("MPI_Barrier")) == (
        False,
        [1000] * 2,
        [1, 1],
    )
    first, second = summary["per_rank"]
    assert (first["last_stack"][-2:], first["waits_for_rank"]) == (["waiting", "MPI_Mprobe"], 1)
    assert first["mpi_s"] > 0.25
    assert (
        "MPI_Abort" in second["last_stack"]
        if ending in ("abort", "exception")
        else "doomed" in second["last_stack"]
    )
    assert sum(bool(node["flags"] & OPEN) for node in table(job.trace, "nodes", 0)) == len(
        first["last_stack"]
    )
    assert "MPI_Mprobe" in {event.name for event in events(job.trace, 0)}
    assert job.text().startswith("This trace is incomplete.")


def test_each_node_leaves_one_checkpoint_file(job):
    program = [python("py3.11"), PROGRAMS / "doomed.py", "abort"]
    job.run(*TWO_NODES, "-np", 2, *job.preload(), *program, status=FAILED)
    job.wait_for_keeper()
    first, _ = job.checkpoints()[0].iterdir()
    job.run("mpyprof-recover", job.checkpoints()[0])
    assert job.summary().calls("finished") == [1000, 1000]
    first.unlink()
    job.run("mpyprof-recover", job.checkpoints()[0])
    assert len(job.summary()["missing_ranks"]) == 1
    assert "nothing was found of some ranks" in job.text()


@pytest.mark.parametrize("runs", usually([15], 100))
def test_exit_from_a_signal_handler_never_hangs(job, runs):
    barriers = 0
    for _ in range(runs):
        job.run(*job.preload(), compiled("interrupted.c"), status=8, timeout=20)
        functions = job.summary()["functions"]
        barriers += sum(f["total_calls"] for f in functions if f["name"] == "MPI_Barrier")
        job.trace.unlink()
    assert barriers > 1000 * runs


def test_rank_that_exits_unfinalized_leaves_a_trace(job):
    result = job.mpirun(2, PROGRAMS / "doomed.py", "exit", status=FAILED)
    assert said(result) == [
        f"a rank exited without MPI_Finalize; wrote {job.trace}, which is incomplete"
    ]
    assert job.summary().calls("finished") == [1000, 1000]


def test_sigterm_does_to_the_program_what_it_did(job):
    script = job.script("""
        import os, signal, sys
        from mpi4py import MPI
        print(signal.getsignal(signal.SIGTERM) == signal.SIG_DFL, flush=True)
        if sys.argv[1] == "handled": signal.signal(signal.SIGTERM, lambda *_: print("handled"))
        os.kill(os.getpid(), signal.SIGTERM)
    """)
    assert job.alone("py3.11", script, "handled").stdout == "True\nhandled\n"
    assert job.files() == ["trace.h5"]
    assert job.alone("py3.11", script, "default", status=-signal.SIGTERM).stdout == "True\n"
    assert "a later run has not finished" in job.run("mpyprof-summary", "trace.h5").stderr
    assert job.text(trace=job.spools()[0]).startswith("This is a snapshot of a job that had not")


@pytest.mark.parametrize("kills", usually([20], 200))
def test_kills_at_random_moments(job, kills):
    generator, count = random.Random(4), job.folder / "count"
    for _ in range(kills):
        count.write_bytes(bytes(8))
        with job.start(
            *job.preload(CHECKPOINT=0), python("py3.11"), PROGRAMS / "counting.py"
        ) as process:
            wait_until(lambda: any(count.read_bytes()))
            time.sleep(generator.uniform(0, 0.03))
            process.kill()
        (published,) = struct.unpack("q", count.read_bytes())
        job.run("mpyprof-recover", job.spool)
        summary = job.summary()
        assert {summary.calls(name)[0] - published for name in ("step", "MPI_Barrier")} <= {0, 1}
        assert summary["per_rank"][0]["timeline_events"] >= published
        assert summary["per_rank"][0]["shortfalls"] == 0
        job.trace.unlink()
        shutil.rmtree(job.spools()[0])


def test_kill_in_the_middle_of_the_write(job):
    env = {"FAIL_AFTER": "5", "FAIL_FATALLY": "1"}
    job.mpirun(
        2, PROGRAMS / "imbalance.py", libraries=[shared("failing_writes.c")], env=env, status=FAILED
    )
    assert not job.trace.exists()
    job.run("mpyprof-recover", job.spool)
    assert job.summary().calls("work") == [1, 1]


def test_checkpoints_on_an_interval_and_snapshots_while_running(job):
    count = job.folder / "count"
    count.write_bytes(bytes(8))

    def steps_made():
        return struct.unpack("q", count.read_bytes())[0]

    def steps_in(source):
        job.run("mpyprof-recover", source)
        return sum(f["total_calls"] for f in job.summary()["functions"] if f["name"] == "step")

    with job.start(
        *job.launch(
            1, PROGRAMS / "counting.py", CHECKPOINT="0.2s", MAX_TIMELINE="3M", OVERHEAD="unlimited"
        )
    ) as process:
        wait_until(lambda: steps_made() > 150_000 and list(job.folder.glob("*/*.checkpoint")))
        made = steps_made()
        assert steps_in(job.spool) >= made
        for _ in range(2):
            made = steps_made()
            wait_until(lambda made=made: steps_in(job.checkpoints()[0]) > made, step=0.2)
        assert job.summary()["per_rank"][0]["timeline_events"] > 100_000
        assert len([path for path in job.checkpoints()[0].iterdir() if path.suffix != ".new"]) == 1
        assert process.poll() is None


def test_a_checkpoint_that_is_replaced_while_it_is_read(job):
    script = job.script("""
        import os, signal
        from mpi4py import MPI
        for _ in range(20_000):
            MPI.COMM_WORLD.Barrier()
        os.kill(os.getpid(), signal.SIGTERM)
    """)
    job.mpirun(1, script, status=FAILED, MIN_DURATION=0)
    job.wait_for_keeper()
    (checkpoint,) = job.checkpoints()[0].glob("*.checkpoint")
    replacement = job.script("", "empty")
    preload = shared("replaced_file.c")
    env = {"LD_PRELOAD": str(preload), "REPLACED": str(checkpoint), "REPLACEMENT": str(replacement)}
    job.run("mpyprof-recover", checkpoint, env=env)
    assert checkpoint.stat().st_size == 0
    assert job.summary()["per_rank"][0]["timeline_events"] >= 20_000


HANGS = {
    "cycle": (
        "world.recv(source=(world.rank + 1) % 3, tag=5) if world.rank < 3 else world.Barrier()",
        [
            "Deadlock, each waiting for the next: rank 0 -> 1 -> 2 -> 0.",
            "ranks 0-2:",
            ": from rank 2, tag 5, on MPI_COMM_WORLD",
        ],
    ),
    "absent": (
        "time.sleep(99) if world.rank == 2 else world.Allreduce(bytearray(1), bytearray(1), MPI.BOR)",
        [
            "MPI_Allreduce on MPI_COMM_WORLD holds ranks 0-1,3; not there: rank 2.",
            "rank 2:\n  <module> (app.py:1)\n  hang (app.py:",
        ],
    ),
    "requests": (
        "world.Irecv(bytearray(1), 1, 8).Wait() if world.rank == 0 else world.Ssend(bytearray(1), 0, 9) if world.rank == 1 else None",
        [
            "rank 0 -> 1 -> 0.",
            "from rank 1, tag 8",
            "to rank 0, tag 9",
            "MPI_Finalize on MPI_COMM_WORLD holds ranks 2-3; not there: ranks 0-1.",
        ],
    ),
}


@pytest.mark.parametrize("hang", HANGS)
def test_hang_is_explained_live_and_afterwards(job, hang):
    body, expected = HANGS[hang]
    script = job.script(f"""
        import pathlib, time
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        def hang(): {body}
        world.Barrier()
        pathlib.Path("ready.py").touch()
        hang()
    """)

    def explains(folder):
        view = job.run("mpyprof-top", "--once", folder, status=(0, 1)).stdout
        print(view)
        return all(part in view for part in expected)

    with job.start(*job.launch(4, script, CHECKPOINT="0.3s")) as process:
        wait_until((job.folder / "ready.py").exists)
        wait_until(lambda: explains(job.spool), step=0.1)
        seen_s = time.monotonic()
        wait_until(lambda: explains(job.folder), step=0.1)
        # The trace is to say that the hang lasted for over a second.
        time.sleep(max(seen_s + 1.5 - time.monotonic(), 0))
        assert process.poll() is None
        os.kill(process.pid, signal.SIGTERM)
        process.wait()
    job.wait_for_keeper()
    job.run("mpyprof-recover", job.spool)
    text = job.text("--per-rank")
    assert [part for part in expected if part not in text] == [], text
    assert job.summary()["per_rank"][0]["in_last_call_s"] > 1


def test_open_mpi_job_is_recovered(job):
    job.mpirun(2, PROGRAMS / "doomed.py", "kill", stack="openmpi4", status=FAILED)
    job.wait_for_keeper()
    job.run("mpyprof-recover", job.folder)
    assert job.summary().calls("finished") == [1000, 1000]
    assert job.summary()["mpi_library"].startswith(STACKS["openmpi4"].library)
