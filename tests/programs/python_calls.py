"""Calls of every shape. With an argument, runs under cProfile and prints its counts as JSON."""

import asyncio
import contextlib
import copy
import json
import sys


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def numbers(count):
    with contextlib.suppress(KeyError):
        yield from range(count)
    yield -1


def fails(depth):
    if depth:
        fails(depth - 1)
    raise ValueError


class Solver:
    def step(self):
        def inner():
            return 1

        return inner() + (lambda: 1)()

    class Mesh:
        def refine(self):
            pass


async def task(rounds):
    for _ in range(rounds):
        await asyncio.sleep(0)


async def tasks():
    await asyncio.gather(task(3), task(4))


def workload():
    fibonacci(12)
    sum(numbers(10))
    thrown = numbers(10)
    next(thrown)
    thrown.throw(KeyError)
    thrown.close()
    numbers(1)
    for _ in range(3):
        with contextlib.suppress(ValueError):
            fails(4)
    for _ in range(7):
        Solver().step()
    Solver.Mesh().refine()
    copy.deepcopy({"a": [[1, 2], {"b": (3, [4])}]})
    asyncio.run(tasks())


if len(sys.argv) > 1:
    import cProfile

    profiler = cProfile.Profile()
    profiler.runcall(workload)
    profiler.create_stats()
    print(json.dumps([[*key, value[1], value[0]] for key, value in profiler.stats.items()]))
else:
    workload()
