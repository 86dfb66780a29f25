"""Waits for the GIL in real interpreters, against the times that the programs measure."""

import json

import pytest
from harness import ENV, PYTHONS, compiled

# A call through PyDLL keeps the GIL, so the wait does not depend on the machine's load. The long
# switch interval keeps the holder from taking the GIL before the main thread sleeps.
PLANTED = """
    import ctypes, json, sys, threading, time
    libc, gate = ctypes.PyDLL(None), threading.Lock()
    def hold():
        gate.acquire(); sys.setswitchinterval(0.005)
        libc.usleep(500_000)
    def wait():
        began = time.monotonic(); gate.release()
        time.sleep(0.2)
        return time.monotonic() - began - 0.2
    def run():
        gate.acquire(); sys.setswitchinterval(60)
        thread = threading.Thread(target=hold)
        thread.start()
        before = queued()
        waited = wait()
        no_core = queued() - before
        thread.join()
        return waited - no_core, waited
    def queued():
        return int(open("/proc/thread-self/schedstat").read().split()[1]) / 1e9
"""
WAITS_AT = 9

TAKING_TURNS = """
    import json, os, threading, time
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:{cores}])
    lives = []
    def spin():
        began, until = time.monotonic(), time.thread_time() + 0.2
        while time.thread_time() < until:
            sum(range(1000))
        lives.append((began, time.monotonic()))
    threads = [threading.Thread(target=spin) for _ in range(2)]
    for thread in threads: thread.start()
    for thread in threads: thread.join()
    print(json.dumps(min(end for _, end in lives) - max(began for began, _ in lives)))
"""


def waiting_s(summary, **columns):
    rows = [row for row in summary["ledger"] if row["class"] == "gil"]
    return sum(row["time_s"] for row in rows if columns.items() <= row.items())


def gil_findings(summary):
    return [finding for finding in summary["findings"] if finding["kind"] == "gil"]


def check_planted_wait(job, result):
    summary = job.summary("--ledger")
    least_s, most_s = json.loads(result.stdout)
    assert 0.9 * least_s < waiting_s(summary, thread=0, line=WAITS_AT) < 1.1 * most_s
    own_s = sum(
        row["time_s"]
        for row in summary["ledger"]
        if row["function"] == "wait" and row["class"] != "gil"
    )
    assert own_s < 0.2 + most_s - 0.9 * least_s


@pytest.mark.parametrize("version", [name for name in PYTHONS if not name.endswith("t")])
def test_a_wait_is_measured_and_is_not_the_waiting_functions_own_time(job, version):
    script = job.script(PLANTED + "    print(json.dumps(run()))")
    check_planted_wait(job, job.alone(version, script))


def test_a_shared_build(job):
    home = (ENV / "py3.13").resolve()
    library = (f"-L{home}/lib", f"-Wl,-rpath,{home}/lib", "-lpython3.13")
    program = compiled("python_main.c", *library, compiler="cc")
    script = job.script(PLANTED + "    print(json.dumps(run()))")
    check_planted_wait(job, job.run(*job.preload(), program, script, env={"PYTHONHOME": str(home)}))


@pytest.mark.parametrize("mode", ["sample", "trace,sample"])
def test_a_sampled_run_counts_the_wait_once(job, mode):
    script = job.script(PLANTED + "    print(json.dumps(run()))")
    least_s, most_s = json.loads(job.alone("py3.12", script, MODE=mode).stdout)
    summary = job.summary("--ledger")
    assert 0.9 * least_s < waiting_s(summary, thread=0, line=WAITS_AT) < 1.1 * most_s


def test_a_free_threaded_build_has_no_wait(job):
    job.alone("py3.14t", job.script(PLANTED + "    run()"))
    summary = job.summary("--ledger")
    assert summary.calls("wait") == [1]
    assert waiting_s(summary) == 0


@pytest.mark.parametrize(("version", "cores"), [("py3.11", 2), ("py3.13", 1)])
def test_of_two_threads_that_run_python_one_always_waits(job, version, cores):
    result = job.alone(version, job.script(TAKING_TURNS.format(cores=cores)))
    summary = job.summary("--ledger")
    together_s = json.loads(result.stdout)
    assert waiting_s(summary, function="spin") == pytest.approx(together_s, rel=0.1)


def test_the_holder_is_found_in_a_pools_child(job):
    script = job.script("""
        import ctypes, multiprocessing, threading
        libc = ctypes.PyDLL(None)
        def hold():
            for _ in range(40):
                libc.usleep(10_000)
        def task():
            threads = [threading.Thread(target=hold) for _ in range(2)]
            for thread in threads: thread.start()
            for thread in threads: thread.join()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            pool.apply(task)
    """)
    job.alone("py3.13", script)
    (finding,) = gil_findings(job.summary())
    assert finding["user_line"]["line"] == 6
    assert "2 threads of a child process" in finding["evidence"]
    assert finding["saving_s"] == pytest.approx(0.4, rel=0.25)


def test_a_helper_that_holds_a_rank_up_is_the_cause(job):
    script = job.script("""
        import ctypes, threading, time
        from mpi4py import MPI
        libc = ctypes.PyDLL(None)
        done = False
        def monitor():
            while not done:
                libc.usleep(10_000)
        if MPI.COMM_WORLD.rank == 1:
            threading.Thread(target=monitor).start()
        for step in range(30):
            time.sleep(0.002)
            MPI.COMM_WORLD.Barrier()
        done = True
    """)
    job.mpirun(2, script)
    findings = job.summary()["findings"]
    assert [(f["rank"], f["user_line"]["line"]) for f in findings if f["kind"] == "gil"] == [(1, 8)]
    assert not [finding for finding in findings if "imbalance" in finding["kind"]]


def test_threads_that_wait_through_a_fork_and_the_exit_do_no_harm(job):
    script = job.script("""
        import os, sys, threading, warnings
        warnings.simplefilter("ignore")
        sys.setswitchinterval(1e-5)
        def spin():
            while True:
                sum(range(100))
        for _ in range(3):
            threading.Thread(target=spin, daemon=True).start()
        for _ in range(3):
            if not (child := os.fork()):
                thread = threading.Thread(target=sum, args=[range(100_000)])
                thread.start()
                thread.join()
                os._exit(5)
            assert os.WEXITSTATUS(os.waitpid(child, 0)[1]) == 5
        sys.exit(3)
    """)
    job.alone("py3.12", script, status=3)
    assert waiting_s(job.summary("--ledger"), function="spin") > 0


def test_threads_that_release_the_gil_and_share_a_core_hardly_wait(job):
    script = job.script("""
        import hashlib, os, threading, time
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        data = bytes(1 << 24)
        def digest():
            while time.thread_time() < 0.2:
                hashlib.sha512(data)
        threads = [threading.Thread(target=digest) for _ in range(2)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
    """)
    job.alone("py3.12", script)
    summary = job.summary("--ledger")
    assert waiting_s(summary, function="digest") < 0.1 * summary.seconds("digest")
    assert not gil_findings(summary)
