"""The thread that flushes CUPTI's buffers follows a change of user, as the sampler's does."""

import os

import pytest
from gpu_jobs import run, with_gpu


@pytest.mark.skipif(os.geteuid() != 0, reason="needs the privilege to change user")
def test_a_change_of_group_with_kept_capabilities(job):
    done = run(with_gpu(job), """
        gpu, libc = device.Device(), ctypes.CDLL(None)
        gpu.spin(0.001)
        libc.prctl(8, 1, 0, 0, 0)
        os.setuid(65534)
        both = 1 << 6 | 1 << 7
        libc.capset((ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)(both, both))
        os.setgid(65534)
        os.setuid(0)
        gpu.spin(0.001)
        gpu.wait()
        print(os.getgid(), len(os.listdir("/proc/self/task")))
    """, SAMPLE_RATE=0)  # fmt: skip
    assert done.stdout == "65534 2\n"
