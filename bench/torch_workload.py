"""torch_workload.py PIPES WAY: DDP training of a small transformer, one step for each line read.

WAY is `plain`, or `peer` for torch.profiler. With a number in place of PIPES it runs so many steps,
and the peer writes its trace.
"""

from __future__ import annotations

import contextlib
import sys
import time

import torch
import torch.distributed as dist
from torch.profiler import ProfilerActivity, profile

WIDTH, TOKENS, BATCH, WORDS = 128, 64, 8, 1000


def main() -> None:
    pipes, is_peer = sys.argv[1], sys.argv[2] == "peer"
    dist.init_process_group("gloo")
    layer = torch.nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, batch_first=True)
    model = torch.nn.parallel.DistributedDataParallel(
        torch.nn.Sequential(
            torch.nn.Embedding(WORDS, WIDTH),
            torch.nn.TransformerEncoder(layer, 4),
            torch.nn.Linear(WIDTH, WORDS),
        )
    )
    optimizer = torch.optim.AdamW(model.parameters())
    words = torch.randint(WORDS, (BATCH, TOKENS))
    peer = profile(activities=[ProfilerActivity.CPU], with_stack=True)
    with contextlib.ExitStack() as stack:
        turns = (
            range(int(pipes))
            if pipes.isdigit()
            else stack.enter_context(open(f"{pipes}.{dist.get_rank()}"))
        )
        if is_peer:
            peer.start()
        for _ in turns:
            dist.barrier()
            start = time.perf_counter_ns()
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(
                model(words).flatten(0, 1), words.flatten()
            ).backward()
            optimizer.step()
            if dist.get_rank() == 0:
                print("ns", time.perf_counter_ns() - start, flush=True)
    if is_peer:
        peer.stop()
    if is_peer and pipes.isdigit():
        peer.export_chrome_trace(f"peer-{dist.get_rank()}.json")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
