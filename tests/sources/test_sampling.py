"""MPYPROF_MODE=sample and trace,sample."""

import os
import signal

import pytest
from harness import (
    PREFIX,
    PROGRAMS,
    PYTHONS,
    STACKS,
    TOP,
    compiled,
    native_work,
    python,
    said,
    shared,
    slept,
    usually,
    wait_until,
)

PRELUDE = """\
import ctypes, sys, time
native = ctypes.CDLL(sys.argv[1])
def in_c(seconds): native.burn(ctypes.c_double(seconds))
def in_python(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for _ in range(5000): pass
def asleep(seconds):
    time.sleep(seconds)
"""


def own_paths(summary, *names):
    """Each path with only these names in it, and the most time of any that looks so."""
    found = {}
    for path, row in summary.paths().items():
        kept = tuple(name for name in path if name in names)
        found[kept] = max(found.get(kept, 0), row["mean_s"])
    return found


@pytest.mark.parametrize(
    "version", usually(["py3.9", "py3.11", "py3.13", "py3.14t", "py3.15"], *PYTHONS)
)
def test_a_planted_split_and_the_order_of_frames(job, version):
    script = job.script(
        PRELUDE
        + """\
def callback(): in_python(0.6); in_c(0.3); asleep(0.1)
def drive():
    for _ in range(2): native.call_back(ctypes.CFUNCTYPE(None)(callback))
drive()
"""
    )
    job.alone(version, script, native_work(), MODE="sample")
    summary = job.summary("--region", "drive", "--tree", "--lines")
    summary.assert_tree_adds_up()
    shares = [summary.seconds(name) / 2 for name in ("in_python", "in_c", "asleep")]
    assert shares == pytest.approx([0.6, 0.3, 0.1], abs=0.03)
    split = summary["time_split"]
    assert [split[f"{kind}_s"] / 2 for kind in ("python", "native", "blocked")] == pytest.approx(
        [0.6, 0.3, 0.1], abs=0.03
    )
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
    assert own_paths(summary, *order)[order] == pytest.approx(0.6, abs=0.06)
    assert not [
        name for name in summary.names() if name.startswith(("_PyEval", "PyObject", "__libc_start"))
    ]
    in_c = summary.function("in_c")
    assert (in_c["estimated"], in_c["calls"]) == (True, [None]) and 45 < in_c["samples"][0] < 75
    lines = {(line["function"], line["line"]): line for line in summary["lines"]}
    assert lines["asleep", 9]["time_s"] == [pytest.approx(0.2, abs=0.04)]
    assert (lines["asleep", 9]["hits"], lines["asleep", 9]["source"]) == (
        [None],
        "    time.sleep(seconds)",
    )
    assert "in_c (app.py:3) > mesh::relax<double> (" in job.text()


@pytest.mark.parametrize("version", ["py3.9", "py3.11", "py3.13"])
def test_native_frames_beneath_exact_calls(job, version):
    script = job.script(
        PRELUDE
        + "class A:\n def step(self): in_c(0.2); in_python(0.1)\nfor _ in range(3): A().step()"
    )
    job.alone(version, script, native_work(), MODE="trace, sample")
    summary = job.summary("--tree", "--lines")
    step, burn = summary.function("A.step"), summary.function("burn")
    assert (step["calls"], step["estimated"], step["inclusive_s"]) == ([3], False, [slept(0.9)])
    assert (burn["estimated"], burn["kind"]) == (True, "native") and burn["total_samples"] > 45
    order = ("<module>", "A.step", "in_c", "burn")
    assert own_paths(summary, *order)[order] == pytest.approx(0.6, abs=0.05)
    assert summary["time_split"]["native_s"] == pytest.approx(0.6, abs=0.08)
    assert [line["time_s"] for line in summary["lines"] if line["function"] == "A.step"] == [
        [pytest.approx(0.9, abs=0.05)]
    ]
    assert "~ marks an estimate" in job.text()


def test_native_threads_children_and_pauses(job):
    script = job.script(
        PRELUDE
        + """\
import multiprocessing, mpyprof
def in_child(): in_python(0.3)
def unseen(): in_python(0.3)
child = multiprocessing.get_context("fork").Process(target=in_child); child.start(); child.join()
native.burn_on_a_worker(ctypes.c_double(0.3))
with mpyprof.region("parallel"): native.burn_in_openmp(ctypes.c_double(0.3))
mpyprof.pause(); unseen(); mpyprof.resume()
"""
    )
    # A thread's last interval goes unsampled, and three threads end here.
    job.alone("py3.11", script, native_work(), MODE="sample", SAMPLE_RATE=500)
    summary = job.summary()
    assert summary.seconds("burn") == pytest.approx(0.9, abs=0.08)
    assert summary.seconds("in_child") == pytest.approx(0.3, abs=0.04)
    assert "unseen" not in summary.names()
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
def test_sampling_goes_on_after_a_signal_within_mpi(job, kernel):
    script = job.script(
        PRELUDE
        + """\
from mpi4py import MPI
there, back = bytearray(1 << 20), bytearray(1 << 20)
for _ in range(1000):
    in_python(0.0001); MPI.COMM_SELF.Sendrecv(there, 0, 0, back)
in_c(0.6)
"""
    )
    job.run(*kernel, *job.launch(1, script, native_work(), MODE="sample", SAMPLE_RATE=1000))
    assert job.summary().seconds("in_c") == pytest.approx(0.6, abs=0.06)


@pytest.mark.parametrize("stack", ["debian", "conda", "openmpi4"])
def test_imbalance_with_exact_mpi_calls(job, stack):
    script = job.script(
        PRELUDE
        + """\
import mpi4py; mpi4py.rc.initialize = False
from mpi4py import MPI; MPI.Init()
def refine(): in_c(0.1 * (1 + 2 * MPI.COMM_WORLD.rank))
def meet(): MPI.COMM_WORLD.Barrier()
for _ in range(3): refine(); meet()
MPI.Finalize()
"""
    )
    job.mpirun(2, script, native_work(), stack=stack, MODE="sample")
    summary = job.summary("--tree", "--lines")
    summary.assert_tree_adds_up()
    assert (summary["verdict"]["function"], summary["verdict"]["slowest_rank"]) == ("in_c", 1)
    assert summary["efficiency"]["load_balance"] == pytest.approx(2 / 3, abs=0.03)
    assert summary.function("burn")["inclusive_s"] == pytest.approx([0.3, 0.9], abs=0.06)
    barrier = summary.paths()["<module>", "meet", "MPI_Barrier"]
    assert (barrier["calls"], barrier["estimated"]) == (6, False)
    assert summary.function("meet")["max_s"] < 0.03 and summary.seconds("meet") == pytest.approx(
        0.6, abs=0.06
    )
    assert len(job.text().splitlines()) <= 40


@pytest.mark.parametrize("stack", ["debian", "conda", "openmpi4"])
def test_numpy_unwinds_to_the_root(job, stack):
    script = job.script("""
        import numpy, stencil
        def solve():
            matrix = numpy.random.rand(400, 400)
            for _ in range(6):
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
def test_large_frames(job, levels, rooted):
    script = job.script(
        PRELUDE
        + f"""\
import threading
def factorise():
    for levels in {levels}: native.burn_beneath_large_frames(levels, ctypes.c_double(0.01))
threading.stack_size(32 << 20)
threading.Thread(target=factorise).start()
"""
    )
    job.alone("py3.11", script, native_work(), MODE="sample", SAMPLE_RATE=500)
    summary = job.summary("--tree")
    burn, cut = summary.function("burn"), summary["per_rank"][0]["samples_cut"]
    assert burn["inclusive_s"] == [pytest.approx(0.6, abs=0.15)]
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
    assert job.run(*command, *arguments, timeout=seconds + 30).stdout == "[]\n"
    assert job.summary()["per_rank"][0]["samples"] > 100 * seconds


def test_the_program_keeps_its_signals_descriptors_and_ending(job):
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
ctypes.CDLL(None).pthread_exit(None)
"""
    )
    plain = job.run(python("py3.11"), script, native_work()).stdout
    assert job.alone("py3.11", script, native_work(), MODE="sample").stdout == plain
    assert job.summary().seconds("in_python") == pytest.approx(0.7, abs=0.06)


def test_a_killed_run_keeps_its_samples(job):
    script = job.script(PRELUDE + "in_c(0.3); open('ready', 'w'); asleep(60)")
    with job.start(
        *job.preload(MODE="sample"), STACKS["debian"].python, script, native_work()
    ) as process:
        wait_until((job.folder / "ready").exists)
        process.send_signal(signal.SIGKILL)
    assert said(job.run("mpyprof-recover", *job.spools())) == []
    assert job.summary().seconds("burn") == pytest.approx(0.3, abs=0.05)


def test_a_child_that_ends_during_a_sample_interrupts_nobody(job):
    program = shared("ending_children.c", "-pthread")
    script = job.script("import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).interruptions())")
    done = job.alone("py3.11", script, program, MODE="sample", SAMPLE_RATE=5000)
    assert done.stdout == "0\n"
