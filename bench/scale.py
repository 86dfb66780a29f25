"""Long runs and many ranks."""

from __future__ import annotations

import json
import math
import subprocess
import tempfile
from pathlib import Path
from statistics import linear_regression

from racing import HERE, MPIRUN, Bench, Command, report

PROGRAMS = HERE.parent / "tests/programs"
PROJECTED_RANKS = 100_000


def long_run(bench: Bench) -> None:
    for millions in (20, 200):
        with tempfile.TemporaryDirectory(dir=bench.work) as folder:
            program: Command = [bench.python("py3.11"), HERE / "long_workload.py", str(millions)]
            subprocess.run(
                [*bench.unlimited, *program], cwd=folder, check=True, capture_output=True
            )
            trace = Path(folder, "trace.h5")
            summary = json.loads(subprocess.check_output([bench.tool("summary"), "--json", trace]))
            size_mb = trace.stat().st_size / 1e6
        calls = next(f["total_calls"] for f in summary["functions"] if f["name"] == "leaf")
        peak_mib = summary["per_rank"][0]["peak_memory_bytes"] / 2**20
        report(f"{millions} million calls: miscounted", abs(calls - millions * 10**6), 0)
        report(f"{millions} million calls: MB of trace", size_mb, 20, f"peak {peak_mib:.1f} MiB")


def helper(bench: Bench, name: str) -> Path:
    built = bench.work / f"{name}.so"
    flags = ["-D_GNU_SOURCE", "-shared", "-fPIC", "-o", str(built)]
    subprocess.run(["cc", *flags, PROGRAMS / f"{name}.c"], check=True)
    return built


def finalize_messages(bench: Bench) -> None:
    """What the busiest rank hands to the network, uncompressed."""
    library = bench.profiled[-1].removeprefix("LD_PRELOAD=")
    loaded = f"{helper(bench, 'count_messages')}:{library}:{helper(bench, 'yield_when_idle')}"
    program: Command = [bench.python("py3.11"), HERE / "wide_workload.py", "1"]
    sizes, counted = (4, 8, 16, 32, 64, 128), []
    for ranks in sizes:
        with tempfile.TemporaryDirectory(dir=bench.work) as folder:
            words = f"{MPIRUN[0]} -np {ranks} env LD_PRELOAD={loaded} MPYPROF_COMPRESS=0".split()
            done = subprocess.run([*words, *program], cwd=folder, check=True, capture_output=True)
        rows = [list(map(int, line.split()[1:])) for line in done.stdout.splitlines()]
        counted.append([max(column) for column in zip(*rows)])
        sent, sent_bytes, received = counted[-1]
        detail = f"{sent_bytes / 1e3:.0f} kB; {received} received"
        report(f"messages sent in finalize, {ranks} ranks", sent, None, detail)
    lines = [linear_regression([math.log2(n) for n in sizes], figures) for figures in zip(*counted)]
    far = [line.intercept + line.slope * math.ceil(math.log2(PROJECTED_RANKS)) for line in lines]
    detail = f"{far[1] / 1e3:.0f} kB; {far[2]:.0f} received"
    report(f"projected to {PROJECTED_RANKS} ranks", far[0], None, detail)


def widened(bench: Bench, folder: Path, ranks: int, steps: int, compress: int) -> Path:
    settings = (
        f"SPOOL={folder} COLLECT=later CHECKPOINT=0 MODULES=__main__,steps COMPRESS={compress}"
    )
    program: Command = [bench.python("py3.11"), HERE / "wide_workload.py", str(steps)]
    job: Command = [
        MPIRUN[0],
        "-np",
        "4",
        "env",
        f"{bench.profiled[-1]}:{helper(bench, 'yield_when_idle')}",
    ]
    job = [*job, *(f"MPYPROF_{s}" for s in settings.split()), *program]
    subprocess.run(job, cwd=folder, check=True, capture_output=True)
    subprocess.run([bench.tools / "widen", folder, str(ranks), folder / "wide.h5"], check=True)
    return folder / "wide.h5"


def wide_traces(bench: Bench) -> None:
    """The largest takes 5 GB of disk."""
    for ranks, compress, most_s, most_mib in (
        (4096, 0, 3, 300),
        (4096, 1, 3, 300),
        (100_000, 0, 10, 1024),
    ):
        with tempfile.TemporaryDirectory(dir=bench.work) as folder:
            trace = widened(bench, Path(folder), ranks, 100, compress)
            seconds, peak_mib = bench.measure([bench.tool("summary"), trace])
            summary = json.loads(subprocess.check_output([bench.tool("summary"), "--json", trace]))
            size_mb = trace.stat().st_size / 1e6
        name = f"summary of {ranks} ranks{', compressed' if compress else ''}"
        first = summary["findings"][0]
        is_right = (first["name"], first["rank"]) == ("straggle", ranks * 2 // 3)
        report(f"{name}: s", seconds, most_s, f"{size_mb:.0f} MB")
        report(
            f"{name}: MiB",
            peak_mib,
            most_mib,
            f"the planted cause is {'' if is_right else 'NOT '}first",
        )


def wide_report(bench: Bench) -> None:
    with tempfile.TemporaryDirectory(dir=bench.work) as folder:
        trace = widened(bench, Path(folder), 4096, 100, 0)
        page = Path(folder) / "report.html"
        seconds, _ = bench.measure([bench.tool("report"), trace, "-o", page])
        report("report of 4096 ranks: s", seconds, None)
        report("report of 4096 ranks: MB", page.stat().st_size / 1e6, 10)
        drawn_s = subprocess.check_output([bench.python("py3.11"), HERE / "drawing.py", page])
        report("report of 4096 ranks: s to draw", float(drawn_s), 2)


def shared_waits(bench: Bench) -> None:
    with tempfile.TemporaryDirectory(dir=bench.work) as folder:
        command: Command = [
            bench.tool("summary"),
            "--waits",
            widened(bench, Path(folder), 4096, 400, 0),
        ]
        alone_s, alone_mib = bench.measure(["taskset", "-c", "0", *command])
        for name, prefix in ("2 threads", ["taskset", "-c", "0,1"]), ("2 processes", MPIRUN):
            seconds, mib = bench.measure([*prefix, *command])
            name = f"waits of 4096 ranks, {name} / 1"
            report(f"{name}: time", seconds / alone_s, None, f"1: {alone_s:.1f} s")
            report(f"{name}: memory", mib / alone_mib, None, f"1: {alone_mib:.0f} MiB")


SECTIONS = [long_run, finalize_messages, wide_traces, wide_report, shared_waits]
