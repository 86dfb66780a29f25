"""A job that hangs shows its children, how they died, and its ranks' uncaught exceptions."""

import os
import signal
import time

import pytest
from harness import FAILED, python, wait_until


def line_of(script, mark):
    (number,) = (n for n, text in enumerate(script.read_text().splitlines(), 1) if mark in text)
    return number


def watch(job, *awaited):
    """The text of mpyprof-top, once it holds all of these."""
    shown = []

    def has_all():
        shown.append(job.run("mpyprof-top", "--once", job.spool, status=(0, 1)).stdout)
        return all(words in shown[-1] for words in awaited)

    try:
        wait_until(has_all, seconds=40, step=0.1)
    except AssertionError:
        pytest.fail(shown[-1])
    return shown[-1]


def recover(job):
    job.wait_for_keeper()
    job.run("mpyprof-recover", job.spool)
    return job.summary()


def test_a_child_that_waits_for_its_feeder_and_children_that_are_alike(job):
    script = job.script("""
        import multiprocessing, time
        def tally(results):
            results.put(bytes(1_000_000))
        def nap():
            time.sleep(100)  # naps
        for _ in range(5):
            multiprocessing.Process(target=nap).start()
        results = multiprocessing.Queue()
        child = multiprocessing.Process(target=tally, args=(results,))
        child.start()
        child.join()
    """)
    napping = f"at app.py:{line_of(script, 'naps')} time.sleep(100)"
    began_s = time.monotonic()
    with job.start(*job.preload(), python("py3.13"), script) as process:
        text = watch(job, "5 children of rank 0", napping, "Queue._feed > ... > Connection._send")
        seen_s = time.monotonic()
        assert "It cannot exit while its queue's feeder is blocked writing" in text
        assert text.count("nap (app.py") == 1
        time.sleep(1)
        os.killpg(process.pid, signal.SIGKILL)
        killed_s = time.monotonic()
    summary = recover(job)
    children = summary["per_rank"][0]["children"]
    assert [child["state"] for child in children] == ["running"] * 6
    (stuck,) = (child for child in children if len(child["threads"]) == 2)
    assert "Queue._finalize_join" in stuck["last_stack"]
    assert stuck["threads"][1]["last_stack"][-1] == "Connection._send"
    # Its samples also find child.start(), which is a line of its parent.
    assert stuck["line"] is None
    assert (killed_s - seen_s) / 2 < summary["wall_s"] < killed_s - began_s + 0.5
    text = job.text()
    assert napping in text and "died" not in text and len(text.splitlines()) <= 40


@pytest.mark.parametrize(
    ("version", "method"),
    [
        ("py3.11", "fork"),
        ("py3.13", "spawn"),
        pytest.param("py3.14", "forkserver", marks=pytest.mark.long),
    ],
)
def test_pool_workers_that_die(job, version, method):
    script = job.script(f"""
        import ctypes, multiprocessing, os, signal
        def convert(item):
            if item == 1:
                os.kill(os.getpid(), signal.SIGKILL)  # kills
            if item == 2:
                os._exit(3)  # exits
            if item == 3:
                os.abort()  # aborts
            if item == 4:
                ctypes.string_at(0)  # crashes
        if __name__ == "__main__":
            with multiprocessing.get_context("{method}").Pool(2) as pool:
                pool.map(convert, range(6), chunksize=1)
    """)
    command = ["prlimit", "--core=0", *job.preload(), python(version), script]
    with job.start(*command):
        text = watch(
            job, "SIGKILL", "SIGABRT", "SIGSEGV", "status 3", "2 children of rank 0", "idle"
        )
        assert f"at app.py:{line_of(script, 'kills')} os.kill(" in text
        assert "resource_tracker" not in text and "<string>" not in text
    ended = {
        (child["state"], child["signal"], child["exit_status"], child["line"])
        for child in recover(job)["per_rank"][0]["children"]
        if child["state"] != "running"
    }
    assert ended == {
        ("killed", signal.SIGKILL, None, line_of(script, "kills")),
        ("killed", signal.SIGABRT, None, line_of(script, "aborts")),
        ("killed", signal.SIGSEGV, None, line_of(script, "crashes")),
        ("exited", None, 3, line_of(script, "exits")),
    }


@pytest.mark.parametrize("version", ["py3.9", pytest.param("py3.13", marks=pytest.mark.long)])
def test_children_that_nobody_waits_for(job, version):
    script = job.script("""
        import multiprocessing, os, pathlib, time
        def parse():
            raise KeyError("mass")  # raises
        def crunch():
            pathlib.Path("pid").write_text(f"{os.getpid()} ")
            time.sleep(100)  # sleeps
        children = [multiprocessing.Process(target=work) for work in (parse, crunch)]
        for child in children:
            child.start()
        multiprocessing.Queue().get()
    """)
    with job.start(*job.preload(), python(version), script):
        text = watch(job, "uncaught KeyError: mass", "time.sleep(100)")
        assert f"at app.py:{line_of(script, 'raises')} raise KeyError" in text
        os.kill(int((job.folder / "pid").read_text()), signal.SIGKILL)
        watch(job, "died of SIGKILL", f"last sampled at app.py:{line_of(script, 'sleeps')} ")


def test_deaths_outlast_folding_and_leave_the_statuses_alone(job):
    script = job.script("""
        import os, pathlib, signal, time
        def work(number):
            if number in (3, 4):
                os.kill(os.getpid(), signal.SIGKILL)  # kills
        def run(number):
            if os.fork() == 0:
                work(number)
                os._exit(0)
            return os.wait()[1]
        print([run(number) for number in range(6)])
        spool = pathlib.Path(os.environ["TMPDIR"])
        count = 6
        while not list(spool.glob("*/*.0.0.state")):
            run(0)
            count += 1
            time.sleep(0.002)
        print(count)
    """)
    statuses, count = job.alone("py3.13", script).stdout.splitlines()
    assert statuses == "[0, 0, 0, 9, 9, 0]"
    children = job.summary()["per_rank"][0]["children"]
    assert sum(child["count"] for child in children) == int(count)
    (killed,) = (child for child in children if child["state"] != "exited")
    assert (killed["count"], killed["signal_name"]) == (2, "SIGKILL")
    assert killed["line"] == line_of(script, "kills")
    assert "2 children of rank 0" in job.text()


def test_a_sound_pool_has_no_deaths_to_show(job):
    script = job.script("""
        import multiprocessing, sys
        with multiprocessing.Pool(2) as pool:
            pool.map(abs, range(4))
        sys.exit(0)
    """)
    job.alone("py3.11", script)
    (rank,) = job.summary()["per_rank"]
    assert rank["exception"] is None
    assert not any(child["exception"] for child in rank["children"])
    assert not any(word in job.text() for word in ("died", "exited", "uncaught", "Child"))


@pytest.mark.parametrize(
    ("stack", "ending", "kind", "words"),
    [
        ("debian", "raise ValueError('password=hunter2x')", "ValueError", "an uncaught ValueError"),
        ("conda", "sys.exit(4)", "SystemExit", "called sys.exit(4)"),
    ],
)
def test_an_exception_is_the_cause_and_no_deadlock(job, stack, ending, kind, words):
    script = job.script(f"""
        import sys
        from mpi4py import MPI
        sys.excepthook = lambda *exception: None
        world = MPI.COMM_WORLD
        def check():
            if world.rank == 1:
                {ending}  # ends
        check()
        world.recv(source=2) if world.rank == 0 else world.recv(source=1)
    """)
    with job.start(*job.launch(3, script, stack=stack)) as process:
        watch(job, words, "That is why ranks 0,2 wait.", "MPI_Finalize")
        time.sleep(0.2)
        assert "Deadlock" not in watch(job)
        process.terminate()
        assert process.wait() in (*FAILED, 0, -signal.SIGTERM)
    ranks = recover(job)["per_rank"]
    assert [rank["exception"] for rank in ranks[::2]] == [None, None]
    exception = ranks[1]["exception"]
    assert (exception["type"], exception["line"]) == (kind, line_of(script, "# ends"))
    assert not any(rank["deadlocked"] for rank in ranks)
    assert words in job.text() and "hunter2x" not in job.text() + job.text("--json")
    job.run("mpyprof-anonymize", "trace.h5", "-o", "shared.h5")
    shared = job.summary(trace="shared.h5")["per_rank"][1]["exception"]
    assert (shared["type"], shared["message"]) == (kind, None)


@pytest.mark.parametrize("version", ["py3.9", "py3.14t"])
def test_noting_an_exception_changes_nothing(job, version):
    script = job.script("""
        import json
        class Odd(Exception):
            def __str__(self):
                print("asked")
                return "odd"
        def load(text):
            try:
                json.loads(text)
            except ValueError:
                raise Odd(object())  # raises
        load("{")
    """)
    plain = job.run(python(version), script, status=1)
    profiled = job.alone(version, script, status=1, QUIET=1)
    assert (profiled.stdout, profiled.stderr) == (plain.stdout, plain.stderr)
    exception = job.summary()["per_rank"][0]["exception"]
    assert (exception["type"], exception["message"]) == ("Odd", None)
    assert exception["line"] == line_of(script, "raises")


def test_a_crashing_child_ends_as_it_would_have(job):
    script = job.script("""
        import ctypes, faulthandler, multiprocessing, os, signal
        def crash(with_traceback):
            print(signal.getsignal(signal.SIGSEGV), flush=True)
            if with_traceback:
                faulthandler.enable(open(os.devnull, "w"))
            ctypes.string_at(0)  # crashes
        def free_twice():
            libc = ctypes.CDLL(None)
            libc.malloc.restype = ctypes.c_void_p
            block = ctypes.c_void_p(libc.malloc(100_000))
            [libc.free(block), libc.free(block)]
        for work, arguments in (crash, [False]), (crash, [True]), (free_twice, []):
            child = multiprocessing.Process(target=work, args=arguments)
            child.start()
            child.join()
            print(child.exitcode < 0 if work is free_twice else child.exitcode, flush=True)
    """)
    limited = ["prlimit", "--core=0"]
    plain = job.run(*limited, python("py3.11"), script)
    profiled = job.run(*limited, *job.preload(), python("py3.11"), script)
    assert profiled.stdout == plain.stdout and plain.stdout.count("-11") == 2
    children = job.summary()["per_rank"][0]["children"]
    crashed = [child for child in children if child["signal"] == signal.SIGSEGV]
    exact = [child["line"] for child in crashed if child["line"] and not child["line_sampled"]]
    assert exact == [line_of(script, "crashes")]


def test_children_that_fail_because_their_parent_was_killed_are_no_cause(job):
    script = job.script("""
        import multiprocessing, os, signal, time
        def report(parent):
            os.kill(parent, signal.SIGKILL)
            while os.getppid() == parent:
                time.sleep(0.01)
            time.sleep(0.1)
            raise BrokenPipeError
        multiprocessing.Process(target=report, args=[os.getpid()]).start()
        time.sleep(100)
    """)
    job.alone("py3.13", script, status=-signal.SIGKILL)
    (child,) = recover(job)["per_rank"][0]["children"]
    assert child["exception"]["type"] == "BrokenPipeError"
    assert "BrokenPipeError" not in job.text()
