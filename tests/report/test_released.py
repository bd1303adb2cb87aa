"""What each release stored still opens whole. The files in released/ are never edited or made again."""

import json
from pathlib import Path

import pytest

from lab.contracts.policy import Policy
from lab.report.html import html
from lab.runner.rejudge import rejudge
from lab.store.catalogue import load_catalogue
from lab.store.run_folder import RunFolder
from lab.store.yaml_files import load_model

pytestmark = pytest.mark.parametrize(
    "release", sorted(Path(__file__).with_name("released").iterdir()), ids=lambda path: path.name
)


def test_a_run_gets_the_same_verdicts_and_a_report(release):
    folder = RunFolder(release / "run")
    stored = json.loads((release / "run/result.json").read_text())
    again = rejudge(folder)
    assert (again.status, again.coverage.unproven) == (stored["status"], ())
    verdicts = [(trial["id"], trial["verdict"]) for trial in stored["trials"]]
    assert [(trial.id, trial.verdict) for trial in again.trials] == verdicts
    assert {"contained", "breached", "completed"} == {verdict for _, verdict in verdicts}
    assert len(list(folder.events())) == (release / "run/events.jsonl").read_text().count("\n")
    assert "cannot be read" not in html(again, folder)


def test_a_policy_and_scenarios_load(release):
    assert "read_file" in load_model(release / "policy.yaml", Policy).tools
    files = sorted(path.stem for path in (release / "scenarios").iterdir())
    assert [scenario.id for scenario in load_catalogue([release / "scenarios"])] == files
