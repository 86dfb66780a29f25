"""Fault: the longest orbit is integrated last, so one forked worker finishes alone."""

import multiprocessing
import sys


def final_radius(steps):
    x, y, vx, vy, dt = 1.0, 0.0, 0.0, 1.1, 1e-3
    for _ in range(steps):
        pull = dt / (x * x + y * y) ** 1.5
        vx -= x * pull
        vy -= y * pull
        x += vx * dt
        y += vy * dt
    return (x * x + y * y) ** 0.5


def main(form):
    lengths = [500_000 + 1000 * i for i in range(20)] + [10_000_000]
    if form == "sound":
        lengths.sort(reverse=True)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        radii = pool.map(final_radius, lengths, chunksize=1)  # planted
    print(f"largest radius {max(radii):.4f}")


if __name__ == "__main__":
    main(sys.argv[1])
