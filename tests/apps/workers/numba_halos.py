"""Fault: halos are sorted by size, so one OpenMP thread gets nearly all of the pairs."""

import sys

import numba
import numpy as np


@numba.njit("float64[::1](float64[:, ::1], int64[::1])", parallel=True)
def binding_energies(points, sizes):
    energies = np.empty(sizes.size)
    for halo in numba.prange(sizes.size):
        total = 0.0
        for i in range(sizes[halo]):
            for j in range(i):
                dx = points[i, 0] - points[j, 0]
                dy = points[i, 1] - points[j, 1]
                dz = points[i, 2] - points[j, 2]
                total -= 1 / np.sqrt(dx * dx + dy * dy + dz * dz + 1e-4)
        energies[halo] = total
    return energies


def main(form):
    rng = np.random.default_rng(3)
    sizes = np.geomspace(100, 3000, 200).astype(np.int64)
    if form == "sound":
        sizes = np.concatenate([sizes[::2], sizes[1::2]])
    total = 0.0
    for _ in range(6):
        points = rng.normal(size=(3000, 3))
        total += binding_energies(points, sizes).sum()  # planted
    print(f"energy {total:.4g}")


if __name__ == "__main__":
    main(sys.argv[1])
