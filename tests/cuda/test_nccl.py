"""Ranks that wait for each other's kernels, in NCCL and in MPI."""

import importlib
import json
import sys

import pytest
from gpu_jobs import line_of, rows, script, with_gpu
from harness import PREFIX, between, python, said, wait_until
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace
from playwright.sync_api import sync_playwright

sys.path.append(str(PREFIX / "lib/mpyprof/python"))
mpyprof = importlib.import_module("mpyprof")

BY_MPI = """
    from mpi4py import MPI
    world = MPI.COMM_WORLD
    rank, share = world.rank, world.bcast
"""
# PyTorch's fake back end stands for NCCL's, which does not start without a GPU.
BY_TORCH = """
    import torch.distributed as dist
    import torch.testing._internal.distributed.fake_pg
    store, rank, _ = next(dist.rendezvous("env://"))
    dist.init_process_group("fake", rank=rank, world_size=2, store=store)
    def share(value):
        store.set(f"id{rank}", value)
        store.get(f"id{1 - rank}")
        return store.get("id0")
"""
# The communicator numbers the ranks the other way round. The kernels are long beside a wait for a core.
START = """
    gpu = device.Device(rank)
    stream = gpu.stream()
    nccl = device.Communicator(gpu, stream, 1 - rank, 2, share)
    def prepare():
        gpu.spin(0.01, stream)
    def compute():
        gpu.spin(0.01, stream)
        gpu.spin(0.06 if rank == 1 else 0.01, stream, kernel=1)  # slow
    def finish():
        gpu.wait()
"""
STEPS = """
    began = time.monotonic()
    for _ in range(30):
        prepare()
        compute()
        nccl.all_reduce(10**6)  # reduce
        finish()
    with open(f"{os.environ['TMPDIR']}/steps.{rank}", "w") as times:
        print(time.monotonic() - began, file=times)
"""


def as_planted(job, seconds):
    """Equals a planted time, but for what the steps took beyond rank 1's kernels of 2.4 s."""
    lost_s = float((job.spool / "steps.1").read_text()) - 2.4
    return between(0.9 * seconds - lost_s, 1.1 * seconds + lost_s)


def assert_rank_1_is_blamed(job, summary, wait_line):
    first = summary.finding(kind="imbalance")
    assert (first["kind"], first["rank"], first["name"]) == ("imbalance", 1, "compute")
    assert (first["user_line"]["line"], first["wait_line"]["line"]) == (
        line_of(job, "slow"),
        line_of(job, wait_line),
    )
    assert "spin<2>" in first["lines"][0] and first["saving_s"] == as_planted(job, 1.5)
    quick, slow = summary["per_rank"]
    assert quick["comm_s"] - slow["comm_s"] == as_planted(job, 1.5)
    assert quick["device_wait_s"] == as_planted(job, 0.9)
    assert slow["device_wait_s"] == as_planted(job, 2.4)


@pytest.fixture(scope="module")
def late(module_job):
    job = with_gpu(module_job)
    ending = """
    nccl.all_gather(10**6)
    (nccl.send if rank else nccl.recv)(500, rank)
    gpu.wait()
    """
    assert said(job.mpirun(2, script(job, BY_MPI + START + STEPS + ending))) == [
        f"wrote {job.trace}"
    ]
    return job


def test_a_longer_kernel_before_an_all_reduce_is_the_cause(late):
    summary = late.summary("--gpu", "--tree")
    assert_rank_1_is_blamed(late, summary, "reduce")
    summary.assert_tree_adds_up()
    assert summary.calls("nccl:all_reduce") == [30, 30]
    assert summary.function("nccl:all_reduce")["bytes"] == [30 * 4 * 10**6] * 2
    assert summary.messages()[1, 0] == (1, 2000)
    assert summary["per_rank"][0]["mpi_s"] < summary["per_rank"][0]["comm_s"] - 1
    text = late.text("--waits")
    assert "unmatched" not in text and "not matched" not in text
    assert "hidden behind other work" in late.text() and len(late.text().splitlines()) <= 40


def test_bandwidths_are_those_of_nccl_tests(late):
    transfers = {row["name"]: row for row in late.summary("--gpu")["gpu"]["transfers"]}
    reduced, gathered = transfers["nccl:all_reduce RING/LL"], transfers["nccl:all_gather RING/LL"]
    assert (reduced["algorithm_bytes_per_s"], reduced["bus_bytes_per_s"]) == pytest.approx(
        (1e10, 1e10), rel=0.02
    )
    assert (gathered["algorithm_bytes_per_s"], gathered["bus_bytes_per_s"]) == pytest.approx(
        (2e10, 1e10), rel=0.02
    )


def test_pandas_otf2_and_diff_have_device_events(late):
    with mpyprof.open(late.trace) as trace:
        assert trace.events(rank=1)["name"].value_counts()["spin<2>"] == 30
        reduced = trace.collectives.query("name == 'nccl:all_reduce' and rank == 0")
        assert reduced["sequence"].tolist() == list(range(1, 31)) and set(reduced["members"]) == {
            (0, 1)
        }
        assert (reduced["done_s"] - reduced["start_s"])[1:].median() == pytest.approx(
            0.0504, rel=0.05
        )
    late.run("mpyprof-export", "--to=otf2", "trace.h5", "-o", "otf2")
    printed = late.run("sh", "-c", "otf2-print -Werror otf2/*.otf2").stdout
    assert sum("ENTER" in line and '"spin<2>"' in line for line in printed.splitlines()) == 60
    assert "spin<2>" in late.run("mpyprof-diff", "--json", "trace.h5", "--vs", "trace.h5").stdout


def test_perfetto_and_the_report_have_streams_and_arrows(late):
    late.run("mpyprof-export", "--to=perfetto", "trace.h5", "-o", "out.pftrace")
    packets = Trace.FromString((late.folder / "out.pftrace").read_bytes()).packet
    names = {p.track_descriptor.uuid: p.track_descriptor.name for p in packets}
    flows = {}
    for packet in packets:
        if packet.track_event.name == "launch":
            flows.setdefault(packet.track_event.flow_ids[0], []).append(
                names[packet.track_event.track_uuid]
            )
    assert list(flows.values()).count(["", "GPU 0 stream 13"]) == 2 * (4 * 30 + 2)
    late.run("mpyprof-report", "trace.h5", "-o", "report.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path="/usr/bin/chromium")
        page = browser.new_page()
        page.goto((late.folder / "report.html").as_uri())
        text, shown = page.inner_text("body"), json.loads(page.text_content("#data"))["shown"]
        assert page.get_attribute("body", "data-drawn-ms")
        browser.close()
    assert "GPU busy" in text and "GPU 0 stream 13" in [row["name"] for row in shown[1]["threads"]]
    assert (
        len(shown[1]["launches"]) == 4 * 30 + 2 + 2
        and min(arrow[5] for arrow in shown[1]["launches"]) >= 0
    )


def test_the_same_under_torchrun(job):
    launcher = [
        python("torch2.9"),
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--nproc-per-node=2",
    ]
    done = with_gpu(job).run(*job.preload(), *launcher, script(job, BY_TORCH + START + STEPS))
    assert said(done) == [f"wrote {job.trace}"]
    assert_rank_1_is_blamed(job, job.summary(), "reduce")


def test_a_wait_in_mpi_is_blamed_on_the_line_that_launched(job):
    steps = STEPS.replace(
        "nccl.all_reduce(10**6)  # reduce", "finish(); world.Barrier()  # barrier"
    )
    with_gpu(job).mpirun(2, script(job, BY_MPI + START + steps))
    assert_rank_1_is_blamed(job, job.summary(), "barrier")


def test_communication_behind_a_kernel_is_hidden_and_a_monitor_hears_of_it(job):
    done = with_gpu(job).mpirun(2, script(job, BY_MPI + START + """
    import mpyprof
    other, records = gpu.stream(), []
    with mpyprof.CommMonitor().start(lambda r: r.name.startswith("nccl") and records.append(r)):
        for step in range(20):
            world.Barrier()
            gpu.spin(0.05, other)
            nccl.all_reduce(10**6)
            gpu.wait()
    world.Barrier()
    mpyprof.pause(); nccl.all_reduce(1); gpu.wait(); mpyprof.resume()
    nccl.all_reduce(1); gpu.wait()
    if rank:
        print(len({r.correlation_id for r in records}), {(r.name, r.bytes, r.device_id) for r in records})
    """))  # fmt: skip
    assert done.stdout == "20 {('nccl:all_reduce', 4000000, 0)}\n"
    summary = job.summary()
    assert all(rank["hidden_comm_s"] >= 0.0079 for rank in summary["per_rank"])
    assert summary.function("nccl:all_reduce")["min_s"] < 0.04
    with mpyprof.open(job.trace) as trace:
        assert trace.collectives.query("name == 'nccl:all_reduce'")["sequence"].max() == 22


@pytest.mark.parametrize(
    ("env", "why"),
    [
        ({"DOUBLE_NCCL": "2.21.5"}, "older than 2.24"),
        ({"NCCL_PROFILER_PLUGIN": "libm.so.6"}, "another plugin"),
    ],
)
def test_without_the_plugin_its_kernels_are_the_communication(job, env, why):
    done = with_gpu(job).mpirun(2, script(job, BY_MPI + START + STEPS), env=env)
    warning, _ = said(done)
    summary = job.summary("--gpu")
    assert why in warning and "known only by its kernels" in job.text()
    assert (
        rows(summary, "transfers")["nccl:all_reduce kernel", line_of(job, "reduce")]["calls"] == 60
    )
    assert summary["per_rank"][0]["comm_s"] == as_planted(job, 1.52)
    assert summary["verdict"]["slowest_rank"] == 1


def test_a_hang_names_the_rank_that_stays_away(job):
    program = script(with_gpu(job), BY_MPI + START + """
    nccl.all_reduce(1)
    gpu.wait()
    if rank == 0:
        nccl.all_reduce(1)
        open("hung", "w")
        gpu.wait()
    time.sleep(60)
    """)  # fmt: skip
    with job.start(*job.launch(2, program)) as process:
        wait_until((job.folder / "hung").exists)
        top = ["mpyprof-top", "--once", *job.spools()]
        wait_until(lambda: "not there: rank 1" in job.run(*top).stdout, step=0.2)
        assert process.poll() is None, "the job hangs until it is ended"
        process.terminate()
        process.wait()
    job.wait_for_keeper()
    assert not job.trace.exists() and len(job.checkpoints()) == 1
    job.run("mpyprof-recover", *job.checkpoints())
    waiting = job.summary()["per_rank"][0]
    assert (waiting["last_stack"][-1], waiting["waits_for_rank"]) == ("nccl:all_reduce", 1)
