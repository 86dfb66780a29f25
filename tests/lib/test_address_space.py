"""The recorder takes address space only as it needs it."""

from harness import python

SIZES = """
    import threading, time
    def size():
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmSize"))
    print(size())
    threading.stack_size(256 << 10)
    go = threading.Event()
    threads = [threading.Thread(target=go.wait) for _ in range(100)]
    for thread in threads: thread.start()
    time.sleep(0.3)  # until the sampler has seen them all
    print(size())
    go.set()
"""


def test_address_space_at_the_start_and_for_each_thread(job):
    script = job.script(SIZES)
    job.env["MALLOC_ARENA_MAX"] = "1"
    plain = job.run(python("py3.13"), script).stdout.split()
    recorded = job.alone("py3.13", script).stdout.split()
    at_start_kib, with_threads_kib = (int(a) - int(b) for a, b in zip(recorded, plain))
    assert at_start_kib < 32 << 10
    assert (with_threads_kib - at_start_kib) / 100 < 200


def test_spool_grows_in_place_among_the_programs_mappings(job):
    script = job.script("""
        import mmap
        kept = []
        for i in range(20000):
            exec(f"def f{i}(): pass\\nf{i}()")
            if i % 100 == 0: kept.append(mmap.mmap(-1, 1 << 20))
    """)
    job.alone("py3.13", script)
    summary = job.summary()
    assert (summary.calls("f19999"), summary["per_rank"][0]["shortfalls"]) == ([1], 0)
