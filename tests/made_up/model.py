"""The things that a made-up program and its simulation both speak of."""

from collections import defaultdict, namedtuple
from dataclasses import dataclass, field

APP = "/made/up/app.py"
PACKAGES = "/made/up/lib/python3.11/site-packages"
RUNNING, BLOCKED, ASLEEP, IN_MPI, IN_CALLEE, IN_KERNEL = range(6)
AWAITING_GIL = 10
SAMPLE_PERIOD_NS = 10_000_000
FAST_POLL_NS = 50_000
NONE, ANY = -1, -2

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


def new_sums():
    return defaultdict(int)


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
