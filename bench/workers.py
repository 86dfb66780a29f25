"""What recording costs a program whose workers are a pool's processes, or native threads."""

from __future__ import annotations

from racing import HERE, PIPES, Bench, Command, report, slowdown

WORKLOADS = ("process_pool", "tiny_tasks", "thread_pool", "blas_threads", "numba_threads")


def workers_cost(bench: Bench) -> None:
    plain: Command = [bench.python("workers"), HERE / "workers_workload.py", PIPES]
    turns = bench.race([plain, [*bench.profiled, *plain]], WORKLOADS, stop=True)
    for workload in WORKLOADS:
        report(f"{workload} / plain", slowdown(turns[workload], 1), 1.02)


SECTIONS = [workers_cost]
