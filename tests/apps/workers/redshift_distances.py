"""Fault: each galaxy's short integral is a task of its own in a forkserver pool."""

import multiprocessing
import sys


def comoving_distance(redshift):
    step = redshift / 100
    return 4283 * step * sum((0.3 * (1 + step * i) ** 3 + 0.7) ** -0.5 for i in range(100))


def main(form):
    # The sound form gets through a larger catalog in about the same time.
    galaxies, chunk = (30_000, 1) if form == "faulty" else (200_000, 2500)
    redshifts = (3 * i / galaxies for i in range(galaxies))
    with multiprocessing.get_context("forkserver").Pool(2) as pool:
        total = sum(pool.imap_unordered(comoving_distance, redshifts, chunk))  # planted
    print(f"mean distance {total / galaxies:.1f} Mpc")


if __name__ == "__main__":
    main(sys.argv[1])
