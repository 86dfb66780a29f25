"""A long job in small: many short steps, of which rank 1 is late in the last third.

The first argument names how the ranks communicate. Each message's size tells its number.
"""

import sys
import threading
import time

from mpi4py import MPI

world = MPI.COMM_WORLD
STEPS, ROUNDS, DELAY_S = 150, 200, 0.04
SIZES = 251
room = bytearray(SIZES)
payloads = [bytes(size) for size in range(SIZES)]
pair = world.Split(world.rank // 2)
other = 1 - pair.rank


def refine():
    time.sleep(DELAY_S)


def stall():
    time.sleep(0.5)


def collectives(number, comm=pair):
    comm.Allreduce(MPI.IN_PLACE, [room, 1 + number % 200, MPI.BYTE], MPI.BOR)


def halos(number, comm=pair, tag=7, source=other):
    requests = [comm.Irecv(room, source, tag), comm.Isend(payloads[number % SIZES], other, tag)]
    MPI.Request.Waitall(requests)


def wildcards(number):
    halos(number, source=MPI.ANY_SOURCE)


def many_tags(number):
    halos(number, tag=number)


def uneven(number):
    for _ in range(8 * world.rank):
        MPI.COMM_SELF.Barrier()
    if number % 20 == 0:
        halos(number // 20)


def beside(comm):
    for number in range(STEPS * ROUNDS // 2):
        halos(number, comm, tag=9)


exchange = globals()[sys.argv[1]]
if "threads" in sys.argv:
    threading.Thread(target=beside, args=(pair.Dup(),)).start()
for step in range(STEPS):
    for turn in range(ROUNDS):
        exchange(step * ROUNDS + turn)
        if "once" in sys.argv and (step, turn, world.rank) == (110, 99, 1):
            stall()
    if "once" not in sys.argv and 3 * step >= 2 * STEPS and world.rank == 1:
        refine()
    world.Barrier()
if "hang" in sys.argv:
    open(f"done-{world.rank}", "w").close()
    time.sleep(600)
