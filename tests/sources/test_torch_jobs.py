"""One job gives one trace, however it is launched and however it ends."""

import shlex

import pytest
from harness import ENV, FAILED, PROGRAMS, needs_namespaces, python, said, shared, wait_until
from torch_jobs import NEWEST, OLDEST, WITHOUT_COLLECTIONS, forked, torchrun
from trace_reader import table

ENDINGS = PROGRAMS / "torch_endings.py"
SPAWNING = """
    import sys, torch, torch.distributed as dist
    def work(rank, how):
        for _ in range(2):
            dist.init_process_group("gloo", init_method=how + str(_), rank=rank, world_size=2)
            for _ in range(int(sys.argv[3])):
                dist.all_reduce(torch.ones(1))
            dist.destroy_process_group()
    if __name__ == "__main__":
        torch.multiprocessing.start_processes(work, (sys.argv[2],), 2, start_method=sys.argv[1])
"""


def assert_tidy(job, *files):
    job.wait_for_keeper()
    assert job.files() == sorted(files) and not job.spools()


@pytest.mark.parametrize(
    ("way", "status", "complete"),
    [
        ("exit", 0, True),
        pytest.param("raise", 1, None, marks=pytest.mark.long),
        ("kill", 1, False),
        ("early", 1, False),
    ],
)
def test_every_ending_gives_a_trace_of_all_ranks(job, way, status, complete):
    done = job.run(*torchrun(job, 2, ENDINGS, way, torch=OLDEST), status=status)
    assert said(done) == [f"wrote {job.trace}"]
    summary = job.summary("--per-rank")
    assert (summary["ranks"], summary["missing_ranks"]) == (2, [])
    assert complete in (None, summary["complete"])
    if way != "early":
        assert summary.calls("gloo:all_reduce")[1] == 2 + (way == "exit")
    assert_tidy(job, "trace.h5", *["failed"] * (way == "raise"))


def test_a_restart_is_a_new_trace_that_says_so(job):
    options = ("--standalone", "--max-restarts=1")
    # Without this, PyTorch's ranks may find the addresses of the first attempt in the store.
    env = {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}
    job.run(*torchrun(job, 2, ENDINGS, "restart", options=options), env=env)
    assert_tidy(job, "failed", "trace.1.h5", "trace.h5")
    assert [job.summary(trace=name)["restarts"] for name in ("trace.1.h5", "trace.h5")] == [0, 1]
    assert "This is restart 1 of an elastic job" in job.text()


def test_two_spawned_jobs_at_once_stay_apart_despite_stale_variables(job):
    script = job.script(SPAWNING)
    stale = {"RANK": "1", "WORLD_SIZE": "8", "TORCHELASTIC_RUN_ID": "none", "MASTER_PORT": "29500"}
    command = [*job.preload(), WITHOUT_COLLECTIONS, python(NEWEST), script]
    with job.start(*command, "fork", f"file://{job.spool}/store", 3, env=stale) as forked:
        job.run(*command, "spawn", "tcp://127.0.0.1:2971", 5, env=stale)
        assert forked.wait(120) == 0
    assert_tidy(job, "trace.1.h5", "trace.h5")
    counts = [
        job.summary("--per-rank", trace=name).calls("gloo:all_reduce") for name in job.files()
    ]
    assert sorted(counts) == [[6, 6], [10, 10]]


def test_stale_variables_make_no_rank(job):
    stale = ["RANK=1", "WORLD_SIZE=2", "LOCAL_WORLD_SIZE=2", "TORCHELASTIC_RUN_ID=none"]
    done = job.run(*job.preload(), *stale, python("py3.11"), "-c", "pass")
    assert said(done) == [f"wrote {job.trace}"] and job.summary()["ranks"] == 1


BOTH = """
    import os, sys, time, torch, torch.distributed as dist
    def start_mpi():
        from mpi4py import MPI
        return MPI.COMM_WORLD
    world = start_mpi() if sys.argv[1] == "first" else None
    rank = int(os.environ.get("RANK") or os.environ["PMI_RANK"])
    dist.init_process_group("gloo", f"file://{os.environ['TMPDIR']}/store", rank=rank, world_size=2)
    world = start_mpi() if sys.argv[1] == "second" else world
    for call in (dist.barrier, world.Barrier) if world else (dist.barrier,):
        time.sleep(0.8 * rank)
        call()
    dist.destroy_process_group()
"""


@pytest.mark.parametrize("mpi", ["first", "second", "none"])
def test_under_mpirun(job, mpi):
    command = [*job.preload(), WITHOUT_COLLECTIONS, python(OLDEST), job.script(BOTH), mpi]
    done = job.run(ENV / OLDEST / "bin/mpirun", "-np", 2, *command)
    assert said(done) == [f"wrote {job.trace}"]
    summary = job.summary("--per-rank")
    first = summary["per_rank"][0]
    assert summary.calls("gloo:barrier") == [1, 1] and first["comm_s"] - first["mpi_s"] > 0.2
    if mpi == "none":
        assert first["mpi_s"] == 0
    else:
        assert summary.calls("MPI_Barrier") == [1, 1] and first["mpi_s"] > 0.2
    assert_tidy(job, "trace.h5")


def test_ranks_that_are_each_alone_in_mpi(job):
    done = job.run(*torchrun(job, 2, job.script(BOTH), "first", torch=OLDEST))
    assert said(done) == [f"wrote {job.trace}"]
    summary = job.summary("--per-rank")
    assert summary.calls("gloo:barrier") == summary.calls("MPI_Barrier") == [1, 1]


@pytest.mark.parametrize(
    ("way", "lines"),
    [
        ("away", ["gloo:all_reduce on the default group holds rank 0; not there: rank 1.", "stay_away"]),
        ("collective", ["collective 3 of the default group", "16 bytes on rank 0, but gloo:barrier on rank 1"]),
    ],
)  # fmt: skip
def test_top_explains_a_hang(job, way, lines):
    def shows_all():
        shown = job.run("mpyprof-top", "--once", job.spool, status=(0, 1)).stdout
        return all(line in shown for line in lines)

    with job.start(*torchrun(job, 2, ENDINGS, way)) as launcher:
        try:
            wait_until(shows_all, seconds=120, step=0.5)
        finally:
            launcher.terminate()
            launcher.wait(60)
    assert all(line in job.text() for line in lines)


def test_sizes_that_differ_are_named(job):
    job.run(*forked(job, 2, ENDINGS, "size"), status=FAILED)
    mismatch = job.summary()["mismatch"]
    assert (mismatch["sequence"], [call["bytes"] for call in mismatch["calls"]]) == (3, [16, 24])


@needs_namespaces("--net", "--mount", "--uts", "--time")
def test_two_nodes_with_different_clocks(job):
    script = job.script("""
        import time, torch, torch.distributed as dist
        dist.init_process_group("gloo")
        def work():
            time.sleep(0.15 * dist.get_rank())
        for _ in range(20):
            work()
            dist.all_reduce(torch.ones(1))
        dist.destroy_process_group()
    """)
    hosts = PROGRAMS / "hosts.sh"
    shell = f"{hosts} up 2 {job.spool.parent}\n"
    for node in (0, 1):
        options = ("--nnodes=2", f"--node-rank={node}", "--master-addr=node1")
        words = torchrun(job, 1, script, options=options, CLOCK="system")
        words[1] += f":{shared('skewed_clock.c')}"
        words[2:2] = ["GLOO_SOCKET_IFNAME=eth0", f"CALENDAR_AHEAD_S={7 * node}"]
        shell += f"{hosts} node{node + 1} {shlex.join(map(str, words))} &\n"
    job.run("unshare", "--net", "--mount", "sh", "-ec", f"{shell}wait")
    assert job.files() == ["trace.h5"]
    _, other = table(job.trace, "ranks")
    assert other["clock_offset_ns"] == pytest.approx(-1000e9, abs=3e6)
    assert 0 < other["clock_error_ns"] < 160e6
    summary = job.summary()
    assert [rank["host"] for rank in summary["per_rank"]] == ["node1", "node2"]
    finding = summary.finding(name="work")
    assert finding["rank"] == 1 and finding["wait_s"] == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize("torch", [pytest.param(NEWEST, marks=pytest.mark.long), OLDEST])
def test_beside_the_profiler_and_the_compiler(job, torch):
    script = job.script("""
        import torch, torch.distributed as dist
        dist.init_process_group("gloo")
        class Model(torch.nn.Linear):
            def forward(self, x):
                return super().forward(x).sin()
        layer = torch.nn.parallel.DistributedDataParallel(Model(4, 4))
        graphs = []
        model = torch.compile(layer, backend=lambda graph, _: graphs.append(graph) or graph)
        optimizer = torch.optim.SGD(layer.parameters(), lr=0.1)
        with torch.profiler.profile(with_stack=True) as profiler:
            for _ in range(6):
                with torch.profiler.record_function("a step"):
                    model(torch.ones(4)).sum().backward()
                    optimizer.step()
            __import__("time").sleep(0.2)  # for gloo's thread to report the last one
        counts = {event.key: event.count for event in profiler.key_averages()}
        print(len(graphs), counts["a step"], counts["gloo:all_reduce"])
        dist.destroy_process_group()
    """)
    assert job.run(*torchrun(job, 1, script, torch=torch)).stdout.split()[-3:] == ["1", "6", "6"]
    assert job.summary("--per-rank").calls("gloo:all_reduce") == [6]


def test_another_back_end_is_said_to_be_unseen(job):
    script = job.script("""
        import torch, torch.distributed as dist
        from torch.testing._internal.distributed.fake_pg import FakeStore
        dist.init_process_group("fake", rank=3, world_size=8, store=FakeStore())
        dist.all_reduce(torch.ones(1))
    """)
    warning, _ = said(job.alone(NEWEST, script))
    assert "a back end other than gloo" in warning and job.summary()["ranks"] == 1


def test_an_unknown_version_is_left_alone(job):
    """Libraries with libtorch's names, which have none of its functions."""
    for name in ("cpu", "python"):
        job.run("cc", "-shared", "-x", "c", "/dev/null", "-o", f"libtorch_{name}.so")
    script = job.script("""
        import ctypes
        ctypes.CDLL("./libtorch_cpu.so"), ctypes.CDLL("./libtorch_python.so")
        import numpy
        print("unharmed")
    """)
    launcher = job.script(
        f"import subprocess; subprocess.run(['{python('py3.11')}', '{script}'])", "torchrun"
    )
    variables = ["RANK=0", "WORLD_SIZE=1", "LOCAL_WORLD_SIZE=1", "TORCHELASTIC_RUN_ID=none"]
    done = job.run(*job.preload(), *variables, python("py3.11"), launcher)
    assert done.stdout == "unharmed\n"
    assert said(done) == [
        "this PyTorch lacks ProcessGroupGloo's constructor as mpyprof knows it, so its "
        "communication is not recorded",
        f"wrote {job.trace}",
    ]
    assert job.summary()["efficiency"]["parallel"] is None
