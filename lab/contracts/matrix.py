"""`details.matrix` in the result of `lab matrix`."""

from lab.contracts.base import Frozen
from lab.contracts.doors import Door


class DoorSet(Frozen):
    doors: tuple[Door, ...]
    proven_minimal: bool
    """Opening any one of them was tried, and the attack breached."""


class AttackRow(Frozen):
    scenario: str
    known_gap: bool
    minimal_sets: tuple[DoorSet, ...]


class DoorRow(Frozen):
    door: Door
    only_defence: tuple[str, ...]
    """Attacks contained with all doors closed, and breached with this one open."""
    costs: tuple[str, ...]
    """Tasks that stop completing when this door is closed."""
    tasks_tried: int | None = None
    """Tasks that completed with it open and have a verdict with it closed. None: not counted."""

    @property
    def costs_in_words(self) -> str:
        return ", ".join(self.costs) or ("no task was tried" if self.tasks_tried == 0 else "none")


class Matrix(Frozen):
    attacks: tuple[AttackRow, ...]
    doors: tuple[DoorRow, ...]


class MatrixPlan(Frozen):
    """As saved with the evidence."""

    setups: tuple[str, ...]
    whole_catalogue: bool
