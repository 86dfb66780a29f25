"""Fault: with batch_size=1, joblib sends each epoch's Kepler equation as its own task."""

import math
import sys

from joblib import Parallel, delayed


def summed_radii(first, count, eccentricity=0.6):
    total = 0.0
    for epoch in range(first, first + count):
        mean = anomaly = 0.37 * epoch % math.tau
        for _ in range(40):
            anomaly = mean + eccentricity * math.sin(anomaly)
        total += 1 - eccentricity * math.cos(anomaly)
    return total


def main(form):
    # The sound form covers more epochs in about the same time.
    epochs, block = (8000, 1) if form == "faulty" else (1_600_000, 20_000)
    starts = range(0, epochs, block)
    parallel = Parallel(n_jobs=2, batch_size=1)
    sums = parallel(delayed(summed_radii)(first, block) for first in starts)  # planted
    print(f"mean radius {sum(sums) / epochs:.4f}")


if __name__ == "__main__":
    main(sys.argv[1])
