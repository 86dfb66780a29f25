"""Tiny kernels are switched off once the budget is used up, and their figures are estimated."""

import json
import signal

import pytest
from harness import compiled, python
from trace_reader import events, kernel_calls

MILLION = 1_000_000
TINY_DGEMM, LARGE_DGEMM = 2 * 2**3, 2 * 200**3


def near(value, share=0.002):
    """A routine's count is right to within one gap."""
    return pytest.approx(value, rel=share)


def run_tiny_kernels(job, way, **settings):
    libraries = "-l:liblapack.so.3", "-l:libblas.so.3", "-lfftw3", "-pthread"
    program = compiled("tiny_kernels.c", *libraries)
    assert job.mpirun(1, program, way, **settings).stdout == job.run(program, way).stdout
    summary = job.summary()
    return {f["name"]: f for f in summary["functions"] if f["kind"] == "kernel"}


def test_a_few_large_calls_among_millions_of_tiny_ones_stay_exact(job):
    dgemm = run_tiny_kernels(job, "large")["dgemm"]
    assert dgemm["calls_estimated"] and dgemm["total_calls"] == near(3 * MILLION)
    assert dgemm["flops"] == [3 * LARGE_DGEMM + (dgemm["total_calls"] - 3) * TINY_DGEMM]
    assert dgemm["bytes"] == [3 * 8 * (3 * 200**2 + (dgemm["total_calls"] - 3) * 2**2)]
    listed = kernel_calls(job.trace)
    assert listed.count(("dgemm", (200, 200, 200), LARGE_DGEMM)) == 3
    assert len(listed) < 5000 and job.trace.stat().st_size < 1 << 20


@pytest.mark.parametrize("setting", [{"OVERHEAD": "unlimited"}, {"TIMING": "all"}])
def test_every_call_is_counted_on_request(job, setting):
    kernel = run_tiny_kernels(job, "fftw", **setting)["fftw_execute"]
    assert (kernel["total_calls"], kernel["calls_estimated"]) == (2 * MILLION + 1, False)


def test_one_slow_call_of_a_tiny_size_is_found_and_counts_once(job):
    dgetrf = run_tiny_kernels(job, "slow", MODE="both")["dgetrf"]
    assert dgetrf["calls_estimated"] and dgetrf["total_calls"] == near(2 * MILLION)
    longest_ns = max(e.end - e.start for e in events(job.trace, 0) if e.name == "dgetrf")
    assert longest_ns == pytest.approx(0.4e9, rel=0.25)
    assert longest_ns / 1e9 < dgetrf["inclusive_s"][0] < 1.5 * job.summary()["wall_s"]


def test_lapack_hides_its_own_calls_and_queries_while_it_is_unwatched(job):
    kernels = run_tiny_kernels(job, "lapack")
    assert {name: (k["total_calls"], k["calls_estimated"]) for name, k in kernels.items()} == {
        "dgetrf": (near(MILLION), True),
        "dgeqrf": (near(MILLION), True),
    }


def test_a_large_plan_that_replaces_a_tiny_one_is_exact(job):
    kernel = run_tiny_kernels(job, "fftw")["fftw_execute"]
    assert kernel["calls_estimated"] and kernel["total_calls"] == near(2 * MILLION)
    assert kernel["flops"] == [5 * 2**16 * 16 + (kernel["total_calls"] - 1) * 5 * 4 * 2]


def test_each_thread_has_its_own_gaps(job):
    ddot = run_tiny_kernels(job, "threads")["ddot"]
    assert ddot["calls_estimated"] and ddot["total_calls"] == near(3 * MILLION)


PYTHON = """
import json, os, signal, numpy, mpyprof
from scipy.linalg.blas import ddot
x = numpy.ones(4)
def dots(times):
    for _ in range(times):
        ddot(x, x)
"""


def test_paths_get_their_shares_and_callers_give_up_the_time(job):
    script = job.script(
        PYTHON
        + """
def often(): dots(768)
def seldom(): dots(256)
def late(): dots(50_000)
def without_kernels(): pass
for _ in range(4000):
    often(); seldom(); without_kernels()
late()
"""
    )
    job.alone("py3.11", script)
    summary = job.summary("--tree")
    paths = summary.paths()
    for caller in "often", "seldom", "late":
        dots, ddot = paths["<module>", caller, "dots"], paths["<module>", caller, "dots", "ddot"]
        assert dots["mean_s"] == pytest.approx(dots["exclusive_mean_s"] + ddot["mean_s"], abs=1e-6)
    assert min(row["exclusive_mean_s"] for row in summary["tree"]) >= 0
    rows = {path[1]: row for path, row in paths.items() if path[-1] == "ddot"}
    for caller, calls in ("often", 4000 * 768), ("seldom", 4000 * 256), ("late", 50_000):
        assert rows[caller]["calls_estimated"] and rows[caller]["calls"] == near(calls, 0.15)
    often = summary.function("often")
    assert often["flops_estimated"] and often["flops"] == [8 * rows["often"]["calls"]]
    assert not summary.function("without_kernels")["flops_estimated"]
    assert job.summary("--region", "often").function("dots")["flops_estimated"]


def test_a_program_that_fits_the_budget_keeps_every_call(job):
    job.alone("py3.11", job.script(PYTHON + "dots(20_000)"))
    ddot = job.summary().function("ddot")
    assert (ddot["total_calls"], ddot["calls_estimated"]) == (20_000, False)
    assert kernel_calls(job.trace).count(("ddot", (4, 0, 0), 8)) == 20_000


def test_counts_and_monitors_stay_exact_and_a_pause_adds_nothing(job):
    script = job.script(
        PYTHON
        + """
dots(1_500_000)
with mpyprof.count(source="model") as block:
    dots(1000)
records = []
with mpyprof.KernelMonitor().start(records.append):
    dots(1000)
for _ in range(2000):
    mpyprof.pause(); dots(100); mpyprof.resume(); dots(1)
print(json.dumps([block.flops, len(records)]))
"""
    )
    assert json.loads(job.alone("py3.11", script).stdout) == [8000, 1000]
    ddot = job.summary().function("ddot")
    assert ddot["calls_estimated"] and ddot["total_calls"] == near(1_504_000)


def test_a_folded_child_keeps_its_estimates(job):
    script = job.script(
        PYTHON
        + """
import glob, time
for calls in [1_200_000] + [1] * 63:
    if os.fork() == 0:
        dots(calls)
        os._exit(0)
    os.wait()
while not glob.glob(os.environ["FOLDS"]):
    time.sleep(0.01)
"""
    )
    folds = {"FOLDS": f"{job.spool}/*/*.0.*.state"}
    job.run(*job.preload(), python("py3.11"), script, env=folds)
    summary = job.summary()
    ddot = summary.function("ddot")
    assert ddot["calls_estimated"] and ddot["total_calls"] == near(1_200_063)
    assert summary.function("dots")["flops_estimated"]


def test_a_forked_child_starts_exact_and_a_killed_job_has_its_estimates(job):
    script = job.script(
        PYTHON
        + """
def in_child(): dots(1000)
dots(1_500_000)
if os.fork() == 0:
    in_child()
    os._exit(0)
os.wait()
os.kill(os.getpid(), signal.SIGKILL)
"""
    )
    job.alone("py3.11", script, status=-signal.SIGKILL)
    job.wait_for_keeper()
    job.run("mpyprof-recover", *(job.checkpoints() or [job.spool]))
    summary = job.summary("--tree")
    assert summary.function("ddot")["total_calls"] == near(1_501_000)
    assert {
        "in_child" in path: (row["calls"], row["calls_estimated"])
        for path, row in summary.paths().items()
        if path[-1] == "ddot"
    } == {True: (1000, False), False: (near(1_500_000), True)}
