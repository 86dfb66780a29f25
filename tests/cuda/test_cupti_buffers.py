"""CUPTI withholds unfinished records, and a later profiler has a clock of its own."""

import json

import pytest
from gpu_jobs import HERE, doubles, run, with_gpu
from harness import ENV, said

# The program waits until a monitor has had this many kernels, which are then in the spool too.
WATCHED = """
    import mpyprof
    gpu, seen = device.Device(), []
    first, second = gpu.stream(), gpu.stream()
    monitor = mpyprof.KernelMonitor().start(
        lambda kernel: kernel.name == "spin<1>" and seen.append(kernel))
    def die_after(count):
        limit = time.monotonic() + 30
        while len(seen) < count and time.monotonic() < limit:
            time.sleep(0.01)
        os.kill(os.getpid(), 9)
"""


def recovered_kernels(job, text):
    run(with_gpu(job), WATCHED + text, status=-9)
    job.run("mpyprof-recover", *job.spools())
    return job.summary().calls("spin<1>")[0]


def test_a_killed_job_keeps_what_ended_while_more_was_queued(job):
    kept = recovered_kernels(job, """
    for _ in range(900):
        gpu.spin(0.1, first)
    die_after(5)
    """)  # fmt: skip
    assert 5 <= kept < 900


def test_a_kernel_that_hangs_holds_back_little_of_any_stream(job):
    kept = recovered_kernels(job, """
    def work(stream):
        for _ in range(500):
            gpu.spin(0.001, stream)
            time.sleep(0.0005)
    work(first)
    gpu.spin(9999, first, kernel=1)
    work(second)
    die_after(1000 - 31)
    """)  # fmt: skip
    assert 1000 - 31 <= kept <= 1000


def test_work_that_outlasts_many_flushes_counts_once(job):
    done = run(with_gpu(job), """
        gpu = device.Device()
        first, second = gpu.stream(), gpu.stream()
        gpu.spin(0.6, first, kernel=1)
        for _ in range(20000):
            gpu.spin(2e-5, second)
        gpu.wait()
    """)  # fmt: skip
    assert said(done) == [f"wrote {job.trace}"]
    summary = job.summary()
    assert (summary.calls("spin<1>"), summary.calls("spin<2>")) == ([20000], [1])
    assert summary.seconds("spin<2>") == pytest.approx(0.6, rel=0.01)


def test_a_later_profiler_gets_the_times_of_its_own_clock(job):
    headers = f"-isystem{ENV}/cuda13/nvidia/cu13/include"
    source, cupti = HERE / "later_profiler.c", doubles() / "libcupti.so.13"
    job.run("cc", "-shared", "-fPIC", headers, source, cupti, "-o", "later.so")
    done = run(with_gpu(job), """
        import json
        later = ctypes.CDLL("./later.so")
        later.read_ticks.restype = ctypes.c_uint64
        def value(name, kind=ctypes.c_uint64):
            return kind.in_dll(later, name).value
        gpu = device.Device()
        gpu.spin(0.001)
        gpu.wait()
        for _ in range(2):
            assert later.begin_session() == 0
            before = later.read_ticks()
            gpu.spin(0.05)
            gpu.wait()
            after = later.read_ticks()
            assert later.end_session() == 0
            print(json.dumps([before, value("start_ticks"), value("end_ticks"), after]))
        assert (value("kernels", ctypes.c_int), value("foreign_buffers", ctypes.c_int)) == (2, 0)

        assert later.begin_session() == later.enable_markers() == 0
        before, now = later.read_ticks(), ctypes.c_uint64()
        ctypes.CDLL("libcupti.so.13").cuptiGetTimestamp(ctypes.byref(now))
        assert before <= now.value <= later.read_ticks()
    """)  # fmt: skip
    first, second = map(json.loads, done.stdout.splitlines())
    slack = 3 * 20000
    for before, start, end, after in (first, second):
        assert before - slack < start and end < after + slack
        assert end - start == pytest.approx(3 * 0.05e9, rel=0.002)
    assert job.summary().calls("spin<1>") == [1]
