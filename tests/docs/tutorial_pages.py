"""Turns a tutorial into one shell script, which does what a reader of the page would do.

A `python` block is a program, whose first line names its file. A `diff` block edits the latest
program, an `sh` block holds commands, and a `text` block only shows their output.
"""

import re
import shlex

from harness import TOP

END_OF_BLOCK = "--- the block has ended ---"

# A reader looks at a background job only after seeing it hang.
AWAIT_THE_HANG = """
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
until mpyprof-top --once . 2>&1 | grep Deadlock >/dev/null; do kill -0 $!; sleep 0.2; done
"""


def blocks_of(page):
    """Returns the language and the text of each fenced block."""
    return re.findall(r"^```(\w*)\n(.*?)^```", (TOP / "docs" / page).read_text(), re.M | re.S)


def edited(program, diff):
    lines = diff.splitlines(keepends=True)
    old = "".join(line[1:] for line in lines if line.startswith("-"))
    new = "".join(line[1:] for line in lines if line.startswith("+"))
    assert program.count(old) == 1, f"the program does not have these lines once:\n{old}"
    return program.replace(old, new)


def saving(program):
    name = re.match(r"# (\w+\.py)\n", program)[1]
    return f"printf %s {shlex.quote(program)} >{name}\n"


def script_of(page, installs):
    """Without `installs`, the script leaves out the first block, which makes the environment."""
    (_, installation), *blocks = blocks_of(page)
    assert "\npip install mpyprof-*.whl" in installation
    script = installation if installs else ""
    program = None
    for language, text in blocks:
        if language == "python":
            program = text
            script += saving(program)
        elif language == "diff":
            program = edited(program, text)
            script += saving(program)
        elif language == "sh":
            script += text
            if text.endswith("&\n"):
                script += AWAIT_THE_HANG
            script += f"echo '{END_OF_BLOCK}'\n"
        else:
            assert language == "text", f"a reader would not know what to do with:\n{text}"
    return script
