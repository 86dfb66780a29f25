"""Faults in the profiler's own path never harm the job."""

import pytest
from harness import PROGRAMS, STACKS, TWO_NODES, needs_namespaces, python, resting, said, shared
from trace_reader import facts

# The ranks meet in one call of a thousand, so that neither needs a core whenever the other has one.
BUSY = """
    import os, sys
    from mpi4py import MPI
    def work(): pass
    for i in range(60000):
        if i == 30000 and MPI.COMM_WORLD.rank == 0: os.system(os.environ.get("MIDWAY", "true"))
        work(); (MPI.COMM_SELF if i % 1000 else MPI.COMM_WORLD).Barrier()
    sys.exit(7)
"""


@pytest.fixture(autouse=True)
def exact_counts(job):
    """The overhead budget would leave the count of `work` to an estimate."""
    job.env["MPYPROF_OVERHEAD"] = "unlimited"


def with_small_disk(job, size, command, then="true", midway="true"):
    """Runs with a tmpfs at ./disk, which lasts for `command` and `then`."""
    script = f'mkdir -p disk; mount -t tmpfs -o size={size} none disk; "$@"; status=$?; {then}; exit $status'
    return job.run(
        "unshare", "--mount", "sh", "-c", script, "sh", *command, status=7, env={"MIDWAY": midway}
    )


FILL = "cat /dev/zero >disk/filler 2>/dev/null"
FUNCTIONS_MERGED, CALLS_LOST, SPOOL_FULL = 2, 4, 16


def with_small_spool(job, size, midway="true", program=BUSY):
    """Gives what mpyprof said, and each rank's shortfalls."""
    command = job.launch(2, job.script(program), SPOOL=job.folder / "disk")
    *warnings, last = said(with_small_disk(job, size, command, midway=midway))
    assert last == f"wrote {job.trace}"
    return warnings, [rank["shortfalls"] for rank in job.summary()["per_rank"]]


@needs_namespaces("--mount")
def test_spool_disk_is_full_from_the_start(job):
    warnings, shortfalls = with_small_spool(job, "4k")
    assert warnings[0].endswith(f"No space left on device; using {job.spool}")
    assert (shortfalls, job.summary().calls("MPI_Barrier")) == ([0, 0], [60000, 60000])


@needs_namespaces("--mount")
def test_the_timeline_is_thinned_to_fit_a_small_spool_disk(job):
    _, shortfalls = with_small_spool(job, "4m", program=BUSY.replace("60000", "120000"))
    assert (shortfalls, job.summary().calls("MPI_Barrier")) == ([0, 0], [120000, 120000])
    assert "The timeline was thinned" in job.text()


@needs_namespaces("--mount")
def test_spool_disk_has_no_room_for_the_timeline(job):
    _, shortfalls = with_small_spool(job, "20m", FILL)
    assert [flags & SPOOL_FULL for flags in shortfalls] == [SPOOL_FULL] * 2
    assert job.summary().calls("MPI_Barrier") == [60000, 60000]
    assert "The spool ran out of room" in job.text()


@needs_namespaces("--mount")
def test_spool_disk_has_no_room_for_new_call_paths(job):
    many = 'for i in range(20000): exec(f"def f{i}(): pass\\nf{i}()")\n    work(); sys.exit(7)'
    _, shortfalls = with_small_spool(job, "20m", FILL, BUSY.replace("sys.exit(7)", many))
    summary = job.summary()
    assert [flags & (CALLS_LOST | SPOOL_FULL) for flags in shortfalls] == [
        CALLS_LOST | SPOOL_FULL
    ] * 2
    assert (summary.calls("MPI_Barrier"), summary.calls("work")) == ([60000] * 2, [60001] * 2)
    assert "f19999" not in summary.names()
    assert "are not counted (ranks 0-1)" in job.text()


@needs_namespaces("--mount")
def test_ranks_compete_for_a_spool_disk_that_holds_one(job):
    """Either one rank moves elsewhere, or both run short. A count is exact unless it is flagged."""
    _, shortfalls = with_small_spool(job, "700k")
    counted = {f["name"]: f["calls"] for f in job.summary()["functions"]}.get("MPI_Barrier", [0, 0])
    inexact = {rank for rank in range(2) if counted[rank] != 60000}
    flagged = {rank for rank in range(2) if shortfalls[rank] & (CALLS_LOST | FUNCTIONS_MERGED)}
    assert inexact <= flagged and max(counted) <= 60000
    assert "The spool ran out of room" in job.text()


@needs_namespaces("--mount")
@pytest.mark.parametrize(
    ("size", "midway"), [("100k", "true"), ("20m", FILL), ("20m", "mount -o remount,ro disk")]
)
def test_output_disk_is_full_or_read_only(job, size, midway):
    command = job.launch(2, job.script(BUSY), OUTPUT="disk/trace.h5")
    result = with_small_disk(job, size, command, then="ls -A disk | grep -v filler", midway=midway)
    (line,) = said(result)
    assert ("Read-only" if "remount" in midway else "No space left") in line
    assert line.endswith(f"the run is kept: mpyprof-recover {job.spools()[0]} -o TRACE")
    assert "trace" not in result.stdout
    assert "partial" not in result.stdout
    job.run("mpyprof-recover", job.spool, "-o", "trace.h5")
    assert job.summary().calls("work") == [60000, 60000]


def test_output_folder_is_deleted(job):
    (job.folder / "out").mkdir()
    (line,) = said(
        job.mpirun(
            2, job.script(BUSY), OUTPUT="out/trace.h5", env={"MIDWAY": "rmdir out"}, status=7
        )
    )
    assert "No such file or directory; the run is kept" in line


def test_spool_is_deleted(job):
    job.mpirun(2, job.script(BUSY), env={"MIDWAY": f"rm -r {job.spool}/mpyprof-*"}, status=7)
    assert job.summary().calls("MPI_Barrier") == [60000, 60000]
    assert "was deleted" in job.text()
    assert job.spools() == []


def test_file_size_limit_on_one_rank(job):
    script = job.script("""
        import resource, signal, sys
        from mpi4py import MPI
        if MPI.COMM_WORLD.rank == 1:
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
        for _ in range(60000): MPI.COMM_SELF.Barrier()
        sys.exit(7)
    """)
    job.mpirun(2, script, status=7)
    assert job.summary().calls("MPI_Barrier") == [60000, 60000]


@pytest.mark.parametrize("rank", [0, 1])
@pytest.mark.parametrize("writes", [0, 3, 12])
def test_one_rank_fails_to_write(job, rank, writes):
    script = job.script(BUSY)
    words = [["-np", 1, *job.preload(resting()), python("py3.11"), script] for _ in range(2)]
    words[rank][2:4] = job.preload(shared("failing_writes.c"), resting())
    result = job.run(
        "mpirun.mpich",
        *words[0],
        ":",
        *words[1],
        env={"FAIL_AFTER": str(writes)},
        status=7,
        timeout=30,
    )
    assert said(result) == [f"wrote {job.trace}"]
    assert (facts(job.trace)["writer"], job.files()) == ("serial", ["trace.h5"])
    assert job.summary().calls("work") == [60000, 60000]


def test_file_system_without_locks(job):
    result = job.mpirun(2, job.script(BUSY), libraries=[shared("no_locks.c")], status=7, timeout=30)
    assert said(result) == [f"wrote {job.trace}"]
    assert job.summary().calls("work") == [60000, 60000]


@pytest.mark.parametrize("stack", ["debian", "openmpi4"])
@pytest.mark.parametrize("collect", ["finalize", "later"])
def test_rank_without_the_preload(job, stack, collect):
    program = [STACKS[stack].python, PROGRAMS / "imbalance.py"]
    ranks = ["-np", 1, *program, ":", "-np", 1, *job.preload(COLLECT=collect), *program]
    result = job.run(*STACKS[stack].mpirun, *ranks, timeout=30)
    assert result.stdout == ""
    (line,) = said(result)
    if collect == "later":
        job.run(*line.partition(": ")[2].split())
    else:
        assert line == f"some ranks lack the preload; wrote {job.trace}, which is incomplete"
    summary = job.summary()
    assert (summary["missing_ranks"], summary.calls("work")) == ([0], [None, 1])


def test_rank_without_the_preload_on_another_node(job):
    program = [python("py3.11"), PROGRAMS / "imbalance.py"]
    ranks = ["-np", 1, *job.preload(FINALIZE_WAIT="1s"), *program, ":", "-np", 1, *program]
    (line,) = said(job.run(*TWO_NODES, *ranks, timeout=30))
    assert line.endswith(f"the run is kept: mpyprof-recover {job.checkpoints()[0]} -o TRACE")
    job.run("mpyprof-recover", job.checkpoints()[0])
    assert job.summary().calls("work") == [1, None]


def test_two_jobs_in_one_folder(job):
    script = job.script("""
        import glob, os, time
        from mpi4py import MPI
        open(f"ready-{os.getpid()}.py", "w").close()
        while len(glob.glob("ready-*")) < 3:
            time.sleep(0.001)
    """)
    with (
        job.start(*job.launch(1, script, "a")) as first,
        job.start(*job.launch(2, script, "b")) as second,
    ):
        assert (first.wait(60), second.wait(60)) == (0, 0)
    assert sorted(job.summary(trace=name)["ranks"] for name in job.files()) == [1, 2]
    assert job.spools() == []
