"""The line that holds memory is named, with what it holds."""

import re

import pytest
from harness import FAILED, PYTHONS, python, wait_until
from limits_sweep import has_cgroups, memory_cgroup

MIB = 1 << 20
KEEPS = """import numpy, time
from mpi4py import MPI
kept = []
for step in range(30):
    if MPI.COMM_WORLD.rank == 1:
        kept += [numpy.ones((1 << 20) // {pieces}) for _ in range({pieces})]
    temporary = numpy.ones(1 << 21) * 2
    time.sleep(0.01)
    MPI.COMM_WORLD.Barrier()
"""


def lines_of(job):
    return {row["line"]: row for row in reversed(job.summary("--memory", "--per-rank")["memory"])}


def findings_of(job):
    return {finding["kind"]: finding for finding in job.summary()["findings"]}


@pytest.mark.parametrize(("sampled", "pieces"), [(0, 1), (0, 8), (1, 1), (1, 1024)])
def test_a_line_that_keeps_8_mib_a_step(job, sampled, pieces):
    job.mpirun(2, job.script(KEEPS.format(pieces=pieces)), MEMORY=sampled)
    row = lines_of(job)[6]
    assert row["estimated"]
    for key in ("at_peak_bytes", "at_end_bytes") if sampled else ("grown_bytes",):
        assert row[key] == [0, pytest.approx(240 * MIB, rel=0.1)]
    assert sampled or row["at_peak_bytes"] == [None, None]
    finding = findings_of(job)["memory_growth"]
    assert (finding["user_line"]["line"], finding["rank"], finding["saving_s"]) == (6, 1, None)
    assert "limit" in finding["evidence"]
    curves = job.summary("--memory", "--per-rank")["memory_curves"]
    assert max(curves[1]["resident_bytes"]) - max(curves[0]["resident_bytes"]) > 200 * MIB


def test_a_rank_far_above_the_rest_and_memory_that_is_never_touched(job):
    script = job.script("""import numpy
from mpi4py import MPI
unused = numpy.empty(1 << 28)
mesh = numpy.ones(30 << 20 if MPI.COMM_WORLD.rank == 0 else 1)
MPI.COMM_WORLD.Barrier()
""")
    job.mpirun(2, script)
    findings = findings_of(job)
    assert findings["memory_imbalance"]["user_line"]["line"] == 4
    assert "memory_growth" not in findings
    assert lines_of(job).get(3, {"max_bytes": 0})["max_bytes"] < 10 * MIB


@pytest.mark.parametrize("sampled", [0, 1])
def test_a_block_that_fills_slowly_is_no_leak(job, sampled):
    script = job.script("""import numpy, time
from mpi4py import MPI
mesh = numpy.empty(30 << 20 if MPI.COMM_WORLD.rank == 0 else 30)
for part in numpy.split(mesh, 30):
    part[:] = 1
    time.sleep(0.02)
MPI.COMM_WORLD.Barrier()
""")
    job.mpirun(2, script, MEMORY=sampled)
    assert findings_of(job).keys() & {"memory_imbalance", "memory_growth"} == {"memory_imbalance"}


def test_growth_without_rounds_and_the_time_to_the_limit(job):
    script = job.script("""import time
kept, start = [], time.monotonic()
while len(kept) < 100:
    kept.append(b"x" * (1 << 20))
    time.sleep(0.01)
print(time.monotonic() - start)
""")
    bytes_per_s = 100 * MIB / float(job.alone("py3.11", script).stdout)
    summary = job.summary("--memory")
    room = summary["memory_limit_bytes"] - summary["per_rank"][0]["peak_memory_bytes"]
    evidence = findings_of(job)["memory_growth"]["evidence"]
    assert evidence.startswith("Memory grows steadily on rank 0: app.py:4 keeps ~")
    assert lines_of(job)[4]["max_bytes"] == pytest.approx(100 * MIB, rel=0.1)
    seconds = float(re.search(r"in about ([\d.]+) s more", evidence)[1])
    assert seconds == pytest.approx(room / bytes_per_s, rel=0.15)


@pytest.mark.parametrize("interpreter", [name for name in PYTHONS if name[-1] != "t"])
def test_python_objects_and_the_peak(job, interpreter):
    script = job.script("""def passing():
    return len(b"x" * (100 << 20))
kept = [float(i) for i in range(2_000_000)]
passing()
""")
    job.alone(interpreter, script, MEMORY=1)
    lines = lines_of(job)
    assert lines[2]["at_peak_bytes"] + lines[2]["at_end_bytes"] == [
        pytest.approx(100 * MIB, rel=0.01),
        0,
    ]
    assert lines[3]["max_bytes"] == pytest.approx(2_000_000 * (32 + 8), rel=0.1)


@pytest.mark.parametrize("allocator", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
@pytest.mark.parametrize("is_first", [False, True])
def test_the_allocator_stays_the_programs(job, allocator, is_first):
    script = job.script(f"""import ctypes, numpy
kept = numpy.ones(10 << 20)
size = ctypes.CDLL("{allocator}").malloc_usable_size
size.restype = ctypes.c_size_t
print(size(ctypes.c_void_p(kept.ctypes.data)) >= kept.nbytes)
""")
    words = job.preload(allocator, MEMORY=1)
    if is_first:
        words[1] = "LD_PRELOAD=" + ":".join(reversed(words[1].split("=")[1].split(":")))
    assert job.run(*words, python("py3.11"), script).stdout == "True\n"
    assert lines_of(job)[2]["at_end_bytes"] == [pytest.approx(80 * MIB, rel=0.05)]


@pytest.mark.skipif(not has_cgroups(), reason="needs the privilege to make a memory cgroup")
def test_a_job_that_is_killed_for_memory_names_its_line(job):
    script = job.script(KEEPS.format(pieces=1).replace("range(30)", "range(300)"))
    with memory_cgroup(400 * 1024) as group:
        enter = ["sh", "-c", f'echo $$ >{group}/cgroup.procs && exec "$@"', "sh"]
        job.run(*enter, *job.launch(2, script), status=FAILED)
        job.wait_for_keeper()
    if not job.trace.exists():
        job.run("mpyprof-recover", job.spool)
    finding = job.summary()["findings"][0]
    assert (finding["kind"], finding["rank"]) == ("out_of_memory", 1)
    assert finding["user_line"]["line"] == 6
    assert "400 MiB" in finding["evidence"]


def test_top_shows_memory(job):
    script = job.script("""import time
kept = b"x" * (300 << 20)
more = bytes(1 << 20)
open("ready", "w")
time.sleep(60)
""")
    with job.start(*job.preload(), python("py3.11"), script):
        wait_until((job.folder / "ready").exists)
        assert "Memory: from 3" in job.run("mpyprof-top", "--once", job.spool).stdout
