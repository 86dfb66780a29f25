"""The commands read a job while it runs."""

import contextlib
import json
import os
import pty
import subprocess

import pytest
from harness import PREFIX, STACKS, resting, wait_until
from trace_reader import table

# It sleeps, so that a busy machine changes little. It tells when it became slower, and for how long.
SLOWS_DOWN = """
    import time
    from pathlib import Path
    from mpi4py import MPI
    world = MPI.COMM_WORLD
    def advance():
        time.sleep(0.03)
    def regrid(late):
        time.sleep(0.05 if late and world.rank == 1 else 0.002)
    step = 0
    while world.bcast(not Path("stop").exists()):
        step += 1
        advance()
        regrid(step > 100)
        if step == 150:
            Path("slow").touch()
        world.Barrier()
"""


def test_a_slowdown_is_named_while_the_job_runs(job):
    stack = STACKS["debian"]
    program = [*job.preload(resting(), CHECKPOINT="1s"), stack.python, job.script(SLOWS_DOWN)]
    with job.start(*stack.mpirun, "-np", 2, *program) as running:
        wait_until(lambda: "slow" in job.files())
        (spool,) = job.spools()
        (checkpoint,) = [name for name in job.files() if name.endswith(".checkpoint")]
        summary = json.loads(job.run(PREFIX / "bin/mpyprof-summary", "--json", spool).stdout)
        text = job.run(PREFIX / "bin/mpyprof-summary", checkpoint).stdout
        top = job.run(PREFIX / "bin/mpyprof-top", "--once", spool).stdout
        job.run(PREFIX / "bin/mpyprof-report", checkpoint, "-o", "report.html")
        job.run("touch", "stop")
        assert running.wait() == 0
    (live,) = [finding for finding in summary["findings"] if finding["kind"] == "slowdown"]
    assert (live["rank"], live["name"], live["user_line"]["line"]) == (1, "regrid", 9)
    assert "a snapshot of a job that had not ended" in text
    for words in "A slowdown began", "rank 1 spends", "a second in the last minute", "app.py:9":
        assert words in top
    assert (job.files(), job.spools()) == (["report.html", "slow", "stop", "trace.h5"], [])

    (ended,) = [finding for finding in job.summary()["findings"] if finding["kind"] == "slowdown"]
    slow_calls = [row for row in table(job.trace, "timeline", 1) if 49e6 < row["duration_ns"] < 1e8]
    assert ended["since_s"] == pytest.approx(live["since_s"], abs=0.6)
    assert any(abs(row["start_ns"] / 1e9 - ended["since_s"]) < 0.4 for row in slow_calls)
    cells_ns = sum(row["time_ns"] for row in table(job.trace, "line_times", 1))
    samples = [row for row in table(job.trace, "line_samples", 1) if row["state"] != 4]
    assert cells_ns == pytest.approx(sum(row["time_ns"] for row in samples), rel=1e-3)


@pytest.mark.long
def test_a_slowdown_is_named_in_a_thinned_run(job):
    """Each step makes so many calls that the timeline keeps few steps whole."""
    script = job.script("""
        import time
        def leaf():
            pass
        def advance():
            for _ in range(300):
                leaf()
            time.sleep(0.001)
        def regrid(seconds):
            time.sleep(seconds)
        for step in range(9000):
            advance()
            regrid(0.0002 if step < 6000 else 0.0015)
    """)
    job.alone("py3.13", script, MAX_TIMELINE="256K", MIN_DURATION=0, TIMING="all")
    assert table(job.trace, "holes", 0) and table(job.trace, "call_times", 0)
    (finding,) = [finding for finding in job.summary()["findings"] if finding["kind"] == "slowdown"]
    assert (finding["name"], finding["user_line"]["line"]) == ("regrid", 10)


def test_a_slow_command_shows_its_progress_on_a_terminal_only(job, tmp_path):
    """A trace that is slow to open stands for a large one."""
    job.alone("py3.11", "-c", "pass")
    source = tmp_path / "slow_open.c"
    source.write_text(
        "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <unistd.h>\n"
        "long H5Fopen(const char *name, unsigned flags, long access) { usleep(1500000);"
        ' return ((long (*)(const char *, unsigned, long))dlsym(RTLD_NEXT, "H5Fopen"))(name, flags, access); }'
    )
    job.run("cc", "-shared", "-fPIC", "-o", tmp_path / "slow_open.so", source)
    command = [
        "env",
        f"LD_PRELOAD={tmp_path}/slow_open.so",
        PREFIX / "bin/mpyprof-summary",
        job.trace,
    ]
    screen, terminal = pty.openpty()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal) as shown:
        plain = job.run(*command)
        assert shown.stdout.read().decode() == plain.stdout
    os.close(terminal)
    drawn = b""
    # A terminal hands its text over in pieces, and then reports its end as an error.
    with open(screen, "rb", buffering=0) as pieces, contextlib.suppress(OSError):
        while piece := pieces.read(1 << 16):
            drawn += piece
    assert b"mpyprof: reading the trace, 1 s" in drawn and drawn.endswith(b"\r\033[K")
    assert plain.stderr == ""
