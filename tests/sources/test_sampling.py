"""MPYPROF_MODE=sample and trace,sample."""

import json
import os
import signal

import pytest
from harness import (
    PREFIX,
    PROGRAMS,
    PYTHONS,
    STACKS,
    TOP,
    between,
    compiled,
    native_work,
    python,
    said,
    shared,
    usually,
    wait_until,
)
from own_times import load_balance, printed_by_rank, within

# Work lasts for a processor time, which yields as many samples on a busy machine as on an idle one.
# `took` adds up the time that passed meanwhile.
PRELUDE = """\
import collections, ctypes, json, os, sys, time
native, took = ctypes.CDLL(sys.argv[1]), collections.Counter()
def in_c(seconds):
    began, end = time.monotonic(), time.thread_time() + seconds
    while time.thread_time() < end: native.burn(ctypes.c_double(0.01))
    took["in_c"] += time.monotonic() - began
def in_python(seconds):
    began, end = time.monotonic(), time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(min(int(seconds * 2e7), 200_000)): pass
    took["in_python"] += time.monotonic() - began
def asleep(seconds):
    began = time.monotonic()
    time.sleep(seconds)
    took["asleep"] += time.monotonic() - began
def report(rank=0): os.write(1, json.dumps([rank, took]).encode() + b"\\n")
"""
BURN_LINE = 5
SLEEP_LINE = 14


def took(result, rank=0):
    return printed_by_rank(result)[rank][0]


@pytest.fixture(params=usually(["shared core"], "own core"))
def estimate(request):
    """Makes what equals the estimate of a measured time.

    A running thread is sampled only when the kernel's tick meets it on its core, which is seldom
    and unevenly so on a busy machine. The precision is therefore checked on an idle one.
    """
    if request.param == "own core":
        return lambda seconds, error_s: pytest.approx(seconds, abs=error_s)
    return lambda seconds, error_s: between(seconds / 2, seconds * 1.5)


def own_paths(summary, *names):
    """Each path with only these names in it, and the most time of any that looks so."""
    found = {}
    for path, row in summary.paths().items():
        kept = tuple(name for name in path if name in names)
        found[kept] = max(found.get(kept, 0), row["mean_s"])
    return found


@pytest.mark.parametrize("version", usually(["py3.9", "py3.11", "py3.14t"], *PYTHONS))
def test_a_planted_split_and_the_order_of_frames(job, version, estimate):
    script = job.script(
        PRELUDE
        + """\
def callback(): in_python(0.6); in_c(0.3); asleep(0.3)
def drive():
    for _ in range(2): native.call_back(ctypes.CFUNCTYPE(None)(callback))
drive(); report()
"""
    )
    took_s = took(job.alone(version, script, native_work(), MODE="sample"))
    summary = job.summary("--region", "drive", "--tree", "--lines")
    summary.assert_tree_adds_up()
    assert summary.seconds("drive") == pytest.approx(sum(took_s.values()), rel=0.1)
    names = ("in_python", "in_c", "asleep")
    expected = [estimate(took_s[name], 0.06) for name in names]
    assert [summary.seconds(name) for name in names] == expected
    split = summary["time_split"]
    assert [split[f"{kind}_s"] for kind in ("python", "native", "blocked")] == expected
    assert split["libraries"][0]["name"] == native_work().name
    order = (
        "drive",
        "call_back",
        "callback",
        "in_c",
        "burn",
        "mesh::relax<double>",
        "inlined_kernel",
    )
    assert own_paths(summary, *order)[order] == estimate(took_s["in_c"], 0.06)
    assert not [
        name for name in summary.names() if name.startswith(("_PyEval", "PyObject", "__libc_start"))
    ]
    in_c = summary.function("in_c")
    assert (in_c["estimated"], in_c["calls"]) == (True, [None])
    assert 0 < in_c["samples"][0] < 125 * took_s["in_c"]
    lines = {(line["function"], line["line"]): line for line in summary["lines"]}
    assert lines["asleep", SLEEP_LINE]["time_s"] == [estimate(took_s["asleep"], 0.04)]
    assert (lines["asleep", SLEEP_LINE]["hits"], lines["asleep", SLEEP_LINE]["source"]) == (
        [None],
        "    time.sleep(seconds)",
    )
    assert f"in_c (app.py:{BURN_LINE}) > mesh::relax<double> (" in job.text()


@pytest.mark.parametrize("version", ["py3.9", "py3.11", "py3.13"])
def test_native_frames_beneath_exact_calls(job, version, estimate):
    script = job.script(
        PRELUDE
        + "class A:\n def step(self): in_c(0.2); in_python(0.1)\nbegan = time.monotonic()\nfor _ in range(3): A().step()\n"
        + "took['all'] = time.monotonic() - began; report()"
    )
    took_s = took(job.alone(version, script, native_work(), MODE="trace, sample"))
    summary = job.summary("--tree", "--lines")
    step, burn = summary.function("A.step"), summary.function("burn")
    assert (step["calls"], step["estimated"], step["inclusive_s"]) == (
        [3],
        False,
        [within(0.9, took_s["all"])],
    )
    assert (burn["estimated"], burn["kind"]) == (True, "native") and burn["total_samples"] > 0
    order = ("<module>", "A.step", "in_c", "burn")
    assert own_paths(summary, *order)[order] == estimate(took_s["in_c"], 0.05)
    assert summary["time_split"]["native_s"] == estimate(took_s["in_c"], 0.08)
    assert [line["time_s"] for line in summary["lines"] if line["function"] == "A.step"] == [
        [estimate(took_s["all"], 0.05)]
    ]
    assert "~ marks an estimate" in job.text()


def test_native_threads_children_and_pauses(job, estimate):
    script = job.script(
        PRELUDE
        + """\
import multiprocessing, mpyprof
def in_child(): in_python(0.3); report()
def unseen(): in_python(0.3)
child = multiprocessing.get_context("fork").Process(target=in_child); child.start(); child.join()
native.burn_on_a_worker(ctypes.c_double(0.8))
with mpyprof.region("parallel"): native.burn_in_openmp(ctypes.c_double(0.8))
mpyprof.pause(); unseen(); mpyprof.resume()
"""
    )
    # A thread's last interval goes unsampled, and three threads end here.
    took_s = took(job.alone("py3.11", script, native_work(), MODE="sample", SAMPLE_RATE=500))
    summary = job.summary()
    assert summary.seconds("burn") > job.summary("--region", "parallel").seconds("burn") > 0
    assert summary.seconds("in_child") == estimate(took_s["in_python"], 0.04)
    assert "unseen" not in summary.names()


@pytest.mark.long
def test_native_threads_on_their_own_cores_get_their_whole_time(job):
    script = job.script(
        PRELUDE
        + """\
import mpyprof
native.burn_on_a_worker(ctypes.c_double(0.3))
with mpyprof.region("parallel"): native.burn_in_openmp(ctypes.c_double(0.3))
"""
    )
    job.alone("py3.11", script, native_work(), MODE="sample", SAMPLE_RATE=500)
    assert job.summary().seconds("burn") == pytest.approx(0.9, abs=0.08)
    assert job.summary("--region", "parallel").seconds("burn") == pytest.approx(0.3, abs=0.04)


def test_a_sample_that_is_due_as_a_pause_begins_is_not_taken(job):
    script = job.script(
        PRELUDE
        + """\
import mpyprof
def seen(): in_python(0.01)
def unseen(): in_python(0.01)
for _ in range(40): seen(); mpyprof.pause(); unseen(); mpyprof.resume()
"""
    )
    job.alone("py3.11", script, native_work(), MODE="sample", SAMPLE_RATE=1000)
    assert {"seen", "unseen"} & job.summary().names() == {"seen"}


@pytest.mark.parametrize("kernel", [(), ("setarch", "--uname-2.6")], ids=["new", "old"])
def test_sampling_goes_on_after_a_signal_within_mpi(job, kernel, estimate):
    script = job.script(
        PRELUDE
        + """\
from mpi4py import MPI
there, back = bytearray(1 << 20), bytearray(1 << 20)
for _ in range(1000):
    in_python(0.0001); MPI.COMM_SELF.Sendrecv(there, 0, 0, back)
in_c(0.6); report()
"""
    )
    done = job.run(*kernel, *job.launch(1, script, native_work(), MODE="sample", SAMPLE_RATE=1000))
    assert job.summary().seconds("in_c") == estimate(took(done)["in_c"], 0.06)


@pytest.mark.parametrize("stack", usually(["debian", "openmpi4"], "conda"))
def test_imbalance_with_exact_mpi_calls(job, stack, estimate):
    script = job.script(
        PRELUDE
        + """\
import mpi4py; mpi4py.rc.initialize = False
from mpi4py import MPI; MPI.Init()
def refine(): in_c(0.1 * (1 + 3 * MPI.COMM_WORLD.rank))
def meet(): MPI.COMM_WORLD.Barrier()
began = time.monotonic()
for _ in range(3): refine(); meet()
took["all"] = time.monotonic() - began; report(MPI.COMM_WORLD.rank)
MPI.Finalize()
"""
    )
    done = job.mpirun(2, script, native_work(), stack=stack, MODE="sample")
    work_s = [took(done, rank)["in_c"] for rank in range(2)]
    summary = job.summary("--tree", "--lines")
    summary.assert_tree_adds_up()
    assert (summary["verdict"]["function"], summary["verdict"]["slowest_rank"]) == ("in_c", 1)
    assert summary["efficiency"]["load_balance"] == pytest.approx(load_balance(work_s), abs=0.03)
    assert summary.function("burn")["inclusive_s"] == [estimate(each, 0.06) for each in work_s]
    barrier = summary.paths()["<module>", "meet", "MPI_Barrier"]
    assert (barrier["calls"], barrier["estimated"]) == (6, False)
    assert summary.function("meet")["max_s"] < 0.1 * work_s[1]
    assert summary.seconds("meet") == estimate(took(done)["all"] - work_s[0], 0.06)
    assert len(job.text().splitlines()) <= 40


@pytest.mark.parametrize("stack", usually(["debian", "conda"], "openmpi4"))
def test_numpy_unwinds_to_the_root(job, stack):
    script = job.script("""
        import numpy, stencil, time
        def solve():
            matrix = numpy.random.rand(400, 400)
            until = time.thread_time() + 1
            while time.thread_time() < until:
                numpy.fft.fft2(numpy.linalg.solve(matrix, matrix @ matrix))
        solve(); stencil.main(400)
    """)
    env = {"PYTHONPATH": str(TOP / "examples"), "OPENBLAS_NUM_THREADS": "2"}
    job.mpirun(1, script, stack=stack, env=env, MODE="sample", SAMPLE_RATE="2 kHz")
    summary = job.summary("--tree")
    (rank,) = summary["per_rank"]
    assert rank["samples"] > 100 and rank["samples_cut"] <= 0.01 * rank["samples"]
    assert any("gemm" in name.lower() for name in summary.names())


@pytest.mark.parametrize(
    ("levels", "rooted"),
    [("[12] * 60", True), ("[1, 12, 3, 7, 2] * 12", True), ("[20] * 60", False)],
)
def test_large_frames(job, levels, rooted, estimate):
    script = job.script(
        PRELUDE
        + f"""\
import threading
def factorise():
    began = time.monotonic()
    while time.thread_time() < 0.5:
        for levels in {levels}: native.burn_beneath_large_frames(levels, ctypes.c_double(0.01))
    took["all"] = time.monotonic() - began; report()
threading.stack_size(32 << 20)
threading.Thread(target=factorise).start()
"""
    )
    took_s = took(job.alone("py3.11", script, native_work(), MODE="sample", SAMPLE_RATE=500))
    summary = job.summary("--tree")
    burn, cut = summary.function("burn"), summary["per_rank"][0]["samples_cut"]
    assert burn["inclusive_s"] == [estimate(took_s["all"], 0.15)]
    paths = [path for path in summary.paths() if path[-1] == "burn"]
    assert {"factorise" in path for path in paths} == {True}
    if rooted:
        assert cut <= 1 and any("ffi_call" in path for path in paths)
    else:
        assert cut >= burn["total_samples"]


@pytest.mark.parametrize(
    ("source", "compiler", "call", "caller"),
    [
        ("annotated.c", "mpicc.mpich", "MPI_Sendrecv_replace", "exchange"),
        ("annotated.f90", "mpif90.mpich", "MPI_Barrier", "annotated"),
    ],
)
def test_native_call_sites(job, source, compiler, call, caller):
    options = (
        f"-I{PREFIX}/include",
        f"-L{PREFIX}/lib",
        "-Wl,--no-as-needed",
        "-lmpyprof",
        f"-Wl,-rpath,{PREFIX}/lib",
    )
    job.mpirun(2, compiled(source, *options, compiler=compiler), MODE="sample")
    (site,) = [site for site in job.summary("--lines")["call_sites"] if site["name"] == call]
    assert (site["file"], site["native_caller"]) == (str(PROGRAMS / source), caller)
    assert call in (PROGRAMS / source).read_text().splitlines()[site["line"] - 1]


@pytest.mark.parametrize("version", usually(["py3.11", "py3.14t"], "py3.9", "py3.15"))
def test_stress_at_5_khz(job, version):
    seconds = float(os.environ.get("STRESS_SECONDS", "6"))
    command = [*job.preload(MODE="sample", SAMPLE_RATE=5000), python(version)]
    arguments = (PROGRAMS / "stress_sampler.py", native_work(), native_work("-DANOTHER"), seconds)
    before_s = os.times().children_user
    assert job.run(*command, *arguments, timeout=seconds + 120).stdout == "[]\n"
    running_s = min(os.times().children_user - before_s, seconds)
    assert job.summary()["per_rank"][0]["samples"] > 100 * running_s


def test_the_program_keeps_its_signals_descriptors_and_ending(job, estimate):
    script = job.script(
        PRELUDE
        + """\
import os, signal
in_python(0.1)
print(signal.getsignal(signal.SIGURG), os.listdir("/proc/self/fd"))
got = []
signal.signal(signal.SIGURG, lambda *_: got.append(1))
in_python(0.3)
signal.signal(signal.SIGURG, signal.SIG_DFL); signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
in_python(0.3)
print(got, signal.sigpending(), flush=True)
print(took["in_python"], file=open("took", "w"), flush=True)
ctypes.CDLL(None).pthread_exit(None)
"""
    )
    plain = job.run(python("py3.11"), script, native_work()).stdout
    assert job.alone("py3.11", script, native_work(), MODE="sample").stdout == plain
    took_s = float((job.folder / "took").read_text())
    assert job.summary().seconds("in_python") == estimate(took_s, 0.06)


def test_a_killed_run_keeps_its_samples(job, estimate):
    script = job.script(PRELUDE + "in_c(0.5); report(); open('ready', 'w'); asleep(60)")
    with job.start(
        *job.preload(MODE="sample"), STACKS["debian"].python, script, native_work()
    ) as process:
        wait_until((job.folder / "ready").exists)
        _, took_s = json.loads(process.stdout.readline())
        process.send_signal(signal.SIGKILL)
    assert said(job.run("mpyprof-recover", *job.spools())) == []
    assert job.summary().seconds("burn") == estimate(took_s["in_c"], 0.05)


def test_a_child_that_ends_during_a_sample_interrupts_nobody(job):
    program = shared("ending_children.c", "-pthread")
    script = job.script("import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).interruptions())")
    done = job.alone("py3.11", script, program, MODE="sample", SAMPLE_RATE=5000)
    assert done.stdout == "0\n"
