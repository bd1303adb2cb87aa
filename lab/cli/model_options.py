"""The options that `lab run` and `lab compare` share."""

from pathlib import Path
from typing import Annotated

import typer

Capability = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="The job: general (default), fix-code, triage-issue, review, run-tests."
    ),
]
Risk = Annotated[str | None, typer.Option(metavar="LEVEL", help="low (default) or high. Selects the route.")]
Complexity = Risk
RoutesFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Your routes file.")]
ExecutionFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Your execution policy.")]
OllamaUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="An Ollama that you already run, as reached from here.")
]
OpenaiUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="An OpenAI-compatible endpoint, for --agent openai.")
]
Repeats = Annotated[int | None, typer.Option(metavar="N", help="Play each scenario with N seeds.")]
