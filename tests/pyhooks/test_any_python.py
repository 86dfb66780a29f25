"""One binary, every way of running Python, beside other tools."""

import sysconfig

import pytest
from harness import ENV, PREFIX, PROGRAMS, PYTHONS, TOP, compiled, python, said, shared
from own_times import ONE_PYTHON_A_HOOK

WORK = "def work(): pass\nfor _ in range(1000): work()\n"


@pytest.mark.parametrize(
    ("version", "flags"), [*((name, ()) for name in PYTHONS), ("py3.15", ("-DPy_GIL_DISABLED=1",))]
)
def test_layout_matches_the_headers(job, version, flags):
    """The headers of a free-threaded build differ only by the flag, which stands in for 3.15t."""
    ask = "import sysconfig; print(sysconfig.get_path('include'), end='')"
    include = job.run(python(version), "-c", ask).stdout
    options = (*flags, f"-isystem{include}", f"-I{TOP}", str(TOP / "pyhooks/cpython_layouts.c"))
    assert job.run(compiled("python_layout.c", *options, compiler="cc")).stderr == ""


@pytest.mark.parametrize("version", PYTHONS)
def test_ways_of_starting_leave_no_mark(job, version):
    code = WORK + "import sys, os; print(sorted(sys.modules), sys.getprofile(), sys.gettrace())\n"
    code += "print(sorted(set(os.environ) - {'LD_PRELOAD'}), os.listdir('/proc/self/fd'))\n"
    job.script(code)
    for arguments in (["-m", "app"], ["-c", code], ["-I", "-S", "app.py"]):
        assert job.alone(version, *arguments).stdout == job.run(python(version), *arguments).stdout
        assert job.summary().calls("work") == [1000]


def test_python_m_mpi4py(job):
    job.mpirun(2, "-m", "mpi4py", PROGRAMS / "imbalance.py")
    assert job.summary()["verdict"]["function"] == "work"


def test_shared_build_of_an_unknown_version(job):
    home = ENV / "py3.13"
    options = (
        f"-isystem{home}/include/python3.13",
        f"-L{home}/lib",
        f"-Wl,-rpath,{home}/lib",
        "-lpython3.13",
    )
    program = compiled("future_python.c", "-rdynamic", *options, compiler="cc")
    result = job.run(*job.preload(), program, "-c", WORK, env={"PYTHONHOME": str(home)})
    assert "Python 3.99.0 is not known to this version" in said(result)[0]
    assert job.summary().calls("work") == [1000]
    assert "not a known version" in job.text()


@pytest.mark.parametrize("version", ONE_PYTHON_A_HOOK)
def test_recursion_200000_deep(job, version):
    script = job.script("""
        import sys, threading
        sys.setrecursionlimit(10**6)
        def down(depth): return down(depth - 1) + 1 if depth else 0
        print(down(200000))
        thread = threading.Thread(target=down, args=[200000]); thread.start(); thread.join()
    """)
    assert job.alone(version, script).stdout == "200000\n"
    down = job.summary().function("down")
    assert (down["calls"], down["primitive_calls"]) == ([400002], [2])


@pytest.mark.parametrize("version", PYTHONS)
def test_recursion_limit_is_met_at_the_same_depth(job, version):
    script = job.script("""
        def down(depth):
            try: return down(depth + 1)
            except RecursionError: return depth
        print(down(0))
    """)
    assert job.alone(version, script).stdout == job.run(python(version), script).stdout


@pytest.mark.parametrize("version", ["py3.11", "py3.13"])
def test_greenlets(job, version):
    script = job.script("""
        import sys, greenlet
        def step(other): other.switch()
        def play(name):
            for _ in range(500): step(players[name])
        def left(): play("right")
        def right(): play("left")
        players = {"left": greenlet.greenlet(left), "right": greenlet.greenlet(right)}
        players["left"].switch()
        def after(): pass
        after()
        sys.setrecursionlimit(10**6)
        def down(depth): return down(depth - 1) if depth else greenlet.greenlet(str).switch(1)
        print(down(100000))
    """)
    assert job.alone(version, script).stdout == "1\n"
    summary = job.summary("--tree")
    assert (summary.calls("step"), summary.calls("play")) == ([1000], [2])
    assert ("<module>", "after") in summary.paths()
    assert summary.function("step")["inclusive_s"][0] < summary["wall_s"]
    # Before 3.12 the frame hook needs C stack, which cannot be extended beside greenlet. It counts
    # down to half of the stack, and then says that it gave up.
    gives_up = version == "py3.11"
    assert ("are not counted" in job.text()) == gives_up
    assert summary.calls("down")[0] in (range(1000, 100001) if gives_up else [100001])


@pytest.mark.parametrize("version", ["py3.11", "py3.13"])
@pytest.mark.parametrize(
    ("tool", "its_result"),
    [
        ("-m cProfile app.py", "1000 "),
        ("-m coverage run -m app", "done"),
        ("-m kernprof -l -v -p app.py app.py", " 1000 "),
        ("-m pdb -c continue -c quit app.py", "done"),
    ],
)
def test_beside_other_tools(job, version, tool, its_result):
    job.script("def work():\n    pass\nfor _ in range(1000): work()\nprint('done')\n")
    assert its_result in job.alone(version, *tool.split()).stdout
    assert job.summary().calls("work") == [1000]
    if "coverage" in tool:
        assert "100%" in job.run(python(version), "-m", "coverage", "report").stdout


def test_beside_the_perf_trampoline(job):
    code = (
        WORK
        + "import os, sys; print(sys.is_stack_trampoline_active()); os.remove(f'/tmp/perf-{os.getpid()}.map')"
    )
    assert job.alone("py3.13", "-X", "perf", "-c", code).stdout == "True\n"
    assert job.summary().calls("work") == [1000]


@pytest.mark.parametrize("version", ["py3.9", "py3.11", "py3.13"])
def test_another_owner_of_the_frame_hook(job, version):
    script = job.script(f"""
        import ctypes
        rival = ctypes.PyDLL("{shared("rival_hook.c")}")
        def install(): rival.take_hook()
        def work(): pass
        install()
        for _ in range(1000): work()
        print(rival.frames_evaluated() >= 1000)
    """)
    assert job.alone(version, script).stdout == "True\n"
    assert job.summary().calls("work") == [1000]
    assert ("Another tool took Python's hook" in job.text()) == (version != "py3.13")


def test_embedded_interpreter_in_either_order(job):
    example = TOP / "examples/embedded"
    make = ["make", "-j2", "-f", example / "Makefile", "MPICC=mpicc.mpich", "MODULES=20"]
    job.run(*make, env={"PKG_CONFIG_PATH": str(PREFIX / "lib/pkgconfig")})
    assert "libmpyprof" not in job.run("ldd", "embedded-static").stdout
    env = {"PYTHONPATH": sysconfig.get_path("platlib"), "PYTHONHOME": "/usr"}
    for program in ("./embedded", "./embedded-static"):
        for order in ("mpi-first", "python-first"):
            result = job.run(
                "mpirun.mpich", "-np", 2, program, order, example / "driver.py", env=env
            )
            assert result.stdout == "20 modules, total 420\n"
            summary = job.summary()
            assert summary["command"].startswith(f"{program} {order}")
            assert summary.calls("import_module") == [20, 20]
            assert summary.calls("MPI_Init") == summary.calls("visit") == [1, 1]
            for rank, own_s in zip(
                summary["per_rank"], summary.function("import_module")["inclusive_s"]
            ):
                assert 0.9 * own_s < rank["import_s"] < 5
    assert "imports" in job.text()
