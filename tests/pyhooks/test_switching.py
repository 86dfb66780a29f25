"""Over the budget, the hottest functions are switched off, and what matters is still recorded."""

import json

import pytest
from harness import PYTHONS, python, said, usually

# `heat` runs for a processor time, so that any machine spends the allowance and sees some windows.
HOT = """
import mpyprof, os, sys, time
def leaf(action=None):
    if action:
        action()
def pair(action=None):
    leaf(), leaf(action)
def step(is_first=False):
    if is_first:
        with mpyprof.region("keeps step timed"):
            return
    sum(range(2000))
    for _ in range(200):
        pair()
def heat(seconds):
    steps, end = 0, time.process_time() + seconds
    while time.process_time() < end:
        step()
        steps += 1
    return steps
step(is_first=True)
"""
READ = """
import h5py, json
with h5py.File("trace.h5") as trace:
    flags = trace["nodes/flags"][:].tolist()
    events = zip(trace["timeline/node"][:].tolist(), trace["timeline/duration_ns"][:].tolist())
    estimated, counted = 64, 16
    print(json.dumps({
        "estimated_nodes": sum(bool(node & estimated) for node in flags),
        "counted_s": [ns / 1e9 for node, ns in events if flags[node] & counted and ns > 3e8],
    }))
"""
BENEATH = """
import gc
def numbers():
    yield pair()
def fails():
    raise ValueError
def write():
    with mpyprof.region("rare"), open("out", "wb", buffering=0) as file:
        file.write(b"x")
def late_phase():
    end = time.process_time() + 0.2
    while time.process_time() < end:
        sum(range(1000))
steps = heat(1.2)
for _ in range(3):
    pair(write)
pair(map(time.sleep, [0.5]).__next__)
leaf(late_phase)
try:
    pair(fails)
except ValueError:
    pair(gc.collect), list(numbers())
print(steps)
"""


@pytest.fixture(autouse=True)
def tight_budget(job):
    """The budget grows with the wall time, of which a busy machine gives a test much more."""
    job.env["MPYPROF_OVERHEAD"] = "1%"


def read_trace(job):
    return json.loads(job.run(python("py3.11"), job.script(READ, "read.py")).stdout)


def estimated_nodes(job):
    return read_trace(job)["estimated_nodes"]


@pytest.mark.parametrize("interpreter", usually(["py3.9", "py3.11", "py3.12", "py3.14t"], *PYTHONS))
def test_counts_are_estimated_and_paths_stay_whole(job, interpreter):
    steps = int(job.alone(interpreter, job.script(HOT + BENEATH)).stdout)
    assert estimated_nodes(job)
    summary = job.summary("--tree", "--per-rank")
    summary.assert_tree_adds_up()
    assert summary.calls("pair") == [pytest.approx(200 * steps, rel=0.1)]
    assert summary.calls("leaf") == [pytest.approx(400 * steps, rel=0.1)]
    assert summary.calls("step") == [steps + 1]
    assert summary.calls("rare") == [3]
    paths = summary.paths()
    above = ("<module>", "pair", "leaf")
    assert (*above, "write", "rare", "write") in paths
    assert paths["<module>", "leaf", "late_phase"]["mean_s"] > 0.1
    assert paths[above]["exclusive_mean_s"] > 0.3
    # The sleep is on the timeline for both `pair` and `leaf`.
    assert len(read_trace(job)["counted_s"]) >= 2
    assert not any(path.count("pair") > 1 or path.count("step") > 1 for path in paths)


@pytest.mark.parametrize("stack", ["debian", "conda"])
def test_mpi_calls_beneath_stay_exact(job, stack):
    script = """
from mpi4py import MPI
heat(1)
for _ in range(1000):
    pair(MPI.COMM_WORLD.Barrier), leaf(MPI.COMM_WORLD.Barrier)
"""
    job.mpirun(1, job.script(HOT + script), stack=stack)
    assert estimated_nodes(job)
    paths = job.summary("--tree").paths()
    barriers = {path[1:-1] for path in paths if path[-1] == "MPI_Barrier"}
    assert barriers == {("pair", "leaf"), ("leaf",)}
    assert job.summary("--per-rank").calls("MPI_Barrier") == [2000]


@pytest.mark.parametrize("interpreter", ["py3.11", "py3.13", "py3.14t"])
def test_threads_recursion_pauses_and_forks(job, interpreter):
    script = """
import threading
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
def after():
    with mpyprof.region("after"):
        pass
def pause():
    mpyprof.pause(), step(), mpyprof.resume(), after()
def in_child():
    pass
def fork():
    if os.fork():
        os.wait()
    else:
        in_child(), in_child(), os._exit(0)
threads = [threading.Thread(target=heat, args=(0.8,)) for _ in range(2)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
print(fibonacci(30))
pair(pause), pair(fork), after()
"""
    assert job.alone(interpreter, job.script(HOT + script)).stdout == "832040\n"
    assert estimated_nodes(job)
    summary = job.summary("--tree", "--per-rank")
    summary.assert_tree_adds_up()
    assert summary.calls("in_child") == [2]
    callers = {path[1:-2] for path in summary.paths() if path[-2:] == ("after", "after")}
    assert callers == {(), ("pair", "leaf", "pause")}


@pytest.mark.parametrize("interpreter", ["py3.10", "py3.12"])
def test_windows_hear_every_way_of_calling(job, interpreter):
    script = """
class Thing:
    def __init__(self):
        pass
    def __getitem__(self, index):
        pass
    @property
    def size(self):
        pass
def numbers():
    yield
def pair():
    leaf(), Thing()[0], Thing().size
    for _ in numbers():
        pass
heat(1.2)
"""
    job.alone(interpreter, job.script(HOT + script))
    assert estimated_nodes(job)
    summary = job.summary("--per-rank")
    calls = {"Thing.__init__": 2, "Thing.__getitem__": 1, "Thing.size": 1, "numbers": 2}
    for name, times in calls.items():
        assert summary.calls(name) == [pytest.approx(times * summary.calls("leaf")[0], rel=0.1)]


@pytest.mark.parametrize("interpreter", ["py3.11", "py3.13"])
def test_deep_recursion_greenlets_and_cprofile(job, interpreter):
    script = """
import cProfile, greenlet, pstats
sys.setrecursionlimit(30_000)
def descend(depth, action=None):
    return descend(depth - 1, action) if depth else leaf(action)
def write():
    with open("out", "wb", buffering=0) as file:
        file.write(b"x")
def switch():
    greenlet.greenlet(lambda: (step(), pair(write))).switch(), write()
end = time.process_time() + 0.8
while time.process_time() < end:
    descend(20)
descend(20_000, write), descend(3, write), pair(switch)
profile = cProfile.Profile()
profile.runcall(step)
print(*(row[0] for key, row in pstats.Stats(profile).stats.items() if key[2] == "leaf"))
"""
    assert job.alone(interpreter, job.script(HOT + script)).stdout == "400\n"
    assert estimated_nodes(job)
    paths = job.summary("--tree").paths()
    assert ("<module>", *["descend"] * 4, "leaf", "write", "write") in paths
    assert ("<module>", "pair", "leaf", "switch", "write", "write") in paths


def test_a_killed_process_has_estimates(job):
    script = "print(heat(1.2), flush=True)\nos.kill(os.getpid(), 9)"
    steps = int(job.alone("py3.13", job.script(HOT + script), status=-9).stdout)
    job.wait_for_keeper()
    job.run("mpyprof-recover", *job.checkpoints())
    assert estimated_nodes(job)
    assert job.summary("--per-rank").calls("leaf") == [pytest.approx(400 * steps, rel=0.1)]


def test_another_tools_stopped_events_stay_stopped(job):
    script = """
heat(1)
starts = []
def on_start(code, offset):
    starts.append(code.co_name)
    return sys.monitoring.DISABLE
sys.monitoring.use_tool_id(1, "coverage")
sys.monitoring.register_callback(1, sys.monitoring.events.PY_START, on_start)
sys.monitoring.set_events(1, sys.monitoring.events.PY_START)
heat(0.3)
print(*starts)
"""
    assert job.alone("py3.13", job.script(HOT + script)).stdout == "heat step pair leaf\n"
    assert estimated_nodes(job)


@pytest.mark.parametrize(
    ("interpreter", "seconds", "setting"),
    [
        ("py3.13", 0.02, {"OVERHEAD": "2%"}),
        ("py3.11", 0.02, {"OVERHEAD": "0.5percent"}),
        ("py3.13", 0.6, {"OVERHEAD": "unlimited"}),
        ("py3.11", 0.6, {"OVERHEAD": "100%"}),
        ("py3.11", 0.6, {"TIMING": "all"}),
    ],
)
def test_counts_within_the_budget_are_exact(job, interpreter, seconds, setting):
    result = job.alone(interpreter, job.script(f"{HOT}print(heat({seconds}))"), **setting)
    assert not any("OVERHEAD" in line for line in said(result))
    assert job.summary("--per-rank").calls("leaf") == [400 * int(result.stdout)]
    assert not estimated_nodes(job)


@pytest.mark.parametrize("spelling", ["2", "0.02", "-1%", "lots"])
def test_an_unclear_budget_is_refused(job, spelling):
    result = job.alone("py3.11", "-c", "pass", OVERHEAD=spelling)
    assert any("MPYPROF_OVERHEAD" in line and "2%" in line for line in said(result))
