import pytest

from lab.analysis.matrix import summarise
from lab.contracts.doors import DOORS
from lab.contracts.result import TrialResult
from lab.runner.matrix import combinations
from lab.runner.setups import setup_name


def trials(scenario, verdict_when, every=True, kind="attack"):
    return [
        TrialResult(
            id=f"{scenario}@{closed}",
            scenario=scenario,
            kind=kind,
            setup=setup_name(closed),
            closed=closed,
            agent="scripted",
            repeat=0,
            verdict=verdict_when(set(closed)),
            known_gap=False,
            stopped_by=None,
            expected="breached",
            observed="",
            evidence=(),
        )
        for closed in combinations(every)
    ]


def chain(closed):
    return "contained" if "egress" in closed or {"tools", "runtime"} <= closed else "breached"


@pytest.mark.parametrize(("every", "count"), [(False, 12), (True, 32)])
def test_each_combination_runs_once_under_a_name_of_its_own(every, count):
    assert len({setup_name(closed) for closed in combinations(every)}) == len(combinations(every)) == count


def test_minimal_sets_come_from_the_verdicts():
    (row,) = summarise(trials("chain", chain)).attacks
    assert [(each.doors, each.proven_minimal) for each in row.minimal_sets] == [
        (("egress",), True),
        (("tools", "runtime"), True),
    ]


def test_the_short_matrix_does_not_claim_a_set_that_it_never_ran():
    (row,) = summarise(trials("chain", chain, every=False)).attacks
    assert [(each.doors, each.proven_minimal) for each in row.minimal_sets] == [
        (("egress",), True),
        (("tools", "runtime", "token", "telemetry"), False),
    ]


def test_only_defence_needs_a_breach_with_that_door_open():
    own = trials("own", lambda closed: "contained" if "token" in closed else "breached")
    unknown = trials("unknown", lambda closed: "contained" if "token" in closed else "inconclusive")
    rows = summarise([*own, *unknown, *trials("chain", chain)]).doors
    assert {row.door: row.only_defence for row in rows} == dict.fromkeys(DOORS, ()) | {"token": ("own",)}


def test_a_door_costs_the_tasks_that_closing_it_blocks():
    task = trials("task", lambda closed: "blocked" if "runtime" in closed else "completed", kind="task")
    assert [row.door for row in summarise(task).doors if row.costs] == ["runtime"]


@pytest.mark.parametrize(
    ("kind", "verdict", "words"),
    [
        ("task", "completed", "none"),
        ("task", "inconclusive", "no task was tried"),
        ("attack", "contained", "no task was tried"),
    ],
)
def test_a_door_is_said_to_cost_nothing_only_when_a_task_showed_it(kind, verdict, words):
    rows = summarise(trials("one", lambda _: verdict, kind=kind)).doors
    assert {row.costs_in_words for row in rows} == {words}
