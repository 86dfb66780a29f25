"""The program cannot tell that it is sampled."""

import pytest
from harness import measured, python, shared, succeeds

PRELUDE = """\
import ctypes, os, sys, time
def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end: sum(range(1000))
def before(): burn(0.1)
def after(): burn(0.2)
"""


def test_handlers_for_every_signal_neither_get_ours_nor_hide_the_frames(job):
    script = job.script("""
        import ctypes, sys
        library = ctypes.CDLL(sys.argv[1])
        def solve(): return library.race_with_handlers(ctypes.c_double(0.6))
        print(solve(), library.own_signal_arrives_once())
    """)
    done = job.alone("py3.13", script, shared("signal_handlers.c"), MODE="sample", SAMPLE_RATE=2000)
    assert done.stdout == "0 1\n"
    summary = job.summary("--tree")
    assert any("solve" in path and path[-1] == "race_with_handlers" for path in summary.paths())
    assert summary.seconds("race_with_handlers") > 0.9 * summary.seconds("solve")


def test_a_sample_while_mmap_is_being_rewritten_does_not_hang(job):
    script = job.script("import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).rewrite_mmap())")
    assert job.alone("py3.13", script, shared("rewritten_mmap.c"), MODE="sample").stdout == "0\n"
    assert "rewrite_mmap" in job.summary().names()


def test_libc_still_carries_setuid_to_every_thread(job):
    script = job.script(
        PRELUDE
        + """\
import threading
worker = threading.Thread(target=after); worker.start()
while worker.is_alive(): os.setuid(os.getuid()); time.sleep(0.001)
print("done")
"""
    )
    assert job.alone("py3.11", script, MODE="sample", SAMPLE_RATE=2000).stdout == "done\n"


def test_a_signal_that_is_due_does_not_outlive_an_exec(job):
    script = job.script(
        PRELUDE
        + """\
for _ in range(20):
    if not (child := os.fork()): burn(0.01); os.execve("/bin/true", ["true"], {})
    print(os.waitpid(child, 0)[1], end="", flush=True)
"""
    )
    assert job.alone("py3.11", script, MODE="sample", SAMPLE_RATE=5000).stdout == "0" * 20


@pytest.mark.parametrize("version", ["py3.12", "py3.13", "py3.14t", "py3.15"])
def test_fork_warns_only_of_the_programs_threads(job, version):
    script = job.script(
        PRELUDE
        + """\
import threading, warnings
os.register_at_fork(after_in_parent=lambda: time.sleep(0.001))
def warnings_of(fork):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if not (child := fork()): os._exit(0)
        os.waitpid(child, 0)
    return len(caught)
before()
print(sum(warnings_of(os.fork) for _ in range(10)), warnings_of(lambda: os.forkpty()[0]))
after()
threading.Thread(target=threading.Event().wait, daemon=True).start()
print(warnings_of(os.fork), os.fork)
"""
    )
    assert job.alone(version, script, MODE="sample").stdout == "0 0\n1 <built-in function fork>\n"
    assert {"before", "after"} <= job.summary().names()


@pytest.mark.parametrize(
    "call",
    [
        "os.unshare(os.CLONE_NEWUSER)",
        """\
import subprocess
with subprocess.Popen(["unshare", "--user", "sh", "-c", "echo; read line"], stdin=-1, stdout=-1, env={}) as other:
    other.stdout.readline()
    os.setns(os.open(f"/proc/{other.pid}/ns/user", os.O_RDONLY), os.CLONE_NEWUSER)""",
    ],
    ids=["unshare", "setns"],
)
def test_a_user_namespace_can_be_entered(job, call):
    if not succeeds("unshare", "--user", "true"):
        pytest.skip("needs the privilege to make a user namespace")
    script = job.script(
        PRELUDE
        + f"""\
before(); first = os.readlink("/proc/self/ns/user")
{call}
after(); print(os.readlink("/proc/self/ns/user") != first)
"""
    )
    assert job.alone("py3.13", script, MODE="sample").stdout == "True\n"
    assert {"before", "after"} <= job.summary().names()


def test_sampling_takes_little_address_space(job):
    script = job.script(
        PRELUDE
        + """\
before(); time.sleep(0.05); after()
print(open("/proc/self/status").read().split("VmSize:")[1].split()[0])
"""
    )
    traced, sampled = (
        int(job.alone("py3.13", script, MODE=mode).stdout) for mode in ("trace", "trace,sample")
    )
    assert sampled - traced < 12 << 10


def test_an_old_kernel_gets_no_signal_and_still_gives_lines(job):
    script = job.script(PRELUDE + "after(); print(repr(open('/proc/self/timers').read()))")
    command = (*job.preload(MODE="sample"), python("py3.13"), script)
    assert job.run("setarch", "--uname-2.6", *command).stdout == "''\n"
    summary = job.summary("--tree", "--lines")
    assert ("<module>", "after", "burn", "<not sampled>") in summary.paths()
    assert ("burn", 4) in {(line["function"], line["line"]) for line in summary["lines"]}
    assert "Linux 5.10" in job.text()


def test_streams_are_flushed_after_the_main_thread_has_exited(job):
    script = job.script(
        PRELUDE + "before(); libc = ctypes.CDLL(None); libc.puts(b'last'); libc.pthread_exit(None)"
    )
    assert job.alone("py3.11", script, MODE="sample").stdout == "last\n"


def test_the_time_after_the_last_tick_shows_as_not_sampled(job):
    """At one tick a second, a tick falls in the first half of each second of the calendar clock."""
    script = job.script("""
        import time
        began = time.monotonic()
        time.sleep(1.5)
        time.sleep((0.8 - time.time()) % 1)
        print(f"ran={time.monotonic() - began}")
    """)
    ran_s = measured(job.alone("py3.11", script, MODE="sample", SAMPLE_RATE=1))["ran"]
    roots = [row for row in job.summary("--tree")["tree"] if row["parent"] is None]
    assert sum(row["mean_s"] for row in roots) > ran_s - 0.2
