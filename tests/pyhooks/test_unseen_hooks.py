"""The hooks leave pending exceptions, and sys.monitoring's ids, to the program."""

import pytest
from harness import python, usually

MONITORING = ["py3.12", "py3.13", "py3.14", "py3.14t", "py3.15"]


@pytest.mark.parametrize("version", usually(["py3.11", "py3.13"], "py3.14"))
def test_exception_thrown_into_a_profiled_cython_generator(job, version):
    source = """
        # cython: profile=True
        def numbers():
            try:
                yield 1
            except KeyError:
                yield "caught"
            finally:
                print("closed")
    """
    job.run(python("py3.11"), "-m", "cython", "-3", job.script(source, "counted.pyx"))
    ask = "import sysconfig; print(sysconfig.get_path('include'), end='')"
    include = job.run(python(version), "-c", ask).stdout
    job.run("cc", "-shared", "-fPIC", f"-I{include}", "counted.c", "-o", "counted.so")
    script = job.script("""
        import counted
        for _ in range(3):
            generator = counted.numbers()
            print(next(generator), generator.throw(KeyError))
            generator.close()
            counted.numbers().close()
    """)
    for settings in ({}, {"EXCLUDE": "numbers"}):
        result = job.alone(version, script, **settings)
        assert result.stdout == "1 caught\nclosed\n" * 3
        assert "Error" not in result.stderr


EVERY_ID = """
    import sys
    m = sys.monitoring
    def attempt(function, *arguments):
        try: print(function.__name__, function(*arguments))
        except (ValueError, TypeError) as error: print(error)
    def work():
        return 1
    def left_out(): pass
    def on_start(code, offset):
        if code.co_name in ("work", "left_out"): print("started", code.co_name)
    for tool in (4, 3, 5, 2, 1, 0, 4, 6, "4"):
        left_out()
        print([m.get_tool(i) for i in range(6)], [m.get_events(i) for i in range(6)], m._all_events())
        attempt(m.set_events, tool, 1)
        attempt(m.get_local_events, tool, work.__code__)
        attempt(m.free_tool_id, tool)
        attempt(m.use_tool_id, tool, "mine")
        attempt(m.get_local_events, tool, work.__code__)
        attempt(m.register_callback, tool, m.events.PY_RETURN, None)
        attempt(m.register_callback, tool, m.events.PY_START, on_start)
        attempt(m.set_events, tool, m.events.PY_START)
        work(), left_out()
        m.restart_events()
        attempt(m.set_events, tool, 0)
        attempt(m.register_callback, tool, m.events.PY_START, None) if tool == 6 else 0
        attempt(m.free_tool_id, tool)
""".replace("function(*arguments))", "repr(function(*arguments)).split(' at ')[0])")


@pytest.mark.parametrize("version", MONITORING)
def test_program_takes_each_monitoring_id(job, version):
    script = job.script(EVERY_ID)
    result = job.alone(version, script, LINES="work", EXCLUDE="left_out")
    assert result.stdout == job.run(python(version), script).stdout
    assert job.summary().calls("work") == [9]
    assert "Another tool" not in job.text()
    lines = job.summary("--lines")["lines"]
    assert [row["total_hits"] for row in lines if "return 1" in row["source"]] == [9]


@pytest.mark.parametrize("version", MONITORING)
def test_program_takes_all_monitoring_ids_for_a_while(job, version):
    script = job.script("""
        import sys
        def work(): pass
        def take():
            for tool in range(6): sys.monitoring.use_tool_id(tool, "mine")
        work(); take(); work()
        sys.monitoring.free_tool_id(2)
        work()
    """)
    job.alone(version, script)
    assert job.summary("--tree").paths()["<module>", "work"]["calls"] == 2
    assert "Another tool took Python's hook" in job.text()
