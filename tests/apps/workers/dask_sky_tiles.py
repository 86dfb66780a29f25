"""Fault: the crowded galactic plane is a single tile, which one Dask worker fits alone."""

import math
import sys

from distributed import Client, LocalCluster


def fit_tile(tile, stars):
    flux = 0.0
    for star in range(stars):
        width = 200.0 + (tile + star) % 50
        for pixel in range(1000):
            offset = (pixel - 500) / width
            flux += math.exp(-offset * offset)
    return flux


def main(form):
    plane = [24_000] if form == "faulty" else [1000] * 24
    counts = [1000] * 8 + plane
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        fluxes = client.gather(client.map(fit_tile, range(len(counts)), counts))  # planted
    print(f"mean flux {sum(fluxes) / sum(counts):.2f}")


if __name__ == "__main__":
    main(sys.argv[1])
