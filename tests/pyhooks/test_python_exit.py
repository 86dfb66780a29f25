"""The interpreter's own work has names: its exit, and the lines at which it collects garbage."""

import pytest

EXIT = "<Python exit>"


@pytest.mark.parametrize(
    ("version", "command", "status"),
    [
        ("py3.9", ["app.py"], 0),
        ("py3.11", ["-m", "app", "fail"], 3),
        ("py3.13", ["app.py", "fail"], 3),
        ("py3.14t", ["-m", "app"], 0),
    ],
)
def test_exit_begins_when_the_script_ends(job, version, command, status):
    job.script("""
        import atexit, sys, time
        def handler(): time.sleep(0.05)
        def last(): pass
        atexit.register(handler)
        exec("pass")
        last()
        if sys.argv[1:]: sys.exit(3)
    """)
    job.alone(version, *command, status=status)
    summary = job.summary("--tree")
    assert summary.calls(EXIT) == [1]
    assert summary.paths()[EXIT, "handler"]["max_s"] >= 0.049
    assert [EXIT in path for path in summary.paths() if path[-1] == "last"] == [False]


def test_waiting_for_a_slow_exit_is_blamed_on_it(job):
    script = job.script("""
        import atexit, time
        from mpi4py import MPI
        atexit.register(time.sleep, 0.8 * MPI.COMM_WORLD.rank)
        MPI.COMM_WORLD.Barrier()
    """)
    job.mpirun(2, script, stack="conda")
    assert job.summary().function(EXIT)["exclusive_s"][1] >= 0.79
    assert EXIT in "".join(job.text().splitlines()[:12])


@pytest.mark.parametrize("version", ["py3.9", "py3.11", "py3.13"])
def test_collections_name_the_line_that_allocates(job, version):
    script = job.script("""
        def build():
            return [[] for _ in range(300_000)]
        build()
    """)
    job.alone(version, script)
    summary = job.summary("--lines")
    most = max(summary["collections"], key=lambda row: row["total_calls"])
    assert (most["file"], most["line"]) == (str(script), 3)
    assert most["total_calls"] > 100
    assert [row for row in summary["lines"] if not row["estimated"]] == summary["call_sites"] == []
    assert "<garbage collection> at app.py:3" in job.text("--lines")
