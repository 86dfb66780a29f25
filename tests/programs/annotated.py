"""Regions, marks and traced functions with known counts and times."""

import asyncio
import contextlib
import functools
import inspect
import sys
import time

import mpyprof


def nap(milliseconds):
    time.sleep(milliseconds / 1000)


class Timer:
    def __enter__(self):
        mpyprof.push("timer")

    def __exit__(self, *exception):
        mpyprof.pop("timer")


@contextlib.contextmanager
def managed():
    with mpyprof.region("managed"):
        yield


def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)

    return wrapper


def plain(value):
    nap(10)
    return value


@mpyprof.trace
@logged
def wrapped():
    return 1


@logged
def untraced():
    return 2


class Solver:
    @mpyprof.trace
    def step(self):
        return self

    @mpyprof.trace
    @classmethod
    def make(cls):
        return cls()


@mpyprof.trace
def numbers():
    for number in range(3):
        nap(10)
        yield number


@mpyprof.trace
async def task(number):
    with mpyprof.region("waiting"):
        await asyncio.sleep(0.02 * (number + 1))
    return number


@mpyprof.region("named")
def fails():
    raise KeyError


async def gather():
    return await asyncio.gather(*map(task, range(3)))


def main():
    assert mpyprof.trace(plain) is plain
    assert inspect.isgeneratorfunction(numbers) and inspect.iscoroutinefunction(task)
    for _ in range(2):
        with mpyprof.region("outer"), mpyprof.region("inner"), mpyprof.region("outer"):
            assert plain(5) == 5
        mpyprof.mark("outer")
    with Timer():
        nap(30)
    with managed():
        nap(30)
    assert wrapped() + untraced() == 3
    assert isinstance(Solver.make().step(), Solver)
    for _ in numbers():
        nap(40)
    assert asyncio.run(gather()) == [0, 1, 2]
    with contextlib.suppress(KeyError):
        fails()
    assert mpyprof.trace(len)("abc") == 3
    print("done")


began = time.perf_counter()
main()
if "--late" in sys.argv:
    # The sleeps add up to 290 ms, and no planted time can be longer by more than the rest.
    print(time.perf_counter() - began - 0.29)
