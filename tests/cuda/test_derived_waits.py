"""The analysis works out what a wait for a GPU was for, or says that it cannot."""

import importlib
import sys

import h5py
import pytest
from gpu_jobs import line_of, script, with_gpu
from harness import PREFIX
from trace_editor import copy_editable
from trace_reader import facts, table

sys.path.append(str(PREFIX / "lib/mpyprof/python"))
mpyprof = importlib.import_module("mpyprof")

# Rank 1's kernel takes 60 ms longer in each of 20 steps, so rank 0 waits 1.2 s in NCCL.
PROGRAM = """
    import _thread, threading
    from mpi4py import MPI
    world = MPI.COMM_WORLD
    gpu = device.Device(world.rank)
    stream = gpu.stream()
    nccl = device.Communicator(gpu, stream, world.rank, 2, world.bcast)
    def compute():
        gpu.spin(0.09 if world.rank else 0.03, stream)  # slow
    def on_this_thread():
        gpu.wait()
    def among_many_calls():
        gpu.wait()
        for _ in range(5000):
            MPI.COMM_SELF.Barrier()
    def on_another_thread():
        done = _thread.allocate_lock()
        done.acquire()
        threading.Thread(target=lambda: (gpu.enter(), gpu.wait(), done.release())).start()
        done.acquire()
    def outside_cuda():
        never = _thread.allocate_lock()
        never.acquire()
        never.acquire(timeout=0.1)
    world.Barrier()
    for _ in range(20):
        compute()
        nccl.all_reduce(1000)
        globals()[sys.argv[1]]()
    gpu.wait()
"""


def run(job, how_it_waits, **settings):
    with_gpu(job).mpirun(2, script(job, PROGRAM), how_it_waits, **settings)
    return job


@pytest.fixture(scope="module")
def plain(module_job):
    return run(module_job, "on_this_thread")


def assert_rank_0_waits(job, summary):
    quick, slow = summary["per_rank"]
    assert quick["comm_s"] - slow["comm_s"] == pytest.approx(1.2, rel=0.2)
    assert summary["efficiency"]["load_balance"] < 0.8
    first = summary.finding(kind="imbalance")
    assert (first["rank"], first["user_line"]["line"]) == (1, line_of(job, "slow"))


def test_a_wait_on_another_thread_counts_while_the_main_thread_is_blocked(job):
    summary = run(job, "on_another_thread").summary("--tree")
    assert_rank_0_waits(job, summary)
    assert summary["per_rank"][1]["device_wait_s"] == pytest.approx(1.8, rel=0.2)
    summary.assert_tree_adds_up()


@pytest.mark.parametrize(
    ("how_it_waits", "settings", "why"),
    [
        ("outside_cuda", {}, "no thread waited for NCCL in a call of CUDA"),
        ("on_this_thread", {"TIMELINE_RANKS": 1}, "need CUPTI and a whole timeline"),
    ],
)
def test_unseen_waits_make_the_efficiencies_unknown(job, how_it_waits, settings, why):
    summary = run(job, how_it_waits, **settings).summary()
    assert {summary["efficiency"][key] for key in ("parallel", "load_balance")} == {None}
    assert summary["per_rank"][0]["comm_s"] is None
    assert summary.calls("nccl:all_reduce") == [20, 20]
    assert summary.function("nccl:all_reduce")["bytes"] == [20 * 4000] * 2
    text = job.text()
    assert why in text and "balanced" not in text


def test_a_thinned_timeline_still_tells_what_the_waits_were_for(job):
    summary = run(job, "among_many_calls", MAX_TIMELINE="256K").summary()
    assert facts(job.trace)["format_version"] == 4
    busy_s = [device["busy_s"] for device in summary["gpu"]["devices"]]
    assert busy_s == pytest.approx([0.6, 1.8], rel=0.2)
    assert_rank_0_waits(job, summary)
    assert summary.calls("nccl:all_reduce") == [20, 20]
    assert "idle time are estimates" in job.text()


def test_the_trace_holds_measurements_and_no_judgement(plain):
    assert facts(plain.trace)["format_version"] == 2
    names = [function["name"] for function in table(plain.trace, "functions")]
    on_paths = {names[node["function"]] for node in table(plain.trace, "nodes")}
    assert not on_paths & {"nccl:all_reduce", "<device work>"}
    tracks = [row for row in table(plain.trace, "threads", 0) if row["name"] == "nccl"]
    assert sum(row["events"] for row in tracks) == sum(row["operations"] for row in tracks) == 20
    assert_rank_0_waits(plain, plain.summary())


def test_exposed_time_follows_from_the_measurements(plain, job):
    """With rank 0's operations cut to 1 ms each in the trace, it waits 20 ms for them."""
    copy_editable(plain.trace, job.trace)
    first = 0
    with h5py.File(job.trace, "r+") as trace:
        for track in table(plain.trace, "threads", 0):
            if track["name"] == "nccl":
                trace["timeline/duration_ns"][first : first + track["events"]] = 10**6
            first += track["events"]
    waiting = job.summary()["per_rank"][0]
    assert waiting["comm_s"] - waiting["mpi_s"] + waiting["hidden_comm_s"] == pytest.approx(
        0.02, abs=1e-6
    )


def test_a_derived_trace_gives_the_same_summary_and_frames(plain, job):
    job.run("mpyprof-export", "--to=derived", plain.trace, "-o", "trace.h5")
    assert facts(job.trace)["format_version"] == 1
    summary = plain.summary("--gpu", "--waits")
    assert job.summary("--gpu", "--waits") == summary
    assert facts(job.trace)["load_balance"] == pytest.approx(summary["efficiency"]["load_balance"])
    with mpyprof.open(plain.trace) as measured, mpyprof.open(job.trace) as derived:
        assert measured.ranks.equals(derived.ranks)
    again = job.run("mpyprof-export", "--to=derived", "trace.h5", "-o", "again.h5", status=1)
    assert "no work of a GPU" in again.stderr
    assert list(plain.spool.iterdir()) == []


def test_without_room_for_the_derived_trace_the_command_says_so(plain):
    done = plain.run("mpyprof-summary", "trace.h5", env={"TMPDIR": "/nonexistent"}, status=1)
    assert "cannot write /nonexistent/" in done.stderr
