"""PyTorch's NCCL back end on real GPUs."""

import sys

import pytest
from gpu_jobs import line_of, needs_gpu

pytestmark = needs_gpu

# NCCL lets ranks share one GPU if it takes them for different hosts.
BEGINNING = """
        import os, time, torch, torch.distributed as dist
        rank = int(os.environ["RANK"])
        if torch.cuda.device_count() == 1:
            os.environ.update(NCCL_HOSTID=f"host{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
        torch.cuda.set_device(rank % torch.cuda.device_count())
        dist.init_process_group("nccl")
        data = torch.ones(1000, device="cuda")
"""
ENDING = "    torch.cuda.synchronize()\n        dist.destroy_process_group()\n"
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--local-addr=127.0.0.1"]
TORCHRUN += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]


def torchrun(job, text, **settings):
    program = job.script(BEGINNING + text + ENDING)
    return job.run(*job.preload(**settings), *TORCHRUN, "--nproc-per-node=2", program)


@pytest.mark.parametrize("channels", [0, 1])
def test_every_operation_has_its_calls_and_bytes(job, channels):
    done = torchrun(job, """
        both = torch.empty(2000, device="cuda")
        for _ in range(10):
            dist.all_reduce(data)
            dist.broadcast(data, 0)
            dist.all_gather_into_tensor(both, data)
            dist.reduce_scatter_tensor(data, both)
            dist.all_to_all_single(both, both.clone())
        if rank == 0:
            print(data[0].item())
    """, NCCL_CHANNELS=channels)  # fmt: skip
    assert float(done.stdout) == 4**10
    summary = job.summary()
    for name in ("all_reduce", "broadcast", "all_gather", "reduce_scatter"):
        assert summary.calls(f"nccl:{name}") == [10, 10]
    assert summary.function("nccl:all_reduce")["bytes"] == [10 * 4000] * 2
    assert summary.messages()[0, 1] == summary.messages()[1, 0] == (10, 10 * 4000)


def test_the_line_that_delays_an_all_reduce_is_the_cause(job):
    torchrun(job, """
        def prepare():
            time.sleep(0.01 + 0.04 * rank)  # slow
        for _ in range(100):
            prepare()
            dist.all_reduce(data)
            torch.cuda.synchronize()
    """)  # fmt: skip
    first = job.summary()["findings"][0]
    assert (first["rank"], first["user_line"]["line"]) == (1, line_of(job, "slow"))
    assert first["saving_s"] == pytest.approx(4, rel=0.2)


def test_a_longer_kernel_before_an_all_reduce_is_the_cause(job):
    counting = "import torch; print(torch.cuda.device_count())"
    if int(job.run(sys.executable, "-c", counting).stdout) < 2:
        pytest.skip("needs two GPUs")
    torchrun(job, """
        def compute():
            torch.cuda._sleep(10**7 * (1 + 4 * rank))  # slow
        for _ in range(200):
            compute()
            dist.all_reduce(data)
            torch.cuda.synchronize()
    """)  # fmt: skip
    first = job.summary()["findings"][0]
    assert (first["rank"], first["user_line"]["line"]) == (1, line_of(job, "slow"))


def test_distributed_data_parallel_and_a_captured_all_reduce(job):
    torchrun(job, """
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1000, 100, bias=False).cuda())
        for _ in range(30):
            model(data).sum().backward()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            dist.all_reduce(data)
        for _ in range(5):
            graph.replay()
        assert data[0].item() == 32
        del graph
    """)  # fmt: skip
    all_reduce = job.summary().function("nccl:all_reduce")
    assert (all_reduce["calls"], all_reduce["bytes"]) == ([35, 35], [30 * 400_000] * 2)
