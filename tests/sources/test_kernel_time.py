"""Time in the kernel, and the finding page_faults."""

import pytest
from trace_reader import table

IN_KERNEL = 5


def page_faults(job):
    return [f for f in job.summary()["findings"] if f["kind"] == "page_faults"]


def share_in_kernel(job, line, in_fault):
    sites = table(job.trace, "functions")
    rows = [row for row in table(job.trace, "line_samples") if sites[row["site"]]["line"] == line]
    chosen = [row for row in rows if (row["state"], row["in_fault"]) == (IN_KERNEL, in_fault)]
    return sum(row["samples"] for row in chosen) / sum(row["samples"] for row in rows)


@pytest.mark.parametrize("items", [300_000, 6_000_000], ids=["trimmed", "mapped"])
def test_temporaries_that_are_faulted_in_again(job, items):
    script = f"""
        import resource, time
        import numpy as np
        u = np.ones({items})
        while time.thread_time() < 1.2:
            np.dot((u + 1) * (u - 1), (u + 2) * (u - 2))
            sum(range({items} // 2))
        use = resource.getrusage(resource.RUSAGE_SELF)
        print(use.ru_minflt, use.ru_stime)
    """
    faults, system_s = map(float, job.alone("py3.11", job.script(script)).stdout.split())
    (rank,) = table(job.trace, "ranks")
    assert faults <= rank["page_faults"] < faults + 5000
    assert system_s - 0.01 <= rank["system_ns"] / 1e9 < system_s + 0.3
    assert share_in_kernel(job, 6, in_fault=1) > 0.1 > share_in_kernel(job, 7, in_fault=1)
    (finding,) = page_faults(job)
    assert "app.py:6" in finding["evidence"]
    assert "MALLOC_TRIM_THRESHOLD_" in finding["advice"]


def test_first_touches_and_system_calls_are_no_such_fault(job):
    script = """
        import os, time
        kept = [b"x" * (1 << 20) for i in range(300)]
        zeros, buffer = os.open("/dev/zero", os.O_RDONLY), bytearray(1 << 24)
        end = time.thread_time() + 0.5
        while time.thread_time() < end: os.readv(zeros, [buffer])
    """
    job.alone("py3.11", job.script(script))
    assert share_in_kernel(job, 3, in_fault=1) > 0.2
    assert share_in_kernel(job, 6, in_fault=0) > 0.7
    assert page_faults(job) == []


def test_reading_a_mapped_file_again_and_again_is_no_such_fault(job):
    (job.folder / "data").write_bytes(bytes(1 << 24))
    script = """
        import mmap, time
        with open("data", "rb") as file:
            while time.thread_time() < 0.5:
                with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                    data[::4096]
    """
    job.alone("py3.11", job.script(script))
    assert page_faults(job) == []
