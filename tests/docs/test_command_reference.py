"""Each command's --help, its man page and its section of docs/commands.md name the same options."""

import re

import pytest
from harness import PREFIX, TOP

pytestmark = pytest.mark.untimed

COMMANDS = sorted(page.stem for page in (TOP / "man").glob("*.1"))
COMMON = {"--help", "--version"}


def options_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text))


def help_options(job, command):
    rows = re.findall(r"^  ((?:-\w, )?--\S+)", job.run(command, "--help").stdout, re.M)
    return options_in(" ".join(rows))


def man_options(command):
    tags = re.findall(r"^\.TP\n(.*)", (TOP / f"man/{command}.1").read_text(), re.M)
    return options_in(" ".join(tags).replace("\\-", "-"))


def reference_sections():
    _, *parts = re.split(r"^## (.*)\n", (TOP / "docs/commands.md").read_text(), flags=re.M)
    return dict(zip(parts[::2], parts[1::2]))


def test_every_command_has_a_man_page_and_a_section():
    installed = sorted(path.name for path in (PREFIX / "bin").glob("mpyprof-*"))
    assert installed == COMMANDS == sorted(reference_sections())


@pytest.mark.parametrize("command", COMMANDS)
def test_the_three_name_the_same_options(job, command):
    options = help_options(job, command)
    assert options > COMMON
    assert man_options(command) == options
    quoted = re.findall(r"`([^`]*)`", reference_sections()[command])
    assert options_in(" ".join(quoted)) == options - COMMON
