"""The source view of mpyprof-report and mpyprof-diff, in a browser, against planted schedules."""

import html
import re
import time

import h5py
import pytest
from harness import said
from made_up import IN_MPI, PACKAGES, write_trace

TEXTS = {2: "prepare()", 3: "solve()  # <b>", 4: "world.Barrier()", 5: "time.sleep(1)"}
# The coordinates of a point are shares of the canvas's size.
PIXEL_AT = """(canvas, [x, y]) => {
    const copy = new OffscreenCanvas(1, 1).getContext("2d");
    copy.drawImage(canvas, -Math.floor(x * canvas.width), -Math.floor(y * canvas.height));
    return [...copy.getImageData(0, 0, 1, 1).data];
}"""
# The use of time whose hue a pixel has.
USE_OF = """(_, pixel) => {
    const fromWhite = (channels) => channels.map((channel) => 246 - channel);
    const seen = fromWhite(pixel.slice(0, 3));
    const likeness = (name) => {
        const hue = fromWhite(channelsOf(USES[name].colour));
        return sum(hue.map((part, i) => part * seen[i])) / Math.hypot(...hue) / Math.hypot(...seen);
    };
    const isBlank = Math.hypot(...seen) < 15 || !pixel[3];
    return isBlank ? null : Object.keys(USES).find((name) => likeness(name) > 0.995);
}"""


def one_slow_rank(rank):
    """All ranks prepare for 2 s, the last one solves for 4 s and the others for 2, and all sleep."""
    rank.compute(2000, line=2)
    rank.compute(4000 if rank.number == rank.size - 1 else 2000, line=3)
    rank.barrier(line=4)
    rank.sleep(2000, line=5)


def row(page, text):
    return page.locator(".listing tr", has=page.locator("td.text", has_text=text))


def figures(page, text):
    return [cell.strip() for cell in row(page, text).locator("td.amount").all_inner_texts()]


def seconds_of(figure):
    return float(figure.removeprefix("~").removesuffix(" s"))


def uses_at(canvas, *points):
    return [canvas.evaluate(USE_OF, canvas.evaluate(PIXEL_AT, list(point))) for point in points]


def drag_over_all_lines(page, start, end):
    """Between two shares of the run."""
    canvas = page.locator("#all-lines")
    canvas.scroll_into_view_if_needed()
    box, labels = canvas.bounding_box(), 72
    page.mouse.move(box["x"] + labels + start * (box["width"] - labels), box["y"] + 40)
    page.mouse.down()
    page.mouse.move(box["x"] + labels + end * (box["width"] - labels), box["y"] + 40)
    page.mouse.up()


def test_each_line_has_its_chart_share_caused_waiting_and_gain(show, job):
    page = show(write_trace(job.trace, 4, one_slow_rank, texts=TEXTS))
    assert figures(page, "prepare()") == ["~25.0%", "~25.0%", "0", "~2.00 s"]
    *solving, gain = figures(page, "solve()")
    assert solving == ["~31.3%", "~50.0%", "~6.00 s"]
    assert seconds_of(gain) == pytest.approx(4, abs=0.02)
    assert figures(page, "Barrier") == ["18.8%", "25.0%", "0", "0"]
    assert page.locator(".listing td b").count() == 0
    first, last = ([(x, y) for x in (1 / 8, 3 / 8, 5 / 8, 7 / 8)] for y in (0.1, 0.85))
    solve, barrier, sleep = (row(page, t).locator("canvas") for t in ("solve", "Barrier", "sleep"))
    assert uses_at(solve, *first) == [None, "working", None, None]
    assert uses_at(solve, *last) == [None, "working", "working", None]
    assert uses_at(barrier, *first) == [None, None, "waiting", None]
    assert uses_at(barrier, *last) == [None] * 4
    assert uses_at(sleep, *last) == [None, None, None, "idle"]
    # The timeline and the heat map have the same colours.
    assert uses_at(page.locator("#timeline canvas"), (0.3, 0.17), (0.6, 0.17)) == [
        "working",
        "waiting",
    ]
    assert page.inner_text("#palette").split() == ["working", "waiting", "idle", "I/O", "GPU"]

    # A finding and the tables name the line, though the replay blames the module's body.
    assert "<module>" not in page.inner_text("main")
    causes = page.locator("#waits table", has_text="cause of the waiting")
    assert causes.locator("td").all_inner_texts() == [
        "~6.00 s", "", "100.0%", "3", "app.py:3 solve()  # <b>",
    ]  # fmt: skip
    picture = page.locator(".finding canvas").first
    assert uses_at(picture, (1 / 8, 0.2), (1 / 8, 0.7), (7 / 8, 0.2)) == [
        "waiting",
        "working",
        "working",
    ]
    page.click(".finding a:text('app.py:4')")
    assert "Barrier" in page.inner_text("#source tr.chosen")
    page.click(".finding a:text('source')")
    assert "solve" in page.inner_text("#source tr.chosen")


def test_a_selected_span_changes_the_figures(show, job):
    page = show(write_trace(job.trace, 4, one_slow_rank, texts=TEXTS))
    whole_gain = figures(page, "solve()")[-1]
    drag_over_all_lines(page, 0.55, 0.7)
    share, most, caused, gain = figures(page, "solve()")
    assert (share, most, gain) == ("~25.0%", "~100.0%", whole_gain)
    assert seconds_of(caused) == pytest.approx(3 * 1.2, abs=0.05)
    assert figures(page, "Barrier")[0] == "~75.0%"
    assert figures(page, "prepare()")[0] == "0"
    start_ns = float(page.get_attribute("#timeline canvas", "data-from"))
    assert start_ns == pytest.approx(4.4e9, rel=0.01)
    page.click("#select-all")
    assert figures(page, "prepare()")[0] == "~25.0%"
    page.click("#zoom-in")
    assert page.inner_text("#span") == "Figures for 2.00 to 6.00 s"
    assert figures(page, "solve()")[0] == "~62.5%"


def test_the_main_loop_has_the_summarys_figures(show, job):
    def program(rank):
        rank.compute(777, line=3)
        for _ in range(20):
            with rank.function("step", line=10, called_at=2):
                rank.compute(100 + 50 * rank.number, line=11)
            rank.barrier(line=4)

    page = show(write_trace(job.trace, 2, program, texts=TEXTS | {11: "relax()"}))
    hottest = job.summary()["hot_lines"][0]
    page.click("#select-loop")
    row(page, "relax()").click()
    told = page.inner_text("tr.details")
    assert f"~{hottest['mean_s']:.2f} s working" in told
    assert f"Rank 1 takes longest, ~{hottest['max_s']:.2f} s" in told


def test_a_slow_rank_that_changes_is_charged_to_its_line(show, job):
    def program(rank):
        for step in range(4):
            rank.compute(1000, line=2)
            rank.compute(600 if step == rank.number else 200, line=3)
            rank.barrier(line=4)

    page = show(write_trace(job.trace, 4, program, texts=TEXTS))
    assert (figures(page, "prepare()")[2], figures(page, "solve()")[2]) == ("0", "~4.80 s")
    assert page.locator(".finding canvas").count() == len(job.summary()["findings"]) > 0


def test_a_line_opens_to_what_runs_beneath_it(show, job):
    def program(rank):
        rank.compute(100, line=3, native="dgemm_", library="libblas.so")
        with rank.function("factor", file=f"{PACKAGES}/algebra/lu.py", called_at=3):
            rank.compute(300, line=7, native="dgetrf_", library="liblapack.so")

    page = show(write_trace(job.trace, 1, program, texts=TEXTS))
    row(page, "solve()").click()
    told = page.inner_text("tr.details")
    assert "within algebra factor" in told
    assert re.search(r"~75.0%\s+dgetrf_ \(liblapack\).*~25.0%\s+dgemm_ \(libblas\)", told, re.S)
    row(page, "solve()").click()
    assert page.locator("tr.details").count() == 0


def test_a_gain_that_cannot_be_replayed_is_unknown(show, job):
    page = show(write_trace(job.trace, 4, one_slow_rank, texts=TEXTS), "--ranks", "2-3")
    assert figures(page, "solve()")[-1] == "?"


def test_a_line_that_the_samples_missed_has_no_chart_and_no_share_of_a_span(show, job):
    write_trace(job.trace, 4, one_slow_rank, texts=TEXTS)
    with h5py.File(job.trace, "r+") as trace:
        samples = trace["line_samples"]
        times_ns = samples["time_ns"][:]
        times_ns[samples["state"][:] == IN_MPI] //= 100
        samples["time_ns"][:] = times_ns
    page = show(job.trace)
    assert figures(page, "Barrier")[0] == "18.8%"
    assert uses_at(row(page, "Barrier").locator("canvas"), (7 / 10, 0.1)) == [None]
    page.click("#zoom-in")
    assert figures(page, "Barrier")[0] == "?"


def test_the_slow_rank_of_a_wide_job_has_a_band(show, job):
    page = show(write_trace(job.trace, 300, one_slow_rank, texts=TEXTS))
    assert figures(page, "solve()")[:3] == ["~25.1%", "~50.0%", "~598 s"]
    assert uses_at(row(page, "solve()").locator("canvas"), (5 / 8, 0.99), (5 / 8, 0.5)) == [
        "working",
        None,
    ]
    assert "32 ranks stand for all 300" in page.inner_text("#source .remark")


def test_a_finding_of_any_kind_has_a_picture_with_its_start(show, visit, job):
    show(write_trace(job.trace, 4, one_slow_rank, texts=TEXTS))
    file = job.folder / "report.html"
    renamed = file.read_text().replace('"kind":"imbalance"', '"kind":"new"')
    file.write_text(renamed.replace('"since_s":null', '"since_s":1'))
    picture = visit().locator(".finding canvas").first
    assert uses_at(picture, (5 / 8, 0.1), (5 / 8, 0.7)) == ["waiting", "working"]
    red, *_ = picture.evaluate(PIXEL_AT, [1 / 8, 0.1])
    assert red < 100


SCRIPT = (
    'def solve():\n    """Says </script>, and\n    # no comment: if"""\n'
    "    API_TOKEN = 'hunter2hunter2'  # if\n"
    "    return 0x1f + len('\\'#')\n" + "pass\n" * 200 + "last = 'é'\n"
)


def trace_with_file(job, name, text, lines):
    """Each of the lines computes for so many ms. The file is older than the run."""
    file = job.folder / name
    file.parent.mkdir(exist_ok=True)
    file.write_text(text)

    def program(rank):
        with rank.function("solve", file=str(file), called_at=2):
            for line, ms in lines.items():
                rank.compute(ms, line=line)

    trace = write_trace(file.with_suffix(".h5"), 1, program)
    with h5py.File(trace, "r+") as opened:
        opened.attrs["start_unix_ns"] = time.time_ns()
    return trace


def test_a_whole_file_is_highlighted_and_its_secrets_are_masked(show, job):
    page = show(trace_with_file(job, "solver.py", SCRIPT, {5: 100}))
    listing = page.locator(".file", has_text="solver.py")

    def tokens(kind):
        return listing.locator(f".{kind}").all_text_contents()

    assert tokens("definition") == ["solve"]
    assert tokens("keyword")[:3] == ["def", "return", "pass"]
    assert tokens("comment") == ["# if"]
    assert tokens("literal") == ["0x1f"]
    assert tokens("string")[1:] == ['    # no comment: if"""', "'***'", "'\\'#'"]
    listing.get_by_text("show 197 more lines").click()
    masked = SCRIPT.replace("hunter2hunter2", "***")
    assert listing.locator("td.text").all_text_contents() == masked.splitlines()
    assert "hunter2" not in (job.folder / "report.html").read_text()


def test_a_file_that_changed_or_is_too_large_is_left_out(show, job):
    trace = trace_with_file(job, "large.py", "x = 1\n" * 400_000, {5: 100})
    assert "no room for all of it" in show(trace).inner_text("#source")
    assert (job.folder / "report.html").stat().st_size < 1e6
    with h5py.File(trace, "r+") as opened:
        opened.attrs["start_unix_ns"] = time.time_ns() - 3600 * 10**9
    shown = show(trace).inner_text("#source")
    assert "changed since the run" in shown and "x = 1" not in shown


def test_the_page_works_within_a_narrow_frame(visit, job):
    write_trace(job.trace, 4, one_slow_rank, texts=TEXTS)
    report = html.escape(job.run("mpyprof-report", job.trace, "-o", "-").stdout)
    job.script(f'<iframe width="900" height="600" srcdoc="{report}"></iframe>', "report.html")
    frame = visit().frames[1]
    frame.click("nav >> text=Waits")
    assert frame.url == "about:srcdoc" and frame.evaluate("scrollY") > 0
    assert frame.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_two_runs_are_set_side_by_side_though_their_lines_moved(visit, job):
    def before(rank):
        rank.compute(1000, line=2)
        rank.compute(3000, line=3)
        rank.compute(500, line=5)

    def after(ms):
        def program(rank):
            rank.compute(200, line=2)
            rank.compute(1000, line=3)
            rank.compute(ms, line=4)

        return program

    write_trace(job.folder / "a.h5", 2, before, texts=TEXTS)
    texts = {2: "check()", 3: TEXTS[2], 4: TEXTS[3]}
    later = [
        write_trace(job.folder / f"{ms}.h5", 2, after(ms), texts=texts) for ms in (900, 2500, 1000)
    ]
    assert job.run("mpyprof-diff", "--html", "report.html", "a.h5", "--vs", *later).stdout == ""
    page = visit()
    assert "the runtime shrank by 51.1%" in page.inner_text("#view-0")
    assert figures(page, "prepare()") == ["~1.00 s", "~1.00 s", "0"]
    assert figures(page, "solve()") == ["~3.00 s", "~1.00 s", "\u22122.00 s"]
    assert figures(page, "check()") == ["\u2013", "~200 ms", "+200 ms"]
    assert figures(page, "sleep") == ["~500 ms", "\u2013", "\u2212500 ms"]
    row(page, "solve()").click()
    assert page.locator("tr.details canvas").count() == 2


def test_a_scaling_series_has_its_prediction_and_its_losing_line(visit, job):
    def program(rank):
        rank.compute(1000, line=2)
        rank.compute(16000 / rank.size, line=3)
        rank.barrier(line=4)

    traces = [write_trace(job.folder / f"{n}.h5", n, program, texts=TEXTS) for n in (2, 4, 8)]
    job.run("mpyprof-diff", "--html", "report.html", "--predict", 16, *traces)
    page = visit()
    assert "~2.00 s\npredicted for 16 ranks" in page.inner_text("#figures")
    assert figures(page, "prepare()") == ["~1.00 s", "~1.00 s", "+750 ms"]
    assert figures(page, "solve()") == ["~8.00 s", "~2.00 s", "0"]
    bars = uses_at(page.locator("canvas.bars"), (0.7, 0.1), (0.7, 0.75), (0.35, 0.75))
    assert bars == ["working", None, "working"]


def test_the_diff_replaces_no_trace_and_no_other_file(job):
    for name in "a.h5", "b.h5":
        write_trace(job.folder / name, 2, one_slow_rank)
    job.script("<h1>mine</h1>", "index.html")

    def diff(*options, status):
        return said(job.run("mpyprof-diff", "a.h5", "--vs", "b.h5", *options, status=status))

    assert "the trace itself" in diff("--force", "--html", "a.h5", status=1)[0]
    assert "--force" in diff("--html", "index.html", status=1)[0]
    assert "either" in diff("--html", "index.html", "--json", status=2)[0]
    assert diff("--html", "index.html", "--force", status=0) == []
    assert diff("--html", "index.html", status=0) == []
    assert job.files() == ["a.h5", "b.h5", "index.html"]
