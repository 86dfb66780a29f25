"""Many ways to communicate, in an order and with delays drawn from a seed: `tangle.py SEED STEPS`."""

import random
import sys
import threading
import time

import mpyprof
import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
shared, own = random.Random(int(sys.argv[1])), random.Random(rank)
half, ring = world.Split(rank % 2), world.Create_cart([size], periods=[True])
right, left = (rank + 1) % size, (rank - 1) % size


def work():
    end = time.perf_counter() + own.random() ** 4 * 4e-4
    while time.perf_counter() < end:
        pass


def exchange(tag=0):
    requests = [
        world.Irecv(np.zeros(4), MPI.ANY_SOURCE, tag),
        world.Isend(np.zeros(4), right, tag),
    ]
    work()
    MPI.Request.Waitall(requests)


def eager_pair():
    for tag in (1, 2):
        world.Send(np.zeros(1), right, tag)
    for tag in (2, 1):
        world.Recv(np.zeros(1), left, tag)


def pipeline():
    rank and world.recv(source=left, tag=3)
    work()
    right and world.ssend(rank, right, 3)


def poll():
    request = world.Isend(np.zeros(1), left, 4)
    while not world.Iprobe(right, 4):
        pass
    world.Probe(right, 4)
    world.Recv(np.zeros(1), right, 4)
    request.Wait()


def threads():
    started = [threading.Thread(target=exchange, args=(tag,)) for tag in (5, 6)]
    [thread.start() for thread in started]
    [thread.join() for thread in started]


def sparse():
    counts = [[int(other == peer) for other in range(size)] for peer in (right, left)]
    world.Alltoallv([np.zeros(1), counts[0]], [np.zeros(1), counts[1]])


STEPS = [
    exchange,
    eager_pair,
    pipeline,
    poll,
    threads,
    sparse,
    world.Barrier,
    lambda: half.Allreduce(MPI.IN_PLACE, np.zeros(1)),
    lambda: half.Ibarrier().Wait(),
    lambda: world.Bcast(np.zeros(1), shared.randrange(size)),
    lambda: world.Reduce(np.zeros(1), np.zeros(1), root=shared.randrange(size)),
    lambda: world.Scan(np.zeros(1), np.zeros(1)),
    lambda: ring.Neighbor_allgather(np.zeros(1), np.zeros(2)),
]
for step in range(int(sys.argv[2])):
    if "pause" in sys.argv and rank == 2:
        MPI.Pcontrol(step // 20 % 4 != 1)
    with mpyprof.region("step"):
        work()
        shared.choice(STEPS)()
