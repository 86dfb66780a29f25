"""Each collective in each form, on three ranks, with 8-byte items and rank 1 as the root."""

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
ring = world.Create_cart([3], periods=[True])
ROOT, COUNTS = 1, [1, 2, 3]
own = COUNTS[world.rank]


def items(count):
    return np.zeros(count)


def mixed(counts):
    return [items(16), (counts, [0, 32, 64][: len(counts)]), [MPI.DOUBLE] * len(counts)]


def at_root(value, otherwise=None):
    return value if world.rank == ROOT else otherwise


CALLS = {
    "Barrier": lambda: (),
    "Bcast": lambda: (items(5), ROOT),
    "Reduce": lambda: (at_root(MPI.IN_PLACE, items(5)), at_root(items(5)), MPI.SUM, ROOT),
    "Allreduce": lambda: (MPI.IN_PLACE, items(5)),
    "Scan": lambda: (items(5), items(5)),
    "Exscan": lambda: (items(5), items(5)),
    "Reduce_scatter": lambda: (items(6), items(own), COUNTS),
    "Reduce_scatter_block": lambda: (items(6), items(2)),
    "Gather": lambda: (at_root(MPI.IN_PLACE, items(2)), at_root(items(6)), ROOT),
    "Gatherv": lambda: (at_root(MPI.IN_PLACE, items(own)), at_root([items(6), COUNTS]), ROOT),
    "Scatter": lambda: (at_root(items(6)), at_root(MPI.IN_PLACE, items(2)), ROOT),
    "Scatterv": lambda: (at_root([items(6), COUNTS]), items(own), ROOT),
    "Allgather": lambda: (MPI.IN_PLACE, items(6)),
    "Allgatherv": lambda: (items(own), [items(6), COUNTS]),
    "Alltoall": lambda: (items(6), items(6)),
    "Alltoallv": lambda: ([items(6), COUNTS], [items(3 * own), [own] * 3]),
    "Alltoallw": lambda: (mixed(COUNTS), mixed([own] * 3)),
    "Neighbor_allgather": lambda: (items(2), items(4)),
    "Neighbor_allgatherv": lambda: (items(2), [items(4), [2, 2]]),
    "Neighbor_alltoall": lambda: (items(4), items(4)),
    "Neighbor_alltoallv": lambda: ([items(4), [2, 2]], [items(4), [2, 2]]),
    "Neighbor_alltoallw": lambda: (mixed([2, 2]), mixed([2, 2])),
}

for name, arguments in CALLS.items():
    getattr(ring, name)(*arguments())
    kept = arguments()
    getattr(ring, "I" + name.lower())(*kept).Wait()
    request = getattr(ring, name + "_init")(*kept)
    request.Start()
    request.Wait()
    request.Free()
