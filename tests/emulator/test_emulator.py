"""FLOP counts from the Valgrind tool."""

import json
import re

import pytest
from harness import STACKS, TOP, python, said

EMULATED = ("mpyprof-run", "--flops=emulated", "--")


def test_exact_counts_and_agreement_with_the_model(job):
    script = job.script("""
        import json, threading, numpy, scipy.linalg, mpyprof
        x, a = numpy.ones(1_000_000), numpy.random.default_rng(1).random((300, 300))
        single, b, definite = x.astype("f"), a.copy(), a + a.T + 300 * numpy.eye(300)
        def on_a_thread():
            thread = threading.Thread(target=numpy.sqrt, args=[single]); thread.start(); thread.join()
        counts = []
        for work in (lambda: x * 2.0 + x, on_a_thread, lambda: a @ b, lambda: scipy.linalg.lu_factor(a), lambda: numpy.linalg.cholesky(definite)):
            with mpyprof.count() as count: work()
            counts.append([count.source, count.flops_double, count.flops_single, count.by_source.get("model")])
        print(json.dumps(counts))
    """)
    elementwise, threaded, product, lu, cholesky = json.loads(
        job.run(*EMULATED, python("py3.11"), script, timeout=300).stdout
    )
    assert elementwise == ["emulated", 2_000_000, 0, None]
    assert threaded[2] == 1_000_000
    assert product[3] == 2 * 300**3 == pytest.approx(product[1], rel=0.02)
    assert [lu[1], cholesky[1]] == pytest.approx([lu[3], cholesky[3]], rel=0.1)


@pytest.mark.long
def test_the_fft_example_follows_its_model(job):
    output = job.run(*EMULATED, python("py3.11"), TOP / "examples/fft_flops.py", timeout=400).stdout
    ratios = {
        int(n): float(ratio) for n, ratio in re.findall(r"n = +(\d+):.* emulated, (\S+) of", output)
    }
    assert list(ratios) == [10, 30, 100, 300, 1000]
    assert [ratios[n] for n in (100, 300, 1000)] == pytest.approx([1, 1, 1], abs=0.05)
    assert (job.folder / "fft_flops.png").read_bytes().startswith(b"\x89PNG")


def test_counts_from_an_emulated_job_join_the_times_of_a_real_one(job):
    script = job.script("""
        import time, mpyprof
        from mpi4py import MPI
        def relax(points):
            total = 0.5
            for _ in range(points): total = total * 0.5 + 1.0
            time.sleep(0.1 if points < 200_000 else 0.3)
        with mpyprof.region("solve"): relax(100_000 * (1 + 2 * MPI.COMM_WORLD.rank))
    """)
    stack = STACKS["debian"]
    job.run(
        *stack.mpirun,
        "-np",
        2,
        "mpyprof-run",
        "--flops",
        "emulated",
        "--output",
        "counts.h5",
        stack.python,
        script,
        timeout=300,
    )
    counted = job.summary(trace="counts.h5")
    assert counted.function("solve")["flops"] == pytest.approx([200_000, 600_000], abs=20)
    assert (counted["times_are_real"], counted.function("solve")["gflops_per_s"]) == (
        False,
        [None, None],
    )
    assert "its times mean nothing" in job.text(trace="counts.h5")

    job.mpirun(2, script)
    joined = job.summary("--flops-from", "counts.h5")
    relax = joined.function("relax")
    assert (relax["flops"], relax["flops_source"]) == (
        counted.function("relax")["flops"],
        "emulated",
    )
    assert relax["gflops_per_s"][1] == pytest.approx(
        600_000 / joined.seconds("relax", 1) / 1e9, rel=1e-3
    )
    assert joined["verdict"]["flops_cause"] == "more work"
    job.mpirun(1, script, OUTPUT="one.h5")
    refused = job.run("mpyprof-summary", "--flops-from", "counts.h5", "one.h5", status=1)
    assert said(refused) == ["counts.h5 has 2 ranks, and one.h5 has 1"]


def test_the_setting_alone_says_what_is_missing(job):
    (warning,) = said(job.alone("py3.11", "-c", "pass", FLOPS="emulated", QUIET=1))
    assert "mpyprof-run" in warning
