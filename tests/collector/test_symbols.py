"""Names, lines and inlined functions of native code."""

import os
import re
import shlex
import shutil
import socket
import sysconfig

import pytest
from harness import (
    ENV,
    PROGRAMS,
    between,
    measured,
    native_work,
    python,
    said,
    shared,
    succeeds,
    wait_until,
)
from trace_reader import table

RELAX = "mesh::relax<double>"
NOT_SAMPLED = "<not sampled>"
HOT_LINE = 1 + next(
    i for i, line in enumerate((PROGRAMS / "native_work.cc").open()) if "hot line" in line
)
BURN = """import ctypes, time
burn, began = ctypes.CDLL("./libwork.so").burn, time.monotonic()
burn(ctypes.c_double(0.4))
print(f"burnt={time.monotonic() - began}")"""


def burn(job):
    """Samples libwork.so, and returns the time that the program measured in it."""
    return measured(job.alone("py3.11", "-c", BURN, MODE="sample"))["burnt"]


def sampled_as(job, burnt_s, rank=0, calls=1):
    """Equals a measured time, as nearly as the samples that the trace holds can tell it.

    A sample stands for the time since the one before, so it may reach past either end of a call.
    """
    summary = job.summary()
    unsampled_s = summary.seconds(NOT_SAMPLED, rank) if NOT_SAMPLED in summary.names() else 0
    longest_s = max(row["duration_ns"] for row in table(job.trace, "samples", rank)) / 1e9
    error_s = max(0.05, calls * longest_s)
    return between(burnt_s - unsampled_s - error_s, burnt_s + error_s)


def strip(job, *options):
    """Leaves libwork.so stripped, and its debug file in a folder that nothing looks in."""
    (job.folder / "away").mkdir()
    job.run("objcopy", "--only-keep-debug", native_work(), "away/libwork.so.debug")
    job.run("objcopy", "--strip-all", *options, native_work(), "libwork.so")


def assert_fully_named(job, burnt_s):
    summary = job.summary("--lines", "--tree")
    assert summary.function(RELAX)["file"] == str(PROGRAMS / "native_work.cc")
    assert summary.function("inlined_kernel")["exclusive_s"] == [sampled_as(job, burnt_s)]
    assert any(path[-2:] == (RELAX, "inlined_kernel") for path in summary.paths())
    lines = {line["line"] for line in summary["lines"] if line["function"] == "inlined_kernel"}
    assert lines and lines <= {HOT_LINE - 1, HOT_LINE}
    assert "libwork.so lacks symbols" not in job.text()


def test_a_stripped_library_is_grouped_by_function_and_named_later(job):
    strip(job)
    burnt_s = burn(job)
    start = re.search(r"0*(\w+) t \S*relax", job.run("nm", native_work()).stdout)[1]
    summary = job.summary()
    assert summary.seconds(f"libwork.so+0x{start}") == sampled_as(job, burnt_s)
    assert "libwork.so lacks symbols" in job.text() and "mpyprof-symbols" in job.text()

    (job.folder / "wrong").mkdir()
    shutil.copy(native_work("-O1"), job.folder / "wrong/libwork.so")
    listed = job.run("mpyprof-symbols", "--search", "wrong", "trace.h5").stdout
    assert (
        f"{job.folder}/libwork.so: no debug information" in listed
        and RELAX not in job.summary().names()
    )

    (job.folder / "libwork.so").unlink()
    job.run("mpyprof-symbols", "--search", "away", "trace.h5")
    assert_fully_named(job, burnt_s)
    job.run("mpyprof-symbols", "trace.h5")
    assert_fully_named(job, burnt_s)
    assert job.files() == ["away", "trace.h5", "wrong"]


def test_a_debug_link_is_followed_as_the_job_ends(job):
    strip(job, "--add-gnu-debuglink=away/libwork.so.debug")
    (job.folder / "away").rename(job.folder / ".debug")
    burnt_s = burn(job)
    shutil.rmtree(job.folder / ".debug")
    assert_fully_named(job, burnt_s)


def test_a_debug_file_is_found_by_build_id(job):
    strip(job)
    build_id = re.search(r"Build ID: (\w+)", job.run("readelf", "-n", "libwork.so").stdout)[1]
    os.renames(
        job.folder / "away/libwork.so.debug",
        job.folder / f"debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug",
    )
    burnt_s = burn(job)
    job.run("mpyprof-symbols", "--search", "debug", "trace.h5")
    assert_fully_named(job, burnt_s)


@pytest.mark.parametrize("library_is_here", [True, False])
def test_debuginfod_is_asked_only_afterwards(job, library_is_here):
    strip(job)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        job.env |= {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{port}",
            "DEBUGINFOD_CACHE_PATH": str(job.spool / "cache"),
            "no_proxy": "127.0.0.1",
        }
        burnt_s = burn(job)
        silent.setblocking(False)
        with pytest.raises(BlockingIOError):
            silent.accept()
    if not library_is_here:
        (job.folder / "libwork.so").unlink()
    server = ("debuginfod", "--port", port, "--database", ":memory:", "--scan-file-dir", "away")
    with job.start(*server, env={"DEBUGINFOD_URLS": ""}):
        build_id = re.search(r"Build ID: (\w+)", job.run("readelf", "-n", native_work()).stdout)[1]
        address = f"http://127.0.0.1:{port}/buildid/{build_id}/debuginfo"
        wait_until(lambda: succeeds("curl", "--noproxy", "*", "-fs", address), step=0.1)
        job.run("mpyprof-symbols", "trace.h5")
    assert_fully_named(job, burnt_s)


def test_one_function_across_ranks_and_reloads(job):
    shutil.copy(native_work(), job.folder / "libwork.so")
    script = job.script("""
        import _ctypes, ctypes, mmap, time
        from mpi4py import MPI
        places, kept = set(), []
        for _ in range(3):
            library = ctypes.CDLL("./libwork.so")
            places.add(ctypes.cast(library.burn, ctypes.c_void_p).value)
            began = time.monotonic()
            library.burn(ctypes.c_double(0.15))
            print(f"burnt{MPI.COMM_WORLD.rank}={time.monotonic() - began}")
            _ctypes.dlclose(library._handle)
            kept += [mmap.mmap(-1, 4096) for _ in range(2000)]
        assert len(set.union(*MPI.COMM_WORLD.allgather(places))) == 6
    """)
    times = measured(job.mpirun(2, script, MODE="sample"))
    summary = job.summary()
    for rank in range(2):
        assert summary.seconds(RELAX, rank) == sampled_as(job, times[f"burnt{rank}"], rank, calls=3)


def test_cython_names(job):
    job.script(
        """
        from time import thread_time
        cdef double spin_once(double total):
            for i in range(100000): total += 1 / (total + 1)
            return total
        cdef class Mesh:
            def first(self): pass
            def relax_all(self):
                end, total = thread_time() + 0.2, 0
                while thread_time() < end: total = spin_once(total)
                return total
        """,
        "my_solver.pyx",
    )
    job.run(ENV / "py3.11/bin/cython", "my_solver.pyx")
    job.run(
        "cc",
        "-O0",
        "-shared",
        "-fPIC",
        f"-I{sysconfig.get_path('include')}",
        "my_solver.c",
        "-o",
        "my_solver.so",
    )
    job.alone("py3.11", "-c", "import my_solver; my_solver.Mesh().relax_all()", MODE="sample")
    assert {"my_solver.spin_once", "my_solver.Mesh.relax_all"} <= job.summary().names()


def test_a_trace_without_samples_is_refused_by_name(job):
    job.alone("py3.11", "-c", "pass")
    (line,) = said(job.run("mpyprof-symbols", "trace.h5", status=1))
    assert "MPYPROF_MODE=sample" in line


@pytest.mark.parametrize("moment", ["sendfile", "rename"])
def test_a_later_job_takes_the_name_and_each_trace_stays_its_own(job, moment):
    strip(job)
    job.alone("py3.11", "-c", "pass")
    later = job.trace.rename(job.folder / "later.h5").read_bytes()
    burn(job)
    env = {"LD_PRELOAD": str(shared("later_job.c")), "LATER_JOB_ENDS_AT": moment}
    assert said(job.run("mpyprof-symbols", "--search", "away", "trace.h5", env=env)) == []
    assert job.trace.read_bytes() == later
    assert RELAX in job.summary(trace="trace.1.h5").names()
    assert not list(job.folder.glob(".*")) and len(list(job.folder.glob("*.h5"))) == 2


def test_jobs_that_end_together_each_get_their_symbols(job):
    script = job.script(f"""
        import ctypes, glob, sys, time
        library = ctypes.CDLL("{native_work()}")
        def work():
            end = time.thread_time() + 0.15
            while time.thread_time() < end: library.burn(ctypes.c_double(0.02))
        exec(f"def job_{{sys.argv[1]}}(): work()\\njob_{{sys.argv[1]}}()")
        open(f"{{sys.argv[1]}}.ready", "w").close()
        while len(glob.glob("*.ready")) < 8: time.sleep(0.01)
    """)
    command = shlex.join(map(str, (*job.preload(MODE="sample"), python("py3.11"), script)))
    done = job.run("sh", "-c", f"for i in 0 1 2 3 4 5 6 7; do {command} $i & done; wait")
    assert [line.split()[0] for line in said(done)] == ["wrote"] * 8
    owners = []
    for trace in job.folder.glob("*.h5"):
        names = job.summary(trace=trace).names()
        assert RELAX in names
        owners += [name for name in names if name.startswith("job_")]
    assert sorted(owners) == [f"job_{i}" for i in range(8)]
    assert not list(job.folder.glob(".*"))
