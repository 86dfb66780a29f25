"""Work is told from spinning in the real runtimes. The planted times are processor times."""

import os
import shutil
import subprocess

import pytest
from harness import ENV, python, shared, usually

CPUS = sorted(os.sched_getaffinity(0))[:2]
pytestmark = pytest.mark.skipif(len(CPUS) < 2, reason="needs two cores")
TWO_CORES = ("taskset", "-c", ",".join(map(str, CPUS)))
LLVM = ENV / "torch2.9/lib/libomp.so"
SPINNING = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "active", "KMP_USE_YIELD": "0"}

REGIONS = """import ctypes, sys
library = ctypes.CDLL(sys.argv[1])
def run(first_ms, second_ms, serial_ms, steps):
    for step in range(steps):
        library.serial(serial_ms if step else 0)
        library.region(first_ms, second_ms)
    print(*(ctypes.c_double * 3).in_dll(library, "worked_s"), flush=True)
"""
REGION_LINE = 6


@pytest.fixture(params=usually(["shared cores"], "free cores"))
def cores_are_free(request):
    """An efficiency follows from the processor times only if each thread had a core to itself."""
    return request.param == "free cores"


def regions(job, body, libraries=(), env=SPINNING, library=None):
    """Returns the summary, and the work of the first thread, of the second and between regions."""
    library = library or shared("uneven_regions.c", "-fopenmp")
    program = [python("py3.13"), job.script(REGIONS + body), library]
    output = job.run(*TWO_CORES, *job.preload(*libraries), *program, env=env).stdout
    return job.summary("--ledger"), *map(float, output.split()[-3:])


def efficiency(first_s, second_s, serial_s):
    return (first_s + second_s + serial_s) / (2 * (max(first_s, second_s) + serial_s))


def own_findings(summary):
    """Without those that a busy machine adds."""
    return [f for f in summary["findings"] if f["kind"] != "busy_node"]


def ledger_s(summary, time_class, is_main, line=None):
    return sum(
        row["time_s"]
        for row in summary["ledger"]
        if (row["class"], row["thread"] == 0) == (time_class, is_main)
        and line in (None, row["line"])
    )


def with_renamed_libgomp(job):
    """The library of regions, with its runtime renamed as in a wheel."""
    original = subprocess.check_output(["cc", "-print-file-name=libgomp.so.1"], text=True).strip()
    name = b"libgomp-a1.s"
    library = job.folder / "renamed.so"
    shutil.copy(shared("uneven_regions.c", "-fopenmp", "-Wl,-rpath,$ORIGIN"), library)
    shutil.copy(original, job.folder / name.decode())
    for path in library, job.folder / name.decode():
        path.write_bytes(path.read_bytes().replace(b"libgomp.so.1", name))
    return library


@pytest.mark.parametrize(
    "runtime", [pytest.param("libgomp", marks=pytest.mark.long), "renamed", "llvm"]
)
def test_main_thread_that_waits_for_a_worker(job, runtime, cores_are_free):
    summary, first_s, second_s, serial_s = regions(
        job,
        "run(150, 450, 250, 3)",
        libraries=[LLVM] * (runtime == "llvm"),
        library=with_renamed_libgomp(job) if runtime == "renamed" else None,
    )
    (finding,) = own_findings(summary)
    assert (finding["kind"], finding["user_line"]["line"]) == ("thread_imbalance", REGION_LINE)
    threads = summary["efficiency"]["threads"]
    if cores_are_free:
        assert finding["saving_s"] == pytest.approx((second_s - first_s) / 2, rel=0.25)
        assert threads["parallel"] == pytest.approx(
            efficiency(first_s, second_s, serial_s), abs=0.04
        )
        assert threads["serial"] == pytest.approx(
            efficiency(second_s, second_s, serial_s), abs=0.04
        )
    assert summary["cores"]["given"] == 2
    used_s = summary["cores"]["used"] * summary["wall_s"]
    assert used_s == pytest.approx(first_s + second_s + serial_s, rel=0.15)
    assert ledger_s(summary, "native", False, REGION_LINE) == pytest.approx(second_s, rel=0.15)
    assert ledger_s(summary, "idle", True, REGION_LINE) > (second_s - first_s) / 2


def test_worker_that_sleeps_through_the_regions(job):
    summary, *_ = regions(job, "run(100, 0, 0, 5)", env=SPINNING | {"OMP_WAIT_POLICY": "passive"})
    assert [f["kind"] for f in own_findings(summary)] == ["thread_imbalance"]
    assert summary["efficiency"]["parallel"] == pytest.approx(0.5, abs=0.03)


@pytest.mark.long
def test_serial_work_between_even_regions_is_no_imbalance(job):
    summary, *times_s = regions(job, "run(150, 150, 150, 4)")
    assert own_findings(summary) == []
    assert summary["efficiency"]["parallel"] == pytest.approx(efficiency(*times_s), abs=0.04)


def test_children_that_have_ended(job, cores_are_free):
    body = """import multiprocessing
for _ in range(2):
    child = multiprocessing.get_context("fork").Process(target=run, args=(400, 100, 0, 1))
    child.start()
    child.join()
"""
    summary, *times_s = regions(job, body)
    threads = summary["efficiency"]["threads"]
    assert threads["balance"] < 1
    if cores_are_free:
        assert threads["parallel"] == pytest.approx(efficiency(*times_s), abs=0.06)


def test_region_that_a_setting_holds_to_one_thread(job):
    summary, *_ = regions(job, "run(50, 0, 0, 8)", env={"OMP_NUM_THREADS": "1"})
    found = [(f["kind"], f["user_line"]["line"], f["advice"][:28]) for f in own_findings(summary)]
    expected = ("unused_cores", REGION_LINE, "Setting OMP_NUM_THREADS to 2")
    assert found == [expected] * (not has_hardware_threads())


MULTIPLYING = """import time, numpy as np
a = np.random.rand(700, 700)
def repeat(work, seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        work()
"""


def has_hardware_threads():
    return subprocess.getoutput("cat /sys/devices/system/cpu/smt/active") == "1"


def test_blas_that_a_setting_holds_to_one_thread(job):
    script = job.script(MULTIPLYING + "repeat(lambda: a @ a, 0.4)")
    job.run(*TWO_CORES, *job.preload(), python("py3.11"), script)
    summary = job.summary()
    assert summary["cores"]["given"] == 2 and summary["cores"]["used"] < 1.05
    found = [(f["kind"], f["user_line"]["line"], f["advice"][:33]) for f in own_findings(summary)]
    expected = ("unused_cores", 7, "Setting OPENBLAS_NUM_THREADS to 2")
    assert found == [expected] * (not has_hardware_threads())


@pytest.mark.parametrize("interpreter", ["py3.11", "py3.13"], ids=["wheel", "conda"])
def test_spinning_blas_thread_is_not_use(job, interpreter):
    body = """for _ in range(12):
    a @ a
    repeat(lambda: sum(range(1000)), 0.05)
print(time.thread_time(), time.process_time())
"""
    command = [*TWO_CORES, *job.preload(), python(interpreter), job.script(MULTIPLYING + body)]
    output = job.run(*command, env={"OPENBLAS_NUM_THREADS": "2"}).stdout
    main_s, all_s = map(float, output.split())
    summary = job.summary()
    # The worker works for no longer than the main thread does outside its serial part.
    most_s = main_s + (main_s - 0.6)
    assert 0.7 < summary["cores"]["used"] * summary["wall_s"] < min(most_s, all_s - 0.2)


def triangular_loop_in_numba(job, layer):
    script = job.script("""\
        import time, numba, numpy as np
        @numba.njit(parallel=True)
        def triangle(out):
            for row in numba.prange(len(out)):
                for column in range(row):
                    out[row] += np.sqrt(out[row] + column)
        triangle(np.zeros(2))
        end = time.process_time() + 1.5
        while time.process_time() < end:
            triangle(np.zeros(9000))
    """)
    env = {"NUMBA_THREADING_LAYER": layer, "NUMBA_NUM_THREADS": "2"}
    job.run(*TWO_CORES, *job.preload(), python("workers"), script, env=env)
    return job.summary("--ledger")


def test_numbas_worker_is_of_the_team_at_the_line_of_the_loop(job):
    summary = triangular_loop_in_numba(job, "omp")
    threads = summary["efficiency"]["threads"]
    assert threads["count"] == 2 and threads["balance"] < 1
    assert ledger_s(summary, "native", False, line=10) > 0


@pytest.mark.long
@pytest.mark.parametrize("layer", ["omp", "workqueue"])
def test_triangular_loop_in_numba_on_two_free_cores(job, layer):
    summary = triangular_loop_in_numba(job, layer)
    (finding,) = [f for f in summary["findings"] if f["kind"] == "thread_imbalance"]
    assert finding["user_line"]["line"] == 10
    assert summary["efficiency"]["threads"]["balance"] == pytest.approx(2 / 3, abs=0.07)


POOL = """import multiprocessing, time
from mpi4py import MPI
def work(_):
    end = time.thread_time() + 0.3
    while time.thread_time() < end:
        pass
with multiprocessing.Pool(2) as pool:
    pool.map(work, [0, 1])
"""


def test_pool_within_a_binding(job):
    launch = job.launch(1, job.script(POOL))
    job.run(*TWO_CORES, launch[0], "-bind-to", "hwthread", *launch[1:])
    summary = job.summary()
    (finding,) = own_findings(summary)
    assert finding["kind"] == "narrow_binding" and "bound to 1 of 2" in finding["evidence"]
    assert finding["saving_s"] == pytest.approx(summary["wall_s"] / 2, rel=0.3)
    assert summary["cores"]["given"] == 2


@pytest.mark.parametrize(
    ("variables", "given"),
    [
        ({}, 2),
        ({"SLURM_JOB_ID": "1", "SLURM_CPUS_ON_NODE": "1"}, 1),
        ({"SLURM_JOB_ID": "1", "SLURM_CPUS_ON_NODE": "64"}, 2),
        ({"PBS_JOBID": "1", "NCPUS": "1"}, 1),
        ({"LSB_MCPU_HOSTS": f"elsewhere 8 {os.uname().nodename} 1 "}, 1),
    ],
)
def test_cores_that_a_batch_system_gives(job, variables, given):
    job.run(*TWO_CORES, *job.preload(), python("py3.11"), "-c", "pass", env=variables)
    assert job.summary()["cores"]["given"] == given
