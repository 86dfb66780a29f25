"""Tiny calls and a loop without any, by turns. Prints the share of the first as JSON."""

import json
import time


def increment(value: int) -> int:
    return value + 1


def tiny_calls() -> None:
    value = 0
    for _ in range(20_000):
        value = increment(value)


def no_calls() -> None:
    value = 0
    for _ in range(40_000):
        value = (value + 1) & 0xFFFF


seconds = {tiny_calls: 0.0, no_calls: 0.0}
for _ in range(100):
    for function in seconds:
        start = time.perf_counter()
        function()
        seconds[function] += time.perf_counter() - start
print(json.dumps({"share": seconds[tiny_calls] / sum(seconds.values())}))
