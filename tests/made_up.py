"""Builds the trace of a made-up program, so that a test of the analysis knows its answer exactly.

    def program(rank):
        for _ in range(10):
            with rank.function("solve", line=10, called_at=2):
                rank.compute(30 if rank.number == 0 else 10, line=11)
            rank.barrier(line=3)

    write_trace(job.trace, 64, program)

The program is called once for each rank, and only lists what that rank does. The ranks then run
against each other on a perfect clock, so the waits come out by themselves. Times are milliseconds.
Every rank leaves MPI_Init at time 0, in the body of app.py, and ends with MPI_Finalize.
A line belongs to the file of the innermost Python function.
"""

import contextlib
import re
import runpy
from collections import Counter, defaultdict, namedtuple
from dataclasses import dataclass, field
from pathlib import Path

import h5py
import numpy as np
import pytest

_FORMAT = runpy.run_path(Path(__file__).parent.parent / "pyhooks/python/mpyprof/_format.py")
TABLES = _FORMAT["TABLES"]
TEXT_COLUMNS = {
    (table.lower(), column)
    for table, columns in re.findall(
        r"(?s)#define (\w+)_COLUMNS(.*?)(?=#define)", _FORMAT["_TABLES"]
    )
    for column in re.findall(r"X\(T, (\w+), TEXT", columns)
}
FUNCTION_KINDS = {name: number for number, name in _FORMAT["FUNCTION_KINDS"].items()}
OPERATION_KINDS = {name: number for number, name in _FORMAT["OPERATION_KINDS"].items()}

APP = "/made/up/app.py"
PACKAGES = "/made/up/lib/python3.11/site-packages"
RUNNING, BLOCKED, ASLEEP, IN_MPI, IN_CALLEE, IN_KERNEL = range(6)
AWAITING_GIL = 10
SAMPLE_PERIOD_NS = 10_000_000
FAST_POLL_NS = 50_000
NONE, ANY = -1, -2
at_every_size = pytest.mark.parametrize("size", [2, 64, 1000])

# The values of a column that nothing sets, where they are neither 0 nor those of an older trace.
DEFAULTS = {
    "ranks": {
        "cpu_count": 1,
        "peak_memory_bytes": 50 << 20,
        "peak_flops_per_s": -1,
        "peak_bytes_per_s": -1,
        "blas_threads": -1,
        "lost_calls": 0,
        "lost_threads": 0,
        "lost_children": 0,
        "lost_device_records": 0,
        "device_wait_ns": 0,
        "io_skipped": 0,
    },
}

Function = namedtuple("Function", "kind name file line module", defaults=("", 0, ""))
Envelope = namedtuple("Envelope", "kind communicator peer tag bytes")
DONE = Envelope("done", None, NONE, NONE, 0)


def to_ns(ms):
    return round(ms * 1e6)


class Moment:
    """The time at which the last of so many threads arrives somewhere."""

    def __init__(self, arrivals=1):
        self.missing = arrivals
        self.ns = 0
        self.waiting = []


@dataclass(eq=False)
class Communicator:
    id: int
    name: str
    members: tuple


@dataclass(eq=False)
class Request:
    """One rank's side of a message or a collective."""

    begin: Envelope
    end: Envelope
    arrives_at: Moment
    needs: list  # It completes one latency after the last of these moments.
    number: int = 0


@dataclass(eq=False)
class Frame:
    """A call that is running."""

    node: int
    function: Function
    called_at: object
    start_ns: int
    callees_ns: int = 0
    mpi_ns: int = 0


@dataclass
class Run:
    """What the ranks share."""

    size: int
    latency_ns: int
    call_ns: int
    numbers: list
    texts: dict
    functions: dict = field(default_factory=dict)
    communicators: dict = field(default_factory=dict)
    moments: dict = field(default_factory=dict)
    ready: list = field(default_factory=list)

    def function_id(self, function):
        if function is None:
            return -1
        return self.functions.setdefault(function, len(self.functions))

    def moment(self, key, arrivals=1):
        if key not in self.moments:
            self.moments[key] = Moment(arrivals)
        return self.moments[key]

    def arrive(self, moment, now_ns):
        moment.ns = max(moment.ns, now_ns)
        moment.missing -= 1
        if moment.missing == 0:
            self.ready += moment.waiting


class Thread:
    """What a program calls. Each method adds a step, which `Recorder` later carries out."""

    def __init__(self, rank):
        self.rank = rank
        self.number = rank.number
        self.size = rank.run.size
        self.steps = []
        rank.threads.append(self)

    @contextlib.contextmanager
    def function(self, name, line=1, file=APP, called_at=None, kind="python", module=None):
        """`line` is that of its definition, and `called_at` the caller's."""
        if kind != "python":
            function = Function(kind, name, module=module or "")
        else:
            function = Function(kind, name, file, line, module or module_of(file))
        self.steps.append((Recorder.enter, function, called_at))
        yield
        self.steps.append((Recorder.leave,))

    def region(self, name):
        return self.function(name, kind="region")

    def compute(self, ms, line=None, state=RUNNING, native=None, library="libmade_up.so"):
        """Without a line it leaves no samples. Without `native` the interpreter is running."""
        running = Function("native", native, module=library) if native else None
        self.steps.append((Recorder.compute, to_ns(ms), line, state, running))

    def sleep(self, ms, line=None):
        self.compute(ms, line, ASLEEP)

    def hold_gil(self, ms, line=None, state=RUNNING):
        """Computes while another thread waits for the GIL."""
        self.steps.append((Recorder.hold_gil, to_ns(ms), line, state))

    def await_gil(self, ms, line=None):
        self.steps.append((Recorder.await_gil, to_ns(ms), line))

    def see_activity(self):
        """Has the trace say how long each of this rank's threads was active. Old traces do not."""
        self.rank.sees_activity = True

    def thread(self):
        """A further thread of this rank, which starts now."""
        other = Thread(self.rank)
        started = Moment()
        self.steps.append((Recorder.arrive, started))
        other.steps.append((Recorder.block_until, started, None))
        return other

    def join(self, other, line=None):
        ended = Moment()
        other.steps.append((Recorder.arrive, ended))
        self.steps.append((Recorder.block_until, ended, line))

    def communicator(self, members, name="part"):
        """The ranks that give the same members and name get the same communicator."""
        known = self.rank.run.communicators
        key = (name, members if isinstance(members, range) else tuple(members))
        if key not in known:
            known[key] = Communicator(len(known) + 1, *key)
        self.rank.communicators.setdefault(known[key], len(self.rank.communicators))
        return known[key]

    def set(self, **columns):
        """Overrides columns of this rank's row in the table `ranks`."""
        self.rank.columns.update(columns)

    def call(self, name, line=None, begins=(), ends=(), ms=None):
        """Any MPI call. It takes at least `ms`, or else the run's `call_ms`."""
        for request in begins:
            if request not in ends:
                request.number = self.rank.count("requests") + 1
        least_ns = self.rank.run.call_ns if ms is None else to_ns(ms)
        self.steps.append((Recorder.call, Function("mpi", name), line, begins, ends, least_ns))

    def _message(self, comm, sender, receiver, tag, side):
        channel = (comm, sender, receiver, tag)
        key = (channel, self.rank.count((channel, side)))
        return self.rank.run.moment((key, "sent")), self.rank.run.moment((key, "posted"))

    def _send(self, to, bytes, tag, comm, synchronous):
        comm = comm or self.rank.world
        sent, posted = self._message(comm, self.number, to, tag, "send")
        needs = [sent, posted] if synchronous else []
        return Request(Envelope("send", comm, to, tag, bytes), DONE, sent, needs)

    def _receive(self, source, bytes, tag, comm, wildcard=False):
        comm = comm or self.rank.world
        sent, posted = self._message(comm, source, self.number, tag, "receive")
        post = Envelope("post_receive", comm, ANY if wildcard else source, tag, 0)
        return Request(post, Envelope("receive", comm, source, tag, bytes), posted, [sent])

    def send(self, to, line=None, bytes=8, tag=0, comm=None, synchronous=False):
        """Peers are world ranks. Only a synchronous send waits for its receive."""
        request = self._send(to, bytes, tag, comm, synchronous)
        self.call("MPI_Ssend" if synchronous else "MPI_Send", line, [request], [request])

    def recv(self, source, line=None, bytes=8, tag=0, comm=None):
        request = self._receive(source, bytes, tag, comm)
        self.call("MPI_Recv", line, [request], [request])

    def sendrecv(self, to, source, line=None, bytes=8, tag=0, comm=None):
        both = [self._send(to, bytes, tag, comm, False), self._receive(source, bytes, tag, comm)]
        self.call("MPI_Sendrecv", line, both, both)

    def isend(self, to, line=None, bytes=8, tag=0, comm=None, synchronous=False):
        request = self._send(to, bytes, tag, comm, synchronous)
        self.call("MPI_Issend" if synchronous else "MPI_Isend", line, [request])
        return request

    def irecv(self, source, line=None, bytes=8, tag=0, comm=None, wildcard=False):
        request = self._receive(source, bytes, tag, comm, wildcard)
        self.call("MPI_Irecv", line, [request])
        return request

    def wait(self, *requests, line=None):
        self.call("MPI_Wait" if len(requests) == 1 else "MPI_Waitall", line, ends=requests)

    def poll(self, request, every_ms, line=None, state=ASLEEP):
        """Calls MPI_Test until the request completes, and is in `state` between the calls."""
        self.steps.append((Recorder.poll, request, to_ns(every_ms), line, state))

    def collective(
        self, name, kind, line=None, bytes=8, comm=None, root=NONE, blocking=True, ms=None
    ):
        """`kind` is an operation's, as format/kinds.def names it. Returns the request."""
        run = self.rank.run
        comm = comm or self.rank.world
        key = (comm, self.rank.count(comm))
        if kind == "one_to_all":
            root_entered = run.moment(key)
            arrives_at = root_entered if self.number == root else Moment()
            needs = [] if self.number == root else [root_entered]
        else:
            arrives_at = run.moment(key, len(comm.members))
            needs = [] if kind == "all_to_one" and self.number != root else [arrives_at]
        request = Request(Envelope(kind, comm, root, NONE, bytes), DONE, arrives_at, needs)
        self.call(name, line, [request], [request] if blocking else [], ms)
        return request

    def barrier(self, line=None, comm=None):
        self.collective("MPI_Barrier", "barrier", line, 0, comm)

    def allreduce(self, line=None, bytes=8, comm=None):
        self.collective("MPI_Allreduce", "all_to_all", line, bytes, comm)

    def bcast(self, root=0, line=None, bytes=8, comm=None):
        self.collective("MPI_Bcast", "one_to_all", line, bytes, comm, root)

    def reduce(self, root=0, line=None, bytes=8, comm=None):
        self.collective("MPI_Reduce", "all_to_one", line, bytes, comm, root)


def module_of(file):
    if file == APP:
        return "__main__"
    if file.startswith(PACKAGES):
        return file[len(PACKAGES) + 1 :].removesuffix(".py").replace("/", ".")
    return Path(file).stem


class Rank:
    """A rank's threads, and the rows that they record."""

    def __init__(self, run, number):
        self.run = run
        self.number = number
        self.threads = []
        self.counts = Counter()
        self.columns = {}
        self.io_ns = 0
        self.sees_activity = False
        self.communicators = {}
        self.envelopes = {}
        self.nodes = {}
        self.rows = defaultdict(list)
        self.totals = defaultdict(Counter)
        self.lines = defaultdict(Counter)
        self.messages = defaultdict(Counter)
        self.main = Thread(self)
        self.world = self.main.communicator(range(run.size), "MPI_COMM_WORLD")

    def count(self, key):
        """How often it was called with this key before."""
        self.counts[key] += 1
        return self.counts[key] - 1


class Recorder:
    """Carries out one thread's steps. A step that may have to wait yields the moments it needs."""

    def __init__(self, thread, index):
        self.rank = thread.rank
        self.run = thread.rank.run
        self.index = index
        self.now_ns = 0
        self.span_end_ns = 0
        self.mpi_ns = 0
        self.holds_gil = False
        self.activity = Counter()
        self.stack = []
        self.timeline = []
        self.operations = []
        self.progress = self.carry_out(thread.steps)

    def carry_out(self, steps):
        for step, *arguments in steps:
            yield from step(self, *arguments) or ()

    def site(self, function, line):
        text = self.run.texts.get(line, "") if function.file == APP else ""
        return self.run.function_id(Function("line", text, function.file, line))

    def innermost_site(self, line):
        python = [frame.function for frame in self.stack if frame.function.kind == "python"]
        return self.site(python[-1], line) if python and line else -1

    def enter(self, function, called_at):
        parent = self.stack[-1].node if self.stack else -1
        site = self.innermost_site(called_at) if function.kind == "mpi" else -1
        key = (self.index, parent, self.run.function_id(function), site)
        nodes = self.rank.rows["nodes"]
        if key not in self.rank.nodes:
            self.rank.nodes[key] = len(nodes)
            recursive = any(frame.function == function for frame in self.stack)
            row = dict(zip(("thread", "parent", "function", "site"), key), flags=int(recursive))
            nodes.append(Counter(row))
        self.stack.append(Frame(self.rank.nodes[key], function, called_at, self.now_ns))

    def leave(self, operations=(), calls=1, idle_ns=0):
        """A run of polls is one event, which includes `idle_ns` between its calls."""
        frame = self.stack.pop()
        event_ns = self.now_ns - frame.start_ns
        time_ns = event_ns - idle_ns
        node = self.rank.rows["nodes"][frame.node]
        totals = self.rank.totals[node["function"]]
        if frame.function.kind == "mpi":
            frame.mpi_ns = time_ns
            self.mpi_ns += time_ns
            if node["site"] >= 0:
                line = self.rank.lines[node["function"], frame.called_at, node["site"]]
                line["hits"] += calls
                line["time_ns"] += time_ns
        elif frame.function.kind == "io" and self.index == 0:
            self.rank.io_ns += time_ns
        size = sum(self.add_operation(*operation) for operation in operations)
        for row in node, totals:
            row["calls"] += calls
            row["exclusive_ns"] += time_ns - frame.callees_ns
            row["bytes"] += size
        node["inclusive_ns"] += time_ns
        node["mpi_ns"] += frame.mpi_ns
        if not node["flags"]:
            totals["primitive_calls"] += calls
            totals["inclusive_ns"] += time_ns
            totals["mpi_ns"] += frame.mpi_ns
            totals["useful_ns"] += time_ns - frame.mpi_ns
        if self.stack:
            self.stack[-1].callees_ns += time_ns
            self.stack[-1].mpi_ns += frame.mpi_ns
        self.timeline.append(
            {
                "start_ns": frame.start_ns,
                "duration_ns": event_ns,
                "node": frame.node,
                "calls": calls,
                "operations": len(operations),
            }
        )

    def add_operation(self, envelope, request):
        index = self.rank.envelopes.setdefault(envelope, len(self.rank.envelopes))
        self.operations.append({"envelope": index, "request": request})
        if envelope.kind == "send":
            self.rank.messages[self.run.numbers[envelope.peer]].update(
                count=1, bytes=envelope.bytes
            )
        return envelope.bytes

    def sample(self, time_ns, line, state, native=None):
        """Samples the next `time_ns` in each of the program's own lines on the stack."""
        if time_ns == 0:
            return
        innermost = True
        for frame in reversed(self.stack):
            function = frame.function
            if function.kind != "python":
                continue
            if line and not function.file.startswith(PACKAGES):
                self.rank.rows["line_samples"].append(
                    {
                        "thread": self.index,
                        "node": self.stack[-1].node if innermost else -1,
                        "function": self.run.function_id(function),
                        "site": self.site(function, line),
                        "native": self.run.function_id(native) if innermost else -1,
                        "state": state if innermost else IN_CALLEE,
                        "holds_gil": innermost and self.holds_gil,
                        "samples": max(time_ns // SAMPLE_PERIOD_NS, 1),
                        "time_ns": time_ns,
                        "first_ns": self.now_ns,
                        "last_ns": self.now_ns + time_ns,
                    }
                )
                innermost = False
            elif not function.file.startswith(PACKAGES) and innermost:
                return
            line = frame.called_at

    def compute(self, time_ns, line, state, native=None):
        self.sample(time_ns, line, state, native)
        self.now_ns += time_ns
        if state in (RUNNING, IN_KERNEL) or self.holds_gil:
            self.activity["active_ns"] += time_ns
        elif state != IN_MPI:
            self.activity["inactive_ns"] += time_ns

    def hold_gil(self, time_ns, line, state):
        self.holds_gil = True
        self.compute(time_ns, line, state)
        self.holds_gil = False

    def await_gil(self, time_ns, line):
        self.sample(time_ns, line, AWAITING_GIL)
        self.enter(Function("gil", "<waiting for the GIL>"), line)
        self.now_ns += time_ns
        self.leave()
        self.timeline.pop()

    def arrive(self, moment):
        self.run.arrive(moment, self.now_ns)

    def block_until(self, moment, line):
        yield moment
        self.compute(max(moment.ns - self.now_ns, 0), line, BLOCKED)

    def completion_ns(self, requests):
        needs = [moment for request in requests for moment in request.needs]
        yield from needs
        return max((moment.ns + self.run.latency_ns for moment in needs), default=0)

    def call(self, function, line, begins, ends, least_ns):
        if function.name == "MPI_Finalize":
            self.span_end_ns = self.now_ns
            self.rank.columns.setdefault("mpi_ns", self.mpi_ns)
        self.enter(function, line)
        operations = []
        for request in begins:
            self.arrive(request.arrives_at)
            if request.number or request.end is DONE:
                operations.append((request.begin, request.number))
        operations += [(r.end, r.number) for r in ends if r.number or r.end is not DONE]
        end_ns = yield from self.completion_ns(ends)
        self.compute(max(end_ns - self.now_ns, least_ns), line, IN_MPI)
        self.leave(operations)

    def poll(self, request, every_ns, line, state):
        test = Function("mpi", "MPI_Test")
        call_ns = self.run.call_ns
        end_ns = yield from self.completion_ns([request])
        failures = max(-((self.now_ns - end_ns) // (every_ns + call_ns)), 0)
        runs = [failures] if failures and every_ns <= FAST_POLL_NS else [1] * failures
        for calls in runs:
            self.sample(calls * every_ns, line, state)
            self.enter(test, line)
            self.compute(calls * call_ns, line, IN_MPI)
            self.now_ns += (calls - 1) * every_ns
            self.leave(calls=calls, idle_ns=(calls - 1) * every_ns)
            self.now_ns += every_ns
        yield from self.call(test, line, [], [request], call_ns)


def run_threads(run, recorders):
    run.ready += recorders
    unfinished = set(recorders)
    while run.ready:
        recorder = run.ready.pop()
        for moment in recorder.progress:
            if moment.missing:
                moment.waiting.append(recorder)
                break
        else:
            unfinished.remove(recorder)
    stuck = sorted({recorder.rank.number for recorder in unfinished})
    assert not stuck, f"the made-up program hangs on ranks {stuck}"


def finish_rows(rank, recorders, ranks_per_host):
    """Adds the tables that are known only when the rank has ended."""
    run = rank.run
    rows = rank.rows
    number = run.numbers[rank.number]
    pid = 1000 + number
    for recorder in recorders:
        rows["timeline"] += recorder.timeline
        rows["operations"] += recorder.operations
        rows["threads"].append(
            {
                "pid": pid,
                "thread_id": pid + 100_000 * recorder.index,
                "main": recorder.index == 0,
                "events": len(recorder.timeline),
                "operations": len(recorder.operations),
                **(recorder.activity if rank.sees_activity else {}),
            }
        )
    rows["totals"] = [{"function": f, **sums} for f, sums in sorted(rank.totals.items())]
    rows["messages"] = [{"to": to, **sums} for to, sums in sorted(rank.messages.items())]
    for (function, line, source), sums in sorted(rank.lines.items()):
        rows["lines"].append({"function": function, "line": line, "source": source, **sums})
    for comm in rank.communicators:
        rows["communicators"].append(
            {
                "id": comm.id,
                "name": comm.name,
                "size": len(comm.members),
                "rank": number if comm is rank.world else comm.members.index(rank.number),
                "collectives": rank.counts[comm],
            }
        )
    for envelope in rank.envelopes:
        rows["envelopes"].append(
            {
                "kind": OPERATION_KINDS[envelope.kind],
                "communicator": rank.communicators.get(envelope.communicator, -1),
                "peer": run.numbers[envelope.peer] if envelope.peer >= 0 else envelope.peer,
                "tag": envelope.tag,
                "bytes": envelope.bytes,
            }
        )
    span_ns = recorders[0].span_end_ns
    end_ns = max(recorder.now_ns for recorder in recorders)
    row = {
        "host": f"node{rank.number // ranks_per_host}",
        "pid": pid,
        "cpus": str(rank.number % ranks_per_host),
        "span_end_ns": span_ns,
        "end_ns": end_ns,
        "timeline_end_ns": end_ns,
        "io_ns": rank.io_ns,
        "useful_ns": span_ns - rank.columns["mpi_ns"],
    }
    rows["ranks"] = [row | rank.columns]


def write_table(file, name, rows):
    for column, absent in TABLES[name].items():
        is_text = (name, column) in TEXT_COLUMNS
        default = DEFAULTS.get(name, {}).get(column, "" if is_text else absent or 0)
        values = [row.get(column, default) for row in rows]
        if is_text:
            encoded = [value.encode() for value in values]
            width = max(map(len, encoded), default=0) + 1
            file[f"{name}/{column}"] = np.array(encoded, h5py.string_dtype("utf-8", width))
        else:
            file[f"{name}/{column}"] = np.array(values, "i8")


def write_attributes(file, rank_rows):
    useful_ns = [row["useful_ns"] for row in rank_rows]
    runtime_ns = max(row["span_end_ns"] for row in rank_rows)
    mean_ns = sum(useful_ns) / len(useful_ns)
    attributes = {
        "format": "mpyprof trace",
        "format_version": 1,
        "producer": "made up",
        "writer": "serial",
        "ranks": len(rank_rows),
        "complete": 1,
        "start_unix_ns": 1_700_000_000 * 10**9,
        "run": "000000000000",
        "job_id": "",
        "command": "python app.py",
        "mpi_library": "MPICH 4.0.2",
        "python": "3.11.2",
        "mode": 1,
        "runtime_s": runtime_ns / 1e9,
        "load_balance": mean_ns / max(useful_ns) if mean_ns else np.nan,
        "communication_efficiency": max(useful_ns) / runtime_ns if runtime_ns else np.nan,
        "parallel_efficiency": mean_ns / runtime_ns if runtime_ns else np.nan,
    }
    for name, value in attributes.items():
        if isinstance(value, str):
            file.attrs.create(name, value, dtype=h5py.string_dtype("utf-8", len(value) + 1))
        else:
            file.attrs[name] = value


def write_trace(
    path, size, program, latency_ms=0, call_ms=0, numbers=None, ranks_per_host=64, texts=None
):
    """Runs `program` on `size` ranks, and writes their trace.

    A message or a collective completes `latency_ms` after the last rank that it needs has arrived,
    and every MPI call takes at least `call_ms`. The program's rank r is written as `numbers[r]`.
    A test of a root's or a sender's wait needs a latency, since the analysis takes a call that
    ended just as its partner arrived not to have needed that partner. `texts` gives the source of app.py by line.
    """
    numbers = list(numbers or range(size))
    run = Run(size, to_ns(latency_ms), to_ns(call_ms), numbers, texts or {})
    recorders = {}
    for number in range(size):
        rank = Rank(run, number)
        with rank.main.function("<module>"):
            rank.main.call("MPI_Init_thread", ms=0)
            program(rank.main)
        rank.main.collective("MPI_Finalize", "barrier", bytes=0, ms=0)
        recorders[rank] = [Recorder(thread, index) for index, thread in enumerate(rank.threads)]
    run_threads(run, [recorder for own in recorders.values() for recorder in own])

    tables = {name: [] for name in TABLES}
    for rank in sorted(recorders, key=lambda rank: numbers[rank.number]):
        tables["index"].append({name: len(tables[name]) for name in TABLES["index"]})
        finish_rows(rank, recorders[rank], ranks_per_host)
        for name, rows in rank.rows.items():
            tables[name] += rows
    tables["index"].append({name: len(tables[name]) for name in TABLES["index"]})
    for function in run.functions:
        tables["functions"].append(function._asdict() | {"kind": FUNCTION_KINDS[function.kind]})
    with h5py.File(path, "w") as file:
        write_attributes(file, tables["ranks"])
        for name, rows in tables.items():
            write_table(file, name, rows)
    return path


def summarise(job, size, program, **options):
    """Writes the job's trace, and returns its JSON summary with the waits of every rank."""
    write_trace(job.trace, size, program, **options)
    return job.summary("--waits", "--per-rank")


def exactly(value):
    """Equals a value that was rounded only for JSON."""
    return pytest.approx(value, rel=1e-5, abs=2e-6)


def working_for(times_ms):
    """A program in which each rank spends its time in `work`, and then meets the others."""

    def program(rank):
        with rank.function("work", line=10, called_at=2):
            rank.compute(times_ms[rank.number], line=11)
        rank.barrier(line=3)

    return program
