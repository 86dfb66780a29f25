"""Fault: a ThreadPoolExecutor runs pure Python simulations, which take turns at the GIL."""

import random
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed


def final_copies(seed, birth=50.0, decay=0.1, duration=4000.0):
    rng = random.Random(seed)
    copies, clock = 0, 0.0
    while clock < duration:  # planted
        rate = birth + decay * copies  # planted
        clock += rng.expovariate(rate)  # planted
        copies += 1 if rng.random() * rate < birth else -1  # planted
    return copies


def main(form):
    # The sound form simulates more cells in about the same time.
    pool, cells = (ThreadPoolExecutor, 24) if form == "faulty" else (ProcessPoolExecutor, 40)
    with pool(max_workers=2) as executor:
        futures = [executor.submit(final_copies, seed) for seed in range(cells)]
        counts = [future.result() for future in as_completed(futures)]
    print(f"mean copy number {sum(counts) / cells:.1f}")


if __name__ == "__main__":
    main(sys.argv[1])
