"""Fault: a triangular pair loop gives one workqueue thread three quarters of the pairs."""

import sys

import numba
import numpy as np

IONS = 16_000


@numba.njit("float64(float64[:, ::1], float64[::1], int64[::1])", parallel=True)
def coulomb_energy(positions, charges, rows):
    energy = 0.0
    for k in numba.prange(rows.size):
        i = rows[k]
        potential = 0.0
        for j in range(i):
            dx = positions[i, 0] - positions[j, 0]
            dy = positions[i, 1] - positions[j, 1]
            dz = positions[i, 2] - positions[j, 2]
            potential += charges[j] / np.sqrt(dx * dx + dy * dy + dz * dz)
        energy += charges[i] * potential
    return energy


def main(form):
    rng = np.random.default_rng(7)
    positions = rng.uniform(0, 60, (IONS, 3))
    charges = rng.choice([-1.0, 1.0], IONS)
    rows = np.arange(IONS) if form == "faulty" else rng.permutation(IONS)
    energies = []
    for _ in range(10):
        positions += rng.normal(scale=0.05, size=positions.shape)
        energies.append(coulomb_energy(positions, charges, rows))  # planted
    print(f"mean energy {np.mean(energies):.2f}")


if __name__ == "__main__":
    main(sys.argv[1])
