"""Runs every command of docs/tutorial.md, and looks for what the page says that they print."""

import re

from harness import PREFIX, TOP, python


def test_the_tutorial_finds_and_fixes_the_imbalance(job):
    page = (TOP / "docs/tutorial.md").read_text()
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page, re.M | re.S)
    assert {kind for kind, _ in blocks} == {"sh", "text"} and "\n\n    " not in re.sub(
        r"```.*?```", "", page, flags=re.S
    )
    (job.folder / "examples").symlink_to(TOP / "examples")
    (job.spool / "mpirun").write_text('#!/bin/sh\nexec mpirun.mpich "$@"\n')
    (job.spool / "mpirun").chmod(0o755)
    env = {
        "PATH": f"{job.spool}:{python('py3.11').parent}:{job.env['PATH']}",
        "LD_LIBRARY_PATH": str(PREFIX / "lib"),
        "PYTHONPATH": str(PREFIX / "lib/mpyprof/python"),
    }
    printed = "".join(
        job.run("bash", "-ec", text, env=env).stdout for kind, text in blocks if kind == "sh"
    )
    assert (printed.count("area 1.5"), len(set(re.findall("area .*", printed)))) == (8, 1)
    assert re.search(r"because rank 0 spent .*\s+longer\s+in\s+count_inside", printed)
    assert re.search(r" [1-9]\d\.\d% +z = z \* z \+ c", printed)
    assert "3 runs against 3, on 2 ranks" in printed
    assert re.search(r"grew +load balance", printed)
    assert "picture.png shows count_inside" in printed
    assert {"report.html", "after.perfetto", "picture.png"} <= set(job.files())
