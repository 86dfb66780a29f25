"""Messages and collectives are matched as MPI matches them."""

import json
import random

import pytest
from harness import BUILD, STACKS, compiled, usually
from trace_reader import mpi_calls

RANKS, ANY = 3, -1


class Plan:
    """A random program, in episodes that end with a barrier, and its pairs of calls."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.calls = [], [0] * RANKS
        self.pairs = set()  # the call that sends, and the one that completes the receive
        self.slots = iter(range(1, 1024))

    def call(self, rank, name, slot=0, peer=0, tag=0, size=64):
        self.lines.append(f"{rank} {name} {slot} {peer} {tag} {size}\n")
        self.calls[rank] += 1
        return rank, self.calls[rank]

    def barrier(self):
        for rank in range(RANKS):
            self.call(rank, "Barrier")

    def add(self, episode):
        self.sender, self.receiver = self.random.sample(range(RANKS), 2)
        self.tag = self.random.randrange(2)
        episode(self)
        self.barrier()

    def send(self, name="Send", size=32):
        return self.call(self.sender, name, 0, self.receiver, self.tag, size)

    def post(self, name="Irecv"):
        slot = next(self.slots)
        source, tag = self.random.choice([self.sender, ANY]), self.random.choice([self.tag, ANY])
        self.call(self.receiver, name, slot, source, tag)
        return slot

    def receive(self, size=32):
        sent = self.send(size=size)
        name = self.random.choice(["Recv", "Irecv", "Recv_init"])
        slot = self.post(name)
        if name == "Recv_init":
            self.call(self.receiver, "Start", slot)
        if name != "Recv":
            self.call(self.receiver, self.random.choice(["Wait", "Waitall"]), slot)
        self.pairs.add((sent, (self.receiver, self.calls[self.receiver])))

    def truncate(self):
        self.receive(size=128)

    def complete_in_any_order(self):
        posted = [(self.send(), self.post()) for _ in range(3)]
        self.random.shuffle(posted)
        for sent, slot in posted:
            self.pairs.add((sent, self.call(self.receiver, "Wait", slot)))

    def cancel(self):
        slot = self.post()
        self.call(self.receiver, "Cancel", slot)
        if ending := self.random.choice(["Wait", "Request_free", None]):
            self.call(self.receiver, ending, slot)

    def free(self):
        slot = next(self.slots)
        tag = self.random.choice([self.tag, ANY])
        self.call(self.receiver, "Irecv", slot, self.sender, tag)
        self.call(self.receiver, "Request_free", slot)
        self.send("Ssend")

    def exchange(self):
        ranks, slot = (self.sender, self.receiver), next(self.slots)
        sent = [self.call(a, "Isendrecv", slot, b, self.tag) for a, b in (ranks, ranks[::-1])]
        self.pairs |= set(zip(sent, [self.call(rank, "Wait", slot) for rank in ranks[::-1]]))

    def start_partitioned_in_any_order(self):
        slots = [next(self.slots), next(self.slots)]
        for slot in slots:
            self.call(self.sender, "Psend_init", slot, self.receiver, self.tag)
            self.call(self.receiver, "Precv_init", slot, self.sender, self.tag)
        for _ in range(2):
            for rank in self.sender, self.receiver:
                for slot in self.random.sample(slots, 2):
                    self.call(rank, "Start", slot)
            ready = [self.call(self.sender, "Pready", slot) for slot in slots]
            for slot, sent in zip(slots, ready):
                self.call(self.sender, "Wait", slot)
                self.pairs.add((sent, self.call(self.receiver, "Wait", slot)))
        for slot in slots:
            self.call(self.sender, "Request_free", slot)
            self.call(self.receiver, "Request_free", slot)

    def cancel_too_late(self):
        slot = self.post()
        self.send("Ssend")
        self.barrier()
        self.call(self.receiver, "Cancel", slot)
        self.call(self.receiver, "Request_free", slot)

    def free_any_source(self):
        self.call(self.receiver, "Irecv", slot := next(self.slots), ANY, self.tag)
        self.call(self.receiver, "Request_free", slot)
        self.send("Ssend")

    def found_pairs(self, job, stack):
        """Runs the plan, and returns the pairs that the report draws."""
        program = compiled("follow_plan.c", compiler=STACKS[stack].mpicc)
        job.mpirun(RANKS, program, job.script("".join(self.lines), "plan"), stack=stack)
        job.run("mpyprof-report", "trace.h5", "-o", "report.html")
        page = (job.folder / "report.html").read_text()
        arrows, _ = json.JSONDecoder().raw_decode(page.partition('"arrows":')[2].lstrip())
        starts, ends = {}, {}
        for rank in range(RANKS):
            for number, event in enumerate(mpi_calls(job.trace, rank)):
                starts[rank, event.start] = ends[rank, event.end] = rank, number
        return {(starts[a, ns], ends[b, ns + later]) for a, _, ns, b, _, later in arrows}


COMMON = [Plan.receive, Plan.truncate, Plan.complete_in_any_order, Plan.cancel, Plan.free]
MPI_4 = [Plan.exchange, Plan.start_partitioned_in_any_order]


def random_plan(seed, episodes):
    plan = Plan(seed)
    for episode in plan.random.choices(episodes, k=120):
        plan.add(episode)
    return plan


SEEDS = {"conda": 0, "mpich5": 1, "openmpi4": 2, "openmpi5": 3}


@pytest.mark.parametrize("stack", usually(["conda", "openmpi4"], *SEEDS))
def test_random_programs(job, stack):
    plan = random_plan(SEEDS[stack], COMMON if "openmpi" in stack else COMMON + MPI_4)
    assert plan.found_pairs(job, stack) == plan.pairs
    assert job.summary("--waits")["matching"]["unmatched_messages"] == 0


@pytest.mark.parametrize("cancels", [False, True])
def test_skipped_stretches_shift_nothing(job, cancels):
    plan = random_plan(5, [e for e in COMMON + MPI_4 if cancels or e is not Plan.cancel])
    assert plan.found_pairs(job, "conda") == plan.pairs
    calls = [mpi_calls(job.trace, rank) for rank in range(RANKS)]
    pairs = {(a, calls[a][i].start, b, calls[b][j].end) for (a, i), (b, j) in plan.pairs}
    ends = sorted(call.end for own in calls for call in own)
    for _ in range(40):
        cuts = sorted(plan.random.sample(ends[: len(ends) * 3 // 4], 12))
        printed = job.run(BUILD / "skip-stretches", job.trace, *cuts).stdout
        found = {tuple(map(int, line.split())) for line in printed.splitlines()}
        assert {pair for pair in pairs if pair[1] > ends[len(ends) * 4 // 5]} <= found < pairs


def test_what_cannot_be_known_is_unmatched_and_shifts_nothing(job):
    plan = random_plan(9, [*COMMON, *MPI_4, Plan.cancel_too_late, Plan.free_any_source])
    earlier = set(plan.pairs)
    for _ in range(30):
        plan.add(Plan.receive)
    assert plan.pairs - earlier <= plan.found_pairs(job, "conda") <= plan.pairs
    alone = job.summary("--waits")
    assert alone["matching"]["unmatched_messages"] > 0
    shared = job.run(
        *STACKS["debian"].mpirun, "-np", 2, "mpyprof-summary", "--json", "--waits", job.trace
    )
    assert json.loads(shared.stdout) == alone


PRELUDE = """
import time
from mpi4py import MPI
world = MPI.COMM_WORLD
rank = world.rank
data, total = bytearray(8), bytearray(8)
def origin():
    time.sleep(0.4)
"""
PARTITIONED = """
request = world.Precv_init(data, 2, 0, 7) if rank else world.Psend_init(data, 2, 1, 7)
world.Barrier()
request.Start()
if rank == 0:
    request.Pready(1)
    origin()
    request.Pready(0)
request.Wait()
request.Free()
"""
PERSISTENT = """
requests = [world.Bcast_init(data, 0), world.Reduce_init(bytearray(8), total, MPI.BOR, 0)]
world.Barrier()
if rank == 0:
    origin()
for request in requests[:: -1 if rank else 1]:
    request.Start()
for request in requests:
    request.Wait()
    request.Free()
"""
INTERCOMMUNICATOR = """
both = world.Split(rank == 2).Create_intercomm(0, world, 0 if rank == 2 else 2)
world.Barrier()
if rank == 2:
    origin()
elif rank == 1:
    time.sleep(0.7)
both.Reduce(data, total, MPI.BOR, [MPI.ROOT, MPI.PROC_NULL, 0][rank])
"""


@pytest.mark.parametrize(
    ("ranks", "body", "kind", "waiter"),
    [
        (2, PARTITIONED, "late_sender", 1),
        (2, PERSISTENT, "late_broadcast", 1),
        (3, INTERCOMMUNICATOR, "early_reduce", 0),
    ],
    ids=["partitioned", "persistent", "intercommunicator"],
)
def test_the_wait_is_found(job, ranks, body, kind, waiter):
    job.mpirun(ranks, job.script(PRELUDE + body), stack="conda")
    summary = job.summary("--waits", "--per-rank")
    assert 0.25 < sum(w["time_s"][waiter] for w in summary["waits"] if w["kind"] == kind) < 0.65
    assert sum(c["wait_s"] for c in summary["causes"] if "origin" in c["path"]) > 0.25
    matching = summary["matching"]
    assert matching["unmatched_messages"] == matching["unmatched_collectives"] == 0
