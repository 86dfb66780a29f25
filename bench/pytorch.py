"""DDP training under torchrun, beside torch.profiler."""

from __future__ import annotations

import subprocess
import tempfile
from pathlib import Path
from statistics import median

from racing import HERE, PIPES, TORCHRUN, Bench, Command, report, slowdown

FEW_STEPS, MANY_STEPS = 10, 60


def command(bench: Bench, way: str, pipes: str) -> Command:
    launcher: Command = [bench.python("torch"), "-m", *TORCHRUN]
    before = bench.profiled if way == "ours" else ["env"]
    return [*before, "OMP_NUM_THREADS=1", *launcher, HERE / "torch_workload.py", pipes, way]


def trace_bytes(bench: Bench, way: str, steps: int) -> int:
    with tempfile.TemporaryDirectory(dir=bench.work) as folder:
        subprocess.run(command(bench, way, str(steps)), cwd=folder, capture_output=True, check=True)
        return sum(file.stat().st_size for file in Path(folder).iterdir())


def pytorch(bench: Bench) -> None:
    commands = [command(bench, way, PIPES) for way in ("plain", "ours", "peer")]
    turns = bench.race(commands, ["step"] * 3, stop=True)["step"]
    plain, ours, peer = (
        median(turn[i] - (i and turn[0]) for turn in turns) / 1e6 for i in range(3)
    )
    report("DDP step / plain", slowdown(turns, 1), 1.02, f"torch.profiler {slowdown(turns, 2):.3f}")
    detail = f"ms: plain {plain:.1f}, we add {ours:.2f}, peer {peer:.2f}"
    report("DDP step, added / torch.profiler's", ours / peer, 0.1, detail)
    ours, peer = (
        (trace_bytes(bench, way, MANY_STEPS) - trace_bytes(bench, way, FEW_STEPS))
        / (MANY_STEPS - FEW_STEPS)
        for way in ("ours", "peer")
    )
    report(
        "DDP step, bytes / torch.profiler's", ours / peer, 0.01, f"ours {ours:.0f}, peer {peer:.0f}"
    )


SECTIONS = [pytorch]
