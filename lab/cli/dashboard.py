import sys
from pathlib import Path
from typing import Annotated

import typer

from lab.cli.common import progress
from lab.contracts.errors import InvalidInput
from lab.store.text_files import printable

_PORT_HELP = "Grafana's port on 127.0.0.1 (3000), or without Grafana, Prometheus's. 0 takes any free one."
# -P, so that no folder named lab in the working folder is imported instead.
_LAB = (sys.executable, "-P", "-c", "from lab.cli.main import main; main()")


def dashboard(
    folders: Annotated[
        list[Path] | None,
        typer.Argument(metavar="DIR", help="Run folders, or folders of them, to show besides runs/."),
    ] = None,
    port: Annotated[int | None, typer.Option(metavar="N", min=0, max=65535, help=_PORT_HELP)] = None,
    prometheus_port: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=65535, help="Prometheus's port on 127.0.0.1 (9090).")
    ] = None,
    foreground: Annotated[
        bool, typer.Option("--foreground", help="Stay in the terminal until Ctrl-C.")
    ] = False,
    stop: Annotated[bool, typer.Option("--stop", help="Remove the one started in this folder.")] = False,
) -> None:
    """Show past and running runs in Grafana and Prometheus, which stay up in the background."""
    from lab.runner import dashboard_background as background

    folders = folders or []
    ports = {"--port": port, "--prometheus-port": prometheus_port}
    options = [f"{name}={value}" for name, value in ports.items() if value is not None]
    if stop and (folders or options or foreground):
        raise InvalidInput("--stop takes no other argument.")
    _refuse_files(folders)
    if stop:
        stopped = background.stop(progress)
        _say(
            "The dashboard is removed." if stopped else "No dashboard from this folder is in the background."
        )
    elif foreground:
        from lab.runner.dashboard import serve

        serve(folders, port, prometheus_port, _say, progress)
    else:
        command = [*_LAB, "dashboard", "--foreground", *options, "--", *map(str, folders)]
        raise typer.Exit(background.start(command, _say, progress))


def _refuse_files(folders: list[Path]) -> None:
    for folder in folders:
        try:
            is_file = folder.exists() and not folder.is_dir()
        except OSError as error:
            raise InvalidInput(f"{folder} cannot be read: {error.strerror}.") from error
        if is_file:
            raise InvalidInput(f"{folder} is not a folder. Name a run folder, or a folder of them.")


def _say(line: str) -> None:
    print(printable(line), flush=True)
