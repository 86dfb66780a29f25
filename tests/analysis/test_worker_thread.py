"""A rank whose MPI runs on a worker thread is analysed as if the main thread had run it."""

import pytest
from trace_reader import table

SOLVER = """
    import threading, time
    from concurrent.futures import ThreadPoolExecutor
    from mpi4py import MPI
    world = MPI.COMM_WORLD
    def work():
        time.sleep(0.002 + 0.1 * world.rank)
    def steps(count):
        for step in range(count):
            work()
            world.Barrier()
    world.Barrier()
"""
STARTS = {
    "pool": """
    with ThreadPoolExecutor(1) as pool:
        pool.submit(steps, 8).result()
    """,
    "watched": """
    thread = threading.Thread(target=steps, args=(8,))
    thread.start()
    while thread.is_alive():
        thread.join(0.01)
    world.Barrier()
    """,
    "by turns": """
    with ThreadPoolExecutor(1) as pool:
        for turn in range(2):
            pool.submit(steps, 4).result()
            world.Barrier()
    """,
}


@pytest.mark.parametrize("start", STARTS)
def test_the_worker_stands_for_its_rank(job, start):
    job.mpirun(2, job.script(SOLVER + STARTS[start]))
    summary = job.summary("--waits")
    assert summary["efficiency"]["load_balance"] < 0.8
    assert (summary["verdict"]["slowest_rank"], summary["verdict"]["function"]) == (1, "work")
    assert summary.finding(kind="imbalance", name="work")["rank"] == 1
    assert summary["critical_path"][0]["name"] == "work"
    assert summary["matching"]["unmatched_collectives"] == 0
    assert [phase["steps"] for phase in summary["phases"] if phase["name"] == "main loop"] == [8]
    assert summary["hot_lines"][0]["line"] == 7
    assert all(rank["import_s"] > 0 for rank in summary["per_rank"])


def test_a_thread_that_communicates_beside_a_busy_main_thread_does_not(job):
    script = """
        import threading, time
        from mpi4py import MPI
        def beat():
            for beat in range(20):
                MPI.COMM_SELF.Barrier()
                time.sleep(0.01)
        thread = threading.Thread(target=beat)
        thread.start()
        while time.thread_time() < 0.5:
            sum(range(1000))
        thread.join()
    """
    job.mpirun(1, job.script(script))
    (main,) = (thread for thread in table(job.trace, "threads") if thread["main"])
    assert main["thread_id"] == main["pid"]
