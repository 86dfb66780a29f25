"""A deep recursion costs time in proportion to its depth, and its counts stay exact."""

import pytest
from harness import python, shared
from own_times import ONE_PYTHON_A_HOOK

# Each function is first made hot while it is tiny, so that it is only counted.
HOT = 3000
PRELUDE = f"""
import os, sys, threading, time
import mpyprof
sys.setrecursionlimit(10**7)
threading.stack_size(1 << 30)
def run(*steps):
    def work():
        time.sleep(0.05)
        for step, depth in steps:
            for _ in range({HOT}): step(1)
            step(depth)
    thread = threading.Thread(target=work); thread.start(); thread.join()
"""
SHAPES = """
def leaf(): pass
def plain(n):
    if n: plain(n - 1)
def even(n):
    if n: odd(n - 1)
def odd(n):
    if n: even(n - 1)
def with_leaves(n):
    leaf()
    if n: with_leaves(n - 1)
    leaf()
def throws(n):
    if not n: raise ValueError
    throws(n - 1)
def catches(n):
    try: throws(n)
    except ValueError: pass
def generator(n):
    if n: yield from generator(n - 1)
def drains(n): list(generator(n))
@mpyprof.region("timed")
def timed(): leaf()
def with_timed(n, deep):
    if deep: timed()
    if n: with_timed(n - 1, deep)
    if deep: timed()
def starts_timed(n): with_timed(n, n > 1)
"""


def counts(summary, name):
    function = summary.function(name)
    return function["calls"][0], function["primitive_calls"][0]


@pytest.mark.parametrize("version", ONE_PYTHON_A_HOOK)
def test_every_shape_of_recursion(job, version):
    """At a cost in proportion to the square of this depth, the run would take minutes."""
    depth = 100_000
    steps = ", ".join(
        f"({name}, {depth})" for name in ("plain", "even", "with_leaves", "catches", "starts_timed")
    )
    script = job.script(f"{PRELUDE}{SHAPES}run({steps}, (drains, 5000))")
    job.alone(version, script, MAX_TIMELINE="1M", OVERHEAD="unlimited")
    summary = job.summary()
    calls, outermost = 2 * HOT + depth + 1, HOT + 1
    for name in ("plain", "with_leaves", "throws", "with_timed"):
        assert counts(summary, name) == (calls, outermost), name
    assert counts(summary, "even") == (HOT + depth // 2 + 1, outermost)
    assert counts(summary, "odd") == (HOT + depth // 2, outermost)
    assert counts(summary, "generator") == (2 * HOT + 5001, outermost)
    assert summary.calls("timed") == [2 * (depth + 1)]
    assert counts(summary, "leaf") == (2 * calls + 2 * (depth + 1),) * 2
    assert summary.function("leaf")["estimated"]
    assert "are not counted" not in job.text()


@pytest.mark.parametrize("version", ["py3.11", "py3.13"])
def test_deep_stacks_within_deep_stacks_with_pauses_and_greenlets(job, version):
    script = job.script(
        PRELUDE
        + """
import greenlet
def outer(n, then=None):
    if n: outer(n - 1, then)
    elif then: then()
    if then and n % 500 == 0: helper(1)
def inner(n, then=None):
    if n: inner(n - 1, then)
    elif then: then()
def helper(n):
    if n: helper(n - 1)
def nap(): time.sleep(0.02)
def nests(): time.sleep(0.001); inner(2000, nap); outer(3)
def pauses(): mpyprof.pause(); mpyprof.resume(); outer(3)
def switches(): greenlet.greenlet(inner).switch(2000, nap); outer(3)
def drive(n):
    if n > 1:
        for then in (nests, pauses, switches) * 2: outer(n, then)
run((helper, 1), (inner, 1), (outer, 1), (drive, 2000))
"""
    )
    job.alone(version, script, OVERHEAD="unlimited")
    summary = job.summary()
    assert counts(summary, "outer") == (2 * (HOT + 1) + 6 * (2001 + 4), HOT + 1 + 6)
    assert counts(summary, "inner") == (2 * (HOT + 1) + 4 * 2001, HOT + 1 + 4)
    assert counts(summary, "helper") == (2 * (HOT + 1 + 6 * 5), HOT + 1 + 6 * 5)
    assert summary.seconds("inner") > 0.07


@pytest.mark.parametrize("version", ["py3.9", "py3.11", "py3.13"])
def test_samples_of_a_deep_stack_take_few_system_calls(job, version):
    script = job.script(
        PRELUDE
        + """
import ctypes
def spin(n):
    if n: return spin(n - 1)
    reads = ctypes.c_long.in_dll(ctypes.CDLL(None), "reads_of_memory")
    first, began, end = reads.value, time.monotonic(), time.thread_time() + 0.5
    while time.thread_time() < end: pass
    print((reads.value - first) / (time.monotonic() - began))
thread = threading.Thread(target=spin, args=[20_000]); thread.start(); thread.join()
"""
    )
    preload = job.preload(shared("count_reads.c"))
    reads_per_s = float(job.run(*preload, python(version), script).stdout)
    assert 0 < reads_per_s < 30_000
