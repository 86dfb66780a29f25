"""Greenlets, functions that look alike, and code that has no file."""

import zipfile

import pytest
from harness import PYTHONS, python
from own_times import ONE_PYTHON_A_HOOK, within
from trace_reader import table

WITH_GREENLET = ["py3.11", "py3.13"]


@pytest.mark.parametrize("stack", ["debian", "conda"])
def test_time_of_a_greenlet_is_its_own(job, stack):
    script = job.script("""
        import time, greenlet, mpyprof
        from mpi4py import MPI
        main = greenlet.getcurrent()
        def idle():
            while True: main.switch()
        def busy():
            while True:
                time.sleep(0.06 * MPI.COMM_WORLD.rank)
                main.switch()
        def schedule():
            tasks = [greenlet.greenlet(idle), greenlet.greenlet(busy)]
            with mpyprof.region("tasks"):
                for task in tasks * 5: task.switch()
        began = time.monotonic()
        schedule()
        if MPI.COMM_WORLD.rank: print(time.monotonic() - began)
        MPI.COMM_WORLD.Barrier()
    """)
    took_s = float(job.mpirun(2, script, stack=stack).stdout)
    summary = job.summary("--tree")
    assert summary.calls("busy") == summary.calls("idle") == summary.calls("tasks") == [1, 1]
    assert summary.seconds("busy", 1) == within(0.3, took_s)
    assert summary.seconds("tasks", 1) >= summary.seconds("busy", 1)
    assert summary.seconds("idle", 1) + summary.seconds("schedule", 1) == within(0, took_s - 0.3)
    assert {("tasks", "busy"), ("tasks", "idle")} <= set(summary.paths())
    assert summary["verdict"]["function"] == "busy"


@pytest.mark.parametrize("version", WITH_GREENLET)
def test_programs_own_greenlet_tracer(job, version):
    script = job.script("""
        import threading, greenlet
        def leaf(): pass
        def task():
            greenlet.getcurrent().parent.switch()
            leaf()
        def tracer(event, pair): print(event, pair[1] is greenlet.getcurrent())
        def failing(event, pair): raise KeyError
        def run():
            first, second = greenlet.greenlet(task), greenlet.greenlet(task)
            print(greenlet.gettrace(), greenlet.settrace(tracer), greenlet.gettrace() is tracer)
            first.switch(), first.throw()
            print(greenlet.settrace(failing) is tracer)
            try: greenlet.greenlet(leaf).switch()
            except KeyError: print(greenlet.gettrace())
            greenlet.settrace(None)
            second.switch(), second.switch()
        run()
        thread = threading.Thread(target=run); thread.start(); thread.join()
    """)
    assert (
        job.alone(version, script, LINES="task").stdout == job.run(python(version), script).stdout
    )
    summary = job.summary("--tree", "--lines")
    assert summary.paths()["task", "leaf"]["calls"] == 2
    assert [row["total_hits"] for row in summary["lines"] if "leaf()" in row["source"]] == [2]


ALIKE = """
    def build(module, body):
        names = {"__name__": module}
        exec(f"def formula(x): return {body}", names)
        return names["formula"]
    pair = lambda x: x + 1, lambda x: x * 1
    formulas = build("model_a", "x + 1"), build("model_b", "x * 1"), build("model_b", "x * 2")
    for calls, function in enumerate(pair + formulas, 101):
        for _ in range(calls): function(1)
    for _ in range(2000): eval("lambda: 0", {"__name__": "again"})()
    for i in range(9000): eval(f"{i}", {"__name__": "ever_new"})
    def last(): pass
    last()
"""


@pytest.mark.parametrize("version", ONE_PYTHON_A_HOOK)
def test_functions_that_look_alike_stay_apart(job, version):
    job.alone(version, job.script(ALIKE))
    functions = job.summary()["functions"]
    found = {(f["name"], str(f["file"]).split("/")[-1], f["module"]): f["calls"] for f in functions}
    assert found["<lambda>", "app.py", "__main__"] == [101]
    assert found["<lambda> #2", "app.py", "__main__"] == [102]
    assert found["formula", "<string in model_a>", "model_a"] == [103]
    assert found["formula", "<string in model_b>", "model_b"] == [104]
    assert found["formula", "<string in model_b #2>", "model_b"] == [105]
    assert [f["calls"] for f in functions if f["module"] == "again"] == [[2000], [2000]]
    ever_new = [f["calls"][0] for f in functions if f["module"] == "ever_new"]
    assert sum(ever_new) == 9000 and len(ever_new) <= 1001
    assert found["last", "app.py", "__main__"] == [1]


@pytest.mark.parametrize("mode", ["trace", "sample", "trace,sample"])
def test_ranks_and_the_sampler_agree_on_a_generated_function(job, mode):
    script = job.script("""
        import time
        from mpi4py import MPI
        for step in ("+", "-")[:: 1 if MPI.COMM_WORLD.rank else -1]:
            exec(f"def spin(end, x=0):\\n  while time.process_time() < end and 'a' in {{'a', 'b'}}: x = x {step} 1")
            spin(time.process_time() + 0.1)
            MPI.COMM_WORLD.Barrier()
            spin(time.process_time() + 0.1)
    """)
    job.mpirun(2, script, stack="conda", MODE=mode)
    assert [row["name"] for row in table(job.trace, "functions")].count("spin") == 2


def test_diff_pairs_a_function_whose_body_was_edited(job):
    for name, body in (("before", "time.sleep(0.01)"), ("after", "pass; time.sleep(0.3)")):
        script = job.script(f"import time\nexec('def formula(): {body}')\nformula()\n")
        job.alone("py3.13", script, OUTPUT=f"{name}.h5")
    assert (
        job.run("mpyprof-diff", "--json", "before.h5", "--vs", "after.h5").stdout.count('"formula"')
        == 1
    )


@pytest.mark.parametrize("version", PYTHONS)
@pytest.mark.parametrize(
    "settings", [{"LINES": "work"}, {"MODE": "sample"}], ids=["timed", "sampled"]
)
def test_lines_without_a_file_show_their_text(job, version, settings):
    with zipfile.ZipFile(job.folder / "code.zip", "w") as archive:
        archive.writestr("zipped.py", "import time\ndef work():\n  time.sleep(0.101) # zip\n")
    command = """if True:
        import ast, linecache, sys, time
        sys.path.append("code.zip")
        import zipped
        zipped.work()
        text = "def work():\\n  time.sleep(0.10%d) #" + " %s\\n"
        exec(text % (2, "first")); work()
        exec(text % (3, "second"), globals()); work()
        exec(compile(text % (4, "compiled"), "<made>", "exec")); work()
        cell = text % (5, "cell")
        linecache.cache["/nowhere/1.py"] = len(cell), None, cell.splitlines(True), "/nowhere/1.py"
        exec(compile(ast.parse(cell), "/nowhere/1.py", "exec")); work()
        def work():
            time.sleep(0.106) # command
        work()
        print(eval(" \\tx + 1", None, {"x": 1}))
        try: eval("1 +")
        except SyntaxError as error: print(error.filename)
    """
    assert job.alone(version, "-c", command, "extra", **settings).stdout == "2\n<string>\n"
    texts = {row["name"].partition("# ")[2] for row in table(job.trace, "functions")}
    assert texts >= {"zip", "first", "second", "compiled", "cell", "command"}


@pytest.mark.parametrize("version", ["py3.9", "py3.10", "py3.13"])
def test_each_of_many_sites_has_its_line(job, version):
    head = "import ctypes\nmpi = ctypes.CDLL('libmpich.so.12', ctypes.RTLD_GLOBAL)\n"
    head += "mpi = ctypes.CDLL(None); mpi.MPI_Init(None, None)\n"
    script = job.script(head + "mpi.MPI_Barrier(0x44000000)\n\n" * 5000 + "mpi.MPI_Finalize()\n")
    job.alone(version, script)
    names = [row["name"] for row in table(job.trace, "functions")]
    rows = table(job.trace, "lines", 0)
    lines = {row["line"] for row in rows if names[row["function"]] != "<garbage collection>"}
    assert lines - {3, 10004} == set(range(4, 10004, 2))
