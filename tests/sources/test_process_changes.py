"""A program may change its user, capabilities or namespaces, and sampling goes on or says not."""

import os
import re
import shlex

import pytest
from harness import needs_namespaces, python, said

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs the privilege to change user")

MISSING = "Sampling stopped or could not start"
PRELUDE = """\
import ctypes, os, resource, sys, time
libc = ctypes.CDLL("libc.so.6", use_errno=True)
NOBODY, SETGID, SETUID, NEWUSER, NEWPID = 65534, 1 << 6, 1 << 7, 0x10000000, 0x20000000
def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end: sum(range(1000))
def after():
    end = time.thread_time() + 0.15
    while time.thread_time() < end: sum(range(1000))
def keep_capabilities(): assert libc.prctl(8, 1, 0, 0, 0) == 0
def sets(mask): return (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)(mask, mask)
def capset(mask): assert libc.capset(*sets(mask)) == 0
def bare(x86_64, aarch64, *arguments):
    assert libc.syscall(x86_64 if os.uname().machine == "x86_64" else aarch64, *arguments) == 0
def privileges():
    found = set()
    for task in os.listdir("/proc/self/task"):
        try: lines = open(f"/proc/self/task/{task}/status").readlines()
        except OSError: continue
        found.add("".join(l for l in lines if l.startswith(("Uid", "Gid", "Groups", "Cap", "NoNew"))))
    return sorted(found)
def wait_until_alike():
    end = time.monotonic() + 20
    while len(privileges()) > 1 and time.monotonic() < end: time.sleep(0.01)
def fork(work=lambda: None):
    if not (child := os.fork()): work(); os._exit(0)
    return os.waitpid(child, 0)[1]
burn(0.05)
"""
KEPT = "keep_capabilities(); os.setuid(NOBODY); capset(SETGID | SETUID)\n"
CHANGES = {
    "plain": "os.setgroups([]); os.setgid(NOBODY); os.setuid(NOBODY)",
    "kept": KEPT + "os.setgid(NOBODY)",
    "every call": """
calls = [("setgid", 1), ("setegid", 2), ("setregid", 3, 4), ("setresgid", 5, 6, 7),
         ("setgroups", 0, None), ("initgroups", b"root", 8), ("seteuid", 9),
         ("setreuid", 10, 11), ("setresuid", 12, 13, 14), ("setuid", 15)]
keep_capabilities(); os.setuid(NOBODY)
for name, *arguments in calls:
    for mask in (0, SETGID | SETUID):
        head, words = sets(SETGID | SETUID); words[0] = mask; bare(126, 91, head, words)
        print(name, getattr(libc, name)(*arguments), ctypes.get_errno())
""",
    "refused": "capset(0); print(libc.setuid(NOBODY), libc.setgid(NOBODY), ctypes.get_errno())",
    "capabilities": "libc.prctl(24, 21, 0, 0, 0); capset(SETGID); libc.prctl(38, 1, 0, 0, 0)",
    "for files": "libc.setfsgid(NOBODY); libc.setfsuid(NOBODY)",
    "bare capset": "bare(126, 91, *sets(SETGID)); wait_until_alike()",
    "and back": "for _ in range(50): os.seteuid(NOBODY); os.seteuid(0)",
}


def run_beside_plain(job, change, version="py3.11"):
    script = job.script(f"{PRELUDE}{change}\nprint(privileges()); after()\n")
    done = job.alone(version, script)
    assert done.stdout == job.run(python(version), script).stdout
    if not job.trace.exists():
        (command,) = re.findall(r"the run is kept: (.*) -o TRACE", done.stderr)
        job.run(*shlex.split(command), "-o", "trace.h5")
    return done


def sampled_functions(job):
    return {line["function"] for line in job.summary("--lines")["lines"]}


@needs_root
@pytest.mark.parametrize("change", CHANGES)
def test_every_thread_has_the_programs_privileges(job, change):
    run_beside_plain(job, CHANGES[change])
    assert "after" in sampled_functions(job)
    assert MISSING not in job.text()


@needs_root
def test_the_sampler_ends_if_it_cannot_follow_a_bare_change_of_user(job):
    run_beside_plain(job, "bare(117, 147, NOBODY, NOBODY, NOBODY); wait_until_alike()")
    assert MISSING in job.text()


@needs_root
def test_the_spool_has_room_after_a_change_of_user(job):
    work = "for i in range(3000): exec(f'def f{i}(): pass\\nf{i}()')"
    run_beside_plain(job, f"os.setuid(NOBODY)\n{work}")
    assert job.summary().calls("f2999") == [1]


@needs_root
def test_a_limit_on_threads_is_reported_and_lines_do_not_mislead(job):
    script = job.script(
        PRELUDE
        + """\
def solve():
    sum(range(5_000_000))
    resource.setrlimit(resource.RLIMIT_NPROC, (0, 0))
    keep_capabilities(); os.setresuid(NOBODY, NOBODY, NOBODY); capset(SETUID)
    sum(range(50_000_000))
solve()
"""
    )
    (line,) = said(job.alone("py3.11", script))
    job.run(*shlex.split(re.findall(r"kept: (.*) -o", line)[0]), "-o", "trace.h5")
    assert MISSING in job.text()
    assert "solve" not in {line["function"] for line in job.summary()["hot_lines"]}


@needs_namespaces("--pid")
@pytest.mark.parametrize("version", ["py3.11", "py3.13"])
def test_parent_and_child_are_sampled_after_a_new_pid_namespace(job, version):
    run_beside_plain(
        job,
        """\
def in_child():
    end = time.thread_time() + 0.15
    while time.thread_time() < end: sum(range(1000))
    print(os.getpid(), flush=True)
assert libc.unshare(NEWPID) == 0
print(fork(in_child), os.readlink("/proc/self/ns/pid") == os.readlink("/proc/self/ns/pid_for_children"))""",
        version,
    )
    assert {"in_child", "after"} <= sampled_functions(job)
    assert MISSING not in job.text()


@needs_namespaces("--user", "--pid")
def test_a_sampler_that_cannot_start_again_is_reported(job):
    run_beside_plain(job, "assert libc.unshare(NEWUSER | NEWPID) == 0")
    assert MISSING in job.text()
    assert job.summary("--per-rank")["per_rank"][0]["shortfalls"] == 16384
    assert job.summary().calls("after") == [1]


def test_a_fork_that_bypasses_python_is_reported(job):
    fork = (
        "if child := ctypes.PyDLL(None).fork(): os.waitpid(child, 0)\nelse: after(); libc.exit(0)"
    )
    run_beside_plain(job, fork)
    assert MISSING in job.text()
