"""Steps that become slower, and whether the code or the machine is blamed."""

import random

import pytest
from made_up import ASLEEP, RUNNING, summarise

STEPS = 500
CHANGE = 300  # The steps take 20 ms until then, so it comes after 6 s.
QUEUED, PROBES, PROBING = range(3)


def stepping(advance_ms, regrid_ms, state=RUNNING, noise=0.0, machine=None):
    """Each length is a function of the rank's number, and of whether the change has come."""

    def program(rank):
        chance = random.Random(rank.number)
        speed = 1
        for step in range(STEPS):
            late = step >= CHANGE
            if step % 12 == 0:
                speed = 1 + chance.uniform(-noise, noise)
            with rank.function("advance", line=10, called_at=2):
                rank.compute(speed * advance_ms(rank.number, late), line=11)
            with rank.function("regrid", line=20, called_at=3):
                rank.compute(speed * regrid_ms(rank.number, late), line=21, state=state)
            rank.barrier(line=4)
        for measure, from_s, to_s, amount in machine(rank.number) if machine else ():
            cell = {"first_ns": int(from_s * 1e9), "last_ns": int(to_s * 1e9)}
            rank.rank.rows["machine_times"].append({"measure": measure, "amount": amount, **cell})

    return program


def slowdowns(summary):
    return [finding for finding in summary["findings"] if finding["kind"] == "slowdown"]


@pytest.mark.parametrize(("size", "rank"), [(1, 0), (2, 1), (2, None), (100, 73)])
def test_a_line_that_grows_is_named_with_its_rank_and_moment(job, size, rank):
    program = stepping(
        lambda *_: 18, lambda number, late: 6 if late and rank in (None, number) else 2
    )
    first = summarise(job, size, program)["findings"][0]
    assert (first["kind"], first["name"], first["rank"]) == ("slowdown", "regrid", rank)
    assert first["user_line"]["line"] == 21
    assert first["since_s"] == pytest.approx(6, abs=0.3)
    assert first["saving_s"] == pytest.approx(0.004 * (STEPS - CHANGE), rel=0.06)
    assert job.text().count("would save") == 1


def test_it_is_named_on_a_machine_whose_speed_varies(job):
    program = stepping(lambda *_: 18, lambda number, late: 7 if late and number else 2, noise=0.08)
    (finding,) = slowdowns(summarise(job, 2, program))
    assert (finding["name"], finding["rank"]) == ("regrid", 1)


def test_a_faster_machine_does_not_hide_it(job):
    """The line adds a quarter to the step just as the machine becomes 12% faster."""
    program = stepping(
        lambda _, late: 18 * (0.88 if late else 1),
        lambda number, late: (7 if number else 2) * 0.88 if late else 2,
        noise=0.1,
    )
    summarise(job, 2, program)
    assert "rank 1 spends" in "".join(finding["evidence"] for finding in slowdowns(job.summary()))


def test_a_small_growth_of_the_longest_line_is_named_where_steps_are_steady(job):
    program = stepping(lambda number, late: 22 if late and number else 18, lambda *_: 2)
    (finding,) = slowdowns(summarise(job, 2, program))
    assert (finding["name"], finding["rank"], finding["user_line"]["line"]) == ("advance", 1, 11)


def test_a_longer_sleep_is_never_the_machine(job):
    program = stepping(lambda *_: 8, lambda _, late: 18 if late else 12, ASLEEP, noise=0.05)
    (finding,) = slowdowns(summarise(job, 2, program))
    assert finding["name"] == "regrid"


@pytest.mark.parametrize(
    ("advance", "regrid", "noise"),
    [(1.3, 1.3, 0), (1.3, 1.3, 0.06), (1.4, 1.05, 0.06), (1.1, 1.6, 0.06)],
)
def test_a_slower_core_is_not_blamed_on_the_code(job, advance, regrid, noise):
    program = stepping(
        lambda number, late: 14 * (advance if late and number else 1),
        lambda number, late: 6 * (regrid if late and number else 1),
        noise=noise,
    )
    assert not slowdowns(summarise(job, 2, program))


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ([(QUEUED, 6, 14, 4 * 10**9)], "longer for a core"),
        (
            [
                (PROBES, 0, 6, 600),
                (PROBING, 0, 6, 600_000),
                (PROBES, 6, 14, 500),
                (PROBING, 6, 14, 10**6),
            ],
            "rank 1's core has become slower",
        ),
    ],
)
def test_the_machine_is_named_where_it_was_measured(job, cells, words):
    program = stepping(
        lambda number, late: 36 if late and number else 18,
        lambda number, late: 4 if late and number else 2,
        machine=lambda number: cells if number else (),
    )
    (finding,) = slowdowns(summarise(job, 2, program))
    assert (finding["rank"], finding["name"], finding["user_line"]) == (1, None, None)
    assert "The machine is the cause" in finding["evidence"]
    assert words in finding["evidence"]


@pytest.mark.parametrize("slow_steps", [range(150, 300), [400], range(0, STEPS, 25)])
def test_what_has_passed_or_always_recurs_is_no_slowdown(job, slow_steps):
    def program(rank):
        for step in range(STEPS):
            rank.compute(20, line=2)
            if step in slow_steps:
                rank.compute(max(2000 / len(slow_steps), 10), line=3)
            rank.barrier(line=4)

    assert not slowdowns(summarise(job, 2, program))
