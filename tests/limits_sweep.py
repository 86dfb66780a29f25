"""`make check-limits`: under any limit that leaves the plain run some room, the job is unchanged.

The limits are put on the ranks, not on the launcher. For each, a search finds the least value at
which the plain run passes; the profiled runs start from that value and what is to be spared.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness import STACKS, Job, compiled, said, wait_until

LEAST_RUNS = 500
MIB = 1024  # sizes are in KiB
ARENA = 64 * MIB
SCRIPT = """from mpi4py import MPI
total = MPI.COMM_WORLD.allreduce(21)
MPI.Finalize()
import os
os.write(1, b"%d\\n" % (total // 2))"""


@dataclass(frozen=True)
class Limit:
    name: str
    ample: int
    resolution: int
    spare: int
    steps: tuple  # above the plain run's threshold and the spare


def growing(unit, count, factor):
    """Close together near the threshold, and then further apart."""
    return tuple(unit * (i + int(factor**i) - 1) for i in range(count))


LIMITS = [
    Limit("-v", 1024 * MIB, 4 * MIB, 32 * MIB, growing(MIB, 46, 1.15)),
    Limit("-d", 256 * MIB, 2 * MIB, 32 * MIB, growing(MIB, 40, 1.17)),
    Limit("-s", 1024, 8, 32, growing(4, 36, 1.2)),
    Limit("-n", 128, 1, 4, growing(1, 36, 1.08)),
    Limit("-f", 32 * MIB, 256, 0, growing(64, 36, 1.2)),
    Limit("cgroup", 256 * MIB, 4 * MIB, 2 * 32 * MIB, growing(MIB, 30, 1.2)),
]


@contextlib.contextmanager
def memory_cgroup(kib):
    """A new child of this process's cgroup. Raises OSError where none can be had."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    own = {controller: path for _, controller, path in lines}
    parent = f"memory{own['memory']}" if "memory" in own else own.get("", "")
    folder = Path(tempfile.mkdtemp(prefix="mpyprof-", dir=f"/sys/fs/cgroup/{parent}"))
    try:
        name = "memory.limit_in_bytes" if "memory" in own else "memory.max"
        with (folder / name).open("r+") as limit:
            limit.write(str(kib * 1024))
        yield folder
    finally:
        wait_until(lambda: not (folder / "cgroup.procs").read_text(), step=0.02)
        folder.rmdir()


def has_cgroups():
    with contextlib.suppress(OSError), memory_cgroup(MIB):
        return True
    return False


def run(stack, program, name, value, library=None, arenas=True):
    """The exit status and output, and what became of the trace."""
    with contextlib.ExitStack() as scope:
        root = scope.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        job = Job(Path(root))
        if name == "cgroup":
            limit = f"echo $$ >{scope.enter_context(memory_cgroup(value))}/cgroup.procs"
        else:
            limit = f"ulimit {name} {value}"
        preload = f"LD_PRELOAD={library}" if library else ""
        rank = ["bash", "-c", f'ulimit -c 0 && {limit} && {preload} exec "$@"', "bash", *program]
        # A rank that is killed leaves these files behind.
        env = {"OMPI_MCA_btl_vader_backing_directory": root}
        env |= {} if arenas else {"MALLOC_ARENA_MAX": "1"}
        with job.start(*STACKS[stack].mpirun, "-np", 2, *rank, env=env) as process:
            try:
                stdout, stderr = process.communicate(timeout=60 if library else 15)
            except subprocess.TimeoutExpired:
                process.terminate()
                process.communicate()
                return ("hung", ""), "nothing"
        lines = said(subprocess.CompletedProcess(rank, process.returncode, stdout, stderr))
        kept = any("mpyprof-recover" in line and "is kept" in line for line in lines)
        left = "trace" if job.trace.exists() else "kept" if kept else "said" if lines else "nothing"
        return (process.returncode, stdout), left


def sweep(library, stack, program, limit, every):
    def passes(value):
        return run(stack, program, limit.name, value)[0] == right

    def is_due_to_arena(value):
        """MPI's own thread asks glibc for a malloc arena. Where one fits but two do not, glibc keeps
        it only if the address happens to be aligned, about one time in 32. The plain run then needs
        that much above its threshold, and has nothing to spare below that."""
        return (
            limit.name == "-v"
            and value < threshold + ARENA + limit.spare
            and run(stack, program, limit.name, value, library, arenas=False)[0] == right
        )

    right = (0, "21\n21\n")
    assert passes(limit.ample), f"the plain run fails at {limit.name} {limit.ample}"
    failing, threshold = 0, limit.ample
    while threshold - failing > limit.resolution:
        middle = (failing + threshold) // 2
        failing, threshold = (failing, middle) if passes(middle) else (middle, threshold)
    counts, title = Counter(), f"{stack} {Path(program[0]).name} {limit.name}"
    for value in (threshold + limit.spare + step for step in limit.steps[::every]):
        outcome, left = run(stack, program, limit.name, value, library)
        # Open MPI takes more where it can, and so fails in narrow bands above limits that it met.
        # The plain run has room to spare only if no such band lies within that room.
        within_spare = range(value, value - limit.spare - 1, -max(1, limit.spare // 64))
        if outcome != right and (is_due_to_arena(value) or not all(map(passes, within_spare))):
            left = "plain run fails"
        elif outcome != right or left == "nothing":
            print(f"DIFFERENT: {title} {value}: {outcome}, leaving {left}", flush=True)
            left = "different"
        counts[left] += 1
    print(f"{title}, from {threshold}: {dict(counts)}", flush=True)
    return counts


def main(library):
    limits = LIMITS if has_cgroups() else LIMITS[:-1]
    if limits != LIMITS:
        print("no memory cgroup can be made here, so that limit is left out")
    stacks = ("openmpi4", "debian")
    in_c = {stack: [compiled("limited.c", compiler=STACKS[stack].mpicc)] for stack in stacks}
    pairs = [(stack, limit) for limit in limits for stack in stacks]
    sweeps = [(stack, in_c[stack], limit, 1) for stack, limit in pairs]
    sweeps += [(stack, [STACKS[stack].python, "-c", SCRIPT], limit, 2) for stack, limit in pairs]
    library = Path(library).resolve()
    with ThreadPoolExecutor(min(os.cpu_count() + 1, 8)) as pool:
        counts = sum(pool.map(lambda each: sweep(library, *each), sweeps), Counter())
    runs = counts.total() - counts["plain run fails"]
    print(f"{runs} runs compared, {counts['different']} different: {dict(counts)}")
    return 0 if runs >= LEAST_RUNS and not counts["different"] else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
