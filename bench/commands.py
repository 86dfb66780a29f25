"""Writing a trace, and the commands that read one."""

from __future__ import annotations

import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median

from racing import HERE, MPIRUN, Bench, Command, report


def finalize(bench: Bench) -> None:
    millions = 4
    program = [str(bench.work / "mpi_workloads"), str(millions * 1_000_000)]
    prefixes = [[], bench.profiled, [*bench.profiled, "MPYPROF_COMPRESS=0"]]
    runs = [[bench.run([*MPIRUN, *p, *program]) for p in prefixes] for _ in range(bench.launches)]
    plain, ours, raw = ({k: median(r[k] for r in same) for k in same[0]} for same in zip(*runs))
    for name, result, most_s, most_bytes in (("", ours, 0.06, 3), (", uncompressed", raw, 0.1, 16)):
        seconds = (result["finalize_s"] - plain["finalize_s"]) / millions
        report(f"finalize s per million events{name}", seconds, most_s)
        report(f"bytes per event{name}", result["trace_bytes"] / (2e6 * millions), most_bytes)
    report("added MiB, 4 million events", ours["peak_mib"] - plain["peak_mib"], 64)


def trivial_job(bench: Bench) -> None:
    program: Command = [bench.python("py3.11"), "-c", "from mpi4py import MPI"]
    once = replace(bench, launches=1)
    pairs = [
        [once.measure([*MPIRUN, *prefix, *program])[0] for prefix in ([], bench.profiled)]
        for _ in range(4 * bench.launches)
    ]
    detail = f"plain {median(plain for plain, _ in pairs):.2f} s"
    report("s added to a trivial job", median(ours - plain for plain, ours in pairs), 0.15, detail)


@contextmanager
def spooled(bench: Bench, name: str, steps: int) -> Iterator[Path]:
    """A folder with the spools of two ranks that ran so many steps of a C program."""
    with tempfile.TemporaryDirectory(dir=bench.work) as folder:
        later = [f"MPYPROF_SPOOL={folder}", "MPYPROF_COLLECT=later", "MPYPROF_CHECKPOINT=0"]
        later.append("MPYPROF_MAX_TIMELINE=4G")
        bench.run([*MPIRUN, *bench.profiled, *later, str(bench.work / name), str(steps)])
        yield Path(folder)


def ping_pong(bench: Bench, millions: int) -> AbstractContextManager[Path]:
    """Of so many million events in all."""
    return spooled(bench, "mpi_workloads", millions * 500_000)


def recovered(bench: Bench, folder: Path) -> Path:
    trace = folder / "recovered.h5"
    subprocess.run([bench.tool("recover"), folder, "-o", trace], check=True, capture_output=True)
    return trace


def recovery(bench: Bench) -> None:
    with ping_pong(bench, 8) as folder:
        seconds, _ = bench.measure([bench.tool("recover"), folder, "-o", folder / "trace.h5"])
    report("recovery s per million events", seconds / 8, 0.5)


def wait_analysis(bench: Bench) -> None:
    for millions in (2, 8, 24):
        with ping_pong(bench, millions) as folder:
            command: Command = [bench.tool("summary"), "--waits", recovered(bench, folder)]
            seconds, peak_mib = bench.measure(command)
        report(f"waits of {millions} million events: s per million", seconds / millions, 1 / 3)
        report(f"waits of {millions} million events: MiB", peak_mib, None)


def long_trace(bench: Bench) -> None:
    with ping_pong(bench, 100) as folder:
        seconds, peak_mib = bench.measure([bench.tool("summary"), recovered(bench, folder)])
    report("summary of 100 million events: s", seconds, 10, f"{peak_mib:.0f} MiB")
    with spooled(bench, "late_fault", 100_000_000 // 12) as folder:
        command: Command = [bench.tool("summary"), "--json", recovered(bench, folder)]
        seconds, _ = bench.measure(command)
        first = json.loads(subprocess.check_output(command))["findings"][0]
    detail = f"first finding: {first['kind']} on rank {first['rank']}, {first['wait_s']} s"
    report("summary of 100 million events with requests: s", seconds, 10, detail)


def viewers(bench: Bench) -> None:
    with ping_pong(bench, 10) as folder:
        trace, page = recovered(bench, folder), folder / "report.html"
        seconds, _ = bench.measure([bench.tool("report"), trace, "-o", page])
        report("report of 10 million events: s", seconds, 10)
        report("report of 10 million events: MB", page.stat().st_size / 1e6, 10)
        drawn_s = subprocess.check_output([bench.python("py3.11"), HERE / "drawing.py", page])
        report("report of 10 million events: s to draw", float(drawn_s), 2)
        for form in ("perfetto", "otf2", "speedscope", "pstats", "folded"):
            command: Command = [bench.tool("export"), f"--to={form}", trace, "-o", folder / form]
            seconds, peak_mib = bench.measure(command)
            report(f"{form} of 10 million events: MiB", peak_mib, 256, f"{seconds:.1f} s")


SECTIONS = [finalize, trivial_job, recovery, wait_analysis, long_trace, viewers]
