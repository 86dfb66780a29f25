"""Fault: every photon's short random walk is sent to an MPI worker as its own task."""

import random
import sys

from mpi4py.futures import MPIPoolExecutor


def escapes(seed):
    rng = random.Random(seed)
    depth = rng.expovariate(1)
    while 0 < depth < 8:
        depth += rng.uniform(-1, 1) * rng.expovariate(1)
    return depth >= 8


def count_escapes(first, count):
    return sum(escapes(seed) for seed in range(first, first + count))


def main(form):
    # The sound form follows more photons in about the same time.
    photons, packet = (9000, 1) if form == "faulty" else (240_000, 4000)
    packets = [(first, packet) for first in range(0, photons, packet)]
    with MPIPoolExecutor() as executor:
        escaped = sum(executor.starmap(count_escapes, packets))  # planted
    print(f"transmission {escaped / photons:.4f}")


if __name__ == "__main__":
    main(sys.argv[1])
