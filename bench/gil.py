"""What measuring the GIL costs, and whether it finds the holders that py-spy does."""

from __future__ import annotations

import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from racing import HERE, PIPES, Bench, Command, report, slowdown

WORKLOAD = HERE / "gil_workload.py"
WORKLOADS = ("releases", "turns", "quick_turns", "contended_releases")
FUNCTIONS = ("heavy", "light", "releasing")

READ_HOLDERS = """
import h5py
with h5py.File("trace.h5") as trace:
    rows, names = trace["line_samples"], trace["functions/name"].asstr()[:]
    for function, holds, ns in zip(rows["function"], rows["holds_gil"], rows["time_ns"]):
        print(names[function], holds * ns)
"""


def gil_cost(bench: Bench) -> None:
    for name in bench.usual_pythons():
        plain: Command = [bench.python(name), WORKLOAD, PIPES]
        turns = bench.race([plain, [*bench.profiled, *plain]], WORKLOADS, stop=True)
        for workload in WORKLOADS:
            report(f"GIL, {workload}, {name} / plain", slowdown(turns[workload], 1), 1.02)


def shares(rows: str) -> dict[str, float]:
    """Each row names the functions on a stack, and ends with an amount."""
    amounts: Counter[str] = Counter()
    for row in rows.splitlines():
        for function in FUNCTIONS:
            amounts[function] += int(row.split()[-1]) * (function in row)
    return {function: amounts[function] / sum(amounts.values()) for function in FUNCTIONS}


def gil_holders(bench: Bench) -> None:
    python = bench.python("py3.11")
    program: Command = [python, WORKLOAD, "shares"]
    with tempfile.TemporaryDirectory(dir=bench.work) as folder:

        def run(*command: str | Path) -> str:
            return subprocess.run(
                command, cwd=folder, capture_output=True, text=True, check=True
            ).stdout

        run(*bench.profiled, *program)
        ours = shares(run(python, "-c", READ_HOLDERS))
        spy = [str(python.with_name("py-spy")), "record", "--gil", "--format=raw", "--output=raw"]
        run(*spy, "--", *program)
        peer = shares(Path(folder, "raw").read_text())
    for function in FUNCTIONS:
        detail = f"ours {ours[function]:.1%}, py-spy {peer[function]:.1%}"
        difference = abs(ours[function] - peer[function])
        report(f"GIL held in {function}, off py-spy's share by", difference, 0.1, detail)


SECTIONS = [gil_cost, gil_holders]
