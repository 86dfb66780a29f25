"""Makes each kind of call of torch.distributed, on three ranks, with sizes that tell them apart."""

import json
import os
import time
import warnings
from pathlib import Path

import mpyprof
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Partial, Replicate

warnings.simplefilter("ignore")
dist.init_process_group("gloo")
rank = dist.get_rank()


def floats(count):
    return torch.ones(count)


def each(count):
    return [floats(count) for _ in range(3)]


def collectives():
    dist.broadcast(floats(1), 2)
    dist.reduce(torch.ones(2, dtype=torch.float64), 1)
    dist.gather(floats(3), each(3) if rank == 2 else None, 2)
    dist.scatter(floats(4), each(4) if rank == 1 else None, 1)
    dist.all_reduce(torch.ones(5, dtype=torch.int8))
    dist.all_gather(each(6), floats(6))
    dist.all_gather_into_tensor(floats(21), floats(7))
    dist.reduce_scatter_tensor(floats(8), floats(24))
    dist.all_to_all_single(floats(27), floats(27))
    dist.barrier()
    dist.monitored_barrier()


def refused():
    try:
        dist.group.WORLD.broadcast(floats(1), 7)
    except RuntimeError:
        return
    raise AssertionError


def messages():
    if rank == 0:
        time.sleep(0.6)
        dist.send(floats(10), 2, tag=5)
        dist.isend(floats(11), 1).wait()
    elif rank == 1:
        assert dist.recv(floats(11)) == 0
    else:
        dist.recv(floats(10), 0, tag=5)  # late sender


def in_pair(pair):
    if rank != 1:
        dist.broadcast(floats(12), 2, pair)


def waits(way):
    dist.barrier()
    time.sleep(0.7 if rank == 0 else 0)
    work = dist.all_reduce(floats(13), async_op=True)
    time.sleep(0.1)
    if way == "future":
        work.get_future().wait()  # for the future
    while way == "poll" and not work.is_completed():
        time.sleep(0.005)
    work.wait()  # for the work


def sharded():
    mesh = init_device_mesh("cpu", (3,))
    partial = DTensor.from_local(floats(14), mesh, [Partial()])
    assert partial.redistribute(mesh, [Replicate()]).to_local().sum() == 42
    layer = fully_shard(torch.nn.Linear(10, 6, bias=False), mesh=mesh)
    layer(floats(10)).sum().backward()


seen = []
with mpyprof.CommMonitor().start(seen.append):
    collectives()
refused()
took_s = {}
began_s = time.monotonic()
messages()
took_s["messages"] = time.monotonic() - began_s
in_pair(dist.new_group([0, 2]))
for way in ("work", "future", "poll"):
    began_s = time.monotonic()
    waits(way)
    took_s[way] = time.monotonic() - began_s
Path(os.environ["TMPDIR"], f"times.{rank}").write_text(json.dumps(took_s))
sharded()
dist.destroy_process_group()
if rank == 0:
    print(json.dumps([(r.name, r.peer, r.bytes, r.comm_name) for r in seen if r.kind != "done"]))
