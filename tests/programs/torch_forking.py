"""torch_forking.py RANKS SCRIPT [WORD]...: runs a script on ranks that share one import of PyTorch."""

import os
import runpy
import socket
import sys

import torch
import torch._dynamo  # Optimizers import this, which takes as long as PyTorch itself.


def run(rank):
    os.environ["RANK"] = str(rank)
    runpy.run_path(sys.argv[0], run_name="__main__")


with socket.create_server(("127.0.0.1", 0)) as free:
    port = free.getsockname()[1]
_, ranks, *sys.argv = sys.argv
os.environ.update(WORLD_SIZE=ranks, MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
torch.multiprocessing.start_processes(run, (), int(ranks), start_method="fork")
