"""Fault: a thread limit copied from a pool script runs LAPACK's inversions on one core."""

import os
import sys


def main(form):
    if form == "faulty":
        os.environ["OMP_NUM_THREADS"] = "1"
    import numpy as np  # OpenBLAS reads the limit as it loads.

    sites = 2200
    couplings = np.random.default_rng(8).normal(scale=(2 * sites) ** -0.5, size=(sites, sites))
    matrix = -(couplings + couplings.T)
    onsite = matrix.diagonal().copy()
    for energy in (2.2, 2.5, 3.0, 4.0):
        np.fill_diagonal(matrix, onsite + energy)
        green = np.linalg.inv(matrix)  # planted
        print(f"G({energy}) = {np.trace(green) / sites:.5f}")


if __name__ == "__main__":
    main(sys.argv[1])
