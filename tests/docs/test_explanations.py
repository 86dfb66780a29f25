"""Every kind of finding has a section in docs/findings.md, to which the commands lead."""

import json
import re

import pytest
from harness import TOP
from made_up import working_for, write_trace

pytestmark = pytest.mark.untimed

KINDS = re.findall(r"X\([A-Z_]+, (\w+)\)", (TOP / "analysis/findings/kinds.h").read_text())
PAGE = (TOP / "docs/findings.md").read_text()
SECTIONS = re.findall(r"^### ([^\n]*)\n(.*?)(?=^##+ |\Z)", PAGE, re.M | re.S)


def words_of(markdown):
    return re.sub(r"^```\w*$", "", markdown, flags=re.M).split()


def explain(job, kinds, **options):
    return job.run("mpyprof-summary", "--explain", kinds, **options)


def test_every_kind_has_one_section(job):
    assert explain(job, "list").stdout.split() == KINDS
    assert sorted(kind for kind, _ in SECTIONS) == sorted(KINDS)


def test_a_section_has_output_and_a_fix_and_stands_alone():
    for kind, text in SECTIONS:
        languages = re.findall(r"^```(\w+)$", text, re.M)
        assert languages[0] == "text" and {"python", "sh"} & set(languages[1:]), kind
        assert "# Before" in text and "# After" in text, kind
        # The commands show neither links nor tables, and an installation has no other pages.
        prose = re.sub(r"^```.*?^```", "", text, flags=re.M | re.S)
        assert not re.search(r"\]\(|^[|*-]", prose, re.M), kind


def test_explain_prints_the_sections_whole(job):
    printed = explain(job, ",".join(kind for kind, _ in SECTIONS)).stdout
    assert printed.split() == [word for kind, text in SECTIONS for word in (kind, *words_of(text))]
    assert max(map(len, printed.splitlines())) <= 100


@pytest.mark.parametrize("kinds", ["imbalanc", "gil,", "", "gil,list", ",".join(["gil"] * 99)])
def test_explain_refuses_a_wrong_list(job, kinds):
    refused = explain(job, kinds, status=2)
    assert refused.stdout == "" and "--explain" in refused.stderr


def test_the_summary_gives_a_command_that_explains_its_finding(job):
    write_trace(job.trace, 2, working_for([4000, 1000]))
    (command,) = re.findall(r"^How to fix: (.*)", job.text(), re.M)
    assert job.run(*command.split()).stdout.startswith("imbalance\n")
    write_trace(job.trace, 2, working_for([1000, 1000]))
    assert "How to fix" not in job.text()


def test_a_card_of_the_report_has_the_advised_saving_and_the_section(job):
    write_trace(job.trace, 2, working_for([4000, 1000]))
    page = job.run("mpyprof-report", "trace.h5", "-o", "-").stdout
    data = json.loads(re.search(r'id="data">(.*?)</script>', page, re.S)[1])
    (finding,), (card,) = data["findings"], data["cards"]
    assert finding["advice"] == "Balancing it would save about 1.50 s."
    assert (finding["saving_s"], card["saving_s"]) == pytest.approx((3, 1.5))
    shown = " ".join(block["text"] for block in card["manual"])
    assert shown.split() == words_of(dict(SECTIONS)["imbalance"])
