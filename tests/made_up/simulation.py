"""Runs the threads of a made-up program against each other, and keeps what a recorder would."""

from collections import defaultdict
from dataclasses import dataclass

from .model import (
    APP,
    AWAITING_GIL,
    BLOCKED,
    DONE,
    FAST_POLL_NS,
    IN_CALLEE,
    IN_KERNEL,
    IN_MPI,
    PACKAGES,
    RUNNING,
    SAMPLE_PERIOD_NS,
    Function,
    new_sums,
)


@dataclass(eq=False)
class Frame:
    """A call that is running."""

    node: int
    function: Function
    called_at: object
    start_ns: int
    callees_ns: int = 0
    mpi_ns: int = 0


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
        self.activity = new_sums()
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
            nodes.append(defaultdict(int, row))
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
            sent = self.rank.messages[self.run.numbers[envelope.peer]]
            sent["count"] += 1
            sent["bytes"] += envelope.bytes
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
