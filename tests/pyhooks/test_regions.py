"""The Python package's annotations, mpyprof.h, and other tools' annotations."""

import pytest
from harness import PREFIX, PROGRAMS, PYTHONS, compiled, python, said
from own_times import ONE_PYTHON_A_HOOK, load_balance, printed_by_rank, within
from trace_reader import events


@pytest.mark.parametrize("mode", ["trace", "mpi"])
@pytest.mark.parametrize("version", ONE_PYTHON_A_HOOK)
def test_annotations(job, version, mode):
    result = job.alone(version, "-I", PROGRAMS / "annotated.py", "--late", MODE=mode, QUIET=1)
    done, late_s = result.stdout.split()
    assert (done, result.stderr) == ("done", "")
    summary = job.summary("--tree")
    summary.assert_tree_adds_up()
    regions = {f["name"]: f for f in summary["functions"] if f["kind"] == "region"}
    assert {name: f["calls"][0] for name, f in regions.items()} == {
        **{"outer": 4, "inner": 2, "plain": 2, "task": 3, "waiting": 3},
        **dict.fromkeys(
            "timer managed wrapped Solver.step Solver.make numbers named len".split(), 1
        ),
    }
    planted = {"outer": 0.02, "timer": 0.03, "managed": 0.03, "numbers": 0.03, "waiting": 0.06}
    assert {name: regions[name]["inclusive_s"][0] for name in planted} == {
        name: within(seconds, seconds + float(late_s)) for name, seconds in planted.items()
    }
    assert [f["calls"] for f in summary["functions"] if f["kind"] == "mark"] == [[2]]
    assert sum(event.calls for event in events(job.trace, 0) if event.name == "timer") == 1
    if mode == "mpi":
        assert {f["kind"] for f in summary["functions"]} == {"region", "mark"}
    else:
        paths = {path[path.index("main") :] for path in summary.paths() if "main" in path}
        assert {("main", "timer", "nap"), ("main", "managed", "nap")} <= paths
        assert ("main", "outer", "inner", "plain", "nap") in paths
        assert not [f for f in summary["functions"] if (f["module"] or "").startswith("mpyprof")]


def test_the_installed_package_works_without_and_with_the_library(job):
    job.install_annotations()
    assert (job.folder / "site/mpyprof/py.typed").exists()
    script = job.script("""
        import mpyprof
        with mpyprof.CommMonitor().start(print), mpyprof.region("r"):
            mpyprof.pause(), mpyprof.resume(), mpyprof.lines(lambda: 0)()
        print(mpyprof.active, "/site/" in mpyprof.__file__)
    """)
    env = {"PYTHONPATH": "site"}
    assert job.run(python("py3.9"), PROGRAMS / "annotated.py", env=env).stdout == "done\n"
    assert job.run(python("py3.9"), script, env=env).stdout == "False True\n"
    assert job.run(*job.preload(), python("py3.13"), script, env=env).stdout == "True True\n"
    assert job.summary().calls("r") == [1]


@pytest.mark.parametrize("version", ["py3.9", "py3.11", "py3.13"])
def test_a_mismatched_pop_is_a_warning_with_its_place(job, version):
    script = job.script("""\
        import mpyprof
        def work(): pass
        for _ in range(50):
            mpyprof.pop("absent")
        mpyprof.push("a"); mpyprof.push("b")
        mpyprof.pop("a")
        mpyprof.pop()
        work()
        mpyprof.push(5); mpyprof.pop(name=5); mpyprof.mark("\\ud800")
        for i in range(500):
            (lambda: mpyprof.push(f"leak {i}"))()
    """)
    assert said(job.alone(version, script, QUIET=1)) == [
        f"{script}:4: pop of region 'absent', which is not open on this thread; ignored",
        f"{script}:6: region 'a' ends while 'b' is open within it; both end here",
        f"{script}:7: pop with no region open on this thread; ignored",
    ]
    summary = job.summary("--tree")
    summary.assert_tree_adds_up()
    assert {("<module>", "work"), ("<module>", "a", "b"), ("<module>", "5")} <= set(summary.paths())
    assert "Some pops did not match" in job.text()


@pytest.mark.parametrize("version", PYTHONS)
def test_a_pause_covers_every_thread_and_the_stack_comes_back(job, version):
    script = job.script("""
        import threading, time, mpyprof
        def tick(): pass
        def worker():
            running.set(); paused.wait(); tick(); ticked.set(); resumed.wait(); time.sleep(0.03); tick()
        def leaves_paused():
            time.sleep(0.02); mpyprof.pause()
        def begins_paused():
            with mpyprof.region("late"):
                mpyprof.resume(); time.sleep(0.02); tick()
        def drive():
            with mpyprof.region("whole"):
                leaves_paused(); paused.set(); ticked.wait(); tick(); time.sleep(0.3)
                begins_paused(); resumed.set(); thread.join()
        running, paused, ticked, resumed = (threading.Event() for _ in range(4))
        began = time.perf_counter()
        thread = threading.Thread(target=worker); thread.start(); running.wait(); time.sleep(0.01)
        drive()
        print(time.perf_counter() - began - 0.38)
    """)
    late_s = float(job.alone(version, script).stdout)
    summary = job.summary("--tree")
    summary.assert_tree_adds_up()
    assert [summary.calls(name) for name in ("tick", "drive", "begins_paused")] == [[2], [1], [0]]
    for name, seconds in {
        "leaves_paused": 0.02,
        "late": 0.02,
        "whole": 0.07,
        "worker": 0.08,
    }.items():
        assert summary.seconds(name) == within(seconds, seconds + late_s), name
    assert ("<module>", "drive", "whole", "begins_paused", "late", "tick") in summary.paths()
    assert summary["per_rank"][0]["paused_s"] == within(0.3, 0.3 + late_s)


@pytest.mark.parametrize("stack", ["debian", "conda", "openmpi4"])
def test_pcontrol_and_a_paused_start(job, stack):
    script = job.script("""
        import os, time
        from mpi4py import MPI
        def work(): time.sleep(0.1 * (1 + 2 * comm.rank))
        def main():
            request = comm.irecv(source=1 - comm.rank)
            comm.Barrier(); time.sleep(0.3)
            began = time.perf_counter()
            MPI.Pcontrol(1)
            comm.send(1, 1 - comm.rank); request.wait(); work(); comm.Barrier()
            MPI.Pcontrol(0)
            os.write(1, b"[%d, %f]\\n" % (comm.rank, time.perf_counter() - began))
            work(); comm.Barrier()
        comm = MPI.COMM_WORLD.Dup()
        main()
    """)
    (first_s,), (second_s,) = printed_by_rank(job.mpirun(2, script, stack=stack, START="paused"))
    summary = job.summary("--tree")
    assert summary.names() >= {"<module>", "main", "work", "MPI_Send", "MPI_Wait", "MPI_Barrier"}
    assert not summary.names() & {"MPI_Irecv", "MPI_Comm_dup", "_find_and_load"}
    assert summary.calls("work") == summary.calls("MPI_Barrier") == [1, 1]
    assert ("<module>", "main", "MPI_Send") in summary.paths()
    assert [rank["useful_s"] for rank in summary["per_rank"]] == [
        within(0.1, first_s - summary.seconds("MPI_Barrier")),
        within(0.3, second_s),
    ]
    assert summary["wall_s"] == within(0.3, max(first_s, second_s))
    assert summary["verdict"]["function"] == "work"
    waited = [o for e in events(job.trace, 0) if e.name == "MPI_Wait" for o in e.operations]
    assert [(o.kind, o.peer, bool(o.comm["id"])) for o in waited] == [("receive", 1, True)]


def test_the_summary_of_one_region(job):
    script = job.script("""
        import os, time, mpyprof
        from mpi4py import MPI
        comm = MPI.COMM_WORLD
        def load(): time.sleep(1.2 * (comm.rank == 0))
        def refine(): time.sleep(0.1 * (1 + 2 * comm.rank))
        def swap(): comm.sendrecv(b"", 1 - comm.rank)
        load(); swap(); refine(); comm.Barrier()
        began, refining = time.perf_counter(), 0
        for _ in range(2):
            with mpyprof.region("solve"):
                refining -= time.perf_counter(); refine(); refining += time.perf_counter()
                swap()
        os.write(1, b"[%d, %f, %f]\\n" % (comm.rank, refining, time.perf_counter() - began))
    """)
    refine_s, solve_s = zip(*printed_by_rank(job.mpirun(2, script)))
    assert job.summary()["verdict"]["function"] == "load"
    summary = job.summary("--region", "solve", "--tree", "--lines")
    assert (summary["verdict"]["function"], summary["verdict"]["slowest_rank"]) == ("refine", 1)
    assert summary["efficiency"]["load_balance"] == pytest.approx(load_balance(refine_s), abs=0.03)
    assert summary["wall_s"] == within(0.6, max(solve_s))
    assert summary.calls("refine") == [2, 2] and "load" not in summary.names()
    assert {path[0] for path in summary.paths()} == {"solve"}
    assert [count for count, _ in summary.messages().values()] == [2, 2]
    assert {site["calls"][0] for site in summary["call_sites"]} == {2}
    assert " in solve: " in job.text("--region", "solve")
    assert job.summary("--region", "swap").calls("swap") == [3, 3]
    refused = job.run("mpyprof-summary", "--region", "slove", "trace.h5", status=1)
    assert said(refused) == [
        "trace.h5 has no region or function called 'slove'; its regions are 'solve'"
    ]


@pytest.mark.parametrize("language", ["c", "c++"])
def test_the_header_needs_no_library(job, language):
    compiler = {"c": "mpicc.mpich", "c++": "mpicxx.mpich"}[language]
    program = compiled("annotated.c", f"-I{PREFIX}/include", compiler=compiler)
    assert job.run("mpirun.mpich", "-np", 2, program).stderr == ""
    result = job.mpirun(2, program)
    assert f"rank 1: {PROGRAMS}/annotated.c:" in result.stderr and "'never pushed'" in result.stderr
    summary = job.summary("--tree")
    assert summary.messages() == {(0, 1): (2, 8), (1, 0): (2, 8)}
    assert {("whole", "solve", "MPI_Sendrecv_replace"), ("whole", "resumed")} <= set(
        summary.paths()
    )
    first = summary["per_rank"][0]
    assert 0.0195 < first["useful_s"] < 0.2995 < first["paused_s"]


def test_fortran_binds_to_the_functions(job):
    options = (f"-L{PREFIX}/lib", "-Wl,--no-as-needed", "-lmpyprof", f"-Wl,-rpath,{PREFIX}/lib")
    job.mpirun(2, compiled("annotated.f90", *options, compiler="mpif90.mpich"))
    summary = job.summary("--tree")
    assert summary.paths()["solve", "MPI_Barrier"]["calls"] == 2
    assert summary.calls("MPI_Barrier") == [1, 1]


def test_pat_api(job):
    script = job.script("""
        import pat_api
        @pat_api.PAT_trace
        def solve(): pass
        assert pat_api.PAT_region_begin(1, "loop") == pat_api.PAT_API_OK
        pat_api.PAT_region_push("step"); solve(); pat_api.PAT_region_pop("step")
        pat_api.PAT_region_end(1)
        assert pat_api.PAT_record(pat_api.PAT_STATE_OFF) == pat_api.PAT_STATE_ON
        solve()
        assert pat_api.PAT_record(pat_api.PAT_STATE_QUERY) == pat_api.PAT_STATE_OFF
        pat_api.PAT_record(pat_api.PAT_STATE_ON)
        assert pat_api.PAT_region_end(7) == pat_api.PAT_API_FAIL
    """)
    assert f"{script}:12: pop of region '#7'" in job.alone("py3.11", script).stderr
    summary = job.summary("--tree")
    assert summary.paths()["<module>", "loop", "step", "solve"]["calls"] == 1
    assert summary.calls("solve") == [1]
    job.script("REAL = True", "pat_api.py")
    job.alone("py3.11", job.script("import pat_api; assert pat_api.REAL"))


BARE = """
class Mesh:
    @profile
    def refine(self):
        profile = 3
        return profile
print(Mesh().refine())
"""


@pytest.mark.parametrize("mode", ["trace", "mpi"])
@pytest.mark.parametrize("version", ["py3.9", "py3.11", "py3.14"])
def test_a_bare_profile_decorator_times_lines(job, version, mode):
    job.script(BARE, "mesh.py")
    for arguments in (["mesh.py"], ["-m", "mesh"], ["-c", "import mesh"], ["-c", BARE]):
        assert job.alone(version, *arguments, MODE=mode).stdout == "3\n"
        assert [line["line"] for line in job.summary("--lines")["lines"]] == [5, 6]


def timed_sources(job):
    """Without the lines that a sample happened to meet."""
    return [line["source"] for line in job.summary("--lines")["lines"] if not line["estimated"]]


@pytest.mark.parametrize(
    "fallback",
    [
        "try:\n    profile\nexcept NameError:\n    profile = own",
        "import builtins\nif not hasattr(builtins, 'profile'):\n    builtins.profile = own",
        "import builtins\nif 'profile' not in {*dir(), *dir(builtins)}:\n    profile = own",
        "import builtins\nif 'profile' not in globals():\n    vars(builtins).setdefault('profile', own)",
    ],
)
def test_profile_shadows_nothing_unless_lines_are_asked_for(job, fallback):
    own = "def own(function):\n    print('own')\n    return function\n"
    script = job.script(f"{own}{fallback}\n@profile\ndef work():\n    pass\nwork()")
    assert job.alone("py3.11", script).stdout == "own\n"
    assert timed_sources(job) == []
    assert job.alone("py3.11", script, LINES="@profile").stdout == ""
    assert timed_sources(job) == ["    pass"]
