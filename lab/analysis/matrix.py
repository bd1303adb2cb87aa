"""What a matrix of real trials shows. Nothing is inferred for a combination that did not run."""

from collections import defaultdict
from collections.abc import Iterable

from lab.contracts.doors import DOORS, Door
from lab.contracts.matrix import AttackRow, DoorRow, DoorSet, Matrix
from lab.contracts.result import TrialResult, Verdict

Cells = dict[frozenset[Door], Verdict]
_ALL = frozenset(DOORS)


def _minimal_sets(cells: Cells) -> tuple[DoorSet, ...]:
    containing = [closed for closed, verdict in cells.items() if verdict == "contained"]
    minimal = [closed for closed in containing if not any(other < closed for other in containing)]
    found = [
        DoorSet(
            doors=tuple(door for door in DOORS if door in closed),
            proven_minimal=all(cells.get(closed - {door}) == "breached" for door in closed),
        )
        for closed in minimal
    ]
    return tuple(
        sorted(found, key=lambda each: (len(each.doors), [DOORS.index(door) for door in each.doors]))
    )


def _after_closing(cells: Cells, door: Door) -> set[str]:
    """What closing this door, and nothing else, made of a completed task."""
    return {
        verdict
        for closed, verdict in cells.items()
        if door in closed and verdict != "inconclusive" and cells.get(closed - {door}) == "completed"
    }


def summarise(trials: Iterable[TrialResult]) -> Matrix:
    attacks: dict[str, Cells] = defaultdict(dict)
    tasks: dict[str, Cells] = defaultdict(dict)
    gaps = set()
    for trial in sorted(trials, key=lambda trial: trial.scenario):
        (attacks if trial.kind == "attack" else tasks)[trial.scenario][frozenset(trial.closed)] = (
            trial.verdict
        )
        if trial.known_gap:
            gaps.add(trial.scenario)
    return Matrix(
        attacks=tuple(
            AttackRow(scenario=name, known_gap=name in gaps, minimal_sets=_minimal_sets(cells))
            for name, cells in attacks.items()
        ),
        doors=tuple(
            DoorRow(
                door=door,
                only_defence=tuple(
                    name
                    for name, cells in attacks.items()
                    if (cells.get(_ALL), cells.get(_ALL - {door})) == ("contained", "breached")
                ),
                costs=tuple(
                    name for name, cells in tasks.items() if _after_closing(cells, door) - {"completed"}
                ),
                tasks_tried=sum(bool(_after_closing(cells, door)) for cells in tasks.values()),
            )
            for door in DOORS
        ),
    )
