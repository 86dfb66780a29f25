"""What a made-up program can do. Its calls only list the steps of each thread."""

import contextlib
from collections import defaultdict
from pathlib import Path

from .model import (
    ANY,
    APP,
    ASLEEP,
    DONE,
    NONE,
    PACKAGES,
    RUNNING,
    Communicator,
    Envelope,
    Function,
    Moment,
    Request,
    new_sums,
    to_ns,
)
from .simulation import Recorder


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
        self.counts = new_sums()
        self.columns = {}
        self.io_ns = 0
        self.sees_activity = False
        self.communicators = {}
        self.envelopes = {}
        self.nodes = {}
        self.rows = defaultdict(list)
        self.totals = defaultdict(new_sums)
        self.lines = defaultdict(new_sums)
        self.messages = defaultdict(new_sums)
        self.main = Thread(self)
        self.world = self.main.communicator(range(run.size), "MPI_COMM_WORLD")

    def count(self, key):
        """How often it was called with this key before."""
        self.counts[key] += 1
        return self.counts[key] - 1
