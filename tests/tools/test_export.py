"""mpyprof-export: each format is read back by its real consumer."""

import json
import pstats
import re
import shutil
from collections import Counter, defaultdict
from xml.etree import ElementTree

import pytest
from harness import ENV, ODD_SHOWN, said
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent
from snakeviz.stats import json_stats, table_rows
from trace_reader import events

FORMATS = ["perfetto", "otf2", "pstats", "speedscope", "folded"]
FILES = [name for name in FORMATS if name != "otf2"]


def export(job, source, to, *options, status=0):
    job.run("mpyprof-export", "--to", to, *options, source.trace, "-o", "out", status=status)
    return job.folder / "out"


def second_step(source):
    """The options for a window, which is that of rank 2's second region."""
    step = [e for e in events(source.trace, 2) if e.name == "step"][1]
    return "--start", f"{step.start + 1}ns", "--end", f"{step.end - 1} ns"


def work_s(source, ranks, calls=slice(None)):
    """Equals the time of these calls of `work`, as plain h5py reads it from the timeline."""
    chosen = [[e for e in events(source.trace, rank) if e.name == "work"][calls] for rank in ranks]
    return pytest.approx(sum(e.end - e.start for own in chosen for e in own) / 1e9, abs=1e-5)


def by_name(path):
    return {key[2]: value for key, value in pstats.Stats(str(path)).stats.items()}


def test_pstats_merged_and_per_rank(job, viewed):
    merged = by_name(export(job, viewed, "pstats"))
    assert merged["work"][:4] == (9, 9, work_s(viewed, range(3)), work_s(viewed, range(3)))
    assert merged["descend"][:2] == (3, 30)
    callers = {key[2]: value[:2] for key, value in merged["descend"][4].items()}
    assert callers == {"main": (3, 3), "descend": (27, 0)}
    summary = viewed.summary()
    assert merged["pass_on"][3] == pytest.approx(sum(summary.function("pass_on")["inclusive_s"]))
    assert merged["MPI_Send"][1] == 9

    (job.folder / "out").unlink()
    folder = export(job, viewed, "pstats", "--per-rank", "--ranks", "0,2")
    assert sorted(path.name for path in folder.iterdir()) == ["rank0.pstats", "rank2.pstats"]
    assert by_name(folder / "rank2.pstats")["work"][:3] == (3, 3, work_s(viewed, [2]))


def test_pstats_in_gprof2dot_and_snakeviz(job, viewed):
    path = export(job, viewed, "pstats")
    graph = job.run(ENV / "py3.11/bin/gprof2dot", "-f", "pstats", "--strip", path).stdout
    assert re.search(r'viewed:\d+:work\\n[\d.]+%\\n\([\d.]+%\)\\n9\S"', graph)
    stats = pstats.Stats(str(path))
    pasted = repr(table_rows(stats)) + repr(json_stats(stats))
    assert "onerror=alert(1)" in pasted
    assert not re.search("</script|<!--|\x1b", pasted)
    (work,) = (value for key, value in json_stats(stats).items() if key.endswith("(work)"))
    assert [key[-15:] for key in work["callers"]] == ["(step [region])"]


def test_a_window_of_totals(job, viewed):
    stats = by_name(export(job, viewed, "pstats", "--ranks", 2, *second_step(viewed)))
    assert stats["work"][:3] == (1, 1, work_s(viewed, [2], slice(1, 2)))
    assert stats["main"][3] == pytest.approx(stats["step [region]"][3])
    assert "helper" not in stats


def test_folded_stacks_in_flamegraph(job, viewed):
    path = export(job, viewed, "folded", "--per-rank", "--ranks", "1-2")
    lines = [line.rsplit(" ", 1) for line in path.read_text().splitlines()]
    work = {s.split(";")[0]: int(us) / 1e6 for s, us in lines if s.endswith(";work (viewed.py:18)")}
    assert work == {"rank 1": work_s(viewed, [1]), "rank 2": work_s(viewed, [2])}
    drawn = job.run("perl", "/usr/share/perl5/Devel/NYTProf/flamegraph.pl", path)
    assert drawn.stderr == ""
    titles = [t.text for t in ElementTree.fromstring(drawn.stdout).findall(".//{*}title")]
    odd = ODD_SHOWN.replace(";", r"\x3b").replace("<", "(").replace(">", ")")
    assert len([title for title in titles if title.startswith(odd)]) == 2


def read_speedscope(path):
    """Checks what speedscope's importer does, and gives each profile's (calls, seconds) by name."""
    file = json.loads(path.read_text())
    assert file["$schema"] == "https://www.speedscope.app/file-format-schema.json"
    profiles = {}
    for profile in file["profiles"]:
        assert (profile["type"], profile["unit"]) == ("evented", "nanoseconds")
        times = [profile["startValue"], *(e["at"] for e in profile["events"]), profile["endValue"]]
        assert times == sorted(times)
        stack, sums = [], defaultdict(lambda: (0, 0))
        for event in profile["events"]:
            if event["type"] == "O":
                stack.append(event)
                continue
            opened, name = stack.pop(), file["shared"]["frames"][event["frame"]]["name"]
            assert (event["type"], event["frame"]) == ("C", opened["frame"])
            sums[name] = (sums[name][0] + 1, sums[name][1] + (event["at"] - opened["at"]) / 1e9)
        assert not stack
        profiles[profile["name"]] = sums
    return profiles


def test_speedscope(job, viewed):
    profiles = read_speedscope(export(job, viewed, "speedscope"))
    assert profiles["totals, summed over 3 ranks"]["work"] == (1, work_s(viewed, range(3)))
    assert profiles["rank 2, main"]["work"] == (3, work_s(viewed, [2]))
    assert profiles["rank 2, main"][ODD_SHOWN][0] == 1
    assert sum("helper" in sums for name, sums in profiles.items() if "thread" in name) == 3


class Perfetto:
    """What Perfetto's own schema reads, taken in the order of time as its importer does."""

    def __init__(self, path):
        trace = Trace.FromString(path.read_bytes())
        size = trace.ByteSize()
        trace.DiscardUnknownFields()
        assert trace.ByteSize() == size
        processes, tracks, names, timed = {}, {}, {}, []
        for packet in trace.packet:
            names |= {entry.iid: entry.name for entry in packet.interned_data.event_names}
            track = packet.track_descriptor
            if track.HasField("process"):
                rank = int(track.process.process_name.split()[1])
                processes[track.uuid] = processes[track.process.pid] = rank
            elif track.uuid:
                owner = processes[track.parent_uuid or track.thread.pid]
                tracks[track.uuid] = (owner, track.name or track.thread.thread_name)
            if packet.HasField("track_event"):
                event = packet.track_event
                name = names[event.name_iid] if event.name_iid else event.name
                timed.append((packet.timestamp, tracks[event.track_uuid], name, event))
        stacks, begun = defaultdict(list), {}
        self.slices, self.flows, self.counters = defaultdict(list), [], defaultdict(list)
        for time, track, name, event in sorted(timed, key=lambda entry: entry[0]):
            stack = stacks[track]
            if event.type == TrackEvent.TYPE_SLICE_BEGIN:
                stack.append((name, time))
            elif event.type == TrackEvent.TYPE_SLICE_END:
                name, start = stack.pop()
                self.slices[track].append((name, time - start, stack[-1][0] if stack else None))
            elif event.type == TrackEvent.TYPE_COUNTER:
                self.counters[track].append(event.counter_value)
            elif event.flow_ids:
                arguments = {a.name: a.int_value for a in event.debug_annotations}
                begun[event.flow_ids[0]] = (track[0], stack[-1][0], arguments)
            elif event.terminating_flow_ids:
                self.flows.append(
                    (*begun.pop(event.terminating_flow_ids[0]), track[0], stack[-1][0])
                )
            else:
                self.slices[track].append((name, None, stack[-1][0]))
        assert not begun and not any(stacks.values())


def test_perfetto_tracks_flows_and_counters(job, viewed):
    trace = Perfetto(export(job, viewed, "perfetto"))
    for rank in range(3):
        recorded = [e for e in events(viewed.trace, rank) if e.name in ("work", "MPI_Wait")]
        slices = trace.slices[rank, "main"]
        assert [s[:2] for s in slices if s[0] in ("work", "MPI_Wait")] == [
            (e.name, e.end - e.start) for e in recorded
        ]
        assert {parent for name, _, parent in slices if name == "work"} == {"step"}
        assert ("done", None, "main") in slices
        assert ODD_SHOWN in {name for name, _, _ in slices}
        assert trace.counters[rank, "main: bytes sent"][-1] == 2400
        (flops,) = (
            v for (r, name), v in trace.counters.items() if r == rank and "estimate" in name
        )
        assert flops == sorted(flops)
        assert flops[-1] == pytest.approx(3 * 2 * 150**3, abs=100)
    assert len([track for track in trace.slices if track[1].startswith("thread")]) == 3
    expected = [
        (rank, "MPI_Send", {"bytes": 800, "tag": tag}, (rank + 1) % 3, "MPI_Wait")
        for rank in range(3)
        for tag in range(3)
    ]
    assert sorted(trace.flows, key=lambda flow: (flow[0], flow[2]["tag"])) == expected


def test_perfetto_of_some_ranks_in_a_window(job, viewed):
    trace = Perfetto(export(job, viewed, "perfetto", "--ranks", "0,2", *second_step(viewed)))
    assert set(trace.slices) == {(0, "main"), (2, "main")}
    assert [s[0] for s in trace.slices[2, "main"]].count("work") == 1
    assert [(flow[0], flow[2]["tag"], flow[3]) for flow in trace.flows] == [(2, 1, 0)]


def test_samples_are_exported_as_estimates(job, sampled):
    slices = Perfetto(export(job, sampled, "perfetto")).slices[1, "main: samples (estimate)"]
    about = pytest.approx(sampled.summary().seconds("work", 1), abs=0.04)
    assert sum(ns for name, ns, _ in slices if name == "work") / 1e9 == about
    profiles = read_speedscope(export(job, sampled, "speedscope", "--force"))
    assert profiles["rank 1, main"]["~work"][1] == about
    assert by_name(export(job, sampled, "pstats", "--force", "--ranks", 1))["~work"][3] == about


READ_OTF2 = """
import json, otf2, sys
with otf2.reader.open(sys.argv[1]) as trace:
    rows = [[place.group.name, place.name, type(event).__name__, {
        key: getattr(value, "name", None) or str(value) for key, value in vars(event).items()
    }] for place, event in trace.events]
    comms = {c.name: [m.group.name for m in c.group.members] for c in trace.definitions.comms}
print(json.dumps([rows, comms]))
"""


def read_otf2(job, anchor):
    assert job.run("otf2-print", "-Werror", "--silent", anchor).stderr == ""
    return json.loads(job.run("/usr/bin/python3", "-c", READ_OTF2, anchor).stdout)


def test_otf2(job, viewed):
    rows, comms = read_otf2(job, export(job, viewed, "otf2") / "traces.otf2")
    assert comms["backwards"] == ["MPI Rank 2", "MPI Rank 1", "MPI Rank 0"]
    stacks, found = defaultdict(list), defaultdict(list)
    for rank, thread, kind, fields in rows:
        stack = stacks[rank, thread]
        if kind == "Enter":
            stack.append(fields["region"])
        elif kind == "Leave":
            assert stack.pop() == fields["region"]
        if rank == "MPI Rank 1":
            found[kind].append({**fields, "within": stack[-1:]})
    assert len(stacks) == 6 and not any(stacks.values())

    def columns(kind, *keys):
        return [tuple(row[key] for key in keys) for row in found[kind]]

    assert columns("MpiSend", "receiver", "msg_tag", "msg_length", "within") == [
        ("2", tag, "800", ["MPI_Send"]) for tag in "012"
    ]
    assert columns("MpiIrecv", "sender", "msg_tag", "within") == [
        ("0", t, ["MPI_Wait"]) for t in "012"
    ]
    assert columns("MpiIrecv", "request_id") == columns("MpiIrecvRequest", "request_id")
    assert len(found["MpiCollectiveBegin"]) == len(found["MpiCollectiveEnd"]) == 4
    assert columns("MpiCollectiveEnd", "size_sent", "within")[1] == ("16", ["MPI_Allreduce"])
    assert columns("NonBlockingCollectiveComplete", "communicator", "root", "size_received") == [
        ("backwards", "2", "32")
    ]
    assert (ODD_SHOWN,) in columns("Enter", "region")


def test_otf2_again_with_fewer_ranks_keeps_other_files(job, viewed):
    folder = export(job, viewed, "otf2")
    (folder / "traces/notes.txt").write_text("mine")
    export(job, viewed, "otf2", "--ranks", "0,2", *second_step(viewed))
    rows, _ = read_otf2(job, folder / "traces.otf2")
    assert [(r[0], r[3]["receiver"]) for r in rows if r[2] == "MpiSend"] == [("MPI Rank 2", "0")]
    assert (folder / "traces/notes.txt").read_text() == "mine"
    assert sorted(path.name for path in folder.iterdir()) == ["traces", "traces.def", "traces.otf2"]


def test_calls_nest_across_slabs(job, chatter):
    anchor = export(job, chatter, "otf2") / "traces.otf2"
    stack, paths = [], Counter()
    for line in job.run("otf2-print", "-L", 1, anchor).stdout.splitlines():
        if line.startswith("ENTER"):
            stack.append(line.split('"')[1])
        elif line.startswith("LEAVE"):
            assert stack.pop() == line.split('"')[1]
        elif line.startswith("MPI_"):
            paths[(line.split()[0], *stack[1:])] += 1
    inner = ("main", "burst", "MPI_Sendrecv_replace")
    assert paths == {("MPI_SEND", *inner): 150_000, ("MPI_RECV", *inner): 150_000}


@pytest.mark.parametrize("to", FORMATS)
def test_only_our_own_output_is_replaced_unasked(job, viewed, to):
    command = ["mpyprof-export", "--to", to, viewed.trace, "--ranks", 0, "-o", f"out.{to}"]
    output = job.folder / f"out.{to}"
    output.write_text("my thesis")
    assert "--force" in said(job.run(*command, status=1))[0]
    assert (output.read_text(), job.files()) == ("my thesis", [output.name])
    job.run(*command, "--force")
    job.run(*command)
    assert b"mpyprof-export" in output.read_bytes()


@pytest.mark.parametrize("to", FORMATS)
def test_a_failed_write_leaves_the_earlier_output(job, viewed, to):
    command = ["mpyprof-export", "--to", to, viewed.trace, "-o", f"out.{to}"]
    job.run(*command, "--ranks", 0)
    before = job.files(), (job.folder / f"out.{to}").read_bytes()
    result = job.run("sh", "-c", 'ulimit -f 8; exec "$@"', "sh", *command, status=1)
    assert said(result)[-1].startswith(
        f"cannot write {job.folder}/out.{to}" if to in FILES else "cannot write"
    )
    assert (job.files(), (job.folder / f"out.{to}").read_bytes()) == before


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("trace.h5 -o out", 2, "name a format"),
        ("--to svg trace.h5 -o out", 2, "--to takes perfetto, otf2"),
        ("--to folded trace.h5", 2, "name the output"),
        ("--to folded --start soon trace.h5 -o out", 2, "--start takes a time"),
        ("--to folded --start 2 --end 1 trace.h5 -o out", 2, "must come before"),
        ("--to folded --ranks 3 trace.h5 -o out", 2, "has ranks 0 to 2"),
        ("--to folded --start 1h trace.h5 -o out", 1, "outside the run"),
        ("--to folded absent.h5 -o out", 1, "cannot open absent.h5"),
        ("--to folded trace.h5 -o nowhere/out", 1, "No such file"),
        ("--to folded --force trace.h5 -o trace.h5", 1, "the trace itself"),
    ],
)
def test_bad_input_names_its_cause(job, viewed, arguments, status, cause):
    shutil.copy(viewed.trace, job.trace)
    assert cause in said(job.run("mpyprof-export", *arguments.split(), status=status))[0]
    assert job.files() == ["trace.h5"]
