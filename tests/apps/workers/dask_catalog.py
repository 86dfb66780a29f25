"""Fault: the client waits for each catalog query before it submits the next to Dask."""

import sys
import time

from distributed import Client, LocalCluster


def count_sources(field):
    time.sleep(0.21)  # Stands for the catalog service's reply.
    return 100 + field * 37 % 61


def main(form):
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        if form == "faulty":
            counts = []
            for field in range(14):
                counts.append(client.submit(count_sources, field).result())  # planted
        else:
            counts = client.gather(client.map(count_sources, range(14)))
    print(f"{sum(counts)} sources")


if __name__ == "__main__":
    main(sys.argv[1])
