"""torch_endings.py WAY: two ranks reduce twice, and then rank 1 does as it is told."""

import os
import signal
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist


def stay_away():
    print("away", flush=True)
    time.sleep(600)


way = sys.argv[1]
if way == "early" and os.environ["RANK"] == "1":
    raise ValueError
dist.init_process_group("gloo")
for _ in range(2):
    dist.all_reduce(torch.ones(4))
if dist.get_rank() == 1:
    if way == "raise" or (way == "restart" and not Path("failed").exists()):
        Path("failed").touch()
        raise ValueError
    if way == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if way == "away":
        stay_away()
    if way == "collective":
        dist.barrier()
    if way == "size":
        dist.all_reduce(torch.ones(6))
dist.all_reduce(torch.ones(4))
time.sleep(0.2)  # PyTorch aborts if Python exits while gloo's thread is still freeing the tensor.
