"""Fault: the parent pins itself to one core, and both of its workers inherit the binding."""

import multiprocessing
import os
import random
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor


def bootstrap_medians(seed):
    source = random.Random(0)
    sample = [source.lognormvariate(0, 1) for _ in range(2000)]
    rng = random.Random(seed)
    return [statistics.median(rng.choices(sample, k=len(sample))) for _ in range(200)]


def main(form):
    if form == "faulty":
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with ProcessPoolExecutor(2, mp_context=multiprocessing.get_context("fork")) as executor:
        batches = list(executor.map(bootstrap_medians, range(40)))  # planted
    print(f"standard error {statistics.stdev(m for batch in batches for m in batch):.4f}")


if __name__ == "__main__":
    main(sys.argv[1])
