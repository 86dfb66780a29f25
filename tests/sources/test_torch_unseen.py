"""PyTorch jobs of which mpyprof sees only a part: NCCL turned off, old versions, elastic agents."""

import socket

import pytest
from harness import ENV, said
from torch_jobs import OLDEST, torchrun
from trace_reader import table

NCCL_UNSEEN = 1 << 28


def lacks_nccl(job):
    return [bool(rank["shortfalls"] & NCCL_UNSEEN) for rank in table(job.trace, "ranks")]


def test_nccl_alone_is_one_job_when_gpus_are_turned_off(job):
    """PyTorch's fake back end stands for NCCL's, which does not start without a GPU."""
    script = job.script(f"""
        import ctypes, torch, torch.distributed as dist
        import torch.testing._internal.distributed.fake_pg
        def work(rank):
            ctypes.CDLL("{ENV}/cuda-driver/cuda-compat/libcuda.so.1")
            store = dist.FileStore("{job.spool}/store", 2)
            dist.init_process_group("fake", rank=rank, world_size=2, store=store)
            store.set(str(rank), "here")
            store.get(str(1 - rank))
            dist.destroy_process_group()
        torch.multiprocessing.start_processes(work, (), 2, start_method="fork")
    """)
    assert said(job.alone(OLDEST, script, GPU=0)) == [f"wrote {job.trace}"]
    assert lacks_nccl(job) == [True, True]


@pytest.mark.parametrize("gpu", [0, 1])
def test_nccl_beside_another_back_end_is_noticed(job, gpu):
    """The libraries have libtorch's names, and the constructor that ProcessGroupNCCL.hpp has."""
    declarations = """
        namespace c10 {
        namespace detail { template <class T> struct intrusive_target_default_null_type; }
        template <class T, class = detail::intrusive_target_default_null_type<T>>
        struct intrusive_ptr { ~intrusive_ptr() {} };
        }
        namespace c10d {
        struct Store;
        struct ProcessGroupNCCL {
            struct Options;
            ProcessGroupNCCL(c10::intrusive_ptr<Store>, int, int, c10::intrusive_ptr<Options>);
            int sum;
        };
        }
        using namespace c10;
        using namespace c10d;
    """
    defines = """ProcessGroupNCCL::ProcessGroupNCCL(
        intrusive_ptr<Store>, int rank, int size, intrusive_ptr<Options>) : sum(rank + size) {}"""
    uses = 'extern "C" int make() { return ProcessGroupNCCL({}, 3, 8, {}).sum; }'
    build = ["c++", "-shared", "-fPIC", "-o"]
    cpu = job.folder / "libtorch_cpu.so"
    job.run(*build, cpu, f"-Wl,-soname,{cpu.name}", job.script(declarations + defines, "a.cc"))
    job.run(*build, "libtorch_python.so", job.script(declarations + uses, "b.cc"), cpu)
    script = job.script("""
        import ctypes
        ctypes.CDLL("./libtorch_cpu.so")
        library = ctypes.CDLL("./libtorch_python.so")
        import numpy
        print(library.make())
    """)
    done = job.alone("py3.11", script, GPU=gpu)
    assert done.stdout == "11\n" and "this PyTorch lacks" in said(done)[0]
    assert lacks_nccl(job) == [not gpu]


def test_steps_whose_communication_is_unseen_do_not_give_it_as_0(job):
    script = job.script("""
        import torch, torch.distributed as dist
        from torch.testing._internal.distributed.fake_pg import FakeStore
        dist.init_process_group("fake", rank=0, world_size=1, store=FakeStore())
        model = torch.nn.Linear(4, 4)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for _ in range(6):
            model(torch.ones(4)).sum().backward()
            dist.all_reduce(model.weight.grad)
            optimizer.step()
    """)
    job.run(*torchrun(job, 1, script, torch=OLDEST))
    training = job.summary()["training"]
    assert training["comm_s"] == training["hidden_s"] == [None] and training["step_s"][0] > 0


def test_an_agent_that_survives_leaves_the_last_attempt_as_the_trace(job):
    """The worker of one agent fails. The other agent restarts too, but its count stays 0."""
    script = job.script("""
        import os, pathlib, sys, time
        rank = os.environ["RANK"]
        attempt = "second" if os.path.exists("first" + rank) else "first"
        pathlib.Path(attempt + rank).touch()
        while not all(os.path.exists(attempt + other) for other in "01"):
            time.sleep(0.01)
        if attempt == "first":
            time.sleep(600) if rank == "0" else sys.exit(1)
        print(os.environ["TORCHELASTIC_RESTART_COUNT"])
    """)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ("--nnodes=2", "--max-restarts=1", "--rdzv-backend=c10d", "--rdzv-id=job",
               f"--rdzv-endpoint=127.0.0.1:{port}", "--local-addr=127.0.0.1")  # fmt: skip
    agent = torchrun(job, 1, script, torch=OLDEST, options=options)
    job.env["TORCH_DISABLE_SHARE_RDZV_TCP_STORE"] = "1"
    with job.start(*agent) as one, job.start(*agent) as other:
        counts = [launcher.communicate(timeout=60)[0] for launcher in (one, other)]
    assert sorted(counts) == ["0\n", "1\n"]
    for name, restarts in (("trace.h5", 1), ("trace.1.h5", 0)):
        assert [rank["restarts"] for rank in table(job.folder / name, "ranks")] == [restarts] * 2
    assert job.summary()["complete"]
