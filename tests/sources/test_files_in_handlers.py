"""A wrapper of a call on a file never calls malloc or waits, and so may run in a signal handler."""

import signal

import pytest
from harness import python, shared
from test_files import files_of

LOAD = "import ctypes, os, signal, threading; c = ctypes.CDLL(None)\n"
READ = "def read(name): return ctypes.c_int.in_dll(c, name).value\n"


def run_watched(job, text, interpreter="py3.13", **settings):
    """Returns what it printed. The script's own text begins at line 4."""
    script = job.script(text)
    script.write_text(LOAD + READ + script.read_text() + 'assert not read("forbidden_calls")\n')
    library = shared("signal_safe_io.c", "-pthread", "-Wl,-z,now")
    return job.run(
        *job.preload(library, **settings), python(interpreter), script, timeout=60
    ).stdout


def writes_by_line(job):
    rows = job.summary("--io")["file_lines"]
    return {row["line"]: row["total"]["writes"] for row in rows if row["total"]["writes"]}


@pytest.mark.parametrize(
    ("interpreter", "mode"), [("py3.11", "trace"), ("py3.13", "trace"), ("py3.13", "sample")]
)
def test_nothing_that_is_new_allocates_or_locks(job, interpreter, mode):
    """There are enough names, lines, paths and events for each of the recorder's tables to grow."""
    text = """
        for i in range(1500): c.use_file(b"name%d" % i)
        def descend(depth):
            c.use_file(b"deep")
            if depth: descend(depth - 1)
        descend(299)
        exec("c.use_file(b'lines')\\n" * 1200)
        c.use_file_on_new_thread(b"native")
        thread = threading.Thread(target=c.use_file, args=[b"thread"])
        thread.start(), thread.join()
        if not os.fork():
            c.use_file(b"child")
            os._exit(read("forbidden_calls"))
        assert os.wait()[1] == 0
    """
    run_watched(job, text, interpreter, MODE=mode, MIN_DURATION=0)
    written = {name: file["total"]["writes"] for name, file in files_of(job).items()}
    assert [written[f"name{i}"] for i in range(1500)] == [1] * 1500
    assert [written[name] for name in ("deep", "lines", "native", "thread")] == [300, 1200, 1, 1]


def test_threads_that_find_the_locks_taken_keep_their_lines(job):
    text = """
        def work(number):
            for i in range(300): c.use_file(b"%d.%d" % (number, i))
        threads = [threading.Thread(target=work, args=[i]) for i in range(8)]
        [t.start() for t in threads], [t.join() for t in threads]
    """
    run_watched(job, text)
    assert writes_by_line(job) == {5: 2400}
    summary = job.summary("--tree")
    assert sum(summary.calls("write")) == 2400
    summary.assert_tree_adds_up()


@pytest.mark.parametrize("blocks_itself", [True, False])
def test_a_handler_that_interrupts_the_recorder_is_counted(job, blocks_itself):
    text = f"""
        c.handle_alarms(False, {blocks_itself})
        def step(i): c.use_file(b"busy%d" % i)
        for i in range(3000):
            c.interrupt_soon(1 + i % 100)
            while read("handled") <= i: step(i)
    """
    run_watched(job, text, MIN_DURATION=0)
    assert files_of(job)["log"]["total"]["writes"] == 3000
    assert "not counted" not in job.text("--io")
    job.summary("--tree").assert_tree_adds_up()


def test_a_handler_may_fork_while_the_recorder_holds_its_locks(job):
    """The loop calls no malloc, since glibc's own fork would wait for that."""
    text = """
        c.handle_alarms(True, True)
        handled = ctypes.c_int.in_dll(c, "handled")
        for i in range(-1, 300):
            c.interrupt_soon(0 if i < 0 else 1 + i % 100)
            c.use_file(b"new%d" % i)
            while handled.value <= i: pass
        print(read("handled"))
        ctypes.c_int.in_dll(c, "forbidden_calls").value = 0  # fork itself locks
    """
    assert run_watched(job, text) == "300\n"


def test_a_handler_on_a_small_stack_is_counted(job):
    run_watched(job, "c.use_file_on_small_stack(c.getauxval(51) or 5120)  # AT_MINSIGSTKSZ\n")
    total = files_of(job)["small_stack"]["total"]
    assert [total[key] for key in ("opens", "written_bytes", "read_bytes", "stats")] == [1, 3, 2, 2]


def test_a_crash_within_malloc_ends_with_its_traceback(job):
    script = job.script("""
        import ctypes, faulthandler, threading
        faulthandler.enable(open("traceback", "w"))
        c = ctypes.CDLL(None)
        c.malloc.restype = ctypes.c_void_p
        def overrun():
            ctypes.memset(c.malloc(90_000), 255, 90_064)
            c.malloc(120_000)
        threading.Thread(target=overrun).start()
    """)
    job.run(*job.preload(), python("py3.13"), script, status=-signal.SIGABRT, timeout=60)
    assert "in overrun" in (job.folder / "traceback").read_text()


def test_calls_with_a_signal_blocked_have_their_lines(job):
    script = job.script("""
        import os, signal
        signal.signal(signal.SIGTERM, lambda *_: None)
        file = os.open("saved", os.O_WRONLY | os.O_CREAT)
        for _ in range(5):
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
            os.write(file, bytes(1000))
            signal.raise_signal(signal.SIGTERM)
            signal.pthread_sigmask(signal.SIG_SETMASK, ())
    """)
    job.alone("py3.13", script)
    assert files_of(job)["saved"]["total"]["written_bytes"] == 5000
    assert writes_by_line(job) == {7: 5}


def test_leaving_from_a_handler_keeps_the_spool_and_writes_no_trace(job):
    script = job.script("""
        import ctypes, os, signal
        c = ctypes.CDLL(None)
        handler = ctypes.CFUNCTYPE(None, ctypes.c_int)(lambda _: os._exit(7))
        c.signal(signal.SIGUSR1, handler)
        open("before", "wb", buffering=0).write(b"abc")
        getattr(c, "raise")(signal.SIGUSR1)
    """)
    job.alone("py3.13", script, status=7)
    assert not job.trace.exists()
    job.run("mpyprof-recover", *job.spools())
    assert files_of(job)["before"]["total"]["written_bytes"] == 3
