"""torch_training.py FAULT: DDP training in which every time is planted with sleeps."""

import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader

FAULT, STEPS = sys.argv[1], 30
WIDTH = 1536 if FAULT == "exposed" else 64


def augment(sample):
    seconds = 0.25 if FAULT == "starved" else 0.01
    if FAULT == "straggler" and RANK == SIZE - 1:
        seconds = 0.08
    time.sleep(seconds)  # in augment
    return sample


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return STEPS

    def __getitem__(self, index):
        return augment(torch.full((WIDTH,), (index + RANK) / STEPS))


class Slow(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        time.sleep(0.005)
        return x.clone()

    @staticmethod
    def backward(context, gradient):
        time.sleep(0.02)
        return gradient


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = torch.nn.Linear(WIDTH, WIDTH), torch.nn.Linear(WIDTH, WIDTH)

    def forward(self, x):
        return self.last(Slow.apply(self.first(x)))


def save_checkpoint():
    time.sleep(1)  # in save_checkpoint


dist.init_process_group("gloo")
RANK, SIZE = dist.get_rank(), dist.get_world_size()
torch.manual_seed(0)
# Each layer fills a bucket, so the last layer's is sent during the slow part of backward.
model = Model() if FAULT == "exposed" else DistributedDataParallel(Model(), bucket_cap_mb=0.01)
optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
losses, waits_s, forwards_s, backwards_s = [], [], [], []
ended_s = time.monotonic()
for step, batch in enumerate(DataLoader(Samples(), num_workers=int(FAULT == "starved")), 1):
    began_s = time.monotonic()
    waits_s.append(began_s - ended_s)
    optimizer.zero_grad()
    with torch.profiler.record_function("the loss"):
        loss = model(batch).square().mean()
    forwards_s.append(time.monotonic() - began_s)
    loss.backward()  # in backward
    backwards_s.append(time.monotonic() - began_s - forwards_s[-1])
    for parameter in model.parameters() if FAULT == "exposed" else ():
        for _ in range(3):
            dist.all_reduce(parameter.grad)  # by hand
    optimizer.step()
    losses.append(loss.item().hex())
    if FAULT == "checkpoint" and RANK == 0 and step % 12 == 0:
        save_checkpoint()
    ended_s = time.monotonic()
Path(os.environ["TMPDIR"], f"times.{RANK}").write_text(str([waits_s, forwards_s, backwards_s]))
if RANK == 0:
    print(*losses)
dist.destroy_process_group()
