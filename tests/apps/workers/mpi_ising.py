"""Fault: all chains near the critical temperature form one last task for one MPI worker."""

import math
import random
import sys

from mpi4py.futures import MPIPoolExecutor

SIDE = 24


def magnetization(temperature, seed):
    rng = random.Random(seed)
    spins = [[1] * SIDE for _ in range(SIDE)]
    for _ in range(500):
        for i, row in enumerate(spins):
            above, below = spins[i - 1], spins[(i + 1) % SIDE]
            for j in range(SIDE):
                field = above[j] + below[j] + row[j - 1] + row[(j + 1) % SIDE]
                if rng.random() < math.exp(-2 * row[j] * field / temperature):
                    row[j] = -row[j]
    return abs(sum(map(sum, spins))) / SIDE**2


def run_chains(temperature, seeds):
    return [magnetization(temperature, seed) for seed in seeds]


def main(form):
    jobs = [(1.5 + 0.04 * i, [i]) for i in range(18)]
    if form == "faulty":
        jobs.append((2.27, list(range(30))))
    else:
        jobs += [(2.27, [seed]) for seed in range(30)]
    with MPIPoolExecutor() as executor:
        futures = [executor.submit(run_chains, t, seeds) for t, seeds in jobs]  # planted
        values = [m for future in futures for m in future.result()]
    print(f"mean magnetization {sum(values) / len(values):.4f}")


if __name__ == "__main__":
    main(sys.argv[1])
