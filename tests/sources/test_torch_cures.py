"""What a step of training is, and the cures for restarting loaders and accumulated gradients."""

from own_times import quiet_summary
from torch_jobs import NEWEST, forked


def assert_steps(summary, steps):
    training = summary["training"]
    assert training["steps"] + training["warm_up_steps"] == steps
    assert summary["phases"][1]["steps"] == steps


def test_restarting_workers_and_two_optimizers(job):
    program = """
        import time, torch
        def open_store(worker):
            time.sleep(0.5)
        first, second = torch.nn.Linear(4, 4), torch.nn.Linear(4, 1)
        optimizers = [torch.optim.SGD(net.parameters(), lr=0.01) for net in (first, second)]
        loader = torch.utils.data.DataLoader(
            torch.ones(40, 4), 4, num_workers=1, worker_init_fn=open_store
        )
        for epoch in range(4):
            for batch in loader:
                second(first(batch)).sum().backward()
                for optimizer in optimizers:
                    optimizer.step()
    """
    job.alone(NEWEST, job.script(program))
    summary = quiet_summary(job)
    assert_steps(summary, 40)
    finding = summary.finding(kind="data_loader")
    assert "anew 3 times" in finding["evidence"]
    assert "persistent_workers=True" in finding["advice"]
    assert "num_workers" not in finding["advice"]
    assert finding["user_line"]["source"] == "for batch in loader:"
    assert 1.3 < finding["saving_s"] < summary["phases"][1]["time_s"]


def test_accumulated_gradients_need_no_sync(job):
    program = """
        import torch, torch.distributed as dist
        dist.init_process_group("gloo")
        net = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2000, 2000))
        optimizer = torch.optim.SGD(net.parameters(), lr=1e-3)
        for step in range(8):
            for part in range(6):
                net(torch.rand(1, 2000)).sum().backward()
            optimizer.step()
        dist.destroy_process_group()
    """
    job.run(*forked(job, 2, job.script(program)))
    summary = quiet_summary(job)
    assert_steps(summary, 8)
    finding = summary.finding(kind="exposed_communication")
    assert "reduced 6 times" in finding["evidence"]
    assert "no_sync()" in finding["advice"]
    assert finding["user_line"]["source"].endswith(".backward()")
