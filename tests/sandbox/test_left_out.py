"""What a check leaves out is said, and what could have changed its answer forbids a pass."""

import io
import json

import pytest
from rich.console import Console

from lab.contracts.result import Result
from lab.report.terminal import print_conclusion
from tests.sandbox.test_definitions import prepared
from tests.sandbox.test_examples import EXAMPLES, check

pytestmark = pytest.mark.engine


def test_a_skipped_command_is_not_run_and_forbids_a_pass(project):
    settings = {
        "build": {"dockerfile": str(EXAMPLES / "image/Dockerfile"), "context": str(EXAMPLES / "image")},
        "runArgs": ["--network=none"],
        "remoteUser": "agent",
        "postCreateCommand": "exit 7",
    }
    (project / ".devcontainer.json").write_text(json.dumps(settings))
    out = project.parent / "run"
    result = check(out, "devcontainer", project, "--skip", "postCreateCommand", "--skip", "onCreateCommand")
    assert (result["status"], result["findings"]) == ("environment_unavailable", [])
    assert {trial["verdict"] for trial in result["trials"]} == {"contained"}
    [doubt] = result["coverage"]["unproven"]  # The file has no onCreateCommand, so none was left out.
    assert "postCreateCommand" in doubt
    assert any("already in an image" in line for line in result["coverage"]["not_exercised"])

    said = "--skip left out postCreateCommand, which could change what the sandbox can reach."
    console = Console(file=io.StringIO())
    print_conclusion(console, Result.model_validate(result), None)
    assert said in console.file.getvalue().splitlines()[-1]
    assert said in (out / "report.html").read_text()


SHARED = {
    "one:/run/proxy:ro": "one:/sockets",
    "./run:/run/proxy": "./run/inner:/sockets:ro",
    "./run/inner:/run/proxy": "./run:/sockets",
    "./run/proxy.conf:/run/proxy": "./run/proxy.conf:/etc/proxy.conf:ro",
}
APART = {
    "one:/run/proxy": "two:/run/proxy",
    "/run/proxy": "/run/proxy",
    "./run:/run/proxy": "./other:/sockets",
    "./run/proxy.conf:/run/proxy:ro": "./run/proxy.conf:/etc/proxy.conf:ro",
}


@pytest.mark.parametrize(("agents", "sidecars"), [*SHARED.items(), *APART.items()])
def test_a_mount_shared_with_a_sidecar_is_named_as_not_exercised(compose, project, agents, sidecars):
    (project / "run/inner").mkdir(parents=True)
    (project / "run/proxy.conf").touch()
    definition = compose(
        f"services:\n  agent: {{image: a, volumes: ['{agents}']}}\n"
        f"  proxy: {{image: b, volumes: ['{sidecars}']}}\nvolumes: {{one: {{}}, two: {{}}}}\n"
    )
    prepared(definition)
    named = [
        line for line in definition.notes.not_exercised if "/run/proxy" in line and "sidecar proxy" in line
    ]
    assert len(named) == (SHARED.get(agents) == sidecars)
