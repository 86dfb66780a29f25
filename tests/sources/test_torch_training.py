"""DDP training with planted times: the straggler, the steps, and the findings about them."""

import json
import re
from statistics import mean

import pytest
from harness import PREFIX, PROGRAMS, TOP, Job, python, said, usually
from own_times import quiet_summary, within
from torch_jobs import NEWEST, OLDEST, forked, line_of, torchrun

PROGRAM = "torch_training.py"
TORCH_FOR = {2: NEWEST, 4: OLDEST}
STEPS, LAYER_BYTES = 30, 4 * (64 * 64 + 64)


def train(job, fault, ranks=2, launch=forked, **options):
    return job.run(*launch(job, ranks, PROGRAMS / PROGRAM, fault, **options))


def step_times(job, rank, first=0):
    """What the rank measured in each step: the wait for data, forward, and backward."""
    parts = json.loads((job.spool / f"times.{rank}").read_text())
    return [part[first:] for part in parts]


@pytest.fixture(scope="module", params=usually([2], 4))
def straggling(request, tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("straggling"))
    ranks = request.param
    return job, ranks, train(job, "straggler", ranks, torchrun, torch=TORCH_FOR[ranks])


def test_the_straggler_is_named(straggling):
    job, ranks, done = straggling
    assert said(done) == [f"wrote {job.trace}"]
    job.wait_for_keeper()
    assert job.files() == ["trace.h5"] and not job.spools()
    summary = job.summary()
    assert (summary["ranks"], summary["complete"], summary["mpi_library"]) == (ranks, True, None)
    finding = quiet_summary(job).finding(kind="imbalance")
    assert (finding["kind"], finding["name"], finding["rank"]) == (
        "imbalance",
        "augment",
        ranks - 1,
    )
    waited_s = sum(sum(step_times(job, rank)[2]) - STEPS * 0.02 for rank in range(ranks - 1))
    assert finding["wait_s"] == within((ranks - 1) * STEPS * 0.07 / 2, waited_s)
    assert finding["user_line"]["line"] == line_of(PROGRAM, "in augment")
    backward = line_of(PROGRAM, "in backward")
    assert f"most in all_reduce under backward at {PROGRAM}:{backward}," in finding["evidence"]
    first = summary["per_rank"][0]
    assert first["mpi_s"] == 0 and first["comm_s"] >= finding["wait_s"] / (ranks - 1) * 0.9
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
    for rank in range(ranks):
        data_s, forward_s, backward_s = map(mean, step_times(job, rank, steps["warm_up_steps"]))
        assert steps["data_s"][rank] == within(0.08 if rank == ranks - 1 else 0.01, data_s)
        assert steps["forward_s"][rank] == within(0.005, forward_s)
        assert steps["backward_s"][rank] == within(0.02, backward_s)
        # DDP also communicates in one forward pass, when it agrees on the buckets.
        rest_of_forward_s = forward_s - steps["forward_s"][rank]
        both_s = steps["backward_s"][rank] + steps["comm_s"][rank]
        assert both_s == within(0, backward_s + rest_of_forward_s)
        assert both_s >= backward_s - 0.003
    assert steps["comm_s"][0] > steps["comm_s"][-1] + 0.07 / 2
    assert steps["hidden_s"][0] == within(0.016, steps["backward_s"][0])
    parts = "data forward backward comm optimizer other".split()
    assert sum(steps[f"{part}_s"][0] for part in parts) == pytest.approx(steps["step_s"][0])
    assert summary.function("the loss")["kind"] == "region"
    assert summary.calls("the loss") == [STEPS] * ranks
    assert job.summary("--region", "the loss")["per_rank"][0]["useful_s"] == within(
        STEPS * 0.005, sum(step_times(job, 0)[1])
    )


def test_the_other_commands_read_it(straggling):
    job, ranks, _ = straggling
    waits = job.summary("--waits")
    assert waits["efficiency"]["ideal_s"] == within(STEPS * 0.1, waits["wall_s"])
    # On a busy machine, only the imports may take longer.
    assert re.search(rf"critical path\n(.+\n)?.* {ranks - 1}  .*augment", job.text("--waits"))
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


def test_the_losses_are_those_of_the_plain_run(straggling, job):
    _, ranks, done = straggling
    plain = train(job, "none", ranks, torch=TORCH_FOR[ranks], preload=False)
    # In some versions of PyTorch, gloo prints lines of its own before the losses.
    losses, plain_losses = (re.findall(r"0x\S+", run.stdout) for run in (done, plain))
    assert len(losses) == STEPS and losses == plain_losses


@pytest.mark.long
def test_a_balanced_job_gets_no_finding(job):
    train(job, "none", launch=torchrun)
    assert job.summary()["findings"] == []


def test_starved_by_the_loader(job):
    train(job, "starved", torch=OLDEST)
    waits_s = [step_times(job, rank)[0] for rank in range(2)]
    summary = quiet_summary(job, "--per-rank")
    finding = summary.finding(kind="data_loader")
    assert finding["name"] == "augment"
    # Both loaders are planted alike, so a rank may be named only if it did fall behind the other.
    if finding["rank"] is not None:
        steps = zip(waits_s[finding["rank"]], waits_s[1 - finding["rank"]])
        assert sum(max(own_s - other_s, 0) for own_s, other_s in steps) > 0.02 * STEPS * 0.25
    # The worker runs during the rest of the step, so the wait depends on how long that takes.
    waited_s = max(sum(rank[summary["training"]["warm_up_steps"] :]) for rank in waits_s)
    assert finding["saving_s"] == pytest.approx(waited_s, rel=0.05)
    assert summary["ranks"] == 2 and summary.calls("augment") == [STEPS, STEPS]


def test_one_slow_step_in_many(job):
    train(job, "checkpoint")
    finding = quiet_summary(job).finding(kind="slow_steps")
    assert (finding["kind"], finding["name"], finding["rank"]) == (
        "slow_steps",
        "save_checkpoint",
        0,
    )
    assert (
        finding["saving_s"] == pytest.approx(2, rel=0.2) and "first step 13" in finding["evidence"]
    )
    assert finding["user_line"]["line"] == line_of(PROGRAM, "in save_checkpoint")


@pytest.mark.long
def test_communication_that_is_not_hidden(job):
    train(job, "exposed", launch=torchrun)
    summary = job.summary()
    (finding,) = (f for f in summary["findings"] if f["kind"] == "exposed_communication")
    assert finding["user_line"]["line"] == line_of(PROGRAM, "by hand")
    # The transfers take longer than the backward passes, so only that much of them can be hidden.
    backward_s = mean(sum(step_times(job, rank)[2]) for rank in range(2))
    assert finding["saving_s"] == pytest.approx(backward_s, rel=0.1)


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
