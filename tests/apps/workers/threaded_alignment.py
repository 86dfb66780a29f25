"""Fault: two threads compare sequences in pure Python and take turns at the GIL."""

import random
import sys
import threading

import numpy as np


def matches_python(genome, read):
    best = 0
    for shift in range(len(genome) - len(read)):  # planted
        window = genome[shift : shift + len(read)]  # planted
        best = max(best, sum(a == b for a, b in zip(window, read, strict=True)))  # planted
    return best


def matches_numpy(genome, read):
    bases = np.frombuffer(genome, dtype=np.uint8)
    scores = np.zeros(len(genome) - len(read), dtype=np.int32)
    for offset, base in enumerate(read):
        scores += bases[offset : offset + scores.size] == base
    return int(scores.max())


def main(form):
    # The sound form searches a longer genome in about the same time.
    search, repeats = (matches_python, 6) if form == "faulty" else (matches_numpy, 800)
    rng = random.Random(2)
    genome = bytes(rng.choices(b"ACGT", k=10_000)) * repeats
    reads = [bytes(rng.choices(b"ACGT", k=500)) for _ in range(2)]
    scores = []

    def align(read):
        scores.append(search(genome, read))

    threads = [threading.Thread(target=align, args=(read,)) for read in reads]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    print("best scores", sorted(scores))


if __name__ == "__main__":
    main(sys.argv[1])
