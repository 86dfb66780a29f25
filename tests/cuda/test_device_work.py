"""Kernels and copies with known times, and what the summary makes of them."""

import json
import sys

import pytest
from gpu_jobs import IS_REAL, line_of, rows, run, with_gpu
from harness import said
from own_times import quiet_summary

TWO_STREAMS = """
    gpu = device.Device()
    first, second, memory = gpu.stream(), gpu.stream(), gpu.allocate(3000)
    def forward():
        gpu.spin(0.04, first)  # long
    def backward():
        gpu.spin(0.01, second, kernel=1)  # short
    for _ in range(25):
        forward()
        backward()
        backward()
        gpu.wait()  # wait
    gpu.upload(memory, bytes(3000), 3000)  # pageable
    gpu.upload(memory, gpu.pinned(1234), 1234)  # pinned
    print(gpu.count(), sorted(k for k in os.environ if "INJECT" in k or "NCCL_PROF" in k))
"""


@pytest.mark.parametrize(("version", "by_runtime"), [(13, False), (12, True), (13, True)])
def test_kernels_and_copies_have_their_lines_counts_times_and_bytes(job, version, by_runtime):
    done = run(
        with_gpu(job, version), TWO_STREAMS, env={"DOUBLE_RUNTIME": "1"} if by_runtime else {}
    )
    assert done.stdout == job.run(sys.executable, "app.py").stdout == "75 []\n"
    assert said(done) == [f"wrote {job.trace}"]
    summary = job.summary("--gpu", "--tree")
    summary.assert_tree_adds_up()
    kernels, copies = rows(summary, "kernels"), rows(summary, "copies")
    long, short = (
        kernels["spin<1>", line_of(job, "long")],
        kernels["spin<2>", line_of(job, "short")],
    )
    assert (long["calls"], long["caller"], short["calls"], short["caller"]) == (
        25,
        "forward",
        50,
        "backward",
    )
    assert (long["total_s"], short["total_s"]) == pytest.approx((1, 0.5), rel=0.02)
    assert copies["copy to device (pageable)", line_of(job, "pageable")]["bytes"] == 3000
    assert copies["copy to device", line_of(job, "pinned")]["bytes"] == 1234
    assert summary.function("memset")["bytes"] == [3008]
    assert summary.function("spin<1>")["kind"] == "gpu_kernel"
    assert summary.calls(
        "cudaLaunchKernel" if by_runtime and not IS_REAL else "cuLaunchKernel"
    ) == [75]
    assert {track["name"][:12] for track in summary["tracks"]} == {"GPU 0 stream"}
    assert len(summary["tracks"]) == 3

    # The streams run side by side, and the host waits for the longer kernel.
    (device,) = summary["gpu"]["devices"]
    assert device["busy_s"] == pytest.approx(1, rel=0.05)
    assert rows(summary, "waits")["cuCtxSynchronize", line_of(job, "wait")]["calls"] == 25
    assert long["awaited_s"] == pytest.approx(0.95, rel=0.1) and short["awaited_s"] < 0.05
    assert summary["per_rank"][0]["device_wait_s"] == pytest.approx(1, rel=0.2)
    assert summary["hot_lines"][0]["line"] == line_of(job, "long")
    assert quiet_summary(job)["findings"] == []
    text = job.text()
    assert "GPU busy" in text and "gpu.spin(0.04, first)" in text and len(text.splitlines()) <= 40
    assert f"kernels,spin<1>,{job.folder}/app.py,{line_of(job, 'long')},25," in job.text(
        "--gpu", "--csv"
    )


def test_a_graph_a_helper_thread_and_a_pause(job):
    run(with_gpu(job), """
        import mpyprof, threading
        gpu = device.Device()
        stream = gpu.stream()
        graph = gpu.graph(stream, lambda: [gpu.spin(0.001, stream) for _ in range(3)])
        for _ in range(4):
            gpu.replay(graph, stream)  # graph
        mpyprof.pause()
        gpu.spin(0.001)
        mpyprof.resume()
        def backward():
            libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
            libc.pthread_create(ctypes.byref(thread), None, launcher, None); libc.pthread_join(thread, None)  # helper
        launcher = ctypes.CDLL("./launcher.so").launch
        ctypes.CDLL("./launcher.so").prepare(gpu.context, gpu.kernels[1], gpu.arguments)
        backward()
        gpu.wait()
    """, env=build_launcher(job))  # fmt: skip
    kernels = rows(job.summary("--gpu"), "kernels")
    assert {key: (row["calls"], row["caller"]) for key, row in kernels.items()} == {
        ("spin<1>", line_of(job, "graph")): (12, "<module>"),
        ("spin<2>", line_of(job, "helper")): (5, "backward"),
    }


def build_launcher(job):
    """A thread without Python, as PyTorch's backward pass has."""
    source = job.script("""
        #include <unistd.h>
        int cuCtxSetCurrent(), cuLaunchKernel();
        static void *given[3];
        void prepare(void *a, void *b, void *c) { given[0] = a, given[1] = b, given[2] = c; }
        void *launch(void *none) {
            cuCtxSetCurrent(given[0]);
            for (int i = 0; i < 5; i++, usleep(20000))
                cuLaunchKernel(given[1], 1, 1, 1, 1, 1, 1, 0, none, given[2], none);
            return none;
        }
    """, "launcher.c")  # fmt: skip
    libraries = job.env.get("LD_LIBRARY_PATH", ".").split(":")[0]
    job.run(
        "cc",
        "-std=c11",
        "-w",
        "-shared",
        "-fPIC",
        source,
        f"-L{libraries}",
        "-l:libcuda.so.1",
        "-o",
        "launcher.so",
    )


FAULTS = {
    "gpu_starved": ("prepare", 0.9, """
        def prepare():
            time.sleep(0.03)  # cause
        for _ in range(30):
            prepare()
            gpu.spin(0.0002)
    """),
    "gpu_sync": ("step", 1.5, """
        def step():
            gpu.spin(0.015)
            gpu.count()  # cause
            time.sleep(0.014)
        for _ in range(100):
            step()
    """),
    "tiny_kernels": ("step", None, """
        def step():
            for _ in range(1000):
                gpu.spin(1e-7)  # cause
        for _ in range(60):
            step()
    """),
    "pageable_copies": ("load", None, """
        memory, batch = gpu.allocate(2 * 10**7), bytes(2 * 10**7)
        def load():
            gpu.upload(memory, batch, len(batch))  # cause
        for _ in range(30):
            load()
    """),
}  # fmt: skip


# How slow a real pageable copy is depends on the machine, so only the double has a known answer.
@pytest.mark.parametrize("kind", [k for k in FAULTS if not (IS_REAL and k == "pageable_copies")])
def test_usual_mistake(job, kind):
    function, saving_s, text = FAULTS[kind]
    run(with_gpu(job), f"\n        gpu = device.Device(){text}    gpu.wait()\n")
    first = quiet_summary(job).finding(kind=kind)
    assert (first["kind"], first["name"], first["user_line"]["line"]) == (
        kind,
        function,
        line_of(job, "cause"),
    )
    assert saving_s is None or first["saving_s"] == pytest.approx(saving_s, rel=0.2)


def test_monitors_deliver_device_records_while_the_job_runs(job):
    done = run(with_gpu(job), """
        import json, mpyprof
        gpu, kernels, ranges = device.Device(), [], []
        stream = gpu.stream()
        gpu.wait()
        time.sleep(0.25)
        with mpyprof.KernelMonitor().start(kernels.append), mpyprof.MarkerMonitor().start(on_device_range=ranges.append):
            start = time.monotonic_ns()
            for _ in range(2):
                with mpyprof.region("step"):
                    gpu.spin(0.01, stream)
                    gpu.spin(0.01, stream)
            gpu.wait()
            end = time.monotonic_ns()
            while len(kernels) < 4:
                time.sleep(0.01)
        print(json.dumps([start, end, [k._asdict() for k in kernels],
                          [(r.name, r.end - r.start, r.device_id, r.stream_id, r.correlation_id) for r in ranges]]))
    """)  # fmt: skip
    start, end, kernels, ranges = json.loads(done.stdout)
    assert {(k["name"], k["type"], k["device_id"]) for k in kernels} == {
        ("spin<1>", "gpu_kernel", 0)
    }
    assert start < kernels[0]["start"] and kernels[3]["end"] < end + 20000
    assert len({k["correlation_id"] for k in kernels}) == 4
    assert ranges == [
        ["step", pytest.approx(2e7, rel=0.02), 0, k["stream_id"], k["correlation_id"]]
        for k in kernels[::2]
    ]


def test_a_fork_after_cuda_began_and_a_kill_in_mid_kernel(job):
    run(with_gpu(job), """
        import mpyprof
        gpu, ended = device.Device(), []
        mpyprof.KernelMonitor().start(lambda k: k.name == "spin<1>" and ended.append(k))
        gpu.spin(0.001)
        if not os.fork():
            sys.exit(3)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 3
        gpu.spin(0.001)
        while len(ended) < 2:
            time.sleep(0.01)
        gpu.spin(5)
        os.kill(os.getpid(), 9)
    """, status=-9)  # fmt: skip
    job.run("mpyprof-recover", *job.spools())
    summary = job.summary()
    assert (summary["complete"], summary.calls("spin<1>"), summary.calls("cuLaunchKernel")) == (
        False,
        [2],
        [3],
    )


def test_code_that_torch_compile_generates_is_not_the_users(job):
    (job.folder / "torchinductor_user/ab").mkdir(parents=True)
    job.script("def call(gpu):\n    gpu.spin(0.001)\n", "torchinductor_user/ab/cabc.py")
    run(with_gpu(job), """
        sys.path.append(os.path.abspath("torchinductor_user/ab"))
        import cabc
        gpu = device.Device()
        cabc.call(gpu)  # compiled
        gpu.wait()
    """)  # fmt: skip
    assert list(rows(job.summary("--gpu"), "kernels")) == [("spin<1>", line_of(job, "compiled"))]
