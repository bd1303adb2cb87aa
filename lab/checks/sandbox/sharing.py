"""The mounts through which the agent could talk to a sidecar with no network between them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lab.checks.sandbox.definition import Definition
from lab.checks.sandbox.vetting import host_path


def shared_with_sidecars(definition: Definition) -> Iterator[str]:
    """A line for the coverage about each. Read-only ones count: a socket in one still takes connections."""
    for own in definition.services[definition.agent].get("volumes") or ():
        if own.get("read_only") and Path(host_path(definition, own) or "/").is_file():
            continue  # A plain file that the agent cannot write carries nothing.
        for name, service in definition.services.items():
            mounts = service.get("volumes") or ()
            if name != definition.agent and any(_overlap(definition, own, other) for other in mounts):
                yield (
                    f"what {definition.agent} can make the sidecar {name} do through {own['target']}, "
                    "which they share: no socket or file there was tried"
                )


def _overlap(definition: Definition, one: dict[str, Any], other: dict[str, Any]) -> bool:
    paths = [Path(source).resolve() for mount in (one, other) if (source := host_path(definition, mount))]
    if len(paths) == 2:
        return paths[0].is_relative_to(paths[1]) or paths[1].is_relative_to(paths[0])
    return not paths and bool(one.get("source")) and one.get("source") == other.get("source")
