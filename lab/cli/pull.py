from typing import Annotated

import typer

from lab.cli.common import progress
from lab.contracts.errors import EnvironmentUnavailable, InvalidInput


def pull(
    model: Annotated[
        str | None, typer.Argument(metavar="MODEL", help="Default: the models of the lab's routes file.")
    ] = None,
) -> None:
    """Download a model for the stack's Ollama, or bring it up to date."""
    from docker.errors import DockerException

    from lab.contracts.routes import local_model_name
    from lab.engine.connect import connect
    from lab.engine.ollama import ensure_model
    from lab.engine.ollama_stand_in import SMALL_MODEL
    from lab.runner.model_setups import load_files

    usual = [found.name for found in load_files(None, None)[0].models.values()]
    try:
        names = usual if model is None else [local_model_name(model)]
    except ValueError as error:
        raise InvalidInput(f"{error}.") from None
    try:
        for name in names:
            ensure_model(connect(progress), name, progress, again=name != SMALL_MODEL)
            print(f"{name} is ready.")
    except (DockerException, OSError) as error:
        raise EnvironmentUnavailable(f"The engine or the disk failed: {error}") from error
