"""PyTorch on a real GPU."""

import json
import sys

import pytest
from gpu_jobs import line_of, needs_gpu, rows, run_both
from harness import said

pytestmark = needs_gpu

MODEL = """
        import time, torch
        torch.manual_seed(1)
        def network(width):
            layers = [torch.nn.Linear(width, width) for _ in range(4)]
            model = torch.nn.Sequential(*layers).cuda()
            return model, torch.optim.SGD(model.parameters(), 0.01)
        def learn(model, optimizer, batch):
            optimizer.zero_grad()
            loss = model(batch).square().mean()  # forward
            loss.backward()  # backward
            optimizer.step()
            return loss
"""


def profile(job, text):
    return job.run(*job.preload(), sys.executable, job.script(text))


def test_training_reaches_the_same_loss_and_both_passes_have_their_lines(job):
    done = run_both(job, MODEL + """
        (model, optimizer), batch = network(512), torch.randn(512, 512, device="cuda")
        for _ in range(300):
            loss = learn(model, optimizer, batch)
        print(loss.item())
    """)  # fmt: skip
    assert said(done) == [f"wrote {job.trace}"]
    lines = {row["line"] for row in job.summary("--gpu")["gpu"]["kernels"]}
    assert {line_of(job, "forward"), line_of(job, "backward")} <= lines


def test_the_programs_own_profiler_gets_cupti_and_the_right_times(job):
    done = profile(job, """
        import json, torch
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(1)
        torch.cuda.synchronize()
        for _ in range(2):
            with torch.profiler.profile() as profiler:
                with torch.profiler.record_function("whole"):
                    start.record()
                    torch.cuda._sleep(10**8)
                    end.record()
                    torch.cuda.synchronize()
            (kernel,) = (e.time_range for e in profiler.events() if "spin_kernel" in e.name)
            whole = next(e.time_range for e in profiler.events() if e.name == "whole")
            print(json.dumps([whole.start, kernel.start, kernel.end, whole.end,
                              start.elapsed_time(end) * 1000]))
    """)  # fmt: skip
    assert "takes CUPTI" in said(done)[0]
    first, second = map(json.loads, done.stdout.splitlines())
    for before, start, end, after, measured_us in (first, second):
        assert before < start and end < after + 100
        assert end - start == pytest.approx(measured_us, rel=0.05)


def test_a_graph_and_an_nvtx_range(job):
    run_both(job, """
        import torch
        number, graph = torch.zeros(1, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for _ in range(3):
                number.add_(1)
        for _ in range(50):
            with torch.cuda.nvtx.range("replaying"):
                graph.replay()  # replay
        print(number.item())
    """)  # fmt: skip
    summary = job.summary("--gpu")
    replayed = [row for row in summary["gpu"]["kernels"] if row["line"] == line_of(job, "replay")]
    assert [row["calls"] for row in replayed] == [150]
    assert summary.calls("replaying") == [50]


def test_a_compiled_function_and_a_loader_with_workers(job):
    run_both(job, """
        import torch
        fused = torch.compile(lambda x: (x.sin() + 1).cos())
        loader = torch.utils.data.DataLoader(torch.ones(640, 100), 32, num_workers=2, pin_memory=True)
        for batch in loader:
            batch = batch.cuda(non_blocking=True)  # up
            result = fused(batch)  # fused
        print(result.sum().item())
    """)  # fmt: skip
    summary = job.summary("--gpu")
    assert rows(summary, "copies")["copy to device", line_of(job, "up")]["bytes"] == 640 * 100 * 4
    (kernel,) = (row for row in summary["gpu"]["kernels"] if row["name"].startswith("triton"))
    assert kernel["line"] == line_of(job, "fused") and kernel["calls"] >= 20


TRAINING = {
    None: """
        (model, optimizer), batch = network(4096), torch.randn(4096, 4096, device="cuda")
        for _ in range(200):
            learn(model, optimizer, batch)
    """,
    "gpu_starved": """
        (model, optimizer), batch = network(1024), torch.randn(1024, 1024, device="cuda")
        def augment():
            return sum(i * i for i in range(400_000))  # cause
        for _ in range(200):
            augment()
            learn(model, optimizer, batch)
    """,
    "gpu_sync": """
        values = torch.randn(4 * 10**8, device="cuda")
        def step():
            largest = values.max().item()  # cause
            until = time.perf_counter() + 300e-6
            while time.perf_counter() < until:
                pass
        for _ in range(6000):
            step()
    """,
    "tiny_kernels": """
        values = torch.zeros(1000, device="cuda")
        def step():
            for i in range(1000):
                values[i].add_(1)  # cause
        for _ in range(400):
            step()
    """,
    "pageable_copies": """
        batch = torch.ones(10**8)
        def load():
            return batch.cuda()  # cause
        for _ in range(100):
            load().sum()
    """,
}


@pytest.mark.parametrize("kind", TRAINING)
def test_usual_mistake(job, kind):
    profile(job, MODEL + TRAINING[kind] + "    torch.cuda.synchronize()\n")
    found = [f for f in job.summary()["findings"] if f["kind"] != "slow_imports"]
    if kind is None:
        assert found == []
    else:
        assert (found[0]["kind"], found[0]["user_line"]["line"]) == (kind, line_of(job, "cause"))
