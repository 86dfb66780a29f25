"""Call the program's own functions with each record, while the job runs."""

from __future__ import annotations

import _thread
import atexit
import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from . import _library

MARKS, RANGES, COMMUNICATION, KERNELS, DEVICE_RANGES = 1, 2, 4, 8, 32
KERNEL_TYPES = ("blas", "lapack", "fft", "gpu_kernel", "gpu_copy")
KINDS = (
    "- send receive post_receive probe done cancelled released barrier one_to_all all_to_one "
    "all_to_all prefix neighbour manage put get accumulate window_sync read write "
    "partitioned_send partitioned_receive"
).split()
POLL_S = 0.01
EXIT_WAIT_S = 2.0

AnyMonitor = TypeVar("AnyMonitor", bound="Monitor")


class _OnDevice:
    """Attributes and not fields, so that a record unpacks into as many values on any machine."""

    device_id: int | None = None
    stream_id: int | None = None
    correlation_id: int | None = None


class _Marker(NamedTuple):
    name: str
    start: int
    end: int
    rank: int | None
    process_id: int
    thread_id: int
    id: int


class MarkerRecord(_Marker, _OnDevice):
    """A mark, or a region that has ended. Times are those of `time.monotonic_ns`."""


class _Comm(NamedTuple):
    name: str
    start: int
    end: int
    rank: int | None
    process_id: int
    thread_id: int
    comm_name: str | None
    peer: int | None
    bytes: int | None
    bandwidth: float | None
    tag: int | None
    kind: str


class CommRecord(_Comm, _OnDevice):
    """One operation of a call. Times are the call's, as those of `time.monotonic_ns`."""


class KernelRecord(NamedTuple):
    """A call of BLAS, LAPACK or FFTW, or work on a GPU. Times are those of `time.monotonic_ns`."""

    name: str
    start: int
    end: int
    rank: int | None
    process_id: int
    thread_id: int
    type: str
    shape: tuple[int, ...]
    flops: int | None
    correlation_id: int
    device_id: int | None = None
    stream_id: int | None = None


def _known(number: int) -> int | None:
    return number if number >= 0 else None


def _record(row: tuple[Any, ...], process: int) -> MarkerRecord | CommRecord | KernelRecord:
    topic, name, start, end, rank, thread, number, comm, kind, peer, tag, size, within = row[:-4]
    kernel_type, dimensions, flops, (device, stream, correlation) = row[-4:]
    common = (name, start, end, _known(rank), process, thread)
    if topic == KERNELS:
        if device >= 0:
            shape = [size] if size else []
            work = (KERNEL_TYPES[kernel_type], tuple(shape), None)
            return KernelRecord(*common, *work, correlation, device, stream)
        shape = list(dimensions)
        while len(shape) > 1 and not shape[-1]:
            shape.pop()
        return KernelRecord(*common, KERNEL_TYPES[kernel_type], tuple(shape), _known(flops), number)
    record: MarkerRecord | CommRecord
    if topic == COMMUNICATION:
        size = 0 if KINDS[kind] in ("post_receive", "probe") else size
        bandwidth = size / (end - start) if size > 0 and within and end > start else None
        record = CommRecord(
            *common, comm, _known(peer), _known(size), bandwidth, _known(tag), KINDS[kind]
        )
    else:
        record = MarkerRecord(*common, number)
    if correlation:
        record.device_id, record.stream_id = _known(device), _known(stream)
        record.correlation_id = correlation
    return record


def _say(text: str) -> None:
    if sys.stderr:
        print("mpyprof:", text.encode("unicode_escape").decode(), file=sys.stderr)


class _Delivery:
    """One interval between a start and a stop, with the thread that serves it."""

    def __init__(self, monitor: Monitor, callbacks: dict[int, Callable[[Any], object]]) -> None:
        self.monitor, self.callbacks = monitor, callbacks
        self.process, self.thread = os.getpid(), 0
        self.in_hand = 0
        self.abandoned = False
        self.subscriber = _library.native.subscribe(sum(callbacks), monitor.capacity)
        if self.subscriber < 0:
            raise RuntimeError("too many monitors are running, or capacity is too large")
        self.running, self.busy = _thread.allocate_lock(), _thread.allocate_lock()
        self.running.acquire()
        self.busy.acquire()
        # threading would run code of its own on the thread, and so put it into the trace.
        self.thread = _thread.start_new_thread(self.serve, ())

    def serve(self) -> None:
        _library.native.mute()
        try:
            stopping = False
            while not stopping:
                stopping = self.running.acquire(timeout=POLL_S)
                while self.deliver_some():
                    pass
        finally:
            lost = _library.native.unsubscribe(self.subscriber)
            self.monitor.dropped += 0 if self.abandoned else lost
            self.busy.release()

    def deliver_some(self) -> bool:
        rows, dropped = ([], 0) if self.abandoned else _library.native.take(self.subscriber)
        self.monitor.dropped += dropped
        self.in_hand = len(rows)
        for row in rows:
            if self.abandoned:
                break
            self.in_hand -= 1
            try:
                self.callbacks[row[0]](_record(row, self.process))
            except BaseException as error:
                self.monitor.errors += 1
                if self.monitor.errors == 1:
                    _say(f"a callback of {type(self.monitor).__name__} raised {error!r}; going on")
            self.monitor.delivered += 1
        return bool(rows)

    def finish(self, timeout: float | None) -> None:
        if self.process != os.getpid():
            return
        _library.native.stop(self.subscriber)
        self.running.release()
        if _thread.get_ident() == self.thread:
            return
        if not self.busy.acquire(timeout=-1 if timeout is None else timeout):
            self.monitor.dropped += self.in_hand
            rows = [None]
            while rows:
                rows, dropped = _library.native.take(self.subscriber)
                self.monitor.dropped += len(rows) + dropped
            self.abandoned = True


class Monitor:
    """Callbacks run on a thread of their own. Up to `capacity` records wait for them."""

    def __init__(self, capacity: int = 1 << 18) -> None:
        if capacity < 1:
            raise ValueError(f"capacity must be at least 1, not {capacity}")
        self.capacity = capacity
        self.delivered = 0
        self.dropped = 0
        """Records that found the queue full, or were still in it when `stop` gave up."""
        self.errors = 0
        """Callbacks that raised."""
        self._delivery: _Delivery | None = None

    def _start(
        self: AnyMonitor, callbacks: dict[int, Callable[[Any], object] | None]
    ) -> AnyMonitor:
        given = {topic: each for topic, each in callbacks.items() if each is not None}
        if not given or not all(map(callable, given.values())):
            raise TypeError("start takes a function that takes a record")
        if self._delivery and self._delivery.process == os.getpid():
            raise RuntimeError("this monitor is running already")
        if _library.active:
            self._delivery = _Delivery(self, given)
            atexit.register(self.stop, EXIT_WAIT_S)
        return self

    def stop(self, timeout: float | None = None) -> None:
        """Deliver what is pending, for at most `timeout` seconds, and end."""
        delivery, self._delivery = self._delivery, None
        if delivery:
            atexit.unregister(self.stop)
            delivery.finish(timeout)
            if self.dropped:
                _say(f"{type(self).__name__} dropped {self.dropped} records: callbacks were slow")

    def __enter__(self: AnyMonitor) -> AnyMonitor:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


class CommMonitor(Monitor):
    """Delivers each operation of this process's calls of MPI, torch.distributed and NCCL."""

    def start(self, on_comm: Callable[[CommRecord], object]) -> CommMonitor:
        return self._start({COMMUNICATION: on_comm})


class KernelMonitor(Monitor):
    """Delivers each call of a compute kernel, and each kernel and copy on a GPU."""

    def start(self, on_kernel: Callable[[KernelRecord], object]) -> KernelMonitor:
        return self._start({KERNELS: on_kernel})


class MarkerMonitor(Monitor):
    """Delivers each mark, each region as it ends, and a region's work on each stream of a GPU."""

    def start(
        self,
        on_mark: Callable[[MarkerRecord], object] | None = None,
        on_range: Callable[[MarkerRecord], object] | None = None,
        on_device_range: Callable[[MarkerRecord], object] | None = None,
    ) -> MarkerMonitor:
        return self._start({MARKS: on_mark, RANGES: on_range, DEVICE_RANGES: on_device_range})
