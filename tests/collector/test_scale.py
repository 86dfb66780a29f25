"""Many ranks, several hosts, and long runs."""

import json
import math
import os

import h5py
import pytest
from harness import (
    BUILD,
    LIBRARY,
    PROGRAMS,
    STACKS,
    compiled,
    needs_namespaces,
    said,
    shared,
    usually,
)
from trace_reader import table


def assert_ring_adds_up(summary, ranks):
    assert (summary["complete"], summary["writer"]) == (True, "parallel")
    assert summary.messages() == {(r, (r + 1) % ranks): (10, 10 * (r + 1)) for r in range(ranks)}
    assert summary.calls("MPI_Allreduce") == [10] * ranks
    matching = summary["matching"]
    assert (matching["messages"], matching["unmatched_messages"]) == (10 * ranks, 0)


def busiest_in_finalize(job, ranks):
    """The most messages that any rank sends, the most bytes, and the most messages received."""
    loaded = f"{shared('count_messages.c')}:{LIBRARY}:{shared('yield_when_idle.c')}"
    settings = [f"LD_PRELOAD={loaded}", "MPYPROF_COMPRESS=0", "MPYPROF_WRITER=parallel"]
    result = job.run("mpirun.mpich", "-np", ranks, "env", *settings, compiled("ring_of_many.c"))
    assert_ring_adds_up(job.summary(), ranks)
    counts = [list(map(int, line.split()[1:])) for line in result.stdout.splitlines()]
    assert len(counts) == ranks
    return [max(column) for column in zip(*counts)]


@pytest.mark.long
def test_finalize_grows_with_the_logarithm_up_to_128_ranks(job):
    counted = [busiest_in_finalize(job, ranks) for ranks in (4, 16, 128)]
    # Above 64 ranks MPICH sends somewhat fewer messages, and larger ones.
    for at_4, at_16, at_128, slack in zip(*counted, (10, 128 * 32, 10)):
        assert 0 < at_4 < at_16 < at_128 < at_16 + math.log(128 / 16, 4) * (at_16 - at_4) + slack


@pytest.mark.long
def test_python_on_64_ranks(job):
    script = job.script("""
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        def everywhere(): pass
        exec(f"def only_on_{world.rank}(): pass\\nonly_on_{world.rank}()")
        for _ in range(world.rank):
            everywhere()
        world.Barrier()
    """)
    job.mpirun(64, script, timeout=300, WRITER="parallel")
    summary = job.summary()
    assert (summary["complete"], summary["writer"]) == (True, "parallel")
    assert summary.calls("everywhere") == list(range(64))
    for rank in range(64):
        assert summary.calls(f"only_on_{rank}") == [int(r == rank) for r in range(64)]


@needs_namespaces("--net", "--mount", "--time")
def test_a_job_on_three_hosts(job):
    """On conda's MPICH over libfabric: over UCX's TCP, Debian's hangs now and then by itself."""
    hosts, stack = PROGRAMS / "hosts.sh", STACKS["conda"]
    launcher = f"-launcher rsh -launcher-exec {hosts} -localhost 10.99.0.254".split()
    mpirun = [*stack.mpirun, *launcher, "-hosts", "node1:2,node2:2,node3:2", "-np", 6]
    program = [
        *job.preload(CLOCK="system", WRITER="parallel"),
        "MPIR_CVAR_CH4_NETMOD=ofi",
        "FI_PROVIDER=tcp",
    ]
    program += [compiled("ring_of_many.c", compiler=stack.mpicc)]
    script = f'{hosts} up 3 "$TMPDIR" && exec "$@"'
    result = job.run("unshare", "--net", "--mount", "sh", "-c", script, "sh", *mpirun, *program)
    assert said(result) == [f"wrote {job.trace}"]
    summary = job.summary()
    assert_ring_adds_up(summary, 6)
    assert summary["nodes"]["count"] == 3
    for number, rank in enumerate(table(job.trace, "ranks")):
        assert summary["per_rank"][number]["host"] == f"node{number // 2 + 1}"
        assert 0 <= rank["clock_error_ns"] < 0.2e9
        assert rank["clock_offset_ns"] == pytest.approx(
            -1000e9 * (number // 2), abs=rank["clock_error_ns"] + 1e6
        )
    error_ns = max(rank["clock_error_ns"] for rank in table(job.trace, "ranks"))
    assert summary["matching"]["largest_correction_s"] <= 2 * error_ns / 1e9
    assert job.files() == ["trace.h5"]


# A thousand functions between all-reduces. The last rank straggles by far more than any noise.
WIDE = """
    import time
    from mpi4py import MPI
    world = MPI.COMM_WORLD
    made = {}
    exec("".join(f"def step{i}(): pass\\n" for i in range(1000)), {"__name__": "steps"}, made)
    def straggle():
        time.sleep(0.05 if world.rank == world.size - 1 else 0.001)
    for _ in range(20):
        for function in made.values():
            function()
        straggle()
        world.Allreduce(MPI.IN_PLACE, bytearray(8), MPI.BOR)
"""


@pytest.mark.parametrize("compress", usually([1], 0))
def test_a_trace_of_1024_ranks(job, compress):
    settings = {
        "COLLECT": "later",
        "CHECKPOINT": 0,
        "MODULES": "__main__,steps",
        "COMPRESS": compress,
    }
    job.mpirun(2, job.script(WIDE), **settings)
    job.run(BUILD / "widen", job.spool, 1024, job.trace)
    summary = job.summary("--waits")
    assert (summary["ranks"], summary.function("step999")["total_calls"]) == (1024, 20 * 1024)
    assert (summary["verdict"]["function"], summary["verdict"]["slowest_rank"]) == ("straggle", 682)
    assert (summary["matching"]["collectives"], summary["matching"]["unmatched_collectives"]) == (
        21,
        0,
    )
    assert len(job.text().splitlines()) <= 40
    together = job.run(
        *STACKS["debian"].mpirun, "-np", 2, "mpyprof-summary", "--json", "--waits", "trace.h5"
    )
    assert json.loads(together.stdout) == summary


def test_a_wide_trace_gets_its_findings_from_chosen_ranks(job):
    later = {"COLLECT": "later", "CHECKPOINT": 0, "MODULES": "__main__,steps", "COMPRESS": 0}
    job.mpirun(4, job.script(WIDE), **later)
    job.run(BUILD / "widen", job.spool, 3000, job.trace)
    quick, whole = job.summary(), job.summary("--waits")
    assert (quick["waits_sample"], whole.get("waits_sample")) == (
        {"ranks": 512, "share": 1, "until_s": None},
        None,
    )
    estimated, exact = (summary.finding(name="straggle", rank=2000) for summary in (quick, whole))
    for key in ("saving_s", "wait_s"):
        assert estimated[key] == pytest.approx(exact[key], rel=0.03)
    assert "Waits are estimated from the rounds of 512 chosen ranks" in job.text()


def test_threads_find_what_one_does(job):
    script = job.script("""
        from mpi4py import MPI
        for _ in range(150):
            MPI.COMM_WORLD.Bcast(bytearray(8))
            MPI.COMM_WORLD.Reduce(bytearray(8), bytearray(8), MPI.BOR)
            MPI.COMM_WORLD.Barrier()
    """)
    job.mpirun(2, script, COLLECT="later", CHECKPOINT=0, MODE="mpi")
    job.run(BUILD / "widen", job.spool, 1100, job.trace)
    one_core = ["taskset", "-c", min(os.sched_getaffinity(0))]
    for options in [], ["--waits"]:
        alone = job.run(*one_core, "mpyprof-summary", "--json", *options, job.trace)
        assert json.loads(alone.stdout) == job.summary(*options)
        assert ("waits_sample" in alone.stdout) == (not options)


@pytest.mark.long
def test_a_long_trace_gets_its_findings_from_rounds_all_over_it(job):
    script = job.script("""
        import time
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        def load():
            time.sleep(1.5 * (world.rank == 0))
        def straggle():
            time.sleep(0.002 * world.rank)
        def fill():
            pass
        load()
        world.Bcast(bytearray(8))
        for step in range(3000):
            for _ in range(2000):
                fill()
            if step >= 2000:
                straggle()
            world.Barrier()
    """)
    job.mpirun(2, script, TIMING="all", MIN_DURATION=0, COMPRESS=0, MAX_TIMELINE="1G")
    quick, whole = job.summary(), job.summary("--waits")
    share = pytest.approx(5 / 12, rel=0.01)
    assert quick["waits_sample"] == {"ranks": 2, "share": share, "until_s": None}
    for name, rank, planted_s in ("load", 0, 1.5), ("straggle", 1, 2):
        found, exact = (next(f for f in s["findings"] if f["name"] == name) for s in (quick, whole))
        assert (found["rank"], exact["wait_s"]) == (rank, pytest.approx(planted_s, rel=0.4))
        assert found["wait_s"] == pytest.approx(exact["wait_s"], rel=0.15)
    assert "Waits are estimated from about 42% of the rounds of all ranks;" in job.text()


def test_recovery_of_more_spools_than_it_keeps_in_memory(job):
    script = job.script("""
        from mpi4py import MPI
        def left(depth):
            depth and (left(depth - 1), right(depth - 1))
        def right(depth):
            depth and (left(depth - 1), right(depth - 1))
        left(15)
    """)
    job.mpirun(16, script, COLLECT="later", CHECKPOINT=0, TIMING="all", COMPRESS=0)
    peak = (
        "import os, sys; print(os.wait4(os.spawnvp(1, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
    )
    peak_kib = job.run(STACKS["debian"].python, "-c", peak, "mpyprof-recover", job.spool).stdout
    assert job.summary().calls("left") == [2**15] * 16
    assert int(peak_kib.split()[-1]) < 85 << 10


def test_ten_times_the_run_changes_only_the_timeline(job):
    script = job.script("""
        import sys
        def leaf(): pass
        def batch():
            for _ in range(1000):
                leaf()
        for _ in range(int(sys.argv[1])):
            batch()
    """)
    rows, peaks = [], []
    for batches in (1000, 10_000):
        job.alone("py3.11", script, batches, OVERHEAD="unlimited")
        summary = job.summary()
        assert summary.calls("leaf") == [1000 * batches]
        rows.append(
            {name: len(table(job.trace, name)) for name in ("functions", "nodes", "totals")}
        )
        peaks.append(summary["per_rank"][0]["peak_memory_bytes"])
    # The samples meet a few lines more or less.
    assert rows[0] == rows[1] | {"functions": pytest.approx(rows[1]["functions"], abs=10)}
    assert abs(peaks[1] - peaks[0]) < 1 << 20


def test_a_column_of_one_value_takes_no_room(job):
    body = "from mpi4py import MPI\nfor _ in range(50_000): MPI.COMM_WORLD.Barrier()"
    job.mpirun(2, job.script(body), COMPRESS=0)
    with h5py.File(job.trace) as trace:
        calls = trace["timeline/calls"]
        assert (calls.id.get_storage_size(), set(calls[:])) == (0, {1})
    assert job.summary()["matching"]["collectives"] == 50_001
