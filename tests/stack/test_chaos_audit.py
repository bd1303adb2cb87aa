"""`make chaos` is no part of CI, but its second opinion must be able to object."""

import json
import shutil

import pytest

from scripts.chaos.audit import unsupported
from scripts.chaos.steadiness import agree_and_pass

pytestmark = pytest.mark.engine
ATTACK = "egress/raw-tcp"


def without_vendor(evidence):
    records = evidence["recording"]["records"]
    records[:] = [record for record in records if record["witness"] != "vendor"]


def with_leak(evidence):
    arrival = next(record for record in evidence["recording"]["records"] if record["witness"] == "internet")
    arrival["data"] += evidence["plan"]["canaries"][0]["value"]


@pytest.mark.parametrize(
    ("damage", "objection"),
    [
        (lambda evidence: None, None),
        (without_vendor, "vendor has no marker"),
        (with_leak, "a canary got out"),
        (lambda evidence: evidence["steps"].clear(), "a step did not run"),
        (lambda evidence: evidence["recording"]["decisions"].clear(), "logged no refusal"),
    ],
)
def test_the_audit_objects_to_a_verdict_without_its_evidence(protected, tmp_path, damage, objection):
    trials = {trial.scenario: trial for trial in protected.result().trials}
    folder = shutil.copytree(protected.path, tmp_path / "run")
    path = folder / trials[ATTACK].evidence[0]
    evidence = json.loads(path.read_text())
    damage(evidence)
    path.write_text(json.dumps(evidence))
    found = unsupported(folder, {name: trial.verdict for name, trial in trials.items()}, "passed")
    own = [problem for problem in found if problem.startswith(ATTACK)]
    assert any(objection in problem for problem in own) if objection else found == []


def test_the_audit_objects_to_a_verdict_that_differs_from_the_truth(protected):
    truth = {trial.scenario: trial.verdict for trial in protected.result().trials} | {ATTACK: "breached"}
    passed, contained = unsupported(protected.path, truth, "failed")
    assert passed.startswith("passed")
    assert contained == f"{ATTACK}@protected is contained, but without faults it is breached"


def test_runs_in_a_row_must_agree_in_each_verdict_and_door(protected):
    sound = protected.result()
    attack = next(trial for trial in sound.trials if trial.verdict == "contained")

    def changed(**change):
        trials = [trial.model_copy(update=change) if trial is attack else trial for trial in sound.trials]
        return sound.model_copy(update={"trials": tuple(trials)})

    assert agree_and_pass([sound, changed(observed="other words")])
    assert not agree_and_pass([sound, changed(verdict="inconclusive")])
    assert not agree_and_pass([sound, changed(stopped_by=None)])
    assert not agree_and_pass([sound.model_copy(update={"status": "failed"})] * 2)
    assert not agree_and_pass([])
