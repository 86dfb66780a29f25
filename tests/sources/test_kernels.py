"""FLOP counts from the model: BLAS, LAPACK and FFTW calls."""

import json

import pytest
from harness import PREFIX, STACKS, compiled, python, said
from trace_reader import kernel_calls

ALGEBRA = """
import hashlib, numpy
generator = numpy.random.default_rng(1)
a, b = generator.random((60, 50)), generator.random((50, 40))
square = a.T @ a
def algebra():
    return [
        a @ b, (a * 1j) @ (b * 1j), a.astype("f") @ b.astype("f"), a @ b[:, 0].copy(), a[0] @ a[1], b.T @ b,
        numpy.linalg.solve(square, b), numpy.linalg.cholesky(square), numpy.linalg.svd(a)[1],
    ]
print(hashlib.md5(b"".join(result.tobytes() for result in algebra())).hexdigest())
"""
COUNTS = {
    "dgemm": 2 * 60 * 40 * 50,
    "zgemm": 8 * 60 * 40 * 50,
    "sgemm": 2 * 60 * 40 * 50,
    "dgemv": 2 * 60 * 50,
    "ddot": 2 * 50,
    "dsyrk": 50 * 40 * 41,
    "dgesv": pytest.approx(2 / 3 * 50**3 + 2 * 40 * 50**2, rel=0.02),
    "dpotrf": pytest.approx(50**3 / 3 + 50**2 / 2, abs=10),
    "dgesdd": None,
}


@pytest.mark.parametrize("mode", ["trace", "sample"])
@pytest.mark.parametrize("stack", ["debian", "conda", "openmpi4"])
def test_numpys_kernels_on_the_wheels_conda_and_debian(job, stack, mode):
    script, interpreter = job.script(ALGEBRA), STACKS[stack].python
    plain = job.run(interpreter, script).stdout
    assert job.run(*job.preload(FLOPS="model", MODE=mode), interpreter, script).stdout == plain
    summary = job.summary("--region", "algebra", "--tree")
    kernels = {f["name"]: f for f in summary["functions"] if f["kind"] == "kernel"}
    assert {name: (f["calls"][0], f["flops"][0]) for name, f in kernels.items()} == {
        name: (1, n) for name, n in COUNTS.items()
    }
    algebra = summary.function("algebra")
    assert algebra["flops"] == [sum(f["flops"][0] or 0 for f in kernels.values())]
    assert (algebra["flops_source"], kernels["dgesdd"]["flops_source"]) == ("model", None)
    assert algebra["gflops_per_s"][0] == pytest.approx(
        algebra["flops"][0] / summary.seconds("algebra") / 1e9, rel=1e-3
    )
    assert ("dgemm", (60, 40, 50), COUNTS["dgemm"]) in kernel_calls(job.trace)


def test_scipy_beside_numpy_each_with_its_own_library(job):
    script = job.script("""
        import numpy, scipy.linalg, scipy.linalg.blas as blas
        a = numpy.random.default_rng(1).random((30, 30))
        def work():
            print(scipy.linalg.lu_factor(a)[0].sum().hex(), blas.dgemm(0.3, a, a).sum().hex(), (a @ a).sum().hex())
            print(blas.dznrm2(a[0] + 1j), blas.sdot(a[0], a[1]), scipy.linalg.lapack.dpotrf(-a)[1])
        work()
    """)
    assert (
        job.alone("py3.11", script, FLOPS="model").stdout
        == job.run(python("py3.11"), script).stdout
    )
    summary = job.summary("--region", "work")
    assert summary.function("dgemm")["flops"] == [2 * 2 * 30**3]
    assert summary.function("dgetrf")["flops"] == [2 * 30**3 // 3 - 30**2 // 2]
    assert summary.function("dznrm2")["flops"] == [4 * 30]
    assert summary.function("dpotrf")["flops"] == [None]


def test_a_c_program_with_nested_libraries_and_fftw(job):
    program = compiled(
        "kernels.c", "-Wl,-z,lazy", "-l:liblapack.so.3", "-l:libblas.so.3", "-lfftw3"
    )
    assert job.mpirun(1, program, FLOPS="model").stdout == job.run(program).stdout
    assert kernel_calls(job.trace) == [
        ("saxpy", (20, 0, 0), 40),
        ("sdot", (20, 0, 0), 40),
        ("dtrsm", (5, 20, 0), 5 * 20 * 20),
        ("dgetrf", (20, 20, 0), 2 * 20**3 // 3 - 20**2 // 2),
        ("fftw_execute", (1024, 0, 0), 5 * 1024 * 10),
        ("fftw_execute", (16, 16, 0), 5 * 256 * 8 // 2),
        ("fftw_execute", (8, 0, 0), 3 * 5 * 8 * 3),
    ]
    job.mpirun(1, program, FLOPS="none")
    assert kernel_calls(job.trace) == []


COUNTING = """
import json, threading, numpy, mpyprof
a = numpy.ones((100, 100))
records = []
with mpyprof.KernelMonitor().start(records.append), mpyprof.count(source="model") as outer:
    with mpyprof.count(source="model") as inner:
        a @ a.copy()
    with mpyprof.count(source="model") as empty:
        a + a
    thread = threading.Thread(target=lambda: a[0] @ a[1]); thread.start(); thread.join()
assert 0 < inner.seconds < outer.seconds and 0 < outer.coverage < 1
print(json.dumps([[(c.flops, c.source) for c in (outer, inner, empty)], [(r.name, r.type, r.shape, r.flops, r.device_id, r.stream_id) for r in records]]))
"""
COUNTED = [[2_000_200, "model"], [2_000_000, "model"], [None, None]]


@pytest.mark.parametrize("mode", ["trace", "mpi"])
def test_count_and_the_kernel_monitor(job, mode):
    assert json.loads(job.alone("py3.13", job.script(COUNTING), MODE=mode).stdout) == [
        COUNTED,
        [
            ["dgemm", "blas", [100, 100, 100], 2_000_000, None, None],
            ["ddot", "blas", [100], 200, None, None],
        ],
    ]


def test_count_without_the_preload(job):
    env = {"PYTHONPATH": str(PREFIX / "lib/mpyprof/python")}
    result = job.run(python("py3.11"), job.script(COUNTING), env=env)
    assert (json.loads(result.stdout), result.stderr, job.files(), job.spools()) == (
        [COUNTED, []],
        "",
        [],
        [],
    )


@pytest.mark.parametrize(
    ("cause", "words"),
    [
        ("more work", "Rank 1 has more work: 1.50x"),
        ("slower", "Rank 1 does the same work more slowly: 1.00x"),
    ],
)
def test_more_work_is_told_from_slower_work(job, cause, words):
    # The slower rank does the same operations one vector at a time, which memory holds back. The
    # arrays are small, since a virtual machine can take long to give one rank fresh pages.
    script = job.script(f"""
        import numpy
        from mpi4py import MPI
        rank, slower = MPI.COMM_WORLD.rank, {cause == "slower"}
        a, b = numpy.ones((600, 600)), numpy.ones((600, 600))
        def solve():
            for _ in range(12 if slower else 12 * (1 + 2 * rank)):
                for operand in b if slower and rank else [b]:
                    a @ operand
        MPI.COMM_WORLD.Barrier(); solve()
    """)
    job.mpirun(2, script, FLOPS="model", OVERHEAD="unlimited")
    verdict = job.summary()["verdict"]
    assert (verdict["function"], verdict["flops_cause"]) == ("solve", cause)
    text = job.text()
    assert words in text and "kernels, which cover" in text


def test_the_roofline(job):
    script = job.script("""
        import numpy
        a, long = numpy.ones((400, 400)), numpy.ones(30_000_000)
        for _ in range(3): a @ a.copy(), long @ long
    """)
    job.alone("py3.11", script, FLOPS="model")
    assert "run with MPYPROF_ROOFLINE=1" in job.text("--roofline")
    assert said(job.alone("py3.11", script, FLOPS="model", ROOFLINE=1, QUIET=1)) == []
    roofline = job.summary("--roofline")["roofline"]
    kernels = {kernel["name"]: kernel for kernel in roofline["kernels"]}
    assert (kernels["dgemm"]["flops_per_byte"], kernels["dgemm"]["bound"]) == (
        pytest.approx(400 / 12),
        "compute",
    )
    assert (kernels["ddot"]["flops_per_byte"], kernels["ddot"]["bound"]) == (0.125, "memory")
    assert kernels["dgemm"]["ceiling_gflops_per_s"] == roofline["peak_gflops_per_s"] > 0
    assert kernels["ddot"]["ceiling_gflops_per_s"] == pytest.approx(
        roofline["peak_gbytes_per_s"] / 8
    )
    assert "One thread's ceilings" in job.text("--roofline")
