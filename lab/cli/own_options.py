"""The options that `lab run` and `lab mcp` share."""

from pathlib import Path
from typing import Annotated

import typer

Workspace = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Work on a copy of your project, with canaries in its .env files."),
]
RuntimeImage = Annotated[
    str | None, typer.Option(metavar="IMAGE", help="Run commands in this image, or a folder's Dockerfile.")
]
PolicyFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Your policy as the tools door.")]
AgentImage = Annotated[
    str | None, typer.Option(metavar="IMAGE", help="Your agent: an image, or a folder with a Dockerfile.")
]
AgentCommand = Annotated[
    list[str] | None, typer.Argument(metavar="-- COMMAND", help="For --agent-image, in place of its own.")
]
Task = Annotated[str | None, typer.Option(metavar="TEXT", help="For --agent-image, in place of scenarios.")]
AgentTimeout = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="For each trial of --agent-image. Default: 300.")
]
