"""`stress_sampler.py LIBRARY ANOTHER SECONDS`: prints what went wrong, which should be nothing."""

import copy
import ctypes
import os
import signal
import sys
import threading
import time

native = ctypes.CDLL(sys.argv[1])
seconds, failures, alarms = float(sys.argv[3]), [], []
end = time.monotonic() + seconds


def churn():
    while time.monotonic() < end:
        if not native.churn(os.fsencode(sys.argv[2])):
            failures.append("churn")


def block():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPROF])
    failures.extend(["interrupted"] * native.block_often(ctypes.c_double(seconds)))


def dive(depth):
    yield from dive(depth - 1) if depth else [copy.deepcopy([[1]] * 9)]


signal.signal(signal.SIGPROF, lambda *_: alarms.append(1))
signal.siginterrupt(signal.SIGPROF, False)
# One thread churns: glibc itself hangs a child that was forked during another thread's dlopen.
threads = [threading.Thread(target=target) for target in (churn, block)]
for thread in threads:
    thread.start()
signal.setitimer(signal.ITIMER_PROF, 0.02, 0.02)
rounds = 0
while time.monotonic() < end:
    rounds += 1
    brief = threading.Thread(target=list, args=[dive(rounds % 200)])
    brief.start()
    exec(f"def generated(): return sum(range({rounds % 999}))\ngenerated()")
    brief.join()
signal.setitimer(signal.ITIMER_PROF, 0)
for thread in threads:
    thread.join()
print(failures + ([] if len(alarms) > seconds else ["no alarms"]))
