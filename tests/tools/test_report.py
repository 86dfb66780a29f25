"""mpyprof-report, in headless Chromium with the network off."""

import re

import pytest
from harness import ODD_NAME, ODD_SHOWN, PROGRAMS, compiled, said
from made_up import working_for, write_trace
from playwright.sync_api import expect


def tips(page, section, points):
    """What the page says when the mouse is at points of a canvas; x is a share of its width."""
    canvas = page.locator(f"#{section} canvas")
    canvas.scroll_into_view_if_needed()
    box, found = canvas.bounding_box(), []
    for share, y in points:
        page.mouse.move(box["x"] + share * box["width"], box["y"] + y)
        found.append(page.text_content("#tip"))
    return found


def heat_tips(page, rows):
    """Of the first functions' rows, which follow those for the ranks' whole time."""
    wholes = 2 + page.evaluate("!!data.heat.blocked_s + !!data.heat.descheduled_s")
    return tips(page, "heat", [(0.8, 31 + 22 * (wholes + row)) for row in range(rows)])


def span_s(page):
    canvas = page.locator("#timeline canvas")
    return (float(canvas.get_attribute("data-to")) - float(canvas.get_attribute("data-from"))) / 1e9


def three_steps(rank):
    """The steps of programs/viewed.py, in which rank 2 works for 60 ms and the others for 20."""
    rank.compute(100, line=2)
    with rank.function("main", line=37, called_at=3):
        for step in range(3):
            with rank.region("step"):
                with rank.function("work", line=18, called_at=41):
                    rank.sleep(60 if rank.number == 2 else 20, line=19)
                with rank.function("pass_on", line=22, called_at=42):
                    request = rank.irecv((rank.number - 1) % 3, line=24, tag=step)
                    rank.send((rank.number + 1) % 3, line=25, tag=step)
                    rank.wait(request, line=26)
                rank.allreduce(line=43)


@pytest.fixture(scope="module")
def planted(module_job):
    write_trace(module_job.trace, 3, three_steps, latency_ms=0.01, texts={19: "time.sleep(0.06)"})
    return module_job


def test_a_finding_leads_to_its_evidence(show, planted):
    page = show(planted.trace)
    finding = planted.summary()["findings"][0]
    assert finding["evidence"] in page.inner_text(".finding")
    whole_s = span_s(page)
    page.click(".finding >> text=source")
    assert span_s(page) < min(whole_s, 0.4)
    assert "time.sleep(0.06" in page.inner_text("#source tr.chosen")
    assert 0 < page.locator("#source tr.chosen").bounding_box()["y"] < 900
    assert page.input_value("#flame-rank") == "2"
    work = [tip for tip in tips(page, "flame", [(x / 20, 73) for x in range(20)]) if "work" in tip]
    assert re.fullmatch(r"work \(app.py:18\)\n\+120 ms\n.* against .*", work[0])


def test_timeline_zooms_and_tells_what_is_under_the_mouse(show, planted):
    page = show(planted.trace)
    whole_s = span_s(page)
    page.click("#zoom-in")
    assert span_s(page) == pytest.approx(whole_s / 2)
    page.hover("#timeline canvas")
    end = page.get_attribute("#timeline canvas", "data-to")
    page.mouse.wheel(0, -100)
    expect(page.locator("#timeline canvas")).not_to_have_attribute("data-to", end, timeout=60_000)
    assert span_s(page) == pytest.approx(whole_s / 3)
    start = float(page.get_attribute("#timeline canvas", "data-from"))
    page.mouse.down()
    page.mouse.move(300, page.locator("#timeline canvas").bounding_box()["y"] + 40)
    page.mouse.up()
    assert float(page.get_attribute("#timeline canvas", "data-from")) > start
    page.click("#zoom-all")
    assert span_s(page) == whole_s
    seen = tips(page, "timeline", [(x / 40, 35) for x in range(4, 40)])
    assert any(re.match(r"MPI_Wait\nin pass_on.*\nin step \[region\]", tip) for tip in seen)


def test_messages_and_the_critical_path(show, planted):
    page = show(planted.trace)
    pairs = sorted((arrow[0], arrow[3]) for arrow in page.evaluate("data.arrows"))
    assert pairs == [(0, 1)] * 3 + [(1, 2)] * 3 + [(2, 0)] * 3
    steps = page.evaluate("data.critical")
    on_rank_2_ns = sum(
        end - start for (rank, end), (_, start) in zip(steps, steps[1:]) if rank == 2
    )
    assert on_rank_2_ns > 0.12e9
    for switch in ("#show-messages", "#show-critical"):
        before = page.locator("#timeline canvas").screenshot()
        page.uncheck(switch)
        assert page.locator("#timeline canvas").screenshot() != before


def test_heat_map(show, planted):
    assert "work (app.py:18)\nrank 2: 180 ms" in heat_tips(show(planted.trace), 2)


def test_matrix_source_and_roofline_of_a_real_run(show, viewed):
    page = show(viewed.trace)
    assert len(page.evaluate("data.arrows")) == 9
    assert tips(page, "messages", [(0.3, 50)]) == ["rank 0 to rank 1\n3 messages, 2.40 kB"]
    page.click("#source tr:has-text('world.Send(out')")
    assert "MPI_Send: 9 calls" in page.inner_text("#source tr.details")
    assert "viewed.py:19 time.sleep(0.06" in page.inner_text("#waits")
    kernel = page.evaluate("data.roofline.kernels.find((k) => k.x)")
    width = page.locator("#roofline canvas").bounding_box()["width"]
    assert re.match(
        r"dgemm\n.* at 12.5 FLOPs per byte\nbound by",
        tips(page, "roofline", [(kernel["x"] / width, kernel["y"])])[0],
    )


def test_files_and_the_memory_plot(show, job):
    script = job.script("""from mpi4py import MPI
kept = b"x" * (MPI.COMM_WORLD.rank * 200 << 20)
with open("state", "ab") as file:
    file.write(bytes(3_000_000 * MPI.COMM_WORLD.rank))
MPI.COMM_WORLD.Barrier()
""")
    job.mpirun(2, script)
    page = show(job.trace)
    assert re.search(r"3.00 MB\t.*/state", page.inner_text("#files table"))
    assert re.search(r"(19|20)\d MiB\t1\tapp.py:2", page.inner_text("#memory table"))
    low, high = page.evaluate("data.memory_curves.map((c) => Math.max(...c.resident_bytes))")
    assert high - low == pytest.approx(200 << 20, rel=0.1)
    canvas = page.locator("#memory canvas")
    before = canvas.screenshot()
    page.evaluate("data.memory_curves[1].resident_bytes.fill(0); views.forEach((draw) => draw())")
    assert canvas.screenshot() != before


def test_names_stay_text(show, job):
    script = job.script(f"""
        import time
        def odd(): time.sleep(0.2)
        odd.__code__ = odd.__code__.replace(co_qualname={ODD_NAME!r}, co_filename="<!--bad\\udcff.py")
        odd()
    """)
    job.alone("py3.11", script)
    page = show(job.trace)
    seen = heat_tips(page, 2)
    assert any(tip.startswith(ODD_SHOWN + r" (<!--bad\xff.py:") for tip in seen)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_the_tables_are_the_summarys_and_their_names_stay_text(show, job):
    def program(rank):
        with rank.function(ODD_NAME, line=10, called_at=2):
            rank.compute(100 + 200 * rank.number, line=11)
        rank.barrier(line=3)

    def cells(section, text):
        return page.locator(f"{section} tr", has_text=text).first.locator("td").all_inner_texts()

    write_trace(job.trace, 2, program, texts={3: "world.Barrier()  # <b>all</b>"})
    page = show(job.trace)
    name = f"{ODD_SHOWN} (app.py:10)"
    assert cells("#totals", "onerror") == [
        "2",
        "100 ms",
        "200 ms",
        "300 ms",
        "66.7%",
        "200 ms",
        name,
    ]
    assert cells("#waits", "wait_at_collective")[:4] == ["200 ms", "", "200 ms", "0"]
    assert cells(".finding", "the others wait")[0] == "app.py:3 world.Barrier()  # <b>all</b>"
    assert "Parallel efficiency 66.7%" in page.inner_text("#overview")
    assert page.locator("img, td pre, td b").count() == 0
    assert page.is_hidden("#files") and page.is_hidden("#tracks")


def test_many_events_are_aggregated_and_the_page_says_so(show, job, chatter):
    page = show(chatter.trace)
    remark = page.inner_text("#timeline .remark")
    assert "events are aggregated" in remark and "of 300,000 messages are kept" in remark
    assert (job.folder / "report.html").stat().st_size < 10e6
    blocks = page.evaluate("data.shown[1].threads[0].blocks")
    mpi_s = sum(ns * pct / 100 for ns, pct in zip(blocks[1::5], blocks[4::5])) / 1e9
    calls = [f for f in chatter.summary()["functions"] if f["kind"] == "mpi"]
    assert mpi_s == pytest.approx(sum(f["inclusive_s"][1] for f in calls), rel=0.02)


def test_many_ranks_are_aggregated_and_the_page_says_so(show, job):
    write_trace(job.trace, 1100, working_for([1100 if r == 737 else 100 for r in range(1100)]))
    page = show(job.trace)
    assert "of 1,100 ranks are shown" in page.inner_text("#timeline .remark")
    assert "a column shows the most among 5" in page.inner_text("#heat .remark")
    assert "estimated from a part" in page.inner_text("#waits")
    assert "rank 737" in page.inner_text("#flame-rank")


def test_sampled_runs_are_marked_as_estimates(show, sampled):
    page = show(sampled.trace)
    assert "~ marks an estimate" in page.inner_text("#flame .remark")
    assert re.search(r"~[\d.]+%[^a-z]*(ms[^a-z]*)*time.sleep", page.inner_text("#source"))


def test_runs_without_mpi_python_a_timeline_or_a_rank(show, job):
    job.alone("py3.11", "-c", "pass", TIMELINE_RANKS="none")
    assert "kept no timeline" in show(job.trace).inner_text("#timeline .remark")
    job.mpirun(2, compiled("point_to_point.c"), COLLECT="later", CHECKPOINT=0)
    max(job.spool.glob("*/*.state")).unlink()
    job.run("mpyprof-recover", job.spool)
    assert "incomplete" in show(job.trace).inner_text("#findings")


def test_source_that_has_changed_is_not_shown(show, job):
    script = job.script("from mpi4py import MPI\nMPI.COMM_WORLD.Barrier()  # as it ran\n")
    job.mpirun(1, script)
    assert "as it ran" in show(job.trace).inner_text("#source")
    script.write_text("later\nlater\n")
    assert "later" not in show(job.trace).inner_text("#source")


def test_another_file_is_not_replaced_unasked(job, viewed):
    page = job.script("<h1>mine</h1>", "index.html")
    assert "--force" in said(job.run("mpyprof-report", viewed.trace, "-o", page, status=1))[0]
    assert page.read_text() == "<h1>mine</h1>"
    job.run("mpyprof-report", viewed.trace, "-o", page, "--force")
    assert "name the page" in said(job.run("mpyprof-report", viewed.trace, status=2))[0]
    assert job.files() == ["index.html"]


def test_each_worker_has_a_row_of_tasks_and_idle_time(show, job):
    job.alone("py3.11", PROGRAMS / "pools.py", "fault", "tail")
    page = show(job.trace)
    threads = page.evaluate("data.shown[0].threads")
    workers = [thread for thread in threads if "worker" in thread]
    assert sorted(thread["worker"] for thread in workers) == ["worker 0", "worker 1", "worker 2"]
    assert sum(len(thread["pools"][0]["tasks"]) for thread in workers) == 13
    # In the middle of the long task, the other two workers are idle.
    start, length, *_ = max(task for w in workers for task in w["pools"][0]["tasks"])
    share = (start + length / 2 - page.evaluate("data.from_ns")) / 1e9 / span_s(page)
    width = page.locator("#timeline canvas").bounding_box()["width"]
    x = (96 + share * (width - 96)) / width
    found = tips(page, "timeline", [(x, 22 + 35 * row + 15) for row in (1, 2, 3)])
    assert sorted(tip.split()[0] for tip in found) == ["idle", "idle", "task:"]
