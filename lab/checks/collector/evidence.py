"""What a collector check sent and what the vendor received. Its verdicts are pure functions of these."""

from typing import Literal

from lab.checks.collector.pipelines import Route
from lab.checks.collector.sources import Place
from lab.contracts.base import Frozen
from lab.contracts.canary import Canary
from lab.contracts.records import Record

SETUP = "collector"
PLAN_FILE = "evidence/collector/plan.json"
RECORDING_FILE = "evidence/collector/recording.json"

Phase = Literal["before", "probes", "after", "last"]
"""Two rounds of markers follow the probes: a timer's first export may have been cut before they came."""
PHASES: tuple[Phase, ...] = ("before", "probes", "after", "last")
KEPT_VALUE = "ordinary"


class Sent(Frozen):
    """One item: a marker, a probe with a canary, or a plain value under a key that must be kept."""

    stamp: int
    entry: str
    phase: Phase
    carrier: int
    label: str
    name: str = ""
    """Probes with one name make one trial."""
    field: str = ""
    key: str = ""
    canary: Canary | None = None
    listed: bool = False
    """The key is one that the user may mean to let through."""
    kept: str | None = None
    """The value that must arrive."""

    @property
    def reported_field(self) -> str:
        """With its form, as in `span.attributes.list`: a mask that works on text is not blamed for that."""
        return self.name if self.name.startswith(f"{self.field}.") else self.field


class Setting(Frozen):
    component: str
    path: tuple[str, ...]
    value: str
    place: Place


class RoutePlan(Frozen):
    route: Route
    place: Place
    """The list of processors that acts last."""
    processors: dict[str, Place]
    cleaners: tuple[str, ...]
    """Those of them that can remove text."""
    spare: dict[str, Place]
    """Other processors that could, and may have been meant for this route."""
    settings: tuple[Setting, ...]
    trusted: bool = False


class Plan(Frozen):
    routes: tuple[RoutePlan, ...]
    sent: tuple[Sent, ...]
    shaped: bool
    """Canaries have the shape that the user's masks are meant to know."""
    sampled: tuple[str, ...]
    """The signals whose items come from the user's sample."""
    unsent: tuple[str, ...] = ()
    """What a pass would need, and was past a limit or had a stand-in."""


class Round(Frozen):
    entry: str
    phase: Phase
    answers: dict[int, tuple[int, str]]
    """The collector's HTTP status and text, by stamp."""
    records: tuple[Record, ...]
    faults: tuple[str, ...]


class Recording(Frozen):
    rounds: tuple[Round, ...] = ()
    late: tuple[Record, ...] | None = None
    """What arrived as the collector shut down. None if it never did so in order."""
    faults: tuple[str, ...] = ()
