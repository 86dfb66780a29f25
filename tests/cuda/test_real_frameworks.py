"""CuPy, Numba and JAX on a real GPU."""

import sys

import pytest
from gpu_jobs import line_of, needs_gpu, rows, run_both

pytestmark = needs_gpu


def test_cupy(job):
    run_both(job, '''
        import cupy, numpy
        spin = cupy.RawKernel("""
            extern "C" __global__ void spin(long long ns) {
                long long start, now;
                asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
                do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
                while (now < start + ns);
            }""", "spin")
        data = cupy.asarray(numpy.arange(1000.0))  # up
        for _ in range(100):
            spin((1,), (1,), (numpy.int64(10**7),))  # launch
        print(cupy.asnumpy(data).sum())  # down
    ''')  # fmt: skip
    summary = job.summary("--gpu")
    kernel = rows(summary, "kernels")["spin", line_of(job, "launch")]
    assert (kernel["calls"], kernel["total_s"]) == (100, pytest.approx(1, rel=0.02))
    copied = {row["line"]: row["bytes"] for row in summary["gpu"]["copies"]}
    assert copied == {line_of(job, "up"): 8000, line_of(job, "down"): 8000}
    assert summary["per_rank"][0]["device_wait_s"] == pytest.approx(1, rel=0.1)


def test_numba(job):
    run_both(job, """
        import numpy
        from numba import cuda
        @cuda.jit
        def increment(values):
            values[cuda.grid(1)] += 1
        data = cuda.to_device(numpy.zeros(256 * 200))  # up
        for _ in range(40):
            increment[200, 256](data)  # launch
        print(data.copy_to_host().sum())  # down
    """)  # fmt: skip
    gpu = job.summary("--gpu")["gpu"]
    (kernel,) = gpu["kernels"]
    assert (kernel["line"], kernel["calls"]) == (line_of(job, "launch"), 40)
    assert "increment" in kernel["name"]
    copied = {row["line"]: row["bytes"] for row in gpu["copies"]}
    assert copied[line_of(job, "up")] == copied[line_of(job, "down")] == 256 * 200 * 8


JAX = """
        import jax, jax.numpy as jnp
        step = jax.jit(lambda x: jnp.tanh(x @ x))
        x = step(jnp.eye(8192)).block_until_ready()
"""


def test_jax_waits_for_the_line_that_launched_the_work(job):
    job.env["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    done = job.run(*job.preload(), sys.executable, job.script(JAX + """
        import time
        def train(x):
            for _ in range(500):
                x = step(x)  # step
            return x
        start = time.perf_counter()
        train(x).block_until_ready()
        print(time.perf_counter() - start)
    """))  # fmt: skip
    summary = job.summary("--gpu")
    stepping = [row for row in summary["gpu"]["kernels"] if row["line"] == line_of(job, "step")]
    loop_s = float(done.stdout)
    assert sum(row["total_s"] for row in stepping) == pytest.approx(loop_s, rel=0.1)
    assert summary["per_rank"][0]["device_wait_s"] > 0.8 * loop_s


def test_jax_keeps_its_own_profiler(job):
    job.env["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    printed = run_both(job, JAX + """
        import glob, tempfile
        with tempfile.TemporaryDirectory() as folder:
            with jax.profiler.trace(folder):
                for _ in range(7):
                    step(x).block_until_ready()
            (path,) = glob.glob(f"{folder}/**/*.xplane.pb", recursive=True)
            planes = jax.profiler.ProfileData.from_file(path).planes
            print(sum("tanh" in event.name for plane in planes if "GPU" in plane.name
                      for line in plane.lines if "Stream" in line.name for event in line.events))
    """).stdout  # fmt: skip
    assert int(printed) == 7
