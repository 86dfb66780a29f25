"""Fault: a partial holds the whole volume, so it goes to an MPI worker with every slice."""

import sys
from functools import partial

import numpy as np
from mpi4py.futures import MPIPoolExecutor


def smoothed_contrast(image):
    image = image.copy()
    inner = image[1:-1, 1:-1]
    for _ in range(250):
        inner[:] = 0.25 * (image[:-2, 1:-1] + image[2:, 1:-1] + image[1:-1, :-2] + image[1:-1, 2:])
    return float(inner.std())


def slice_contrast(volume, index):
    return smoothed_contrast(volume[index])


def main(form):
    volume = np.random.default_rng(6).random((120, 224, 224))
    with MPIPoolExecutor() as executor:
        # The sound form gets through more slices in about the same time.
        if form == "faulty":
            measure = partial(slice_contrast, volume)
            contrasts = list(executor.map(measure, range(0, len(volume), 4)))  # planted
        else:
            contrasts = list(executor.map(smoothed_contrast, volume))
    print(f"mean contrast {np.mean(contrasts):.5f}")


if __name__ == "__main__":
    main(sys.argv[1])
