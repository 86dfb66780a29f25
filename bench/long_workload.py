"""So many millions of Python calls, a thousand to a batch: `long_workload.py MILLIONS`."""

import sys


def leaf() -> None:
    pass


def batch() -> None:
    for _ in range(1000):
        leaf()


for _ in range(1000 * int(sys.argv[1])):
    batch()
