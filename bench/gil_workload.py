"""Threads that contend for the GIL. The argument is a named pipe as in racing.py, or `shares`."""

import os
import sys
import threading
import time
from collections.abc import Callable

ZERO = os.open("/dev/zero", os.O_RDONLY)


def heavy() -> None:
    sum([i * i for i in range(30_000)])


def light() -> None:
    sum([i * i for i in range(10_000)])


def releasing() -> None:
    os.read(ZERO, 1 << 20)


def mixed() -> None:
    for _ in range(1500):
        heavy()
        light()
        releasing()


def compute() -> None:
    total = 0
    for i in range(200_000):
        total += i % 7


def release_often() -> None:
    for _ in range(5_000):
        os.get_inheritable(ZERO)
        os.isatty(ZERO)


def in_threads(work: Callable[[], None], count: int) -> None:
    threads = [threading.Thread(target=work) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


WORKLOADS = {
    "releases": (release_often, 1, 5e-3),
    "turns": (compute, 4, 5e-3),
    "quick_turns": (compute, 4, 1e-5),
    "contended_releases": (release_often, 4, 5e-3),
}

if sys.argv[1] == "shares":
    in_threads(mixed, 3)
else:
    with open(f"{sys.argv[1]}.0") as pipe:
        for name in pipe:
            work, count, interval_s = WORKLOADS[name.strip()]
            sys.setswitchinterval(interval_s)
            start_ns = time.perf_counter_ns()
            in_threads(work, count)
            print("ns", time.perf_counter_ns() - start_ns, flush=True)
