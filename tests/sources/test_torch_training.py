"""DDP training with planted times: the straggler, the steps, and the findings about them."""

import json
import re

import pytest
from harness import PREFIX, PROGRAMS, TOP, Job, python, said, slept
from torch_jobs import NEWEST, OLDEST, line_of, torchrun

PROGRAM = "torch_training.py"
STEPS, LAYER_BYTES = 30, 4 * (64 * 64 + 64)


def train(job, fault, ranks=2, **options):
    return job.run(*torchrun(job, ranks, PROGRAMS / PROGRAM, fault, **options))


@pytest.fixture(
    scope="module", params=[(2, NEWEST), pytest.param((4, OLDEST), marks=pytest.mark.long)], ids=str
)
def straggling(request, tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("straggling"))
    ranks, torch = request.param
    return job, ranks, train(job, "straggler", ranks, torch=torch)


def test_the_straggler_is_named(straggling):
    job, ranks, done = straggling
    assert said(done) == [f"wrote {job.trace}"]
    job.wait_for_keeper()
    assert job.files() == ["trace.h5"] and not job.spools()
    summary = job.summary()
    assert (summary["ranks"], summary["complete"], summary["mpi_library"]) == (ranks, True, None)
    finding = summary["findings"][0]
    assert (finding["kind"], finding["name"], finding["rank"]) == (
        "imbalance",
        "augment",
        ranks - 1,
    )
    assert finding["wait_s"] == pytest.approx((ranks - 1) * STEPS * 0.07, rel=0.1)
    assert finding["user_line"]["line"] == line_of(PROGRAM, "in augment")
    backward = line_of(PROGRAM, "in backward")
    assert f"most in all_reduce under backward at {PROGRAM}:{backward}," in finding["evidence"]
    first = summary["per_rank"][0]
    assert first["mpi_s"] == 0 and first["comm_s"] > 0.9 * STEPS * 0.07
    assert first["useful_s"] + first["comm_s"] == pytest.approx(first["wall_s"])
    screen = job.text().splitlines()
    assert len(screen) <= 40 and max(map(len, screen)) <= 100


def test_counts_and_bytes_follow_from_the_buckets(straggling):
    job, ranks, _ = straggling
    reduce = job.summary("--per-rank").function("gloo:all_reduce")
    # DDP has one bucket until it has seen the order of the gradients.
    assert reduce["kind"] == "comm" and reduce["calls"] == [1 + 2 * (STEPS - 1)] * ranks
    assert reduce["bytes"] == [STEPS * 2 * LAYER_BYTES] * ranks


def test_steps_are_split(straggling):
    job, ranks, _ = straggling
    summary = job.summary("--per-rank")
    steps = summary["training"]
    assert steps["steps"] + steps["warm_up_steps"] == STEPS == summary["phases"][1]["steps"]
    assert steps["data_s"] == pytest.approx([0.01] * (ranks - 1) + [0.08], abs=0.003)
    assert steps["forward_s"] == pytest.approx([0.0055] * ranks, abs=0.002)
    assert steps["backward_s"] == pytest.approx([0.021] * ranks, abs=0.003)
    assert steps["comm_s"][0] == pytest.approx(0.07, abs=0.007) and steps["comm_s"][-1] < 0.007
    assert steps["hidden_s"][0] == pytest.approx(0.02, abs=0.004)
    parts = "data forward backward comm optimizer other".split()
    assert sum(steps[f"{part}_s"][0] for part in parts) == pytest.approx(steps["step_s"][0])
    assert summary.function("the loss")["kind"] == "region"
    assert summary.calls("the loss") == [STEPS] * ranks
    assert job.summary("--region", "the loss")["per_rank"][0]["useful_s"] == slept(STEPS * 0.0055)


def test_the_other_commands_read_it(straggling):
    job, ranks, _ = straggling
    waits = job.summary("--waits")
    assert waits["efficiency"]["ideal_s"] == pytest.approx(waits["wall_s"], rel=0.15)
    assert re.search(rf"critical path\n.* {ranks - 1}  .*augment", job.text("--waits"))
    job.run("mpyprof-report", "trace.h5", "-o", "report.html")
    assert "training steps" in (job.folder / "report.html").read_text()
    assert (
        "augment"
        in job.run("mpyprof-export", "--to=folded", "trace.h5", "-o", "/dev/stdout").stdout
    )
    job.run("mpyprof-export", "--to=perfetto", "trace.h5", "-o", "trace.perfetto")
    job.run("mpyprof-export", "--to=otf2", "trace.h5", "-o", "otf2")
    events = job.run("otf2-print", *job.folder.glob("otf2/*.otf2")).stdout
    assert len(re.findall("COLLECTIVE_COMPLETE.*ALLREDUCE", events)) == ranks * (2 * STEPS - 1)
    assert f"on {ranks} ranks" in job.run("mpyprof-diff", "trace.h5", "--vs", "trace.h5").stdout


def test_a_balanced_job_gets_no_finding_and_the_same_losses(job):
    losses = train(job, "none").stdout
    assert job.summary()["findings"] == []
    assert len(losses.split()) == STEPS and train(job, "none", preload=False).stdout == losses


def test_starved_by_the_loader(job):
    train(job, "starved", torch=OLDEST)
    waits_s = [json.loads(path.read_text()) for path in job.folder.glob("waits.*")]
    summary = job.summary("--per-rank")
    (finding,) = summary["findings"]
    assert (finding["kind"], finding["name"], finding["rank"]) == ("data_loader", "augment", None)
    # The worker runs during the rest of the step, so the wait depends on how long that takes.
    waited_s = max(sum(rank[summary["training"]["warm_up_steps"] :]) for rank in waits_s)
    assert finding["saving_s"] == pytest.approx(waited_s, rel=0.05)
    assert finding["saving_s"] < STEPS * (0.08 - 0.025) * 1.1
    assert summary["ranks"] == 2 and summary.calls("augment") == [STEPS, STEPS]


def test_one_slow_step_in_many(job):
    train(job, "checkpoint")
    (finding,) = job.summary()["findings"]
    assert (finding["kind"], finding["name"], finding["rank"]) == (
        "slow_steps",
        "save_checkpoint",
        0,
    )
    assert finding["saving_s"] == slept(0.8) and "first step 13" in finding["evidence"]
    assert finding["user_line"]["line"] == line_of(PROGRAM, "in save_checkpoint")


@pytest.mark.long
def test_communication_that_is_not_hidden(job):
    train(job, "exposed")
    summary = job.summary()
    (finding,) = (f for f in summary["findings"] if f["kind"] == "exposed_communication")
    assert finding["user_line"]["line"] == line_of(PROGRAM, "by hand")
    steps = summary["training"]
    assert finding["saving_s"] <= steps["steps"] * max(steps["backward_s"])


@pytest.mark.long
def test_the_tutorial(job):
    page = (TOP / "docs/pytorch.md").read_text()
    (job.folder / "examples").symlink_to(TOP / "examples")
    env = {
        "PATH": f"{python(NEWEST).parent}:{job.env['PATH']}",
        "LD_LIBRARY_PATH": str(PREFIX / "lib"),
    }
    (block,) = re.findall(r"^```sh\n(.*?)^```", page, re.M | re.S)
    printed = " ".join(job.run("bash", "-ec", block, env=env).stdout.split())
    assert re.search(r"because rank 1 spent .{3,9} longer in augment \(train.py", printed)
