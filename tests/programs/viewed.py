"""For the report, the exports and the reader, on three ranks. Rank 2 works 3 x 60 ms, others 20."""

import threading
import time

import mpyprof
import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
rank = world.rank


def descend(depth):
    return depth and descend(depth - 1)


def work():
    time.sleep(0.06 if rank == 2 else 0.02)


def pass_on(tag):
    out, received = np.zeros(100), np.zeros(100)
    request = world.Irecv(received, MPI.ANY_SOURCE)
    world.Send(out, (rank + 1) % 3, tag)
    request.Wait()


def odd():
    time.sleep(0.005)


def helper():
    time.sleep(0.01)


def main():
    world.Barrier()
    for step in range(3):
        with mpyprof.region("step"):
            work()
            pass_on(step)
            world.Allreduce(MPI.IN_PLACE, np.zeros(2))
    mpyprof.mark("done")
    backwards = world.Split(0, -rank)
    backwards.Set_name("backwards")
    backwards.Ibcast(np.zeros(4), 0).Wait()
    descend(9)
    odd()
    thread = threading.Thread(target=helper)
    thread.start()
    thread.join()
    for _ in range(3):
        np.ones((150, 150)) @ np.ones((150, 150))


odd.__code__ = odd.__code__.replace(
    co_qualname='=1+1</script><img src=x onerror=alert(1)>"a";\x1b[31m\né😀',
    co_filename="<!--bad\udcff.py",
)
main()
