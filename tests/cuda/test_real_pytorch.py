"""PyTorch on real GPUs."""

import sys

import pytest
from gpu_jobs import IS_REAL, line_of, script, with_gpu
from harness import said

pytestmark = pytest.mark.skipif(not IS_REAL, reason="needs a GPU; make check-gpu runs it")


def test_pytorch_trains_to_the_same_loss_and_its_profiler_gets_cupti(job):
    program = script(job, """
        import torch
        torch.manual_seed(1)
        model, data = torch.nn.Linear(512, 512).cuda(), torch.randn(512, 512, device="cuda")
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for _ in range(300):
            loss = model(data).square().mean()  # forward
            loss.backward()  # backward
            optimizer.step()
        with torch.profiler.profile() as profiler:
            model(data).sum().item()
        print(loss.item(), any(e.device_time_total for e in profiler.key_averages()))
    """)  # fmt: skip
    done = with_gpu(job).run(*job.preload(), sys.executable, program)
    assert done.stdout == job.run(sys.executable, program).stdout and "True" in done.stdout
    assert "takes CUPTI" in said(done)[0]
    lines = {row["line"] for row in job.summary("--gpu")["gpu"]["kernels"]}
    assert {line_of(job, "forward"), line_of(job, "backward")} <= lines


def test_a_longer_kernel_before_an_all_reduce_is_the_cause(job):
    if (
        job.run(sys.executable, "-c", "import torch; print(torch.cuda.device_count() > 1)").stdout
        != "True\n"
    ):
        pytest.skip("needs two GPUs")
    program = script(with_gpu(job), """
        import torch, torch.distributed as dist
        rank = int(os.environ["RANK"])
        torch.cuda.set_device(rank)
        dist.init_process_group("nccl")
        data = torch.ones(10**6, device="cuda")
        def compute():
            torch.cuda._sleep(10**7 * (1 + 4 * rank))  # slow
        for _ in range(200):
            compute()
            dist.all_reduce(data)
            torch.cuda.synchronize()
        dist.destroy_process_group()
    """)  # fmt: skip
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    job.run(*job.preload(), *launcher, program)
    summary = job.summary()
    first = summary["findings"][0]
    assert (first["rank"], first["user_line"]["line"]) == (1, line_of(job, "slow"))
    assert summary.function("nccl:all_reduce")["bytes"] == [200 * 4 * 10**6] * 2
