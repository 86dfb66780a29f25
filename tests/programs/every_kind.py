"""The jobs behind tests/data. Between them they fill every table, and record every kind."""

import ctypes
import math
import os
import sys
import threading
import time

import mpyprof
import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
right, left = (rank + 1) % size, (rank - 1) % size


def work(seconds):
    time.sleep(seconds)


def descend(depth):
    return descend(depth - 1) if depth else math.sqrt(2)


def kernels(n):
    a = np.ones((n, n + 1))
    np.linalg.solve(a @ np.ones((n + 1, n)) + np.eye(n), a)
    np.linalg.eigvalsh(np.eye(5))
    ctypes.CDLL(None).count_operations(1000 * n)


def pass_on(tag):
    received = np.zeros(100)
    request = world.Irecv(received, MPI.ANY_SOURCE, tag)
    world.Send(np.zeros(100), right, tag)
    request.Wait()


def late_partners():
    """Rank 0 is late to send, and then to receive."""
    buffer = bytearray(24)
    if rank == 0:
        work(0.02)
        world.Send(buffer, 1, 10)
        work(0.02)
        world.Recv(buffer, 1, 11)
    elif rank == 1:
        world.Recv(buffer, 0, 10)
        world.Ssend(buffer, 0, 11)


def probes_and_polls():
    out, received = bytearray(40), bytearray(40)
    sends = [world.Isend(out, right, tag) for tag in (20, 21)]
    world.Probe(left, 20)
    world.Recv(received, left, 20)
    world.Mprobe(left, 21).Recv(received)
    MPI.Request.Waitall(sends)
    world.Iprobe(left, 99)
    request = world.Irecv(received, left, 22)
    work(0.01 * rank)
    world.Isend(out, right, 22).Free()
    while not request.Test():
        pass
    request = world.Irecv(received, left, 99)
    request.Cancel()
    request.Wait()
    world.Sendrecv_replace(out, right, 23, left, 23)


def persistent_requests():
    out, received = bytearray(32), bytearray(32)
    requests = [world.Send_init(out, right, 30), world.Recv_init(received, left, 30)]
    MPI.Prequest.Startall(requests)
    MPI.Request.Waitall(requests)
    requests = [world.Psend_init(out, 4, right, 31), world.Precv_init(received, 4, left, 31)]
    MPI.Prequest.Startall(requests)
    requests[0].Pready_range(0, 3)
    MPI.Request.Waitall(requests)


def collectives():
    counts = [each + 1 for each in range(size)]
    calls = [
        lambda: world.Bcast(np.zeros(5), size - 1),
        lambda: world.Reduce(np.zeros(5), np.zeros(5), root=0),
        lambda: world.Scan(np.zeros(3), np.zeros(3)),
        lambda: world.Alltoall(np.zeros(size), np.zeros(size)),
        lambda: world.Alltoallv(
            [np.zeros(sum(counts)), counts], [np.zeros(size * (rank + 1)), [rank + 1] * size]
        ),
    ]
    for call in calls:
        work(0.002 * rank)
        call()
    ring = world.Create_cart([size], periods=[True])
    ring.Set_name("ring")
    ring.Neighbor_allgather(np.zeros(2), np.zeros(4))
    buffer = np.zeros(4)
    ring.Ibcast(buffer, 0).Wait()
    half = world.Split(rank % 2)
    half.Create_intercomm(0, world, 1 - rank % 2).Barrier()


def one_sided():
    window = MPI.Win.Allocate(800, 8, comm=world)
    out, received = np.zeros(10), np.zeros(20)
    window.Fence()
    window.Put(out, right)
    window.Fence()
    window.Lock(right)
    window.Rget(received, right).Wait()
    window.Accumulate(out, right)
    window.Unlock(right)
    window.Free()


def files():
    file = MPI.File.Open(world, "data.bin", MPI.MODE_CREATE | MPI.MODE_RDWR)
    file.Write_at_all(100 * rank, bytearray(100))
    file.Read_at(0, bytearray(50))
    file.Close()


def paused():
    mpyprof.pause()
    pass_on(40)
    world.Barrier()
    mpyprof.resume()
    pass_on(40)
    world.Barrier()


def steps():
    """The last rank works three times as long as the others."""
    world.Barrier()
    for step in range(3):
        with mpyprof.region("step"):
            work((0.06 if rank == size - 1 else 0.02) * float(os.environ.get("SLOWNESS", 1)))
            kernels(20 * (rank + 1))
            pass_on(step)
            world.Allreduce(MPI.IN_PLACE, np.zeros(2))


def everything():
    steps()
    mpyprof.mark("stepped")
    for part in (late_partners, probes_and_polls, persistent_requests, collectives):
        part()
    for part in (one_sided, files, paused):
        part()
    descend(3)
    thread = threading.Thread(target=work, args=[0.005])
    thread.start()
    thread.join()


def sampled():
    library = ctypes.CDLL("./native_work.so")
    for _ in range(2):
        with mpyprof.region("step"):
            library.burn(ctypes.c_double(0.05 * (rank + 1)))
            work(0.02)
            world.Barrier()


def stop():
    """Ranks 0 and 1 wait for each other, and any others in a collective."""
    world.Barrier()
    os.mkdir(f"stopped-{rank}")  # noqa: PTH102
    if rank == 0:
        buffer = bytearray(1)
        world.Irecv(buffer, 1, 8).Wait()
    elif rank == 1:
        world.Ssend(bytearray(1), 0, 9)
    else:
        world.Allreduce(MPI.IN_PLACE, np.zeros(1))


def hung():
    steps()
    stop()


def long_and_hung():
    """Rank 0 fills a block of events, with kernels in the block and after it."""
    everything()
    for _ in range(0 if rank else 5500):
        MPI.COMM_SELF.Barrier()
    kernels(7)
    stop()


globals()[sys.argv[1]]()
