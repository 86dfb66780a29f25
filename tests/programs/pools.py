"""Pools of every library, and faults that are planted with sleeps. Run as: pools.py CASE [WORD]."""

import concurrent.futures as futures
import functools
import json
import multiprocessing
import multiprocessing.pool
import os
import sys
import time

PAYLOAD = bytes(100_000)


def nap(seconds, data=None):
    start = time.perf_counter()
    time.sleep(seconds)
    return os.getpid(), time.perf_counter() - start


def echo(value):
    return value


def each_way(method):
    """Three tasks by each way of submitting."""
    context = multiprocessing.get_context(method)
    with context.Pool(2) as pool:
        pool.map(echo, [PAYLOAD] * 3, chunksize=1)  # map
        list(pool.imap_unordered(functools.partial(nap, 0), range(3)))  # imap
        [pool.apply(abs, (1,)) for _ in range(3)]  # apply
    with futures.ProcessPoolExecutor(2, context) as pool:
        list(pool.map(echo, range(6), chunksize=2))  # executor
    with multiprocessing.pool.ThreadPool(2) as pool:
        pool.starmap(nap, [(0.01,)] * 3, chunksize=1)  # thread pool
    with futures.ThreadPoolExecutor(2) as pool:
        list(pool.map(nap, [0.01] * 3))  # threads


def with_joblib():
    from joblib import Parallel, delayed

    for backend in ("loky", "threading", "multiprocessing"):
        Parallel(2, backend=backend, batch_size=1)(delayed(nap)(0.01) for _ in range(9))  # joblib


def with_mpi():
    from mpi4py.futures import MPICommExecutor

    with MPICommExecutor() as pool:
        if pool:
            list(pool.map(echo, [PAYLOAD] * 3))  # mpi first
            list(pool.map(nap, [0.04] * 12 + [0.5]))  # mpi tail


def with_dask():
    from distributed import Client, get_task_stream

    cluster = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with Client(**cluster) as client, get_task_stream() as stream:
        first = client.map(nap, [0.02, 0.1, 0.2], pure=False)  # dask map
        client.submit(nap, 0.3, first).result()  # dask submit
    runs = [s for task in stream.data for s in task["startstops"] if s["action"] == "compute"]
    print(json.dumps(sorted((run["start"], run["stop"]) for run in runs)))


def slowly(count):
    for _ in range(count):
        time.sleep(0.06)  # feeding
        yield 0.03


def fault(name):
    with multiprocessing.get_context("fork").Pool(3) as pool:
        if name == "tail":
            pool.map(nap, [0.3] * 12 + [1.8], chunksize=1)  # tail
        if name == "sound":
            pool.map(nap, [1.8] + [0.3] * 12, chunksize=1)
        if name == "one by one":
            for _ in range(9):
                pool.apply(nap, (0.06,))  # one by one
        if name == "window":
            results = [pool.apply_async(nap, (0.025,)), pool.apply_async(nap, (0.05,))]
            for _ in range(22):
                results.pop(0).get()
                results.append(pool.apply_async(nap, (0.05,)))  # window
            results.pop().get()
        if name == "parent":
            for _ in range(4):
                pool.map(nap, [0.05] * 3)
                time.sleep(0.15)  # parent
        if name == "feeding":
            list(pool.imap(nap, slowly(10)))
        if name == "tiny":
            pool.map(echo, range(15_000), chunksize=1)  # tiny
        if name == "data":
            pool.map(functools.partial(nap, data=bytes(10**7)), [0] * 24, chunksize=1)  # data


def sized(kind, workers):
    with getattr(futures, kind)(int(workers)) as pool:
        for _ in range(2):
            list(pool.map(nap, [0.2 + i % 5 * 0.1 for i in range(128)]))
            time.sleep(0.3)


def many(count):
    with multiprocessing.pool.ThreadPool(2) as pool:
        pool.map(echo, range(int(count)), chunksize=1)


def short_lived(count):
    with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
        pool.map(echo, range(int(count)), chunksize=1)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
