"""Each of NCCL's operations is counted once and gets its kernel's time, however NCCL reports it."""

import importlib
import sys
import textwrap

import h5py
import pytest
from gpu_jobs import run, script, with_gpu
from harness import PREFIX, said

sys.path.append(str(PREFIX / "lib/mpyprof/python"))
mpyprof = importlib.import_module("mpyprof")


# PyPI's torch 2.9 to 2.15 pin these. The double treats later releases as it does the last.
PINNED = ["2.27.5", "2.28.9", "2.29.7", "2.30.7"]
# These load versions 2 and 3 of the plugin.
OLDER = ["2.24.3", "2.26.2"]
GPU_UNSEEN, NCCL_UNSEEN = 1 << 25, 1 << 28
GROUPS_COLLECTIVES_AND_MESSAGES = 7

PAIR = """
from mpi4py import MPI
rank = MPI.COMM_WORLD.rank
gpu = device.Device(rank)
stream = gpu.stream()
nccl = device.Communicator(gpu, stream, rank, 2, MPI.COMM_WORLD.bcast)
"""
# The double waits for nobody in so large a communicator, so a kernel takes 0.4 ns for an element.
ALONE = """
gpu = device.Device()
stream = gpu.stream()
nccl = device.Communicator(gpu, stream, 0, 1024, bytes)
"""


def run_alone(job, text, **options):
    return run(with_gpu(job), ALONE + textwrap.dedent(text) + "gpu.wait()", **options)


def transfers(job, rank=0):
    """The name and the microseconds of each event on NCCL's tracks, in the order of time."""
    with mpyprof.open(job.trace) as trace:
        events = trace.events(rank=rank).sort_values("start_s")
    events = events[events["name"].astype(str).str.match("nccl:.* ")]
    return [
        (name.removeprefix("nccl:"), pytest.approx(seconds * 1e6, rel=0.01, abs=1))
        for name, seconds in zip(events["name"], events["duration_s"])
    ]


def shortfalls(job):
    with h5py.File(job.trace) as trace:
        return int(trace["ranks/shortfalls"][0])


@pytest.mark.parametrize("release", OLDER + PINNED)
def test_each_release_gives_calls_bytes_and_times(job, release):
    program = script(with_gpu(job), PAIR + textwrap.dedent("""
    nccl.all_reduce(10**6)
    nccl.broadcast(2 * 10**6, 0)
    nccl.all_reduce(0)
    nccl.all_gather(10**6)
    with nccl.group():
        nccl.all_reduce(1000)
        nccl.all_reduce(2000)
        nccl.send(500, 1 - rank)
        nccl.recv(500, 1 - rank)
    gpu.wait()
    nccl.close()
    if rank:
        print(ctypes.c_int.in_dll(nccl.nccl, "double_nccl_mask").value)
    """))  # fmt: skip
    done = job.mpirun(2, program, env={"DOUBLE_NCCL": release, "DOUBLE_SYMMETRIC": "1"})
    assert int(done.stdout) == GROUPS_COLLECTIVES_AND_MESSAGES
    assert said(done) == [f"wrote {job.trace}"]
    names = [
        "all_reduce RING/LL",
        "broadcast kernel" if release >= "2.29" else "broadcast RING/LL",
        "all_gather kernel" if release >= "2.27" else "all_gather RING/LL",
        "all_reduce RING/LL",
        "send_recv direct",
    ]
    both = [transfers(job, rank) for rank in (0, 1)]
    assert [[name for name, _ in each] for each in both] == [names, names]
    # The rank that comes last waits for nobody.
    least_us = [min(a[1].expected, b[1].expected) for a, b in zip(*both)]
    assert least_us[:3] == pytest.approx([400, 800, 400], rel=0.01)
    summary = job.summary()
    assert summary.calls("nccl:broadcast") == summary.calls("nccl:all_gather") == [1, 1]
    assert summary.calls("nccl:all_reduce") == [3, 3]
    assert summary.function("nccl:all_reduce")["bytes"] == [4 * 1003000] * 2
    assert summary.calls("nccl:send") == summary.calls("nccl:recv") == [1, 1]
    text = job.text("--waits")
    assert "unmatched" not in text and "not matched" not in text


@pytest.mark.parametrize("release", [OLDER[-1], PINNED[0]])
def test_the_size_of_a_communicator_is_known_whether_or_not_nccl_tells_it(job, release):
    program = script(with_gpu(job), PAIR + textwrap.dedent("""
    nccl.issue("ncclReduceScatter", nccl.data, ctypes.c_size_t(1000), device.FLOAT32, 0)
    gpu.wait()
    """))  # fmt: skip
    job.mpirun(2, program, env={"DOUBLE_NCCL": release})
    assert job.summary().function("nccl:reduce_scatter")["bytes"] == [2 * 4000] * 2
    with h5py.File(job.trace) as trace:
        rows = zip(trace["communicators/name"], trace["communicators/size"])
        assert [size for name, size in rows if name.startswith(b"NCCL")] == [2, 2]


def test_an_all_to_all_among_1024_ranks_loses_nothing(job):
    run_alone(job, """
    with nccl.group():
        for peer in range(1024):
            nccl.send(1000, peer)
            nccl.recv(1000, peer)
    """)  # fmt: skip
    assert transfers(job) == [("send_recv direct", 600), ("send_recv direct", 219.2)]
    with mpyprof.open(job.trace) as trace:
        operations = trace.operations()
    carried = operations[operations["operation"].isin(["send", "post_receive"])]
    assert len(carried) == carried["request"].nunique() == 2048
    assert carried["bytes"].sum() == 2048 * 4000
    summary = job.summary()
    assert summary.calls("nccl:send") == summary.calls("nccl:recv") == [1024]
    assert summary.function("nccl:send")["bytes"] == [1024 * 4000]


@pytest.mark.parametrize("env", [{}, {"DOUBLE_NETWORK": "1"}], ids=["one node", "network"])
def test_a_graph_counts_by_its_replays_and_not_by_its_capture(job, env):
    run_alone(job, """
    graph = gpu.graph(stream, lambda: nccl.all_reduce(10**6))
    for step in range(1, 4):
        nccl.nccl.double_nccl_run_host_nodes()
        gpu.replay(graph, stream)
        nccl.all_reduce(step * 10**5)
    """, env=env)  # fmt: skip
    replay = ("all_reduce kernel", 400)
    assert transfers(job) == [
        event for us in (40, 80, 120) for event in (replay, ("all_reduce RING/LL", us))
    ]
    assert job.summary().function("nccl:all_reduce")["bytes"] == [4 * 6 * 10**5]


def test_a_plan_from_a_host_function_is_not_given_to_an_unreported_kernel(job):
    env = {"DOUBLE_NCCL": "2.29.7", "DOUBLE_NETWORK": "1", "CUDA_LAUNCH_BLOCKING": "1"}
    run_alone(job, "nccl.broadcast(10**7, 0)\nnccl.all_reduce(10**6)\n", env=env)
    assert transfers(job) == [("broadcast kernel", 4000), ("all_reduce RING/LL", 400)]


def test_a_lost_record_costs_only_its_own_time(job):
    # The first two records are those of the allocations' memsets.
    run_alone(job, "for n in range(1, 6): nccl.all_reduce(n * 10**5)\n", env={"DOUBLE_DROPS": "4"})
    assert transfers(job) == [("all_reduce RING/LL", us) for us in (40, 0, 120, 160, 200)]


def test_threads_that_launch_at_once_keep_their_own_kernels(job):
    run_alone(job, """
    import threading
    other = device.Communicator(gpu, gpu.stream(), 1, 1024, bytes)
    thread = threading.Thread(target=lambda: [other.all_gather(10**5) for _ in range(100)])
    thread.start()
    for _ in range(100):
        nccl.all_reduce(2 * 10**5)
    thread.join()
    """)  # fmt: skip
    found = sorted(transfers(job), key=lambda event: event[0])
    assert found == [("all_gather RING/LL", 40)] * 100 + [("all_reduce RING/LL", 80)] * 100


def test_two_ranks_in_one_process_share_their_communicator(job):
    run(with_gpu(job), """
    gpu, ids = device.Device(), []
    def share(value):
        ids.append(value)
        return ids[0]
    ranks = [device.Communicator(gpu, gpu.stream(), rank, 2, share) for rank in (0, 1)]
    for _ in range(3):
        with ranks[0].group():
            for nccl in ranks:
                nccl.all_reduce(1000)
    gpu.wait()
    """)  # fmt: skip
    assert job.summary().calls("nccl:all_reduce") == [6]
    with h5py.File(job.trace) as trace:
        first, second = trace["communicators/id"]
    assert first == second != 0


def test_channels_give_times_without_cupti_even_after_a_message_to_oneself(job):
    done = run_alone(job, """
    import mpyprof
    heard = []
    with mpyprof.CommMonitor().start(heard.append):
        with nccl.group():
            nccl.send(10, 0)
            nccl.recv(10, 0)
        nccl.all_reduce(10**6)
        gpu.wait()
    print(*(record.name for record in heard))
    """, env={"DOUBLE_TAKEN": "1"}, NCCL_CHANNELS=1)  # fmt: skip
    assert done.stdout == "nccl:send nccl:recv nccl:all_reduce\n"
    assert transfers(job) == [("send_recv direct", 0), ("all_reduce RING/LL", 400)]


@pytest.mark.parametrize("release", OLDER)
def test_rccl_gives_calls_and_bytes_without_cuda(job, release):
    program = with_gpu(job).script("""
    from ctypes import CDLL, Structure, byref, c_char, c_size_t, c_void_p
    class Id(Structure):
        _fields_ = [("text", c_char * 128)]
    rccl, communicator = CDLL("librccl.so.1"), c_void_p()
    rccl.ncclCommInitRank(byref(communicator), 2, Id(b"255"), 0)
    for _ in range(3):
        rccl.ncclAllReduce(None, None, c_size_t(1000), 7, 0, communicator, None)
    assert "libcuda" not in open("/proc/self/maps").read()
    """)
    job.run(*job.preload(), sys.executable, program, env={"DOUBLE_NCCL": release})
    assert transfers(job) == [("all_reduce RING/LL", 0)] * 3
    assert job.summary().function("nccl:all_reduce")["bytes"] == [12000]
    assert shortfalls(job) & (GPU_UNSEEN | NCCL_UNSEEN) == GPU_UNSEEN


@pytest.mark.parametrize(
    ("env", "is_unseen"),
    [
        ({"MPYPROF_GPU": "0"}, True),
        ({"DOUBLE_TAKEN": "1", "NCCL_PROFILER_PLUGIN": "libm.so.6"}, True),
        ({"DOUBLE_TAKEN": "1", "DOUBLE_NCCL": "2.21.5"}, True),
        ({"DOUBLE_TAKEN": "1"}, False),
        ({"NCCL_PROFILER_PLUGIN": "libm.so.6"}, False),
    ],
)
def test_nccl_is_unseen_only_without_both_plugin_and_kernels(job, env, is_unseen):
    run_alone(job, "nccl.all_reduce(1)\n", env=env)
    assert bool(shortfalls(job) & NCCL_UNSEEN) == is_unseen


def test_to_load_nccl_is_not_to_use_it(job):
    run(with_gpu(job), "device.Device(); ctypes.CDLL('libnccl.so.2')", GPU=0)
    assert not shortfalls(job) & NCCL_UNSEEN
