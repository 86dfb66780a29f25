"""A contender on a real GPU: training steps and bare launches, plain or under torch.profiler."""

import contextlib
import sys
import time
from pathlib import Path

import torch

LAUNCHES = 2000

layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 4).cuda()
optimizer = torch.optim.AdamW(model.parameters())
batch, number = torch.randn(32, 256, 512, device="cuda"), torch.zeros(1, device="cuda")


def step() -> None:
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    optimizer.step()


def launch() -> None:
    for _ in range(LAUNCHES):
        number.add_(1)


def main() -> None:
    pipes, way = sys.argv[1:]
    activities = [torch.profiler.ProfilerActivity.CUDA]
    with (
        torch.profiler.profile(activities=activities) if way == "peer" else contextlib.nullcontext()
    ):
        for line in ["step"] * int(pipes) if pipes.isdigit() else Path(f"{pipes}.0").open():  # noqa: SIM115
            start = time.perf_counter_ns()
            {"step": step, "launch": launch}[line.strip()]()
            torch.cuda.synchronize()
            print("ns", time.perf_counter_ns() - start, flush=True)


main()
